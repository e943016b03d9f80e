"""Fits a policy's model on features from the kernel that will later feed it.

The split is by time: training events, then a gap in which their outcomes arrive, then held-out events.
The model that is written is the one that was measured.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from tidegate.errors import TidegateError
from tidegate.models.definition import numbered
from tidegate.models.model import Model
from tidegate.offline.backtesting import Decided
from tidegate.offline.report.figures import counted
from tidegate.offline.report.layout import Layout
from tidegate.offline.report.maturity import Maturity
from tidegate.offline.report.ranking import Curve, Ranking
from tidegate.offline.report.reading import Reading
from tidegate.policy.policy import Policy

_HELD_OUT_SHARE = 0.2
_CATEGORIES_MAX = 254
# Below this many rows, threads spend longer waiting for each other than they save.
_ROWS_FOR_THREADS = 200_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    first: datetime
    last: datetime
    events: int
    positives: int


@dataclass(frozen=True)
class Trained:
    file: Path
    previous: Path | None
    training: Period
    held_out: Period | None
    quality: Curve | None
    notes: list[str]


def previous_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.previous")


def train(
    policy: Policy,
    name: str,
    reading: Reading,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    trees: int = 200,
) -> Trained:
    """Trains on events in [since, until). The policy must have been loaded with `training=name`."""
    inputs, file = policy.models[name].inputs, policy.models[name].file
    if not policy.event.label:
        raise TidegateError("Training needs outcomes: name their column as `label` in the policy's [event].")
    if not inputs:
        raise TidegateError(f"Training needs to know what the model reads: list `inputs` in [models.{name}].")
    zone = policy.event.zone
    since_us, until_us = _microseconds(since, zone), _microseconds(until, zone)
    if since_us is not None and until_us is not None and since_us >= until_us:
        raise TidegateError("The training period is empty: --since must be earlier than --until.")

    rows = reading.stream(policy, lambda batches: _judged_rows(batches, policy, inputs, since_us))
    training, held_out = _split(rows, policy.event.label_delay_us, until_us)
    _require_both_outcomes(training, policy.event.label)
    examples = training["inputs"].struct.unnest()
    with reading.progress(f"Fitting {trees} trees"):
        model = _fit(examples, training["positive"], trees, reading.threads)
    ranking = Ranking()
    if not held_out.is_empty():
        ranking.add(pl.Series(model.predict(held_out["inputs"].struct.unnest())), held_out["positive"])

    previous = Path(shutil.copy2(file, previous_file(file))) if file.exists() else None
    model.save(file)
    held_out_period = None if held_out.is_empty() else _period(held_out, zone)
    return Trained(
        file, previous, _period(training, zone), held_out_period, ranking.curve(), _notes(examples)
    )


def _fit(inputs: pl.DataFrame, positive: pl.Series, trees: int, threads: int | None) -> Model:
    columns, categories = [], {}
    for place, column in enumerate(inputs):
        # scikit-learn would make a category of missing text, so it is handed numbers.
        if column.dtype == pl.String:
            categories[place] = numbered(_commonest(column))
            column = column.replace_strict(categories[place], default=None, return_dtype=pl.Float64)
        columns.append(column if column.count() else column.fill_null(0))
    # With rare positives, leaves that are not held back overshoot, and a few rows then ruin the ranking.
    classifier = HistGradientBoostingClassifier(
        max_iter=trees,
        learning_rate=0.05,
        max_depth=5,
        l2_regularization=5,
        max_features=0.5,
        early_stopping=False,
        categorical_features=[place in categories for place in range(inputs.width)],
        random_state=0,
    )
    with threadpool_limits(threads if inputs.height >= _ROWS_FOR_THREADS else 1, user_api="openmp"):
        classifier.fit(pl.DataFrame(columns).to_numpy(), positive.cast(pl.Int8).to_numpy())
    return Model(replace(Model.load(classifier, inputs.columns).definition, categories=categories))


def _commonest(texts: pl.Series) -> list[str]:
    counts = texts.drop_nulls().rename("text").value_counts().sort("count", "text", descending=[True, False])
    return sorted(counts["text"][:_CATEGORIES_MAX])


def _notes(inputs: pl.DataFrame) -> list[str]:
    notes = []
    for column in inputs:
        if not column.count():
            notes.append(f"{column.name} is always missing in training, so the model ignores it.")
        elif column.dtype == pl.String and (values := column.drop_nulls().n_unique()) > _CATEGORIES_MAX:
            notes.append(
                f"{column.name} has {values:,} values; only the {_CATEGORIES_MAX} commonest are told apart."
            )
    return notes


def _judged_rows(
    batches: Iterator[Decided], policy: Policy, inputs: tuple[str, ...], since_us: int | None
) -> pl.DataFrame:
    """One row for each event whose outcome was due when the data ends, in time order."""
    layout = replace(Layout.of(policy), amount=None)
    arrival = replace(layout, maturity_us=policy.event.label_delay_us)
    maturity, labels = Maturity(), 0
    due: list[pl.DataFrame] = []
    for decided in batches:
        frame = decided.frame.filter(~decided.details["repeat"])
        rows = layout.outcomes(frame, inputs=pl.struct(*(_input(frame[name], policy) for name in inputs)))
        rows = rows.with_columns(known_us=arrival.outcomes(frame)["due_us"])
        labels += int((~rows["blank"]).sum())
        due += maturity.add(rows if since_us is None else rows.filter(pl.col("time_us") >= since_us))
    if not labels:
        raise TidegateError(f"Training needs outcomes, and the events have no values for {layout.label!r}.")
    due = [rows for rows in due + maturity.finish() if not rows.is_empty()]
    if not due:
        raise TidegateError(
            "No event in the training period had its outcome due when the data ends. "
            "Give a longer history, or check label_delay and label_maturity."
        )
    return pl.concat(due).sort("time_us", maintain_order=True)


def _input(column: pl.Series, policy: Policy) -> pl.Series:
    # A text field comes back as integers if the file held it so, but it is a category all the same.
    field = policy.fields.get(column.name)
    if column.dtype == pl.String or (field and field.kind == "text"):
        return column.cast(pl.String)
    if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
        raise TidegateError(f"The input {column.name!r} must be a number, a boolean or text.")
    return column.cast(pl.Float64)


def _split(rows: pl.DataFrame, delay_us: int, until_us: int | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    if until_us is None:
        until_us = held_out_us = rows["time_us"][int(rows.height * (1 - _HELD_OUT_SHARE))]
    else:
        held_out_us = until_us + delay_us
    time = pl.col("time_us")
    return rows.filter(time < until_us, pl.col("known_us") <= held_out_us), rows.filter(time >= held_out_us)


def _require_both_outcomes(training: pl.DataFrame, label: str) -> None:
    if training.is_empty():
        raise TidegateError(
            "No events are left to train on before the held-out period and the gap of the label delay. "
            "Give a longer history, or move the end of training with --until."
        )
    if training["positive"].n_unique() < 2:
        raise TidegateError(
            f"Training needs both outcomes, but {label!r} is {training['positive'][0]:d} throughout "
            f"the training period's {counted(training.height, 'event')}."
        )


def _microseconds(moment: datetime | None, zone: tzinfo) -> int | None:
    if moment is None:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // timedelta(microseconds=1)


def _period(rows: pl.DataFrame, zone: tzinfo) -> Period:
    first, last = (
        (_EPOCH + timedelta(microseconds=rows["time_us"][end])).astimezone(zone) for end in (0, -1)
    )
    return Period(first, last, rows.height, int(rows["positive"].sum()))
