"""CSV and its relatives, read as columns of text.

Arrow reads a block in which each line is one full row. Any other block is split record by record.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tidegate.inputs.batch import UNSPLIT_COLUMN, Batch, Problem
from tidegate.inputs.cells import PADDING
from tidegate.inputs.columns import ColumnSpec, absent_column, find_name, routes
from tidegate.inputs.formulas import unguard, unguarded
from tidegate.inputs.layout import Layout, find_layout
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.records import Splitter
from tidegate.inputs.streams import Block, read_blocks

# Missing in any column. NA and None are not here: as text they are a country and a real answer.
_NULLS = ["", "NULL", "null", "NaN", "nan", "\\N", "<NA>"]

_Rows = tuple[dict[int, pa.Array], Sequence[int]]  # the cells by position, and each row's first line


@dataclass
class _LinesOrigin:
    name: str
    layout: Layout
    block: Block
    starts: Sequence[int]  # each row's first line in the block

    @property
    def separator(self) -> str:
        return self.layout.separator

    def row_number(self, index: int) -> int:
        return self.block.first_line + self.starts[index]

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.block.data.split(b"\n")

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        names = distinct_names(self.layout.names)
        rows: list[dict[str, object]] = []
        for index in indices:
            end = self.starts[index + 1] if index + 1 < len(self.starts) else self.block.line_count
            splitter = Splitter(b"\n".join([*self._lines[self.starts[index] : end], b""]), self.layout, True)
            record = next(iter(splitter))
            if record.fault is None:
                rows.append(dict(zip(names, map(unguarded, record.cells), strict=False)))
            else:
                text = "".join(splitter.lines[record.start : record.end]).removesuffix("\n")
                rows.append({**dict.fromkeys(names), UNSPLIT_COLUMN: text})
        return rows


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with its position added to each that is empty or repeated."""
    seen: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        seen[name if name and name not in seen else f"{name} (column {position})".strip()] = None
    return list(seen)


def column_names(path: Path, options: ReadOptions) -> list[str]:
    with closing(read_blocks(path, options.encoding)) as blocks:
        return [name for name in find_layout(next(blocks).data, options, []).names if name]


def read(path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]:
    layout, positions, unfinished = None, {}, None
    for block in read_blocks(path, options.encoding):
        if layout is None:
            layout = find_layout(block.data, options, specs)
            positions = _positions(layout.names, specs)
            block = _from_line(block, layout.lines_above)
        if unfinished is not None:
            block = replace(
                block,
                data=unfinished.data + block.data,
                first_line=unfinished.first_line,
                line_count=unfinished.line_count + block.line_count,
            )
        problems: list[Problem] = []
        wanted = sorted(set(positions.values()))
        regular, unfinished = _read_regular(block, layout, wanted), None
        if regular is not None:
            cells, starts = regular
        else:
            splitter = Splitter(block.data, layout, block.is_last)
            cells, starts = _read_irregular(splitter, wanted, problems)
            if splitter.finished < block.line_count:
                unfinished = _from_line(block, splitter.finished)
        frame, plain = _tidied({spec: cells[position] for spec, position in positions.items()})
        yield Batch(frame, problems, block.progress, _LinesOrigin(str(path), layout, block, starts), plain)


def _positions(names: list[str], specs: Sequence[ColumnSpec]) -> dict[ColumnSpec, int]:
    positions = {}
    for spec in specs:
        found = (find_name(route[0], names, specs) for route in routes(spec) if len(route) == 1)
        if name := next(filter(None, found), None):
            positions[spec] = names.index(name)
        elif not spec.optional:
            raise absent_column(spec, names)
    return positions


def _from_line(block: Block, skipped: int) -> Block:
    data = block.data.split(b"\n", skipped)[-1]
    return Block(data, block.first_line + skipped, block.line_count - skipped, block.progress, block.is_last)


def _read_regular(block: Block, layout: Layout, wanted: list[int]) -> _Rows | None:
    """None unless each line is empty or a full row that Arrow reads as `csv` would."""
    data = block.data
    if not wanted or not data or (b'"' in data and _has_odd_quotes(data, layout.separator)):
        return None
    spare = range(len(layout.names), layout.width)
    included = [str(position) for position in (*wanted, *spare)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(layout.width))), use_threads=False, block_size=len(data) + 1
            ),
            arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(included, pa.string()),
                include_columns=included,
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    starts: Sequence[int] = range(block.line_count)
    if len(table) != len(starts):
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        starts = np.flatnonzero(np.diff(ends, prepend=-1) > 1).tolist()
    if len(table) != len(starts) or any(table[str(extra)].null_count < len(table) for extra in spare):
        return None
    cells = {position: table[str(position)].combine_chunks() for position in wanted}
    return None if _may_hold_empty_row(list(cells.values())) else (cells, starts)


def _has_odd_quotes(data: bytes, separator: str) -> bool:
    """Whether a quoted cell is padded in front, or the block ends inside one."""
    if f'{separator} "'.encode() in data or b'  "' in data or b'\n "' in data or data.startswith(b' "'):
        return True
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :].decode()
    try:
        return len(list(csv.reader([last_line, "\n"], delimiter=separator))) != 2
    except csv.Error:
        return True


def _may_hold_empty_row(columns: list[pa.Array]) -> bool:
    if any(column.null_count == 0 and _byte_range(column)[0] > ord(" ") for column in columns):
        return False
    blank = pl.Series([True])
    for column in columns:
        blank &= pl.Series(column).str.strip_chars().fill_null("") == ""
        if not blank.any():
            return False
    return True


def _read_irregular(splitter: Splitter, wanted: list[int], problems: list[Problem]) -> _Rows:
    starts: list[int] = []
    columns: dict[int, list[str | None]] = {position: [] for position in wanted}
    for start, _, cells, fault in splitter:
        if fault is not None:
            problems.append(Problem(len(starts), None, fault))
        starts.append(start)
        for position, column in columns.items():
            column.append(None if fault or cells[position] in _NULLS else cells[position])
    # pa.array would import pandas, where that is installed, which takes longer than reading a small file.
    series = {position: pl.Series(column, dtype=pl.String) for position, column in columns.items()}
    oldest = pl.CompatLevel.oldest()
    return {position: values.to_arrow(compat_level=oldest) for position, values in series.items()}, starts


def _byte_range(column: pa.Array) -> tuple[int, int]:
    """The lowest and highest byte in a column, which tell at little cost what cannot be in it."""
    data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    return int(data.min(initial=255)), int(data.max(initial=0))


def _tidied(cells: dict[ColumnSpec, pa.Array]) -> tuple[pl.DataFrame, frozenset[str]]:
    """The columns without what saving as CSV adds to text, and the names of those that need no more."""
    columns, plain = [], set()
    for spec, column in cells.items():
        values = pl.Series(spec.name, column)
        lowest, highest = _byte_range(column)
        only_digits = lowest >= ord("0") and highest <= ord("9")
        bare_text = spec.kind == "text" and lowest > ord("+") and highest < 128
        if bare_text or (only_digits and spec.kind != "time"):
            plain.add(spec.name)
        elif spec.kind == "text":
            values = unguard(values.str.strip_chars(PADDING))
            values = values.set(values.is_in(_NULLS), None)
            if highest >= 128:
                values = values.str.normalize("NFC")
        columns.append(values)
    return pl.DataFrame(columns), frozenset(plain)
