"""The tables that describe windows, and the records that hold their state.

A *store* keeps, for each key, a log of *entries* sorted by time and then arrival. A *span* is one window
over that log; its *cursor* is the range of entries that it last covered. A *fold* summarises one slot of
those entries in a *cell*, and follows the cursor as it moves. A *reading* turns a cell into a feature.
"""

from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.log import Log, record_at
from tidegate.kernel.storage.table import Table
from tidegate.kernel.values.column import Column, get
from tidegate.kernel.values.text import Texts
from tidegate.kernel.values.wide import MISSING, Wide

# What a store's windows reach over.
DURATION, LAST_EVENTS, ALL_HISTORY = range(3)

# Folds. Those up to SPREAD take every entry in and out; PICK has nothing to follow.
EXACT_TOTAL, FLOAT_TOTAL, SPREAD, TALLY, RANKS, LOWEST, HIGHEST, PICK = range(8)

# Readings.
COUNT, SUM, MEAN, STD, DISTINCT, IS_NEW, QUANTILE, EXTREME, FIRST, LAST, LAG = range(11)

TIME_AT, TAG_AT = (
    0,
    1,
)  # where labels matter, an entry's second word is twice its sequence number plus its label

# Up to this many entries are quicker to go through afresh than to keep state for.
FEW_ENTRIES = 8
DISTANT_PAST = -(2**62)
WAVE_ROWS = 96


class Slot(Struct):
    """One value in each entry."""

    source: Column
    if_labelled: Column  # if set, its value is kept just after, and the two swap when the label changes
    offset: int
    width: int
    holds_text: int


class Fold(Struct):
    kind: int
    offset: int  # of the slot in an entry
    width: int
    mask: int  # 1 reads the label out of the tag; otherwise all ones
    is_float: int
    holds_text: int
    cell: int  # offset in a key's state
    base: int  # over all history: the offset of what dropped entries left
    helper: int  # LOWEST and HIGHEST have a word of their own in each entry


class Reading(Struct):
    kind: int
    fold: Fold
    out: Column
    subject: Column  # this event's value, for IS_NEW
    steps: int  # for LAG
    factor: float  # the quantile, or what an exact mean is divided by


class Span(Struct):
    duration: int
    events: int
    delay: int
    cursor: int  # offset in a key's state
    is_simple: int  # whether `slide_steadily` applies
    sharing_stop: int  # how many simple spans, from this one on, end together; 0 for all but the first
    fold_count: int
    folds: Fold  # with none, one that keeps an exact total of nothing
    reading_count: int
    readings: Reading


class Cursor(Struct):
    start: int
    stop: int
    start_time: int  # the entry at `start` is no older than this, counted from DISTANT_PAST


class Rows(Struct):
    """The columns that every stateful step reads."""

    status: Words
    time: Words
    horizon: Words  # the watermark less the lateness
    sequence: Words
    outcome: Words  # in a backtest: the row's label,
    outcome_due: Words  # and when it becomes known


class Outcomes(Log):
    seen: int


class Store(Struct):
    heap: Heap
    keys: Table
    tallies: Table
    ledger: Log  # set if labels can arrive
    outcomes: Outcomes
    texts: Texts
    rows: Rows
    by: Column
    at: Column  # unset if it is `by`
    where: Words  # unset if every event counts
    reach: int
    keep_duration: int  # how far behind the horizon entries still matter,
    keep_events: int  # and how many more before those
    entry_words: int
    time_lanes: int
    state_words: int
    is_tagged: int
    needs_release: int  # whether entries or cells own anything
    slot_count: int
    slots: Slot
    earlier_count: int  # this many spans are read before the event is entered, the rest after
    span_count: int
    spans: Span


class KeyRecord(Struct):
    low: int
    high: int
    state: int  # offset of the cursors and cells; 0 while the key has few entries


class KeyState(Struct):
    """How a key's state starts. The cursors and cells follow."""

    read_time: int  # of the last event that read the key, or MISSING if that one was late


class HistoryState(KeyState):
    """Over all history, it also describes the entries that have been folded in for good."""

    dropped: int
    dropped_until: int  # the time of the latest


class Visit(Struct):
    """An event at the key that it reads."""

    row: int
    written: KeyRecord  # the key that gets its entry, if any
    read: KeyRecord  # the key that it reads, if that is known
    log: Log  # the read key's
    state: Words
    own: int  # the index of the event's entry in that log once it is there, else NOT_FOUND
    time: int
    is_in_order: int  # neither late, nor earlier than the last event that read this key


KEY_RECORD_WORDS = KeyRecord.words + Log.words


@inline
def is_entered(by: Wide, where: Words, row: int) -> bool:
    return by[1] != MISSING and (not where or where[row] == 1)


@inline
def log_of(key: KeyRecord) -> Log:
    return Log(key + 1)


@inline
def entry_at(store: Store, log: Log, index: int) -> Words:
    return record_at(store.heap, log, store.entry_words, index)


@inline
def value_at(store: Store, fold: Fold, log: Log, index: int) -> Wide:
    return get(entry_at(store, log, index) + fold.offset, fold.width)


@inline
def float_at(store: Store, fold: Fold, log: Log, index: int) -> float:
    return float_of(entry_at(store, log, index)[fold.offset])
