"""Ids, labels, bad input and limits, as a program that embeds the engine meets them."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from tests.policies import as_row, at, rule, values_of, write_policy
from tidegate import Engine, TidegateError, backtest
from tidegate.errors import ConflictError, EventError, MemoryLimitError, PolicyError, UnknownEventError

FIELDS = {"card": "text", "amount": "decimal(2)"}
FEATURES = {
    "n": "count(window='1d')",
    "spent": "sum(amount, by=card, window='1d')",
    "frauds": "sum(label, window='1d')",
}
BAD_VALUES = [
    ("amount", "ten"),
    ("amount", 1.005),
    ("amount", "1e30"),
    ("amount", float("inf")),
    ("amount", True),
    ("card", 1.5),
    ("card", "x" * 65_537),
    ("time", None),
    ("time", "2024-02-30"),
    ("time", float("nan")),
    ("id", None),
    ("id", ""),
]


def payment(id, **changes):
    return {"id": id, "time": at(0), "card": "c", "amount": 10} | changes


@pytest.fixture
def engine(tmp_path):
    with Engine(write_policy(tmp_path, FIELDS, FEATURES, rules=[rule("spent > 15")], id="id")) as engine:
        yield engine


def test_a_repeat_gets_its_first_answer_and_counts_once(engine):
    first, second = engine.decide(payment(1)), engine.decide(payment(2))
    assert (first.action, second.action) == ("allow", "block")
    assert engine.decide(payment("1", amount="10.00", time="2024-01-01T08:00+08:00", extra=1)) == first
    assert engine.decide(payment(3)).features["n"] == 3


@pytest.mark.parametrize("change", [{"amount": 10.01}, {"amount": None}, {"card": "d"}, {"time": at(1)}])
def test_an_id_with_other_values_is_a_conflict(engine, change):
    first = engine.decide(payment(1))
    with pytest.raises(ConflictError, match="already used"):
        engine.decide(payment(1, **change))
    assert engine.decide(payment(1)) == first
    assert engine.decide(payment(2)).features["n"] == 2


@pytest.mark.parametrize("style", ["rising", "gaps", "falling", "shuffled", "nearly rising", "uuid", "mixed"])
def test_ids_of_any_style_are_found_again(engine, style):
    random, count = Random(style), 5000
    ids = {
        "rising": range(count),
        "gaps": sorted(random.sample(range(-(2**40), 2**61), count)),
        "falling": range(count, 0, -1),
        "shuffled": random.sample(range(count), count),
        "nearly rising": sorted(range(count), key=lambda number: number + random.randrange(30)),
        "uuid": [UUID(int=random.getrandbits(128)) for _ in range(count)],
        "mixed": [random.choice([number, f"x{number}"]) for number in range(count)],
    }[style]
    engine.decide_many(pl.DataFrame([payment(str(id)) for id in ids[:3000]]))
    assert [engine.decide(payment(id)).features["n"] for id in ids] == list(range(1, count + 1))
    for id in random.sample(ids, 100):
        engine.label(id, 1)
    assert engine.decide(payment("new")).features["frauds"] == 100


def test_an_old_repeat_keeps_its_verdict_but_not_its_features(engine):
    engine.decide_many(
        pl.DataFrame([payment(0)]).drop("id").join(pl.DataFrame({"id": range(32_770)}), how="cross")
    )
    old, recent = engine.decide(payment(1)), engine.decide(payment(2))
    assert (old.action, old.rules, old.flags) == ("block", ["spent > 15"], ["features_forgotten"])
    assert set(old.features.values()) == {None}
    assert (recent.flags, recent.features["n"]) == ([], 3)


def test_ids_are_unique_within_a_kind(tmp_path):
    with Engine(write_policy(tmp_path, FIELDS, FEATURES, id="id", kind="type")) as engine:
        events = [payment(1, type="order"), payment(1, type="refund"), payment(2, type=None)]
        assert [engine.decide(event).features["n"] for event in events * 2] == [1, 2, 3] * 2
        with pytest.raises(EventError, match="Give the kind"):
            engine.label(1, 1)
        engine.label(1, 1, kind="refund")
        engine.label(2, 1)
        with pytest.raises(UnknownEventError):
            engine.label(2, 1, kind="order")
        assert engine.decide(payment(3, type="order")).features["frauds"] == 2


def test_the_latest_outcome_wins_and_no_decision_is_revised(engine):
    first, seen = engine.decide(payment(0)), []
    for id, label in enumerate([1, True, 0, np.int8(1), "0"], 1):
        engine.label(0, label)
        seen.append(engine.decide(payment(id)).features["frauds"])
    assert seen == [1, 1, 0, 1, 0]
    assert engine.decide(payment(0)) == first


@pytest.mark.parametrize(
    ("id", "label"), [(1, 2), (1, 0.5), (1, None), (1, "fraud"), (None, 1), (7, 1), ([], 1)]
)
def test_a_bad_label_changes_nothing(engine, id, label):
    engine.decide(payment(1))
    with pytest.raises(TidegateError):
        engine.label(id, label)
    assert engine.decide(payment(2)).features["frauds"] == 0


def test_labels_need_an_id(tmp_path):
    with Engine(write_policy(tmp_path)) as engine, pytest.raises(TidegateError, match="id"):
        engine.label(1, 1)


def test_a_live_event_cannot_bring_its_own_outcome(tmp_path):
    with Engine(write_policy(tmp_path, FIELDS, FEATURES, id="id", label="fraud", label_delay="0s")) as engine:
        engine.decide_many(pl.DataFrame([payment(1, fraud=1)]))
        engine.decide(payment(2, fraud=1))
        assert engine.decide(payment(3, time=at(9))).features["frauds"] == 0


@pytest.mark.parametrize(("name", "value"), BAD_VALUES, ids=lambda part: str(part)[:12])
def test_a_bad_value_names_its_field_and_changes_nothing(engine, name, value):
    bad = payment(1) | {name: value}
    with pytest.raises(EventError, match=name):
        engine.decide(bad)
    with pytest.raises(EventError, match=name):
        engine.decide_many(pl.DataFrame([bad]))
    assert engine.decide(payment(1, amount=7)).features == {"n": 1, "spent": 7, "frauds": 0}


@pytest.mark.parametrize("event", [None, "{}", 5, {}, payment(1, amount=[1]), payment(1, card="\ud800")])
def test_what_is_no_event_is_refused(engine, event):
    for call in (engine.decide, engine.decide_many):
        with pytest.raises(TidegateError):
            call(event)
    assert engine.decide(payment(1)).features["n"] == 1


@pytest.mark.parametrize("rows", [3, 40_000])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("last", [{"amount": "ten"}, {"id": 0}, {"id": 1}])
def test_one_bad_row_keeps_a_whole_frame_out(engine, rows, step, last):
    engine.decide(payment(0))
    good = pl.DataFrame({"id": range(1, rows)[::step]})
    good = good.with_columns(time=at(0), card=pl.lit("c"), amount=pl.lit("10"))
    bad = pl.DataFrame([payment(rows, amount="11") | last], good.schema)
    with pytest.raises(EventError, match=f"row {rows - 1:,}|row {rows - 1}"):
        engine.decide_many(pl.concat([good, bad]), threads=2)
    with pytest.raises(UnknownEventError):
        engine.label(1, 1)
    results = engine.decide_many(good.with_columns(amount=pl.lit("1")), threads=2)
    assert results["n"].to_list() == list(range(2, rows + 1))


def test_a_field_may_be_left_out_only_if_optional(tmp_path):
    with Engine(write_policy(tmp_path, FIELDS, FEATURES, optional=["card"])) as engine:
        with pytest.raises(EventError, match="amount"):
            engine.decide({"time": at(0), "card": "c", "amuont": 1})
        assert engine.decide({"time": at(0), "amount": 1}).features["spent"] is None
        assert engine.decide_many(pl.DataFrame({"time": [at(0)], "amount": 1}))["spent"][0] is None
        assert engine.decide({"time": at(0), "CARD ": "c", "amount": 2}).features["spent"] == 2
        assert engine.decide({"TIME": at(0), "card": "c", "Amount": 3}).features["spent"] == 5


@pytest.mark.parametrize("kind", ["text", "integer", "number", "decimal(2)", "boolean", "time"])
def test_empty_nan_and_null_are_missing(tmp_path, kind):
    events = [{"x": value} for value in (None, "", float("nan"), np.float32("nan"), Decimal("NaN"))]
    assert values_of(tmp_path, "x is None", {"x": kind}, events) == [True] * 5


def test_a_secret_is_required_but_never_shown(tmp_path):
    fields = FIELDS | {"cvv": '{ type = "integer", class = "secret" }'}
    policy = write_policy(tmp_path, fields, FEATURES, id="id")
    with Engine(policy) as engine:
        first = engine.decide(payment(1, cvv=987))
        assert engine.decide(payment(1, cvv=986)) == first  # not even a digest of it is kept
        assert "cvv" not in engine.decide_many(pl.DataFrame([payment(2, cvv=987)]))
        with pytest.raises(EventError, match="cvv"):
            engine.decide(payment(3))
        with pytest.raises(EventError) as refusal:
            engine.decide(payment(4, cvv="98x7", amount="ten"))
        assert "98x7" not in str(refusal.value)
    assert "cvv" not in backtest(policy, pl.DataFrame([payment(1, cvv=987)]))
    with pytest.raises(PolicyError, match="secret"):
        Engine(write_policy(tmp_path, fields, {"n": "count(by=cvv)"}))


def test_paths_and_formats(tmp_path):
    fields = {
        "amount": '{ type = "decimal(2)", path = "sum.value" }',
        "time": '{ type = "time", format = "%y%m%d" }',
    }
    policy = write_policy(tmp_path, fields, {"paid": "amount", "date": "day(time)"})
    events = [{"time": "930105", "sum": {"value": "7.5"}}, {"time": "930106", "sum": None}]
    expected = [(Decimal("7.50"), date(1993, 1, 5)), (None, date(1993, 1, 6))]
    with Engine(policy) as engine:
        assert [tuple(engine.decide(event).features.values()) for event in events] == expected
        assert engine.decide_many(pl.DataFrame(events)).select("paid", "date").rows() == expected
        with pytest.raises(EventError, match=r"amount|sum"):
            engine.decide({"time": "930105", "sum": {}})


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_hours_and_days_follow_the_time_zone(tmp_path, zone):
    features = {"hour": "hour(time)", "weekday": "weekday(time)", "day": "day(time)"}
    times = [at(second) for second in range(0, 366 * 86_400, 3 * 3600 + 601)]
    results = backtest(write_policy(tmp_path, {}, features, timezone=zone), pl.DataFrame({"time": times}))
    local = [time.astimezone(ZoneInfo(zone)) for time in times]
    assert results.select(*features).rows() == [(time.hour, time.weekday(), time.date()) for time in local]


@pytest.mark.parametrize("spell", [str, datetime.fromisoformat])
def test_times_when_the_clocks_change(tmp_path, spell):
    def gaps(*times, **settings):
        events = [{"time": spell(time)} for time in times]
        return values_of(tmp_path, "since_last()", {}, events, timezone="America/New_York", **settings)[1:]

    assert gaps("2024-03-10 01:59:59", "2024-03-10 03:00:00") == [1]
    assert gaps("2024-11-03 01:30-04:00", "2024-11-03 01:30-05:00") == [3600]
    assert gaps("2024-11-03 00:30", "2024-11-03 01:30", repeated_hour="earlier") == [3600]
    assert gaps("2024-11-03 00:30", "2024-11-03 01:30", repeated_hour="later") == [7200]
    with pytest.raises(EventError, match="happens twice"):
        gaps("2024-11-03 01:30")
    with pytest.raises(EventError, match="does not exist"):
        gaps("2024-03-10 02:30")


def test_the_memory_limit_refuses_new_keys_then_all_and_drops_nothing(tmp_path):
    policy = write_policy(tmp_path, FIELDS, {"spent": FEATURES["spent"]}, top='memory_limit = "8MB"', id="id")
    with Engine(policy) as engine:
        accepted = 0
        with pytest.raises(MemoryLimitError, match="8 MB is reached, so new keys"):
            while accepted < 10**6:
                engine.decide(payment(accepted, card=accepted))
                accepted += 1
        assert 8e6 <= engine.memory_bytes < 10e6
        with pytest.raises(MemoryLimitError, match="new keys"):
            engine.decide_many(pl.DataFrame([payment("a", card="0"), payment("b", card="new")]))
        spent = 10
        with pytest.raises(MemoryLimitError, match="all new events"):
            for id in range(accepted, 10**6):
                spent += 10
                assert engine.decide(payment(id, card=0)).features["spent"] == spent
        assert as_row(engine.decide(payment(id - 1, card=0)))["spent"] == spent - 10


def test_a_closed_engine_says_so_and_its_decisions_stay_readable(engine):
    decision = engine.decide(payment(1))
    engine.close()
    for call in (lambda: engine.decide(payment(2)), lambda: engine.label(1, 1), lambda: engine.memory_bytes):
        with pytest.raises(TidegateError, match="closed"):
            call()
    assert decision.features["spent"] == 10


@pytest.mark.parametrize(
    "zone",
    [
        UTC,
        ZoneInfo("Asia/Kolkata"),
        ZoneInfo("America/New_York"),
        timezone(-timedelta(seconds=90, microseconds=7)),
    ],
)
def test_a_datetime_in_any_zone_is_its_instant(tmp_path, zone):
    policy = tmp_path / "policy.toml"
    policy.write_text('[event]\ntime = "t"\ntimezone = "Asia/Shanghai"\n[features]\nseen = "t"\n')
    for fold in (0, 1):
        moment = datetime(2024, 11, 3, 1, 30, 5, 123456, zone, fold=fold)
        assert Engine(policy).decide({"t": moment}).features["seen"].astimezone(UTC) == moment.astimezone(UTC)
