"""Timing and tables that the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def best_seconds(work: Callable[[], object], budget_s: float = 0.5, fewest_runs: int = 3) -> float:
    """The fastest of as many runs as fit the budget, which is the one least disturbed by other work."""
    work()
    times: list[float] = []
    while len(times) < fewest_runs or sum(times) < budget_s:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def seconds_per_call(call: Callable[[Any], object], arguments: Sequence[Any], budget_s: float = 0.5) -> float:
    """The mean time of a call, in the fastest pass over all the arguments."""

    def one_pass() -> None:
        for argument in arguments:
            call(argument)

    return best_seconds(one_pass, budget_s) / len(arguments)


def verdict(ratio: float, must: float, goal: float) -> str:
    standing = "goal met" if ratio >= goal else "must met" if ratio >= must else "MISSED"
    return f"{standing} ({must:g}x, {goal:g}x)"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table with its columns lined up."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)
