"""Checks that events are in time order, and sorts those that are not."""

from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.engine.state import State
from tidegate.inputs.batch import Batch
from tidegate.inputs.frames import FrameOrigin
from tidegate.kernel.values.calendar import EARLIEST
from tidegate.kernel.values.wide import MISSING


class OutOfOrderError(Exception):
    pass


class OrderWatch:
    def __init__(self, state: State) -> None:
        self._state, self._latest = state, EARLIEST

    def check(self, batch: Batch) -> None:
        times = batch.frame[self._state.policy.event.time]
        is_on_one_clock = isinstance(times.dtype, pl.Datetime) and (
            times.dtype.time_zone or not self._state.zone.changes
        )
        if (
            is_on_one_clock
            and len(times) > 2
            and not times.null_count()
            and not batch.problems
            and times.is_sorted()
        ):
            batch = replace(batch, frame=batch.frame[[0, -1]])
        instants = self._state.instants(batch.frame)
        if (instants[1:] < instants[:-1]).any() or (len(instants) and instants[-1] == MISSING):
            # Rows that will be refused have no place in the order.
            instants = np.delete(instants, [problem.index for problem in batch.problems])
            instants = instants[instants != MISSING]
            if (instants[1:] < instants[:-1]).any():
                raise OutOfOrderError
        if len(instants):
            if instants[0] < self._latest:
                raise OutOfOrderError
            self._latest = instants[-1]


class TimeOrder:
    """All the batches as one, sorted by time and then by place in the input."""

    def __init__(self, state: State, batches: list[Batch]) -> None:
        self.batches = batches
        instants = np.concatenate([state.instants(batch.frame) for batch in batches])
        order = np.argsort(instants, kind="stable")
        self.places = np.empty_like(order)  # of each row of the input, among the sorted ones
        self.places[order] = np.arange(len(order))
        frame, first_row, problems = _joined([batch.frame for batch in batches])[order], 0, []
        for batch in batches:
            problems += [
                replace(each, index=int(self.places[first_row + each.index])) for each in batch.problems
            ]
            first_row += batch.frame.height
        self.whole = Batch(frame, problems, 1.0, FrameOrigin(frame))


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between frames becomes text, which the kernel reads as the same values."""
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            dtypes.setdefault(name, set()).add(dtype)
    mixed = [name for name, found in dtypes.items() if len(found) > 1]
    as_text = pl.selectors.by_name(mixed, require_all=False).cast(pl.String)
    return pl.concat([frame.with_columns(as_text) for frame in frames], how="diagonal")
