"""How numbers are written, and the headline figures that the page and the terminal share."""

import math
from decimal import Decimal
from typing import NamedTuple

from tidegate.offline.report.tally import Tally, share

NOTHING = "–"


class Figure(NamedTuple):
    name: str
    value: str
    detail: str


def whole(number: float) -> str:
    return f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float | None) -> str:
    """Never rounds a rare thing to 0%, nor a near miss to 100%."""
    if fraction is None:
        return NOTHING
    margin = min(fraction, 1 - fraction) * 100
    digits = max(1, 1 - math.floor(math.log10(margin))) if 0 < margin < 1 else 1
    return f"{fraction:.{digits}%}"


def money(amount: Decimal) -> str:
    return f"{amount:,.2f}"


def headlines(tally: Tally) -> list[Figure]:
    figures = []
    if tally.has_outcomes:
        judged, alerted = tally.judged, tally.alerted
        positives, negatives = counted(judged.positives, "positive"), counted(judged.negatives, "negative")
        figures = [
            Figure("Caught", percent(tally.recall), f"{alerted.positives:,} of {positives}"),
            Figure(
                "Miss rate", percent(tally.miss_rate), f"{judged.positives - alerted.positives:,} got through"
            ),
            Figure(
                "False-alarm rate", percent(tally.false_alarm_rate), f"{alerted.negatives:,} of {negatives}"
            ),
            Figure(
                "Precision",
                percent(alerted.precision),
                f"{alerted.positives:,} of {counted(alerted.events, 'judged alert')}",
            ),
        ]
        if judged.money:
            at_stake = f"{percent(share(alerted.money, judged.money))} of {money(judged.money)} at stake"
            figures.append(Figure("Money caught", money(alerted.money), at_stake))
    else:
        alerts = f"{percent(share(tally.alerts, tally.events) or 0)} of {counted(tally.events, 'event')}"
        figures = [Figure("Alerts", whole(tally.alerts), alerts)]
    daily = NOTHING if tally.alerts_per_day is None else f"{tally.alerts_per_day:,.1f}"
    return [
        *figures,
        Figure("Alerts per day", daily, f"{tally.alerts:,} in {counted(len(tally.days), 'day')}"),
    ]


def caveats(tally: Tally) -> list[str]:
    """What the figures leave out."""
    label, notes = tally.layout.label, []
    if not label:
        notes.append("The policy names no label, so nothing says which decisions were right.")
    elif not tally.labels:
        notes.append(f"The events have no values for {label!r}, so nothing says which decisions were right.")
    else:
        if pending := tally.events - tally.judged.events:
            notes.append(
                f"Not judged, as the outcome was not yet due when the data ends: {counted(pending, 'event')}."
            )
        if tally.blank_labels:
            notes.append(
                f"Judged as negative, as the label is blank: {counted(tally.blank_labels, 'event')}."
            )
    if tally.repeats:
        notes.append(f"Not counted again, as the id is a repeat: {counted(tally.repeats, 'row')}.")
    notes += [
        f"Flagged {flag!r}: {counted(events, 'decision')}." for flag, events in sorted(tally.flags.items())
    ]
    return notes
