"""The demo: simulate card traffic, train on the early weeks, and judge the policy on the later ones."""

import time
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from tidegate.engine.engine import Engine
from tidegate.offline.backtesting import backtest
from tidegate.offline.demo.simulation import START, simulate
from tidegate.offline.report.layout import Layout
from tidegate.offline.report.reading import Progress, Reading
from tidegate.offline.report.tally import Tally
from tidegate.offline.training import Trained, train
from tidegate.policy.loading import load_policy
from tidegate.policy.policy import Policy

POLICY_FILE, MODEL_FILE, EVENTS_FILE = "policy.toml", "risk.json", "payments.parquet"

_CARDS = 1_500
_DAYS = 70
_TRAINING_DAYS = 42
_TREES = 100
_TIMED_DECISIONS = 10_000


@dataclass(frozen=True)
class Tour:
    policy: Policy
    payments: pl.DataFrame
    trained: Trained
    tally: Tally
    # For each kind of fraud on the unseen days: its name, its payments, and how many of them raised an alert.
    patterns: list[tuple[str, int, int]]
    backtest_seconds: float
    latency_p50_us: float
    latency_p99_us: float


def run_tour(folder: Path, progress: Progress) -> Tour:
    """Leaves the policy, the model and the payments in `folder`."""
    with progress("Simulating card payments"):
        payments = simulate(_CARDS, _DAYS)
        payments.write_parquet(folder / EVENTS_FILE)
        (folder / POLICY_FILE).write_bytes(
            files("tidegate.offline.demo").joinpath("policy.toml").read_bytes()
        )
    untrained = load_policy(folder / POLICY_FILE, training="risk")
    until = START + timedelta(_TRAINING_DAYS)
    trained = train(untrained, "risk", Reading(payments, progress=progress), until=until, trees=_TREES)

    policy = load_policy(folder / POLICY_FILE)
    with progress("Timing single decisions"):
        p50_us, p99_us = np.percentile(_latencies_ns(policy, payments), [50, 99]) / 1_000
    with progress("Backtesting"):
        started = time.perf_counter()
        decisions = backtest(policy, payments)
        seconds = time.perf_counter() - started

    unseen = decisions.with_columns(payments["pattern"]).filter(
        pl.col("time") >= until + timedelta(microseconds=policy.event.label_delay_us)
    )
    frauds = unseen.drop_nulls("pattern").group_by("pattern")
    patterns = frauds.agg(pl.len(), (pl.col("action") != policy.actions[0]).sum()).sort("pattern").rows()
    return Tour(policy, payments, trained, _tally(policy, unseen), patterns, seconds, p50_us, p99_us)


def _tally(policy: Policy, decisions: pl.DataFrame) -> Tally:
    # A simulation knows every outcome at once, so the last days can be judged too.
    tally = Tally(replace(Layout.of(policy), maturity_us=0))
    tally.add(
        decisions, decisions.select(repeat=pl.repeat(False, pl.len()), unsure=pl.col("rules").list.head(0))
    )
    tally.finish()
    return tally


def _latencies_ns(policy: Policy, payments: pl.DataFrame) -> list[int]:
    """Decides the last payments one at a time, with all the earlier ones in the windows."""
    events = payments.drop("fraud", "pattern")
    latencies = []
    with Engine(policy) as engine:
        engine.decide_many(events.head(-_TIMED_DECISIONS))
        for event in events.tail(_TIMED_DECISIONS).with_columns(pl.col("amount").cast(pl.Float64)).to_dicts():
            started = time.perf_counter_ns()
            engine.decide(event)
            latencies.append(time.perf_counter_ns() - started)
    return latencies
