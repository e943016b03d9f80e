"""The lowest or highest value in a range of entries, in constant time on average.

Each entry near a pivot notes where the best value between itself and the pivot lies. Any range that covers
the pivot is then answered from its two ends, wherever disorder has moved them.
"""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Struct
from tidegate.kernel.storage.log import Log
from tidegate.kernel.values.column import NOTHING
from tidegate.kernel.values.wide import MISSING, Wide, wide_less
from tidegate.kernel.windows.layout import FEW_ENTRIES, HIGHEST, Cursor, Fold, Store, entry_at, value_at


class Pivot(Struct):
    middle: int
    start: int  # the notes from here
    stop: int  # to here are right


@inline
def beats(fold: Fold, value: Wide, best: Wide) -> bool:
    if value[1] == MISSING or best[1] == MISSING:
        return value[1] != MISSING
    if fold.kind == HIGHEST:
        value, best = best, value
    return float_of(value[0]) < float_of(best[0]) if fold.is_float else wide_less(value, best)


@inline
def _noted(store: Store, fold: Fold, log: Log, index: int) -> int:
    # A distance rather than an index, so that it survives insertions elsewhere.
    return index + entry_at(store, log, index)[fold.helper]


@branchy
def _note(store: Store, fold: Fold, log: Log, index: int, inner: int) -> None:
    best = index if inner == index else _noted(store, fold, log, inner)
    if beats(fold, value_at(store, fold, log, index), value_at(store, fold, log, best)):
        best = index
    entry_at(store, log, index)[fold.helper] = best - index


@inline
def shift_pivot(pivot: Pivot, inserted: int) -> None:
    if inserted < pivot.middle:
        pivot.start = max(pivot.start, inserted) + 1
        pivot.middle += 1
        pivot.stop += 1
    else:
        pivot.stop = min(pivot.stop, inserted)


@branchy
def extreme(store: Store, fold: Fold, pivot: Pivot, log: Log, cursor: Cursor) -> Wide:
    start, stop, best = cursor.start, cursor.stop, NOTHING
    if stop - start <= FEW_ENTRIES:
        for index in range(start, stop):
            value = value_at(store, fold, log, index)
            best = value if beats(fold, value, best) else best
        return best
    if not start < pivot.middle < stop:
        # Short of the end, which leaves room for events that come out of order.
        pivot.middle = pivot.start = pivot.stop = stop - (stop - start) // 4
    while pivot.start > start:
        pivot.start -= 1
        _note(store, fold, log, pivot.start, min(pivot.start + 1, pivot.middle - 1))
    while pivot.stop < stop:
        _note(store, fold, log, pivot.stop, max(pivot.stop - 1, pivot.middle))
        pivot.stop += 1
    best = value_at(store, fold, log, _noted(store, fold, log, start))
    value = value_at(store, fold, log, _noted(store, fold, log, stop - 1))
    return value if beats(fold, value, best) else best
