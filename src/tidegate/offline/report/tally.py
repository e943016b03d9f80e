"""Adds up a backtest's decisions, a frame at a time.

An alert is a decision stricter than the mildest action. An event is judged once its outcome is due, and
then it is a positive if its label is 1.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import polars as pl

from tidegate.offline.report.layout import Layout
from tidegate.offline.report.maturity import Maturity
from tidegate.offline.report.ranking import Curve, Ranking


def share(part: float | Decimal, whole: float | Decimal) -> float | None:
    return float(part / whole) if whole else None  # type: ignore[operator]


@dataclass
class Outcomes:
    """A set of judged events, and the money in those that were positives."""

    events: int = 0
    positives: int = 0
    money: Decimal = Decimal(0)

    @property
    def negatives(self) -> int:
        return self.events - self.positives

    @property
    def precision(self) -> float | None:
        return share(self.positives, self.events)

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(
            self.events + other.events, self.positives + other.positives, self.money + other.money
        )


def add_outcomes(totals: defaultdict[str, Outcomes], judged: pl.DataFrame, by: str) -> None:
    sums = judged.group_by(by).agg(pl.len(), pl.sum("positive", "money"))
    for key, events, positives, money in sums.iter_rows():
        totals[key] += Outcomes(events, positives, Decimal(str(money)))


def _count_names(totals: Counter[str], lists: pl.Series) -> None:
    totals.update(dict(lists.filter(lists.list.len() > 0).explode().value_counts().iter_rows()))


class Tally:
    """Call `add` for each frame of decisions, then `finish`, then read the totals."""

    def __init__(self, layout: Layout, alerting_rules: Iterable[str] = ()) -> None:
        self.layout = layout
        self._alerting_rules = list(alerting_rules)
        self._maturity = Maturity()
        self.repeats = 0
        self.labels = 0
        self.blank_labels = 0
        self.days: defaultdict[date, Counter[str]] = defaultdict(Counter)
        self.actions: Counter[str] = Counter()
        self.flags: Counter[str] = Counter()
        self.hits: Counter[str] = Counter()
        self.unsure: Counter[str] = Counter()
        self.by_action: defaultdict[str, Outcomes] = defaultdict(Outcomes)
        self.by_rule: defaultdict[str, Outcomes] = defaultdict(Outcomes)
        self.by_sole_rule: defaultdict[str, Outcomes] = defaultdict(Outcomes)
        self.rankings: defaultdict[str, Ranking] = defaultdict(Ranking)

    def add(self, frame: pl.DataFrame, details: pl.DataFrame) -> None:
        if repeats := int(details["repeat"].sum()):
            self.repeats += repeats
            frame, details = frame.filter(~details["repeat"]), details.filter(~details["repeat"])
        day = pl.col(self.layout.time).dt.convert_time_zone(self.layout.timezone).dt.date()
        for when, action, events in frame.select(day=day, action="action").group_by(pl.all()).len().rows():
            self.days[when][action] += events
            self.actions[action] += events
        _count_names(self.hits, frame["rules"])
        _count_names(self.flags, frame["flags"])
        _count_names(self.unsure, details["unsure"])
        if self.layout.label and self.layout.label in frame:
            self.labels += frame[self.layout.label].count()
        if self.layout.label:
            for due in self._maturity.add(self._slim(frame)):
                self._judge(due)

    def finish(self) -> None:
        for due in self._maturity.finish():
            self._judge(due)

    def _slim(self, frame: pl.DataFrame) -> pl.DataFrame:
        # A row of class probabilities has no single ranking.
        scores = [name for name in self.layout.scores if name in frame and frame[name].dtype.is_numeric()]
        return self.layout.outcomes(frame, "action", "rules", **{f"score {n}": pl.col(n) for n in scores})

    def _judge(self, due: pl.DataFrame) -> None:
        self.blank_labels += int(due["blank"].sum())
        add_outcomes(self.by_action, due, "action")
        fired = due.filter(pl.col("rules").list.len() > 0).select("action", "rules", "positive", "money")
        add_outcomes(self.by_rule, fired.explode("rules"), "rules")
        alerts = fired.filter(pl.col("action") != self.layout.actions[0]).with_columns(
            pl.col("rules").list.filter(pl.element().is_in(self._alerting_rules))
        )
        add_outcomes(
            self.by_sole_rule, alerts.filter(pl.col("rules").list.len() == 1).explode("rules"), "rules"
        )
        for name in self.layout.scores:
            if f"score {name}" in due:
                self.rankings[name].add(due[f"score {name}"], due["positive"])

    def curves(self) -> dict[str, Curve]:
        return {name: curve for name, ranking in self.rankings.items() if (curve := ranking.curve())}

    @property
    def events(self) -> int:
        return self.actions.total()

    @property
    def alerts(self) -> int:
        return self.events - self.actions[self.layout.actions[0]]

    @property
    def alerts_per_day(self) -> float | None:
        """Over the days that have events."""
        return share(self.alerts, len(self.days))

    @property
    def has_outcomes(self) -> bool:
        return bool(self.labels and self.judged.events)

    @property
    def judged(self) -> Outcomes:
        return sum(self.by_action.values(), Outcomes())

    @property
    def alerted(self) -> Outcomes:
        return sum((self.by_action[action] for action in self.layout.actions[1:]), Outcomes())

    @property
    def recall(self) -> float | None:
        return share(self.alerted.positives, self.judged.positives)

    @property
    def miss_rate(self) -> float | None:
        return None if self.recall is None else 1 - self.recall

    @property
    def false_alarm_rate(self) -> float | None:
        return share(self.alerted.negatives, self.judged.negatives)
