"""Finds the separator and the header of delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec, fold_name, routes
from tidegate.inputs.formulas import unguarded
from tidegate.inputs.options import ReadOptions

SAMPLE_LINES = 200  # the header is among these
COLUMNS_MAX = 16_384
# The comma comes last, since it also stands inside numbers.
_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_NOT_A_NAME = re.compile(r"[-+(]?[0-9][-+0-9.,:/ TZEe)]*|")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    width: int  # cells in a row; those past the names are empty
    lines_above: int  # the header and what stands before it


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    last_line: int


def find_layout(data: bytes, options: ReadOptions, specs: Sequence[ColumnSpec]) -> Layout:
    lines = [line.decode() + "\n" for line in data.split(b"\n", SAMPLE_LINES)[:-1]]
    separators: Sequence[str] = _SEPARATORS
    lines_above = 0
    if lines and (stated := _SEPARATOR_LINE.fullmatch(lines[0])) and stated[1].isascii():
        separators, lines[0], lines_above = [stated[1]], "\n", 1
    if options.separator is not None:
        separators = [options.separator]
    tables = {separator: _rows(lines, separator) for separator in separators}
    if options.columns is not None:
        return _without_header(tables, list(options.columns), lines_above)
    if not any(tables.values()):
        raise EventError("The file is empty." if not data.strip() else "No header is found in the file.")
    return _with_header({separator: rows for separator, rows in tables.items() if rows}, specs)


def _rows(lines: list[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # an overlong cell, which is reported when its row is read
        for cells in reader:
            if "".join(cells).strip():
                rows.append(_Row([cell.strip() for cell in cells], reader.line_num))
    return rows


def _with_header(tables: dict[str, list[_Row]], specs: Sequence[ColumnSpec]) -> Layout:
    wanted = {fold_name(route[0]) for spec in specs for route in routes(spec) if len(route) == 1}

    def matches(row: _Row) -> int:
        return len(wanted.intersection(map(fold_name, islice(row.cells, COLUMNS_MAX)))) if wanted else 0

    def header_of(rows: list[_Row]) -> _Row:
        best = max(rows, key=lambda row: (matches(row), min(len(_filled(row.cells)), 2)))
        return best if matches(best) else _likely_header(rows)

    def fitness(separator: str) -> tuple[int, bool, int, int, bool]:
        header = headers[separator]
        width = len(header.cells)
        alike = sum(len(row.cells) == width for row in tables[separator])
        return matches(header), width > 1, alike, width, separator == ","

    headers = {separator: header_of(rows) for separator, rows in tables.items()}
    separator = max(tables, key=fitness)
    header = headers[separator]
    if not matches(header) and _name_count(header) * 2 <= sum(map(bool, header.cells)):
        raise EventError(
            f"The file seems to have no header. Name its {len(header.cells)} columns with --columns a,b,c."
        )
    body = [row for row in tables[separator] if row.last_line > header.last_line]
    return _layout(separator, [unguarded(name) for name in header.cells], body, header.last_line)


def _likely_header(rows: list[_Row]) -> _Row:
    """The first row that is about as rich in names as any, and as wide as the table under it."""
    usual_width = Counter(len(_filled(row.cells)) for row in rows).most_common(1)[0][0]
    wide = [row for row in rows if len(_filled(row.cells)) >= usual_width]
    most = max(map(_name_count, wide))
    return next(row for row in wide if _name_count(row) * 4 >= most * 3)


def _name_count(row: _Row) -> int:
    return len({cell for cell in row.cells if not _NOT_A_NAME.fullmatch(cell)})


def _without_header(tables: dict[str, list[_Row]], names: list[str], lines_above: int) -> Layout:
    def fitness(separator: str) -> tuple[int, int, bool]:
        widths = [len(row.cells) for row in tables[separator]]
        return widths.count(len(names)), sum(width > 1 for width in widths), separator == ","

    # Under a separator that is not in the file, every row fits one name.
    separator = max(tables, key=fitness if len(names) > 1 else lambda separator: fitness(separator)[1:])
    rows = tables[separator]
    if rows and list(map(fold_name, rows[0].cells)) == list(map(fold_name, names)):
        lines_above, rows = rows[0].last_line, rows[1:]
    layout = _layout(separator, names, rows, lines_above)
    if rows and not any(len(row.cells) in (layout.width, len(names)) for row in rows):
        raise EventError(f"--columns names {len(names)} columns, but the rows have {len(rows[0].cells)}.")
    return layout


def _layout(separator: str, names: list[str], body: list[_Row], lines_above: int) -> Layout:
    if len(names) > COLUMNS_MAX:
        raise EventError(f"The file has {len(names):,} columns, and the limit is {COLUMNS_MAX:,}.")
    width = len(names)
    # A separator that ends each row is harmless only as the file's habit: in a single row it
    # may mean that an unquoted comma has pushed the cells to the right.
    if body:
        usual, count = Counter(len(row.cells) for row in body).most_common(1)[0]
        filled = max(len(_filled(row.cells)) for row in body if len(row.cells) == usual)
        if len(_filled(names)) <= usual < width:
            names, width = names[:usual], usual
        elif filled <= width < usual and count >= 0.9 * len(body):
            width = usual
    return Layout(separator, names, width, lines_above)


def _filled(cells: list[str]) -> list[str]:
    """The cells up to the last one that is not empty."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
