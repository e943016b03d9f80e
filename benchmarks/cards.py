"""The Fraud Detection Handbook's transactions and features, as policies."""

from functools import cache
from pathlib import Path

import polars as pl
from xgboost import XGBClassifier

from tidegate import backtest

TRANSACTIONS = Path(__file__).parents[2] / "shared" / "data" / "cards" / "transactions.parquet"
DAYS = (1, 7, 30)

EVENT = """
[event]
id = "TRANSACTION_ID"
time = "TX_DATETIME"
label = "TX_FRAUD"
label_delay = "7d"

[event.fields]
CUSTOMER_ID = "text"
TERMINAL_ID = "text"
TX_AMOUNT = "decimal(2)"
"""
WINDOWS = {
    name: source
    for days in DAYS
    for name, source in {
        f"count_{days}d": f"count(by=CUSTOMER_ID, window='{days}d')",
        f"mean_{days}d": f"mean(TX_AMOUNT, by=CUSTOMER_ID, window='{days}d')",
        f"terminal_count_{days}d": f"count(by=TERMINAL_ID, window='{days}d', delay='7d')",
        f"terminal_risk_{days}d": f"coalesce(mean(label, by=TERMINAL_ID, window='{days}d', delay='7d'), 0)",
    }.items()
}
FEATURES = WINDOWS | {
    "weekend": "weekday(TX_DATETIME) >= 5",
    "night": "hour(TX_DATETIME) <= 6",
    "amount_ratio": "TX_AMOUNT / mean_30d",
}
RULES = {
    "likely fraud": ("fraud > 0.9", "block"),
    "possible fraud": ("fraud > 0.5", "review"),
    "large amount": ("TX_AMOUNT > 220", "block"),
    "night spree": ("night and count_1d > 8", "review"),
    "bad terminal": ("terminal_risk_7d > 0.5 and amount_ratio > 1", "review"),
}


@cache
def transactions() -> pl.DataFrame:
    return pl.read_parquet(TRANSACTIONS)


def write_policy(path: Path, features: dict[str, str], rest: str = "") -> Path:
    lines = "".join(f'{name} = "{source}"\n' for name, source in features.items())
    path.write_text(f"{EVENT}\n[features]\n{lines}\n{rest}")
    return path


def rule_sections(rules: dict[str, tuple[str, str]]) -> str:
    return "".join(
        f'[[rules]]\nname = "{name}"\nwhen = "{when}"\naction = "{action}"\n'
        for name, (when, action) in rules.items()
    )


def full_policy(folder: Path) -> tuple[Path, XGBClassifier]:
    """Fifteen features, five rules, and 300 trees of depth 6 trained on four weeks."""
    history = backtest(write_policy(folder / "features.toml", FEATURES), transactions())[500_000:770_000]
    fitted = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1)
    fitted.fit(history.select(*FEATURES).cast(pl.Float32).to_numpy(), history["TX_FRAUD"].to_numpy())
    fitted.save_model(folder / "fraud.json")
    model = f'[models.fraud]\nfile = "fraud.json"\ninputs = {list(FEATURES)}\n'
    return write_policy(folder / "full.toml", FEATURES, model + rule_sections(RULES)), fitted
