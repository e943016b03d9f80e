"""Durations, sizes and field types, as a policy spells them."""

import re
from decimal import Decimal
from typing import cast, get_args

from tidegate.errors import PolicyError, suggestion
from tidegate.inputs.columns import ColumnKind, ColumnSpec
from tidegate.inputs.times import check_time_format
from tidegate.kernel.values.calendar import DAY, HOUR, MINUTE, SECOND
from tidegate.policy.schema import FieldSection

SCALE_MAX = 18
_DURATION_MAX = 36_525 * DAY
_DURATION_UNITS = {"ms": 1000, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_DURATION_PART = re.compile(r"\s*(\d{1,15}(?:\.\d{1,6})?)\s*(ms|s|m|h|d)\s*", re.ASCII)
_SIZE = re.compile(r"(\d{1,6}(?:\.\d{1,6})?)\s*([MGT])B", re.ASCII | re.IGNORECASE)
_DECIMAL = re.compile(r"decimal\(\s*(\d{1,3})\s*\)", re.ASCII)


def parse_duration(text: str) -> int:
    """Microseconds, from such as "90s" or "1h30m"."""
    if not text or _DURATION_PART.sub("", text):
        raise PolicyError(f"{text!r} is not a duration. Write a number and ms, s, m, h or d, such as '10m'.")
    total = sum(Decimal(amount) * _DURATION_UNITS[unit] for amount, unit in _DURATION_PART.findall(text))
    if total > _DURATION_MAX:
        raise PolicyError(f"A duration is at most 100 years, and {text!r} is longer.")
    return int(total)


def parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip())
    size = int(Decimal(found[1]) * 1000 ** ("MGT".index(found[2].upper()) + 2)) if found else 0
    if not size:
        raise PolicyError(f"{text!r} is not a size. Write a number and MB, GB or TB, such as '8GB'.")
    return size


def parse_field(name: str, declared: str | FieldSection, *, optional: bool = False) -> ColumnSpec:
    section = FieldSection(type=declared) if isinstance(declared, str) else declared
    kind, scale = section.type, 0
    if found := _DECIMAL.fullmatch(kind):
        kind, scale = "decimal", int(found[1])
        if scale > SCALE_MAX:
            raise PolicyError(f"A decimal has at most {SCALE_MAX} places.")
    elif kind == "decimal" or kind not in get_args(ColumnKind):
        types = [known.replace("decimal", "decimal(2)") for known in get_args(ColumnKind)]
        hint = suggestion(kind, types) or f" The types are {', '.join(types)}."
        raise PolicyError(f"The type {kind!r} is unknown.{hint}")
    if section.format is not None:
        if kind != "time":
            raise PolicyError("Only a time has a format.")
        check_time_format(section.format)
    return ColumnSpec(name, cast(ColumnKind, kind), scale, optional, section.path, section.format)
