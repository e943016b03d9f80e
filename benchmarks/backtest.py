"""`backtest` beside Polars and XGBoost, on the same frame and threads: `python -m benchmarks.backtest`.

Polars fixes its number of threads at import, so set POLARS_MAX_THREADS to choose it for every side.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from xgboost import Booster

from benchmarks.cards import DAYS, FEATURES, WINDOWS, full_policy, transactions, write_policy
from benchmarks.timing import best_seconds, print_table, verdict
from tidegate import backtest

TIME, DELAY_DAYS = "TX_DATETIME", 7
ROUNDS = 3
Rolling = Callable[[pl.DataFrame, str, str, list[int]], pl.DataFrame]


def rolling_over(frame: pl.DataFrame, key: str, value: str, days: list[int]) -> pl.DataFrame:
    """For each length, the count `n` and the sum `s` of the key's events."""
    sums = [
        pl.col(column).rolling_sum_by(TIME, f"{length}d").over(key).alias(f"{name}{length}")
        for length in days
        for name, column in (("n", "one"), ("s", value))
    ]
    return frame.lazy().with_columns(one=pl.lit(1)).select(sums).collect()


def rolling_sorted(frame: pl.DataFrame, key: str, value: str, days: list[int]) -> pl.DataFrame:
    """The same, with each key's events laid end to end on one axis, which needs integer keys."""
    axis = pl.col(key) * 10**10 + pl.col(TIME).dt.epoch("s")
    laid_out = (
        frame.lazy()
        .select(value, axis=axis, one=pl.lit(1))
        .with_row_index()
        .sort("axis", maintain_order=True)
    )
    sums = [
        pl.col(column).rolling_sum_by("axis", f"{length * 86_400}i").alias(f"{name}{length}")
        for length in days
        for name, column in (("n", "one"), ("s", value))
    ]
    result = laid_out.select("index", *sums).collect()
    places = np.empty(frame.height, np.uint32)
    places[result["index"].to_numpy()] = np.arange(frame.height, dtype=np.uint32)
    return result.drop("index")[places]


def polars_windows(frame: pl.DataFrame, rolling: Rolling) -> pl.DataFrame:
    customers = rolling(frame, "CUSTOMER_ID", "TX_AMOUNT", list(DAYS))
    terminals = rolling(frame, "TERMINAL_ID", "TX_FRAUD", [DELAY_DAYS, *(DELAY_DAYS + days for days in DAYS)])
    columns = {}
    for days in DAYS:
        count, frauds = (
            terminals[f"{name}{DELAY_DAYS + days}"] - terminals[f"{name}{DELAY_DAYS}"] for name in "ns"
        )
        columns[f"count_{days}d"] = customers[f"n{days}"]
        columns[f"mean_{days}d"] = customers[f"s{days}"] / customers[f"n{days}"]
        columns[f"terminal_count_{days}d"], columns[f"terminal_risk_{days}d"] = (
            count,
            (frauds / count).fill_nan(0),
        )
    return frame.with_columns(**columns)


def polars_decisions(frame: pl.DataFrame, rolling: Rolling, booster: Booster) -> pl.DataFrame:
    column = pl.col
    table = polars_windows(frame, rolling).with_columns(
        weekend=column(TIME).dt.weekday() >= 6,
        night=column(TIME).dt.hour() <= 6,
        amount_ratio=column("TX_AMOUNT") / column("mean_30d"),
    )
    inputs = table.select(*FEATURES).cast(pl.Float32).to_numpy(order="c")
    block = (column("fraud") > 0.9) | (column("TX_AMOUNT") > 220)
    review = (
        (column("fraud") > 0.5)
        | (column("night") & (column("count_1d") > 8))
        | ((column("terminal_risk_7d") > 0.5) & (column("amount_ratio") > 1))
    )
    action = (
        pl.when(block).then(pl.lit("block")).when(review).then(pl.lit("review")).otherwise(pl.lit("allow"))
    )
    return table.with_columns(fraud=booster.inplace_predict(inputs, validate_features=False)).with_columns(
        action=action
    )


def check(ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    # Polars lets an event see later ones in the same second, which Tidegate may not.
    is_alone = ~ours.select(pl.struct("CUSTOMER_ID", TIME).is_duplicated()).to_series()
    ours, theirs = ours.filter(is_alone), theirs.filter(is_alone)
    for name in WINDOWS:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-6, err_msg=name)
    if "action" in theirs:
        # Its sums drift in the last digits, which now and then crosses a threshold.
        assert np.isclose(ours["fraud"], theirs["fraud"], atol=1e-5).mean() > 0.9999
        assert (ours["action"] == theirs["action"]).mean() > 0.9999


def main() -> None:
    frame, threads, rows = transactions(), pl.thread_pool_size(), []
    with tempfile.TemporaryDirectory() as folder:
        full, fitted = full_policy(Path(folder))
        booster = fitted.get_booster()
        booster.set_param("nthread", threads)
        jobs = {
            "12 window features": (
                write_policy(Path(folder, "windows.toml"), WINDOWS),
                polars_windows,
                (2, 4),
            ),
            "with model and rules": (full, partial(polars_decisions, booster=booster), (3, 6)),
        }
        for name, (policy, peer, targets) in jobs.items():
            ours = partial(backtest, policy, frame, threads=threads)
            ways = {"rolling over key": rolling_over, "sorted onto one axis": rolling_sorted}
            peers = {way: partial(peer, frame, rolling) for way, rolling in ways.items()}
            for run_peer in peers.values():
                check(ours(), run_peer())
            # The sides take turns, so that a noisy spell falls on all of them.
            rounds = [[best_seconds(side, 0.5, 1) for side in (ours, *peers.values())] for _ in range(ROUNDS)]
            seconds, *peer_seconds = np.min(rounds, axis=0)
            ratio = min(peer_seconds) / seconds
            others = ", ".join(f"{way} {each:.3f}" for way, each in zip(peers, peer_seconds, strict=True))
            rows.append([name, f"{seconds:.3f}", others, f"{ratio:.2f}x", verdict(ratio, *targets)])
    print(f"{frame.height:,} rows, {threads} threads")
    print_table(["Work", "Tidegate, s", "Peer, s", "Ratio to the faster", "Target"], rows)


if __name__ == "__main__":
    main()
