"""A short cut for the commonest case: events in order, and a duration that feeds at most one exact total.

An edge of a window moves by a few entries, and a loop over them mispredicts its exit about half the time.
Here one vector step finds how far the edge goes and adds up what it passes, with no branch to guess.
"""

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, branchy, call_named, inline, primitive
from tidegate.kernel.language.machine import (
    I1,
    I64,
    LANES,
    count_ones,
    in_every_lane,
    lane_bits,
    load_lanes,
    stack_words,
)
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.log import PAGE
from tidegate.kernel.values.wide import MISSING, Wide, wide_add, wide_subtract, widen
from tidegate.kernel.windows.layout import TIME_AT, WAVE_ROWS, Cursor, Span, Store, Visit, entry_at
from tidegate.kernel.windows.totals import ExactTotal

_FLAGS = ir.VectorType(I1, LANES)


def time_lanes(entry_words: int) -> int:
    """A bit for each of a vector's words that starts an entry which lies wholly within it."""
    return sum(1 << lane for lane in range(0, LANES - entry_words + 1, entry_words))


def _emit_up_to(builder: ir.IRBuilder, place: ir.Value, limit: ir.Value) -> ir.Value:
    return lane_bits(
        builder, builder.icmp_signed("<=", load_lanes(builder, place), in_every_lane(builder, limit))
    )


def _emit_odd(builder: ir.IRBuilder, place: ir.Value) -> ir.Value:
    return lane_bits(builder, builder.trunc(load_lanes(builder, place), _FLAGS))


def _emit_sums(builder: ir.IRBuilder, place: ir.Value, lanes: ir.Value) -> tuple[ir.Value, ...]:
    zeros, low_half, half = (in_every_lane(builder, I64(word)) for word in (0, 0xFFFF_FFFF, 32))
    flags = builder.bitcast(builder.trunc(lanes, ir.IntType(LANES)), _FLAGS)
    words = builder.select(flags, load_lanes(builder, place), zeros)
    halves = builder.and_(words, low_half), builder.ashr(words, half)
    return tuple(call_named(builder, f"llvm.vector.reduce.add.v{LANES}i64", I64, part) for part in halves)


@primitive(_emit_up_to)
def _lanes_up_to(place: Words, limit: int) -> int:
    """A bit for each of eight words that is at most the limit."""
    raise KernelOnlyError


@primitive(_emit_odd)
def _odd_lanes(place: Words) -> int:
    raise KernelOnlyError


@primitive(_emit_sums)
def _half_sums(place: Words, lanes: int) -> tuple[int, int]:
    """The sums of the low and of the high halves of some of eight words, which cannot overflow."""
    raise KernelOnlyError


@inline
def _total(place: Words, lanes: int, mask: int) -> tuple[int, Wide]:
    """How many of these lanes have a value, and their sum."""
    if mask != -1:
        return count_ones(lanes), (count_ones(lanes & _odd_lanes(place)), 0)
    lanes &= _lanes_up_to(place, MISSING - 1)
    low, high = _half_sums(place, lanes)
    return count_ones(lanes), wide_add((low, 0), (high << 32, high >> 32))


@inline
def _step(store: Store, span: Span, visit: Visit, index: int, time: int) -> tuple[bool, int, int, Wide]:
    """Takes an edge toward a time. Returns whether it got there, its index, and what it passed."""
    capacity, tail, width = min(visit.log.capacity, PAGE), visit.log.tail, store.entry_words
    place = index & (capacity - 1)
    first = entry_at(store, visit.log, index)
    # The load may reach past the log, but not past the heap, and those lanes are left out.
    lanes = store.time_lanes & ((1 << min(min(capacity - place, tail - index) * width, LANES)) - 1)
    passed = lanes & _lanes_up_to(first + TIME_AT, time)
    index += count_ones(passed)
    values, total = _total(first, passed << span.folds.offset, span.folds.mask)
    return (passed ^ lanes) | (index == tail) != 0, index, values, total


@inline
def _add(total: ExactTotal, values: int, change: Wide) -> None:
    total.count += values
    total.low, total.high = wide_add((total.low, total.high), change)


@branchy
def _step_stops(store: Store, span: Span, visits: Words, count: int, unfinished: Words) -> int:
    """Lists the visits that need another step, so that not even that is a branch. Returns how many do."""
    left = 0
    for visit_index in range(count):
        visit = Visit(visits[visit_index])
        stop = Cursor(visit.state + span.cursor).stop
        if not span.delay and stop == visit.own:
            word = entry_at(store, visit.log, stop)[span.folds.offset]
            values = int(word != MISSING)
            is_there, stop, gain = True, stop + 1, widen(word & span.folds.mask & -values)
        else:
            is_there, stop, values, gain = _step(store, span, visit, stop, visit.time - span.delay)
        for index in range(span.sharing_stop):
            Cursor(visit.state + (span + index).cursor).stop = stop
            _add(ExactTotal(visit.state + (span + index).folds.cell), values, gain)
        unfinished[left] = visit.address
        left += not is_there
    return left


@branchy
def _step_starts(store: Store, span: Span, visits: Words, count: int, unfinished: Words) -> int:
    cursor_at, cell_at, reach, left = span.cursor, span.folds.cell, span.delay + span.duration, 0
    for visit_index in range(count):
        visit = Visit(visits[visit_index])
        cursor = Cursor(visit.state + cursor_at)
        is_there, cursor.start, values, loss = _step(store, span, visit, cursor.start, visit.time - reach)
        _add(ExactTotal(visit.state + cell_at), -values, wide_subtract((0, 0), loss))
        unfinished[left] = visit.address
        left += not is_there
    return left


@inline
def slide_steadily(store: Store, span: Span, visits: Words, count: int) -> None:
    """`visits` holds the addresses of visits that are in order."""
    unfinished = stack_words(WAVE_ROWS)
    left = _step_stops(store, span, visits, count, unfinished) if span.sharing_stop else 0
    while left:
        left = _step_stops(store, span, unfinished, left, unfinished)
    left = _step_starts(store, span, visits, count, unfinished)
    while left:
        left = _step_starts(store, span, unfinished, left, unfinished)
