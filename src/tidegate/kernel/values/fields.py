"""Gives a declared field its value. Columns and single events both come through here, so they agree."""

import math

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.machine import stack_words
from tidegate.kernel.language.pointers import Bytes, Struct
from tidegate.kernel.values.calendar import EARLIEST, LATEST, Zone
from tidegate.kernel.values.column import NOTHING, Column, number_word
from tidegate.kernel.values.fingerprint import packed
from tidegate.kernel.values.numerals import (
    FLOAT_WHOLE_MAX,
    decimal_from_float,
    decimal_from_text,
    float_from_text,
    scaled_up,
)
from tidegate.kernel.values.status import (
    FLOAT_TOO_COARSE,
    FRESH,
    NO_VALUE,
    NOT_OF_TYPE,
    OUT_OF_RANGE,
    TOO_LONG,
)
from tidegate.kernel.values.text import ROOM_WORDS, TEXT_BYTES_MAX, Texts, encode_text, spell_integer
from tidegate.kernel.values.times import SPACE, from_clock, from_epoch, from_epoch_float, time_from_text
from tidegate.kernel.values.wide import MISSING, Wide, fits_word, wide_less, widen

TEXT, EXACT, NUMBER, BOOLEAN, TIME, SECRET = range(6)

# A sum of ten billion such values still has 38 digits.
SUMMAND_LIMIT = 10**28
_SUMMAND_LIMIT = (SUMMAND_LIMIT % 2**64, SUMMAND_LIMIT >> 64)
_NEGATIVE_SUMMAND_LIMIT = (-SUMMAND_LIMIT % 2**64 - 2**64, -SUMMAND_LIMIT >> 64)


def _words(*texts: bytes) -> tuple[int, ...]:
    return tuple(int.from_bytes(text, "little") for text in texts)


_ABSENT = _words(b"nan", b"null")
_TRUE = _words(b"true", b"yes", b"t", b"y")
_FALSE = _words(b"false", b"no", b"f", b"n")

Reading = tuple[int, Wide]  # a status and a value


class Field(Struct):
    kind: int
    scale: int
    column: Column
    needs_value: int
    keeps_spelling: int
    texts: Texts
    zone: Zone


@inline
def is_summable(value: Wide) -> bool:
    return wide_less(_NEGATIVE_SUMMAND_LIMIT, value) and wide_less(value, _SUMMAND_LIMIT)


@inline
def _exact(field: Field, status: int, value: Wide) -> Reading:
    if field.column.width == 1:
        fits = fits_word(value) and -MISSING < value[0] < MISSING
    else:
        fits = is_summable(value)
    return status if fits or status != FRESH else OUT_OF_RANGE, value


@inline
def _instant(status: int, instant: int) -> Reading:
    return status if EARLIEST <= instant <= LATEST else OUT_OF_RANGE, widen(instant)


@inline
def from_nothing(field: Field) -> Reading:
    return NO_VALUE if field.needs_value else FRESH, NOTHING


@inline
def from_boolean(field: Field, truth: int) -> Reading:
    return FRESH if field.kind == BOOLEAN else NOT_OF_TYPE, (truth, 0)


@inline
def from_time(field: Field, instant: int, has_offset: int) -> Reading:
    if field.kind != TIME:
        return NOT_OF_TYPE, NOTHING
    status = FRESH
    if not has_offset:
        status, instant = from_clock(field.zone, instant)
    return _instant(status, instant)


@kernel
def _extreme_integer_as_text(field: Field, number: int) -> Wide:
    """The few words that text cannot hold as integers are spelled out."""
    end = Bytes(stack_words(ROOM_WORDS) + ROOM_WORDS)
    size = spell_integer(max(number, -MISSING), end)
    end[-1] += number < -MISSING
    return encode_text(field.texts, end + -size, size, field.keeps_spelling)


@inline
def from_integer(field: Field, number: int) -> Reading:
    value = number, number >> 63
    if field.kind == TEXT:
        return FRESH, value if -MISSING < number < MISSING else _extreme_integer_as_text(field, number)
    if field.kind == EXACT:
        return _exact(field, FRESH, scaled_up(value, field.scale) if field.scale else value)
    if field.kind == NUMBER:
        return FRESH, widen(number_word(float(number)))
    if field.kind == TIME:
        return _instant(FRESH, from_epoch(number))
    return FRESH if 0 <= number <= 1 else NOT_OF_TYPE, value


@inline
def from_decimal(field: Field, units: Wide, scale: int) -> Reading:
    """For an exact field with at least that many places."""
    return _exact(field, FRESH, scaled_up(units, field.scale - scale) if field.scale > scale else units)


@inline
def from_float(field: Field, number: float) -> Reading:
    if not abs(number) < math.inf:
        return from_nothing(field) if math.isnan(number) else (OUT_OF_RANGE, NOTHING)
    if field.kind == NUMBER:
        return FRESH, widen(number_word(number))
    if field.kind == EXACT:
        status, value = decimal_from_float(number, field.scale)
        return _exact(field, status, value)
    if field.kind == TIME:
        status, instant = from_epoch_float(number)
        return _instant(status, instant)
    if abs(number) >= FLOAT_WHOLE_MAX:
        return FLOAT_TOO_COARSE, NOTHING
    whole = int(number)
    fits = whole == number and (field.kind == TEXT or 0 <= whole <= 1)
    return FRESH if fits else NOT_OF_TYPE, widen(whole)


@kernel
def from_text(field: Field, content: Bytes, size: int) -> Reading:
    if size > TEXT_BYTES_MAX:
        return TOO_LONG, NOTHING
    if field.kind == TEXT and size:
        return FRESH, encode_text(field.texts, content, size, field.keeps_spelling)
    while size and content[0] == SPACE:
        content, size = content + 1, size - 1
    while size and content[size - 1] == SPACE:
        size -= 1
    word = packed(content, size) | 0x20_2020_2020 >> 8 * (5 - size) if size <= 5 else 0
    if not size or word in _ABSENT:
        return from_nothing(field)
    if field.kind == TIME:
        status, instant = time_from_text(field.zone, content, size)
        return _instant(status, instant)
    if field.kind == EXACT:
        status, value = decimal_from_text(content, size, field.scale)
        return _exact(field, status, value)
    if word in _TRUE or word in _FALSE:
        return from_boolean(field, int(word in _TRUE))
    status, number = float_from_text(content, size)
    return from_float(field, number) if status == FRESH else (status, NOTHING)
