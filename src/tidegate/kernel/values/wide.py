"""128-bit integers, as a low and a high word. Decimals, keys and text are all held so."""

from collections.abc import Callable

from llvmlite import ir

from tidegate.kernel.language.jit import Function, KernelOnlyError, inline, primitive
from tidegate.kernel.language.machine import I64, I128, shift_right

Wide = tuple[int, int]

# The largest word is also a NaN, so one marker serves every type. A wide value has it in its high word.
MISSING = (1 << 63) - 1
EXACT_LIMIT = 10**38  # what an Arrow decimal holds

_I256 = ir.IntType(256)


def _joined(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    low, high = (builder.zext(builder.extract_value(value, half), I128) for half in range(2))
    return builder.or_(low, builder.shl(high, I128(64)))


def _halves(builder: ir.IRBuilder, value: ir.Value) -> tuple[ir.Value, ir.Value]:
    return builder.trunc(value, I64), builder.trunc(builder.ashr(value, value.type(64)), I64)


def _checked(operation: str) -> Callable[[Function], Function]:
    """An operation that gives a missing result at EXACT_LIMIT and beyond."""

    def emit(builder: ir.IRBuilder, *operands: ir.Value) -> tuple[ir.Value, ir.Value]:
        # At 256 bits nothing wraps, and LLVM expands division itself rather than call a support library.
        result = getattr(builder, operation)(*(builder.sext(_joined(builder, x), _I256) for x in operands))
        shifted = builder.add(result, _I256(EXACT_LIMIT - 1))
        fits = builder.icmp_unsigned("<", shifted, _I256(2 * EXACT_LIMIT - 1))
        return _halves(builder, builder.select(fits, result, _I256(MISSING << 64 | MISSING)))

    return primitive(emit)


@_checked("add")
def checked_add(a: Wide, b: Wide) -> Wide:
    raise KernelOnlyError


@_checked("sub")
def checked_subtract(a: Wide, b: Wide) -> Wide:
    raise KernelOnlyError


@_checked("mul")
def checked_multiply(a: Wide, b: Wide) -> Wide:
    raise KernelOnlyError


@_checked("sdiv")
def truncated_quotient(a: Wide, b: Wide) -> Wide:
    """Slow, and the divisor must not be zero."""
    raise KernelOnlyError


@primitive(lambda builder, a, b: _halves(builder, builder.add(_joined(builder, a), _joined(builder, b))))
def wide_add(a: Wide, b: Wide) -> Wide:
    raise KernelOnlyError


@primitive(lambda builder, a, b: _halves(builder, builder.sub(_joined(builder, a), _joined(builder, b))))
def wide_subtract(a: Wide, b: Wide) -> Wide:
    raise KernelOnlyError


@primitive(lambda builder, a, b: builder.icmp_signed("<", _joined(builder, a), _joined(builder, b)))
def wide_less(a: Wide, b: Wide) -> bool:
    raise KernelOnlyError


def _widen(builder: ir.IRBuilder, word: ir.Value) -> tuple[ir.Value, ir.Value]:
    missing = builder.icmp_signed("==", word, I64(MISSING))
    return word, builder.select(missing, word, builder.ashr(word, I64(63)))


@primitive(_widen)
def widen(word: int) -> Wide:
    raise KernelOnlyError


@inline
def wide_equal(a: Wide, b: Wide) -> bool:
    return (a[0] ^ b[0]) | (a[1] ^ b[1]) == 0


@inline
def fits_word(value: Wide) -> bool:
    return value[1] == value[0] >> 63


@inline
def wide_to_float(value: Wide) -> float:
    if fits_word(value):
        return float(value[0])
    return (float(value[1]) * 2.0**32 + float(shift_right(value[0], 32))) * 2.0**32 + float(
        value[0] & 0xFFFF_FFFF
    )
