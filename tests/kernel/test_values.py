"""The kernel's readers of numbers and times, against Python's own."""

import struct
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.policies import at, write_policy
from tidegate import Engine
from tidegate.errors import EventError


def read(folder, kind, values):
    """Each value as a field of this type, once single events and a frame agree on it."""
    with Engine(write_policy(folder, {"x": kind}, {"value": "x"})) as engine:
        found = [engine.decide({"time": at(0), "x": value}).features["value"] for value in values]
        if len(set(map(type, values))) == 1:
            frame = pl.DataFrame({"x": values}).with_columns(time=at(0))
            assert engine.decide_many(frame)["value"].to_list() == found
    return found


@pytest.mark.parametrize("scale", [0, 2, 4, 8, 18])
def test_decimals_from_text(tmp_path, scale):
    random, digits = Random(scale), 18 if scale <= 4 else 28
    values = [
        Decimal(f"{random.choice('+-')}{random.randrange(10 ** random.randint(1, digits))}e-{scale}")
        for _ in range(400)
    ]
    for texts in (
        [f"{x:f}" for x in values],
        [f"{x:+e}" for x in values],
        [f" {x:.{scale + 9}f} " for x in values],
    ):
        assert read(tmp_path, f"decimal({scale})", texts) == values
    assert read(tmp_path, f"decimal({scale})", values) == values


@pytest.mark.parametrize("scale", [2, 8, 18])
def test_decimals_from_floats_are_what_they_print_as(tmp_path, scale):
    random = Random(scale)
    values = [Decimal(random.randrange(-(10**14), 10**14) // 10 ** random.randrange(14)) for _ in range(500)]
    values = [value.scaleb(-random.randint(max(0, scale - 14), scale)) for value in values]
    assert read(tmp_path, f"decimal({scale})", list(map(float, values))) == values


def test_float_noise_is_rounded_away(tmp_path):
    noisy = [0.1 + 0.2, 57.160000000000004, 1.1 * 3, 146 - 1e-13, -1e-13, 4.35 * 100]
    expected = list(map(Decimal, ["0.3", "57.16", "3.3", "146", "0", "435"]))
    assert (
        read(tmp_path, "decimal(2)", noisy)
        == read(tmp_path, "decimal(2)", list(map(repr, noisy)))
        == expected
    )


def test_a_short_float_is_the_decimal_that_it_prints_as(tmp_path):
    assert read(tmp_path, "decimal(2)", [np.float32(57.16), 1]) == [Decimal("57.16"), 1]


def test_floats_from_text(tmp_path):
    random = Random(0)
    numbers = [x for x in struct.unpack("<400d", random.randbytes(3200)) if abs(x) < 1e308]
    texts = [*map(repr, numbers), *(f"{random.gauss(0, 1e4):.{random.randrange(25)}f}" for _ in range(600))]
    texts += [
        "5e-324",
        "1e-999",
        "9007199254740993",
        ".5",
        "5.",
        "+1E3",
        "0" * 80 + "1",
        "0." + "0" * 80 + "1",
    ]
    assert read(tmp_path, "number", texts) == list(map(float, texts))


def test_times_from_text(tmp_path):
    random, texts = Random(0), []
    for _ in range(800):
        zone = random.choice([None, UTC, timezone(timedelta(minutes=random.randint(-720, 840)))])
        time = datetime(1900, 1, 1, tzinfo=zone) + timedelta(microseconds=random.randrange(9 * 10**15))
        precision = random.choice(["minutes", "seconds", "milliseconds", "microseconds"])
        texts.append(time.isoformat(random.choice("T "), precision).replace("+00:00", "Z"))
    texts += ["2024-02-29", "2000-02-29", "20240229", "2024-01-01T00:00:00.123456789+0530"]
    times = map(datetime.fromisoformat, texts)
    assert read(tmp_path, "time", texts) == [time.replace(tzinfo=time.tzinfo or UTC) for time in times]


def test_every_form_of_one_time(tmp_path):
    second = 1_704_067_200
    forms = [second * 1000**power for power in range(4)]
    forms += [*map(str, forms), float(second), np.int64(second), Decimal(second), date(2024, 1, 1)]
    forms += [datetime(2024, 1, 1), at(0).astimezone(timezone(timedelta(hours=8))), "1 Jan 2024"]
    forms += [np.datetime64("2024-01-01"), pd.Timestamp("2024-01-01 01:00", tz="Europe/Paris")]
    assert read(tmp_path, "time", forms) == [at(0)] * len(forms)
    assert read(tmp_path, "time", [second + 0.25, second * 1000 + 0.5]) == [at(0.25), at(0.0005)]


def test_booleans(tmp_path):
    forms = [True, 1, 1.0, "1", "true", "TRUE", "yes", "Y", False, 0, "0", "False", "no", "f"]
    assert read(tmp_path, "boolean", forms) == [True] * 8 + [False] * 6


def test_text_comes_back_as_it_went_in(tmp_path):
    texts = ["x" * size for size in range(1, 40)] + [
        "é" * 8,
        "a\0b",
        " a ",
        "-0",
        "007",
        "+1",
        "1e3",
        "😀" * 16_384,
    ]
    texts += [str(sign * 2**63 + step) for sign in (1, -1) for step in range(-2, 3)]
    assert read(tmp_path, "text", texts) == texts
    integers = [0, -1, 2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63]
    assert read(tmp_path, "text", integers) == list(map(str, integers))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("integer", ["1.5", 1.5, 2**63, "1e19", 2.0**60, "0x10", "1 2", "--1", "-", ".", "e5", "1e", "1e+"]),
        ("decimal(2)", ["1.005", 1.005, "0.001", 0.001, "1e17", 1e300, "1.2.3", "1e999999999999", "inf"]),
        ("decimal(8)", ["1e20", "0.000000001", 123456789012.12345678]),
        ("number", ["1e999", float("inf"), "infinity", "one", True]),
        ("boolean", [2, -1, 0.5, "maybe"]),
        (
            "time",
            ["2023-02-29", "1900-02-29", "2024-13-01", "2024-01-01 25:00", "2024-01-01T10:60", 1e300, True],
        ),
        ("text", [1.5, 2.0**60, True]),
    ],
)
def test_what_cannot_be_read_exactly_is_refused(tmp_path, kind, values):
    with Engine(write_policy(tmp_path, {"x": kind})) as engine:
        for value in values:
            with pytest.raises(EventError, match="'x'"):
                pytest.fail(f"{value!r} gave {engine.decide({'time': at(0), 'x': value})}")
            with pytest.raises(EventError, match="'x'"):
                pytest.fail(
                    f"{value!r} gave {engine.decide_many(pl.DataFrame({'time': [at(0)], 'x': [value]}))}"
                )
