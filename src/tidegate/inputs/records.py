"""Splits lines of delimited text one record at a time, for blocks that are not a regular table."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from tidegate.inputs.layout import Layout
from tidegate.inputs.streams import LINE_CHARACTERS_MAX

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
        lines = self.lines
        start = 0
        while start < len(lines) - 1:
            base = start
            reader = self._reader(map(lines.__getitem__, range(base, len(lines))))
            with suppress(csv.Error):
                for cells in reader:
                    end = base + reader.line_num
                    if end - start > 1:
                        if end == len(lines) and self._may_go_on(start):
                            self.finished = start
                            return
                        if end == len(lines) or not self._is_well_quoted(start, end):
                            break
                    if "".join(cells).strip():
                        yield Record(start, end, cells, _width_fault(cells, self._layout))
                    start = end
                else:
                    return
            # A stray quote must cost only its own row, so the lines that it took in are read singly.
            resume = max(start + 1, base + reader.line_num - 1)
            yield from filter(None, map(self._single, range(start, resume)))
            start = resume

    def _single(self, line: int) -> Record | None:
        try:
            cells, *rest = self._reader(iter([self.lines[line], "\n"]))
        except csv.Error:
            return Record(line, line + 1, [], f"a cell is longer than {csv.field_size_limit():,} characters")
        if not rest:
            return Record(line, line + 1, [], "a quote is opened and not closed; the row may be cut short")
        return (
            Record(line, line + 1, cells, _width_fault(cells, self._layout))
            if "".join(cells).strip()
            else None
        )

    def _may_go_on(self, start: int) -> bool:
        """Whether a record that is open at the end of the block may end in the next."""
        return not self._is_last and sum(map(len, self.lines[start:])) < LINE_CHARACTERS_MAX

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
