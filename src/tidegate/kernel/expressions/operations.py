"""The instructions that expressions compile to. A missing operand gives a missing result, unless noted."""

from enum import IntEnum, auto

from tidegate.kernel.language.pointers import Struct
from tidegate.kernel.values.column import Column


class Op(IntEnum):
    # One word in and out; these loops are vectorised.
    AND = auto()  # false beats missing
    OR = auto()  # true beats missing
    NOT = auto()
    WORD_EQUAL = auto()
    WORD_LESS = auto()
    WORD_LESS_EQUAL = auto()
    WORD_ADD = auto()  # these three only where the planner has shown that the result fits
    WORD_SUBTRACT = auto()
    WORD_MULTIPLY = auto()
    FLOAT_LESS = auto()
    FLOAT_LESS_EQUAL = auto()
    FLOAT_ADD = auto()
    FLOAT_SUBTRACT = auto()
    FLOAT_MULTIPLY = auto()
    FLOAT_DIVIDE = auto()
    WORD_TO_FLOAT = auto()  # a / b
    WORD_COALESCE = auto()  # a, or b if a is missing

    # Any width.
    IS_MISSING = auto()
    COALESCE = auto()
    SELECT = auto()  # b if a is true, else c
    EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    TO_FLOAT = auto()  # a / b
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    FLOOR_DIVIDE = auto()
    MODULO = auto()
    SUMMABLE = auto()  # a, which overflows here rather than later in a window's sum

    FLOAT_FLOOR_DIVIDE = auto()
    FLOAT_MODULO = auto()
    POWER = auto()
    LOG = auto()
    SQRT = auto()
    SIN = auto()
    COS = auto()
    ASIN = auto()
    ROUND = auto()  # a to b places

    HOUR = auto()
    DAY = auto()  # the local date, b microseconds before a
    PAIR = auto()
    LOWER = auto()
    STARTS_WITH = auto()  # whether a starts with all but the last c bytes of b
    FIND_ROW = auto()  # where the lookup has key a at time b
    CELL = auto()  # the value b words into the row at a


class Instruction(Struct):
    op: int
    out: Column
    a: Column
    b: Column  # unused operands repeat `a`
    c: Column
    table: int  # the address of whatever else the operation reads
    overflow: int  # the status to record on overflow
