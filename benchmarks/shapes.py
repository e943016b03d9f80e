"""Shapes that nothing was tuned to, through each interface: `python -m benchmarks.shapes [WORD...]`."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cards import WINDOWS, rule_sections, transactions, write_policy
from benchmarks.timing import best_seconds, print_table
from tidegate import Engine, backtest

ROWS, SINGLE_ROWS, SMALL_ROWS = 1_000_000, 20_000, 100
Shape = tuple[str, dict[str, str], str, pl.DataFrame]  # a name, features, further sections and events


def shapes(folder: Path) -> Iterator[Shape]:
    cards, random = transactions().head(ROWS), np.random.default_rng(0)
    as_text = (
        pl.format("0f8fad5b-d9cb-469f-a165-{}", name).alias(name) for name in cards.columns if "_ID" in name
    )
    yield "the book's features", WINDOWS, "", cards
    yield "long text ids and keys", WINDOWS, "", cards.with_columns(as_text)
    yield "every column as text", WINDOWS, "", cards.cast(pl.String)
    jitter = pl.Series(random.integers(0, 1800, ROWS)) * 1_000_000_000
    disordered = cards.with_columns(pl.col("TX_DATETIME") + jitter.cast(pl.Duration("ns")))
    yield "disordered by 30 minutes", WINDOWS, "", disordered
    many = {
        f"{function}_{key}_{hours}": f"{function}(TX_AMOUNT, by={key}, window='{hours}h')"
        for function in ("sum", "mean", "std", "highest")
        for key in ("CUSTOMER_ID", "TERMINAL_ID")
        for hours in range(6, 156, 6)
    }
    yield "200 features", many, "", cards.head(ROWS // 4)
    rules = {f"rule {n}": (f"TX_AMOUNT > {200 + n} and count_1d > {n % 9}", "review") for n in range(500)}
    yield "500 rules", WINDOWS, rule_sections(rules), cards
    (folder / "list.txt").write_text("\n".join(map(str, range(0, 7_000_000, 7))))
    yield "a list of a million", {"listed": "TERMINAL_ID in big"}, '[lists]\nbig = "list.txt"', cards
    for call in ("count(", "sum(", "std(", "lowest(", "distinct(", "quantile("):
        arguments = {"count(": "", "quantile(": "TX_AMOUNT, 0.9, "}.get(call, "TX_AMOUNT, ")
        yield f"{call[:-1]}, by customer", {"x": f"{call}{arguments}by=CUSTOMER_ID, window='30d')"}, "", cards
        for window, held in (("2h", "800"), ("365d", "a million")):
            yield (
                f"{call[:-1]}, one key holding {held}",
                {"x": f"{call}{arguments}window='{window}')"},
                "",
                cards,
            )
    stale = pl.when(pl.int_range(ROWS) % 100 == 99).then(pl.datetime(2001, 1, 1)).otherwise("TX_DATETIME")
    yield (
        "sum, one key, 1% stale",
        {"x": "sum(TX_AMOUNT, window='365d')"},
        "",
        cards.with_columns(TX_DATETIME=stale),
    )
    yield "sum, one key, disordered", {"x": "sum(TX_AMOUNT, window='365d')"}, "", disordered


def nanoseconds(work: Callable[[], object], rows: int) -> str:
    started = time.perf_counter()
    work()
    return f"{(time.perf_counter() - started) / rows * 1e9:,.0f}"


def measure(name: str, policy: Path, events: pl.DataFrame) -> list[str]:
    history, live = events.head(-SINGLE_ROWS), events.tail(SINGLE_ROWS)
    singles, smalls = (
        live.head(SINGLE_ROWS // 2).to_dicts(),
        list(live.tail(SINGLE_ROWS // 2).iter_slices(SMALL_ROWS)),
    )
    whole = best_seconds(lambda: backtest(policy, events), fewest_runs=2) / events.height
    engine = Engine(policy)
    return [
        name,
        f"{whole * 1e9:,.0f}",
        nanoseconds(lambda: engine.decide_many(history), history.height),
        nanoseconds(lambda: [engine.decide(event).action for event in singles], len(singles)),
        nanoseconds(lambda: [engine.decide_many(frame).height for frame in smalls], len(singles)),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            measure(name, write_policy(Path(folder, "policy.toml"), features, rest), events)
            for name, features, rest, events in shapes(Path(folder))
            if all(word in name for word in sys.argv[1:])
        ]
    print_table(
        ["Nanoseconds an event", "backtest", "decide_many", "decide", f"{SMALL_ROWS} at a time"], rows
    )


if __name__ == "__main__":
    main()
