"""Turns a categorical input into a key: a small number for each value that some split names."""

import math
from enum import IntEnum

import numpy as np

from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.pointers import Floats, Struct
from tidegate.kernel.scoring.tables import Forest

OTHER_CATEGORY, MISSING_CATEGORY, FIRST_CATEGORY = 0, 1, 2


class Rounding(IntEnum):
    """How a library reads a category that is not a whole number."""

    NONE = 0
    TOWARD_ZERO = 1
    FLOAT32_DOWN = 2


class CategoryKey(Struct):
    input: int
    first_key: int  # among those of all inputs
    key_count: int
    missing_from: float  # values in this closed range count as missing too
    missing_to: float


class Categorical(Forest):
    category_count: int
    categories: CategoryKey
    known: Floats  # each key's value; an input's ascend from its FIRST_CATEGORY
    rounding: int


@inline
def category_key(model: Categorical, key: CategoryKey, value: float) -> int:
    missing = math.isnan(value) | ((key.missing_from <= value) & (value <= key.missing_to))
    if model.rounding == Rounding.TOWARD_ZERO:
        value = np.trunc(value)
    elif model.rounding == Rounding.FLOAT32_DOWN:
        value = np.floor(np.float64(np.float32(value)))
    # The search starts on a slot that holds NaN, and stays there if every known value is larger.
    known, place, count = model.known + key.first_key, MISSING_CATEGORY, key.key_count - MISSING_CATEGORY
    while count > 1:
        half = count >> 1
        place += half & -int(known[place + half] <= value)
        count -= half
    return MISSING_CATEGORY if missing else place if known[place] == value else OTHER_CATEGORY
