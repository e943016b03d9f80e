"""Enters events into a store and reads their features."""

from tidegate.kernel.language.jit import branchy, entry, inline
from tidegate.kernel.language.machine import stack_words
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.heap import allocate, at, zero_words
from tidegate.kernel.storage.log import Log, append, insert, is_full
from tidegate.kernel.storage.table import NOT_FOUND
from tidegate.kernel.values.column import load, put
from tidegate.kernel.values.text import hold
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.expiry import forget, has_expired, sweep, trim
from tidegate.kernel.windows.layout import (
    ALL_HISTORY,
    DURATION,
    FEW_ENTRIES,
    KEY_RECORD_WORDS,
    TAG_AT,
    TIME_AT,
    WAVE_ROWS,
    Cursor,
    HistoryState,
    KeyRecord,
    KeyState,
    Span,
    Store,
    Visit,
    log_of,
)
from tidegate.kernel.windows.readings import read_nothing, read_span
from tidegate.kernel.windows.spans import note_insertion, seek, seek_back, slide
from tidegate.kernel.windows.steady import slide_steadily
from tidegate.kernel.windows.waves import (
    GUESSED_ROWS,
    STAMPS,
    gather_wave,
    guess_keys,
    locate_keys,
    prefetch_edges,
)

# The scratch words hold the visits, stamps and guesses, an empty record, and state for keys that keep none.
_STAMPS_AT = WAVE_ROWS * Visit.words
_GUESSES_AT = _STAMPS_AT + STAMPS
_NO_KEY_AT = _GUESSES_AT + GUESSED_ROWS
_STATES_AT = _NO_KEY_AT + KEY_RECORD_WORDS
_TRIM_EVERY = 64
_SWEEP_EVERY = 32


def scratch_words_for(store: Store) -> int:
    return _STATES_AT + WAVE_ROWS * store.state_words


@branchy
def _start_cursors(store: Store, state: Words, log: Log) -> None:
    zero_words(state, store.state_words)
    for index in range(store.span_count):
        cursor = Cursor(state + (store.spans + index).cursor)
        cursor.start = cursor.stop = log.head


@inline
def _prepare_to_enter(store: Store, key: KeyRecord, horizon: int) -> bool:
    """Returns whether the key is new, or as good as new."""
    log, is_new = log_of(key), False
    if store.reach == DURATION and has_expired(store, log, horizon):
        forget(store, key)
        is_new = True
    elif store.reach != DURATION or is_full(log) or log.tail % _TRIM_EVERY == 0:
        trim(store, key, horizon)
    if not key.state and (log.tail - log.head >= FEW_ENTRIES or store.reach == ALL_HISTORY):
        key.state = allocate(store.heap, store.state_words)
        _start_cursors(store, at(store.heap, key.state), log)
    return is_new


@inline
def _holds_later_events(store: Store, visit: Visit) -> bool:
    """Folded history cannot be taken apart, so an event from before its end does without it."""
    history, end = HistoryState(visit.state), visit.time - store.keep_duration
    return store.reach == ALL_HISTORY and history.dropped > 0 and history.dropped_until > end


@branchy
def _open_keys(store: Store, visits: Visit, count: int, scratch: Words) -> int:
    """Gives each visit its log and state. Returns how many keys are new."""
    new_keys = 0
    for index in range(count):
        visit = visits + index
        horizon, visit.time = store.rows.horizon[visit.row], store.rows.time[visit.row]
        key, visit.own = visit.read, NOT_FOUND
        if visit.written:
            new_keys += _prepare_to_enter(store, visit.written, horizon)
        if not key:
            key = KeyRecord(scratch + _NO_KEY_AT)
            zero_words(Words(key), KEY_RECORD_WORDS)
        elif store.reach == ALL_HISTORY:
            trim(store, key, horizon)
        visit.log, visit.state = log_of(key), at(store.heap, key.state)
        if not key.state or _holds_later_events(store, visit):
            visit.state = scratch + (_STATES_AT + index * store.state_words)
            _start_cursors(store, visit.state, visit.log)
        visit.is_in_order = visit.time >= max(horizon, KeyState(visit.state).read_time)
        KeyState(visit.state).read_time = visit.time if visit.time >= horizon else MISSING
    return new_keys


@branchy
def _enter(store: Store, visits: Visit, count: int) -> None:
    heap, width = store.heap, store.entry_words
    for index in range(count):
        visit = visits + index
        if not visit.written:
            continue
        key, row = visit.written, visit.row
        log, time = log_of(key), visit.time
        place = seek_back(store, log, log.tail, time)
        is_last = place == log.tail
        made = append(heap, log, width) if is_last else insert(heap, log, width, place)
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
        if not is_last and key.state:
            note_insertion(store, at(heap, key.state), log, place)
        if visit.read.address == key.address:
            visit.own = place


@branchy
def _late_range(store: Store, span: Span, visit: Visit, near: int) -> tuple[int, int]:
    """What an event from before the horizon sees: nothing that may have been dropped, but itself."""
    time, horizon = visit.time - span.delay, store.rows.horizon[visit.row] - span.delay
    log = visit.log
    stop = seek(store, log, near, time)
    if store.reach == ALL_HISTORY:
        start = log.head
    elif store.reach == DURATION:
        start = seek(store, log, near, horizon - span.duration)
    else:
        start = max(seek(store, log, stop, horizon) - span.events, log.head)
    return min(start, stop if visit.own == NOT_FOUND or span.delay else visit.own), stop


@branchy
def _slide_to(store: Store, span: Span, visit: Visit) -> None:
    cursor, log, time = Cursor(visit.state + span.cursor), visit.log, visit.time - span.delay
    if visit.time < store.rows.horizon[visit.row]:
        start, stop = _late_range(store, span, visit, cursor.start)
    else:
        stop = visit.own + 1
        if span.delay or visit.own == NOT_FOUND:
            stop = seek(store, log, cursor.stop, time)
        if span.duration:
            start = seek(store, log, cursor.start, time - span.duration)
        else:
            start = max(stop - span.events, log.head) if span.events else log.head
    slide(store, span, visit.state, log, start, stop)


@branchy
def _read(store: Store, first_span: int, stop_span: int, visits: Visit, count: int) -> None:
    # The steady visits are listed from the front, the others from the back.
    listed, steady = stack_words(WAVE_ROWS), 0
    for index in range(count):
        visit = visits + index
        listed[steady if visit.is_in_order else count - 1 - (index - steady)] = visit.address
        steady += visit.is_in_order
    for span_index in range(first_span, stop_span):
        span = store.spans + span_index
        if span.is_simple:
            slide_steadily(store, span, listed, steady)
        for index in range(steady if span.is_simple else 0, count):
            _slide_to(store, span, Visit(listed[index]))
        read_span(store, span, visits, count)


@branchy
def _advance_wave(store: Store, visits: Visit, count: int, scratch: Words) -> None:
    locate_keys(store, visits, count)
    new_keys = _open_keys(store, visits, count, scratch)
    if count > 1:
        prefetch_edges(store, visits, count)
    if store.earlier_count:
        _read(store, 0, store.earlier_count, visits, count)
    _enter(store, visits, count)
    _read(store, store.earlier_count, store.span_count, visits, count)
    for index in range(count):
        visit = visits + index
        if not visit.read and load(store.at if store.at else store.by, visit.row)[1] == MISSING:
            read_nothing(store, visit.row)
    # Sweeping faster than keys are made keeps the silent ones a minority.
    sequence = store.rows.sequence[visits.row]
    due = 3 * new_keys + (sequence + count) // _SWEEP_EVERY - sequence // _SWEEP_EVERY
    if due and store.reach == DURATION:
        sweep(store, store.rows.horizon[visits.row], due)


@entry
def advance(store: Store, scratch: Words, start: int, stop: int) -> int:
    visits, stamps, guesses, guessed = Visit(scratch), scratch + _STAMPS_AT, scratch + _GUESSES_AT, start
    while start < stop:
        wanted = min(start + 2 * WAVE_ROWS, stop)
        guess_keys(store, guesses, guessed, wanted)
        guessed = wanted
        count, start = gather_wave(store, visits, stamps, guesses, start, guessed)
        if count:
            _advance_wave(store, visits, count, scratch)
    return 0
