"""Single machine operations that Python has no spelling for, in portable LLVM IR."""

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, call_named, primitive
from tidegate.kernel.language.pointers import Bytes, Words

I1, I32, I64, I128 = (ir.IntType(bits) for bits in (1, 32, 64, 128))


@primitive(lambda builder, number: builder.bitcast(number, I64))
def bits_of(number: float) -> int:
    raise KernelOnlyError


@primitive(lambda builder, bits: builder.bitcast(bits, ir.DoubleType()))
def float_of(bits: int) -> float:
    raise KernelOnlyError


@primitive(lambda builder, a, b: builder.add(a, b))
def wrapping_add(a: int, b: int) -> int:
    raise KernelOnlyError


@primitive(lambda builder, word, bits: builder.lshr(word, bits))
def shift_right(word: int, bits: int) -> int:
    """Shifts zeros in, where `>>` copies the sign."""
    raise KernelOnlyError


@primitive(lambda builder, word, bits: call_named(builder, "llvm.fshl.i64", I64, word, word, bits))
def rotate_left(word: int, bits: int) -> int:
    raise KernelOnlyError


@primitive(lambda builder, word: call_named(builder, "llvm.ctlz.i64", I64, word, I1(0)))
def leading_zeros(word: int) -> int:
    raise KernelOnlyError


@primitive(lambda builder, word: call_named(builder, "llvm.ctpop.i64", I64, word))
def count_ones(word: int) -> int:
    raise KernelOnlyError


@primitive(lambda builder, word: call_named(builder, "llvm.cttz.i64", I64, word, I1(0)))
def trailing_zeros(word: int) -> int:
    raise KernelOnlyError


def _folded_multiply(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    product = builder.mul(builder.zext(a, I128), builder.zext(b, I128))
    return builder.xor(builder.trunc(product, I64), builder.trunc(builder.lshr(product, I128(64)), I64))


@primitive(_folded_multiply)
def folded_multiply(a: int, b: int) -> int:
    """The two halves of the 128-bit product, combined: a fast bit mixer."""
    raise KernelOnlyError


@primitive(
    lambda builder, at: call_named(builder, "llvm.prefetch.p0", ir.VoidType(), at, *map(I32, (0, 3, 1)))
)
def prefetch(place: Words) -> None:
    raise KernelOnlyError


@primitive(
    lambda builder, *parts: call_named(builder, "llvm.memmove.p0.p0.i64", ir.VoidType(), *parts, I1(0))
)
def move_bytes(target: Bytes, source: Bytes, count: int) -> None:
    raise KernelOnlyError


@primitive(lambda builder, count: builder.bitcast(_on_stack(builder, count), ir.IntType(8).as_pointer()))
def stack_words(count: int) -> Words:
    """Room that lasts until the calling function returns. The count must be a constant."""
    raise KernelOnlyError


def _on_stack(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    with builder.goto_entry_block():
        room = builder.alloca(I64, size=count)
    room.align = 64
    return room


def _call(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> ir.Value:
    shape = ir.FunctionType(I64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, shape.as_pointer()), arguments)


@primitive(_call)
def call(address: int, a: int, b: int, c: int, d: int) -> int:
    """Calls an entry that takes four integers or pointers and returns an integer."""
    raise KernelOnlyError


LANES = 8
_VECTOR = ir.VectorType(I64, LANES)


def load_lanes(builder: ir.IRBuilder, place: ir.Value) -> ir.Value:
    """Emits a load of eight words."""
    return builder.load(builder.bitcast(place, _VECTOR.as_pointer()), align=8)


def in_every_lane(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    first = builder.insert_element(_VECTOR(None), word, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, LANES)(None))


def lane_bits(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
    """Emits a word with a bit for each lane that is true."""
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), I64)
