import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks import accuracy
from tidegate import Engine, backtest
from tidegate.cli.app import run

EXAMPLES = Path(__file__).parents[1] / "examples"
MADRID, WARSAW = (40.4, -3.7), (52.2, 21.0)
BAR_COLUMNS = ["time", "open", "high", "low", "price", "volume", *"abcdef"]


def decided(name):
    return backtest(EXAMPLES / name / "policy.toml", EXAMPLES / name / "events.csv")


@pytest.mark.parametrize("name", sorted(folder.name for folder in EXAMPLES.iterdir()))
def test_every_example_runs_as_it_is_checked_out(name, tmp_path, capsys):
    policy, events = (str(EXAMPLES / name / file) for file in ("policy.toml", "events.csv"))
    assert run(["check", policy]) == 0
    assert run(["backtest", policy, events, "--report", str(tmp_path / "report.html")]) == 0
    assert f"Decided {pl.read_csv(events).height:,} events" in capsys.readouterr().out


class TestCards:
    @pytest.fixture
    def pay(self):
        with Engine(EXAMPLES / "cards/policy.toml") as engine:
            ids = iter(range(10_000))

            def pay(time, amount="20.00", place=(None, None), customer="C0", terminal="T1"):
                event = {
                    "TRANSACTION_ID": next(ids),
                    "TX_DATETIME": f"2026-06-01 {time}",
                    "TX_AMOUNT": amount,
                }
                where = {"CUSTOMER_ID": customer, "TERMINAL_ID": terminal, "LAT": place[0], "LON": place[1]}
                return engine.decide(event | where)

            yield pay

    def test_the_fourth_tiny_payment_in_ten_minutes_is_card_testing(self, pay):
        times = ["10:00:00", "10:03:00", "10:06:00", "10:10:00", "10:11:00"]
        assert ["card testing" in pay(time, "1.00").rules for time in times] == [False] * 4 + [True]

    def test_two_swipes_in_one_second_are_impossible_travel(self, pay):
        assert "impossible travel" not in pay("10:00:00", place=MADRID).rules
        second = pay("10:00:00", place=WARSAW)
        assert "impossible travel" in second.rules
        assert second.features["km_from_previous"] == pytest.approx(2_287, rel=0.005)

    def test_an_online_payment_between_two_swipes_hides_nothing(self, pay):
        pay("10:00:00", place=MADRID)
        assert "impossible travel" not in pay("10:10:00").rules
        assert "impossible travel" in pay("10:20:00", place=WARSAW).rules

    def test_a_flight_is_possible_travel_even_just_after_an_online_payment(self, pay):
        pay("10:00:00", place=MADRID)
        pay("14:59:00")
        assert "impossible travel" not in pay("15:00:00", place=WARSAW).rules

    def test_the_credit_limit_holds_to_the_cent(self, pay):
        credit = pl.read_csv(EXAMPLES / "cards/limits.csv").row(by_predicate=pl.col("customer") == "C0")[1]
        pay("10:00:00", credit - Decimal("0.30"))
        over = ["over the credit limit" in pay(f"1{hour}:00:00", 0.1).rules for hour in range(1, 5)]
        assert over == [False, False, False, True]

    def test_a_stolen_terminal_is_blocked(self, pay):
        assert pay("10:00:00").action == "allow"
        stolen = pay("11:00:00", terminal="T9001")
        assert (stolen.action, list(stolen.rules)) == ("block", ["stolen terminal"])

    def test_its_events_show_the_patterns_and_its_model_knows_them(self):
        hits = decided("cards").explode("rules").drop_nulls("rules")
        precision = dict(hits.group_by("rules").agg(pl.mean("TX_FRAUD")).rows())
        assert precision["card testing"] == precision["impossible travel"] == 1
        assert precision["likely fraud"] > 0.9
        assert "over the credit limit" in precision

    def test_it_trains_on_its_own_events(self, tmp_path, capsys):
        cards = shutil.copytree(EXAMPLES / "cards", tmp_path / "cards")
        assert run(["train", str(cards / "policy.toml"), str(cards / "events.csv"), "--model", "fraud"]) == 0
        assert "average precision" in capsys.readouterr().out

    def test_it_beats_the_handbook_on_the_handbooks_split(self, shared_data):
        result = accuracy.measure(shared_data / "cards/transactions.parquet")
        assert (result.training_rows, result.test_rows) == (67_240, 58_264)
        assert result.average_precision >= 0.70


class TestMoneyLaundering:
    def test_each_pattern_raises_its_alert_and_nothing_else_does(self):
        alerts = decided("aml").filter(pl.col("action") != "allow")
        assert {
            int(id): (action, rules[0]) for id, action, rules in alerts["id", "action", "rules"].rows()
        } == {
            4: ("review", "pass-through"),
            8: ("review", "split deposits"),
            13: ("review", "fan-in"),
            17: ("review", "just under the daily limit"),
            22: ("review", "fan-out"),
            29: ("block", "sanctioned party"),
        }

    def test_pass_through_reads_the_inflow_of_the_account_that_pays(self):
        onward = decided("aml").row(by_predicate=pl.col("sender") == "B-107", named=True)
        assert (onward["received_2d"], onward["sent_2d"]) == (9_000, 8_900)

    def test_the_banking_day_turns_at_five(self):
        assert decided("aml").filter(receiver="A-103")["cash_today"].to_list() == [6_000, 5_500]


class TestMarket:
    def assert_equals_pandas(self, ours, prices):
        """`prices` is indexed by time, for one instrument."""
        volume = prices["volume"].rolling("5min").sum()
        macd = (
            prices["price"].ewm(span=12, adjust=False).mean()
            - prices["price"].ewm(span=26, adjust=False).mean()
        )
        expected = {
            "volume_5m": volume,
            "vwap_5m": (prices["price"] * prices["volume"]).rolling("5min").sum() / volume,
            "macd": macd,
            "macd_signal": macd.ewm(span=9, adjust=False).mean(),
        }
        for name, values in expected.items():
            np.testing.assert_allclose(ours[name].to_numpy(), values, rtol=1e-9, atol=1e-8, err_msg=name)

    def test_each_symbol_of_its_events_equals_pandas(self):
        ours = decided("market")
        bars = pd.read_csv(EXAMPLES / "market/events.csv", index_col="time", parse_dates=True)
        for symbol, prices in bars.groupby("symbol"):
            self.assert_equals_pandas(ours.filter(symbol=symbol), prices)

    def test_the_surge_and_the_stray_price_are_found(self):
        fired = decided("market").explode("rules").drop_nulls("rules").unique("rules", keep="first")
        assert set(fired.select("rules", "symbol", pl.col("time").dt.to_string("%H:%M")).rows()) == {
            ("volume surge", "AAA", "16:11"),
            ("momentum turns on heavy volume", "AAA", "16:10"),
            ("far from VWAP", "BBB", "16:40"),
        }

    def test_a_gap_at_the_open_is_no_stray_price(self):
        times = ["2024-03-01 15:59", "2024-03-04 09:30", "2024-03-04 09:31"]
        bars = pl.DataFrame({"time": times, "price": [100, 110, 121], "volume": 1})
        assert backtest(EXAMPLES / "market/policy.toml", bars)["action"].to_list() == [
            "allow",
            "allow",
            "halt",
        ]

    def test_real_minute_bars_equal_pandas(self, shared_data, tmp_path):
        files = sorted((shared_data / "market").glob("BTCUSDT-*.csv"))
        command = ["backtest", EXAMPLES / "market/policy.toml", *files, "--out", tmp_path / "out.parquet"]
        assert run([*map(str, command), "--columns", ",".join(BAR_COLUMNS)]) == 0
        bars = pd.concat(pd.read_csv(file, names=BAR_COLUMNS) for file in files)
        # Milliseconds in 2020, microseconds in 2025.
        bars.index = pd.to_datetime(bars["time"].where(bars["time"] > 1e14, bars["time"] * 1_000), unit="us")
        self.assert_equals_pandas(pl.read_parquet(tmp_path / "out.parquet"), bars)

    def test_real_trades_with_tied_times_equal_pandas(self, shared_data):
        file = shared_data / "market/ibm_20131007_trade.zip"
        trades = pd.read_csv(file, names=["ms", "price", "volume"], usecols=[0, 1, 2])
        trades["time"] = pd.Timestamp("2013-10-07", tz="America/New_York") + pd.to_timedelta(
            trades["ms"], "ms"
        )
        trades["price"] /= 10_000
        assert trades["time"].duplicated().any()
        self.assert_equals_pandas(backtest(EXAMPLES / "market/policy.toml", trades), trades.set_index("time"))
