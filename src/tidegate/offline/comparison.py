"""Which decisions differ between two policies on the same events.

The other policy runs first and its answers wait in a temporary file, so only one engine is in memory.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from tidegate.errors import TidegateError
from tidegate.offline.backtesting import Decided
from tidegate.offline.report.layout import Layout
from tidegate.offline.report.maturity import Maturity
from tidegate.offline.report.tally import Outcomes, add_outcomes
from tidegate.offline.writing import FrameWriter

EXAMPLES_MAX = 25
_ANSWERS = pl.Schema({"row": pl.Int64(), "against_action": pl.String(), "against_rules": pl.List(pl.String)})


def save_answers(batches: Iterable[Decided], path: Path) -> None:
    with FrameWriter(path) as writer:
        writer.write(pl.DataFrame(schema=_ANSWERS))
        for decided in batches:
            columns = [decided.details["row"], decided.frame["action"], decided.frame["rules"]]
            writer.write(pl.DataFrame(dict(zip(_ANSWERS, columns, strict=True)), schema=_ANSWERS))


class Comparison:
    """Call `mark` for each frame of decisions, then `finish`, then read the totals."""

    def __init__(self, layout: Layout, other: Path, other_mildest: str, answers: Path) -> None:
        self.layout = layout
        self.other = other
        self._other_mildest = other_mildest
        self._file = pq.ParquetFile(answers)
        self._unread = self._file.iter_batches()
        self._read = pl.DataFrame(schema=_ANSWERS)
        self._maturity = Maturity()
        # Keyed by the other policy's action, then this one's.
        self.pairs: Counter[tuple[str, str]] = Counter()
        self._outcomes: defaultdict[str, Outcomes] = defaultdict(Outcomes)
        self.examples: list[dict[str, object]] = []

    def mark(self, frame: pl.DataFrame, details: pl.DataFrame) -> pl.DataFrame:
        """Adds `against_action`, `against_rules` and `flipped`: missing if the other refused the row."""
        theirs = self._answers_to(details["row"].cast(pl.Int64))
        if taken := [name for name in (*theirs.columns, "flipped") if name in frame]:
            raise TidegateError(f"A comparison adds a column {taken[0]!r}, so rename the policy's own.")
        marked = frame.hstack(theirs).with_columns(flipped=pl.col("action") != pl.col("against_action"))
        once = ~details["repeat"]
        self._count(marked.filter(once), details["row"].filter(once))
        return marked

    def finish(self) -> None:
        self._judge(self._maturity.finish())
        self._file.close()

    def _answers_to(self, rows: pl.Series) -> pl.DataFrame:
        last = rows[-1] if len(rows) else -1
        while self._read.is_empty() or self._read["row"][-1] < last:
            if (batch := next(self._unread, None)) is None:
                break
            self._read = self._read.vstack(pl.DataFrame(batch).cast(_ANSWERS))
        needed = int((self._read["row"] <= last).sum())
        answers, self._read = self._read[:needed], self._read[needed:]
        return rows.to_frame("row").join(answers, on="row", how="left", maintain_order="left").drop("row")

    def _count(self, marked: pl.DataFrame, rows: pl.Series) -> None:
        pairs = marked.select("against_action", "action").drop_nulls().group_by(pl.all()).len()
        self.pairs.update({(theirs, ours): events for theirs, ours, events in pairs.iter_rows()})
        if wanted := EXAMPLES_MAX - len(self.examples):
            shown = marked.select(
                "action",
                "rules",
                "against_action",
                "against_rules",
                event=pl.col(self.layout.id) if self.layout.id else rows + 1,
                time=pl.col(self.layout.time).dt.to_string("%Y-%m-%d %H:%M:%S"),
            )
            self.examples += shown.filter(marked["flipped"]).head(wanted).to_dicts()
        if self.layout.label:
            ours = pl.col("action") != self.layout.actions[0]
            theirs = pl.col("against_action") != self._other_mildest
            change = pl.when(ours & ~theirs).then(pl.lit("ours")).when(theirs & ~ours).then(pl.lit("theirs"))
            self._judge(self._maturity.add(self.layout.outcomes(marked, alone=change)))

    def _judge(self, frames: list[pl.DataFrame]) -> None:
        for due in frames:
            add_outcomes(self._outcomes, due.drop_nulls("alone"), "alone")

    @property
    def compared(self) -> int:
        return self.pairs.total()

    @property
    def flips(self) -> list[tuple[str, str, int]]:
        """The other policy's action, this one's, and how often; the commonest first."""
        flips = [(theirs, ours, events) for (theirs, ours), events in self.pairs.items() if theirs != ours]
        return sorted(flips, key=lambda flip: (-flip[2], flip))

    @property
    def flipped(self) -> int:
        return sum(events for _, _, events in self.flips)

    @property
    def only_ours(self) -> Outcomes:
        """Judged events on which this policy alerts and the other does not."""
        return self._outcomes["ours"]

    @property
    def only_theirs(self) -> Outcomes:
        return self._outcomes["theirs"]
