"""Guesses the type of a column from its name and a sample of its values."""

import re
from dataclasses import replace
from itertools import product

import polars as pl

from tidegate.inputs import times
from tidegate.inputs.batch import Batch
from tidegate.inputs.cells import trimmed
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.frames import read_frame
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.time_columns import parts

_MOSTLY = 0.98  # a few bad cells do not make a column of numbers text
_CODE_WORDS = (
    r"\b(id|ids|uuid|guid|no|nr|key|code|ref|reference|number|zip|postcode|phone|mobile|mcc|bin|pan|iban)\b"
    r"|(customer|user|account|card|trans|transaction|order|merchant|terminal)id\b|号|码"
    r"|\b(account|acct|card|customer|client|user|merchant|terminal|device|sender|receiver|payer|payee)"
    r"( num)?$|\bcc num\b|(客户|用户|账户|商户|终端)$"
)
_COUNT_WORDS = r"\b(number|no) of\b"
TIME_WORDS = r"time|date|\b(ts|dt|day|datum|zeit|when|epoch|created|at)\b|时间|日期"
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_DATE_PIECES = {"dmy": ("%d", "%m", "{year}"), "mdy": ("%m", "%d", "{year}"), "ymd": ("{year}", "%m", "%d")}
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S%z", "%H:%M:%S %z")


def named(name: str, pattern: str) -> bool:
    """Whether the pattern is found in the name's words, in lower case and with a space between them."""
    return re.search(pattern, _WORD_BREAK.sub(" ", name).lower().strip()) is not None


def is_code(name: str) -> bool:
    return named(name, _CODE_WORDS) and not named(name, _COUNT_WORDS)


def guess_spec(sample: pl.Series, options: ReadOptions) -> ColumnSpec | None:
    """Text, number, boolean or time; None for a column that no field can hold."""
    name, dtype = sample.name, sample.dtype
    if isinstance(dtype, pl.Datetime | pl.Date):
        return ColumnSpec(name, "time")
    if isinstance(dtype, pl.Boolean):
        return ColumnSpec(name, "boolean")
    if not dtype.is_numeric() and dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return None
    values = trimmed(sample.cast(pl.String)).drop_nulls()
    if values.is_empty():
        return ColumnSpec(name, "time" if named(name, TIME_WORDS) else "text")
    if time_spec := _as_time(values, options):
        return time_spec
    if values.str.contains(r"(?i)^(?:true|false|yes|no|是|否)$").all():
        return ColumnSpec(name, "boolean")
    if not is_code(name) and not values.str.contains(r"^(?:0[0-9]+|\+?[0-9]{16,})$").any():
        batch = _cleaned(values, ColumnSpec(name, "number"), options)
        readable = batch.frame[name].cast(pl.Float64, strict=False).count() + len(batch.problems)
        if readable >= _MOSTLY * len(values):
            return ColumnSpec(name, "number")
    return ColumnSpec(name, "text")


def _cleaned(values: pl.Series, spec: ColumnSpec, options: ReadOptions) -> Batch:
    return read_frame(values.to_frame(), [spec], options)


def _as_time(values: pl.Series, options: ReadOptions) -> ColumnSpec | None:
    spec = ColumnSpec(values.name, "time")
    is_numeric = values.str.contains(r"^-?[0-9]+(?:[.,][0-9]+)?$").sum() >= _MOSTLY * len(values)
    if is_numeric and not named(spec.name, TIME_WORDS):
        return None
    if options.time_format and _fits(values, options.time_format):
        return replace(spec, format=options.time_format)
    days = parts(values)[0]
    distinct = days.unique().to_list()
    dates = [day for day in distinct if times.date_readings(day)]
    if days.is_in(dates).sum() < _MOSTLY * len(values):
        if not is_numeric:
            return None
        numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
        return (
            replace(spec, format=times.SPREADSHEET_DAYS)
            if numbers.is_between(*times.SHEET_DAYS).all()
            else spec
        )
    # A format lets the engine read a single event, which has no other rows to show the order.
    ordered = [day for day in dates if None not in times.date_readings(day)]
    formats = _fitting_formats(values, ordered[0], options) if ordered else []
    return replace(spec, format=formats[0]) if len(formats) == 1 else spec


def _fitting_formats(values: pl.Series, day: str, options: ReadOptions) -> list[str]:
    mark = re.sub(r"[0-9]", "", day)[:1]
    year = "%Y" if re.search(r"[0-9]{4}" if mark else r"[0-9]{8}", day) else "%y"
    clocks = ["", *map("".join, product((" ", "T", ", "), _CLOCKS))]
    formats = []
    for order in [options.date_order] if options.date_order else times.DATE_ORDERS:
        date_format = mark.join(_DATE_PIECES[order]).format(year=year)
        fitting = (clock for clock in clocks if _fits(values.head(20), date_format + clock, 0.5))
        clock = next(fitting, None)
        if clock is not None and _fits(values, date_format + clock, 1):
            formats.append(date_format + clock)
    return formats


def _fits(values: pl.Series, time_format: str, share: float = _MOSTLY) -> bool:
    batch = _cleaned(values, ColumnSpec(values.name, "time", format=time_format), ReadOptions())
    return len(values) - len(batch.problems) >= share * len(values)
