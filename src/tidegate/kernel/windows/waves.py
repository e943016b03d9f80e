"""Splits rows into waves: runs of events that touch different keys, with no outcome due between them.

The events of a wave cannot affect each other. So each part of the work is done for the whole wave in one
short loop, and the waits for memory overlap.
"""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import LANES, prefetch
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.heap import at
from tidegate.kernel.storage.table import NOT_FOUND, add, find, prefetch_record, prefetch_slot, record_of
from tidegate.kernel.values.column import load
from tidegate.kernel.values.status import FRESH, REPEAT
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.labels import await_outcome, deliver_next, next_due, note_placement
from tidegate.kernel.windows.layout import Cursor, KeyRecord, Store, Visit, entry_at, log_of

WAVE_ROWS = 32
STAMPS = 2048
_LOOK_AHEAD_ROWS = 16
_LINE_WORDS = 8


@inline
def key_record(store: Store, number: int) -> KeyRecord:
    return KeyRecord(record_of(store.heap, store.keys, number))


@inline
def _is_taken(stamps: Words, number: int, first_row: int, row: int) -> bool:
    """A stamp is the last row to touch a key. Stale ones, and keys that share one, only end a wave early."""
    return first_row <= stamps[number & (STAMPS - 1)] < row and number != NOT_FOUND


@inline
def _note_outcome(store: Store, row: int) -> None:
    rows = store.rows
    label, due = rows.outcome[row], rows.outcome_due[row]
    # Every label starts as 0, so a 0 is news only on a repeat.
    if (label == 1 or (label == 0 and rows.status[row] == REPEAT)) and due != MISSING:
        await_outcome(store, due, rows.sequence[row] << 1 | label)


@branchy
def gather_wave(store: Store, visits: Visit, stamps: Words, start: int, stop: int) -> tuple[int, int]:
    """Finds or makes the keys of the next wave. Returns its size, and the row after it."""
    heap, rows, count = store.heap, store.rows, 0
    has_outcomes = bool(store.ledger) and bool(rows.outcome)
    for row in range(start, stop):
        if row + _LOOK_AHEAD_ROWS < stop:
            prefetch_slot(heap, store.keys, load(store.by, row + _LOOK_AHEAD_ROWS))
            prefetch_record(heap, store.keys, load(store.by, row + _LOOK_AHEAD_ROWS // 2))
        if rows.status[row] == FRESH:
            while has_outcomes and next_due(store) <= rows.time[row]:
                if count:
                    return count, row
                deliver_next(store)
            by = load(store.by, row)
            is_entered = by[1] != MISSING and (not store.where or store.where[row] == 1)
            read = written = add(heap, store.keys, by) if is_entered else NOT_FOUND
            if store.at or not is_entered:
                read = find(heap, store.keys, load(store.at, row) if store.at else by)
            if count and (
                count == WAVE_ROWS
                or _is_taken(stamps, written, start, row)
                or _is_taken(stamps, read, start, row)
            ):
                return count, row
            stamps[written & (STAMPS - 1)] = stamps[read & (STAMPS - 1)] = row
            visit = visits + count
            visit.row, visit.written, visit.read, visit.own = row, written, read, NOT_FOUND
            count += 1
            if store.ledger:
                note_placement(store, written, rows.time[row])
        if has_outcomes and rows.status[row] <= REPEAT:
            _note_outcome(store, row)
    return count, stop


@branchy
def prefetch_keys(store: Store, visits: Visit, count: int) -> None:
    for index in range(count):
        if (visits + index).read != NOT_FOUND:
            key = key_record(store, (visits + index).read)
            state, log = at(store.heap, key.state), log_of(key)
            for word in range(0, store.state_words + _LINE_WORDS - 1, _LINE_WORDS):
                prefetch(state + min(word, store.state_words - 1))
            if log.head < log.tail:
                prefetch(entry_at(store, log, log.tail - 1))
                prefetch(entry_at(store, log, log.tail - 1) + (2 * store.entry_words - 1))


@branchy
def prefetch_edges(store: Store, visits: Visit, count: int) -> None:
    for span_index in range(store.span_count):
        span = store.spans + span_index
        for index in range(count):
            log, cursor = (visits + index).log, Cursor((visits + index).state + span.cursor)
            first = entry_at(store, log, cursor.start)
            prefetch(first)
            prefetch(first + LANES)
            if span.delay:
                prefetch(entry_at(store, log, cursor.stop))
                prefetch(entry_at(store, log, cursor.stop) + LANES)
