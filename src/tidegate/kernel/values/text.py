"""Text as a wide value, such that equal texts have equal values.

- A whole number in its plain spelling is that integer, so 17850, "17850" and "17850.0" are one key.
- Up to 15 bytes are held in the value itself, with their count in the top byte.
- Anything longer is a 120-bit fingerprint. Its bytes are kept only if the policy reads them back.
"""

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, inline, kernel, primitive
from tidegate.kernel.language.machine import I64, move_bytes, stack_words
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Struct, Words
from tidegate.kernel.storage.heap import Heap, allocate, at, free, is_exhausted
from tidegate.kernel.storage.table import NOT_FOUND, Table, add, delete, find, next_to_sweep, record_of
from tidegate.kernel.values.column import NOTHING
from tidegate.kernel.values.fingerprint import packed, siphash
from tidegate.kernel.values.wide import MISSING, Wide, fits_word

TEXT_BYTES_MAX = 65_536
SHORT_BYTES_MAX = 15
SHORT_TAG, LONG_TAG = 0x10, 0x40
ROOM_WORDS = 3  # enough to spell a short text or an integer
ZERO, MINUS, POINT = ord("0"), ord("-"), ord(".")


class Texts(Struct):
    """The bytes of long texts. Threads share it."""

    heap: Heap
    table: Table
    key_low: int
    key_high: int
    locked: int
    clock: int  # counts chunks of rows
    grace: int  # a spelling that nothing holds may go once it is unused for longer than this


class Spelling(Struct):
    low: int
    high: int
    block: int
    size: int
    holders: int
    used_at: int


def _swap_word(builder: ir.IRBuilder, place: ir.Value, word: ir.Value) -> ir.Value:
    return builder.atomic_rmw("xchg", builder.bitcast(place, I64.as_pointer()), word, "acq_rel")


@primitive(_swap_word)
def _atomic_swap(place: Words, word: int) -> int:
    raise KernelOnlyError


_LOCK_AT = list(Texts.field_types).index("locked")


@inline
def _lock(texts: Texts, locked: int) -> None:
    while _atomic_swap(Words(texts) + _LOCK_AT, locked) & locked:
        pass


@inline
def is_long(value: Wide) -> bool:
    return value[1] >> 56 == LONG_TAG


@inline
def fingerprint(texts: Texts, content: Bytes, size: int) -> Wide:
    low, high = siphash((texts.key_low, texts.key_high), content, size)
    return low, high & ((1 << 56) - 1) | LONG_TAG << 56


@kernel
def pair(texts: Texts, first: Wide, second: Wide) -> Wide:
    """One key that stands for two."""
    words = stack_words(4)
    words[0], words[1] = first
    words[2], words[3] = second
    return fingerprint(texts, Bytes(words), 4 * WORD_BYTES)


@inline
def _plain_integer(content: Bytes, size: int) -> int:
    """The integer that a text spells, or MISSING if reading it so would lose anything."""
    if size > 2 and content[size - 1] == ZERO and content[size - 2] == POINT:
        size -= 2
    first = int(content[0] == MINUS)
    if not 0 < size - first <= 19 or (content[first] == ZERO and size > 1):
        return MISSING
    number = 0
    for index in range(first, size):
        digit = content[index] - ZERO
        if not 0 <= digit <= 9 or number > MISSING // 10 or number * 10 >= MISSING - digit:
            return MISSING
        number = number * 10 + digit
    return -number if first else number


@kernel
def _keep(texts: Texts, value: Wide, content: Bytes, size: int) -> None:
    heap, table = texts.heap, texts.table
    if is_exhausted(heap):
        return  # the event is about to be refused
    _lock(texts, 1)
    kept = Spelling(record_of(heap, table, add(heap, table, value)))
    kept.used_at = max(kept.used_at, texts.clock)
    if not kept.block:
        kept.block, kept.size = allocate(heap, size // WORD_BYTES + 1), size
        move_bytes(Bytes(at(heap, kept.block)), content, size)
        for _ in range(2):
            number = next_to_sweep(heap, table)
            if number != NOT_FOUND:
                old = Spelling(record_of(heap, table, number))
                if not old.holders and old.used_at < texts.clock - texts.grace:
                    free(heap, old.block, old.size // WORD_BYTES + 1)
                    delete(heap, table, number)
    _lock(texts, 0)


@kernel
def encode_text(texts: Texts, content: Bytes, size: int, keep: int) -> Wide:
    if not size:
        return NOTHING
    number = _plain_integer(content, size)
    if number != MISSING:
        return number, number >> 63
    if size <= SHORT_BYTES_MAX:
        return packed(content, size), packed(content + 8, size - 8) | (SHORT_TAG + size) << 56
    value = fingerprint(texts, content, size)
    if keep:
        _keep(texts, value, content, size)
    return value


@kernel
def _kept(texts: Texts, value: Wide, holders: int) -> tuple[Bytes, int]:
    _lock(texts, 1)
    number = find(texts.heap, texts.table, value)
    content, size = Bytes(0), 0
    if number != NOT_FOUND:
        kept = Spelling(record_of(texts.heap, texts.table, number))
        kept.holders += holders
        kept.used_at = max(kept.used_at, texts.clock)
        content, size = Bytes(at(texts.heap, kept.block)), kept.size
    _lock(texts, 0)
    return content, size


@inline
def hold(texts: Texts, value: Wide, holders: int) -> None:
    """Counts holders of a text in or out. Its spelling is kept for as long as it has any."""
    if is_long(value):
        _kept(texts, value, holders)


@kernel
def spell_integer(number: int, end: Bytes) -> int:
    """Writes an integer so that it stops just before `end`, and returns its length."""
    rest, size = abs(number), 0
    while rest or not size:
        size += 1
        end[-size] = ZERO + rest % 10
        rest //= 10
    if number < 0:
        size += 1
        end[-size] = MINUS
    return size


@kernel
def spell(texts: Texts, value: Wide, room: Words) -> tuple[Bytes, int]:
    """The UTF-8 bytes of a text that is not missing, and their count."""
    if is_long(value):
        return _kept(texts, value, 0)
    if fits_word(value):
        size = spell_integer(value[0], Bytes(room + ROOM_WORDS))
        return Bytes(room + ROOM_WORDS) + -size, size
    room[0], room[1] = value
    return Bytes(room), (value[1] >> 56) - SHORT_TAG
