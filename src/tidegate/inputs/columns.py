"""What a policy expects of a column, and how a name in a file or an event is matched to it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal

from tidegate.errors import EventError

ColumnKind = Literal["text", "integer", "number", "decimal", "boolean", "time"]

NUMERIC_KINDS = ("integer", "number", "decimal")
_SPACING = re.compile(r"[\s_\-\u200b\ufeff]+")
_NAMES_SHOWN_MAX = 12


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    kind: ColumnKind
    scale: int = 0  # a decimal's digits after the point
    optional: bool = False
    path: str | None = None  # dotted place in a nested event, such as "amount.value"
    format: str | None = None  # strftime pattern of a time


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """The name without what people vary: case, spacing, underscores and the width of letters."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def find_name(wanted: str, names: Iterable[object], specs: Sequence[ColumnSpec] = ()) -> str | None:
    """The one name that stands for `wanted`. A name that one of `specs` declares is no variant."""
    folded = fold_name(wanted)
    alike = [name for name in names if isinstance(name, str) and fold_name(name) == folded]
    found = [name for name in alike if name == wanted]
    if alike and not found:
        declared = {spec.path or spec.name for spec in specs}
        found = [name for name in alike if name not in declared]
    if len(found) > 1:
        raise EventError(f"Both {found[0]!r} and {found[1]!r} could be the field {wanted!r}. Rename one.")
    return found[0] if found else None


def routes(spec: ColumnSpec) -> list[list[str]]:
    """The ways to a field, best first, each a list of keys. A flat file spells a path as one name."""
    place = spec.path or spec.name
    found = [[place]]
    if "." in place:
        found.append(place.split("."))
    if place != spec.name:
        found.append([spec.name])
    return found


def absent_column(spec: ColumnSpec, names: Collection[object], noun: str = "column") -> EventError:
    """The error for a required field that the source does not have."""
    wanted = spec.path or spec.name
    known = [name for name in names if isinstance(name, str) and name]
    spellings = {name.casefold(): name for name in known}
    hint = ""
    if nearest := get_close_matches(wanted.casefold(), spellings, n=1):
        hint = f" The nearest name given is {shown(spellings[nearest[0]])}."
    elif known:
        more = ", ..." if len(known) > _NAMES_SHOWN_MAX else ""
        hint = f" The {noun}s are {', '.join(map(shown, known[:_NAMES_SHOWN_MAX]))}{more}."
    return EventError(f"The {noun} {wanted!r} is missing.{hint}")


def shown(value: str) -> str:
    """A user's text as a message quotes it: short, and with control characters escaped."""
    return repr(value if len(value) <= 60 else value[:57] + "...")
