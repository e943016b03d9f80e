"""What a policy expects of a column, and how a name in a file or an event is matched to it."""

from dataclasses import dataclass
from typing import Literal

ColumnKind = Literal["text", "integer", "number", "decimal", "boolean", "time"]


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    kind: ColumnKind
    scale: int = 0  # a decimal's digits after the point
    optional: bool = False
    path: str | None = None  # dotted place in a nested event, such as "amount.value"
    format: str | None = None  # strftime pattern of a time
