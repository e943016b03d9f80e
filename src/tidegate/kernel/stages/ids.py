"""The ids of all admitted events. An event's sequence number is the number of its record here.

Ids that come from a counter need no hashing. One that is higher than all before it stays out of the index,
and is found by searching a list of such ids.
"""

from tidegate.kernel.language.jit import branchy, entry, inline
from tidegate.kernel.language.pointers import Struct
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.log import Log, append, record_at, remove
from tidegate.kernel.storage.table import NOT_FOUND, Table, add, delete, find, record_of
from tidegate.kernel.values.wide import Wide, fits_word


class Ids(Table):
    """A Log follows, with the sequence numbers of the ids that are not in the index."""


class IdRecord(Struct):
    """The verdict and the scores follow."""

    low: int
    high: int
    digest: int  # of the event's values


@inline
def id_record(heap: Heap, ids: Ids, sequence: int) -> IdRecord:
    return IdRecord(record_of(heap, Table(ids), sequence))


@inline
def _rising(heap: Heap, ids: Ids, index: int) -> int:
    return record_at(heap, Log(ids + 1), 1, index)[0]


@inline
def _rising_id(heap: Heap, ids: Ids, index: int) -> int:
    return id_record(heap, ids, _rising(heap, ids, index)).low


@branchy
def _find_rising(heap: Heap, ids: Ids, number: int) -> int:
    """Looks back in doubling steps and then bisects, since an id that is out of turn is seldom far out."""
    high, step = Log(ids + 1).tail, 1
    while high > step and _rising_id(heap, ids, high - step) > number:
        high, step = high - step, 2 * step
    low = max(high - step, 0)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (low, middle) if _rising_id(heap, ids, middle) > number else (middle, high)
    return _rising(heap, ids, low) if low < high and _rising_id(heap, ids, low) == number else NOT_FOUND


@inline
def is_mostly_rising(ids: Ids) -> bool:
    return 4 * Log(ids + 1).tail > 3 * ids.tail


@inline
def find_id(heap: Heap, ids: Ids, key: Wide) -> int:
    sequence = _find_rising(heap, ids, key[0]) if fits_word(key) else NOT_FOUND
    return find(heap, Table(ids), key) if sequence == NOT_FOUND else sequence


@inline
def add_id(heap: Heap, ids: Ids, key: Wide) -> int:
    if fits_word(key):
        rising = Log(ids + 1)
        if not rising.tail or key[0] > _rising_id(heap, ids, rising.tail - 1):
            append(heap, rising, 1)[0] = ids.tail
            record = append(heap, Log(ids), ids.width)
            record[0], record[1] = key
            return ids.tail - 1
        sequence = _find_rising(heap, ids, key[0])
        if sequence != NOT_FOUND:
            return sequence
    return add(heap, Table(ids), key)


@entry
def withdraw_ids(heap: Heap, ids: Ids, kept: int) -> None:
    """Takes back the latest ids, whose events will not be decided after all."""
    rising = Log(ids + 1)
    while ids.tail > kept:
        if rising.tail and _rising(heap, ids, rising.tail - 1) == ids.tail - 1:
            remove(heap, rising, 1, rising.tail - 1)
            remove(heap, Log(ids), ids.width, ids.tail - 1)
        else:
            delete(heap, Table(ids), ids.tail - 1)
