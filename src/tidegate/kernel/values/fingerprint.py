"""SipHash-2-4 with a 128-bit result. Under a secret key, nobody can make two inputs collide."""

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.machine import rotate_left, wrapping_add
from tidegate.kernel.language.pointers import Bytes, Words
from tidegate.kernel.values.wide import Wide

_State = tuple[int, int, int, int]


@inline
def _rounds(state: _State, count: int) -> _State:
    a, b, c, d = state
    for _ in range(count):
        a, c = wrapping_add(a, b), wrapping_add(c, d)
        b, d = rotate_left(b, 13) ^ a, rotate_left(d, 16) ^ c
        c, a = wrapping_add(c, b), wrapping_add(rotate_left(a, 32), d)
        b, d = rotate_left(b, 17) ^ c, rotate_left(d, 21) ^ a
        c = rotate_left(c, 32)
    return a, b, c, d


@inline
def packed(content: Bytes, size: int) -> int:
    """Up to eight bytes as a little-endian word."""
    if size >= 8:
        return Words(content)[0]
    word = 0
    for index in range(size):
        word |= content[index] << (8 * index)
    return word


@kernel
def siphash(key: Wide, content: Bytes, size: int) -> Wide:
    a, b = key[0] ^ 0x736F6D6570736575, key[1] ^ 0x646F72616E646F6D ^ 0xEE
    c, d = key[0] ^ 0x6C7967656E657261, key[1] ^ 0x7465646279746573
    for start in range(0, size + 1, 8):
        word = packed(content + start, size - start)
        if size - start < 8:
            word |= size << 56
        a, b, c, d = _rounds((a, b, c, d ^ word), 2)
        a ^= word
    a, b, c, d = _rounds((a, b, c ^ 0xEE, d), 4)
    low = a ^ b ^ c ^ d
    a, b, c, d = _rounds((a, b ^ 0xDD, c, d), 4)
    return low, a ^ b ^ c ^ d
