"""Hands a frame's columns to the kernel without copying them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tidegate.engine.memory import Tables, WordArray
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.language.pointers import Bytes, Words
from tidegate.kernel.stages import intake
from tidegate.kernel.stages.intake import Intake, Source, take_column
from tidegate.kernel.values import fields
from tidegate.kernel.values.calendar import DAY, LATEST
from tidegate.kernel.values.column import Column
from tidegate.kernel.values.fields import Field
from tidegate.policy.types import type_of

FieldFor = Callable[[Tables, ColumnSpec, Column, bool], Field]  # the last says whether to keep spellings

FIELD_KINDS = {
    "text": fields.TEXT,
    "integer": fields.EXACT,
    "decimal": fields.EXACT,
    "number": fields.NUMBER,
    "boolean": fields.BOOLEAN,
    "time": fields.TIME,
}
_FITS_A_WORD = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)


def _in_microseconds(times: pl.Series, tick: int) -> pl.Series:
    """Whatever is out of range stays so, where a cast would overflow."""
    far = 2 * LATEST // tick
    return times.to_physical().cast(pl.Int64).clip(-far, far) * tick


def _in_kernel_form(values: pl.Series, spec: ColumnSpec) -> tuple[int, pl.Series]:
    dtype = values.dtype
    if isinstance(dtype, _FITS_A_WORD):
        return intake.INTEGERS, values if dtype == pl.Int64 else values.cast(pl.Int64)
    if dtype == pl.Float64:
        return intake.FLOATS, values
    if dtype.is_float():
        # A short float stands for the decimal that it prints as; as a number it is taken as it is.
        return intake.FLOATS, (values.cast(pl.String) if spec.kind == "decimal" else values).cast(pl.Float64)
    if dtype == pl.Boolean:
        return intake.BOOLEANS, values
    if isinstance(dtype, pl.Datetime):
        form = intake.INSTANTS if dtype.time_zone else intake.CLOCK_TIMES
        return form, values if dtype.time_unit != "ms" else _in_microseconds(values, 1000)
    if dtype == pl.Date and spec.kind == "time":
        return intake.CLOCK_TIMES, _in_microseconds(values, DAY)
    if isinstance(dtype, pl.Decimal) and FIELD_KINDS[spec.kind] == fields.EXACT and dtype.scale <= spec.scale:
        return intake.DECIMALS, values
    return intake.STRING_VIEWS, values if dtype == pl.String else values.cast(pl.String)


class ColumnSource:
    """Keeps a column's buffers alive for as long as its Source is in use."""

    def __init__(self, frame: pl.DataFrame, spec: ColumnSpec) -> None:
        self._words = np.zeros(Source.words, np.int64)
        self.source = Source.to(self._words)
        values = frame.get_column(spec.name, default=None)
        if values is None or values.null_count() == len(values):
            return
        self.source.form, values = _in_kernel_form(values, spec)
        self._array = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        validity, content, *texts = (buffer.address if buffer else 0 for buffer in self._array.buffers())
        self._texts = np.array(texts, np.int64)
        self.source.offset, self.source.values = self._array.offset, Words(content)
        if self._array.null_count:
            self.source.validity = Bytes(validity)
        if self.source.form == intake.STRING_VIEWS:
            self.source.text_buffers = Words.to(self._texts)
        if isinstance(values.dtype, pl.Decimal):
            self.source.scale = values.dtype.scale
        if isinstance(values.dtype, pl.Datetime):
            self.source.scale = 9 if values.dtype.time_unit == "ns" else 6


def read_words(
    frame: pl.DataFrame, spec: ColumnSpec, field_for: FieldFor, *, keep: bool
) -> tuple[WordArray, WordArray]:
    """A whole column as the kernel holds it, a row of words for each value, and the status of each."""
    tables, count = Tables(), frame.height
    words, status = np.empty((count, type_of(spec).width), np.int64), np.zeros(count, np.int64)
    column = tables.record(Column, data=Words.to(words), width=words.shape[1])
    source = ColumnSource(frame, spec)
    field, first_row = field_for(tables, spec, column, keep), tables.words([0])
    job = tables.record(
        Intake, field=field, source=source.source, first_row=first_row, status=Words.to(status)
    )
    take_column(job, Words(0), 0, count)
    return words, status
