"""One pass over event files that writes each decision and gathers what a report needs."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from tidegate.offline.backtesting import Decided
from tidegate.offline.comparison import Comparison, save_answers
from tidegate.offline.report.layout import Layout
from tidegate.offline.report.reading import Reading
from tidegate.offline.report.tally import Tally
from tidegate.offline.writing import FrameWriter
from tidegate.policy.policy import Policy


@dataclass(frozen=True)
class Findings:
    policy: Policy
    sources: list[str]
    tally: Tally
    comparison: Comparison | None
    rejected: int
    seconds: float


def new_tally(policy: Policy, layout: Layout) -> Tally:
    return Tally(layout, [rule.name for rule in policy.rules if rule.action != policy.actions[0]])


def examine(
    policy: Policy, reading: Reading, *, out: Path | None = None, against: Policy | None = None
) -> Findings:
    layout = Layout.of(policy)
    with tempfile.TemporaryDirectory(prefix="tidegate-") as scratch:
        answers = Path(scratch, "answers.parquet")
        if against:
            reading.stream(against, lambda batches: save_answers(batches, answers))

        def consume(batches: Iterator[Decided]) -> tuple[Tally, Comparison | None]:
            tally = new_tally(policy, layout)
            comparison = Comparison(layout, against.path, against.actions[0], answers) if against else None
            with FrameWriter(out) if out else nullcontext() as writer:
                for decided in batches:
                    frame, details = decided.frame, decided.details
                    tally.add(frame, details)
                    if comparison:
                        frame = comparison.mark(frame, details)
                    if writer:
                        writer.write(frame)
            tally.finish()
            if comparison:
                comparison.finish()
            return tally, comparison

        started = time.perf_counter()
        tally, comparison = reading.stream(policy, consume)
    return Findings(policy, reading.names, tally, comparison, reading.rejected, time.perf_counter() - started)
