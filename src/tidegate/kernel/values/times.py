"""Times from ISO 8601 text and from numbers since the epoch. Each reader returns a status and an instant."""

import math

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.pointers import Bytes
from tidegate.kernel.values.calendar import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Zone,
    days_in_month,
    days_since_1970,
    instants_showing,
)
from tidegate.kernel.values.numerals import LOWER_CASE, PLUS, decimal_from_text, float_from_text
from tidegate.kernel.values.status import FRESH, NOT_OF_TYPE, OUT_OF_RANGE, REPEATED_HOUR, SKIPPED_HOUR
from tidegate.kernel.values.text import MINUS, POINT, ZERO
from tidegate.kernel.values.wide import fits_word

SPACE, _COLON, _T, _Z = map(ord, " :tz")
_SECONDS_BELOW = 10**11  # as seconds the year 5138, as milliseconds 1973


@inline
def from_clock(zone: Zone, clock: int) -> tuple[int, int]:
    """The instant of a time that has no offset."""
    if not zone.changes:
        return FRESH, clock - zone.offsets[0]
    first, last = instants_showing(zone, clock)
    if first > last:
        return SKIPPED_HOUR, 0
    if first < last and not zone.repeated_hour:
        return REPEATED_HOUR, 0
    return FRESH, last if zone.repeated_hour > 0 else first


@inline
def from_epoch(number: int) -> int:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    if -_SECONDS_BELOW < number < _SECONDS_BELOW:
        return number * SECOND
    if -_SECONDS_BELOW * 1000 < number < _SECONDS_BELOW * 1000:
        return number * 1000
    return number if -_SECONDS_BELOW * SECOND < number < _SECONDS_BELOW * SECOND else number // 1000


@kernel
def from_epoch_float(number: float) -> tuple[int, int]:
    if not abs(number) < 9e18:
        return OUT_OF_RANGE, 0
    whole = math.floor(number)
    unit = from_epoch(abs(whole) + 1) - from_epoch(abs(whole))
    return FRESH, from_epoch(whole) + math.floor((number - whole) * max(unit, 0) + 0.5)


@inline
def _two_digits(content: Bytes, place: int) -> int:
    """Their value, or a number too large for any part of a time."""
    tens, ones = content[place] - ZERO, content[place + 1] - ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 10_000


@inline
def midnight(year: int, month: int, day: int) -> tuple[bool, int]:
    """Whether a date exists, and the clock reading at its start."""
    exists = 1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= 31
    if exists and day > 28:
        exists = day <= days_in_month(year, month)
    return exists, days_since_1970(year, month, day) * DAY


@kernel
def _from_clock_text(zone: Zone, clock: int, content: Bytes, size: int) -> tuple[int, int]:
    """Adds what follows a date: HH:MM, then perhaps seconds, a fraction and an offset."""
    if size < 5 or content[2] != _COLON:
        return NOT_OF_TYPE, 0
    hour, minute, second, place = _two_digits(content, 0), _two_digits(content, 3), 0, 5
    if size >= 8 and content[5] == _COLON:
        second, place = _two_digits(content, 6), 8
        if size > 9 and content[8] == POINT:
            place, unit = 9, SECOND
            while place < size and 0 <= content[place] - ZERO <= 9:
                unit //= 10
                clock += (content[place] - ZERO) * unit
                place += 1
    if hour > 23 or minute > 59 or second > 59:
        return NOT_OF_TYPE, 0
    clock += hour * HOUR + minute * MINUTE + second * SECOND
    if place == size:
        return from_clock(zone, clock)
    place += content[place] == SPACE
    mark, left = content[place], size - place - 1
    if mark | LOWER_CASE == _Z and not left:
        return FRESH, clock
    if (mark != PLUS and mark != MINUS) or not (left == 2 or left == 4 or left == 5):
        return NOT_OF_TYPE, 0
    hour, minute = _two_digits(content, place + 1), _two_digits(content, size - 2) if left > 2 else 0
    if hour > 23 or minute > 59 or (left == 5 and content[place + 3] != _COLON):
        return NOT_OF_TYPE, 0
    offset = hour * HOUR + minute * MINUTE
    return FRESH, clock - offset if mark == PLUS else clock + offset


@kernel
def time_from_text(zone: Zone, content: Bytes, size: int) -> tuple[int, int]:
    dashes = int(size >= 10 and content[4] == MINUS and content[7] == MINUS)
    if dashes or size == 8:
        year = _two_digits(content, 0) * 100 + _two_digits(content, 2)
        exists, clock = midnight(year, _two_digits(content, 4 + dashes), _two_digits(content, 6 + 2 * dashes))
        if exists and size <= 10:
            return from_clock(zone, clock)
        if exists and (content[10] == SPACE or content[10] | LOWER_CASE == _T):
            return _from_clock_text(zone, clock, content + 11, size - 11)
    status, whole = decimal_from_text(content, size, 0)
    if status == FRESH and fits_word(whole):
        return FRESH, from_epoch(whole[0])
    status, number = float_from_text(content, size)
    return from_epoch_float(number) if status == FRESH else (status, 0)
