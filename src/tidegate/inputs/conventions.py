"""Settles, once for each column of a source, what its values leave open: decimal mark or date order."""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

Votes = Callable[[pl.Series], Mapping[str, int]]
Rescan = Callable[[], Iterable[pl.DataFrame]]


class Convention:
    """A column's own values decide. If none of them does, the other columns do, when they agree."""

    def __init__(self, stated: str | None, columns: list[str], votes: Votes, rescan: Rescan) -> None:
        self._stated = stated
        self._columns = columns
        self._votes = votes  # counts the values that can be read in only one way
        self._rescan = rescan
        self._settled: dict[str, str] = {}
        self._surveyed = False

    def known(self, column: str) -> str | None:
        return self._stated or self._settled.get(column)

    def settle(self, column: str, convention: str) -> None:
        self._settled[column] = convention

    def observe(self, values: pl.Series) -> str | None:
        """Takes the evidence in these values, unless their column is settled."""
        if self.known(values.name) is None and not self._surveyed:
            votes = self._votes(values)
            if any(votes.values()):
                self._settled[values.name] = max(votes, key=votes.__getitem__)
        return self.known(values.name)

    def candidates(self, column: str) -> set[str]:
        """What the whole source says for a column that has an ambiguous value; reads ahead to learn it."""
        if self.known(column) is None and not self._surveyed:
            for frame in self._rescan():
                for name in self._columns:
                    if frame.schema.get(name) in (pl.String, pl.Categorical, pl.Enum):
                        self.observe(frame[name].cast(pl.String))
                if column in self._settled:
                    break
            else:
                self._surveyed = True
        known = self.known(column)
        return set(self._settled.values()) if known is None else {known}
