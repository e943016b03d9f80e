"""Exponentially weighted means, folded in arrival order."""

import math

from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.pointers import Floats, Struct, Words
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.table import NOT_FOUND, Table, add, find, record_of
from tidegate.kernel.values.column import Column, load, number_word
from tidegate.kernel.values.status import FRESH
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.layout import Rows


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
    time: int


@inline
def _fold_in(job: Smoothing, row: int) -> None:
    by, number, time = load(job.by, row), job.source[row], job.rows.time[row]
    if by[1] == MISSING or math.isnan(number) or (job.where and job.where[row] != 1):
        return
    key = Smoothed(record_of(job.heap, job.keys, add(job.heap, job.keys, by)))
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
    key.is_set, key.time = 1, time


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
