"""An allocator over one stretch of zeroed words. Blocks are named by offset, so state can be copied whole."""

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import leading_zeros, move_bytes
from tidegate.kernel.language.pointers import LINE_WORDS, WORD_BYTES, Bytes, Struct, Words

# Blocks have 4, 5, 6 or 7 times a power of two words. Each size has a free list, after the header.
SIZE_CLASSES = 160
_PAGE_WORDS = 512
_TOUCHED_WORDS = 32 * _PAGE_WORDS


class Heap(Struct):
    top: int  # words handed out so far, the header included
    freed: int  # words that wait in free lists
    top_max: int  # the address space ends far enough past this for any one chunk of rows


@inline
def at(heap: Heap, offset: int) -> Words:
    return Words(heap) + offset


@inline
def is_exhausted(heap: Heap) -> bool:
    return heap.top > heap.top_max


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
    if size % LINE_WORDS == 0:
        offset += -offset % LINE_WORDS
    # Pages are touched many at a time, so that few events ever wait for the system to supply one.
    if (offset + size) // _TOUCHED_WORDS != heap.top // _TOUCHED_WORDS:
        for page in range(heap.top, ((offset + size) // _TOUCHED_WORDS + 1) * _TOUCHED_WORDS, _PAGE_WORDS):
            Words(heap)[page] = 0
    heap.top = offset + size
    return offset


@branchy
def free(heap: Heap, offset: int, words: int) -> None:
    free_list, size = _size_class(heap, words)
    at(heap, offset)[0] = free_list[0]
    free_list[0] = offset
    heap.freed += size
