"""Old repeats, the memory limit, and values at the ends of their ranges."""

from datetime import UTC, datetime

import polars as pl
import pytest

from tests.policies import at, rule, values_of, write_policy
from tidegate import Engine, backtest
from tidegate.errors import EventError, MemoryLimitError, PolicyError

LIMIT = 'memory_limit = "10MB"'
START = 1_700_000_000


def events(count, start=0, **columns):
    row = pl.int_range(start, start + count)
    return pl.select(id=row, time=START + row // 100, **{name: make(row) for name, make in columns.items()})


def test_an_old_repeat_leaves_constants_and_fields_alone(tmp_path):
    features = {"most": "5", "copy": "x", "n": "count(window='1h')"}
    policy = write_policy(tmp_path, {"x": "integer"}, features, rules=[rule("n > most")], id="id")
    history, engine = events(33_001, x=lambda row: row), Engine(policy)
    engine.decide_many(history.head(33_000))
    assert engine.decide(history.row(0, named=True)).flags == ["features_forgotten"]
    assert engine.decide_many(history.head(1))["x"].to_list() == [0]
    assert engine.decide(history.row(-1, named=True)).action == "block"


def test_a_recent_repeat_keeps_its_long_text(tmp_path):
    engine = Engine(
        write_policy(tmp_path, {"shop": "text"}, {"before": "lag(shop, 1)"}, id="id", lateness="1s")
    )
    history = events(9_000, shop=lambda row: pl.format("a long name of a shop {}", row)).to_dicts()
    for event in history:
        engine.decide(event)
        for _ in range(4):
            engine.label(event["id"], 0)
    assert engine.decide(history[5]).features["before"] == "a long name of a shop 4"


def test_a_prefix_is_taken_as_it_is_written(tmp_path):
    addresses = [{"ip": ip} for ip in ("10.0.0.1", "104.16.1.1", "10.5.1.1")]
    assert values_of(tmp_path, "startswith(ip, '10.0')", {"ip": "text"}, addresses) == [True, False, False]


def test_refused_input_does_not_use_up_the_memory(tmp_path):
    fields = {"memo": "text", "x": "integer"}
    engine = Engine(write_policy(tmp_path, fields, {"a": "startswith(memo, 'a')"}, top=LIMIT, id="id"))
    for number in range(4_000):
        with pytest.raises(EventError):
            engine.decide({"id": 1, "time": START, "memo": f"{number:a>4000}", "x": "bad"})
    too_many = events(500_000, memo=lambda row: pl.lit("a"), x=lambda row: row)
    with pytest.raises(MemoryLimitError):
        engine.decide_many(too_many.with_columns(id=pl.format("id-{}", "id")))
    assert engine.decide({"id": 1, "time": START, "memo": "a" * 40, "x": 1}).features["a"]


def test_texts_that_nothing_keeps_take_no_more_memory_in_a_frame(tmp_path):
    policy = write_policy(tmp_path, {"memo": "text"}, {"a": "startswith(memo, 'a')"}, top=LIMIT)
    assert backtest(policy, events(300_000, memo=lambda row: pl.format("a" * 70 + "{}", row)), threads=2)[
        "a"
    ].all()


@pytest.mark.parametrize("rows", [1, 2_000])
def test_silent_keys_are_freed_even_when_every_event_is_refused(tmp_path, rows):
    engine = Engine(write_policy(tmp_path, {"id": "text"}, {"n": "count(by=id, window='1m')"}, top=LIMIT))
    with pytest.raises(MemoryLimitError, match="rows before it were counted"):
        engine.decide_many(events(300_000).with_columns(time=START))
    later, refused = events(8_000, start=10**9), 0
    for part in later.iter_slices(rows):
        try:
            engine.decide_many(part) if rows > 1 else engine.decide(part.row(0, named=True))
        except MemoryLimitError:
            refused += rows
    assert 0 < refused <= 4_000


def test_a_wild_or_late_time_does_not_wreck_an_ewma(tmp_path):
    def last(*rest):
        series = [{"time": at(0), "x": 10}, {"time": at(1), "x": 10}, *rest, {"time": at(2), "x": 9999}]
        return values_of(tmp_path, "ewma(x, halflife='10m')", {"x": "number"}, series)[-1]

    assert last({"time": "2099-01-01", "x": 5000}) == last({"time": at(-3000), "x": 10}) == last()


@pytest.mark.parametrize(("function", "huge"), [("sum", 1.7e308), ("std", 1e200)])
def test_floats_that_would_overflow_leave_no_trace(tmp_path, function, huge):
    series = [{"x": x} for x in (huge, huge, 1, 3)]
    expected = [None, None, None, 4 if function == "sum" else 2**0.5]
    assert values_of(tmp_path, f"{function}(x, window=2)", {"x": "number"}, series) == expected


@pytest.mark.parametrize(
    "times",
    [pl.Series([1_700_000_000_000_000]).cast(pl.Datetime("ms")), pl.Series([200_000_000]).cast(pl.Date)],
)
def test_a_time_past_the_calendar_is_refused(tmp_path, times):
    with pytest.raises(EventError, match="out of range"):
        backtest(write_policy(tmp_path), pl.DataFrame({"time": times}))


def test_the_last_second_of_the_calendar_can_be_read_in_any_zone(tmp_path):
    never = [{"until": "9999-12-31T23:59:59Z"}]
    found = values_of(tmp_path, "until", {"until": "time"}, never, timezone="Asia/Shanghai")
    assert found == [datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)]


def test_many_stores_fit_the_address_space_under_a_large_limit(tmp_path):
    features = {f"e{span}": f"ewma(x, span={span})" for span in range(1, 500)}
    engine = Engine(write_policy(tmp_path, {"x": "number"}, features, top='memory_limit = "256GB"'))
    assert set(engine.decide({"time": START, "x": 2}).features.values()) == {2}


@pytest.mark.parametrize("argument", ["by=None", "where=None"])
def test_none_is_no_key_and_no_filter(tmp_path, argument):
    with pytest.raises(PolicyError, match="Leave the argument out"):
        Engine(write_policy(tmp_path, features={"n": f"count({argument})"}))
