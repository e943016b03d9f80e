import os
import re
import shutil
import subprocess
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from tidegate import Model
from tidegate.offline.report import charts, figures
from tidegate.offline.report.findings import examine
from tidegate.offline.report.layout import Layout
from tidegate.offline.report.maturity import Maturity
from tidegate.offline.report.page import render
from tidegate.offline.report.ranking import Ranking
from tidegate.offline.report.reading import Reading
from tidegate.offline.report.tally import Outcomes
from tidegate.policy.loading import load_policy

POLICY = """
[event]
id = "id"
time = "time"
label = "fraud"
label_delay = "2d"

[event.fields]
card = "text"
amount = "decimal(2)"

[[rules]]
name = "large"
when = "amount >= 100"
action = "review"

[[rules]]
name = "bad card"
when = "card == 'bad'"
action = "block"

[[rules]]
name = "trusted"
when = "card == 'vip'"
action = "allow"
final = true
"""
MODEL = '[models.risk]\nfile = "risk.json"\ninputs = ["amount"]\n'
EVENTS = pl.DataFrame(
    [
        (1, "2026-01-01 09:00", "a", "10.00", 0),
        (2, "2026-01-01 10:00", "a", "100.10", 1),
        (3, "2026-01-01 11:00", "bad", "200.20", 1),
        (3, "2026-01-01 11:00", "bad", "200.20", 1),
        (4, "2026-01-01 23:00", "bad", "5.00", 1),
        (5, "2026-01-02 09:00", "vip", "400.00", 1),
        (6, "2026-01-02 10:00", "b", "150.00", 0),
        (7, "2026-01-02 11:00", None, "20.00", None),
        (8, "2026-01-02 12:00", "b", "30.00", 0),
        (9, "2026-01-04 12:00", "b", "900.00", 1),
    ],
    schema=["id", "time", "card", "amount", "fraud"],
    orient="row",
)


@pytest.fixture
def policy_of(tmp_path):
    Model.load(LogisticRegression().fit([[0], [300]], [0, 1]), input_names=["amount"]).save(
        tmp_path / "risk.json"
    )

    def policy_of(text):
        (tmp_path / "policy.toml").write_text(text, encoding="utf-8")
        return load_policy(tmp_path / "policy.toml")

    return policy_of


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += f" {data}"


class TestTally:
    def test_the_headline_figures(self, policy_of):
        tally = examine(policy_of(POLICY), Reading(EVENTS)).tally
        assert (tally.events, tally.repeats, tally.alerts, tally.blank_labels) == (9, 1, 5, 1)
        assert tally.judged == Outcomes(8, 4, Decimal("705.30"))
        assert tally.alerted == Outcomes(4, 3, Decimal("305.30"))
        assert (tally.miss_rate, tally.false_alarm_rate, tally.alerts_per_day) == (1 / 4, 1 / 4, 5 / 3)

    def test_each_rules_hits_precision_and_what_it_alone_caught(self, policy_of):
        tally = examine(policy_of(POLICY), Reading(EVENTS)).tally
        assert tally.hits["bad card"] == 2
        assert tally.by_rule["bad card"].precision == 1
        assert tally.by_sole_rule["large"] == Outcomes(2, 1, Decimal("100.10"))
        assert tally.by_sole_rule["bad card"] == Outcomes(1, 1, Decimal("5.00"))
        assert tally.by_sole_rule["trusted"] == Outcomes()
        assert tally.unsure == {"bad card": 1, "trusted": 1}

    def test_newest_first_gives_the_same_figures(self, policy_of):
        forward, backward = (
            examine(policy_of(POLICY), Reading(rows)).tally for rows in (EVENTS, EVENTS.reverse())
        )
        assert figures.headlines(forward) == figures.headlines(backward)

    def test_days_are_those_of_the_policys_time_zone(self, policy_of):
        policy = policy_of(POLICY.replace("[event]", '[event]\ntimezone = "Asia/Shanghai"'))
        tally = examine(policy, Reading(EVENTS.with_columns(pl.col("time") + ":00Z"))).tally
        assert tally.days[date(2026, 1, 1)].total() == 3

    def test_an_outcome_dated_after_the_data_ends_is_not_judged(self, policy_of):
        policy = policy_of(POLICY.replace('label_delay = "2d"', 'label_time = "known"'))
        known = pl.when(pl.col("id") == 2).then(pl.lit("2026-02-01 00:00")).otherwise("time")
        assert examine(policy, Reading(EVENTS.with_columns(known=known))).tally.judged.events == 8

    @pytest.mark.parametrize(
        ("fields", "expected"),
        [
            ('price = "decimal(2)"', "price"),
            ('fee = "decimal(2)"\nTX_AMOUNT = "number"', "TX_AMOUNT"),
            ('fee = "decimal(2)"\nbalance = "decimal(2)"', None),
        ],
    )
    def test_the_money_column_is_guessed_only_when_it_is_clear(self, policy_of, fields, expected):
        assert Layout.of(policy_of(f'[event]\ntime = "t"\n[event.fields]\n{fields}')).amount == expected


class TestMaturity:
    def due(self, chunks, delay):
        maturity, frames = Maturity(), []
        for times in chunks:
            frame = pl.DataFrame({"time_us": times}, schema={"time_us": pl.Int64})
            frames += maturity.add(frame.with_columns(due_us=pl.col("time_us") + delay))
        return sorted(time for frame in frames + maturity.finish() for time in frame["time_us"])

    @settings(max_examples=40)
    @given(st.lists(st.lists(st.integers(0, 100), max_size=30), max_size=5), st.integers(0, 50))
    def test_it_keeps_exactly_the_rows_due_by_the_last_event(self, chunks, delay):
        times = sorted(time for chunk in chunks for time in chunk)
        assert self.due(chunks, delay) == [time for time in times if time + delay <= times[-1]]

    def test_one_event_dated_2099_does_not_make_the_rest_due(self):
        assert self.due([[*range(50), 4 * 10**15], [*range(50, 100)]], delay=10) == [*range(90)]

    def test_rows_are_let_go_as_the_stream_passes(self):
        frame = pl.DataFrame({"time_us": range(1_000), "due_us": range(10, 1_010)})
        assert sum(map(len, Maturity().add(frame))) > 950


class TestRanking:
    @pytest.mark.parametrize("squash", [lambda x: x, lambda x: 1 / (1 + np.exp(-x - 15)), np.round])
    def test_it_agrees_with_scikit_learn(self, squash):
        random = np.random.default_rng(0)
        positive = random.random(200_000) < 0.02
        scores = squash(random.normal(2.5 * positive, 1))
        ranking = Ranking()
        for part in np.array_split(np.arange(scores.size), 5):
            ranking.add(pl.Series(scores[part]), pl.Series(positive[part]))
        curve = ranking.curve()
        assert curve.average_precision == pytest.approx(average_precision_score(positive, scores), abs=3e-4)
        assert curve.roc_auc == pytest.approx(roc_auc_score(positive, scores), abs=1e-5)
        assert curve.points.height < scores.size / 2
        for point in curve.at_recalls([0.3, 0.8]).to_dicts():
            assert point["flagged"] == (scores >= point["threshold"]).sum()

    def test_one_outcome_alone_makes_no_curve(self):
        ranking = Ranking()
        ranking.add(pl.Series([0.1, 0.9, None]), pl.Series([False, False, True]))
        assert ranking.curve() is None


@pytest.mark.parametrize(
    ("fraction", "text"),
    [(None, "–"), (0, "0.0%"), (0.5, "50.0%"), (0.000012, "0.0012%"), (0.99996, "99.9960%"), (1, "100.0%")],
)
def test_a_percentage_never_hides_a_rare_thing(fraction, text):
    assert figures.percent(fraction) == text


@pytest.mark.parametrize(("days", "period"), [(1, "day"), (200, "day"), (201, "week"), (3_000, "month")])
def test_long_spans_share_a_bounded_number_of_bars(days, period):
    chart = charts.daily_chart(
        {date(2000, 1, 1) + timedelta(n): Counter(block=7) for n in range(days)}, ("block",)
    )
    assert (chart.period, len(chart.bars) <= 200) == (period, True)
    assert {bar.parts[0][1] for bar in chart.bars} == {7}


class TestPage:
    def test_it_holds_every_figure_and_refers_to_nothing_outside(self, policy_of):
        html = render(examine(policy_of(POLICY + MODEL), Reading(EVENTS)))
        page = Page(html)
        for expected in [
            "Miss rate 25.0%",
            "False-alarm rate 25.0%",
            "Money caught 305.30",
            "Alerts per day 1.7",
        ]:
            assert expected in page.text
        assert "bad card card == 'bad' block 2 100.0% 2 1 5.00 1" in page.text
        assert not re.search(r"[a-z]\.[A-Z]", html.split("<body")[1])  # sentences that ran together
        assert (page.tags["svg"], page.tags["polyline"]) == (2, 1)
        assert not page.attributes & {"src", "href"}
        assert not re.search(r"url\(|@import|<script|<link", html)

    @pytest.mark.parametrize(
        ("policy", "events", "sentence"),
        [
            (POLICY.replace('label = "fraud"\nlabel_delay = "2d"', ""), EVENTS, "names no label"),
            (POLICY + MODEL, EVENTS.drop("fraud"), "no values for 'fraud'"),
            (POLICY, EVENTS.head(2), "not yet due when the data ends: 2 events"),
            (POLICY + MODEL, EVENTS.clear(), "0 events"),
            ('[event]\ntime = "time"', EVENTS, "10 events"),
        ],
    )
    def test_without_outcomes_it_claims_no_accuracy(self, policy_of, policy, events, sentence):
        text = Page(render(examine(policy_of(policy), Reading(events)))).text
        assert sentence in text
        assert "Miss rate" not in text

    def test_without_an_amount_it_shows_no_money(self, policy_of):
        policy = policy_of(POLICY.replace("amount", "size").replace("decimal(2)", "number"))
        text = Page(render(examine(policy, Reading(EVENTS.rename({"amount": "size"}))))).text
        assert "Miss rate" in text
        assert "Money" not in text

    def test_its_size_does_not_follow_the_rows(self, policy_of):
        random = np.random.default_rng(0)
        start = datetime(2020, 1, 1, tzinfo=UTC)
        times = pl.datetime_range(start, start + timedelta(2_000), "30m", eager=True)
        events = pl.DataFrame({"time": times, "amount": random.integers(300, size=len(times))}).with_columns(
            id=pl.int_range(pl.len()), card=pl.lit("a"), fraud=pl.Series(random.integers(2, size=len(times)))
        )
        assert len(render(examine(policy_of(POLICY + MODEL), Reading(events)))) < 100_000

    @pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
    def test_a_browser_draws_it_and_shows_markup_in_names_as_text(self, policy_of, tmp_path):
        policy = policy_of(POLICY.replace('"large"', '"<i>大额</i> & more"') + MODEL)
        report = tmp_path / "report.html"
        report.write_text(render(examine(policy, Reading(EVENTS))), encoding="utf-8")
        offline = [
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--disable-background-networking",
            "--disable-quic",
        ]
        fresh = [f"--user-data-dir={tmp_path / 'profile'}", "--no-first-run", "--disable-component-update"]
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [
            "chromium",
            "--headless",
            "--disable-gpu",
            "--enable-logging=stderr",
            *offline,
            *fresh,
            *as_root,
        ]
        browser = subprocess.run(
            [*command, "--dump-dom", report.as_uri()], capture_output=True, check=True, timeout=90
        )
        page = Page(browser.stdout.decode())
        assert "<i>大额</i> & more" in page.text
        assert (page.tags["i"], page.tags["svg"], page.tags["rect"]) == (0, 2, 4)
        # Bad SVG geometry and blocked requests are both reported on the page's console.
        assert b"CONSOLE" not in browser.stderr
