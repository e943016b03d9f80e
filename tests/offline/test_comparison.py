from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from tidegate import TidegateError, backtest
from tidegate.offline.comparison import EXAMPLES_MAX
from tidegate.offline.report.findings import examine
from tidegate.offline.report.page import render
from tidegate.offline.report.reading import Reading
from tidegate.offline.report.tally import Outcomes
from tidegate.policy.loading import load_policy

EVENTS = """id,time,amount,age,fraud
1,2026-01-01 09:00,10.00,30,0
2,2026-01-01 10:00,60.00,31,1
3,2026-01-01 11:00,70.00,32,0
3,2026-01-01 11:00,70.00,32,0
4,2026-01-01 12:00,80.00,old,1
5,2026-01-01 13:00,200.00,34,1
"""


@pytest.fixture
def policy_of(tmp_path):
    def policy_of(limit, action="review", more=""):
        path = tmp_path / f"{action}-{limit}.toml"
        path.write_text(
            f'[event]\nid = "id"\ntime = "time"\nlabel = "fraud"\nlabel_delay = "0s"\n'
            f'[event.fields]\namount = "decimal(2)"\n{more}\n'
            f'[[rules]]\nname = "large"\nwhen = "amount > {limit}"\naction = "{action}"\n'
        )
        return load_policy(path)

    return policy_of


@pytest.fixture
def events(tmp_path):
    (tmp_path / "events.csv").write_text(EVENTS)
    return [tmp_path / "events.csv"]


def test_flips_are_counted_judged_and_marked(policy_of, events, tmp_path):
    findings = examine(
        policy_of(50), Reading(events), against=policy_of(100, "block"), out=tmp_path / "out.parquet"
    )
    comparison = findings.comparison
    assert comparison.flips == [("allow", "review", 3), ("block", "review", 1)]
    assert (comparison.compared, comparison.flipped) == (5, 4)
    assert (comparison.only_ours, comparison.only_theirs) == (Outcomes(3, 2, Decimal(140)), Outcomes())
    out = pl.read_parquet(tmp_path / "out.parquet")
    assert out["flipped"].to_list() == [False, True, True, True, True, True]
    assert out["against_action", "against_rules"].row(-1) == ("block", ["large"])
    assert "4 of 5 decisions flip" in render(findings)


def test_a_policy_against_itself_flips_nothing(policy_of, events):
    findings = examine(policy_of(50), Reading(events), against=policy_of(50))
    assert (findings.comparison.flips, findings.comparison.examples) == ([], [])
    assert "0 of 5 decisions flip" in render(findings)


@pytest.mark.parametrize(
    ("strict", "flipped"),
    [("theirs", [False, True, True, True, None, False]), ("ours", [False, True, True, True, False])],
)
def test_a_row_that_one_policy_refuses_shifts_no_other(policy_of, events, tmp_path, strict, flipped):
    age = {strict: 'age = "integer"'}
    ours, theirs = policy_of(50, more=age.get("ours", "")), policy_of(100, more=age.get("theirs", ""))
    reading = Reading(events, bad_rows=tmp_path / "bad.csv")
    findings = examine(ours, reading, against=theirs, out=tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["flipped"].to_list() == flipped
    assert findings.comparison.compared == 4


@pytest.mark.parametrize("shuffle", [False, True])
def test_long_files_line_up_in_any_order(policy_of, tmp_path, shuffle):
    rows = np.arange(300_000)
    amounts = np.random.default_rng(0).integers(200, size=rows.size)
    frame = pl.DataFrame({"id": rows, "time": 1_767_225_600 + rows, "amount": amounts})
    frame.sample(fraction=1, shuffle=shuffle, seed=0).write_parquet(file := tmp_path / "events.parquet")
    findings = examine(policy_of(50), Reading([file]), against=policy_of(100), out=tmp_path / "out.parquet")
    assert findings.comparison.flipped == ((amounts > 50) & (amounts <= 100)).sum()
    assert len(findings.comparison.examples) == EXAMPLES_MAX
    theirs = backtest(policy_of(100), file)["action"]
    assert pl.read_parquet(tmp_path / "out.parquet")["against_action"].equals(theirs)


def test_a_feature_is_never_replaced_by_a_mark(policy_of, events):
    ours = policy_of(50, more='[features]\nflipped = "amount > 1"')
    with pytest.raises(TidegateError, match="adds a column 'flipped'"):
        examine(ours, Reading(events), against=policy_of(100))
