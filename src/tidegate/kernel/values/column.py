"""A column holds one value for each row of a chunk. A single event is a chunk of one row.

A number is a float's bits. Booleans, times (microseconds), dates (days) and small integers and decimals
take one word; text and larger ones take two.
"""

import math

from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.machine import bits_of
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.values.wide import MISSING, Wide, widen

NOTHING = (MISSING, MISSING)


class Column(Struct):
    data: Words
    width: int


@inline
def get(place: Words, width: int) -> Wide:
    if width == 2:
        return place[0], place[1]
    return widen(place[0])


@inline
def put(place: Words, width: int, value: Wide) -> None:
    place[0] = value[0]
    if width == 2:
        place[1] = value[1]


@inline
def load(column: Column, row: int) -> Wide:
    return get(column.data + row * column.width, column.width)


@inline
def store(column: Column, row: int, value: Wide) -> None:
    put(column.data + row * column.width, column.width, value)


@inline
def number_word(number: float) -> int:
    """Equal numbers get equal words, so -0.0 becomes 0.0; what is not finite is missing."""
    return bits_of(number + 0.0) if abs(number) < math.inf else MISSING
