import polars as pl

from tidegate.cli.app import run
from tidegate.offline.demo.simulation import simulate
from tidegate.offline.demo.tour import run_tour
from tidegate.offline.report.reading import unseen

PATTERNS = ["card testing", "cloned card", "leaked number", "rogue terminal", "stolen card"]


def test_the_simulation_is_seeded_ordered_and_mostly_honest():
    payments = simulate(300, 60)
    assert payments.equals(simulate(300, 60))
    assert not payments.equals(simulate(300, 60, seed=1))
    assert payments["time"].is_sorted()
    assert payments["id"].is_unique().all()
    assert sorted(payments.filter(pl.col("fraud") == 1)["pattern"].unique()) == PATTERNS
    assert 0.003 < payments["fraud"].mean() < 0.03


def test_the_tour_catches_most_fraud_on_days_that_the_model_never_saw(tmp_path):
    tour = run_tour(tmp_path, unseen)
    assert min(tour.tally.days) > tour.trained.training.last.date()
    assert [name for name, frauds, caught in tour.patterns if caught > frauds / 2] == PATTERNS
    assert sum(caught for _, _, caught in tour.patterns) == tour.tally.alerted.positives
    assert tour.tally.false_alarm_rate < 0.005
    assert 0 < tour.latency_p50_us <= tour.latency_p99_us


def test_what_the_demo_keeps_can_be_backtested_and_is_never_overwritten(tmp_path, capsys):
    assert run(["demo", "--once", "--keep", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in [*PATTERNS, "Money caught", "One decision", "Backtest"])
    assert run(["backtest", str(tmp_path / "policy.toml"), str(tmp_path / "payments.parquet")]) == 0
    assert run(["demo", "--keep", str(tmp_path)]) == 2
    assert "already exists" in capsys.readouterr().err
