from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.brute_force import SECOND, History, agrees
from tests.policies import at, rule, write_policy
from tests.traffic import FIELDS, frame_of, random_events, random_label_window
from tidegate import Engine, TidegateError, backtest
from tidegate.errors import ConflictError, EventError, MemoryLimitError
from tidegate.offline.backtesting import stream_backtest
from tidegate.policy.loading import load_policy

PAYMENT = {"card": "text", "amount": "decimal(2)"}
FEATURES = {"spent": "sum(amount, by=card, window='1m')", "before": "lag(id, 1, by=card)"}


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path, PAYMENT | {"id": "integer"}, FEATURES, rules=[rule("spent > 500")], id="id")


def payments(count=300):
    random = Random(0)
    rows = [(id, at(id // 3), f"c{random.randrange(5)}", random.randrange(100)) for id in range(count)]
    return pl.DataFrame(rows, ["id", "time", "card", "amount"], orient="row")


def live(policy, frame):
    """Feeds the rows in time order, and gives the results in the frame's."""
    ordered = frame.with_row_index().sort("time", maintain_order=True)
    with Engine(policy) as engine:
        return engine.decide_many(ordered)[ordered["index"].arg_sort()]


def test_the_result_has_declared_columns_features_and_verdicts(policy):
    results = backtest(policy, payments().with_columns(undeclared=1))
    assert results.columns == ["id", "time", "card", "amount", "spent", "before", "action", "rules", "flags"]
    assert results["spent"].dtype == pl.Decimal(38, 2)
    assert backtest(policy, payments(0).cast(payments().schema)).schema == results.schema


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "jsonl", "several"])
def test_rows_are_taken_in_time_order_and_returned_in_the_inputs(tmp_path, policy, order, form):
    frame = payments()
    frame = {"newest first": frame.reverse(), "shuffled": frame.sample(300, shuffle=True, seed=0)}.get(
        order, frame
    )
    writers = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}
    parts = dict(zip(writers, frame.iter_slices(100), strict=True)) if form == "several" else {form: frame}
    paths = [tmp_path / f"events.{extension}" for extension in parts if extension in writers]
    for path in paths:
        getattr(parts[path.suffix[1:]], writers[path.suffix[1:]])(path)
    assert_frame_equal(backtest(policy, paths or frame), live(policy, frame))


def test_files_may_come_in_any_order_and_overlap(tmp_path, policy):
    frame = payments()
    parts = {tmp_path / "late.csv": frame[150:], tmp_path / "early.csv": frame[:180]}
    for path, part in parts.items():
        part.write_csv(path)
    expected = live(policy, pl.concat(parts.values()))
    assert_frame_equal(backtest(policy, list(parts)), expected)
    assert_frame_equal(expected[:30], expected[300:])


def test_a_conflict_stops_the_run_at_its_row(tmp_path, policy):
    pl.concat([payments(), payments()[5].with_columns(amount=pl.col("amount") + 1)]).write_csv(
        tmp_path / "e.csv"
    )
    with pytest.raises(ConflictError, match=r"e\.csv, row 302.*already used"):
        backtest(policy, tmp_path / "e.csv")


@pytest.mark.parametrize("step", [1, -1])
def test_bad_rows_can_be_set_aside(tmp_path, policy, step):
    frame, path = payments()[::step], tmp_path / "events.csv"
    lines = frame.write_csv().splitlines()
    lines[10:10] = [
        "900,never,c1,5",
        "901,2024-01-01T00:00:03Z,c1,5.001",
        "902,2024-01-01T00:00:03Z",
        ",,c1,1",
    ]
    path.write_text("\n".join(lines))
    with pytest.raises(EventError, match=r"events\.csv, row 11, column 'time'"):
        backtest(policy, path)
    parts = stream_backtest(load_policy(policy), path, list, skip_bad=True)
    assert sum(len(problems) for part in parts for _, problems in part.rejected) == 4
    assert_frame_equal(pl.concat(part.frame for part in parts), live(policy, frame))


def test_the_memory_limit_is_no_bad_row_to_skip(tmp_path):
    policy = write_policy(tmp_path, PAYMENT, {"spent": FEATURES["spent"]}, top='memory_limit = "4MB"')
    frame = pl.DataFrame({"card": range(300_000)}).with_columns(time=at(0), amount=1)
    with pytest.raises(MemoryLimitError, match="memory_limit"):
        stream_backtest(load_policy(policy), frame, list, skip_bad=True, threads=1)


@pytest.mark.parametrize("events", ["absent.csv", None, 5, {"time": [1]}])
def test_what_holds_no_events_is_refused(policy, events):
    with pytest.raises(TidegateError):
        backtest(policy, events)


def test_reading_options(tmp_path, policy):
    (tmp_path / "e.csv").write_text("1^02/01/2024^北京^1,5\n", encoding="gb18030")
    options = {"encoding": "gb18030", "separator": "^", "date_order": "dmy", "columns": "id,time,card,amount"}
    assert backtest(policy, tmp_path / "e.csv", **options).row(0)[:4] == (1, at(86_400), "北京", 1.5)
    with pytest.raises(TidegateError, match="encoding"):
        backtest(policy, tmp_path / "e.csv", encodnig="gb18030")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("timing", ["no delay", "delay", "column", "column or delay"])
def test_outcomes_arrive_when_they_are_due(tmp_path, timing, threads):
    random, count = Random(timing), 2500
    events = random_events(random, count, keys=20, drift=400)
    times, labels = [event["time"] for event in events], [random.choice([0, 1, None]) for _ in events]
    delay = {"no delay": 0, "column": None}.get(timing, 20)
    stated = [random.choice([None, time + random.randint(-5, 600) * SECOND]) for time in times]
    outcomes, instants = {}, pl.Series(times)
    for index, time in enumerate(times):
        due = ("column" in timing and stated[index]) or (delay is not None and time + delay * SECOND)
        if due and labels[index]:
            outcomes.setdefault(max(index + 1, instants.search_sorted(due)), []).append((index, 1))
    settings = {} if delay is None else {"label_delay": f"{delay}s"}
    settings |= {"label_time": "known"} if "column" in timing else {}
    windows = {f"w{number}": random_label_window(random, (3, 20, 300)) for number in range(16)}
    features = {name: str(window) for name, window in windows.items()}
    policy = write_policy(tmp_path, FIELDS, features, label="fraud", lateness="1m", **settings)
    frame = frame_of(events).with_columns(fraud=pl.Series(labels), known=pl.Series(stated))
    results, history = backtest(policy, frame, threads=threads), History(events, 60, outcomes)
    for name, window in windows.items():
        for index in random.sample(range(count), 12):
            assert agrees(results[name][index], history.value(window, index)), (str(window), index)


def test_the_handbooks_features(tmp_path, shared_data):
    features = {"TX_DURING_WEEKEND": "weekday(TX_DATETIME) >= 5", "TX_DURING_NIGHT": "hour(TX_DATETIME) <= 6"}
    for days in (1, 7, 30):
        customer, terminal = (
            f"by=CUSTOMER_ID, window='{days}d'",
            f"by=TERMINAL_ID, window='{days}d', delay='7d'",
        )
        features |= {
            f"CUSTOMER_ID_NB_TX_{days}DAY_WINDOW": f"count({customer})",
            f"CUSTOMER_ID_AVG_AMOUNT_{days}DAY_WINDOW": f"mean(TX_AMOUNT, {customer})",
            f"TERMINAL_ID_NB_TX_{days}DAY_WINDOW": f"count({terminal})",
            f"TERMINAL_ID_RISK_{days}DAY_WINDOW": f"coalesce(mean(label, {terminal}), 0)",
        }
    fields = {"CUSTOMER_ID": "text", "TERMINAL_ID": "text", "TX_AMOUNT": "decimal(2)"}
    event = {"id": "TRANSACTION_ID", "time": "TX_DATETIME", "label": "TX_FRAUD", "label_delay": "7d"}
    results = backtest(
        write_policy(tmp_path, fields, features, **event), shared_data / "cards/transactions.parquet"
    )
    expected = pl.read_parquet(shared_data / "cards/expected.parquet").sort("TRANSACTION_ID")
    found = results.filter(pl.col("TRANSACTION_ID").is_in(expected["TRANSACTION_ID"].implode()))
    assert results.height == 1_754_155
    assert_frame_equal(
        found.sort("TRANSACTION_ID").select(*features).cast(pl.Float64),
        expected.select(*features).cast(pl.Float64),
        rel_tol=1e-9,
        abs_tol=1e-11,
    )
