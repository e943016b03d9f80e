"""The head that all models' tables share, and the narrow numbers that tables hold."""

import ctypes
from enum import IntEnum

from numba.core import types

from tidegate.kernel.language.pointers import Floats, Items, Struct


class Singles(Items[float], stored=types.float32, ctype=ctypes.c_float):
    __slots__ = ()


class Indices(Items[int], stored=types.uint32, ctype=ctypes.c_uint32):
    __slots__ = ()


class Link(IntEnum):
    """What turns a margin into a score."""

    IDENTITY = 0
    SIGMOID = 1
    SOFTMAX = 2
    NORMALISED_SIGMOID = 3
    EXP = 4
    SOFTPLUS = 5
    SIGNED_SQUARE = 6
    STEP = 7


class Tables(Struct):
    input_count: int
    output_count: int
    base: Floats  # where each output's sum starts
    divisor: float  # of the sum, before the link
    link: int
    checks_for_missing: int  # if so, a row that lacks any input gets a missing score


class Total(Struct):
    """The run of trees that add up to one output."""

    first_tree: int
    stop_tree: int
    first_value: int


class Forest(Tables):
    tree_count: int
    totals: Total
    values: int  # the address of the leaves' values
    single_precision: int
    tree_stride: int  # a leaf's value is at first_value + tree * tree_stride + the number found for it
