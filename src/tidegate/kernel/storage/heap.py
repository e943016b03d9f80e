"""An allocator over one stretch of zeroed words. Blocks are named by offset, so state can be copied whole."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import leading_zeros, move_bytes
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Struct, Words

# Blocks have 4, 5, 6 or 7 times a power of two words. Each size has a free list, after the header.
SIZE_CLASSES = 160
_LINE_WORDS = 8


class Heap(Struct):
    top: int  # words handed out so far, the header included
    freed: int  # words that wait in free lists


@inline
def at(heap: Heap, offset: int) -> Words:
    return Words(heap) + offset


@inline
def copy_words(target: Words, source: Words, count: int) -> None:
    move_bytes(Bytes(target), Bytes(source), count * WORD_BYTES)


@inline
def zero_words(target: Words, count: int) -> None:
    for index in range(count):
        target[index] = 0


@inline
def _size_class(heap: Heap, words: int) -> tuple[Words, int]:
    """The free list for a request, and the size of its blocks."""
    last = max(words, 5) - 1
    shift = 61 - leading_zeros(last)
    steps = last >> shift
    return Words(heap + 1) + (4 * shift + steps - 4), (steps + 1) << shift


@branchy
def allocate(heap: Heap, words: int) -> int:
    """The offset of a zeroed block."""
    free_list, size = _size_class(heap, words)
    offset = free_list[0]
    if offset:
        free_list[0] = at(heap, offset)[0]
        heap.freed -= size
        zero_words(at(heap, offset), words)
        return offset
    offset = heap.top
    if size % _LINE_WORDS == 0:
        offset += -offset % _LINE_WORDS
    heap.top = offset + size
    return offset


@branchy
def free(heap: Heap, offset: int, words: int) -> None:
    free_list, size = _size_class(heap, words)
    at(heap, offset)[0] = free_list[0]
    free_list[0] = offset
    heap.freed += size
