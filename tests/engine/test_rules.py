"""Rules, lists, tables and models in a policy."""

from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from tests.policies import as_row, at, rule, values_of, write_policy
from tidegate import Engine, Model
from tidegate.errors import PolicyError

LIMITS = (
    '[tables.limits]\nfile = "limits.csv"\nkey = "who"\ncolumns = { credit = "decimal(2)", note = "text" }\n'
)


def decide_all(folder, fields, events, features=(), **settings):
    """The decisions, once a frame of the same events has given the same."""
    policy, events = write_policy(folder, fields, features, **settings), [{"time": at(0)} | e for e in events]
    with Engine(policy) as single, Engine(policy) as batch:
        decisions = list(map(single.decide, events))
        rows = list(map(as_row, decisions))
        assert batch.decide_many(pl.DataFrame(events)).select(*rows[0]).to_dicts() == rows
    return decisions


def by_x(folder, rules, values, **settings):
    return decide_all(folder, {"x": "integer"}, [{"x": x} for x in values], rules=rules, **settings)


def test_the_most_severe_action_wins(tmp_path):
    rules = [rule("x > 2", "hold"), rule("x > 3", "stop"), rule("x > 1", "note")]
    decisions = by_x(tmp_path, rules, [1, 2, 3, 4], top='actions = ["pass", "note", "hold", "stop"]')
    assert [decision.action for decision in decisions] == ["pass", "note", "hold", "stop"]
    assert decisions[-1].rules == ["x > 2", "x > 3", "x > 1"]


def test_the_first_final_rule_wins_outright(tmp_path):
    rules = [rule("x > 0"), rule("x > 2", "allow", final=True), rule("x > 1", "review", final=True)]
    assert [decision.action for decision in by_x(tmp_path, rules, [1, 2, 3])] == ["block", "review", "allow"]


def test_a_missing_condition_fires_only_if_asked(tmp_path):
    rules = [rule("x > 0"), rule("x > 5", "review", on_missing="fire"), rule("x < 0", "allow", final=True)]
    missing, present = by_x(tmp_path, rules, [None, 0])
    assert (missing.action, missing.rules) == ("review", ["x > 5"])
    assert missing.unsure_rules == ["x > 0", "x > 5", "x < 0"]
    assert (present.action, present.rules, present.unsure_rules) == ("allow", [], [])


def test_hundreds_of_rules(tmp_path):
    rules = [rule(f"x >= {n}", "review", final=n == 280) for n in range(300)]
    rules[270]["action"] = "block"
    values = [-1, 0, 23, 24, 64, 270, 299]
    *decisions, missing = by_x(tmp_path, rules, [*values, None])
    assert [decision.rules for decision in decisions] == [[f"x >= {n}" for n in range(x + 1)] for x in values]
    assert [decision.action for decision in decisions] == ["allow", *["review"] * 4, "block", "review"]
    assert len(missing.unsure_rules) == 300


@pytest.mark.parametrize("others", [[], ["a", "b", "c", "d", "e"]])
def test_kinds_limit_a_rule_whatever_their_case(tmp_path, others):
    rules = [rule("x > 0", kinds=["deposit", "ÜBERWEISUNG INS AUSLAND", 7, *others], on_missing="fire")]
    kinds = ["deposit", "Deposit", "DEPOSIT", "Überweisung ins Ausland", "7", "refund"]
    for x in (1, None):
        events = [{"type": kind, "x": x} for kind in kinds]
        decisions = decide_all(tmp_path, {"x": "integer"}, events, rules=rules, kind="type")
        assert [decision.action for decision in decisions] == ["block"] * 5 + ["allow"]
        assert decisions[-1].unsure_rules == []


def test_kinds_may_be_integers(tmp_path):
    rules = [rule("True", kinds=[1, "2"])]
    events = [{"type": kind} for kind in (1, 2, 3)]
    decisions = decide_all(tmp_path, {"type": "integer"}, events, rules=rules, kind="type")
    assert [decision.action for decision in decisions] == ["block", "block", "allow"]


def test_an_event_of_no_kind_is_of_none_that_a_rule_lists(tmp_path):
    rules = [rule("x > 0", kinds=["deposit"], on_missing="fire"), rule("x > 1", kinds=["deposit"])]
    (decision,) = by_x(tmp_path, rules, [2], kind="type", optional=["type"])
    assert (decision.rules, decision.unsure_rules) == ([], [])


@pytest.mark.parametrize("given", ['"list.txt"', '["007", 42, "a name that is rather long", "北京"]'])
def test_lists(tmp_path, given):
    (tmp_path / "list.txt").write_bytes("\ufeff007\r\n42\r\n\r\na name that is rather long\r\n北京".encode())
    events = [{"x": x} for x in ("007", "7", "42", "42.0", "a name that is rather long", "北京", "北", None)]
    features = {"is_in": "x in named", "is_out": "x not in named"}
    decisions = decide_all(tmp_path, {"x": "text"}, events, features, more=f"[lists]\nnamed = {given}")
    expected = [True, False, True, True, True, True, False]
    assert [tuple(each.features.values()) for each in decisions] == [(x, not x) for x in expected] + [
        (None,) * 2
    ]


@pytest.mark.parametrize("given", ['"empty.txt"', "[]"])
def test_an_empty_list_holds_nothing(tmp_path, given):
    (tmp_path / "empty.txt").touch()
    lists = f"[lists]\nnamed = {given}"
    assert values_of(tmp_path, "x in named", {"x": "integer"}, [{"x": 1}], more=lists) == [False]


def test_tables(tmp_path):
    (tmp_path / "limits.csv").write_text("who,credit,note\n1,10.10,a note that is rather long\n2,,short\n")
    features = {"credit": "limits[x].credit", "note": "limits[x]['note']", "known": "x in limits"}
    decisions = decide_all(
        tmp_path, {"x": "integer"}, [{"x": x} for x in (1, 2, 3, None)], features, more=LIMITS
    )
    assert [tuple(decision.features.values()) for decision in decisions] == [
        (Decimal("10.10"), "a note that is rather long", True),
        (None, "short", True),
        (None, None, False),
        (None, None, None),
    ]


def test_a_table_row_holds_from_its_time(tmp_path):
    (tmp_path / "limits.csv").write_text(
        "who,credit,note,since\na,30,,2024-01-03 08:00\na,20,,2024-01-02 08:00\nb,5,,\n"
    )
    asked = [("a", 86_399), ("a", 86_400), ("a", 172_800), ("a", 172_799), ("b", 0)]
    events = [{"x": who, "time": at(second)} for who, second in asked]
    settings = {"more": LIMITS + 'valid_from = "since"', "timezone": "Asia/Shanghai"}
    assert values_of(tmp_path, "limits[x].credit", {"x": "text"}, events, **settings) == [None, 20, 30, 20, 5]


@pytest.mark.parametrize(
    ("rows", "cause"), [("a,1,\na,2,\n", "row 3.*listed again"), ("a,1.001,\n", "row 2.*credit.*places")]
)
def test_a_bad_table_is_refused_with_its_row(tmp_path, rows, cause):
    (tmp_path / "limits.csv").write_text(f"who,credit,note\n{rows}")
    with pytest.raises(PolicyError, match=cause):
        Engine(write_policy(tmp_path, more=LIMITS))


@pytest.mark.parametrize("inputs", ["", 'inputs = ["b", "a"]', 'inputs = ["a", "twin"]'])
def test_a_multiclass_model_takes_its_inputs_by_name(tmp_path, inputs):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    fitted = LogisticRegression().fit(frame, np.digitize(frame.a - 2 * frame.b, [-1, 1]))
    Model.load(fitted).save(tmp_path / "risk.json")
    decisions = decide_all(
        *(tmp_path, {"b": "number", "a": "number"}, frame.to_dict("records"), {"twin": "b"}),
        rules=[rule("risk[2] > 0.5")],
        more=f'[models.risk]\nfile = "risk.json"\n{inputs}',
    )
    expected = fitted.predict_proba(frame)
    np.testing.assert_allclose([decision.scores["risk"] for decision in decisions], expected, rtol=1e-6)
    assert [decision.action == "block" for decision in decisions] == list(expected[:, 2] > 0.5)


def test_text_categories_reach_a_model_as_in_training(tmp_path):
    random, shops = np.random.default_rng(0), ["fuel", "17", "a shop with a rather long name", "珠宝"]
    frame = pd.DataFrame({"shop": pd.Categorical(random.choice(shops, 400)), "x": random.normal(size=400)})
    fitted = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, min_child_samples=5, verbose=-1)
    fitted.fit(frame, frame.shop.cat.codes**2 + frame.x).booster_.save_model(tmp_path / "risk.txt")
    events = [{"shop": shop, "x": x} for shop in [*shops, "unseen", None] for x in (0.5, None)]
    model = '[models.risk]\nfile = "risk.txt"'
    decisions = decide_all(tmp_path, {"shop": "text", "x": "number"}, events, more=model)
    asked = pd.DataFrame(events).replace({"shop": {"unseen": None}}).astype({"shop": "category"})
    assert [decision.scores["risk"] for decision in decisions] == pytest.approx(
        fitted.predict(asked), rel=1e-6
    )
