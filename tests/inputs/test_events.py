import enum
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from tidegate import Engine
from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.events import clean_event


class Side(enum.StrEnum):
    BUY = "buy"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.int32(5), 5),
        (np.uint64(2**63), str(2**63)),
        (np.float64(1.5), 1.5),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (-(2**70), str(-(2**70))),
        (Decimal("1E+3"), "1000"),
        (Decimal("0.123456789012345678901"), "0.123456789012345678901"),
        (Decimal("NaN"), None),
        (datetime(2024, 1, 31, 10, tzinfo=UTC), "2024-01-31T10:00:00+00:00"),
        (date(2024, 1, 31), "2024-01-31"),
        (pd.Timestamp("2024-01-31 00:00:00.000000001"), "2024-01-31T00:00:00.000000001"),
        (np.datetime64("2024-01-31T10"), "2024-01-31T10:00:00.000000000"),
        (np.datetime64("NaT", "s"), None),
        (pd.NaT, None),
        (pd.NA, None),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Side.BUY, "buy"),
    ],
)
def test_values_become_plain(value, plain):
    cleaned = clean_event({"x": value}, [ColumnSpec("x", "text")])["x"]
    assert (cleaned, type(cleaned)) == (plain, type(plain))


@pytest.mark.parametrize(
    "value",
    [[1], {"a": 1}, b"x", np.zeros(2), np.timedelta64(1, "s"), "\ud800", pytest.param(10**5000, id="huge")],
)
def test_other_values_are_refused(value):
    with pytest.raises(EventError, match="Field 'x': "):
        clean_event({"x": value}, [ColumnSpec("x", "text")])


def test_names_and_paths():
    specs = [
        ColumnSpec("card_id", "text"),
        ColumnSpec("amount", "number", path="amount.value"),
        ColumnSpec("city", "text", path="place.city"),
        ColumnSpec("note", "text", optional=True),
    ]
    event = {"Card ID": "7", "Amount": {"Value": 2}, "place": None, 5: [], "other": {}}
    assert clean_event(event, specs) == {"card_id": "7", "amount": 2, "city": None, "note": None}
    assert clean_event(pd.Series({"card_id": "7"}), specs[:1]) == {"card_id": "7"}


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"amuont": 1}, "The field 'amount' is missing. The nearest name given is 'amuont'"),
        ({"Amount": 1, "AMOUNT": 2}, "Both 'Amount' and 'AMOUNT'"),
        ([1], "not list"),
    ],
)
def test_refused_events(event, message):
    with pytest.raises(EventError, match=message):
        clean_event(event, [ColumnSpec("amount", "number")])


def test_one_declared_field_is_not_taken_for_another():
    with pytest.raises(EventError, match="'A' is missing"):
        clean_event({"a": 1}, [ColumnSpec("a", "number"), ColumnSpec("A", "number")])


def test_a_real_date_ignores_the_format():
    assert (
        clean_event({"t": date(2024, 1, 2)}, [ColumnSpec("t", "time", format="%Y-%d-%m")])["t"]
        == "2024-01-02"
    )


@pytest.mark.parametrize(("word", "value"), [("是", True), ("否", False), ("1.0", True)])
def test_a_live_event_spells_booleans_as_a_frame_does(tmp_path, word, value):
    policy = tmp_path / "policy.toml"
    policy.write_text('[event]\ntime = "t"\n[event.fields]\nb = "boolean"\n[features]\nsame = "b"')
    event = {"t": "2024-01-31", "b": word}
    with Engine(policy) as engine:
        assert engine.decide(event).features["same"] is engine.decide_many([event])["same"][0] is value
