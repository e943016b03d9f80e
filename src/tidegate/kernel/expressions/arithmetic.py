"""Exact and floating-point arithmetic on values that are not missing."""

import math

import numpy as np

from tidegate.kernel.expressions.operations import Op
from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.values.column import NOTHING
from tidegate.kernel.values.fields import is_summable
from tidegate.kernel.values.numerals import FLOAT_WHOLE_MAX, POWERS_OF_TEN
from tidegate.kernel.values.wide import (
    MISSING,
    Wide,
    checked_add,
    checked_multiply,
    checked_subtract,
    fits_word,
    truncated_quotient,
    wide_add,
    wide_equal,
    wide_subtract,
)


@kernel
def _divide(a: Wide, b: Wide) -> tuple[Wide, Wide]:
    """The quotient, rounded down, and the remainder."""
    if fits_word(a) and fits_word(b) and a[0] >= -MISSING:
        whole, rest = a[0] // b[0], a[0] % b[0]
        return (whole, whole >> 63), (rest, rest >> 63)
    quotient = truncated_quotient(a, b)
    remainder = wide_subtract(a, checked_multiply(quotient, b))
    if remainder[1] ^ b[1] < 0 and not wide_equal(remainder, (0, 0)):
        return wide_subtract(quotient, (1, 0)), wide_add(remainder, b)
    return quotient, remainder


@inline
def exact_arithmetic(op: int, a: Wide, b: Wide) -> tuple[bool, Wide]:
    """Whether the operation overflowed, and its result."""
    if op == Op.ADD:
        result = checked_add(a, b)
    elif op == Op.SUBTRACT:
        result = checked_subtract(a, b)
    elif op == Op.MULTIPLY:
        result = checked_multiply(a, b)
    elif op == Op.SUMMABLE:
        result = a if is_summable(a) else NOTHING
    elif wide_equal(b, (0, 0)):
        return False, NOTHING
    else:
        quotient, remainder = _divide(a, b)
        result = quotient if op == Op.FLOOR_DIVIDE else remainder
    return result[1] == MISSING, result


@inline
def _round(number: float, places: int) -> float:
    """Halves go away from zero. A half is judged as it is written, so 2.675 is one."""
    power = POWERS_OF_TEN[abs(places)]
    up, down = (power, 1.0) if places >= 0 else (1.0, power)
    units = float(np.floor(abs(number) * up / down))
    if units >= FLOAT_WHOLE_MAX / 2:
        return number
    units += abs(number) >= (units + 0.5) * down / up
    return math.copysign(units * down / up, number)


@kernel
def float_function(op: int, a: float, b: float) -> float:
    if op == Op.LOG:
        return math.log(a)
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.ASIN:
        return math.asin(a)
    if op == Op.POWER:
        return math.pow(a, b)
    if op == Op.ROUND:
        return _round(a, int(b))
    return a // b if op == Op.FLOAT_FLOOR_DIVIDE else a % b
