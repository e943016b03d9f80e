"""Linear and logistic models."""

import math

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Floats, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.tables import Tables


class Linear(Tables):
    weights: Floats  # a row for each output


@entry
def score_linear(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    model = Linear(job.model)
    for row in range(start, stop):
        for output in range(model.output_count):
            weights = model.weights + output * model.input_count
            total = 0.0
            for position in range(model.input_count):
                value = Floats(job.inputs[position])[row]
                total += 0.0 if math.isnan(value) else value * weights[position]
            Floats(job.outputs[output])[row] = total + model.base[output]
        finish(job, row)
    return 0
