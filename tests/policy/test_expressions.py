"""Expressions against Python's own arithmetic, and SQL's logic."""

import math
import operator
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from itertools import product
from random import Random

import polars as pl
import pytest

from tests.policies import as_row, at, rule, values_of, write_policy
from tidegate import Engine
from tidegate.errors import EventError

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}
SAMPLE = {
    "time": ("time", "2024-03-03 16:30:00"),  # a Sunday
    "opened": ("time", "2024-03-01 16:29:59.5"),
    "n": ("integer", 7),
    "price": ("decimal(2)", "-12.50"),
    "rate": ("number", 2.5),
    "name": ("text", "ÉMILE Ωmega, A Long Name"),
    "code": ("text", "6222021"),
    "yes": ("boolean", True),
    "nothing": ("number", None),
    "nobody": ("text", None),
    "金额": ("integer", 3),
    "Unit Price": ("decimal(2)", "0.10"),
}


def evaluated(folder, fields, sources, events):
    """Each expression's values, once single events and a frame agree on them."""
    policy = write_policy(folder, fields, {f"e{number}": source for number, source in enumerate(sources)})
    events = [{"time": at(0)} | event for event in events]
    with Engine(policy) as engine:
        rows = [engine.decide(event).features for event in events]
        assert (
            engine.decide_many(pl.DataFrame(events, infer_schema_length=None)).select(*rows[0]).to_dicts()
            == rows
        )
    return dict(zip(sources, zip(*(row.values() for row in rows), strict=True), strict=True))


def applied(function, *parts):
    def compute(event):
        values = [part(event) for part in parts]
        try:
            return None if None in values else function(*values)
        except ZeroDivisionError:
            return None

    return compute


def half_away(value, places):
    units = math.floor(abs(value) * Fraction(10) ** places + Fraction(1, 2))
    return (units if value > 0 else -units) / Fraction(10) ** places


def random_expression(random, depth, leaves, number, operators):
    """Its source, and the function of an event that it stands for."""
    if not depth:
        leaf = random.choice(leaves)
        return leaf, lambda event: event[leaf] if leaf in event else number(leaf)
    (a, first), (b, second) = (
        random_expression(random, below, leaves, number, operators)
        for below in (depth - 1, random.randrange(depth))
    )
    symbol, test, places = (
        random.choice(list(operators)),
        random.choice(list(COMPARISONS)),
        random.randint(-2, 3),
    )
    holds = applied(COMPARISONS[test], first, second)
    forms = [(f"({a} {symbol} {b})", applied(operators[symbol], first, second))] * 7 + [
        (f"(-{a})", applied(operator.neg, first)),
        (f"abs({a})", applied(abs, first)),
        (f"min({a}, {b})", applied(min, first, second)),
        (f"max({a}, {b})", applied(max, first, second)),
        (f"coalesce({a}, {b})", lambda event: second(event) if first(event) is None else first(event)),
        (f"({a} if {a} {test} {b} else {b})", lambda event: first(event) if holds(event) else second(event)),
    ]
    if number is Fraction:
        forms += [(f"round({a}, {places})", applied(lambda value: half_away(value, places), first))] * 2
    return random.choice(forms)


@pytest.mark.parametrize("seed", range(3))
def test_exact_arithmetic_equals_fractions(tmp_path, seed):
    random, scales = Random(seed), {"a": 2, "b": 2, "c": 5, "n": 0}
    leaves = [*scales, *scales, "3", "0.1", "1.25", "0"]
    expressions = dict(random_expression(random, 3, leaves, Fraction, OPERATORS) for _ in range(120))
    events = [
        {
            name: random.choice([None, 0, 5, -50, *(random.randint(-(10**6), 10**6) for _ in range(8))])
            for name in scales
        }
        for _ in range(30)
    ]
    events = [
        {k: v if v is None else Fraction(v, 10 ** scales[k]) for k, v in each.items()} for each in events
    ]
    given = [{k: None if v is None else float(v) for k, v in each.items()} for each in events]
    fields = {name: f"decimal({scale})" if scale else "integer" for name, scale in scales.items()}
    for source, found in evaluated(tmp_path, fields, list(expressions), given).items():
        for value, event in zip(found, events, strict=True):
            expected = expressions[source](event)
            assert value == (
                pytest.approx(float(expected), rel=1e-15) if type(value) is float else expected
            ), source


@pytest.mark.parametrize("seed", range(2))
def test_float_arithmetic_equals_pythons(tmp_path, seed):
    random, operators = Random(seed), OPERATORS | {"/": operator.truediv}
    expressions = dict(random_expression(random, 3, "abc", float, operators) for _ in range(120))
    events = [
        {
            name: random.choice([None, 0.0, -2.0, 0.1, *(random.gauss(0, 10**k) for k in range(6))])
            for name in "abc"
        }
        for _ in range(30)
    ]
    for source, found in evaluated(
        tmp_path, dict.fromkeys("abc", "number"), list(expressions), events
    ).items():
        assert list(found) == [expressions[source](event) for event in events], source


def test_integers_beyond_a_word_stay_exact(tmp_path):
    edges = [0, 1, -1, 7, 2**31, -(2**53) - 1, 2**62, 9 * 10**18, -9 * 10**18]
    events = [{"a": a, "b": b} for a, b in product(edges, repeat=2)]
    expected = {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b": lambda a, b: a * b,
        "(a * b + 5) // b": lambda a, b: (a * b + 5) // b if b else None,
        "(a * a) % (b * 3)": lambda a, b: a * a % (b * 3) if b else None,
        "a * b < a + 1": lambda a, b: a * b < a + 1,
        "round(a * b, -3)": lambda a, b: half_away(a * b, -3),
    }
    for source, found in evaluated(
        tmp_path, {"a": "integer", "b": "integer"}, list(expected), events
    ).items():
        assert list(found) == [expected[source](**event) for event in events], source


def test_a_float_is_rounded_as_it_is_written(tmp_path):
    random = Random(0)
    texts = ["2.675", "1.005", "-0.125", "0.49999999999999994", "1e300", "250"]
    texts += [f"{random.randint(-(10**7), 10**7)}e-3" for _ in range(300)]
    sources = {f"round(x, {places})": places for places in (-2, 0, 1, 2)}
    with localcontext(prec=400):
        for source, found in evaluated(
            tmp_path, {"x": "number"}, list(sources), [{"x": x} for x in texts]
        ).items():
            step = Decimal(1).scaleb(-sources[source])
            assert list(found) == [float(Decimal(x).quantize(step, ROUND_HALF_UP)) for x in texts]


def test_logic_has_three_values(tmp_path):
    order = [False, None, True]
    expected = {
        "a and b": lambda a, b: min(a, b, key=order.index),
        "a or b": lambda a, b: max(a, b, key=order.index),
        "not a": lambda a, b: None if a is None else not a,
        "a == b": lambda a, b: None if None in (a, b) else a == b,
        "a is None": lambda a, b: a is None,
        "a is not None": lambda a, b: a is not None,
        "b if a else False": lambda a, b: b if a else False,
        "True in [a, b]": lambda a, b: max(a, b, key=order.index),
        "a + b": lambda a, b: None if None in (a, b) else a + b,
    }
    events = [{"a": a, "b": b} for a, b in product(order, repeat=2)]
    for source, found in evaluated(
        tmp_path, {"a": "boolean", "b": "boolean"}, list(expected), events
    ).items():
        assert list(found) == [expected[source](**event) for event in events], source


@pytest.mark.parametrize(
    ("source", "expected"),
    {
        "n / 2": 3.5,
        "n / 0": None,
        "price % 0": None,
        "rate // 0": None,
        "n ** 2": 49.0,
        "price ** 0.5": None,
        "nothing ** 0": None,
        "1 ** nothing": None,
        "10 ** 400": None,
        "price * 2": Decimal("-25.00"),
        "price * rate": -31.25,
        "n * 0.1": 0.7,
        "0.1 + 0.2 == 0.3": True,
        "1_000.5 + 1e3 + 0x10": 2016.5,
        "+price < -n <= 0 < rate": True,
        "round(price)": Decimal(-13),
        "round(rate)": 3.0,
        "log(rate)": math.log(2.5),
        "log(0)": None,
        "log(price)": None,
        "sqrt(n)": math.sqrt(7),
        "sqrt(price)": None,
        "min(n, rate, 9)": 2.5,
        "max(n, nothing)": None,
        "coalesce(nothing, None, n)": 7.0,
        "coalesce(nobody, 'unknown')": "unknown",
        "hour(time)": 16,
        "weekday(time)": 6,
        "day(time)": date(2024, 3, 3),
        "day(time, starts='17:00')": date(2024, 3, 2),
        "day(time, starts='16:30')": date(2024, 3, 3),
        "weekday(day(time, '17:00'))": 5,
        "day(time) - day(opened)": 2,
        "day(time) == '2024-03-03'": True,
        "time - opened": 172_800.5,
        "time > '2024-03-03 16:29'": True,
        "time < '2024-03-03T16:29-01:00'": True,
        "min(time, opened)": datetime.fromisoformat("2024-03-01 16:29:59.5Z"),
        "round(distance_km(51.5074, -0.1278, 48.8566, 2.3522))": 344.0,
        "round(distance_km(0, 179.5, 0, -179.5))": 111.0,
        "round(distance_km(rate, 0, -rate, 180))": 20_015.0,
        "distance_km(rate, n, rate, n)": 0.0,
        "distance_km(nothing, 0, 0, 0)": None,
        "lower(name)": "émile ωmega, a long name",
        "lower(nobody)": None,
        "startswith(name, 'ÉMILE Ωmega, A Long')": True,
        "startswith(name, 'émile')": False,
        "startswith(code, '6222')": True,
        "startswith(code, '62220210')": False,
        "startswith(nobody, 'a')": None,
        "code in ('1', '6222021')": True,
        "code not in ['a', 'b', 'c', 'd', 'e', '6222021']": False,
        "nobody in ['a', 'b', 'c', 'd', 'e']": None,
        "n in [1, 2, 3, 4, -5, 7]": True,
        "n in []": False,
        "'a text that is rather long' if yes else name": "a text that is rather long",
        "None": None,
        "金额 * field('Unit Price')": Decimal("0.30"),
        "n +  # a comment\n 1": 8,
    }.items(),
)
def test_each_operator_and_function(tmp_path, source, expected):
    fields, event = ({name: each[part] for name, each in SAMPLE.items()} for part in (0, 1))
    (found,) = evaluated(tmp_path, fields, [source], [event])[source]
    assert (found, type(found)) == (expected, type(expected))


def test_features_may_use_later_ones_and_windows_may_nest(tmp_path):
    features = {"jump": "highest(total - lag(total, 1), window=2)", "total": "sum(x)"}
    with Engine(write_policy(tmp_path, {"x": "integer"}, features)) as engine:
        assert [engine.decide({"time": at(0), "x": x}).features["jump"] for x in (1, 5, 2, 3)] == [
            None,
            5,
            5,
            3,
        ]


def test_a_business_day_is_a_key(tmp_path):
    events = [{"time": f"2024-03-{time}"} for time in ("09 16:59", "09 17:00", "10 16:59", "10 17:00")]
    source = "count(by=day(time, starts='17:00'), window='2d')"
    assert values_of(tmp_path, source, {}, events, timezone="America/New_York") == [1, 1, 2, 1]


def test_overflow_before_any_window_refuses_the_event(tmp_path):
    with Engine(write_policy(tmp_path, {"x": "integer"}, {"cube": "x * x * x", "n": "count()"})) as engine:
        with pytest.raises(EventError, match=r"overflow.*'cube'"):
            engine.decide({"time": at(0), "x": 10**13})
        assert engine.decide({"time": at(0), "x": 10**12}).features == {"cube": 10**36, "n": 1}


def test_overflow_after_a_window_fails_closed(tmp_path):
    rules = [rule("True", "allow", final=True)]
    with Engine(write_policy(tmp_path, {"x": "integer"}, {"big": "sum(x) * x * x"}, rules=rules)) as engine:
        large, small = (as_row(engine.decide({"time": at(0), "x": x})) for x in (10**13, 1))
    assert (large["big"], large["action"], large["flags"]) == (None, "block", ["overflow"])
    assert (small["big"], small["action"], small["flags"]) == (10**13 + 1, "allow", [])
