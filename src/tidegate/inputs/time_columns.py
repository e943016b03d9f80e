"""Columns of times in any spelling, turned into ISO text or epoch numbers.

A value is cut into its date and its time of day. Few of either are distinct, so the rules in `times`
run once for each distinct part, not once for each row.
"""

import re
from collections import Counter
from collections.abc import Callable

import polars as pl

from tidegate.inputs import times
from tidegate.inputs.batch import Problem
from tidegate.inputs.cells import all_match, refuse, refuse_rounded, trimmed
from tidegate.inputs.columns import ColumnSpec, shown
from tidegate.inputs.conventions import Convention, Rescan
from tidegate.inputs.options import ReadOptions

_SHORT_NUMBER = r"^-?[0-9]{1,8}(?:[.,][0-9]+)?$"
_SAMPLE_ROWS = 1000
# Polars and Python agree on these, so Polars may do the bulk.
_SHARED_DIRECTIVES = re.compile(r"(?:[^%]|%[YmdHMSb]|(?<=%S\.)%f)*")


class TimeCleaner:
    """Cleans the time columns of one source."""

    def __init__(self, specs: list[ColumnSpec], options: ReadOptions, rescan: Rescan) -> None:
        columns = [spec.name for spec in specs if spec.kind == "time" and spec.format is None]
        self._orders = Convention(options.date_order, columns, _votes, rescan)
        self._time_format = options.time_format
        self._counts_seconds: dict[str, bool] = {}

    def clean_numbers(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        """A typed number is a time since the epoch, unless the column's digits spell dates."""
        if spec.format is None and self._time_format is None:
            lowest = values.min()
            digits = len(f"{lowest:.0f}") if isinstance(lowest, int | float) else 0
            if digits not in (6, 8, 12, 14, 17) or not _spell_dates(_as_text(values.head(_SAMPLE_ROWS))):
                return values
        return self.clean(_as_text(values), spec, problems)

    def clean(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        time_format = spec.format or self._time_format
        if time_format is not None:
            return _formatted(refuse_rounded(trimmed(values), problems), time_format, problems)
        if all_match(values, times.CLEAN_TIME):
            return values
        values = refuse_rounded(trimmed(values), problems)
        if self._is_counter(values):
            # The point keeps eight digits from being taken for a date.
            return values.str.replace(r"^([0-9]{8})$", "${1}.0")
        days, clocks = parts(values)
        distinct = days.drop_nulls().unique()
        order = self._order(distinct)
        iso_days = _mapped(days, distinct, lambda day: _iso_day(day, order), problems)
        iso = iso_days + _iso_clocks(clocks)
        return iso.fill_null(values.clone().scatter(_refused(problems, spec.name), None))

    def _is_counter(self, values: pl.Series) -> bool:
        """Whether the column counts seconds from some start, as simulators and public data sets do."""
        if values.name not in self._counts_seconds:
            sample = values.drop_nulls().head(_SAMPLE_ROWS)
            if sample.is_empty():
                return False
            numbers = sample.cast(pl.Float64, strict=False).drop_nulls()
            self._counts_seconds[values.name] = (
                len(numbers) * 2 > len(sample)
                and bool((numbers < 10**7).any())
                and not _mostly(numbers.is_between(*times.SHEET_DAYS))
                and not _spell_dates(sample)
                and self._orders.known(values.name) is None
            )
        return self._counts_seconds[values.name]

    def _order(self, days: pl.Series) -> str | None:
        order = self._orders.observe(days)
        if order is None and any(_needs_order(day) for day in days.to_list()):
            orders = self._orders.candidates(days.name)
            return orders.pop() if len(orders) == 1 else None
        return order


def _as_text(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.strip_suffix(".0")


def _mostly(holds: pl.Series) -> bool:
    return holds.sum() >= 0.9 * len(holds)


def _spell_dates(values: pl.Series) -> bool:
    days = parts(values.drop_nulls())[0].to_list()
    orders = Counter(order for day in days for order in times.date_readings(day))
    return max(orders.values(), default=0) >= 0.9 * len(days)


def parts(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each value's date and time of day. Epoch numbers, which are all distinct, have a null date."""
    values = values.str.replace(times.COMPACT_TIME, "${1}T${2}").str.replace(r"^([0-9]{6,8})\.0$", "${1}")
    clocks = values.str.extract(times.CLOCK_PART, 0).fill_null("")
    days = values.str.strip_suffix(clocks)
    return days.set(days.str.contains(r"^[0-9]{9}|.{80}"), None).fill_null(""), clocks


def _needs_order(day: str) -> bool:
    return not day.isdigit() and len(set(times.date_readings(day).values())) > 1


def _votes(values: pl.Series) -> Counter[str]:
    days = parts(trimmed(values))[0].unique().to_list()
    readings = [times.date_readings(day) for day in days if not day.isdigit()]
    return Counter(order for reading in readings if len(reading) == 1 for order in reading if order)


def _iso_day(day: str, order: str | None) -> str | None:
    iso = times.iso_date(day, order)
    if iso is None and re.match(_SHORT_NUMBER, day):
        raise times.SpellingError(
            f"{shown(day)} is no date, and too small for a time since 1970. Give --time-format or the "
            f"field's format in the policy: {times.SPREADSHEET_DAYS} for a spreadsheet's day numbers, "
            "epoch_s or epoch_ms for a count, or a pattern such as %y%m%d"
        )
    return iso


def _iso_clocks(clocks: pl.Series) -> pl.Series:
    clean = clocks.str.contains(f"^(?:{times.ISO_CLOCK})?$")
    if clean.all():
        return clocks
    return clocks.zip_with(clean, _mapped(clocks, clocks.filter(~clean).unique(), times.iso_clock, []))


def _mapped(
    values: pl.Series, distinct: pl.Series, rule: Callable[[str], str | None], problems: list[Problem]
) -> pl.Series:
    """The rule's result for each value that is among `distinct`, and null for the rest."""
    results: list[str | None] = []
    causes: dict[str, str] = {}
    for text in distinct.to_list():
        try:
            results.append(rule(text))
        except times.SpellingError as error:
            results.append(None)
            causes[text] = str(error)
    if causes:
        refuse(values, values.is_in(list(causes)), causes.__getitem__, problems)
    return values.replace_strict(
        distinct, pl.Series(results, dtype=pl.String), default=None, return_dtype=pl.String
    )


def _refused(problems: list[Problem], column: str) -> pl.Series:
    return pl.Series([problem.index for problem in problems if problem.column == column], dtype=pl.UInt32)


def _formatted(values: pl.Series, time_format: str, problems: list[Problem]) -> pl.Series:
    typed = _formatted_in_bulk(values, time_format)
    if typed is not None and typed.null_count() == values.null_count():
        return typed
    iso = pl.repeat(None, len(values), dtype=pl.String, eager=True).alias(values.name)
    if typed is not None:
        iso = typed.dt.to_string("iso:strict")
    rest = values.filter(iso.is_null()).drop_nulls().unique()
    return iso.fill_null(
        _mapped(values, rest, lambda text: times.formatted_time(text, time_format), problems)
    )


def _formatted_in_bulk(values: pl.Series, time_format: str) -> pl.Series | None:
    """The values that Polars can read under the format, with nulls for the rest."""
    if unit_ns := times.EPOCH_UNITS_NS.get(time_format):
        counts = values.cast(pl.Int64, strict=False)
        limit = (2**63 - 1) // unit_ns
        return (counts.set(~counts.is_between(-limit, limit), None) * unit_ns).cast(pl.Datetime("ns", "UTC"))
    if "%M" not in time_format or "%H" not in time_format or not _SHARED_DIRECTIVES.fullmatch(time_format):
        return None
    typed = values.str.to_datetime(time_format.replace(".%f", "%.f"), time_unit="us", strict=False)
    return typed.set(typed.dt.year() < 1000, None)  # Polars takes a year of two digits for %Y
