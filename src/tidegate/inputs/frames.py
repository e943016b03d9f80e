"""Polars, pandas and Arrow frames, and lists of events, read as one batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.cleaning import Cleaner
from tidegate.inputs.columns import NUMERIC_KINDS, ColumnSpec, absent_column, find_name, routes
from tidegate.inputs.events import ABSENT, field_value, plain_field_value
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.times import SpellingError

LEFT_OUT = "the field is left out. Write null, or list it under optional in [event]"
_DEFAULTS = ReadOptions()


@dataclass(slots=True)
class FrameOrigin:
    """Rows of a frame in memory, numbered from 0 as the frame itself numbers them."""

    declared: pl.DataFrame
    name: str = "The frame"
    separator: None = None

    def row_number(self, index: int) -> int:
        return index

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        return plain_rows(self.declared[list(indices)])


def plain_rows(frame: pl.DataFrame) -> list[dict[str, object]]:
    # Python's own times would drop nanoseconds.
    return frame.with_columns(pl.selectors.temporal().dt.to_string("iso:strict")).to_dicts()


def read_frame(frame: Any, specs: Sequence[ColumnSpec], options: ReadOptions = _DEFAULTS) -> Batch:
    """The declared columns of a frame or of a list of events. Other columns are not looked at."""
    problems: list[Problem] = []
    if isinstance(frame, list | tuple):
        declared = _from_events(frame, specs, problems)
    else:
        declared = _from_columns(frame, specs, problems)
    cleaner = Cleaner(specs, options, lambda: [declared])
    return cleaner.clean(Batch(declared, problems, 1.0, FrameOrigin(declared)))


def declared_columns(
    names: Sequence[object], column: Callable[[str], pl.Series], specs: Sequence[ColumnSpec]
) -> pl.DataFrame:
    """One column for each field that the source has. `column` fetches one of the source's `names`."""
    columns = []
    for spec in specs:
        if spec.path is None and names.count(spec.name) == 1:
            values: pl.Series | None = column(spec.name)
        else:
            values = _follow(names, column, spec, specs)
        if values is not None:
            columns.append(values if values.name == spec.name else values.alias(spec.name))
        elif not spec.optional:
            raise absent_column(spec, names)
    return pl.DataFrame(columns)


def _follow(
    names: Sequence[object], column: Callable[[str], pl.Series], spec: ColumnSpec, specs: Sequence[ColumnSpec]
) -> pl.Series | None:
    for first, *rest in routes(spec):
        name = find_name(first, names, specs)
        values = None if name is None else column(name)
        for key in rest:
            if values is not None and values.dtype != pl.Null:
                name = find_name(key, values.struct.fields) if values.dtype == pl.Struct else None
                values = None if name is None else values.struct.field(name)
        if values is not None:
            return values
    return None


def source_columns(names: Sequence[str], specs: Sequence[ColumnSpec]) -> list[str]:
    """The top-level columns that the fields may come from, for a source that can skip the others."""
    wanted = {find_name(route[0], names, specs) for spec in specs for route in routes(spec)}
    for spec in specs:
        if not spec.optional and not any(find_name(route[0], names, specs) for route in routes(spec)):
            raise absent_column(spec, names)
    return [name for name in names if name in wanted]


def _from_columns(frame: Any, specs: Sequence[ColumnSpec], problems: list[Problem]) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.select(pl.selectors.by_name(source_columns(frame.collect_schema().names(), specs)))
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        declared = declared_columns(frame.columns, frame.get_column, specs)
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        declared = _from_pandas(frame, specs, problems)
    elif hasattr(frame, "column_names") and hasattr(frame, "column"):
        declared = declared_columns(frame.column_names, lambda name: from_arrow(frame.column(name)), specs)
    elif hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "dtype"):
        return _from_columns(pl.DataFrame(frame), specs, problems)
    else:
        raise EventError(
            f"Events come as a Polars, pandas or Arrow frame or a list of dicts, not {type(frame).__name__}."
        )
    if pl.Object in declared.dtypes:
        objects = [spec for spec in specs if declared.schema.get(spec.name) == pl.Object]
        return declared.with_columns(
            _typed(declared[spec.name].to_list(), spec, problems) for spec in objects
        )
    return declared


def from_arrow(column: Any) -> pl.Series:
    """An Arrow column in Polars, which lacks a few of Arrow's types."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_struct(kind) and kind.num_fields:
        fields = {field.name: from_arrow(child) for field, child in zip(kind, column.flatten(), strict=True)}
        return pl.DataFrame(fields).to_struct()
    if pa.types.is_timestamp(kind) and kind.tz not in (None, "UTC"):  # such as +05:30
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    elif pa.types.is_decimal256(kind):
        column = column.cast(pa.string())
    elif isinstance(kind, pa.UuidType):
        return pl.Series([value and str(value) for value in column.to_pylist()], dtype=pl.String)
    return pl.Series(column)


def _from_pandas(frame: Any, specs: Sequence[ColumnSpec], problems: list[Problem]) -> pl.DataFrame:
    import pyarrow as pa

    names = list(frame.columns)
    levels = [name for name in frame.index.names if name is not None and name not in names]

    def column(name: str) -> pl.Series:
        values = frame.index.get_level_values(name) if name in levels else frame[name]
        if values.dtype != object or isinstance(next(iter(values.dropna()), None), str | Mapping):
            try:
                return from_arrow(pa.array(values, from_pandas=True))
            except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
                pass  # mixed types, which are converted one by one
        return pl.Series(name, values.tolist(), dtype=pl.Object)

    return declared_columns(names + levels, column, specs)


def _from_events(events: Sequence[Any], specs: Sequence[ColumnSpec], problems: list[Problem]) -> pl.DataFrame:
    odd = {index for index, event in enumerate(events) if not hasattr(event, "keys")}
    if odd:
        problems.extend(
            Problem(index, None, f"an event is a mapping, not {type(events[index]).__name__}")
            for index in odd
        )
        events = [{} if index in odd else event for index, event in enumerate(events)]
    columns = []
    for spec in specs:
        values = [field_value(event, spec, specs) for event in events]
        absent = [index for index, value in enumerate(values) if value is ABSENT]
        if events and len(absent) == len(events) and not odd:
            if spec.optional:
                continue
            raise absent_column(spec, list(events[0].keys()), "field")
        for index in absent:
            values[index] = None
            if not spec.optional and index not in odd:
                problems.append(Problem(index, spec.name, LEFT_OUT))
        columns.append(_typed(values, spec, problems))
    return pl.DataFrame(columns)


def _typed(values: list[object], spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
    """Python values as a column of their one type, or as text where their types differ."""
    plain: list[bool | int | float | str | None] = []
    for index, value in enumerate(values):
        try:
            plain.append(plain_field_value(value, spec))
        except SpellingError as error:
            problems.append(Problem(index, spec.name, str(error)))
            plain.append(None)
    plain = [value if value == value else None for value in plain]
    if len(set(map(type, plain)) - {type(None)}) <= 1:
        return pl.Series(spec.name, plain)
    return pl.Series(spec.name, [_spelled(value, spec) for value in plain], dtype=pl.String)


def _spelled(value: bool | int | float | str | None, spec: ColumnSpec) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower() if spec.kind == "text" else str(int(value))
    text = str(value)
    # With an exponent, the point of a real number cannot be taken for a thousands mark.
    return text + "e0" if spec.kind in NUMERIC_KINDS and "." in text and "e" not in text else text
