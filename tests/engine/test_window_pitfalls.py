"""Ways in which windows commonly go wrong."""

import statistics
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from tests.policies import as_row, at, rule, values_of, write_policy
from tidegate import Engine, backtest
from tidegate.errors import PolicyError

PLACES = {"card": "text", "lat": "number", "lon": "number"}


def over(folder, expression, values, kind="number"):
    return values_of(folder, expression, {"x": kind}, [{"x": value} for value in values])


def counts(folder, seconds, expression="count(window='1m')", **settings):
    return values_of(folder, expression, {}, [{"time": at(second)} for second in seconds], **settings)


def test_a_large_value_leaves_no_residue(tmp_path):
    found = over(tmp_path, "std(x, window=5)", [9.54e8, 0.6225, None, 0, 1.14, 0])[-1]
    assert found == pytest.approx(statistics.stdev([0.6225, 0, 1.14, 0]), rel=1e-12)
    assert round(found, 3) == 0.551


@pytest.mark.parametrize("function", ["sum", "mean", "std"])
def test_zeros_are_exactly_zero(tmp_path, function):
    assert over(tmp_path, f"{function}(x, window=5)", [1, 1e-7] + [0] * 8)[-3:] == [0, 0, 0]


@pytest.mark.parametrize("kind", ["number", "integer", "decimal(2)"])
def test_equal_values_have_no_spread(tmp_path, kind):
    values = [1_999_876_543, 2_100_000_001, 2_345_678_901] + [2_820_376_000] * 3
    assert over(tmp_path, "std(x, window=3)", values, kind)[-1] == 0


@pytest.mark.parametrize(("kind", "step"), [("integer", 1), ("decimal(8)", Decimal("1e-8"))])
def test_close_exact_values_keep_their_spread(tmp_path, kind, step):
    values = [(10**17 + offset) * step for offset in (1, 2, 3)]
    assert over(tmp_path, "std(x, window=3)", values, kind)[-1] == pytest.approx(float(step), rel=1e-9, abs=0)


@pytest.mark.parametrize("size", [1e150, 1e-150])
def test_a_spread_at_the_ends_of_its_range(tmp_path, size):
    found = over(tmp_path, "std(x, window=3)", [size, 2 * size, 3 * size, 1, 2, 3])
    assert (found[2], found[5]) == pytest.approx((size, 1), rel=1e-9, abs=0)


@pytest.mark.parametrize(("function", "expected"), [("sum", 6), ("std", 1)])
def test_a_window_of_floats_recovers_from_overflow(tmp_path, function, expected):
    found = over(tmp_path, f"{function}(x, window=3)", [1.7e308, 1.7e308, 1, 2, 3])
    assert (found[2], found[4]) == (None, expected)


def test_a_thousand_dimes_make_a_hundred(tmp_path):
    assert over(tmp_path, "sum(x, window='1d') >= 100", [0.10] * 1001, "decimal(2)").index(True) == 999


def test_a_price_at_its_limit_is_not_above_it(tmp_path):
    assert over(tmp_path, "x > 10.00 * 1.1", [11.00, 11.01], "decimal(2)") == [False, True]
    assert over(tmp_path, "11.00 < x * 1.1", [10.00, 10.01], "decimal(2)") == [False, True]


def test_at_reads_the_senders_inflow(tmp_path):
    fields = {"sender": "text", "receiver": "text", "amount": "decimal(2)"}
    events = [dict(zip(fields, each, strict=True)) for each in [("A", "B", 9000), ("B", "C", 8900)]]
    assert values_of(tmp_path, "sum(amount, by=receiver, at=sender, window='1d')", fields, events) == [
        0,
        9000,
    ]


@pytest.mark.parametrize("window", ["", ", window='1h'", ", window=3"])
def test_a_distance_to_this_very_event_is_refused(tmp_path, window):
    source = f"distance_km(lat, lon, last(lat, by=card{window}), last(lon, by=card{window}))"
    with pytest.raises(PolicyError, match="Use lag"):
        Engine(write_policy(tmp_path, PLACES, {"km": source}))


def test_two_swipes_in_one_second_are_impossible_travel(tmp_path):
    features = {"km": "distance_km(lat, lon, lag(lat, 1, by=card), lag(lon, 1, by=card))"}
    travel = rule("km > 900 * since_last(by=card) / 3600")
    with Engine(write_policy(tmp_path, PLACES, features, rules=[travel])) as engine:
        swipes = [{"time": at(0), "card": "c", "lat": 51.5, "lon": lon} for lon in (0, 30)]
        assert [engine.decide(swipe).action for swipe in swipes] == ["allow", "block"]


def test_first_events_and_ties_are_the_same_live_and_in_a_backtest(tmp_path):
    features = {"n": "count(by=k, window='1s')", "gap": "since_last(by=k)", "before": "lag(x, 1, by=k)"}
    policy = write_policy(tmp_path, {"k": "text", "x": "integer"}, features)
    events = [{"time": at(second), "k": "a", "x": x} for x, second in enumerate([0, 0, 1])]
    with Engine(policy) as engine:
        live = [tuple(engine.decide(event).features.values()) for event in events]
    assert live == [(1, None, None), (2, 0, 0), (1, 1, 1)]
    assert backtest(policy, pl.DataFrame(events)).select(*features).rows() == live


def test_an_older_event_does_not_see_later_ones(tmp_path):
    assert counts(tmp_path, [10, 20, 30, 15, 31]) == [1, 2, 3, 2, 5]


def test_a_window_is_open_at_its_start_and_closed_at_its_end(tmp_path):
    assert counts(tmp_path, [0, 59.999999, 60]) == [1, 2, 2]
    assert counts(tmp_path, [0, 9.999999, 10, 70], "count(window='1m', delay='10s')") == [0, 0, 1, 2]


def test_an_event_from_2099_expires_nothing_and_makes_nobody_late(tmp_path):
    times = [at(second) for second in range(3000)]
    times[1500] = datetime(2099, 1, 1, tzinfo=UTC)
    with Engine(write_policy(tmp_path, {}, {"n": "count(window='1h')"}, lateness="1s")) as engine:
        results = engine.decide_many(pl.DataFrame({"time": times}))
    assert results["n"].to_list() == [*range(1, 1501), 1, *range(1501, 3000)]
    assert results["flags"].list.len().sum() == 0


def test_a_late_event_is_flagged_and_counted(tmp_path):
    with Engine(write_policy(tmp_path, {}, {"n": "count(window='1d')"}, lateness="10s")) as engine:
        engine.decide_many(pl.DataFrame({"time": [at(100)] * 1024}))
        rows = [as_row(engine.decide({"time": at(second)})) for second in (90, 89, 100)]
    assert [(row["n"], row["flags"]) for row in rows] == [(1, []), (1, ["late"]), (1027, [])]


@pytest.mark.parametrize(
    "expression",
    [
        "sum(x, by=key, window='1m')",
        "distinct(x, by=(key, x), window='1m')",
        "quantile(x, 0.5, by=key, window='1m')",
        "first(key, by=key, window='1m')",
        "mean(label, by=key, window='1m')",
    ],
)
def test_silent_keys_give_their_memory_back(tmp_path, expression):
    policy = write_policy(tmp_path, {"key": "text", "x": "integer"}, {"value": expression}, lateness="1m")
    used = []
    with Engine(policy) as engine:
        for start in range(0, 400_000, 20_000):
            frame = pl.select(x=pl.int_range(start, start + 20_000)).with_columns(
                time=pl.col("x") + 1_700_000_000, key=pl.format("a key that is long, {}", pl.col("x") // 4)
            )
            engine.decide_many(frame, threads=1)
            used.append(engine.memory_bytes)
    assert max(used[10:]) < 1.25 * max(used[:10])


def test_a_silent_key_has_an_empty_window(tmp_path):
    features = {
        name: f"{name}(x, window='1m', current=False)" for name in ("sum", "distinct", "mean", "last")
    }
    with Engine(write_policy(tmp_path, {"x": "integer"}, features)) as engine:
        decisions = [engine.decide({"time": at(second), "x": 5}) for second in (0, 1, 61)]
    assert decisions[-1].features == {"sum": 0, "distinct": 0, "mean": None, "last": None}


def test_a_million_events_in_one_window_are_exact(tmp_path):
    names = ("sum", "mean", "std", "lowest", "highest", "distinct")
    features = {name: f"{name}(x, window='1000s')" for name in names} | {"count": "count(window='1000s')"}
    values = np.random.default_rng(0).integers(0, 10**6, 1_100_000)
    frame = pl.DataFrame({"time": 1_700_000_000_000 + np.arange(len(values)), "x": values})
    last = backtest(write_policy(tmp_path, {"x": "integer"}, features), frame, threads=1).row(-1, named=True)
    held = values[-(10**6) :]
    expected = [
        held.sum(),
        held.mean(),
        held.std(ddof=1),
        held.min(),
        held.max(),
        len(np.unique(held)),
        10**6,
    ]
    assert [last[name] for name in features] == pytest.approx(expected, rel=1e-13)


def test_later_outcomes_and_list_entries_are_invisible(tmp_path):
    (tmp_path / "stolen.csv").write_text("card,since\nc,2024-01-01 00:00:10\n")
    features = {"frauds": "sum(label, by=card, window='1d')", "listed": "card in stolen"}
    lists = '[lists]\nstolen = { file = "stolen.csv", valid_from = "since" }'
    policy = write_policy(tmp_path, {"card": "text"}, features, more=lists, label="fraud", label_delay="10s")
    frame = pl.DataFrame({"time": [at(0), at(9.999999), at(10)], "card": "c", "fraud": [1, 0, 0]})
    assert backtest(policy, frame).select(*features).rows() == [(0, False), (0, False), (1, True)]


def test_milliseconds_in_one_file_and_microseconds_in_the_next(tmp_path):
    (tmp_path / "a.csv").write_text("time\n1704067200000\n")
    (tmp_path / "b.csv").write_text("time\n1704067201000000\n")
    policy = write_policy(tmp_path, {}, {"gap": "since_last()"})
    results = backtest(policy, [tmp_path / "a.csv", tmp_path / "b.csv"])
    assert results.select("time", "gap").rows() == [(at(0), None), (at(1), 1)]


def test_keys_lose_no_digit(tmp_path):
    keys = [17850, "17850", 17850.0, "17850.0", "017850", "0017850", "17850.00"]
    keys += [6222020200112233445, "6222020200112233445", "6222020200112233446"]
    keys += [9999999999999999998, "9999999999999999998", "9999999999999999999"]
    expected = [1, 2, 3, 4, 1, 1, 1, 1, 2, 1, 1, 2, 1]
    assert over(tmp_path, "count(by=x)", keys, "text") == expected
    (tmp_path / "keys.csv").write_text("time,x\n" + "".join(f"2024-01-01,{key}\n" for key in keys))
    policy = write_policy(tmp_path, {"x": "text"}, {"n": "count(by=x)"})
    assert backtest(policy, tmp_path / "keys.csv")["n"].to_list() == expected


def test_a_long_text_stays_readable_for_as_long_as_a_window_holds_it(tmp_path):
    features = {
        "first": "first(note, by=key)",
        "before": "lag(note, 1, by=key)",
        "earliest": "lower(first(note, by=key, window='30d'))",
    }
    policy = write_policy(tmp_path, {"key": "integer", "note": "text"}, features, lateness="1s")
    notes = [f"The quiet key's own note, number {number}" for number in range(3)]
    with Engine(policy) as engine:
        for number, note in enumerate(notes):
            start = 1_700_000_000 + 50_000 * number
            decision = engine.decide({"time": start, "key": 0, "note": note})
            others = pl.select(time=pl.int_range(start, start + 50_000), key=1)
            engine.decide_many(others.with_columns(note=pl.format("another long note, {}", "time")))
    assert decision.features == {"first": notes[0], "before": notes[1], "earliest": notes[0].lower()}
