"""Outcomes that arrive after their event, and change what its entries count for."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.heap import at, copy_words
from tidegate.kernel.storage.log import Log, append, record_at, remove
from tidegate.kernel.storage.table import NOT_FOUND, record_of
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.layout import TAG_AT, TIME_AT, Cursor, KeyRecord, Store, entry_at, log_of
from tidegate.kernel.windows.spans import count_range


class Placement(Struct):
    """Where an event's entry went. The ledger has one for each sequence number."""

    key: int  # its record's number, or NOT_FOUND
    time: int


class Outcome(Struct):
    """In a backtest, outcomes wait in a binary heap until they are due."""

    due: int
    order: int  # of two that are due together, the later row's comes last
    tag: int


_PLACEMENT_WORDS, _OUTCOME_WORDS = Placement.words, Outcome.words


@inline
def note_placement(store: Store, key: int, time: int) -> None:
    placement = Placement(append(store.heap, store.ledger, _PLACEMENT_WORDS))
    placement.key, placement.time = key, time


@branchy
def _recount(store: Store, key: KeyRecord, index: int, sign: int) -> None:
    state = at(store.heap, key.state)
    for span_index in range(store.span_count if key.state else 0):
        span = store.spans + span_index
        cursor = Cursor(state + span.cursor)
        if cursor.start <= index < cursor.stop:
            count_range(store, span, state, log_of(key), index, index + 1, sign)


@branchy
def relabel(store: Store, tag: int) -> None:
    """Gives an event's entry a new tag, if the entry is still held."""
    placement = Placement(record_at(store.heap, store.ledger, _PLACEMENT_WORDS, tag >> 1))
    if placement.key == NOT_FOUND or placement.key >= store.keys.tail:
        return
    # If the record has since gone to another key, the search below finds no such tag.
    key = KeyRecord(record_of(store.heap, store.keys, placement.key))
    log = log_of(key)
    index, stop = log.head, log.tail
    while index < stop:
        middle = (index + stop) >> 1
        found = entry_at(store, log, middle)
        is_earlier = (found[TIME_AT], found[TAG_AT]) < (placement.time, tag & -2)
        index, stop = (middle + 1, stop) if is_earlier else (index, middle)
    if index == log.tail or entry_at(store, log, index)[TAG_AT] != tag ^ 1:
        return
    _recount(store, key, index, -1)
    found = entry_at(store, log, index)
    found[TAG_AT] = tag
    for slot_index in range(store.slot_count):
        slot = store.slots + slot_index
        for word in range(slot.offset, slot.offset + slot.width if slot.if_labelled else 0):
            found[word], found[word + slot.width] = found[word + slot.width], found[word]
    _recount(store, key, index, 1)


@inline
def _outcome(store: Store, index: int) -> Outcome:
    return Outcome(record_at(store.heap, Log(store.outcomes), _OUTCOME_WORDS, index))


@inline
def _is_sooner(outcome: Outcome, due: int, order: int) -> bool:
    return outcome.due < due or (outcome.due == due and outcome.order < order)


@branchy
def await_outcome(store: Store, due: int, tag: int) -> None:
    store.outcomes.seen += 1
    index, order = store.outcomes.tail, store.outcomes.seen
    append(store.heap, Log(store.outcomes), _OUTCOME_WORDS)
    while index and not _is_sooner(_outcome(store, (index - 1) >> 1), due, order):
        copy_words(Words(_outcome(store, index)), Words(_outcome(store, (index - 1) >> 1)), _OUTCOME_WORDS)
        index = (index - 1) >> 1
    outcome = _outcome(store, index)
    outcome.due, outcome.order, outcome.tag = due, order, tag


@inline
def next_due(store: Store) -> int:
    return _outcome(store, 0).due if store.outcomes.tail else MISSING


@branchy
def deliver_next(store: Store) -> None:
    relabel(store, _outcome(store, 0).tag)
    count = store.outcomes.tail - 1
    last, index = _outcome(store, count), 0
    while 2 * index + 1 < count:
        child = 2 * index + 1
        left = _outcome(store, child)
        child += child + 1 < count and _is_sooner(_outcome(store, child + 1), left.due, left.order)
        if not _is_sooner(_outcome(store, child), last.due, last.order):
            break
        copy_words(Words(_outcome(store, index)), Words(_outcome(store, child)), _OUTCOME_WORDS)
        index = child
    copy_words(Words(_outcome(store, index)), Words(last), _OUTCOME_WORDS)
    remove(store.heap, Log(store.outcomes), _OUTCOME_WORDS, count)
