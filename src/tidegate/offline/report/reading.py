"""Events as a command was given them: where they are, how to read them, and where bad rows go."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.options import ReadOptions
from tidegate.offline.backtesting import Decided, stream_backtest
from tidegate.offline.writing import RejectWriter
from tidegate.policy.policy import Policy

Result = TypeVar("Result")
# Given a step's description, shows it while it runs; the step reports the share of it that is done.
Progress = Callable[[str], AbstractContextManager[Callable[[float], None]]]


@contextmanager
def unseen(description: str) -> Iterator[Callable[[float], None]]:
    yield lambda done: None


@dataclass
class Reading:
    sources: pl.DataFrame | list[Path]
    options: ReadOptions = field(default_factory=ReadOptions)
    threads: int | None = None
    bad_rows: Path | None = None
    progress: Progress = unseen
    rejected: int = field(default=0, init=False)  # by the latest pass

    @property
    def names(self) -> list[str]:
        return [path.name for path in self.sources] if isinstance(self.sources, list) else []

    def stream(self, policy: Policy, consume: Callable[[Iterator[Decided]], Result]) -> Result:
        """Runs a backtest. `consume` is called afresh if the events turn out not to be in time order."""

        def attempt(batches: Iterator[Decided]) -> Result:
            with RejectWriter(self.bad_rows) if self.bad_rows else nullcontext() as rejects:
                result = consume(_watched(batches, rejects, advance))
                self.rejected = rejects.count if rejects else 0
                return result

        with self.progress(f"Deciding with {policy.path.name}") as advance, self._offering_to_skip():
            return stream_backtest(
                policy,
                self.sources,
                attempt,
                options=self.options,
                threads=self.threads,
                skip_bad=self.bad_rows is not None,
            )

    @contextmanager
    def _offering_to_skip(self) -> Iterator[None]:
        try:
            yield
        except EventError as error:
            paths = self.sources if isinstance(self.sources, list) else []
            is_row = str(error).startswith(tuple(f"{path}, row " for path in paths))
            # Where the message names an option, that option is the cure.
            if self.bad_rows or not is_row or " --" in str(error):
                raise
            raise type(error)(f"{error} To set such rows aside and go on, add --skip-bad FILE.") from error


def _watched(
    batches: Iterator[Decided], rejects: RejectWriter | None, advance: Callable[[float], None]
) -> Iterator[Decided]:
    for decided in batches:
        if rejects:
            for batch, problems in decided.rejected:
                rejects.write(batch, problems)
        yield decided
        advance(decided.progress)
