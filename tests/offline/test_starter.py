import re
import tomllib
from datetime import datetime, timedelta

import polars as pl
import pytest

from tidegate import backtest
from tidegate.errors import EventError
from tidegate.inputs.options import ReadOptions
from tidegate.offline.starter import starter_policy
from tidegate.policy.loading import load_policy

ROWS = 120


def payments(**changed):
    columns = {
        "Transaction ID": [f"{n:05}" for n in range(ROWS)],
        "created": [datetime(2024, 1, 1, 9, 30) + timedelta(hours=17 * n) for n in range(ROWS)],
        "customer_id": [17850 + n % 7 for n in range(ROWS)],
        "Unit Price": [0.1 * n + 0.2 for n in range(ROWS)],
        "is_fraud": [int(n % 10 == 0) for n in range(ROWS)],
    }
    return pl.DataFrame({**columns, **changed})


@pytest.fixture
def start(tmp_path):
    """Writes the starter policy of a file, backtests the file with it, and gives the parsed policy."""

    def started(events, **options):
        policy = tmp_path / "policy.toml"
        policy.write_text(starter_policy(events, ReadOptions(**options)), encoding="utf-8")
        load_policy(policy)
        if events is not None:
            assert set(backtest(policy, events)["action"]) <= {"allow", "review"}
        return tomllib.loads(policy.read_text(encoding="utf-8"))

    return started


def test_without_a_file(start):
    assert start(None)["event"]["label_delay"] == "7d"


@pytest.mark.parametrize(
    ("name", "write"), [("e.csv", "csv"), ("e.jsonl", "ndjson"), ("e.parquet", "parquet")]
)
def test_roles_and_types(start, tmp_path, name, write):
    frame = payments(
        fraud_scenario=[0, 3] * 60, cvv=["123"] * ROWS, online=[True, False] * 60, items=range(ROWS)
    )
    getattr(frame, f"write_{write}")(tmp_path / name)
    policy = start(tmp_path / name)
    assert policy["event"] == {
        "id": "Transaction ID",
        "time": "created",
        "timezone": "UTC",
        "amount": "Unit Price",
        "label": "is_fraud",
        "label_delay": "7d",
        "fields": {
            "Transaction ID": "text",
            "created": "time",
            "customer_id": "text",
            "Unit Price": "decimal(2)",
            "online": "boolean",
            "items": "integer",
        },
    }
    assert policy["features"]["customer_sum_1d"] == "sum(field('Unit Price'), by=customer_id, window='1d')"


def test_the_last_row_counts(start, tmp_path, monkeypatch):
    monkeypatch.setattr("tidegate.inputs.streams.BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr("tidegate.inputs.guessing.survey._SAMPLE_ROWS", 20)
    changed = {
        "Transaction ID": [*range(ROWS - 1), 0],
        "Unit Price": ["1.50"] * (ROWS - 1) + ["1.5025"],
        "size": ["1"] * (ROWS - 1) + ["XL"],
    }
    payments(**changed).write_csv(tmp_path / "e.csv")
    event = start(tmp_path / "e.csv")["event"]
    assert "id" not in event
    assert (event["fields"]["Unit Price"], event["fields"]["size"]) == ("decimal(4)", "text")


def test_a_customer_that_most_rows_lack_is_still_the_key(start, tmp_path):
    payments(customer_id=[7, None, None] * 40, invoice_no=["a", "b"] * 60).write_csv(tmp_path / "e.csv")
    assert "customer_count_1d" in start(tmp_path / "e.csv")["features"]


@pytest.mark.parametrize("outcomes", [[1, 0], ["是", "否"], ["Y", "N"]])
def test_chinese_names(start, tmp_path, outcomes):
    frame = payments(is_fraud=outcomes * 60)
    frame.columns = ["流水号", "交易时间", "卡号", "金额（元）", "是否欺诈"]
    frame.write_csv(tmp_path / "e.csv", datetime_format="%Y年%m月%d日 %H:%M")
    policy = start(tmp_path / "e.csv")
    assert [policy["event"][role] for role in ("id", "time", "amount", "label")] == frame.drop("卡号").columns
    assert "卡号_count_1d" in policy["features"]


def test_names_that_need_care(start, tmp_path):
    names = [
        "action",
        "rules",
        "label",
        "class",
        "count",
        "hour_of_day",
        "risk",
        "a.b",
        'it\'s "x"\n[y]',
        "*",
        "2",
    ]
    frame = pl.DataFrame({**payments().to_dict(), **{name: range(5, ROWS + 5) for name in names}})
    frame.rename({"customer_id": "card's \\ no", "created": "from"}).write_csv(tmp_path / "e.csv")
    assert len(start(tmp_path / "e.csv")["event"]["fields"]) == 4 + len(names)


def test_nested_and_optional_fields(start, tmp_path):
    (tmp_path / "e.jsonl").write_text(
        '{"id": 1, "ts": 1704189907000, "amount": {"value": 1.5}, "tags": [1], "user": "a"}\n'
        '{"id": 2, "ts": 1704189908000, "amount": {"value": 2}, "tags": []}\n'
    )
    event = start(tmp_path / "e.jsonl")["event"]
    assert event["optional"] == ["user"]
    assert event["fields"] == {
        "id": "text",
        "ts": "time",
        "amount_value": {"type": "decimal(2)", "path": "amount.value"},
        "user": "text",
    }


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y", "%d%m%Y"])
def test_odd_dates_get_a_format(start, tmp_path, pattern):
    payments().rename({"created": "date"}).write_csv(tmp_path / "e.csv", datetime_format=pattern)
    assert start(tmp_path / "e.csv")["event"]["fields"]["date"] == {"type": "time", "format": pattern}


def test_what_is_ambiguous_is_not_guessed(start, tmp_path):
    path = tmp_path / "e.csv"
    path.write_text("day;amount\n01/02/2024;5\n")
    with pytest.raises(EventError, match=r"row 2.*--date-order"):
        start(path)
    assert start(path, date_order="mdy")["event"]["fields"]["day"]["format"] == "%m/%d/%Y"
    path.write_text("day;amount\n2024-01-02;1.234\n")
    with pytest.raises(EventError, match="--decimal-mark"):
        start(path)
    path.write_text("name;amount\nAnn;5\n")
    with pytest.raises(EventError, match="No column looks like the time"):
        start(path)


def test_the_model_section_is_ready_to_train(tmp_path):
    payments().write_parquet(tmp_path / "e.parquet")
    head, tail = starter_policy(tmp_path / "e.parquet", ReadOptions()).split("# [models.")
    (tmp_path / "policy.toml").write_text(head + "[models." + re.sub(r"(?m)^# ", "", tail))
    inputs = load_policy(tmp_path / "policy.toml", training="risk").models["risk"].inputs
    assert {"Unit Price", "amount_ratio", "customer_bad_share"} <= set(inputs)


def test_retail_invoices(start, shared_data):
    event = start(shared_data / "retail" / "2011-12-09.csv")["event"]
    assert (event["time"], event["fields"]["CustomerID"], "id" in event) == ("InvoiceDate", "text", False)


def test_bank_transactions(shared_data):
    text = starter_policy(shared_data / "bank" / "trans.asc", ReadOptions())
    event = tomllib.loads(text)["event"]
    assert (event["id"], event["fields"]["date"]["format"]) == ("trans_id", "%y%m%d")
    assert "--skip-bad" in text
