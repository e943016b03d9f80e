"""Quantiles. A long window keeps its values sorted in a list of short runs; a short one is sorted afresh."""

import math

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.pointers import Floats, Struct, Words
from tidegate.kernel.storage.heap import Heap, allocate, at, copy_words, free
from tidegate.kernel.storage.log import Log, clear, insert, record_at, remove
from tidegate.kernel.windows.layout import Cursor, Fold, Store, float_at

_RUN_LENGTH = 128


class Ranks(Struct):
    """A Log of runs follows."""

    followed: int  # entries; 0 also while the window is too short to be worth keeping sorted
    count: int  # of values
    finger: int  # the run that was last read; a quantile seldom moves far from it
    before_finger: int  # how many values the earlier runs hold


class Run(Struct):
    highest: float
    count: int
    block: int


RANKS_WORDS = Ranks.words + Log.words
_RUN_WORDS = Run.words


@inline
def _run(heap: Heap, ranks: Ranks, index: int) -> Run:
    return Run(record_at(heap, Log(ranks + 1), _RUN_WORDS, index))


@inline
def _count_below(values: Floats, count: int, number: float) -> int:
    below = 0
    for index in range(count):
        below += values[index] < number
    return below


@inline
def _insert_sorted(values: Floats, count: int, number: float) -> None:
    place = _count_below(values, count, number)
    copy_words(Words(values) + (place + 1), Words(values) + place, count - place)
    values[place] = number


@kernel
def _new_run(heap: Heap, ranks: Ranks, index: int) -> Run:
    run = Run(insert(heap, Log(ranks + 1), _RUN_WORDS, index))
    run.count, run.block = 0, allocate(heap, _RUN_LENGTH)
    return run


@kernel
def count_rank(heap: Heap, ranks: Ranks, number: float, sign: int) -> None:
    runs = Log(ranks + 1)
    if not ranks.count:
        _new_run(heap, ranks, 0)
    index, last = 0, runs.tail - 1
    while index < last:
        middle = (index + last) >> 1
        index, last = (middle + 1, last) if _run(heap, ranks, middle).highest < number else (index, middle)
    run = _run(heap, ranks, index)
    values = Floats(at(heap, run.block))
    if sign > 0:
        _insert_sorted(values, run.count, number)
    else:
        place = _count_below(values, run.count, number)
        copy_words(Words(values) + place, Words(values) + (place + 1), run.count - place - 1)
    run.count += sign
    ranks.count += sign
    ranks.before_finger += sign * (index < ranks.finger)
    if not run.count:
        free(heap, run.block, _RUN_LENGTH)
        remove(heap, runs, _RUN_WORDS, index)
        ranks.finger -= index < ranks.finger
        if not ranks.count:
            clear(heap, runs, _RUN_WORDS)
        return
    is_full = run.count == _RUN_LENGTH
    run.count >>= is_full
    run.highest = values[run.count - 1]
    if is_full:
        upper = _new_run(heap, ranks, index + 1)
        upper.count, upper.highest = _RUN_LENGTH // 2, values[_RUN_LENGTH - 1]
        copy_words(at(heap, upper.block), Words(values) + upper.count, upper.count)
        ranks.finger += index < ranks.finger


@kernel
def _at_rank(heap: Heap, ranks: Ranks, rank: int) -> float:
    while rank < ranks.before_finger:
        ranks.finger -= 1
        ranks.before_finger -= _run(heap, ranks, ranks.finger).count
    while rank >= ranks.before_finger + _run(heap, ranks, ranks.finger).count:
        ranks.before_finger += _run(heap, ranks, ranks.finger).count
        ranks.finger += 1
    return Floats(at(heap, _run(heap, ranks, ranks.finger).block))[rank - ranks.before_finger]


@kernel
def quantile(
    store: Store, fold: Fold, ranks: Ranks, log: Log, cursor: Cursor, share: float, few: Floats
) -> float:
    """`few` has room for the values of a window that is not kept sorted."""
    count = ranks.count
    if not ranks.followed:
        for index in range(cursor.start, cursor.stop):
            number = float_at(store, fold, log, index)
            if not math.isnan(number):
                _insert_sorted(few, count, number)
                count += 1
    if not count:
        return math.nan
    position = share * (count - 1)
    rank = int(position)
    next_rank = min(rank + 1, count - 1)
    if ranks.count:
        below, above = _at_rank(store.heap, ranks, rank), _at_rank(store.heap, ranks, next_rank)
    else:
        below, above = few[rank], few[next_rank]
    return below + (above - below) * (position - rank)
