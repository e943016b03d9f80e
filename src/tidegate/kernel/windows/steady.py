"""A short cut for the commonest case: an event in order, and a duration that feeds at most one exact total.

An edge of a window moves by a few entries, and a loop over them mispredicts its exit about half the time.
Here one vector step finds how far the edge goes and adds up what it passes, with no branch to guess.
"""

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, call_named, inline, primitive
from tidegate.kernel.language.machine import I1, I64, LANES, in_every_lane, load_lanes
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.storage.log import adjacent_from
from tidegate.kernel.values.wide import MISSING, Wide, wide_add, wide_subtract, widen
from tidegate.kernel.windows.layout import TIME_AT, Cursor, Span, Store, Visit, entry_at
from tidegate.kernel.windows.totals import ExactTotal


def time_lanes(entry_words: int) -> int:
    """A bit for each of a vector's words that starts an entry."""
    return sum(1 << lane for lane in range(0, LANES, entry_words))


def _emit_step(builder: ir.IRBuilder, *arguments: ir.Value) -> tuple[ir.Value, ...]:
    times, values, lanes, time, mask = arguments
    byte = ir.IntType(LANES)

    def every(word: ir.Value) -> ir.Value:
        return in_every_lane(builder, word)

    def count(flags: ir.Value) -> ir.Value:
        return call_named(builder, "llvm.ctpop.i64", I64, builder.zext(builder.bitcast(flags, byte), I64))

    def total(words: ir.Value) -> ir.Value:
        return call_named(builder, f"llvm.vector.reduce.add.v{LANES}i64", I64, words)

    is_entry = builder.bitcast(builder.trunc(lanes, byte), ir.VectorType(I1, LANES))
    is_passed = builder.and_(is_entry, builder.icmp_signed("<=", load_lanes(builder, times), every(time)))
    words = builder.and_(load_lanes(builder, values), every(mask))
    is_counted = builder.and_(is_passed, builder.icmp_signed("!=", words, every(I64(MISSING))))
    words = builder.select(is_counted, words, every(I64(0)))
    halves = builder.and_(words, every(I64(0xFFFF_FFFF))), builder.ashr(words, every(I64(32)))
    return count(is_entry), count(is_passed), count(is_counted), *map(total, halves)


@primitive(_emit_step)
def _step(times: Words, values: Words, lanes: int, time: int, mask: int) -> tuple[int, int, int, int, int]:
    """Counts the entries in some lanes, those of them up to a time, and those of them with a value.

    Then come the sums of the values' low and high halves, which cannot overflow.
    """
    raise KernelOnlyError


@inline
def _pass_entries(store: Store, span: Span, visit: Visit, index: int, time: int) -> tuple[int, int, Wide]:
    """Moves an edge up to a time. Returns where it stops, and the count and sum of the values it passed."""
    log, fold, count, total = visit.log, span.folds, 0, (0, 0)
    while True:
        # The load may reach past the log, but not past the heap, and those lanes are left out.
        first, words = entry_at(store, log, index), min(adjacent_from(log, index) * store.entry_words, LANES)
        lanes = store.time_lanes & ((1 << words) - 1)
        seen, passed, counted, low, high = _step(first + TIME_AT, first + fold.offset, lanes, time, fold.mask)
        index, count = index + passed, count + counted
        total = wide_add(total, wide_add((low, 0), (high << 32, high >> 32)))
        if max(seen - passed, index + 1 - log.tail) > 0:
            return index, count, total


@inline
def slide_steadily(store: Store, span: Span, visit: Visit) -> None:
    cursor, time, fold = Cursor(visit.state + span.cursor), visit.time - span.delay, span.folds
    if not span.delay and cursor.stop == visit.own:
        word = entry_at(store, visit.log, visit.own)[fold.offset] & fold.mask
        entered = int(word != MISSING)
        cursor.stop, gain = visit.own + 1, widen(word * entered)
    else:
        cursor.stop, entered, gain = _pass_entries(store, span, visit, cursor.stop, time)
    cursor.start, left, loss = _pass_entries(store, span, visit, cursor.start, time - span.duration)
    if span.fold_count:
        total = ExactTotal(visit.state + fold.cell)
        total.count += entered - left
        total.low, total.high = wide_add((total.low, total.high), wide_subtract(gain, loss))
