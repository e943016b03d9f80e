"""Lists and tables. Each key has one row, or one for each time from which it holds."""

from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.table import NOT_FOUND, Table, add, find, record_of
from tidegate.kernel.values.calendar import count_up_to
from tidegate.kernel.values.wide import MISSING, Wide


class Lookup(Struct):
    heap: Heap
    table: Table
    rows: Words  # each is the time from which it holds, then its cells
    row_words: int


class KeyRows(Struct):
    low: int
    high: int
    first: int
    count: int


@entry
def index_keys(lookup: Lookup, keys: Words, count: int) -> None:
    """Indexes the rows by these keys. Where rows have times, a key's rows are adjacent and sorted."""
    for row in range(count):
        key = keys[2 * row], keys[2 * row + 1]
        rows = KeyRows(record_of(lookup.heap, lookup.table, add(lookup.heap, lookup.table, key)))
        if not rows.count:
            rows.first = row
        rows.count += rows.first + rows.count == row


@inline
def find_row(lookup: Lookup, key: Wide, time: int) -> int:
    """The address of the row that holds for a key at a time, or MISSING."""
    number = find(lookup.heap, lookup.table, key)
    if number == NOT_FOUND:
        return MISSING
    rows = KeyRows(record_of(lookup.heap, lookup.table, number))
    first = lookup.rows + rows.first * lookup.row_words
    begun = count_up_to(first, lookup.row_words, rows.count, time)
    return (first + (begun - 1) * lookup.row_words).address if begun else MISSING
