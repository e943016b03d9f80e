from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from tidegate import Model, TidegateError, backtest
from tidegate.offline.report.reading import Reading
from tidegate.offline.training import train
from tidegate.policy.loading import load_policy

START = datetime(2026, 1, 1, tzinfo=UTC)
POLICY = """
[event]
id = "id"
time = "time"
label = "fraud"
label_delay = "2d"

[event.fields]
shop = "text"
amount = "decimal(2)"

[features]
night = "hour(time) < 6"
visits = "count(by=shop, window='1d')"

[models.risk]
file = "risk.json"
inputs = ["amount", "shop", "night", "visits"]

[[rules]]
name = "risky"
when = "risk > 0.5"
action = "block"
"""


def history(shops=("a", "b", "c", "咖啡")):
    """A hundred events a day for 32 days. Fraud is a large amount in the first shop, with some noise."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"shop": random.choice(shops, 3_200), "amount": random.integers(10_000, size=3_200) / 100}
    )
    return rows.with_columns(
        id=pl.int_range(pl.len()),
        time=pl.lit(START) + pl.duration(seconds=pl.int_range(pl.len()) * 864),
        fraud=(
            ((pl.col("shop") == shops[0]) & (pl.col("amount") > 60)) | pl.Series(random.random(3_200) < 0.01)
        ).cast(int),
    )


@pytest.fixture
def fit(tmp_path):
    def fit(events, policy=POLICY, threads=None, **period):
        (tmp_path / "policy.toml").write_text(policy)
        loaded = load_policy(tmp_path / "policy.toml", training="risk")
        return train(loaded, "risk", Reading(events, threads=threads), trees=30, **period)

    return fit


def test_the_split_leaves_a_gap_and_drops_outcomes_not_yet_due(fit):
    trained = fit(history())
    assert (trained.training.first, trained.training.last) == (START, START + timedelta(22))
    assert (trained.held_out.first, trained.held_out.events) == (START + timedelta(24), 600)
    assert trained.held_out.last == history()["time"].max() - timedelta(2)


def test_the_written_model_scores_as_it_was_measured(fit, tmp_path):
    trained = fit(history())
    period = pl.col("time").is_between(trained.held_out.first, trained.held_out.last)
    scored = backtest(tmp_path / "policy.toml", history()).filter(period)
    assert trained.quality.average_precision > 0.85
    assert trained.quality.average_precision == pytest.approx(
        average_precision_score(scored["fraud"], scored["risk"]), abs=2e-3
    )


def test_the_period_is_in_the_policys_time_zone_and_excludes_its_end(fit):
    policy = POLICY.replace("[event]", '[event]\ntimezone = "Asia/Shanghai"')
    trained = fit(history(), policy, since=datetime(2026, 1, 5, 8), until=datetime(2026, 1, 15, 8))
    assert (trained.training.first, trained.training.events) == (START + timedelta(4), 1_000)
    assert trained.held_out.first == START + timedelta(16)


def test_outcomes_after_the_training_period_do_not_reach_the_model(fit):
    until = START + timedelta(20)
    honest = fit(history(), until=until).file.read_bytes()
    inverted = history().with_columns(
        fraud=pl.when(pl.col("time") >= until).then(1 - pl.col("fraud")).otherwise("fraud")
    )
    assert fit(inverted, until=until).file.read_bytes() == honest


def test_an_outcome_that_arrives_after_the_split_is_not_trained_on(fit):
    late = pl.when(pl.col("id") < 100).then(pl.duration(days=25)).otherwise(pl.duration(days=0))
    events = history().with_columns(known=pl.col("time") + late)
    trained = fit(
        events, POLICY.replace('label_delay = "2d"', 'label_time = "known"'), until=START + timedelta(20)
    )
    assert trained.training.events == 1_900


def test_order_repeats_and_threads_change_nothing_and_the_earlier_model_is_kept(fit):
    first = fit(history(), threads=1)
    model = first.file.read_bytes()
    second = fit(pl.concat([history().reverse(), history().head(50)]), threads=2)
    assert first.previous is None
    assert second.file.read_bytes() == second.previous.read_bytes() == model


def test_all_the_data_can_be_trained_on(fit):
    trained = fit(history(), until=START + timedelta(100))
    assert (trained.training.events, trained.held_out, trained.quality) == (3_000, None, None)


def test_rare_categories_count_as_missing(fit, tmp_path):
    events = history(shops=("a",) * 150 + tuple(f"shop {n}" for n in range(400)))
    assert "254 commonest" in fit(events, POLICY.replace(', "visits"]', "]")).notes[0]
    probe = events.head(1).with_columns(amount=90.0)
    risk = [
        backtest(tmp_path / "policy.toml", probe.with_columns(shop=pl.lit(s, str)))["risk"][0]
        for s in ("a", "new", None)
    ]
    assert risk[0] > 0.5 > risk[1] == risk[2]


def test_a_text_field_saved_as_integers_is_still_a_category(fit, tmp_path):
    events = history(shops=(20, 10, 30, 40))
    assert set(Model.load(fit(events).file).categories[1]) == {"10", "20", "30", "40"}
    caught = backtest(tmp_path / "policy.toml", events.cast({"shop": str})).filter(action="block")
    assert set(caught["shop"]) == {"20"}


def test_an_input_that_is_always_missing_is_reported(fit):
    trained = fit(history().with_columns(shop=pl.lit(None, str)))
    assert [note.split()[0] for note in trained.notes] == ["shop", "visits"]


@pytest.mark.parametrize(
    ("events", "policy", "period", "message"),
    [
        (history(), POLICY.replace('label = "fraud"\nlabel_delay = "2d"', ""), {}, "name their column"),
        (history(), POLICY.replace('"visits"]', '"time"]'), {}, "input 'time'"),
        (history().drop("fraud"), POLICY, {}, "no values for 'fraud'"),
        (history().with_columns(fraud=0), POLICY, {}, "'fraud' is 0 throughout"),
        (history().head(150), POLICY, {}, "had its outcome due"),
        (history().head(400), POLICY, {}, "No events are left"),
        (history(), POLICY, {"since": START, "until": START}, "--since must be earlier"),
    ],
)
def test_what_cannot_be_trained_is_explained_and_writes_nothing(
    fit, tmp_path, events, policy, period, message
):
    with pytest.raises(TidegateError, match=message):
        fit(events, policy, **period)
    assert not (tmp_path / "risk.json").exists()
