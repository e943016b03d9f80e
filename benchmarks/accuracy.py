"""Average precision of the cards example on the Fraud Detection Handbook's split.

The split trains on the week from 25 July 2018, skips a week while its outcomes arrive, and tests on the
week from 8 August. Tune with `--weeks-earlier 2` or more, which never reads the test week.
"""

import argparse
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import polars as pl
from sklearn.metrics import average_precision_score

from tidegate import backtest
from tidegate.offline.report.reading import Reading
from tidegate.offline.training import train
from tidegate.policy.loading import load_policy

ROOT = Path(__file__).parents[1]
TRAINING_START = datetime(2018, 7, 25)
PUBLISHED_BEST = 0.658
WEEK = timedelta(7)
TIME = pl.col("TX_DATETIME")


class Accuracy(NamedTuple):
    training_rows: int
    test_rows: int
    average_precision: float


def measure(transactions_file, weeks_earlier=0):
    start = TRAINING_START - weeks_earlier * WEEK
    events = pl.read_parquet(transactions_file).filter(start + 3 * WEEK > TIME)
    with tempfile.TemporaryDirectory() as scratch:
        policy = Path(shutil.copytree(ROOT / "examples/cards", Path(scratch, "cards")), "policy.toml")
        untrained = load_policy(policy, training="fraud")
        trained = train(untrained, "fraud", Reading(events), since=start, until=start + WEEK)
        scored = events.with_columns(backtest(policy, events)["fraud"])
    test = without_known_victims(scored.filter(start <= TIME)).filter(start + 2 * WEEK <= TIME)
    return Accuracy(
        trained.training.events, test.height, average_precision_score(test["TX_FRAUD"], test["fraud"])
    )


def without_known_victims(events):
    """Drops each customer from the eighth day after their first fraud, when the card would be cancelled."""
    first_fraud = TIME.filter(pl.col("TX_FRAUD") == 1).min().over("CUSTOMER_ID").dt.date()
    return events.filter((TIME.dt.date() < first_fraud + timedelta(8)).fill_null(True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/cards/transactions.parquet")
    parser.add_argument("--weeks-earlier", type=int, default=0, metavar="N")
    arguments = parser.parse_args()
    accuracy = measure(arguments.data, arguments.weeks_earlier)
    print(f"Trained on {accuracy.training_rows:,} rows, tested on {accuracy.test_rows:,}.")
    print(f"Average precision: {accuracy.average_precision:.3f}")
    if not arguments.weeks_earlier:
        print(f"The book's best:   {PUBLISHED_BEST:.3f}")


if __name__ == "__main__":
    main()
