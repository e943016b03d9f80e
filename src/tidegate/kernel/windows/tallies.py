"""How often each value occurs in a window. Short windows are searched instead."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.pointers import Struct
from tidegate.kernel.storage.log import Log
from tidegate.kernel.storage.table import KEY_WORDS, NOT_FOUND, add, delete, find, record_of, scramble
from tidegate.kernel.values.wide import MISSING, Wide, wide_equal
from tidegate.kernel.windows.layout import Fold, Store, value_at

TALLY_RECORD_WORDS = KEY_WORDS + 1


class Tally(Struct):
    followed: int  # entries; 0 also while the window is too short to be worth tallying
    count: int  # of distinct values


@inline
def _key(store: Store, tally: Tally, value: Wide) -> Wide:
    """One table serves all of a store's windows, so the key also says whose value it is."""
    return value[0], value[1] ^ scramble(store.tallies.seed, (tally.address - store.heap.address, 0))


@branchy
def count_value(store: Store, tally: Tally, value: Wide, sign: int) -> None:
    number = add(store.heap, store.tallies, _key(store, tally, value))
    times = record_of(store.heap, store.tallies, number) + KEY_WORDS
    tally.count += times[0] == 0
    times[0] += sign
    if not times[0]:
        tally.count -= 1
        delete(store.heap, store.tallies, number)


@branchy
def occurs(store: Store, fold: Fold, tally: Tally, log: Log, start: int, stop: int, value: Wide) -> bool:
    if tally.followed:
        return find(store.heap, store.tallies, _key(store, tally, value)) != NOT_FOUND
    while start < stop and not wide_equal(value_at(store, fold, log, start), value):
        start += 1
    return start < stop


@inline
def distinct(store: Store, fold: Fold, tally: Tally, log: Log, start: int, stop: int) -> int:
    if tally.followed:
        return tally.count
    count = 0
    for index in range(start, stop):
        value = value_at(store, fold, log, index)
        count += value[1] != MISSING and not occurs(store, fold, tally, log, start, index, value)
    return count
