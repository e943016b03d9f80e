"""Words for why the kernel could not take a value."""

import polars as pl

from tidegate.inputs.columns import ColumnSpec, shown
from tidegate.kernel.values import status
from tidegate.kernel.values.calendar import DAY, EARLIEST, LATEST
from tidegate.kernel.values.text import TEXT_BYTES_MAX

_WANTED = {
    "text": "text or a whole number",
    "integer": "an integer",
    "number": "a number",
    "decimal": "a number",
    "boolean": "true or false (1 or 0)",
    "time": "a date, a time or a number since the epoch",
}


def cell_at(frame: pl.DataFrame, name: str, row: int) -> object:
    cell = frame[name].slice(row, 1)
    if cell.dtype.is_temporal():
        ticks = cell.to_physical().item()
        # Far enough out, neither Python nor Polars can spell a time.
        day = {"ns": DAY * 1000, "us": DAY, "ms": DAY // 1000}.get(getattr(cell.dtype, "time_unit", ""), 1)
        if ticks is not None and not EARLIEST + DAY <= ticks // day * DAY <= LATEST - DAY:
            return ticks
    return cell.item()


def bad_value(code: int, spec: ColumnSpec, value: object) -> str:
    text = shown(value) if isinstance(value, str) else str(value)
    kind = f"decimal({spec.scale})" if spec.kind == "decimal" else spec.kind
    as_text = " Declare it as text." if spec.kind == "integer" else ""
    return {
        status.NOT_OF_TYPE: f"{text} is not {_WANTED[spec.kind]}.",
        status.EXTRA_DIGITS: f"{text} has more decimal places than the type {kind} holds.",
        status.OUT_OF_RANGE: f"{text} is out of range for the type {kind} (overflow).{as_text}",
        status.FLOAT_TOO_COARSE: f"{text} has more digits than a float keeps exactly. Give it as text.",
        status.TOO_LONG: f"the text is longer than {TEXT_BYTES_MAX:,} bytes.",
        status.NO_VALUE: "the value is missing, and this one may not be.",
        status.SKIPPED_HOUR: f"{text} does not exist in the policy's time zone: the clocks went forward.",
        status.REPEATED_HOUR: f"{text} happens twice in the policy's time zone. Give its offset, or set "
        'repeated_hour = "earlier" or "later" in [event].',
    }[code]
