"""The inner loops of the sweep, in vector IR that LLVM fits to any processor.

Number a tree's leaves from the left, and give split m the gap between leaves m - 1 and m. A split that
sends a row left rules out the leaves from m to the last one under it. The row's leaf is the rightmost that
is not ruled out. One pass over the splits finds it with byte operations alone, whatever the tree's shape.

Bytes are stored less 128, since AVX2 can compare only signed ones.
"""

from collections.abc import Callable, Sequence
from functools import cache

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from tidegate.kernel.language.jit import KernelOnlyError, call_named, primitive
from tidegate.kernel.language.machine import I32, I64
from tidegate.kernel.language.pointers import Bytes, Floats
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK

BIAS = 128
TREES_PER_BAND = 64
MAX_CODES = 256
MARKS_PER_STEP = 16
_I8 = ir.IntType(8)
_VECTORS_IN_FLIGHT = 4

# For each vector of lanes: which lanes go right, and the last leaf under their split.
_Split = Callable[[ir.Value], Sequence[tuple[ir.Value, ir.Value]]]


@cache
def _has(feature: str) -> bool:
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _register_bytes() -> int:
    return 64 if _has("avx512vbmi") else 32 if _has("avx2") else 16


def _every(item: ir.Type, lanes: int, number: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(item, lanes), [number] * lanes)


def _at(builder: ir.IRBuilder, base: ir.Value, offset: int | ir.Value) -> ir.Value:
    return builder.gep(base, [I64(offset) if isinstance(offset, int) else offset])


def _load(builder: ir.IRBuilder, place: ir.Value, lanes: int, item: ir.Type = _I8) -> ir.Value:
    return builder.load(builder.bitcast(place, ir.VectorType(item, lanes).as_pointer()), align=1)


def _repeat(builder: ir.IRBuilder, vector: ir.Value, lanes: int) -> ir.Value:
    pattern = [lane % vector.type.count for lane in range(lanes)]
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, lanes), pattern))


def _sweep(builder: ir.IRBuilder, count: ir.Value, found: ir.Value, vectors: int, split: _Split) -> None:
    lanes = _register_bytes()
    first_leaf = _every(_I8, lanes, -BIAS)
    gap, *state = (cgutils.alloca_once_value(builder, first_leaf) for _ in range(1 + 2 * vectors))
    ruled_out_to, leaves = state[:vectors], state[vectors:]
    with cgutils.for_range(builder, count) as loop:
        leaf = builder.add(builder.load(gap), _every(_I8, lanes, 1))
        builder.store(leaf, gap)
        for (right, last), limit, best in zip(split(loop.index), ruled_out_to, leaves, strict=True):
            before = builder.load(limit)
            further = call_named(builder, f"llvm.smax.v{lanes}i8", before.type, before, last)
            after = builder.select(right, before, further)
            builder.store(after, limit)
            builder.store(
                builder.select(builder.icmp_signed(">", leaf, after), leaf, builder.load(best)), best
            )
    for index, best in enumerate(leaves):
        place = builder.bitcast(_at(builder, found, index * lanes), best.type)
        builder.store(builder.xor(builder.load(best), first_leaf), place, align=1)


def _shuffle(builder: ir.IRBuilder, table: ir.Value, index: ir.Value) -> ir.Value:
    """Each lane's item of a table that one instruction can reach, by the index's low bits."""
    if _has("avx512vbmi"):
        return call_named(builder, "llvm.x86.avx512.permvar.qi.512", index.type, table, index)
    if _has("avx2"):
        return call_named(builder, "llvm.x86.avx2.pshuf.b", index.type, table, index)
    # LLVM knows this pattern as a table look-up.
    picked = ir.Constant(index.type, None)
    for lane in map(I32, range(index.type.count)):
        item = builder.extract_element(table, builder.extract_element(index, lane))
        picked = builder.insert_element(picked, item, lane)
    return picked


def _look_up(builder: ir.IRBuilder, tables: list[ir.Value], reach: int, index: ir.Value) -> ir.Value:
    lanes = index.type.count
    within = index if len(tables) == 1 else builder.and_(index, _every(_I8, lanes, reach - 1))
    choices = [_shuffle(builder, table, within) for table in tables]
    while len(choices) > 1:
        upper = builder.icmp_signed(
            "<", builder.shl(index, _every(_I8, lanes, 8 - reach.bit_length())), index.type(None)
        )
        choices = [builder.select(upper, *pair) for pair in zip(choices[1::2], choices[::2], strict=True)]
        reach *= 2
    return choices[0]


def _sweep_band(
    builder: ir.IRBuilder,
    splits: ir.Value,
    count: ir.Value,
    codes: ir.Value,
    code_count: ir.Value,
    found: ir.Value,
) -> None:
    lanes = _register_bytes()
    reach = 64 if _has("avx512vbmi") else 16

    def with_codes(size: int) -> None:
        tables = [
            _repeat(builder, _load(builder, _at(builder, codes, at), reach), lanes)
            for at in range(0, size, reach)
        ]

        def split(index: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
            own, results = _at(builder, splits, builder.mul(index, I64(3 * TREES_PER_BAND))), []
            for start in range(0, TREES_PER_BAND, lanes):
                code, bound, last = (
                    _load(builder, _at(builder, own, start + part * TREES_PER_BAND), lanes)
                    for part in range(3)
                )
                results.append(
                    (builder.icmp_signed(">", _look_up(builder, tables, reach, code), bound), last)
                )
            return results

        _sweep(builder, count, found, TREES_PER_BAND // lanes, split)

    def with_at_least(size: int) -> None:
        if size == MAX_CODES:
            return with_codes(size)
        with builder.if_else(builder.icmp_signed("<=", code_count, I64(size))) as (fits, needs_more):
            with fits:
                with_codes(size)
            with needs_more:
                return with_at_least(2 * size)

    with_at_least(reach)


@primitive(_sweep_band)
def sweep_band(splits: Bytes, count: int, codes: Bytes, code_count: int, found: Bytes) -> None:
    """Finds one row's leaf in a band of trees, a tree to a lane.

    Each split is three runs of a byte for each tree: the index of its code, its bound, and its last leaf.
    """
    raise KernelOnlyError


def _sweep_block(
    builder: ir.IRBuilder, splits: ir.Value, count: ir.Value, codes: ir.Value, found: ir.Value
) -> None:
    lanes = _register_bytes()
    with cgutils.for_range_slice(
        builder, I64(0), I64(ROWS_PER_BLOCK), I64(lanes * _VECTORS_IN_FLIGHT)
    ) as loop:
        first_row = loop[0]

        def split(index: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
            own = _at(builder, splits, builder.mul(index, I64(12)))
            offset, *parts = (_load(builder, _at(builder, own, at), 1, I32) for at in (0, 4, 8))
            bound, last = (
                builder.bitcast(_repeat(builder, p, lanes // 4), ir.VectorType(_I8, lanes)) for p in parts
            )
            run = _at(
                builder, _at(builder, codes, first_row), builder.zext(builder.bitcast(offset, I32), I64)
            )
            starts = range(0, lanes * _VECTORS_IN_FLIGHT, lanes)
            return [
                (builder.icmp_signed(">", _load(builder, _at(builder, run, at), lanes), bound), last)
                for at in starts
            ]

        _sweep(builder, count, _at(builder, found, first_row), _VECTORS_IN_FLIGHT, split)


@primitive(_sweep_block)
def sweep_block(splits: Bytes, count: int, codes: Bytes, found: Bytes) -> None:
    """Finds a block of rows' leaves in one tree, a row to a lane.

    Each split is three groups of four bytes: where its codes start, its bound, and its last leaf. The last
    two repeat their byte, which lets a plain load fill a vector with it.
    """
    raise KernelOnlyError


def _count_below(builder: ir.IRBuilder, marks: ir.Value, value: ir.Value) -> ir.Value:
    alone = builder.bitcast(value, ir.VectorType(value.type, 1))
    items = _load(builder, marks, MARKS_PER_STEP, value.type)
    below = builder.fcmp_ordered("<", items, _repeat(builder, alone, MARKS_PER_STEP))
    return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(MARKS_PER_STEP)), I64))


@primitive(_count_below)
def count_below(marks: Floats, value: float) -> int:
    """How many of the next MARKS_PER_STEP marks are less than the value: none, for NaN."""
    raise KernelOnlyError
