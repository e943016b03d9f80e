"""Splits rows into waves: runs of events that touch different keys, with no outcome due between them.

The events of a wave cannot affect each other. So each part of the work is done for the whole wave in one
short loop, and the waits for memory overlap.
"""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import LANES, prefetch
from tidegate.kernel.language.pointers import LINE_WORDS, Words
from tidegate.kernel.storage.heap import at
from tidegate.kernel.storage.table import NOT_FOUND, add, find, guess, is_record_of, record_of
from tidegate.kernel.values.column import load
from tidegate.kernel.values.status import FRESH, REPEAT
from tidegate.kernel.values.wide import MISSING, wide_equal
from tidegate.kernel.windows.labels import await_outcome, deliver_next, next_due, note_placement
from tidegate.kernel.windows.layout import (
    DURATION,
    WAVE_ROWS,
    Cursor,
    KeyRecord,
    Store,
    Visit,
    entry_at,
    is_entered,
    log_of,
)

STAMPS = 8192
GUESSED_ROWS = 512
_STALE_KEY = (0, MISSING - 1)  # no value has this high word


@inline
def key_record(store: Store, number: int) -> KeyRecord:
    return KeyRecord(0 if number == NOT_FOUND else record_of(store.heap, store.keys, number).address)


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


@inline
def _key_numbers(store: Store, row: int, guessed: int) -> tuple[int, int]:
    """The key that gets a row's entry and the key that it reads, each NOT_FOUND if there is none."""
    by, rows = load(store.by, row), store.rows
    has_entry = is_entered(by, store.where, row)
    # An event too old for any window sees only itself and is never seen. Under its real key, it would have
    # to go in behind every entry.
    is_stale = store.reach == DURATION and rows.time[row] <= rows.horizon[row] - store.keep_duration
    written = guessed if has_entry else NOT_FOUND
    if has_entry and (is_stale or not is_record_of(store.heap, store.keys, guessed, by)):
        written = add(store.heap, store.keys, _STALE_KEY if is_stale else by)
    subject = load(store.at, row) if store.at else by
    if has_entry and wide_equal(subject, by):
        return written, written
    return written, NOT_FOUND if is_stale else find(store.heap, store.keys, subject)


@branchy
def guess_keys(store: Store, guesses: Words, start: int, stop: int) -> None:
    """A loop that waits for nothing but the index, so that many look-ups are under way at once."""
    for row in range(start, stop):
        guesses[row % GUESSED_ROWS] = guess(store.heap, store.keys, load(store.by, row))


@branchy
def gather_wave(
    store: Store, visits: Visit, stamps: Words, guesses: Words, start: int, stop: int
) -> tuple[int, int]:
    """Finds or makes the keys of the next wave. Returns its size, and the row after it."""
    rows, count = store.rows, 0
    has_outcomes = bool(store.ledger) and bool(rows.outcome)
    for row in range(start, stop):
        if rows.status[row] == FRESH:
            while has_outcomes and next_due(store) <= rows.time[row]:
                if count:
                    return count, row
                deliver_next(store)
            written, read = _key_numbers(store, row, guesses[row % GUESSED_ROWS])
            if count and (
                count == WAVE_ROWS
                or _is_taken(stamps, written, start, row)
                or _is_taken(stamps, read, start, row)
            ):
                return count, row
            stamps[written & (STAMPS - 1)] = stamps[read & (STAMPS - 1)] = row
            visit = visits + count
            # Numbers for now, since records move while the table is small.
            visit.row, visit.written, visit.read = row, KeyRecord(written), KeyRecord(read)
            count += 1
            if store.ledger:
                note_placement(store, written, rows.time[row])
        if has_outcomes and rows.status[row] <= REPEAT:
            _note_outcome(store, row)
    return count, stop


@inline
def prefetch_key(store: Store, key: KeyRecord) -> None:
    state, last = at(store.heap, key.state), entry_at(store, log_of(key), log_of(key).tail - 1)
    for word in range(0, store.state_words - 1, LINE_WORDS):
        prefetch(state + word)
    prefetch(state + (store.state_words - 1))
    prefetch(last)
    prefetch(last + (2 * store.entry_words - 1))


@branchy
def locate_keys(store: Store, visits: Visit, count: int) -> None:
    """Turns the visits' key numbers into records, and sends for what those point to."""
    for index in range(count):
        visit = visits + index
        is_same = visit.read.address == visit.written.address
        visit.read = key = key_record(store, visit.read.address)
        visit.written = key if is_same else key_record(store, visit.written.address)
        if key:
            prefetch_key(store, key)


@branchy
def prefetch_edges(store: Store, visits: Visit, count: int) -> None:
    for span_index in range(store.span_count):
        span = store.spans + span_index
        # In a wave, the short cut sends for its own.
        for index in range(0 if span.is_simple and count > 1 else count):
            log, cursor = (visits + index).log, Cursor((visits + index).state + span.cursor)
            first = entry_at(store, log, cursor.start)
            prefetch(first)
            prefetch(first + (LANES - 1))
            if span.delay and (span.sharing_stop or not span.is_simple):
                prefetch(entry_at(store, log, cursor.stop))
                prefetch(entry_at(store, log, cursor.stop) + (LANES - 1))
