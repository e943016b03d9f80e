"""Some rows of a source, with what is wrong with them and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

UNSPLIT_COLUMN = "rejected_text"  # holds the whole of a line that could not be split into its columns


@dataclass(frozen=True, slots=True)
class Problem:
    index: int  # of the row in its batch
    column: str | None  # None when the row as a whole is bad
    cause: str


class Origin(Protocol):
    """The rows of a batch as their source has them."""

    @property
    def name(self) -> str: ...

    @property
    def separator(self) -> str | None:
        """What divides the cells, if the source is delimited text."""

    def row_number(self, index: int) -> int: ...

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]: ...


@dataclass(slots=True)
class Batch:
    frame: pl.DataFrame
    problems: list[Problem]  # in row order; the bad values are null in the frame
    progress: float
    origin: Origin
    plain: frozenset[str] = frozenset()  # columns whose reader saw that they need no cleaning

    def describe(self, problem: Problem) -> str:
        column = "" if problem.column is None else f", column {problem.column!r}"
        row = self.origin.row_number(problem.index)
        return f"{self.origin.name}, row {row}{column}: {problem.cause.removesuffix('.')}."

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        """These rows with all of the source's columns, as they were before cleaning."""
        return self.origin.originals(indices)
