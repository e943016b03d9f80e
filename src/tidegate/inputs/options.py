"""What a user may say about a file when its content does not settle the matter."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from tidegate.errors import TidegateError
from tidegate.inputs.times import DATE_ORDERS, check_time_format

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    separator: str | None = None
    decimal_mark: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    time_format: str | None = None  # for each time field that has no format of its own
    columns: Sequence[str] | None = None  # the names, for a file with no header

    def __post_init__(self) -> None:
        object.__setattr__(self, "encoding", self.encoding or "utf-8")  # never the locale's
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise TidegateError(
                f"--encoding {self.encoding!r} is not a known encoding. Examples: gb18030, cp1252, utf-16."
            ) from None
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise TidegateError(f"--separator takes one ASCII character or 'tab', not {separator!r}.")
            object.__setattr__(self, "separator", separator)
        if self.decimal_mark not in (None, ".", ","):
            raise TidegateError(f"--decimal-mark takes '.' or ',', not {self.decimal_mark!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise TidegateError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.time_format is not None:
            check_time_format(self.time_format)
        if self.columns is not None:
            names = self.columns.split(",") if isinstance(self.columns, str) else self.columns
            object.__setattr__(self, "columns", tuple(name.strip() for name in names) or None)
