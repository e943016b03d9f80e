"""How well a score ranks events: precision and recall at each threshold, in bounded memory."""

from dataclasses import dataclass

import numpy as np
import polars as pl

# Scores that agree in their first 12 binary digits count as tied.
_DROPPED_BITS = 52 - 12


@dataclass(frozen=True)
class Curve:
    """`points` has a row for each threshold, highest first, about the events that score at least that."""

    points: pl.DataFrame
    average_precision: float
    roc_auc: float
    base_rate: float

    def at_recalls(self, recalls: list[float]) -> pl.DataFrame:
        """The highest threshold that reaches each recall."""
        places = np.searchsorted(self.points["recall"].to_numpy(), recalls)
        return self.points[np.unique(places.clip(max=self.points.height - 1))]


class Ranking:
    def __init__(self) -> None:
        self._bins: list[pl.DataFrame] = []

    def add(self, scores: pl.Series, positive: pl.Series) -> None:
        """An event without a score is left out."""
        known = pl.DataFrame({"threshold": scores.cast(pl.Float64), "positives": positive.cast(pl.Int64)})
        known = known.filter(pl.col("threshold").is_finite())
        score = known["threshold"].to_numpy() + 0.0  # Turns -0.0 into 0.0.
        # Probabilities crowd below 1, so there it is the distance to 1 that is rounded.
        near_one = (score > 0.5) & (score < 1)
        digits = np.where(near_one, 1 - score, score).view(np.int64) >> _DROPPED_BITS
        fresh = known.select(
            bin=pl.Series(digits * 2 + near_one),
            threshold="threshold",
            positives="positives",
            events=pl.lit(1, pl.Int64),
        )
        merged = pl.concat([*self._bins, fresh]).group_by("bin")
        self._bins = [merged.agg(pl.min("threshold"), pl.sum("positives", "events"))]

    def curve(self) -> Curve | None:
        """None unless both outcomes occur."""
        if not self._bins:
            return None
        bins = self._bins[0].sort("threshold", descending=True)
        caught, flagged = bins["positives"].to_numpy().cumsum(), bins["events"].to_numpy().cumsum()
        if not caught.size or caught[-1] in (0, flagged[-1]):
            return None
        precision, recall = caught / flagged, caught / caught[-1]
        false_alarm_rate = (flagged - caught) / (flagged[-1] - caught[-1])
        points = {
            "threshold": bins["threshold"],
            "flagged": flagged,
            "precision": precision,
            "recall": recall,
            "false_alarm_rate": false_alarm_rate,
        }
        return Curve(
            points=pl.DataFrame(points),
            average_precision=float(np.diff(recall, prepend=0) @ precision),
            roc_auc=float(np.trapezoid(np.append(0, recall), np.append(0, false_alarm_rate))),
            base_rate=float(precision[-1]),
        )
