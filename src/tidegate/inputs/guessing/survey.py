"""Learns the columns of a file that has no policy yet.

A sample suggests each column's type. A pass over the whole file then checks it against every row.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch
from tidegate.inputs.cleaning import CLEAN_BOOLEAN
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.files import column_names, read_file, read_uncleaned
from tidegate.inputs.frames import LEFT_OUT
from tidegate.inputs.guessing.kinds import guess_spec, is_code
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.times import ISO_TIME

SCALE_MAX = 8
_SAMPLE_ROWS = 10_000
_NOISE_SHARE = 2.0**-50
_NOISE_FLOOR = 1e-14  # what a difference of small floats leaves
_READABLE = {
    "time": rf"^(?:{ISO_TIME}|-?[0-9]+(?:\.[0-9]+)?)$",
    "boolean": CLEAN_BOOLEAN,
}


@dataclass
class Column:
    spec: ColumnSpec
    sample: pl.Series = field(default_factory=pl.Series)  # cleaned values from all over the file
    missing: int = 0
    bad: int = 0
    first_fault: str | None = None
    scale: int = 0  # of a number: the digits after the point that it needs, or more than SCALE_MAX
    largest: float = 0.0
    is_binary: bool = True  # every value is a yes or a no
    is_unique: bool = False  # known only for a column that is named like an id


@dataclass
class Survey:
    columns: list[Column]
    rows: int = 0
    bad_rows: int = 0  # those that cannot be split into their columns
    first_fault: str | None = None


def survey(path: Path, options: ReadOptions) -> Survey:
    names = [name for name, count in Counter(column_names(path, options)).items() if count == 1]
    sample, optional, nested = _sample(path, names, options)
    guesses = [guess_spec(sample[name], options) for name in names if name not in nested]
    found = Survey([Column(replace(spec, optional=spec.name in optional)) for spec in guesses if spec])
    specs = [column.spec for column in found.columns]
    if not specs:
        raise EventError(f"{path}: The file has no column that a policy could use.")
    hashes: dict[str, list[pl.Series]] = {
        spec.name: []
        for spec in specs
        if spec.kind == "text" and is_code(spec.name) and not sample[spec.name].is_duplicated().any()
    }
    sampler = _Sampler()
    for batch in read_file(path, specs, replace(options, time_format=None)):
        frame = _measure(found, batch)
        sampler.add(frame)
        for name, parts in hashes.items():
            parts.append(frame[name].cast(pl.String).str.strip_suffix(".0").hash())
    for column in found.columns:
        column.sample = sampler.frame[column.spec.name].drop_nulls()
        if column.spec.name in hashes and not column.missing and not column.bad:
            column.is_unique = pl.concat(hashes[column.spec.name]).n_unique() == found.rows
    return found


class _Sampler:
    """Keeps rows spread evenly over a stream of unknown length."""

    def __init__(self) -> None:
        self.frame = pl.DataFrame()
        self._step = 1

    def add(self, frame: pl.DataFrame) -> None:
        frame = frame.gather_every(self._step)
        self.frame = pl.concat([self.frame, frame], how="vertical_relaxed") if self.frame.width else frame
        while len(self.frame) > _SAMPLE_ROWS:
            self.frame, self._step = self.frame.gather_every(2), self._step * 2


def _sample(
    path: Path, names: Sequence[str], options: ReadOptions
) -> tuple[pl.DataFrame, set[str], set[str]]:
    """Uncleaned rows, the fields that some events leave out, and those that hold lists or objects."""
    sampler = _Sampler()
    optional: set[str] = set()
    nested: set[str] = set()
    for batch in read_uncleaned(path, [ColumnSpec(name, "text") for name in names], options):
        sampler.add(_whole_rows(batch))
        for problem in batch.problems:
            if problem.column is not None:
                (optional if problem.cause == LEFT_OUT else nested).add(problem.column)
    return sampler.frame, optional, nested


def _whole_rows(batch: Batch) -> pl.DataFrame:
    ragged = [problem.index for problem in batch.problems if problem.column is None]
    return batch.frame.filter(~pl.int_range(pl.len()).is_in(ragged)) if ragged else batch.frame


def _measure(found: Survey, batch: Batch) -> pl.DataFrame:
    """Adds a batch to the survey, and returns its whole rows with each time as text or a number."""
    columns = {column.spec.name: column for column in found.columns}
    for problem in batch.problems:
        owner = found if problem.column is None else columns[problem.column]
        owner.first_fault = owner.first_fault or batch.describe(problem)
        if isinstance(owner, Column):
            owner.bad += 1
    frame = _whole_rows(batch)
    found.rows += len(frame)
    found.bad_rows += len(batch.frame) - len(frame)
    for values in frame:
        _measure_column(columns[values.name], values)
    return frame.with_columns(pl.selectors.temporal().dt.to_string("iso:strict"))


def _measure_column(column: Column, values: pl.Series) -> None:
    kind = column.spec.kind
    column.missing += values.null_count()
    if kind != "number":
        if kind in _READABLE and values.dtype == pl.String:
            column.bad += int((~values.str.contains(_READABLE[kind])).sum())
        if column.is_binary and kind != "boolean":
            column.is_binary = bool(values.cast(pl.String).str.contains(_READABLE["boolean"]).all())
        return
    numbers = values.cast(pl.Float64, strict=False)
    column.bad += numbers.null_count() - values.null_count() + int(numbers.is_infinite().sum())
    numbers = numbers.filter(numbers.is_finite())
    if numbers.is_empty():
        return
    column.is_binary = column.is_binary and bool(numbers.is_in([0.0, 1.0]).all())
    size = numbers.abs()
    column.largest = max(column.largest, float(size.to_numpy().max()))
    noise = (size * _NOISE_SHARE).clip(_NOISE_FLOOR)
    while column.scale <= SCALE_MAX and ((numbers.round(column.scale) - numbers).abs() > noise).any():
        column.scale += 1
