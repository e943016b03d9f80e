"""A sequence of equal records that grows at its tail and is dropped from its head.

An index keeps its meaning as the head moves. A short log is one ring; a long one is a ring of pages, so
growing never copies more than a page of records. A pointer to a record lasts until the log next changes.
All zeros is an empty log.
"""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.heap import Heap, allocate, at, copy_words, free

PAGE_BITS = 7
PAGE = 1 << PAGE_BITS
_SMALLEST = 4


class Log(Struct):
    head: int
    tail: int
    capacity: int  # a power of two; above PAGE, the block is a table of pages
    block: int


@inline
def record_at(heap: Heap, log: Log, width: int, index: int) -> Words:
    place = index & (log.capacity - 1)
    block = log.block
    if log.capacity > PAGE:
        block = at(heap, block)[place >> PAGE_BITS]
        place &= PAGE - 1
    return at(heap, block + place * width)


@inline
def _block_words(capacity: int, width: int) -> int:
    return capacity >> PAGE_BITS if capacity > PAGE else capacity * width


@inline
def _page_slot(heap: Heap, log: Log, index: int) -> Words:
    return at(heap, log.block) + ((index & (log.capacity - 1)) >> PAGE_BITS)


@branchy
def _free_page(heap: Heap, slot: Words, width: int) -> None:
    if slot[0]:
        free(heap, slot[0], PAGE * width)
        slot[0] = 0


@branchy
def _free_block(heap: Heap, block: int, capacity: int, width: int) -> None:
    if capacity > PAGE:
        for page in range(capacity >> PAGE_BITS):
            _free_page(heap, at(heap, block) + page, width)
    if capacity:
        free(heap, block, _block_words(capacity, width))


@branchy
def _resize(heap: Heap, log: Log, width: int, capacity: int) -> None:
    block = allocate(heap, _block_words(capacity, width))
    index = log.head
    while index < log.tail:
        target, place = block, index & (capacity - 1)
        if capacity > PAGE:
            slot = at(heap, block) + (place >> PAGE_BITS)
            if log.capacity > PAGE:
                old_slot = _page_slot(heap, log, index)
                slot[0], old_slot[0] = old_slot[0], 0
                index = (index | (PAGE - 1)) + 1
                continue
            if not slot[0]:
                slot[0] = allocate(heap, PAGE * width)
            target, place = slot[0], place & (PAGE - 1)
        copy_words(at(heap, target + place * width), record_at(heap, log, width, index), width)
        index += 1
    _free_block(heap, log.block, log.capacity, width)
    log.block, log.capacity = block, capacity


@branchy
def _make_room(heap: Heap, log: Log, width: int) -> None:
    # The head's page is taken whole, however little of it is left.
    first = log.head & -PAGE if log.capacity > PAGE else log.head
    if log.tail - first == log.capacity:
        _resize(heap, log, width, max(_SMALLEST, 2 * log.capacity))
    if log.capacity > PAGE:
        slot = _page_slot(heap, log, log.tail)
        if not slot[0]:
            slot[0] = allocate(heap, PAGE * width)


@inline
def is_full(log: Log) -> bool:
    """Whether the next record may need memory."""
    if log.capacity > PAGE:
        return log.tail & (PAGE - 1) == 0
    return log.tail - log.head == log.capacity


@inline
def append(heap: Heap, log: Log, width: int) -> Words:
    """A new last record, which may hold anything."""
    if is_full(log):
        _make_room(heap, log, width)
    log.tail += 1
    return record_at(heap, log, width, log.tail - 1)


@branchy
def insert(heap: Heap, log: Log, width: int, index: int) -> Words:
    """A new record at an index; those after it move up by one."""
    target = append(heap, log, width)
    for later in range(log.tail - 2, index - 1, -1):
        source = record_at(heap, log, width, later)
        copy_words(target, source, width)
        target = source
    return target


@branchy
def remove(heap: Heap, log: Log, width: int, index: int) -> None:
    """Takes a record out; those after it move down by one."""
    log.tail -= 1
    for later in range(index, log.tail):
        copy_words(record_at(heap, log, width, later), record_at(heap, log, width, later + 1), width)
    if log.capacity > PAGE and log.tail & (PAGE - 1) == 0:
        _free_page(heap, _page_slot(heap, log, log.tail), width)


@branchy
def drop_before(heap: Heap, log: Log, width: int, head: int) -> None:
    if log.capacity > PAGE:
        for page in range(log.head >> PAGE_BITS, head >> PAGE_BITS):
            _free_page(heap, _page_slot(heap, log, page << PAGE_BITS), width)
    log.head = head
    count = log.tail - head
    # A paged log shrinks only to a ring, since its spare capacity is just a table of empty slots.
    if 8 * count < min(log.capacity, PAGE) and log.capacity > 4 * _SMALLEST:
        _resize(heap, log, width, min(log.capacity, PAGE) // 4)


@branchy
def clear(heap: Heap, log: Log, width: int) -> None:
    _free_block(heap, log.block, log.capacity, width)
    log.head = log.tail = log.capacity = log.block = 0
