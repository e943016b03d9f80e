"""Enters events into a store and reads their features, one row after another."""

from tidegate.kernel.language.jit import entry, inline, kernel
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.heap import allocate, at, zero_words
from tidegate.kernel.storage.log import Log, append, insert, is_full
from tidegate.kernel.storage.table import NOT_FOUND, add, find, prefetch_slot, record_of
from tidegate.kernel.values.column import load, put
from tidegate.kernel.values.status import FRESH, REPEAT
from tidegate.kernel.values.text import hold
from tidegate.kernel.values.wide import MISSING, wide_equal
from tidegate.kernel.windows.expiry import forget, has_expired, sweep, trim
from tidegate.kernel.windows.labels import await_outcome, deliver_next, next_due, note_placement
from tidegate.kernel.windows.layout import (
    ALL_HISTORY,
    DURATION,
    FEW_ENTRIES,
    KEY_RECORD_WORDS,
    TAG_AT,
    TIME_AT,
    Cursor,
    KeyRecord,
    Span,
    Store,
    log_of,
)
from tidegate.kernel.windows.readings import read_nothing, read_span
from tidegate.kernel.windows.spans import note_insertion, seek, slide

# In the scratch words: a record for a key that has none, then state for a key that keeps none.
SCRATCH_STATE_AT = 8
_PREFETCH_ROWS = 8
_TRIM_EVERY = 16
_SWEEP_EVERY = 16


@kernel
def _start_cursors(store: Store, state: Words, log: Log) -> None:
    zero_words(state, store.state_words)
    for index in range(store.span_count):
        cursor = Cursor(state + (store.spans + index).cursor)
        cursor.start = cursor.stop = log.head


@inline
def _open(store: Store, number: int, horizon: int) -> KeyRecord:
    """The record of a key that is about to get an entry."""
    key = KeyRecord(record_of(store.heap, store.keys, number))
    log = log_of(key)
    if store.reach != DURATION:
        trim(store, key, horizon)
    elif has_expired(store, log, horizon):
        forget(store, key)
    elif is_full(log) or log.tail % _TRIM_EVERY == 0:
        trim(store, key, horizon)
    if not key.state and (log.tail - log.head >= FEW_ENTRIES or store.reach == ALL_HISTORY):
        key.state = allocate(store.heap, store.state_words)
        _start_cursors(store, at(store.heap, key.state), log)
    return key


@inline
def _enter(store: Store, key: KeyRecord, row: int) -> int:
    """Returns the new entry's index."""
    log, time = log_of(key), store.rows.time[row]
    index = seek(store, log, log.tail, time)
    is_last = index == log.tail
    made = (
        append(store.heap, log, store.entry_words)
        if is_last
        else insert(store.heap, log, store.entry_words, index)
    )
    made[TIME_AT] = time
    if store.is_tagged:
        made[TAG_AT] = store.rows.sequence[row] << 1
    for slot_index in range(store.slot_count):
        slot = store.slots + slot_index
        value = load(slot.source, row)
        put(made + slot.offset, slot.width, value)
        if slot.if_labelled:
            put(made + (slot.offset + slot.width), slot.width, load(slot.if_labelled, row))
        if slot.holds_text:
            hold(store.texts, value, 1)
    if key.state and not is_last:
        note_insertion(store, at(store.heap, key.state), log, index)
    return index


@kernel
def _late_range(store: Store, span: Span, log: Log, near: int, row: int, own: int) -> tuple[int, int]:
    """What an event from before the horizon sees: nothing that may have been dropped, but itself."""
    time, horizon = store.rows.time[row] - span.delay, store.rows.horizon[row] - span.delay
    if store.reach == ALL_HISTORY:
        return log.head, seek(store, log, near, time)
    if store.reach == DURATION:
        start = seek(store, log, near, horizon - span.duration)
        stop = seek(store, log, start, time)
    else:
        stop = seek(store, log, near, time)
        start = max(seek(store, log, stop, horizon) - span.events, log.head)
    return min(start, stop if own == NOT_FOUND or span.delay else own), stop


@inline
def _read(store: Store, span: Span, state: Words, log: Log, row: int, own: int) -> None:
    cursor, time = Cursor(state + span.cursor), store.rows.time[row]
    if time < store.rows.horizon[row]:
        start, stop = _late_range(store, span, log, cursor.start, row, own)
    else:
        stop = (
            own + 1
            if own != NOT_FOUND and not span.delay
            else seek(store, log, cursor.stop, time - span.delay)
        )
        if store.reach == DURATION:
            start = seek(store, log, cursor.start, time - span.delay - span.duration)
        else:
            start = max(stop - span.events, log.head)
    slide(store, span, state, log, start, stop)
    read_span(store, span, state, log, row)


@inline
def _advance_row(store: Store, scratch: Words, row: int) -> int:
    """Returns the number of the key that got an entry, or NOT_FOUND."""
    heap, horizon = store.heap, store.rows.horizon[row]
    by = load(store.by, row)
    subject = load(store.at, row) if store.at else by
    is_entered = by[1] != MISSING and (not store.where or store.where[row] == 1)
    number = add(heap, store.keys, by) if is_entered else NOT_FOUND
    written = _open(store, number, horizon) if is_entered else KeyRecord(0)
    is_own = is_entered and wide_equal(by, subject)
    key, span_count = written, store.span_count
    if subject[1] == MISSING:
        read_nothing(store, row)
        key, span_count = KeyRecord(scratch), 0
    elif not is_own:
        found = find(heap, store.keys, subject)
        if found == NOT_FOUND:
            key = KeyRecord(scratch)
            zero_words(scratch, KEY_RECORD_WORDS)
        else:
            key = KeyRecord(record_of(heap, store.keys, found))
            if store.reach == ALL_HISTORY:
                trim(store, key, horizon)
    own, earlier_count = NOT_FOUND, min(store.earlier_count, span_count)
    state = scratch + SCRATCH_STATE_AT
    if span_count and key.state:
        state = at(heap, key.state)
    elif span_count:
        _start_cursors(store, state, log_of(key))
    for index in range(span_count + 1):
        if index == earlier_count and is_entered:
            entered = _enter(store, written, row)
            own = entered if is_own else NOT_FOUND
        if index < span_count:
            _read(store, store.spans + index, state, log_of(key), row, own)
    return number


@inline
def _note_outcome(store: Store, row: int) -> None:
    rows = store.rows
    label, due = rows.outcome[row], rows.outcome_due[row]
    # Every label starts as 0, so a 0 is news only on a repeat.
    if due != MISSING and (label == 1 or (label == 0 and rows.status[row] == REPEAT)):
        await_outcome(store, due, rows.sequence[row] << 1 | label)


@entry
def advance(store: Store, scratch: Words, start: int, stop: int) -> int:
    rows = store.rows
    for row in range(start, stop):
        if row + _PREFETCH_ROWS < stop:
            prefetch_slot(store.heap, store.keys, load(store.by, row + _PREFETCH_ROWS))
        if rows.status[row] == FRESH:
            while store.ledger and next_due(store) <= rows.time[row]:
                deliver_next(store)
            number = _advance_row(store, scratch, row)
            if store.ledger:
                note_placement(store, number, rows.time[row])
            if store.reach == DURATION:
                # Sweeping faster than keys are made keeps the silent ones a minority.
                is_new = (
                    number != NOT_FOUND
                    and log_of(KeyRecord(record_of(store.heap, store.keys, number))).tail == 1
                )
                if is_new or rows.sequence[row] % _SWEEP_EVERY == 0:
                    sweep(store, rows.horizon[row], 3 if is_new else 1)
        if store.ledger and rows.outcome and rows.status[row] <= REPEAT:
            _note_outcome(store, row)
    return 0
