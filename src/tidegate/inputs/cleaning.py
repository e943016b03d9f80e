"""Brings each declared column of a source to a type and a spelling that the kernel takes."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.cells import all_match, lost_digits, refuse, refuse_rounded, trimmed
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.conventions import Rescan
from tidegate.inputs.events import BOOLEAN_WORDS
from tidegate.inputs.number_columns import NumberCleaner
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.time_columns import TimeCleaner

CLEAN_BOOLEAN = r"(?i)^(?:[01tfyn]|true|false|yes|no)$"


class Cleaner:
    """Cleans the batches of one source, and remembers the conventions that they have shown.

    `rescan` gives the source's frames again from the start, uncleaned.
    """

    def __init__(
        self, specs: Sequence[ColumnSpec], options: ReadOptions, rescan: Rescan, points_presumed: bool = True
    ) -> None:
        self._specs = list(specs)
        self._options = options
        self._rescan = rescan
        self._points_presumed = points_presumed

    @cached_property
    def _numbers(self) -> NumberCleaner:
        return NumberCleaner(self._specs, self._options.decimal_mark, self._points_presumed, self._rescan)

    @cached_property
    def _times(self) -> TimeCleaner:
        return TimeCleaner(self._specs, self._options, self._rescan)

    def clean(self, batch: Batch) -> Batch:
        specs = {spec.name: spec for spec in self._specs}
        problems = list(batch.problems)
        changed = []
        for values in batch.frame.get_columns():
            if values.name not in batch.plain:
                cleaned = self._clean_column(values, specs[values.name], problems)
                if cleaned is not values:
                    changed.append(cleaned.alias(values.name))
        problems.sort(key=lambda problem: problem.index)
        frame = batch.frame.with_columns(changed) if changed else batch.frame
        return Batch(frame, problems, batch.progress, batch.origin)

    def _clean_column(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        dtype = values.dtype
        if isinstance(dtype, pl.String):
            return self._clean_strings(values, spec, problems)
        if dtype.is_numeric():
            return self._clean_numbers(values, spec, problems)
        if isinstance(dtype, pl.Datetime | pl.Date) and spec.kind in ("time", "text"):
            return values if spec.kind == "time" else values.dt.to_string("iso:strict")
        if isinstance(dtype, pl.Null) or (isinstance(dtype, pl.Boolean) and spec.kind != "time"):
            return values
        if isinstance(dtype, pl.Categorical | pl.Enum) and spec.kind == "text":
            return values
        if isinstance(dtype, pl.Categorical | pl.Enum | pl.Binary):
            try:
                return self._clean_strings(values.cast(pl.String), spec, problems)
            except pl.exceptions.PolarsError:
                raise EventError(f"The column {spec.name!r} holds bytes that are not UTF-8 text.") from None
        if values.null_count() == len(values):
            return pl.repeat(None, len(values), eager=True)
        hint = " Give the field a path to the value inside it." if isinstance(dtype, pl.Struct) else ""
        raise EventError(
            f"The column {spec.name!r} is declared as {spec.kind}, but its type is {dtype.base_type()}.{hint}"
        )

    def _clean_strings(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        if spec.kind == "text":
            return refuse_rounded(values, problems)
        if spec.kind == "time":
            return self._times.clean(values, spec, problems)
        if spec.kind == "boolean":
            return values if all_match(values, CLEAN_BOOLEAN) else trimmed(values).replace(BOOLEAN_WORDS)
        return self._numbers.clean(values, spec, problems)

    def _clean_numbers(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        dtype = values.dtype
        if isinstance(dtype, pl.Decimal) and spec.kind in ("text", "time", "boolean"):
            return self._clean_strings(values.cast(pl.String), spec, problems)
        if spec.kind == "time":
            return self._times.clean_numbers(values, spec, problems)
        if dtype.is_float() and spec.kind in ("text", "integer"):
            exact_max = 2.0**53 if dtype == pl.Float64 else 2.0**24
            values = values.cast(pl.Float64)
            return refuse(values, values.is_finite() & (values.abs() >= exact_max), lost_digits, problems)
        return values
