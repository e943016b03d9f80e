"""Makes this folder's events, credit limits and model again, from Tidegate's own simulator."""

from pathlib import Path

import polars as pl

from tidegate.offline.demo.simulation import simulate
from tidegate.offline.report.reading import Reading
from tidegate.offline.training import train
from tidegate.policy.loading import load_policy

FOLDER = Path(__file__).parent


def transactions(cards, days, seed):
    return simulate(cards, days, seed).select(
        TRANSACTION_ID="id",
        TX_DATETIME=pl.col("time").dt.replace_time_zone(None),
        CUSTOMER_ID="card",
        TERMINAL_ID="terminal",
        TX_AMOUNT="amount",
        LAT="lat",
        LON="lon",
        TX_FRAUD="fraud",
    )


def main():
    events = transactions(cards=30, days=70, seed=1)
    events.write_csv(FOLDER / "events.csv", datetime_format="%Y-%m-%d %H:%M:%S")

    monthly = pl.col("TX_AMOUNT").filter(pl.col("TX_FRAUD") == 0).cast(pl.Float64).sum() * 30 / 70
    limits = events.group_by(customer="CUSTOMER_ID").agg(
        credit=((monthly * 1.8 / 500).ceil() * 500).cast(int)
    )
    limits.sort("customer").write_csv(FOLDER / "limits.csv")

    # The model learns from other, more numerous cards, so the example's events are new to it.
    (FOLDER / "fraud.json").unlink(missing_ok=True)
    policy = load_policy(FOLDER / "policy.toml", training="fraud")
    train(policy, "fraud", Reading(transactions(cards=2_000, days=120, seed=2)), trees=80)


if __name__ == "__main__":
    main()
