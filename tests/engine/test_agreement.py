"""Every way in gives the same bits."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from random import Random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingClassifier

from tests.policies import as_row, at, rule, write_policy
from tests.traffic import FIELDS, FUNCTIONS, frame_of, random_events, random_window
from tidegate import Engine, Model, backtest

ROWS = 42_000
INPUTS = ["small", "cents", "spent", "ratio"]
RULES = [
    rule("risk > 0.6", "review"),
    rule("spent > 200000 and ratio > 2"),
    rule("startswith(lower(word), 'k1')", "review", on_missing="fire"),
    rule("small == 6", "allow", final=True),
]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("agreement"), Random(1)
    matrix = np.random.default_rng(0).normal(size=(500, 4)) * [3, 3000, 1e5, 2]
    fitted = HistGradientBoostingClassifier(max_iter=10).fit(matrix, (matrix > 0).sum(axis=1) > 2)
    Model.load(fitted).save(folder / "risk.json")
    features = {
        f"{function}{number}": str(random_window(random, function, (3, 50, 900)))
        for function in FUNCTIONS
        for number in range(2)
    } | {
        "spent": "sum(cents, by=sender, window='5m')",
        "ratio": "cents / mean(cents, by=sender, window=20, current=False)",
        "previous_word": "lag(lower(word), 2, by=receiver)",
        "usual_risk": "mean(risk, by=receiver, window='10m', where=ratio > 1)",
    }
    model = f'[models.risk]\nfile = "risk.json"\ninputs = {INPUTS}'
    return write_policy(folder, FIELDS, features, rules=RULES, more=model, id="id", lateness="1m")


def decided_one_by_one(policy, **traffic):
    random = Random(2)
    events = random_events(random, ROWS, keys=300, drift=5000, **traffic)
    for index in random.sample(range(1, ROWS), 400):
        # Under disorder a repeat may be of any age; in a backtest it follows its original.
        events[index] = events[random.randrange(index) if traffic else index - 1]
    with Engine(policy) as engine:
        rows = [as_row(engine.decide(event)) for event in events]
    return frame_of(events), {name: [row[name] for row in rows] for name in rows[0]}


@pytest.fixture(scope="module")
def ordered(policy):
    return decided_one_by_one(policy)


@pytest.fixture(scope="module")
def disordered(policy):
    return decided_one_by_one(policy, disorder=60, stragglers=0.002)


def assert_same(results, expected):
    for name, values in expected.items():
        column = results[name]
        wanted = pl.Series(values, dtype=column.dtype, strict=False)
        differing = (~column.eq_missing(wanted)).arg_true()
        assert differing.is_empty(), (name, differing[0], column[differing[0]], values[differing[0]])


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_backtest_equals_live_decisions(policy, ordered, threads):
    frame, expected = ordered
    assert set(expected["action"]) == {"allow", "review", "block"}
    assert_same(backtest(policy, frame, threads=threads), expected)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_one_frame_equals_live_decisions(policy, disordered, threads):
    frame, expected = disordered
    assert {"late", "features_forgotten"} <= {flag for flags in expected["flags"] for flag in flags}
    with Engine(policy) as engine:
        assert_same(engine.decide_many(frame, threads=threads), expected)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_frame_may_be_cut_anywhere(policy, disordered, threads):
    frame, expected = disordered
    cuts = sorted([0, 0, 1, 64, 577, 1024, *Random(threads).sample(range(ROWS), 5), ROWS - 1, ROWS])
    with Engine(policy) as engine:
        parts = [engine.decide_many(frame[start:stop], threads=threads) for start, stop in pairwise(cuts)]
    assert_same(pl.concat(parts, how="vertical_relaxed"), expected)


def test_frames_and_single_events_share_one_history(policy, disordered):
    frame, expected = disordered
    with Engine(policy) as engine:
        for start in range(0, 6000, 600):
            engine.decide_many(frame[start : start + 590])
            for index in range(start + 590, start + 600):
                row = as_row(engine.decide(frame.row(index, named=True)))
                assert row == {name: values[index] for name, values in expected.items()}


def test_pandas_and_arrow_frames_equal_polars(policy, ordered):
    frame = ordered[0].head(300).drop("huge").with_columns(huge=1)
    expected = backtest(policy, frame)
    for other in (frame.to_arrow(), frame.to_pandas()):
        assert_frame_equal(backtest(policy, other), expected, check_exact=True)


def test_threads_that_share_an_engine_each_count_once(tmp_path):
    features = {"seen": "count(window='1d')", "own": "count(by=caller, window='1d')", "last": "last(note)"}
    policy = write_policy(tmp_path, {"caller": "integer", "note": "text"}, features, id="id")

    def call(caller):
        note = f"a note from caller {caller}, too long to be held in a value"
        events = [{"id": f"{caller}-{n}", "time": at(0), "caller": caller, "note": note} for n in range(600)]
        rows = []
        for start in range(0, 600, 50):
            part = events[start : start + 50]
            if caller % 2:
                rows += engine.decide_many(pl.DataFrame(part)).to_dicts()
            else:
                rows += [engine.decide(event).features for event in part]
            engine.label(part[0]["id"], 1)
        assert [(row["own"], row["last"]) for row in rows] == [(n, note) for n in range(1, 601)]
        return [row["seen"] for row in rows]

    with Engine(policy) as engine, ThreadPoolExecutor(6) as pool:
        seen = [count for counts in pool.map(call, range(6)) for count in counts]
    assert sorted(seen) == list(range(1, 3601))
