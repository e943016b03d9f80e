"""Exponentially weighted means, folded in arrival order."""

import math

from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.pointers import Floats, Struct, Words
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.table import NOT_FOUND, Table, add, find, record_of
from tidegate.kernel.values.calendar import DAY, EARLIEST
from tidegate.kernel.values.column import Column, load, number_word
from tidegate.kernel.values.status import FRESH
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.layout import Rows, is_entered

_WILD_GAP = 365 * DAY


class Smoothing(Struct):
    heap: Heap
    keys: Table
    rows: Rows
    by: Column
    at: Column
    where: Words
    source: Floats
    out: Words
    is_current: int
    weight: float  # of each new value, unless there is a half-life
    halflife: int


class Smoothed(Struct):
    low: int
    high: int
    is_set: int
    mean: float
    time: int  # the latest so far
    earlier_mean: float  # as they were before the time last rose
    earlier_time: int


@inline
def _fold_in(job: Smoothing, row: int) -> None:
    by, number, time = load(job.by, row), job.source[row], job.rows.time[row]
    if math.isnan(number) or not is_entered(by, job.where, row):
        return
    key = Smoothed(record_of(job.heap, job.keys, add(job.heap, job.keys, by)))
    if job.halflife and key.is_set and job.rows.horizon[row] <= time < key.time - _WILD_GAP:
        # The latest time was wild. Left in, it would have wiped the history and would stop all decay.
        key.mean, key.time, key.is_set = key.earlier_mean, key.earlier_time, key.earlier_time != EARLIEST
    if not key.is_set or time > key.time:
        key.earlier_mean, key.earlier_time = key.mean, key.time if key.is_set else EARLIEST
    weight, kept = job.weight, 1 - job.weight
    if job.halflife:
        decay = math.log(0.5) * max(time - key.time, 0) / job.halflife
        weight, kept = -math.expm1(decay), math.exp(decay)
    # Each form starts from the side that weighs more. So a constant stays one, and nothing leaves a residue.
    if not key.is_set:
        key.mean = number
    elif weight <= 0.5:
        key.mean += weight * (number - key.mean)
    else:
        key.mean = number + kept * (key.mean - number)
    key.is_set, key.time = 1, max(time, key.time) if key.is_set else time


@entry
def smooth(job: Smoothing, scratch: Words, start: int, stop: int) -> int:
    for row in range(start, stop):
        if job.rows.status[row] == FRESH:
            for turn in range(2):
                if turn != job.is_current:
                    _fold_in(job, row)
                    continue
                number = find(job.heap, job.keys, load(job.at, row))
                job.out[row] = MISSING
                if number != NOT_FOUND:
                    job.out[row] = number_word(Smoothed(record_of(job.heap, job.keys, number)).mean)
    return 0
