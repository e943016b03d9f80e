"""Splits lines of delimited text one record at a time, for blocks that are not a regular table."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tidegate.inputs.layout import Layout

if TYPE_CHECKING:
    from _csv import Reader


class Record(NamedTuple):
    start: int  # its first line, counted from 0
    end: int
    cells: list[str]
    fault: str | None


class Splitter:
    """Iterates over the records that are not empty. `finished` then says how many lines they cover."""

    def __init__(self, data: bytes, layout: Layout, is_last: bool) -> None:
        # The last item is an empty line, which only a cell with an open quote takes in.
        self.lines = [line + "\n" for line in data.decode().split("\n")]
        self.finished = len(self.lines) - 1
        self._layout = layout
        self._is_last = is_last

    def __iter__(self) -> Iterator[Record]:
        lines, layout = self.lines, self._layout
        start = 0
        while start < len(lines) - 1:
            base = start
            reader = self._reader(map(lines.__getitem__, range(base, len(lines))))
            fault = "a quote is opened and not closed; the row may be cut short"
            try:
                for cells in reader:
                    end = base + reader.line_num
                    if end - start > 1:
                        if end == len(lines) and not self._is_last:
                            self.finished = start
                            return
                        if end == len(lines) or not self._is_well_quoted(start, end):
                            break
                    if "".join(cells).strip():
                        yield Record(start, end, cells, _width_fault(cells, layout))
                    start = end
                else:
                    return
            except csv.Error:
                fault = f"a cell is longer than {csv.field_size_limit():,} characters, or its quote is open"
            # Only this line is bad: those that its open quote took in are read afresh.
            yield Record(start, start + 1, [], fault)
            start += 1

    def _reader(self, lines: Iterator[str], strict: bool = False) -> "Reader":
        return csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=strict)

    def _is_well_quoted(self, start: int, end: int) -> bool:
        try:
            next(self._reader(iter(self.lines[start:end]), strict=True))
        except csv.Error:
            return False
        return True


def _width_fault(cells: list[str], layout: Layout) -> str | None:
    expected = len(layout.names)
    if len(cells) == expected or (len(cells) == layout.width and not "".join(cells[expected:]).strip()):
        return None
    if len(cells) < expected:
        return f"the row has {len(cells)} of the {expected} columns; it may be cut short"
    return f"the row has {len(cells)} cells, not {expected}; a {layout.separator!r} in a value needs quotes"
