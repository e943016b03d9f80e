"""The types of values in expressions."""

from dataclasses import dataclass
from typing import Literal

from tidegate.inputs.columns import ColumnKind, ColumnSpec
from tidegate.kernel.values.fields import SUMMAND_LIMIT
from tidegate.kernel.values.wide import EXACT_LIMIT, MISSING

WORD_MAX = MISSING - 1
_ONE_WORD_SCALE_MAX = 4  # with more places, a word would leave too few digits before the point


@dataclass(frozen=True)
class ValueType:
    """Exact values are whole numbers of units of 10**-scale."""

    kind: ColumnKind | Literal["date", "missing"]
    scale: int = 0
    bound: int = (
        0  # on the size of an exact value, in units; it decides the width and where to check overflow
    )
    is_money: bool = False  # comes from a declared decimal, not just from a literal such as 0.5

    @property
    def is_exact(self) -> bool:
        return self.kind in ("boolean", "integer", "decimal")

    @property
    def is_numeric(self) -> bool:
        return self.is_exact or self.kind == "number"

    @property
    def width(self) -> int:
        return 2 if self.kind == "text" or self.bound > WORD_MAX else 1

    def __str__(self) -> str:
        names = {"text": "text", "integer": "an integer", "missing": "None", "boolean": "true or false"}
        return names.get(self.kind) or (
            "a decimal" if self.is_money else f"a {self.kind.replace('decimal', 'number')}"
        )


BOOLEAN = ValueType("boolean", bound=1)
NUMBER = ValueType("number")
TEXT = ValueType("text")
TIME = ValueType("time")
DATE = ValueType("date")
NONE = ValueType("missing")


def integer(bound: int) -> ValueType:
    return ValueType("integer", bound=bound)


def exact(scale: int, bound: int, *parts: ValueType) -> ValueType:
    """The type of an exact result made from these parts."""
    is_decimal = any(part.kind == "decimal" for part in parts)
    is_money = any(part.is_money for part in parts)
    return ValueType("decimal" if is_decimal else "integer", scale, min(bound, EXACT_LIMIT - 1), is_money)


def type_of(spec: ColumnSpec) -> ValueType:
    if spec.kind == "decimal":
        bound = WORD_MAX if spec.scale <= _ONE_WORD_SCALE_MAX else SUMMAND_LIMIT - 1
        return ValueType("decimal", spec.scale, bound, is_money=True)
    return {"text": TEXT, "integer": integer(WORD_MAX), "number": NUMBER, "boolean": BOOLEAN, "time": TIME}[
        spec.kind
    ]
