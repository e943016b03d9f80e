"""A whole `Engine.decide` beside ONNX Runtime's model call alone: `python -m benchmarks.decide`.

The windows are full when timing starts. Every call is timed, and both sides pay for reading the clock.
"""

import gc
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import numpy as np
import polars as pl

from benchmarks.cards import FEATURES, full_policy, transactions
from benchmarks.model_peers import onnx_calls, onnx_session
from benchmarks.timing import print_table, verdict
from tidegate import Engine

WARM_ROWS, TIMED_ROWS, TURN_ROWS = 800_000, 200_000, 5_000
TARGETS = (3, 5)


def latencies_ns(call: Callable[[Any], object], arguments: Sequence[Any]) -> list[int]:
    times = []
    for argument in arguments:
        started = perf_counter_ns()
        call(argument)
        times.append(perf_counter_ns() - started)
    return times


def warm_engine(policy: Path) -> Engine:
    engine, history = Engine(policy), transactions().head(WARM_ROWS)
    engine.decide_many(history)
    for fraud in history.filter(pl.col("TX_FRAUD") == 1)["TRANSACTION_ID"]:
        engine.label(fraud, 1)
    return engine


def main() -> None:
    live = transactions().slice(WARM_ROWS, TIMED_ROWS).drop("TX_FRAUD")
    as_text = live.with_columns(
        pl.col("TX_DATETIME").dt.to_string("%F %T"),
        pl.format("txn-0000-0000-0000-{}", "TRANSACTION_ID").alias("TRANSACTION_ID"),
        pl.col("CUSTOMER_ID", "TERMINAL_ID").cast(pl.String),
    )
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        policy, fitted = full_policy(Path(folder))
        expected = warm_engine(policy).decide_many(live)
        inputs = expected.select(*FEATURES).cast(pl.Float32).to_numpy(order="c")
        session = onnx_session(fitted, len(FEATURES))
        scores = session.run(["probabilities"], {"rows": inputs})[0][:, 1]
        np.testing.assert_allclose(scores, expected["fraud"], atol=1e-5)
        vectors, peers = list(inputs[:, None, :]), onnx_calls(session, len(FEATURES))
        shapes = {
            "numbers and datetimes": lambda: live.to_dicts(),
            "text, from JSON": lambda: json.loads(as_text.write_json()),
        }
        for shape, make_events in shapes.items():
            events, checked = make_events(), warm_engine(policy)
            assert [checked.decide(event).scores["fraud"] for event in events] == expected["fraud"].to_list()
            sides = [(warm_engine(policy).decide, make_events()), *((peer, vectors) for peer in peers)]
            times: list[list[int]] = [[] for _ in sides]
            gc.collect()
            # The sides take turns, so that a noisy moment falls on all of them.
            for start in range(0, TIMED_ROWS, TURN_ROWS):
                for kept, (call, arguments) in zip(times, sides, strict=True):
                    kept += latencies_ns(call, arguments[start : start + TURN_ROWS])
            for percentile in (50, 99):
                ours, *others = (np.percentile(kept, percentile) / 1000 for kept in times)
                ratio = min(others) / ours
                figures = f"{ours:.2f}", f"{min(others):.2f}", f"{ratio:.1f}x", verdict(ratio, *TARGETS)
                rows.append([shape, f"p{percentile}", *figures])
    print_table(["Events", "", "decide, µs", "ONNX Runtime, µs", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
