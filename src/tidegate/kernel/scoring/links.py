"""From margins to scores."""

import math

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.pointers import Floats
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.tables import Link, Tables


@inline
def _linked(link: int, margin: float) -> float:
    if link == Link.SIGMOID or link == Link.NORMALISED_SIGMOID:
        return 1.0 / (1.0 + math.exp(-margin))
    if link == Link.EXP:
        return math.exp(margin)
    if link == Link.SOFTPLUS:
        return math.log1p(math.exp(margin))
    if link == Link.SIGNED_SQUARE:
        return margin * abs(margin)
    if link == Link.STEP:
        return 1.0 if margin > 0 else 0.0
    return margin


@inline
def _share_out(job: ScoreJob, row: int) -> None:
    """Makes a row's outputs add up to one."""
    model = Tables(job.model)
    if model.link == Link.SOFTMAX:
        highest = -math.inf
        for output in range(model.output_count):
            highest = max(highest, Floats(job.outputs[output])[row])
        for output in range(model.output_count):
            column = Floats(job.outputs[output])
            column[row] = math.exp(column[row] - highest)
    total = 0.0
    for output in range(model.output_count):
        total += Floats(job.outputs[output])[row]
    for output in range(model.output_count):
        Floats(job.outputs[output])[row] /= total


@kernel
def finish(job: ScoreJob, row: int) -> None:
    """Replaces the sums in a row of the outputs by scores."""
    model = Tables(job.model)
    lacking = False
    if model.checks_for_missing:
        for position in range(model.input_count):
            lacking |= math.isnan(Floats(job.inputs[position])[row])
    for output in range(model.output_count):
        column = Floats(job.outputs[output])
        column[row] = math.nan if lacking else _linked(model.link, column[row] / model.divisor)
    if model.link == Link.SOFTMAX or model.link == Link.NORMALISED_SIGMOID:
        _share_out(job, row)
