"""What each command prints when its work is done."""

from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.cli.terminal import heading, say, table
from tidegate.offline.comparison import Comparison
from tidegate.offline.report.figures import caveats, counted, headlines, percent, whole
from tidegate.offline.report.findings import Findings
from tidegate.offline.report.tally import share

if TYPE_CHECKING:  # These import scikit-learn, which a backtest should not wait for.
    from tidegate.offline.demo.tour import Tour
    from tidegate.offline.training import Period, Trained


def show_findings(findings: Findings) -> None:
    tally = findings.tally
    say(f"Decided {counted(tally.events, 'event')} in {findings.seconds:.2f} s.", "bold")
    table(
        (
            (a, whole(tally.actions[a]), percent(share(tally.actions[a], tally.events)))
            for a in tally.layout.actions
        ),
        "<>>",
    )
    say()
    ranked = [
        ("Average precision", f"{c.average_precision:.3f}", f"of {name}")
        for name, c in tally.curves().items()
    ]
    table([*headlines(tally), *ranked], "<><")
    if findings.policy.rules:
        say()
        _show_rules(findings)
    if findings.comparison:
        _show_comparison(findings.comparison, judged=tally.has_outcomes)
    if notes := caveats(tally):
        say()
        say("\n".join(notes), "dim")


def _show_rules(findings: Findings) -> None:
    tally = findings.tally
    header = ["Rule", "Action", "Hits", "Unsure", "Precision", "Caught alone"][
        : 6 if tally.has_outcomes else 4
    ]
    rows = [
        [
            rule.name,
            rule.action,
            whole(tally.hits[rule.name]),
            whole(tally.unsure[rule.name]),
            percent(tally.by_rule[rule.name].precision),
            whole(tally.by_sole_rule[rule.name].positives),
        ][: len(header)]
        for rule in findings.policy.rules
    ]
    table(rows, "<<>>>>"[: len(header)], header)


def _show_comparison(comparison: Comparison, *, judged: bool) -> None:
    decisions = counted(comparison.compared, "decision")
    heading(f"Against {comparison.other}, {comparison.flipped:,} of {decisions} flip.")
    if not comparison.flipped:
        return
    rows = [(theirs, ours, whole(events)) for theirs, ours, events in comparison.flips]
    table(rows, "<<>", ["The other policy", "This policy", "Events"])
    if judged:
        for who, only in (("this", comparison.only_ours), ("the other", comparison.only_theirs)):
            caught, wrong = counted(only.positives, "positive"), counted(only.negatives, "false alarm")
            say(f"  Only {who} policy raises {caught} and {wrong}.")


def show_rejected(rejected: int, file: Path | None) -> None:
    if file:
        say(f"Set {counted(rejected, 'bad row')} aside in {file}." if rejected else "No row was bad.")


def show_trained(trained: "Trained") -> None:
    periods = [("Trained on", trained.training), ("Held out", trained.held_out)]
    table(
        [_period_row(name, period) for name, period in periods if period],
        "<<<>>",
        ["", "From", "To", "Events", "Positives"],
    )
    if quality := trained.quality:
        heading(
            f"On held-out events: average precision {quality.average_precision:.3f} "
            f"(chance is {quality.base_rate:.3f}), ROC AUC {quality.roc_auc:.3f}."
        )
        rows = [
            (
                f"{point['threshold']:.4g}",
                *map(percent, (point["recall"], point["precision"], point["false_alarm_rate"])),
            )
            for point in quality.at_recalls([0.25, 0.5, 0.7, 0.9]).to_dicts()
        ]
        table(rows, "<>>>", ["Alert from a score of", "Caught", "Precision", "False-alarm rate"])
    else:
        heading("The model's quality is unknown: that needs held-out events of both outcomes.")
    say()
    for note in trained.notes:
        say(note)
    say(
        f"Wrote {trained.file}."
        + (f" The earlier model is now {trained.previous}." if trained.previous else "")
    )


def _period_row(name: str, period: "Period") -> list[str]:
    ends = [f"{end:%Y-%m-%d %H:%M}" for end in (period.first, period.last)]
    return [name, *ends, whole(period.events), whole(period.positives)]


def show_tour(tour: "Tour") -> None:
    payments, training, tally = tour.payments, tour.trained.training, tour.tally
    say(
        f"Simulated {payments.height:,} payments on {payments['card'].n_unique():,} cards, "
        f"{payments['fraud'].sum():,} of them fraud."
    )
    say(f"Trained a model on the first {training.events:,}.")
    heading(f"What it caught on {len(tally.days)} later days that the model never saw")
    rows = [
        (name, whole(frauds), whole(caught), percent(caught / frauds))
        for name, frauds, caught in tour.patterns
    ]
    table(rows, "<>>>", ["Kind of fraud", "Payments", "Caught", "Share"])
    say()
    table(headlines(tally), "<><")
    heading(
        f"How fast, with {len(tour.policy.features)} features, the model and {len(tour.policy.rules)} rules"
    )
    rate = payments.height / tour.backtest_seconds
    speeds = [
        (
            "One decision",
            f"{tour.latency_p50_us:,.1f} µs",
            f"the median; 99% within {tour.latency_p99_us:,.1f} µs",
        ),
        ("Backtest", f"{rate:,.0f}/s", f"{payments.height:,} payments in {tour.backtest_seconds:.2f} s"),
    ]
    table(speeds, "<><")
