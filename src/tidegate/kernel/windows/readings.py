"""Features, from a span that covers the right entries."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import stack_words
from tidegate.kernel.language.pointers import Floats, Struct, Words
from tidegate.kernel.storage.log import Log
from tidegate.kernel.values.column import NOTHING, load, number_word, store
from tidegate.kernel.values.wide import MISSING, Wide, wide_to_float, widen
from tidegate.kernel.windows.extremes import Pivot, beats, extreme
from tidegate.kernel.windows.layout import (
    ALL_HISTORY,
    COUNT,
    DISTINCT,
    EXACT_TOTAL,
    EXTREME,
    FEW_ENTRIES,
    FIRST,
    LAG,
    LAST,
    MEAN,
    QUANTILE,
    STD,
    SUM,
    TIME_AT,
    Cursor,
    HistoryState,
    Reading,
    Span,
    Store,
    Visit,
    entry_at,
    value_at,
)
from tidegate.kernel.windows.ranks import Ranks, quantile
from tidegate.kernel.windows.spans import count_each
from tidegate.kernel.windows.tallies import Tally, distinct, occurs
from tidegate.kernel.windows.totals import deviation, exact_total, float_total

_SEARCHED_MAX = 2 * FEW_ENTRIES


class Survivor(Struct):
    """Over all history: the lowest, highest or first value among the entries that were dropped."""

    is_set: int
    time: int
    low: int
    high: int


@inline
def survivor_value(survivor: Survivor) -> Wide:
    return (survivor.low, survivor.high) if survivor.is_set else NOTHING


@branchy
def _pick(window: Store, reading: Reading, state: Words, log: Log, cursor: Cursor) -> Wide:
    fold, start, stop = reading.fold, cursor.start, cursor.stop
    if reading.kind == LAG:
        return value_at(window, fold, log, stop - reading.steps) if stop - start >= reading.steps else NOTHING
    if reading.kind == LAST:
        while start < stop and value_at(window, fold, log, stop - 1)[1] == MISSING:
            stop -= 1
        return value_at(window, fold, log, stop - 1) if start < stop else NOTHING
    while start < stop and value_at(window, fold, log, start)[1] == MISSING:
        start += 1
    first = Survivor(state + fold.base)
    if fold.base and first.is_set and (start == stop or first.time <= entry_at(window, log, start)[TIME_AT]):
        return survivor_value(first)
    return value_at(window, fold, log, start) if start < stop else NOTHING


@branchy
def _read(window: Store, reading: Reading, state: Words, log: Log, cursor: Cursor, row: int) -> Wide:
    kind, fold = reading.kind, reading.fold
    cell = state + fold.cell
    if kind <= MEAN:
        count, total = float_total(window, fold, state, log, cursor)
        return widen(number_word(total if kind == SUM else total / count))
    if kind >= FIRST:
        return _pick(window, reading, state, log, cursor)
    if kind == STD:
        return widen(number_word(deviation(window, fold, state, log, cursor)))
    if kind == EXTREME:
        best = extreme(window, fold, Pivot(cell), log, cursor)
        dropped = survivor_value(Survivor(state + fold.base)) if fold.base else NOTHING
        return dropped if beats(fold, dropped, best) else best
    if not cell[0] and cursor.stop - cursor.start > _SEARCHED_MAX:
        count_each(window, fold, cell, log, cursor.start, cursor.stop, 1)
    if kind == DISTINCT:
        return distinct(window, fold, Tally(cell), log, cursor.start, cursor.stop), 0
    if kind == QUANTILE:
        few = Floats(stack_words(_SEARCHED_MAX))
        return widen(number_word(quantile(window, fold, Ranks(cell), log, cursor, reading.factor, few)))
    value = load(reading.subject, row)
    if value[1] == MISSING:
        return NOTHING
    return int(not occurs(window, fold, Tally(cell), log, cursor.start, cursor.stop, value)), 0


@branchy
def read_span(window: Store, span: Span, visits: Visit, count: int) -> None:
    cursor_at = span.cursor
    for reading_index in range(span.reading_count):
        reading = span.readings + reading_index
        fold, out, words, factor = reading.fold, reading.out, reading.out.data, reading.factor
        if reading.kind == COUNT:
            for index in range(count):
                visit = visits + index
                cursor = Cursor(visit.state + cursor_at)
                dropped = HistoryState(visit.state).dropped if window.reach == ALL_HISTORY else 0
                words[visit.row] = cursor.stop - cursor.start + dropped
        elif fold.kind != EXACT_TOTAL:
            for index in range(count):
                visit = visits + index
                cursor = Cursor(visit.state + cursor_at)
                store(out, visit.row, _read(window, reading, visit.state, visit.log, cursor, visit.row))
        elif reading.kind == SUM:
            for index in range(count):
                store(out, (visits + index).row, exact_total(fold, (visits + index).state)[1])
        else:
            for index in range(count):
                values, total = exact_total(fold, (visits + index).state)
                words[(visits + index).row] = number_word(wide_to_float(total) / (values * factor))


@branchy
def read_nothing(window: Store, row: int) -> None:
    """A missing key gives missing features."""
    for span_index in range(window.span_count):
        span = window.spans + span_index
        for index in range(span.reading_count):
            store((span.readings + index).out, row, NOTHING)
