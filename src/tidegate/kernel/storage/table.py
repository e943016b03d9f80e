"""Records found by a 128-bit key.

The index is an extendible hash: a directory of small open-addressed segments, each of which splits alone,
so growth never rehashes more than one segment. A slot holds 32 bits of the hash and the record's number.
A record's first two words are its key.
"""

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, branchy, inline, primitive
from tidegate.kernel.language.machine import (
    I64,
    LANES,
    folded_multiply,
    in_every_lane,
    lane_bits,
    load_lanes,
    prefetch,
    shift_right,
    trailing_zeros,
)
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.heap import Heap, allocate, at, free, zero_words
from tidegate.kernel.storage.log import Log, append, record_at, remove
from tidegate.kernel.values.wide import MISSING, Wide

KEY_WORDS = 2
NOT_FOUND = -1
_SLOTS = 2048
_PROBES_MAX = 96  # a longer search splits the segment, which happens when it is about three quarters full
_DEPTH_BITS = 6  # a directory entry is a segment's offset and, below it, how many hash bits it shares
_LOW_HALF = 0xFFFF_FFFF


class Table(Log):
    """With `width` and `seed` set, all zeros is an empty table."""

    width: int
    seed: int  # secret, so that nobody can choose keys that crowd one segment
    directory: int
    depth: int
    vacant: int  # one more than the number of the last vacated record, which names the one before
    sweep_at: int


@inline
def scramble(seed: int, value: Wide) -> int:
    mixed = folded_multiply(value[0] ^ seed, 0x2545_F491_4F6C_DD1D)
    return folded_multiply(mixed ^ value[1], 0x5851_F42D_4C95_7F2D)


@inline
def record_of(heap: Heap, table: Table, number: int) -> Words:
    return record_at(heap, Log(table), table.width, number)


@inline
def _hash(table: Table, key: Wide) -> int:
    return shift_right(scramble(table.seed, key), 32)


@inline
def _segment(heap: Heap, table: Table, hashed: int) -> Words:
    return at(heap, at(heap, table.directory)[hashed >> (32 - table.depth)] >> _DEPTH_BITS)


def _emit_stops(builder: ir.IRBuilder, slots: ir.Value, hashed: ir.Value) -> ir.Value:
    words, zeros, shifts, wanted = (
        load_lanes(builder, slots),
        *(in_every_lane(builder, x) for x in (I64(0), I64(32), hashed)),
    )
    is_stop = builder.or_(
        builder.icmp_signed("==", words, zeros),
        builder.icmp_signed("==", builder.lshr(words, shifts), wanted),
    )
    return lane_bits(builder, is_stop)


@primitive(_emit_stops)
def _stops(slots: Words, hashed: int) -> int:
    """A bit for each of eight slots that is empty or has this hash. A loop would often be mispredicted."""
    raise KernelOnlyError


@inline
def _home(hashed: int) -> int:
    """Where a search starts. It is the start of a cache line, so most searches read just one."""
    return hashed & (_SLOTS - LANES)


@inline
def _search(heap: Heap, table: Table, key: Wide, hashed: int) -> tuple[Words, int]:
    """The slot that holds a key or would take it, and the number of probes."""
    segment = _segment(heap, table, hashed)
    probes = 0
    while True:
        line = segment + ((_home(hashed) + probes) & (_SLOTS - 1))
        stops = _stops(line, hashed)
        while stops:
            lane = trailing_zeros(stops)
            if not line[lane]:
                return line + lane, probes + lane
            record = record_of(heap, table, (line[lane] & _LOW_HALF) - 1)
            if record[0] == key[0] and record[1] == key[1]:
                return line + lane, probes + lane
            stops &= stops - 1
        probes += LANES


@inline
def find(heap: Heap, table: Table, key: Wide) -> int:
    """A key's record number, or NOT_FOUND."""
    if not table.directory:
        return NOT_FOUND
    return (_search(heap, table, key, _hash(table, key))[0][0] & _LOW_HALF) - 1


@inline
def prefetch_slot(heap: Heap, table: Table, key: Wide) -> None:
    if table.directory:
        hashed = _hash(table, key)
        prefetch(_segment(heap, table, hashed) + _home(hashed))


@inline
def guess(heap: Heap, table: Table, key: Wide) -> int:
    """A key's likely record number, or NOT_FOUND. It sends for the record rather than wait to check it."""
    if not table.directory:
        return NOT_FOUND
    hashed = _hash(table, key)
    line = _segment(heap, table, hashed) + _home(hashed)
    number = (line[trailing_zeros(_stops(line, hashed)) & (LANES - 1)] & _LOW_HALF) - 1
    record = record_of(heap, table, max(number, 0))
    prefetch(record)
    prefetch(record + (table.width - 1))
    return number


@inline
def is_record_of(heap: Heap, table: Table, number: int, key: Wide) -> bool:
    if not 0 <= number < table.tail:
        return False
    record = record_of(heap, table, number)
    return record[0] == key[0] and record[1] == key[1]


@branchy
def _split(heap: Heap, table: Table, hashed: int) -> None:
    old = at(heap, table.directory)[hashed >> (32 - table.depth)]
    depth = (old & ((1 << _DEPTH_BITS) - 1)) + 1
    if depth > table.depth:
        doubled = allocate(heap, 1 << depth)
        for index in range(1 << depth):
            at(heap, doubled)[index] = at(heap, table.directory)[index >> 1]
        free(heap, table.directory, 1 << table.depth)
        table.directory, table.depth = doubled, depth
    share = 1 << (table.depth - depth)
    first = (hashed >> (32 - table.depth)) & -(2 * share)
    for half in range(2):
        segment = allocate(heap, _SLOTS)
        for index in range(share):
            at(heap, table.directory)[first + half * share + index] = segment << _DEPTH_BITS | depth
    slots = at(heap, old >> _DEPTH_BITS)
    for index in range(_SLOTS):
        if slots[index]:
            moved = shift_right(slots[index], 32)
            target, place = _segment(heap, table, moved), _home(moved)
            while target[place & (_SLOTS - 1)]:
                place += 1
            target[place & (_SLOTS - 1)] = slots[index]
    free(heap, old >> _DEPTH_BITS, _SLOTS)


@inline
def add(heap: Heap, table: Table, key: Wide) -> int:
    """A key's record number; a new key gets a zeroed record."""
    if not table.directory:
        table.directory = allocate(heap, 1)
        at(heap, table.directory)[0] = allocate(heap, _SLOTS) << _DEPTH_BITS
    hashed = _hash(table, key)
    slot, probes = _search(heap, table, key, hashed)
    if slot[0]:
        return (slot[0] & _LOW_HALF) - 1
    number = _new_record(heap, table, key)
    slot[0] = hashed << 32 | (number + 1)
    if probes > _PROBES_MAX:
        _split(heap, table, hashed)
    return number


@branchy
def _new_record(heap: Heap, table: Table, key: Wide) -> int:
    if table.vacant:
        number = table.vacant - 1
        record = record_of(heap, table, number)
        table.vacant = record[0]
    else:
        number = table.tail
        record = append(heap, Log(table), table.width)
    zero_words(record, table.width)
    record[0], record[1] = key
    return number


@branchy
def delete(heap: Heap, table: Table, number: int) -> None:
    record = record_of(heap, table, number)
    key = record[0], record[1]
    hashed = _hash(table, key)
    segment = _segment(heap, table, hashed)
    hole = place = _home(hashed) + _search(heap, table, key, hashed)[1]
    # Later slots of the run move back, so that a search never needs a tombstone.
    while segment[(place + 1) & (_SLOTS - 1)]:
        place += 1
        slot = segment[place & (_SLOTS - 1)]
        if (place - _home(shift_right(slot, 32))) & (_SLOTS - 1) >= place - hole:
            segment[hole & (_SLOTS - 1)] = slot
            hole = place
    segment[hole & (_SLOTS - 1)] = 0
    if number == table.tail - 1:
        remove(heap, Log(table), table.width, number)
    else:
        record[0], record[1] = table.vacant, MISSING
        table.vacant = number + 1


@inline
def next_to_sweep(heap: Heap, table: Table) -> int:
    """Goes round the records, one a call. Gives NOT_FOUND for a vacant one."""
    table.sweep_at = table.sweep_at + 1 if table.sweep_at + 1 < table.tail else 0
    if not table.tail or record_of(heap, table, table.sweep_at)[1] == MISSING:
        return NOT_FOUND
    return table.sweep_at
