"""Frees what no window can see any more. Since none could, when this happens changes no result."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.heap import at, free
from tidegate.kernel.storage.log import Log, clear, drop_before
from tidegate.kernel.storage.table import NOT_FOUND, delete, next_to_sweep, record_of
from tidegate.kernel.values.column import get
from tidegate.kernel.values.text import hold
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.extremes import beats
from tidegate.kernel.windows.layout import (
    ALL_HISTORY,
    DURATION,
    EXACT_TOTAL,
    FLOAT_TOTAL,
    PICK,
    SPREAD,
    TIME_AT,
    Cursor,
    Fold,
    HistoryState,
    KeyRecord,
    Store,
    entry_at,
    log_of,
    value_at,
)
from tidegate.kernel.windows.readings import Survivor, survivor_value
from tidegate.kernel.windows.spans import count_range, seek
from tidegate.kernel.windows.totals import (
    ExactTotal,
    FloatTotal,
    Moments,
    count_exact,
    count_float,
    count_moments,
)


@branchy
def _absorb(store: Store, fold: Fold, base: Words, log: Log, index: int) -> None:
    """Over all history, an entry is folded in for good before it is dropped."""
    value, time = value_at(store, fold, log, index), entry_at(store, log, index)[TIME_AT]
    if value[1] == MISSING:
        return
    if fold.kind == EXACT_TOTAL:
        count_exact(store, fold, ExactTotal(base), log, index, index + 1, 1)
    elif fold.kind == FLOAT_TOTAL:
        count_float(FloatTotal(base), float_of(value[0]), 1)
    elif fold.kind == SPREAD:
        count_moments(fold, Moments(base), value)
    else:
        survivor = Survivor(base)
        old = survivor_value(survivor)
        if (not survivor.is_set or time < survivor.time) if fold.kind == PICK else beats(fold, value, old):
            if fold.holds_text:
                hold(store.texts, value, 1)
                hold(store.texts, old, -1)
            survivor.is_set, survivor.time = 1, time
            survivor.low, survivor.high = value


@branchy
def _let_go(store: Store, key: KeyRecord, head: int) -> None:
    """Takes the entries before `head` out of every cell."""
    log, state = log_of(key), at(store.heap, key.state)
    for span_index in range(store.span_count if key.state else 0):
        span = store.spans + span_index
        cursor = Cursor(state + span.cursor)
        if cursor.start < head:
            count_range(store, span, state, log, cursor.start, min(cursor.stop, head), -1)
            cursor.start, cursor.stop = head, max(cursor.stop, head)
        for fold_index in range(span.fold_count if store.reach == ALL_HISTORY else 0):
            fold = span.folds + fold_index
            for index in range(log.head, head):
                _absorb(store, fold, state + fold.base, log, index)
    for slot_index in range(store.slot_count if store.needs_release else 0):
        slot = store.slots + slot_index
        for index in range(log.head, head if slot.holds_text else log.head):
            hold(store.texts, get(entry_at(store, log, index) + slot.offset, slot.width), -1)


@branchy
def trim(store: Store, key: KeyRecord, horizon: int) -> None:
    log = log_of(key)
    head, last, cut = log.head, log.tail - store.keep_events, horizon - store.keep_duration
    if key.state and store.reach == DURATION:
        # The last span usually reaches furthest back, so its start is near the cut and already in the cache.
        head = seek(
            store,
            log,
            Cursor(at(store.heap, key.state) + (store.spans + (store.span_count - 1)).cursor).start,
            cut,
        )
    while head < last and entry_at(store, log, head + store.keep_events)[TIME_AT] <= cut:
        head += 1
    if head > log.head:
        if store.reach == ALL_HISTORY:
            history, latest = HistoryState(at(store.heap, key.state)), entry_at(store, log, head - 1)[TIME_AT]
            history.dropped_until = max(history.dropped_until, latest) if history.dropped else latest
            history.dropped += head - log.head
        _let_go(store, key, head)
        drop_before(store.heap, log, store.entry_words, head)


@inline
def has_expired(store: Store, log: Log, horizon: int) -> bool:
    return (
        log.head == log.tail or entry_at(store, log, log.tail - 1)[TIME_AT] <= horizon - store.keep_duration
    )


@branchy
def forget(store: Store, key: KeyRecord) -> None:
    """Leaves a key just as a new one is."""
    log = log_of(key)
    if store.needs_release:
        _let_go(store, key, log.tail)
    clear(store.heap, log, store.entry_words)
    if key.state:
        free(store.heap, key.state, store.state_words)
        key.state = 0


@branchy
def sweep(store: Store, horizon: int, keys: int) -> None:
    """Looks at the next few keys, and frees those that have gone silent."""
    for _ in range(keys):
        number = next_to_sweep(store.heap, store.keys)
        if number != NOT_FOUND:
            key = KeyRecord(record_of(store.heap, store.keys, number))
            if has_expired(store, log_of(key), horizon):
                forget(store, key)
                delete(store.heap, store.keys, number)
