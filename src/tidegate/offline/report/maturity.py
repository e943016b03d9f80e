"""Holds back events until it is certain that their outcomes were due before the data ends."""

from itertools import pairwise

import polars as pl

# This many events, dated over a year after all the others, are taken for typing errors and not for the end.
_STRAYS_MAX = 16
_STRAY_GAP_US = 366 * 86_400 * 10**6


class Maturity:
    """Takes frames that have `time_us` and `due_us`, in any order. Keeps only the rows not yet due."""

    def __init__(self) -> None:
        self._latest_us: list[int] = []
        self._waiting: list[tuple[int, pl.DataFrame]] = []

    def add(self, frame: pl.DataFrame) -> list[pl.DataFrame]:
        """The rows, of this frame or earlier ones, that are now known to be due."""
        if frame.is_empty():
            return []
        latest = frame["time_us"].top_k(_STRAYS_MAX + 1).to_list()
        self._latest_us = sorted(self._latest_us + latest)[-_STRAYS_MAX - 1 :]
        self._hold(frame)
        return self._release(self._latest_us[0])

    def finish(self) -> list[pl.DataFrame]:
        """The remaining rows that were due. The others are dropped."""
        if not self._latest_us:
            return []
        before_gaps = [a for a, b in pairwise(self._latest_us) if b - a > _STRAY_GAP_US]
        due = self._release(min([*before_gaps, self._latest_us[-1]]))
        self._waiting.clear()
        return due

    def _hold(self, frame: pl.DataFrame) -> None:
        if not frame.is_empty():
            self._waiting.append((frame.select(pl.min("due_us")).item(), frame))

    def _release(self, now_us: int) -> list[pl.DataFrame]:
        ripe = [frame for first_us, frame in self._waiting if first_us <= now_us]
        self._waiting = [entry for entry in self._waiting if entry[0] > now_us]
        for frame in ripe:
            self._hold(frame.filter(pl.col("due_us") > now_us))
        return [frame.filter(pl.col("due_us") <= now_us) for frame in ripe]
