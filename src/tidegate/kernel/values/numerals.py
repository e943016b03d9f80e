"""Numbers from text, and decimals from floats. Each reader returns a status and a value."""

import math

from llvmlite import ir

from tidegate.kernel.language.jit import KernelOnlyError, call_named, inline, kernel, primitive
from tidegate.kernel.language.machine import move_bytes, stack_words
from tidegate.kernel.language.pointers import Bytes
from tidegate.kernel.values.column import NOTHING
from tidegate.kernel.values.status import EXTRA_DIGITS, FLOAT_TOO_COARSE, FRESH, NOT_OF_TYPE, OUT_OF_RANGE
from tidegate.kernel.values.text import MINUS, POINT, ZERO, spell_integer
from tidegate.kernel.values.wide import MISSING, Wide, checked_multiply, wide_add, wide_to_float, widen

PLUS = ord("+")
LOWER_CASE = 0x20
FLOAT_WHOLE_MAX = 2.0**53
POWERS_OF_TEN = tuple(10.0**power for power in range(23))  # all that a float holds exactly
_FLOAT_DIGITS_BELOW = 1e15
_E = ord("e")
_DIGITS_MAX = 64  # further ones cannot matter to a decimal, nor in practice to a float
_DIGITS_WORDS = _DIGITS_MAX // 8 + 2


@primitive(lambda builder, text: call_named(builder, "strtod", ir.DoubleType(), text, text.type(None)))
def _strtod(text: Bytes) -> float:
    raise KernelOnlyError


@kernel
def _scan(content: Bytes, size: int, digits: Bytes) -> tuple[int, int, int]:
    """Reads sign * digits * 10**exponent. Returns the sign (0 for no number), digit count and exponent."""
    sign = -1 if content[0] == MINUS else 1
    place = int(content[0] == MINUS or content[0] == PLUS)
    count = exponent = seen = fractional = 0
    while place < size:
        byte = content[place]
        if 0 <= byte - ZERO <= 9:
            seen = 1
            if count == _DIGITS_MAX:
                exponent += 1
            elif count or byte != ZERO:
                digits[count] = byte
                count += 1
            exponent -= fractional
        elif byte == POINT and not fractional:
            fractional = 1
        else:
            break
        place += 1
    if place + 1 < size and content[place] | LOWER_CASE == _E:
        mark = content[place + 1]
        place += 2 if mark in (MINUS, PLUS) and place + 2 < size else 1
        power = 0
        while place < size and 0 <= content[place] - ZERO <= 9:
            power = min(power * 10 + content[place] - ZERO, 999_999)
            place += 1
        exponent += -power if mark == MINUS else power
    return sign if seen and place == size else 0, count, exponent


@inline
def _whole(digits: Bytes, count: int) -> int:
    number = 0
    for index in range(count):
        number = number * 10 + digits[index] - ZERO
    return number


@kernel
def float_from_text(content: Bytes, size: int) -> tuple[int, float]:
    digits = Bytes(stack_words(_DIGITS_WORDS))
    sign, count, exponent = _scan(content, size, digits)
    if not sign:
        return NOT_OF_TYPE, 0.0
    if count <= 15 and -len(POWERS_OF_TEN) < exponent <= 0:
        return FRESH, sign * _whole(digits, count) / POWERS_OF_TEN[-exponent]
    # Written without a point, since the locale decides which one strtod takes.
    end = digits + (8 * _DIGITS_WORDS - 1)
    end[0] = 0
    length = spell_integer(exponent, end)
    digits[count] = _E
    move_bytes(digits + (count + 1), end + -length, length + 1)
    return FRESH, sign * _strtod(digits)


@inline
def _is_noise(excess: float, units: float) -> bool:
    """Whether a distance from a whole number of a decimal's last unit is only float noise."""
    return excess <= min(max(1e-6, units * 2.0**-50), 0.01)


@kernel
def scaled_up(value: Wide, power: int) -> Wide:
    for _ in range(min(power, 39)):
        if value[1] != MISSING:
            value = checked_multiply(value, (10, 0))
    return value


@kernel
def decimal_from_text(content: Bytes, size: int, scale: int) -> tuple[int, Wide]:
    digits = Bytes(stack_words(_DIGITS_WORDS))
    sign, count, exponent = _scan(content, size, digits)
    if not sign:
        return NOT_OF_TYPE, NOTHING
    if not count:
        return FRESH, (0, 0)
    whole_count = count + exponent + scale
    if whole_count > 36:
        return OUT_OF_RANGE, NOTHING
    kept = max(0, min(count, whole_count))
    lead = min(kept, 18)
    value = widen(sign * _whole(digits, lead))
    if whole_count > lead:
        rest = widen(sign * _whole(digits + lead, kept - lead))
        value = scaled_up(wide_add(scaled_up(value, kept - lead), rest), whole_count - kept)
    excess = 0.0
    for index in range(count - 1, kept - 1, -1):
        excess = (excess + digits[index] - ZERO) / 10
    if whole_count < 0:
        excess /= POWERS_OF_TEN[min(-whole_count, 22)]
    if excess > 0.5:
        value, excess = wide_add(value, widen(sign)), 1 - excess
    return FRESH if _is_noise(excess, abs(wide_to_float(value))) else EXTRA_DIGITS, value


@inline
def _nearest_units(number: float, places: int) -> tuple[bool, int]:
    """Whether the float stands for a whole number of units, and the nearest one."""
    units = number * POWERS_OF_TEN[places]
    nearest = math.floor(units + 0.5) if abs(units) < FLOAT_WHOLE_MAX / 2 else int(units)
    return nearest / POWERS_OF_TEN[places] == number, nearest


@kernel
def _decimal_from_coarse_float(number: float, scale: int) -> tuple[int, Wide]:
    """The decimal has more digits than a float, so it takes the fewest places that give the float back."""
    for places in range(scale + 1):
        if abs(number) * POWERS_OF_TEN[places] >= FLOAT_WHOLE_MAX:
            break
        is_exact, nearest = _nearest_units(number, places)
        if is_exact:
            return FRESH, scaled_up(widen(nearest), scale - places)
    # Past fifteen digits, what is left within a few roundings is noise.
    places = scale
    while places >= 0 and abs(number) * POWERS_OF_TEN[places] >= _FLOAT_DIGITS_BELOW:
        places -= 1
    if places >= 0:
        nearest = _nearest_units(number, places)[1]
        if abs(nearest / POWERS_OF_TEN[places] - number) <= abs(number) * 2.0**-51:
            return FRESH, scaled_up(widen(nearest), scale - places)
    return OUT_OF_RANGE if abs(number) > 1e28 else FLOAT_TOO_COARSE, NOTHING


@inline
def decimal_from_float(number: float, scale: int) -> tuple[int, Wide]:
    units = number * POWERS_OF_TEN[scale]
    if abs(units) >= _FLOAT_DIGITS_BELOW:
        return _decimal_from_coarse_float(number, scale)
    nearest = math.floor(units + 0.5)
    is_whole = _is_noise(abs(units - nearest), abs(units)) or _nearest_units(number, scale)[0]
    return FRESH if is_whole else EXTRA_DIGITS, widen(nearest)
