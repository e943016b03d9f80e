"""The inner loops of the sweep, in vector IR that LLVM fits to any processor.

Number a tree's leaves from the left, and give split m the gap between leaves m - 1 and m. A split that
sends a row left rules out the leaves from m to the last one under it. The row's leaf is the rightmost that
is not ruled out. One pass over the splits finds it with byte operations alone, whatever the tree's shape.

Bytes are stored less 128, since AVX2 can compare only signed ones.
"""

from collections.abc import Callable
from functools import cache, partial

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from tidegate.kernel.language.jit import KernelOnlyError, call_named, primitive
from tidegate.kernel.language.machine import I1, I32, I64
from tidegate.kernel.language.pointers import Bytes, Floats, Words
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK

BIAS = 128
TREES_PER_BAND = 64
BYTE_VALUES = 256
BAND_SPLIT_BYTES = 3 * TREES_PER_BAND
BLOCK_SPLIT_BYTES = 12
MARKS_PER_STEP = 16
_I8 = ir.IntType(8)
_VECTORS_IN_FLIGHT = 4

# From a split's index and a vector's first lane: which lanes go right, and their split's last leaf.
_Split = Callable[[ir.Value, int], tuple[ir.Value, ir.Value]]
_LookUp = Callable[[ir.Value], ir.Value]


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


def _store(builder: ir.IRBuilder, vector: ir.Value, place: ir.Value) -> None:
    builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=1)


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
        for index, (limit, best) in enumerate(zip(ruled_out_to, leaves, strict=True)):
            right, last = split(loop.index, index * lanes)
            before = builder.load(limit)
            further = call_named(builder, f"llvm.smax.v{lanes}i8", before.type, before, last)
            after = builder.select(right, before, further)
            builder.store(after, limit)
            builder.store(
                builder.select(builder.icmp_signed(">", leaf, after), leaf, builder.load(best)), best
            )
    for index, best in enumerate(leaves):
        _store(builder, builder.xor(builder.load(best), first_leaf), _at(builder, found, index * lanes))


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


def _look_up(builder: ir.IRBuilder, pieces: list[ir.Value], reach: int, index: ir.Value) -> ir.Value:
    """Shuffles each piece of a table, then lets the index's higher bits choose among the results."""
    lanes = index.type.count
    within = builder.and_(index, _every(_I8, lanes, reach - 1))
    choices = [_shuffle(builder, piece, within) for piece in pieces]
    while len(choices) > 1:
        bit_as_sign = builder.shl(index, _every(_I8, lanes, 8 - reach.bit_length()))
        upper = builder.icmp_signed("<", bit_as_sign, index.type(None))
        choices = [builder.select(upper, *pair) for pair in zip(choices[1::2], choices[::2], strict=True)]
        reach *= 2
    return choices[0]


def _with_table(
    builder: ir.IRBuilder, table: ir.Value, size: ir.Value, use: Callable[[_LookUp], None]
) -> None:
    """Emits `use` for each power of two that a table's size may round up to, and runs the least that fits."""
    reach = 64 if _has("avx512vbmi") else 16
    done = builder.append_basic_block()
    for count in (count for count in (1, 2, 4, 8, 16) if count * reach <= BYTE_VALUES):
        with builder.if_then(builder.icmp_signed("<=", size, I64(count * reach))):
            loaded = [_load(builder, _at(builder, table, piece * reach), reach) for piece in range(count)]
            use(partial(_look_up, builder, [_repeat(builder, p, _register_bytes()) for p in loaded], reach))
            builder.branch(done)
    builder.branch(done)
    builder.position_at_end(done)


def _sweep_band(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
    splits, count, codes, code_count, masks, found = arguments
    lanes = _register_bytes()

    def sweep(look_up: _LookUp, *, masked: bool) -> None:
        def split(index: ir.Value, lane: int) -> tuple[ir.Value, ir.Value]:
            own = _at(builder, splits, builder.mul(index, I64(BAND_SPLIT_BYTES)))
            code, bound, last = (
                _load(builder, _at(builder, own, lane + part * TREES_PER_BAND), lanes) for part in range(3)
            )
            right = builder.icmp_signed(">", look_up(code), bound)
            if masked:
                bits = _load(
                    builder,
                    _at(builder, masks, builder.add(builder.mul(index, I64(8)), I64(lane // 8))),
                    lanes // 8,
                )
                right = builder.or_(right, builder.bitcast(bits, ir.VectorType(I1, lanes)))
            return right, last

        _sweep(builder, count, found, TREES_PER_BAND // lanes, split)

    with builder.if_else(cgutils.is_null(builder, masks)) as branches:
        for branch, masked in zip(branches, (False, True), strict=True):
            with branch:
                _with_table(builder, codes, code_count, partial(sweep, masked=masked))


@primitive(_sweep_band)
def sweep_band(splits: Bytes, count: int, codes: Bytes, code_count: int, masks: Words, found: Bytes) -> None:
    """Finds one row's leaf in a band of trees, a tree to a lane.

    Each split is three runs of a byte for each tree: the index of its code, its bound, and its last leaf.
    Unless `masks` is null, it has a word for each split, whose bits send lanes right whatever their code.
    """
    raise KernelOnlyError


def _sweep_block(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
    splits, count, codes, found = arguments
    lanes = _register_bytes()

    def split(first_row: ir.Value, index: ir.Value, lane: int) -> tuple[ir.Value, ir.Value]:
        own = _at(builder, splits, builder.mul(index, I64(BLOCK_SPLIT_BYTES)))
        offset, *parts = (_load(builder, _at(builder, own, at), 1, I32) for at in (0, 4, 8))
        run = _at(builder, _at(builder, codes, first_row), builder.zext(builder.bitcast(offset, I32), I64))
        code = _load(builder, _at(builder, run, lane), lanes)
        bound, last = (builder.bitcast(_repeat(builder, part, lanes // 4), code.type) for part in parts)
        return builder.icmp_signed(">", code, bound), last

    step = I64(lanes * _VECTORS_IN_FLIGHT)
    with cgutils.for_range_slice(builder, I64(0), I64(ROWS_PER_BLOCK), step) as (row, _):
        _sweep(builder, count, _at(builder, found, row), _VECTORS_IN_FLIGHT, partial(split, row))


@primitive(_sweep_block)
def sweep_block(splits: Bytes, count: int, codes: Bytes, found: Bytes) -> None:
    """Finds a block of rows' leaves in one tree, a row to a lane.

    Each split is three groups of four bytes: where its codes start, its bound, and its last leaf. The last
    two repeat their byte, which lets a plain load fill a vector with it.
    """
    raise KernelOnlyError


def _translate_block(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
    table, size, keys, codes = arguments
    lanes = _register_bytes()

    def translate(look_up: _LookUp) -> None:
        with cgutils.for_range_slice(builder, I64(0), I64(ROWS_PER_BLOCK), I64(lanes)) as (row, _):
            _store(builder, look_up(_load(builder, _at(builder, keys, row), lanes)), _at(builder, codes, row))

    _with_table(builder, table, size, translate)


@primitive(_translate_block)
def translate_block(table: Bytes, size: int, keys: Bytes, codes: Bytes) -> None:
    """Looks a block of keys up in a table, whose first BYTE_VALUES bytes must be readable."""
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
