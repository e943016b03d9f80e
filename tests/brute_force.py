"""What each window function means, worked out afresh for every event and in exact arithmetic."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

SECOND = 10**6
YEAR = 365 * 86_400 * SECOND
BLOCK_EVENTS = 1024
_EARLIER_ONLY = ("lag", "since_last", "is_new")

# Expressions other than a field's name, as functions of an event and its label.
EXPRESSIONS = {
    "label": lambda event, label: label,
    "label == 1": lambda event, label: label == 1,
    "not label": lambda event, label: not label,
    "label and ok": lambda event, label: label and event["ok"],
    "cents * label": lambda event, label: None if event["cents"] is None else event["cents"] * label,
    "wild if label else 1": lambda event, label: event["wild"] if label else 1.0,
    "small > 0": lambda event, label: None if event["small"] is None else event["small"] > 0,
    "cents * small": lambda event, label: (
        None if None in (event["cents"], event["small"]) else event["cents"] * event["small"]
    ),
}


def _evaluate(expression, event, label):
    return EXPRESSIONS[expression](event, label) if expression in EXPRESSIONS else event[expression]


def key_of(parts, event):
    values = [event[part] for part in parts]
    return None if None in values else tuple(map(str, values))


@dataclass(frozen=True)
class Window:
    function: str
    x: str | None = None
    by: tuple[str, ...] = ()
    at: tuple[str, ...] = ()
    seconds: int = 0  # with neither this nor `events`, all history
    events: int = 0
    where: str | None = None
    delay: int = 0
    current: bool = True
    parameter: float | None = None  # q or n
    span: int = 0
    halflife: int = 0

    def __str__(self):
        named = {
            "by": self.by and f"({', '.join(self.by)})",
            "at": self.at and f"({', '.join(self.at)})",
            "window": f"'{self.seconds}s'" if self.seconds else self.events,
            "where": self.where,
            "delay": self.delay and f"'{self.delay}s'",
            "current": not self.current and "False",
            "span": self.span,
            "halflife": self.halflife and f"'{self.halflife}s'",
        }
        arguments = [str(part) for part in (self.x, self.parameter) if part is not None]
        arguments += [f"{name}={value}" for name, value in named.items() if value]
        return f"{self.function}({', '.join(arguments)})"


class History:
    """Events in order of arrival, with times in microseconds.

    `outcomes` maps an event's index to the (index, label) pairs that are delivered just before it.
    """

    def __init__(self, events, lateness_seconds, outcomes=None):
        self.events, self.outcomes = events, outcomes or {}
        self.times = [event["time"] for event in events]
        self.horizons, watermark = [], -math.inf
        for start in range(0, len(events), BLOCK_EVENTS):
            block = self.times[start : start + BLOCK_EVENTS]
            self.horizons += [watermark - lateness_seconds * SECOND] * len(block)
            watermark = max(watermark, statistics.median_low(block))
        self._deliveries = defaultdict(list)
        for before, delivered in sorted(self.outcomes.items()):
            for index, label in delivered:
                self._deliveries[index].append((before, label))
        self._groups = {}

    def is_late(self, index):
        return self.times[index] < self.horizons[index]

    def value(self, window, index):
        key = key_of(window.at or window.by, self.events[index])
        if key is None:
            return None
        is_current = bool(window.current or window.delay) and window.function not in _EARLIER_ONLY
        arrived = [each for each in self._group(window.by)[key] if each < index + is_current]
        if window.where:
            arrived = [each for each in arrived if self._read(window.where, each, index)]
        if window.function in ("first", "last") and not window.events:
            arrived = [each for each in arrived if self._read(window.x, each, index) is not None]
        if window.function == "ewma":
            return self._ewma(window, arrived)
        seen = self._seen(window, arrived, index)
        if window.function == "count":
            return len(seen)
        if window.function == "since_last":
            return Fraction(self.times[index] - self.times[seen[-1]], SECOND) if seen else None
        values = [self._read(window.x, each, index) for each in seen]
        if window.function == "lag":
            return values[-window.parameter] if len(values) >= window.parameter else None
        if window.function == "is_new":
            own = self._read(window.x, index, index)
            return None if own is None else own not in values
        return _statistic(window, [value for value in values if value is not None])

    def _group(self, by):
        if by not in self._groups:
            self._groups[by] = defaultdict(list)
            for index, event in enumerate(self.events):
                self._groups[by][key_of(by, event)].append(index)
        return self._groups[by]

    def _read(self, expression, index, now):
        labels = [label for before, label in self._deliveries.get(index, ()) if before <= now]
        return _evaluate(expression, self.events[index], labels[-1] if labels else 0)

    def _seen(self, window, arrived, index):
        """By time, then arrival. The horizon matters only to a late event."""
        times, delay = self.times, window.delay * SECOND
        end, horizon = times[index] - delay, self.horizons[index] - delay
        ordered = sorted(arrived, key=times.__getitem__)
        if window.seconds:
            start = max(end, horizon) - window.seconds * SECOND
            return [each for each in ordered if times[each] <= end and (times[each] > start or each == index)]
        size = window.events or {"last": 1, "since_last": 1, "lag": window.parameter}.get(window.function)
        if not size:
            is_folded_past = any(end < times[each] <= horizon for each in ordered if each != index)
            return [each for each in ordered if times[each] <= end and (each == index or not is_folded_past)]
        expired = set([each for each in ordered if times[each] <= horizon][:-size]) - {index}
        return [each for each in ordered if times[each] <= end and each not in expired][-size:]

    def _ewma(self, window, arrived):
        """In floats, since the weights are not rational. Its tests use values of one sign."""
        level = latest = earlier = None
        for each in arrived:
            time, value = self.times[each], self._read(window.x, each, each)
            if value is None:
                continue
            if window.halflife and level is not None and latest - time > YEAR and not self.is_late(each):
                level, latest = earlier
            if level is None or time > latest:
                earlier = level, latest
            if level is None:
                level, latest = float(value), time
                continue
            if window.span:
                kept, weight = (window.span - 1) / (window.span + 1), 2 / (window.span + 1)
            else:
                decay = -math.log(2) * max(time - latest, 0) / SECOND / window.halflife
                kept, weight = math.exp(decay), -math.expm1(decay)
            latest, level = max(latest, time), kept * level + weight * float(value)
        return level


def _total(values):
    numerators = defaultdict(int)
    for value in values:
        numerator, denominator = value.as_integer_ratio()
        numerators[denominator] += numerator
    return sum(Fraction(numerator, denominator) for denominator, numerator in numerators.items())


def _statistic(window, values):
    function = window.function
    if function == "sum":
        return _total(values)
    if function == "distinct":
        return len(set(values))
    if len(values) < (2 if function == "std" else 1):
        return None
    if function == "mean":
        return Fraction(_total(values), len(values))
    if function == "std":
        return float(statistics.stdev(values))  # exact until its last rounding
    if function == "quantile":
        ordered, place = sorted(values), Fraction(str(window.parameter)) * (len(values) - 1)
        low, high = Fraction(ordered[math.floor(place)]), Fraction(ordered[math.ceil(place)])
        return low + (high - low) * (place % 1)
    return {"lowest": min, "highest": max, "first": lambda v: v[0], "last": lambda v: v[-1]}[function](values)


def agrees(found, expected):
    """Floats within 1e-9 of the true value, and all else exactly."""
    if isinstance(found, float) and expected is not None:
        return abs(Fraction(found) - Fraction(expected)) <= abs(Fraction(expected)) / 10**9
    return found == expected
