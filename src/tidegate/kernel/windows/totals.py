"""Sums, means and deviations that entries can be taken out of again without leaving a residue.

Exact values are summed in 128 bits. Floats are summed in two floats, which is exact unless the values span
more than about 16 orders of magnitude. A bound on whatever was lost is kept, and when it could show in the
result, the window is summed afresh.
"""

import math

from tidegate.kernel.language.jit import branchy, inline
from tidegate.kernel.language.machine import float_of, stack_words
from tidegate.kernel.language.pointers import Floats, Struct, Words
from tidegate.kernel.storage.heap import zero_words
from tidegate.kernel.storage.log import Log
from tidegate.kernel.values.wide import MISSING, Wide, wide_add, wide_subtract, wide_to_float
from tidegate.kernel.windows.layout import Cursor, Fold, Store, entry_at, float_at, value_at

_TOLERANCE = 1e-12
# A variance this far below the mean square about the anchor would have lost too many digits.
_CANCELLATION_MAX = 1e4
_SUMMED_MAX, _SQUARED_MAX = 1e297, 1e151
_PARTIALS_MAX = 64  # floats that do not overlap cover the whole range of exponents with fewer


class ExactTotal(Struct):
    count: int
    low: int
    high: int


class FloatTotal(Struct):
    count: int
    high: float
    low: float
    lost: float
    huge: int  # values that could overflow are only counted, and make the result missing


class Spread(FloatTotal):
    """Sums of distances from an anchor, which is near the mean. Their squares follow as a FloatTotal."""

    anchor_low: int
    anchor_high: int


SPREAD_WORDS = Spread.words + FloatTotal.words


class Moments(Struct):
    """The spread of entries that are gone for good, by Welford's method."""

    count: int
    anchor_low: int
    anchor_high: int
    mean: float  # from the anchor
    squares: float


_MOMENTS_WORDS = Moments.words


@inline
def count_exact(
    store: Store, fold: Fold, total: ExactTotal, log: Log, start: int, stop: int, sign: int
) -> None:
    count, change = total.count, (total.low, total.high)
    for index in range(start, stop):
        place = entry_at(store, log, index) + fold.offset
        word = place[0] & fold.mask
        if fold.width == 2:
            value, is_missing = (word, place[1]), place[1] == MISSING
        else:
            value, is_missing = (word, word >> 63), word == MISSING
        if not is_missing:
            count += sign
            change = wide_add(change, value) if sign > 0 else wide_subtract(change, value)
    total.count, total.low, total.high = count, change[0], change[1]


@inline
def exact_total(fold: Fold, state: Words) -> tuple[int, Wide]:
    total = ExactTotal(state + fold.cell)
    if not fold.base:
        return total.count, (total.low, total.high)
    base = ExactTotal(state + fold.base)
    return total.count + base.count, wide_add((total.low, total.high), (base.low, base.high))


@inline
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what rounding took from it."""
    rounded = a + b
    b_part = rounded - a
    return rounded, (a - (rounded - b_part)) + (b - b_part)


@inline
def _add(total: FloatTotal, number: float) -> None:
    high, error = _two_sum(total.high, number)
    low, lost = _two_sum(total.low, error)
    total.high, total.low = _two_sum(high, low)
    total.lost += abs(lost)


@inline
def _count_term(total: FloatTotal, number: float, sign: int) -> None:
    total.count += sign
    _add(total, sign * number)
    if not total.count:
        total.high = total.low = total.lost = 0.0


@inline
def count_float(total: FloatTotal, number: float, sign: int) -> None:
    if abs(number) > _SUMMED_MAX:
        total.huge += sign
    else:
        _count_term(total, number, sign)


@branchy
def _sum_afresh(store: Store, fold: Fold, total: FloatTotal, log: Log, cursor: Cursor) -> None:
    """Shewchuk's exact sum, as partial sums that do not overlap."""
    partials, used = Floats(stack_words(_PARTIALS_MAX)), 0
    for index in range(cursor.start, cursor.stop):
        number, kept = float_at(store, fold, log, index), 0
        if not math.isnan(number):
            for partial in range(used):
                number, error = _two_sum(number, partials[partial])
                partials[kept] = error
                kept += abs(error) > 0
            partials[kept], used = number, min(kept + 1, _PARTIALS_MAX - 1)
    total.high = total.low = total.lost = 0.0
    for partial in range(used):
        _add(total, partials[partial])


@branchy
def float_total(store: Store, fold: Fold, state: Words, log: Log, cursor: Cursor) -> tuple[int, float]:
    total = FloatTotal(state + fold.cell)
    if total.huge or (fold.base and FloatTotal(state + fold.base).huge):
        return 1, math.nan
    if not total.lost <= _TOLERANCE * abs(total.high):
        _sum_afresh(store, fold, total, log, cursor)
    if not fold.base:
        return total.count, total.high
    base = FloatTotal(state + fold.base)
    return total.count + base.count, (total.high + base.high) + (total.low + base.low)


@inline
def _distance(fold: Fold, value: Wide, anchor: Wide) -> float:
    """Exact values are subtracted first, since a float may not tell them apart."""
    if fold.is_float:
        return float_of(value[0]) - float_of(anchor[0])
    return wide_to_float(wide_subtract(value, anchor))


@inline
def count_spread(fold: Fold, spread: Spread, value: Wide, sign: int) -> None:
    if fold.is_float and abs(float_of(value[0])) > _SQUARED_MAX:
        spread.huge += sign
        return
    if not spread.count:
        spread.anchor_low, spread.anchor_high = value
    distance = _distance(fold, value, (spread.anchor_low, spread.anchor_high))
    _count_term(FloatTotal(spread), distance, sign)
    _count_term(FloatTotal(spread + 1), distance * distance, sign)


@inline
def count_moments(fold: Fold, moments: Moments, value: Wide) -> None:
    if not moments.count:
        moments.anchor_low, moments.anchor_high = value
    moments.count += 1
    distance = _distance(fold, value, (moments.anchor_low, moments.anchor_high))
    step = distance - moments.mean
    moments.mean += step / moments.count
    moments.squares += step * (distance - moments.mean)


@branchy
def _anchor_afresh(store: Store, fold: Fold, spread: Spread, log: Log, cursor: Cursor) -> None:
    """Anchors at the value nearest the mean, so that equal values have no spread at all."""
    moments = Moments(stack_words(_MOMENTS_WORDS))
    zero_words(Words(moments), _MOMENTS_WORDS)
    for index in range(cursor.start, cursor.stop):
        value = value_at(store, fold, log, index)
        if value[1] != MISSING:
            count_moments(fold, moments, value)
    zero_words(Words(spread), SPREAD_WORDS)
    first, nearest = (moments.anchor_low, moments.anchor_high), math.inf
    for index in range(cursor.start, cursor.stop):
        value = value_at(store, fold, log, index)
        gap = abs(_distance(fold, value, first) - moments.mean)
        if value[1] != MISSING and gap < nearest:
            nearest, (spread.anchor_low, spread.anchor_high) = gap, value
    spread.count = 1  # a count keeps the anchor from being replaced
    for index in range(cursor.start, cursor.stop):
        value = value_at(store, fold, log, index)
        if value[1] != MISSING:
            count_spread(fold, spread, value, 1)
    spread.count -= 1


@inline
def _squares_about_mean(spread: Spread) -> float:
    return FloatTotal(spread + 1).high - spread.high * spread.high / max(spread.count, 1)


@branchy
def deviation(store: Store, fold: Fold, state: Words, log: Log, cursor: Cursor) -> float:
    spread = Spread(state + fold.cell)
    if spread.huge:
        return math.nan
    about_anchor, squares = FloatTotal(spread + 1), _squares_about_mean(spread)
    lost = about_anchor.lost + spread.lost * (2 * abs(spread.high) + spread.lost) / max(spread.count, 1)
    if not (about_anchor.high <= _CANCELLATION_MAX * squares and lost <= _TOLERANCE * squares):
        _anchor_afresh(store, fold, spread, log, cursor)
        squares = _squares_about_mean(spread)
    count = spread.count
    if fold.base:
        base = Moments(state + fold.base)
        if count and base.count:
            anchors = (spread.anchor_low, spread.anchor_high), (base.anchor_low, base.anchor_high)
            gap = _distance(fold, anchors[0], anchors[1]) + (spread.high / count - base.mean)
            squares += gap * gap * count * base.count / (count + base.count)
        count, squares = count + base.count, squares + base.squares
    return math.sqrt(squares / (count - 1)) if count > 1 else math.nan
