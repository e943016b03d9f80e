"""Moves a window over a key's entries, and keeps its folds in step."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.log import Log
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.extremes import Pivot, shift_pivot
from tidegate.kernel.windows.layout import (
    EXACT_TOTAL,
    FLOAT_TOTAL,
    HIGHEST,
    LOWEST,
    RANKS,
    SPREAD,
    TALLY,
    TIME_AT,
    Cursor,
    Fold,
    Span,
    Store,
    entry_at,
    value_at,
)
from tidegate.kernel.windows.ranks import Ranks, count_rank
from tidegate.kernel.windows.tallies import Tally, count_value
from tidegate.kernel.windows.totals import (
    ExactTotal,
    FloatTotal,
    Spread,
    count_exact,
    count_float,
    count_spread,
)


@branchy
def count_each(store: Store, fold: Fold, cell: Words, log: Log, start: int, stop: int, sign: int) -> None:
    """Counts entries into a cell that is not an exact total, or with a sign of -1, out of it."""
    if fold.kind >= TALLY:
        cell[0] += sign * (stop - start)
    for index in range(start, stop):
        value = value_at(store, fold, log, index)
        if value[1] == MISSING:
            continue
        if fold.kind == FLOAT_TOTAL:
            count_float(FloatTotal(cell), float_of(value[0]), sign)
        elif fold.kind == SPREAD:
            count_spread(fold, Spread(cell), value, sign)
        elif fold.kind == TALLY:
            count_value(store, Tally(cell), value, sign)
        else:
            count_rank(store.heap, Ranks(cell), float_of(value[0]), sign)


@inline
def _count(store: Store, fold: Fold, cell: Words, log: Log, start: int, stop: int, sign: int) -> None:
    if fold.kind == EXACT_TOTAL:
        count_exact(store, fold, ExactTotal(cell), log, start, stop, sign)
    # Tallies and ranks follow only once a reading has started them.
    elif start < stop and (fold.kind <= SPREAD or (fold.kind <= RANKS and cell[0])):
        count_each(store, fold, cell, log, start, stop, sign)


@branchy
def count_range(store: Store, span: Span, state: Words, log: Log, start: int, stop: int, sign: int) -> None:
    for index in range(span.fold_count):
        fold = span.folds + index
        _count(store, fold, state + fold.cell, log, start, stop, sign)


@inline
def seek_back(store: Store, log: Log, index: int, time: int) -> int:
    while index > log.head and entry_at(store, log, index - 1)[TIME_AT] > time:
        index -= 1
    return index


@inline
def seek(store: Store, log: Log, index: int, time: int) -> int:
    """The first entry later than a time, looked for from an index near it."""
    while index < log.tail and entry_at(store, log, index)[TIME_AT] <= time:
        index += 1
    return seek_back(store, log, index, time)


@inline
def slide(store: Store, span: Span, state: Words, log: Log, start: int, stop: int) -> None:
    """Makes the span cover a range. Whatever enters is counted before whatever leaves."""
    cursor = Cursor(state + span.cursor)
    if start < cursor.start or stop < cursor.stop:
        _slide_back(store, span, state, log, start, stop)
    for index in range(span.fold_count):
        fold = span.folds + index
        _count(store, fold, state + fold.cell, log, max(start, cursor.stop), stop, 1)
        _count(store, fold, state + fold.cell, log, cursor.start, min(cursor.stop, start), -1)
    cursor.start, cursor.stop, cursor.start_time = start, stop, 0


@branchy
def _slide_back(store: Store, span: Span, state: Words, log: Log, start: int, stop: int) -> None:
    """Leaves a cursor from which the range lies only forward."""
    cursor = Cursor(state + span.cursor)
    count_range(store, span, state, log, start, min(stop, cursor.start), 1)
    count_range(store, span, state, log, max(cursor.start, stop), cursor.stop, -1)
    cursor.start, cursor.stop = min(start, cursor.start), min(stop, cursor.stop)


@branchy
def note_insertion(store: Store, state: Words, log: Log, inserted: int) -> None:
    """Mends the cursors after an entry has gone in ahead of others."""
    for span_index in range(store.span_count):
        span = store.spans + span_index
        cursor = Cursor(state + span.cursor)
        cursor.start_time = 0
        if inserted < cursor.stop:
            cursor.stop += 1
            if inserted < cursor.start:
                cursor.start += 1
            else:
                count_range(store, span, state, log, inserted, inserted + 1, 1)
        for index in range(span.fold_count):
            fold = span.folds + index
            if fold.kind == LOWEST or fold.kind == HIGHEST:
                shift_pivot(Pivot(state + fold.cell), inserted)
