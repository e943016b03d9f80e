"""One event as a program hands it over, turned into plain values under the declared names."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, Final
from uuid import UUID

import numpy as np

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec, absent_column, find_name, routes
from tidegate.inputs.times import SpellingError, iso_time

ABSENT: Final = object()
# What R, pandas, databases and spreadsheets write for no value. In a text field these may be real.
MISSING_WORDS = frozenset({"", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "nat", "\\n"})
BOOLEAN_WORDS = {"1.0": "1", "0.0": "0", "1,0": "1", "0,0": "0", "是": "1", "否": "0"}

_PANDAS_MISSING = frozenset({"NAType", "NaTType"})
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_DIGITS_MAX = 1000


def clean_event(event: Mapping[Any, object], specs: Sequence[ColumnSpec]) -> dict[str, object]:
    """The declared fields, each None, a bool, an int of 64 bits, a float or text."""
    if type(event) is not dict and not hasattr(event, "keys"):
        raise EventError(f"An event is a mapping of fields to values, not {type(event).__name__}.")
    cleaned: dict[str, object] = {}
    for spec in specs:
        value = field_value(event, spec, specs)
        if value is ABSENT:
            if not spec.optional:
                raise absent_column(spec, list(event.keys()), "field")
            value = None
        try:
            plain = plain_field_value(value, spec)
            if spec.kind == "boolean" and isinstance(plain, str):
                plain = BOOLEAN_WORDS.get(plain.strip(), plain)
            is_spelled_time = spec.kind == "time" and not isinstance(value, date)
            cleaned[spec.name] = _clean_time(plain, spec) if is_spelled_time else plain
        except SpellingError as error:
            raise EventError(f"Field {spec.name!r}: {error}.") from None
    return cleaned


def field_value(event: Mapping[Any, object], spec: ColumnSpec, specs: Sequence[ColumnSpec]) -> object:
    """What the event has for this field, under any spelling of its name or path, or ABSENT."""
    if spec.path is None and spec.name in event:
        return event[spec.name]
    for route in routes(spec):
        value: Any = event
        for key in route:
            if value is None:  # a null parent makes its fields missing, not absent
                break
            if not hasattr(value, "keys"):
                value = ABSENT
                break
            name = key if key in value else find_name(key, value.keys(), specs)
            value = ABSENT if name is None else value[name]
        if value is not ABSENT:
            return value
    return ABSENT


def plain_field_value(value: Any, spec: ColumnSpec) -> bool | int | float | str | None:
    # A short float stands for the decimal that it prints as.
    is_short = spec.kind == "decimal" and isinstance(value, np.float32 | np.float16)
    return float(str(value)) if is_short else plain_value(value)


def plain_value(value: Any) -> bool | int | float | str | None:
    """The value as one of JSON's own scalars, with no digit lost."""
    kind = type(value)
    if kind is float or kind is bool or value is None:
        return value  # type: ignore[no-any-return]
    if kind is str:
        if not value.isascii() and _SURROGATE.search(value):
            raise SpellingError("the text holds half of a Unicode character")
        return str(value)
    if kind is int:
        if -(2**63) <= value < 2**63:
            return int(value)
        if abs(value) >= 10**_DIGITS_MAX:
            raise SpellingError(f"the number has more than {_DIGITS_MAX:,} digits")
        return str(value)
    if kind.__name__ in _PANDAS_MISSING:
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        if value.is_nan():
            return None
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, Enum):
        return plain_value(value.value)
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(np.datetime_as_string(value, unit="ns"))
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return plain_value(int(value))
    if isinstance(value, str | UUID):
        return str(value)
    raise SpellingError(f"a value of type {kind.__name__} is not text, a number, a boolean or a time")


def _clean_time(value: bool | int | float | str | None, spec: ColumnSpec) -> object:
    if isinstance(value, str):
        return None if value.strip().lower() in MISSING_WORDS else iso_time(value, spec.format)
    if value is None or spec.format is None or value != value:
        return value
    return iso_time(str(value), spec.format)
