"""A backtest is the live path, fed from history in time order."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tidegate.engine.batches import BatchRunner, thread_count
from tidegate.engine.refusals import problems_of, raise_first
from tidegate.engine.results import Results
from tidegate.engine.state import State
from tidegate.errors import EventError, TidegateError, suggestion
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.files import read_file
from tidegate.inputs.frames import read_frame
from tidegate.inputs.options import ReadOptions
from tidegate.kernel.values.status import MEMORY_REFUSALS, REPEAT
from tidegate.offline.ordering import OrderWatch, OutOfOrderError, TimeOrder
from tidegate.policy.loading import load_policy
from tidegate.policy.policy import Policy

Outcome = TypeVar("Outcome")
_DEFAULTS = ReadOptions()


@dataclass
class Decided:
    """Some consecutive rows of the input. Those that were set aside are in `rejected` and not in `frame`."""

    frame: pl.DataFrame
    rejected: list[tuple[Batch, list[Problem]]]
    progress: float
    _details: Callable[[], pl.DataFrame]

    @cached_property
    def details(self) -> pl.DataFrame:
        """For each row: its place in the input, whether it is a repeat, and the rules that were unsure."""
        return self._details()


def backtest(
    policy: str | os.PathLike[str] | Policy, events: Any, *, threads: int | None = None, **read_options: Any
) -> pl.DataFrame:
    """Decides a frame, a file or several files. Returns a row for each event, in the input's order."""

    known = [option.name for option in fields(ReadOptions)]
    for name in read_options.keys() - known:
        raise TidegateError(f"backtest has no option {name!r}.{suggestion(name, [*known, 'threads'])}")

    def gather(parts: Iterator[Decided]) -> pl.DataFrame:
        return pl.concat([part.frame for part in parts], how="diagonal_relaxed")

    return stream_backtest(
        load_policy(policy), events, gather, options=ReadOptions(**read_options), threads=threads
    )


def stream_backtest(
    policy: Policy,
    sources: Any,
    consume: Callable[[Iterator[Decided]], Outcome],
    *,
    options: ReadOptions = _DEFAULTS,
    threads: int | None = None,
    skip_bad: bool = False,
) -> Outcome:
    """Hands the results to `consume` as they come.

    If the events turn out not to be in time order, an exception passes through `consume`. They are then
    sorted in memory, and it is called again.
    """
    backtesting = _Backtesting(policy, sources, options, thread_count(threads), skip_bad)
    try:
        return consume(backtesting.streamed())
    except OutOfOrderError:
        pass
    return consume(backtesting.sorted())


def _paths(sources: Any) -> list[Path] | None:
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    are_paths = listed and all(isinstance(source, str | os.PathLike) for source in listed)
    return list(map(Path, listed)) if are_paths else None


class _Backtesting:
    def __init__(
        self, policy: Policy, sources: Any, options: ReadOptions, threads: int, skip_bad: bool
    ) -> None:
        self._policy, self._options, self._threads, self._skip_bad = policy, options, threads, skip_bad
        self._specs = list(policy.history_fields.values())
        self._paths = _paths(sources)
        self._frame = None if self._paths else read_frame(sources, self._specs, options)
        for path in self._paths or ():
            if not path.exists():
                raise EventError(f"{path} does not exist.")

    def _batches(self) -> Iterator[Batch]:
        if self._frame:
            yield self._frame
        paths = self._paths or []
        for index, path in enumerate(paths):
            for batch in read_file(path, self._specs, self._options):
                yield replace(batch, progress=(index + batch.progress) / len(paths))

    def streamed(self) -> Iterator[Decided]:
        state = State(self._policy, is_backtest=True)
        runner, watch, first_row = BatchRunner(state), OrderWatch(state), 0
        for batch in self._batches():
            watch.check(batch)
            results = runner.run(batch, self._threads, all_or_none=False)
            yield self._decided(state, batch, results, first_row)
            first_row += results.count

    def sorted(self) -> Iterator[Decided]:
        state = State(self._policy, is_backtest=True)
        order = TimeOrder(state, list(self._batches()))
        results = BatchRunner(state).run(order.whole, self._threads, all_or_none=False)
        frame, first_row = results.frame(), 0
        for batch in order.batches:
            places = order.places[first_row : first_row + batch.frame.height]
            yield self._decided(state, batch, results, first_row, (frame, places))
            first_row += batch.frame.height

    def _decided(
        self,
        state: State,
        batch: Batch,
        results: Results,
        first_row: int,
        shuffled: tuple[pl.DataFrame, Any] | None = None,
    ) -> Decided:
        """`shuffled` gives the results of the whole input, and where among them the batch's rows are."""
        status = results.status[shuffled[1]] if shuffled else results.status
        is_bad = status > REPEAT
        rejected, kept = [], None
        if is_bad.any():
            is_fatal = np.isin(status, MEMORY_REFUSALS) if self._skip_bad else is_bad
            raise_first(state, batch, status, is_fatal)
            problems = problems_of(state, batch, status, np.flatnonzero(is_bad).tolist())
            rejected, kept = [(batch, [problem for _, problem in problems])], np.flatnonzero(~is_bad)

        def own_rows(frame: pl.DataFrame) -> pl.DataFrame:
            return frame[shuffled[1]] if shuffled else frame

        def details() -> pl.DataFrame:
            rows = np.arange(first_row, first_row + len(status))
            unsure = own_rows(results.unsure_rules.alias("unsure").to_frame())
            whole = unsure.select(pl.Series("row", rows), pl.Series("repeat", status == REPEAT), "unsure")
            return whole if kept is None else whole[kept]

        frame = own_rows(shuffled[0] if shuffled else results.frame())
        return Decided(frame if kept is None else frame[kept], rejected, batch.progress, details)
