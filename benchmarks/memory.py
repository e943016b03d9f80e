"""Memory, stalls and streaming: `python -m benchmarks.memory`. Each is measured in a process of its own."""

import gc
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cards import WINDOWS, transactions, write_policy
from benchmarks.timing import print_table
from tidegate import Engine

KEYS, EVENTS_EACH, BATCH_ROWS = 1_000_000, 3, 50_000
START_SECOND = 1_600_000_000


def resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def batches(customers: int, terminals: int) -> Iterator[pl.DataFrame]:
    """Three million events within a day, with text ids and keys."""
    for start in range(0, KEYS * EVENTS_EACH, BATCH_ROWS):
        row = pl.int_range(start, start + BATCH_ROWS)
        yield pl.select(
            TRANSACTION_ID=pl.format("payment-{}", row),
            TX_DATETIME=START_SECOND + row // 40,
            CUSTOMER_ID=pl.format("customer-{}", row * 7919 % customers),
            TERMINAL_ID=pl.format("terminal-{}", row % terminals),
            TX_AMOUNT=row % 9973 / 100,
        )


def state_size(policy: Path, terminals: int) -> list[str]:
    Engine(policy).decide_many(next(batches(KEYS, terminals)))
    before, engine = resident_mb(), Engine(policy)
    for batch in batches(KEYS, terminals):
        last = engine.decide_many(batch)
    assert (last["count_1d"] == EVENTS_EACH).all()
    return [
        f"{KEYS:,} customers, {terminals:,} terminals",
        f"{resident_mb() - before:.0f}",
        f"{engine.memory_bytes / 1e6:.0f}",
    ]


def stalls(policy: Path, customers: int) -> list[str]:
    decide, times = Engine(policy).decide, []
    gc.disable()
    for batch in batches(customers, customers):
        kept = []
        for event in batch.to_dicts():
            started = time.perf_counter_ns()
            decide(event)
            kept.append(time.perf_counter_ns() - started)
        times.append(np.array(kept))
    figures = np.percentile(np.concatenate(times), [50, 99.9, 99.999, 100]) / 1000
    return [f"{customers:,}", *(f"{figure:,.1f}" for figure in figures)]


def streamed(policy: Path, copies: int) -> list[str]:
    """The card data again and again, each copy later than the last, through the command."""
    frame, files = transactions(), []
    for copy in range(copies):
        files.append(policy.with_name(f"{copy}.parquet"))
        later = (
            pl.col("TX_DATETIME") + timedelta(days=184 * copy),
            pl.col("TRANSACTION_ID") + frame.height * copy,
        )
        frame.with_columns(later).write_parquet(files[-1])
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    run = f"{report}; from tidegate.cli.app import main; main()"
    command = [
        sys.executable,
        "-c",
        run,
        "backtest",
        policy,
        *files,
        "--out",
        policy.with_name("out.parquet"),
    ]
    started = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    peak_mb = int(re.findall(r"VmHWM:\s+(\d+)", output)[0]) * 1024 / 1e6
    return [f"{frame.height * copies:,}", f"{time.perf_counter() - started:.1f}", f"{peak_mb:.0f}"]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        policy = write_policy(Path(folder, "policy.toml"), WINDOWS)
        sizes = [pool.apply(state_size, (policy, terminals)) for terminals in (10_000, KEYS)]
        print_table(["Three events for each of", "Resident growth, MB", "State, MB"], sizes)
        latencies = [pool.apply(stalls, (policy, customers)) for customers in (KEYS, 1)]
        print_table(
            ["Keys, while 3,000,000 events arrive", "p50, µs", "p99.9", "p99.999", "Slowest"], latencies
        )
        print_table(
            ["Rows, Parquet to Parquet", "Seconds", "Peak MB"],
            [streamed(policy, copies) for copies in (1, 10)],
        )


if __name__ == "__main__":
    main()
