"""Which columns of a policy's decisions a report reads."""

from dataclasses import dataclass

import polars as pl

from tidegate.policy.policy import Policy


@dataclass(frozen=True)
class Layout:
    actions: tuple[str, ...]
    time: str
    timezone: str = "UTC"
    id: str | None = None
    label: str | None = None
    label_time: str | None = None
    maturity_us: int = 0
    amount: str | None = None
    scores: tuple[str, ...] = ()

    @classmethod
    def of(cls, policy: Policy) -> "Layout":
        event = policy.event
        return cls(
            actions=policy.actions,
            time=event.time,
            timezone=event.timezone,
            id=event.id,
            label=event.label,
            label_time=event.label_time,
            maturity_us=event.label_maturity_us,
            amount=event.amount or _likely_amount(policy),
            scores=tuple(policy.models),
        )

    def outcomes(self, frame: pl.DataFrame, *kept: str | pl.Expr, **added: pl.Expr) -> pl.DataFrame:
        """Each event's time, its outcome, when that was due, and the money in a positive.

        A blank label counts as 0, as it does in a window.
        """
        time = pl.col(self.time).dt.epoch("us")
        due = time + self.maturity_us
        if self.label_time and self.label_time in frame:
            due = pl.max_horizontal(due, pl.col(self.label_time).dt.epoch("us"))
        label = pl.col(self.label) if self.label and self.label in frame else pl.lit(None, pl.Int8)
        positive = label.eq_missing(1)
        amount = pl.col(self.amount).abs() if self.amount else pl.lit(0)
        return frame.select(
            *kept,
            **added,
            time_us=time,
            due_us=due,
            blank=label.is_null(),
            positive=positive,
            money=pl.when(positive).then(amount),
        )


def _likely_amount(policy: Policy) -> str | None:
    kinds = {name: field.kind for name, field in policy.fields.items()}
    decimals = [name for name, kind in kinds.items() if kind == "decimal"]
    named = [
        name
        for name, kind in kinds.items()
        if kind in ("decimal", "number", "integer") and ("amount" in name.casefold() or "金额" in name)
    ]
    return next((names[0] for names in (named, decimals) if len(names) == 1), None)
