"""A short cut for the commonest case: events in order, and a duration that feeds at most one exact total.

An edge of a window moves by a few entries, and a loop over them mispredicts its exit about half the time.
Here one vector step finds how far the edge goes and adds up what it passes, with no branch to guess. Half the
time a start does not move at all, and its cursor knows that without looking at the entries.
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
    prefetch,
    stack_words,
)
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.log import PAGE
from tidegate.kernel.values.wide import MISSING, Wide, wide_add, wide_subtract, widen
from tidegate.kernel.windows.layout import (
    DISTANT_PAST,
    TIME_AT,
    WAVE_ROWS,
    Cursor,
    Span,
    Store,
    Visit,
    entry_at,
)
from tidegate.kernel.windows.totals import ExactTotal

_START_AT, _STOP_AT = map(list(Cursor.field_types).index, ("start", "stop"))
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


class _Step(Struct):
    """The vector of entries that an edge looks at next."""

    visit: Visit
    first: Words
    lanes: int  # those that start an entry of the log; the rest lie past it, though never past the heap
    is_last: int  # whether the log ends within them


_STEPS_WORDS = WAVE_ROWS * _Step.words


@branchy
def _aim(store: Store, edge_at: int, visits: Words, count: int, steps: _Step) -> None:
    """A loop of its own, so that the entries are on their way before any is waited for."""
    width, time_lanes = store.entry_words, store.time_lanes
    for position in range(count):
        visit, step = Visit(visits[position]), steps + position
        log, index = visit.log, visit.state[edge_at]
        run = min(log.capacity, PAGE)
        adjacent, left = run - (index & (run - 1)), log.tail - index
        first, words = entry_at(store, log, index), min(min(adjacent, left) * width, LANES)
        prefetch(first)
        prefetch(first + (LANES - 1))
        step.visit, step.first, step.lanes = visit, first, time_lanes & ((1 << words) - 1)
        step.is_last = count_ones(step.lanes) == left


@inline
def _take(step: _Step, time: int, offset: int, mask: int) -> tuple[bool, int, int, Wide]:
    """Whether the edge must go on, how many entries it passes, and the count and sum of their values."""
    passed = step.lanes & _lanes_up_to(step.first + TIME_AT, time)
    values, total = _total(step.first, passed << offset, mask)
    return (passed ^ step.lanes) | step.is_last == 0, count_ones(passed), values, total


@inline
def _add(total: ExactTotal, values: int, change: Wide) -> None:
    total.count += values
    total.low, total.high = wide_add((total.low, total.high), change)


@inline
def _extend(span: Span, state: Words, entries: int, values: int, gain: Wide) -> None:
    for index in range(span.sharing_stop):
        Cursor(state + (span + index).cursor).stop += entries
        _add(ExactTotal(state + (span + index).folds.cell), values, gain)


@branchy
def _take_own(store: Store, span: Span, visits: Words, count: int, unfinished: Words) -> int:
    """With no delay, all that enters is usually the event itself. Lists the visits where that is not so."""
    left, offset, mask = 0, span.folds.offset, span.folds.mask
    for position in range(count):
        visit = Visit(visits[position])
        if not span.delay and Cursor(visit.state + span.cursor).stop == visit.own:
            word = entry_at(store, visit.log, visit.own)[offset]
            values = int(word != MISSING)
            _extend(span, visit.state, 1, values, widen(word & mask & -values))
        else:
            unfinished[left] = visit.address
            left += 1
    return left


@branchy
def _take_stops(span: Span, steps: _Step, count: int, unfinished: Words) -> int:
    """Lists the visits that need another step, so that not even that is a branch. Returns how many do."""
    left, delay, offset, mask = 0, span.delay, span.folds.offset, span.folds.mask
    for position in range(count):
        visit = (steps + position).visit
        goes_on, entries, values, gain = _take(steps + position, visit.time - delay, offset, mask)
        _extend(span, visit.state, entries, values, gain)
        unfinished[left] = visit.address
        left += goes_on
    return left


@branchy
def _take_starts(width: int, span: Span, steps: _Step, count: int, unfinished: Words) -> int:
    left, reach, offset, mask = 0, span.delay + span.duration, span.folds.offset, span.folds.mask
    cursor_at, cell_at = span.cursor, span.folds.cell
    for position in range(count):
        visit = (steps + position).visit
        goes_on, entries, values, loss = _take(steps + position, visit.time - reach, offset, mask)
        state = visit.state
        cursor, step = Cursor(state + cursor_at), steps + position
        cursor.start += entries
        is_seen = entries < count_ones(step.lanes)
        cursor.start_time = (step.first[entries * width * is_seen + TIME_AT] - DISTANT_PAST) * is_seen
        _add(ExactTotal(state + cell_at), -values, wide_subtract((0, 0), loss))
        unfinished[left] = visit.address
        left += goes_on
    return left


@inline
def slide_steadily(store: Store, span: Span, visits: Words, count: int) -> None:
    """`visits` holds the addresses of visits that are in order."""
    unfinished, steps = stack_words(WAVE_ROWS), _Step(stack_words(_STEPS_WORDS))
    left = _take_own(store, span, visits, count, unfinished) if span.sharing_stop else 0
    while left:
        _aim(store, span.cursor + _STOP_AT, unfinished, left, steps)
        left = _take_stops(span, steps, left, unfinished)
    for position in range(count):
        visit = Visit(visits[position])
        start_time = Cursor(visit.state + span.cursor).start_time + DISTANT_PAST
        unfinished[left] = visit.address
        left += start_time <= visit.time - span.delay - span.duration
    while left:
        _aim(store, span.cursor + _START_AT, unfinished, left, steps)
        left = _take_starts(store.entry_words, span, steps, left, unfinished)
