"""Model.predict_one and Model.predict beside their peers: `python -m benchmarks.models [WORD...]`.

Words choose the models whose names contain them all. Everything runs on one thread, on rows that training
did not see. To measure AVX2 on a newer processor, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2.
"""

import argparse
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from benchmarks.model_peers import (
    ROOT,
    SINGLE_ROWS,
    Timing,
    library_of,
    time_lleaves,
    time_onnx,
    time_own_library,
)
from benchmarks.timing import best_seconds, print_table, seconds_per_call, verdict
from tidegate import Model

CARDS = ROOT.parent / "shared" / "data" / "cards"
TEST_ROWS = 10_000
ONE_TARGETS, MANY_TARGETS = (8, 15), (4, 8)

_xgboost = partial(XGBClassifier, learning_rate=0.1, n_jobs=1)
_lightgbm = partial(LGBMClassifier, n_jobs=1, verbose=-1)
MODELS = {
    ("XGBoost 300x6", "cards"): _xgboost(n_estimators=300, max_depth=6),
    ("XGBoost 300x6", "dense"): _xgboost(n_estimators=300, max_depth=6),
    ("LightGBM 300x6", "cards"): _lightgbm(n_estimators=300, max_depth=6, num_leaves=63),
    ("LightGBM 300x6", "dense"): _lightgbm(n_estimators=300, max_depth=6, num_leaves=63),
    ("XGBoost 50x3", "dense"): _xgboost(n_estimators=50, max_depth=3),
    ("LightGBM 1000x255 leaves", "dense"): _lightgbm(n_estimators=1000, num_leaves=255),
    ("unpruned forest of 100", "dense"): RandomForestClassifier(100, random_state=0),
}


@cache
def dataset(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Fifteen inputs and a label: the Fraud Detection Handbook's features, or noise that fills every tree."""
    if name == "cards":
        outcomes = pl.read_parquet(
            CARDS / "transactions.parquet", columns=["TRANSACTION_ID", "TX_AMOUNT", "TX_FRAUD"]
        )
        table = (
            pl.read_parquet(CARDS / "expected.parquet")
            .join(outcomes, on="TRANSACTION_ID")
            .sort("TRANSACTION_ID")
        )
        inputs = table.drop("TRANSACTION_ID", "TX_FRAUD").cast(pl.Float64)
        return inputs.to_numpy(order="c"), table["TX_FRAUD"].to_numpy()
    random = np.random.default_rng(0)
    rows = random.normal(size=(50_000, 15))
    signal = rows[:, 0] * rows[:, 1] + np.sin(2 * rows[:, 2]) + rows[:, 3:] @ random.normal(size=12) / 3
    return rows, (signal + random.normal(size=len(rows)) > 0).astype(int)


def measure(estimator: Any, data: str) -> tuple[Timing, dict[str, Timing]]:
    inputs, labels = dataset(data)
    fitted, rows = estimator.fit(inputs[:-TEST_ROWS], labels[:-TEST_ROWS]), inputs[-TEST_ROWS:]
    model, library = Model.load(fitted), library_of(fitted)
    scores, singles = model.predict(rows), list(rows[:SINGLE_ROWS])
    peers = {library: time_own_library(fitted, rows), "ONNX Runtime": time_onnx(fitted, rows)}
    if library == "LightGBM":
        peers["lleaves"] = time_lleaves(fitted, rows)

    np.testing.assert_allclose(scores, peers[library].scores, rtol=1e-6)
    np.testing.assert_array_equal(list(map(model.predict_one, singles)), scores[:SINGLE_ROWS])
    for name, peer in peers.items():
        # ONNX holds thresholds as float32, which sends a few rows another way.
        assert np.isclose(peer.scores, scores, rtol=0, atol=1e-5).mean() > 0.97, f"{name} gives other scores"
    many = best_seconds(partial(model.predict, rows)) / len(rows)
    return Timing(scores, seconds_per_call(model.predict_one, singles), many), peers


def table_row(name: str, ours: float, peers: dict[str, float], targets: tuple[int, int] | None) -> list[str]:
    """Our time beside that of each peer, and the ratio to the fastest."""
    ratio = min(peers.values()) / ours
    others = ", ".join(f"{peer} {seconds * 1e6:.2f}" for peer, seconds in peers.items())
    return [name, f"{ours * 1e6:.3f}", others, f"{ratio:.1f}x", verdict(ratio, *targets) if targets else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    one, many = [], []
    for (kind, data), estimator in MODELS.items():
        name = f"{kind}, {data}"
        if not all(word in name for word in words):
            continue
        if data == "cards" and not CARDS.is_dir():
            print(f"Skipping {name}: ../shared/data/cards is absent.")
            continue
        print(f"Measuring {name}", flush=True)
        ours, peers = measure(estimator, data)
        single = {peer: timing.one for peer, timing in peers.items() if timing.one}
        one.append(table_row(name, ours.one, single, ONE_TARGETS if "300x6" in kind else None))
        bulk = {peer: timing.many for peer, timing in peers.items()}
        many.append(table_row(name, ours.many, bulk, MANY_TARGETS if kind == "XGBoost 300x6" else None))
    print()
    print_table(["predict_one", "Tidegate, µs", "Peers, µs", "Ratio", "Must and goal"], one)
    print_table(["predict, per row", "Tidegate, µs", "Peers, µs", "Ratio", "Must and goal"], many)


if __name__ == "__main__":
    main()
