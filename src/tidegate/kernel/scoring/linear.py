"""Linear and logistic models."""

import math

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Floats, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK, begin_sums
from tidegate.kernel.scoring.tables import Tables


class Linear(Tables):
    weights: Floats  # a row for each output
    skips_missing: int  # if not, a missing input spreads to the score


@entry
def score_linear(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    model = Linear(job.model)
    skips_missing = model.skips_missing != 0
    for first in range(start, stop, ROWS_PER_BLOCK):
        rows = min(ROWS_PER_BLOCK, stop - first)
        begin_sums(job, first, first + rows)
        for output in range(model.output_count):
            sums = Floats(job.outputs[output]) + first
            for position in range(model.input_count):
                column = Floats(job.inputs[position]) + first
                weight = model.weights[output * model.input_count + position]
                for row in range(rows):
                    sums[row] += 0.0 if skips_missing & math.isnan(column[row]) else column[row] * weight
        for row in range(first, first + rows):
            finish(job, row)
    return 0
