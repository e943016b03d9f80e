"""The geometry of the report's charts, in SVG units. Its size does not grow with the data."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from tidegate.offline.report.ranking import Curve

_BARS_MAX = 200
_DATE_LABELS_MAX = 8
_CURVE_POINTS_MAX = 400
_PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(day.weekday())).isoformat(),
    "month": lambda day: day.isoformat()[:7],
    "year": lambda day: day.isoformat()[:4],
    "century": lambda day: day.isoformat()[:2] + "00",
}


@dataclass(frozen=True)
class Plot:
    """The rectangle inside a chart's axes. Positions within it are fractions from the bottom left."""

    width: int
    height: int
    left: int = 56
    right: int = 20
    top: int = 12
    bottom: int = 44

    def x(self, fraction: float) -> float:
        return round(self.left + fraction * (self.width - self.left - self.right), 1)

    def y(self, fraction: float) -> float:
        return round(self.height - self.bottom - fraction * (self.height - self.top - self.bottom), 1)


@dataclass(frozen=True)
class Bar:
    period: str
    labelled: bool
    # Each action with its alerts per day, and the fractions of the plot's height between which it lies.
    parts: list[tuple[str, float, float, float]]


@dataclass(frozen=True)
class DailyChart:
    period: str
    bars: list[Bar]
    ticks: list[tuple[float, str]]


def daily_chart(days: Mapping[date, Counter[str]], actions: tuple[str, ...]) -> DailyChart:
    """A bar for each day that has events; over longer spans, for the mean day of each week or month."""
    period = next(name for name, start in _PERIODS.items() if len(set(map(start, days))) <= _BARS_MAX)
    groups: defaultdict[str, list[Counter[str]]] = defaultdict(list)
    for day in sorted(days):
        groups[_PERIODS[period](day)].append(days[day])
    means = {
        name: [sum(day[action] for day in group) / len(group) for action in actions]
        for name, group in groups.items()
    }
    ticks = _round_steps(max(map(sum, means.values()), default=0))
    every = math.ceil(len(means) / _DATE_LABELS_MAX)
    bars = []
    for place, (name, values) in enumerate(means.items()):
        edges = np.cumsum([0, *values]) / ticks[-1]
        parts = zip(actions, values, edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        bars.append(Bar(name, place % every == every // 2, [part for part in parts if part[1]]))
    return DailyChart(period, bars, [(tick / ticks[-1], f"{tick:,}") for tick in ticks])


def _round_steps(highest: float) -> list[int]:
    highest = max(highest, 1)
    unit = 10 ** max(math.floor(math.log10(highest / 4)), 0)
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 5 >= highest)
    return list(range(0, math.ceil(highest / step) * step + 1, step))


def curve_outline(curve: Curve, plot: Plot) -> str:
    """The points of a stepped line. The area under it is the average precision."""
    points = curve.at_recalls(np.linspace(0, 1, _CURVE_POINTS_MAX + 1)[1:].tolist())
    outline, reached = [], 0.0
    for recall, precision in points.select("recall", "precision").iter_rows():
        outline += [f"{plot.x(edge)},{plot.y(precision)}" for edge in (reached, recall)]
        reached = recall
    return " ".join(outline)
