from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.frames import read_frame

SPECS = [
    ColumnSpec("id", "text"),
    ColumnSpec("amount", "number", path="sum.value"),
    ColumnSpec("day", "time"),
    ColumnSpec("absent", "text", optional=True),
]
FRAME = pl.DataFrame(
    {
        "Day": ["01/02/2024", "13/02/2024"],
        "ID": [1, 2],
        "sum": [{"Value": "1,234.5"}, None],
        "other": [[1], []],
    }
)


@pytest.mark.parametrize("convert", ["clone", "lazy", "to_pandas", "to_arrow", "to_dicts"])
def test_each_kind_of_frame(convert):
    batch = read_frame(getattr(FRAME, convert)(), SPECS)
    assert batch.frame.columns == ["id", "amount", "day"]
    assert (batch.frame.rows(), batch.problems) == (
        [(1, "1234.5", "2024-02-01"), (2, None, "2024-02-13")],
        [],
    )
    with pytest.raises(EventError, match=r"'days' is missing\. The nearest name given is 'Day'"):
        read_frame(getattr(FRAME, convert)(), [ColumnSpec("days", "time")])


def test_typed_columns_are_not_copied():
    frame = pl.DataFrame({"amount": [1.5] * 1000})
    read = read_frame(frame, [ColumnSpec("amount", "number")]).frame["amount"]
    assert read.to_numpy().ctypes.data == frame["amount"].to_numpy().ctypes.data


def test_pandas_oddities():
    index = pd.DatetimeIndex(["2024-01-31 10:00+05:30"] * 4, name="day")
    frame = pd.DataFrame({"id": [2**70, "007", None, UUID(int=1)], 5: [object()] * 4}, index=index)
    batch = read_frame(frame, [SPECS[0], SPECS[2]])
    assert batch.frame["id"].to_list() == [str(2**70), "007", None, str(UUID(int=1))]
    assert batch.frame["day"][0] == datetime(2024, 1, 31, 4, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([UUID(int=1).bytes], pa.uuid()), str(UUID(int=1))),
        (pa.array([Decimal("1" * 45)], pa.decimal256(50, 0)), "1" * 45),
        (pa.array([Decimal(17850)]), "17850"),
        (pa.array([b"abc"]), "abc"),
        (pa.array([date(2024, 1, 31)]), "2024-01-31"),
    ],
)
def test_other_types_as_text(column, text):
    assert read_frame(pa.table({"id": column}), SPECS[:1]).frame["id"][0] == text


def test_a_float_id_beyond_its_digits_is_refused_and_the_frame_is_left_alone():
    frame = pl.DataFrame({"id": [17850.0, 1234567890123456789.0]})
    batch = read_frame(frame, SPECS[:1])
    assert batch.frame["id"].to_list() == [17850, None]
    assert batch.describe(batch.problems[0]).startswith(
        "The frame, row 1, column 'id': '1.2345678901234568e+18'"
    )
    assert frame["id"].null_count() == 0


def test_bad_events_in_a_list():
    events = [{"a": 1.234}, {"A": "2,5"}, {}, {"a": [1]}, 7, {"a": True}]
    batch = read_frame(events, [ColumnSpec("a", "number")])
    assert batch.frame["a"].cast(pl.Float64).to_list() == [1.234, 2.5, None, None, None, 1]
    assert [(problem.index, problem.column) for problem in batch.problems] == [(2, "a"), (3, "a"), (4, None)]


def test_what_cannot_be_read():
    with pytest.raises(EventError, match="declared as time, but its type is Duration"):
        read_frame(pl.DataFrame({"day": [timedelta(1)]}), [SPECS[2]])
    with pytest.raises(EventError, match="not dict"):
        read_frame({"id": 1}, SPECS)
