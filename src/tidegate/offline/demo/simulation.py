"""Card payments with five kinds of fraud among them. The same seed gives the same payments.

Honest customers also travel, splurge and make runs of small purchases, so no rule is perfect.
"""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

START = datetime(2026, 1, 5, tzinfo=UTC)

_HOUR_S = 3_600
_DAY_S = 24 * _HOUR_S
# Latitude and longitude of Madrid, Paris, Berlin, Rome, Warsaw, Stockholm, Dublin and Athens.
_CITIES = np.array(
    [
        (40.4, -3.7),
        (48.9, 2.4),
        (52.5, 13.4),
        (41.9, 12.5),
        (52.2, 21.0),
        (59.3, 18.1),
        (53.3, -6.3),
        (38.0, 23.7),
    ]
)
_ONLINE = len(_CITIES)  # Web shops count as one more city, which has no position.

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def simulate(cards: int, days: int, seed: int = 0) -> pl.DataFrame:
    """Payments in time order. `fraud` is the outcome, and `pattern` names the kind of fraud."""
    world = _World(cards, days, seed)
    honest = pl.concat([world.everyday(), world.small_purchases()])
    payments = pl.concat(
        [
            world.with_rogue_terminals(honest),
            world.card_testing(),
            world.cloned_cards(honest),
            world.stolen_cards(),
            world.leaked_numbers(),
        ]
    )
    payments = payments.filter(pl.col("second") < days * _DAY_S).sort("second", maintain_order=True)
    position = world.positions[payments["terminal"].to_numpy()]
    return payments.select(
        id=pl.int_range(1, pl.len() + 1),
        time=pl.lit(START) + pl.duration(seconds="second"),
        card=pl.format("C{}", "card"),
        terminal=pl.format("T{}", "terminal"),
        amount=pl.col("amount").clip(0.01).round(2).cast(pl.Decimal(38, 2)),
        lat=pl.Series(position[:, 0], nan_to_null=True),
        lon=pl.Series(position[:, 1], nan_to_null=True),
        fraud=pl.col("pattern").is_not_null().cast(pl.Int8),
        pattern="pattern",
    )


def _payments(
    second: Integers | Floats, card: Integers, terminal: Integers, amount: Floats, pattern: str | None = None
) -> pl.DataFrame:
    columns = {"second": second.astype(np.int64), "card": card, "terminal": terminal, "amount": amount}
    return pl.DataFrame(columns).with_columns(pattern=pl.lit(pattern, pl.String))


class _World:
    def __init__(self, cards: int, days: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.cards, self.days = cards, days
        self.terminals_per_city = max(cards // 12, 4)
        self.home = self.random.integers(len(_CITIES), size=cards)
        self.usual_amount = self.random.lognormal(3.5, 0.5, cards)
        centres = np.repeat(np.vstack([_CITIES, [np.nan, np.nan]]), self.terminals_per_city, axis=0)
        self.positions = (centres + self.random.normal(0, 0.03, centres.shape)).round(3)

    def everyday(self) -> pl.DataFrame:
        counts = self.random.poisson(self.random.uniform(0.4, 2.6, self.cards) * self.days)
        card = np.repeat(np.arange(self.cards), counts)
        day = self.random.integers(self.days, size=card.size)
        second = day * _DAY_S + self.random.normal(14.5, 3.8, card.size) % 24 * _HOUR_S
        away = self.random.random((self.cards, self.days)) < 0.02
        whereabouts = np.where(
            away, self.random.integers(len(_CITIES), size=away.shape), self.home[:, np.newaxis]
        )
        city = np.where(self.random.random(card.size) < 0.2, _ONLINE, whereabouts[card, day])
        splurge = np.where(self.random.random(card.size) < 0.004, 4, 1)
        return _payments(second, card, self._terminal(city), self._amount(card, splurge))

    def small_purchases(self) -> pl.DataFrame:
        second, card, _ = self._bursts(one_in=400, sizes=(2, 4), gap_s=240)
        shop = self._terminal(np.full_like(card, _ONLINE))
        return _payments(second, card, shop, self.random.uniform(0.99, 9.99, card.size))

    def card_testing(self) -> pl.DataFrame:
        """Tiny online payments prove that a number works; a large one follows."""
        second, card, last = self._bursts(one_in=2_500, sizes=(5, 11), gap_s=40)
        amount = np.where(last, self._amount(card, 8), self.random.uniform(0.5, 3, card.size))
        return _payments(second, card, self._terminal(np.full_like(card, _ONLINE)), amount, "card testing")

    def cloned_cards(self, honest: pl.DataFrame) -> pl.DataFrame:
        """A copy is used in another country, minutes after its owner paid in person."""
        in_person = honest.filter(pl.col("terminal") < _ONLINE * self.terminals_per_city)
        owner = in_person[np.repeat(self.random.integers(in_person.height, size=self._cases(900)), 2)]
        card = owner["card"].to_numpy()
        borders = np.repeat(self.random.integers(1, len(_CITIES), card.size // 2), 2)
        abroad = (owner["terminal"].to_numpy() // self.terminals_per_city + borders) % len(_CITIES)
        second = owner["second"].to_numpy() + self.random.uniform(60, 2_400, card.size)
        return _payments(second, card, self._terminal(abroad), self._amount(card, 4), "cloned card")

    def stolen_cards(self) -> pl.DataFrame:
        """A spree in the owner's own city."""
        second, card, _ = self._bursts(one_in=1_500, sizes=(3, 7), gap_s=900)
        return _payments(second, card, self._terminal(self.home[card]), self._amount(card, 6), "stolen card")

    def leaked_numbers(self) -> pl.DataFrame:
        """A patient thief, who buys something every day or two."""
        second, card, _ = self._bursts(one_in=3_000, sizes=(5, 11), gap_s=1.5 * _DAY_S)
        shop = self._terminal(np.full_like(card, _ONLINE))
        return _payments(second, card, shop, self._amount(card, 5), "leaked number")

    def with_rogue_terminals(self, honest: pl.DataFrame) -> pl.DataFrame:
        """For four weeks a terminal's payments are fraud, though each looks ordinary."""
        turns = np.full(len(self.positions), np.inf)
        rogues = self.random.integers(turns.size, size=self._cases(8_000))
        turns[rogues] = self.random.uniform(-14, self.days, rogues.size) * _DAY_S
        since = honest["second"].to_numpy() - turns[honest["terminal"].to_numpy()]
        rogue = pl.Series((since >= 0) & (since < 28 * _DAY_S))
        return honest.with_columns(pattern=pl.when(rogue).then(pl.lit("rogue terminal")))

    def _cases(self, one_in: int) -> int:
        """How many cases there are, at one in so many days of one card."""
        return max(self.cards * self.days // one_in, 1)

    def _bursts(
        self, one_in: int, sizes: tuple[int, int], gap_s: float
    ) -> tuple[Floats, Integers, NDArray[np.bool_]]:
        """For each payment of some runs on single cards: its time, its card, and whether it ends the run."""
        cases = self._cases(one_in)
        lengths = self.random.integers(*sizes, size=cases)
        times = self.random.exponential(gap_s, (cases, sizes[1])).cumsum(axis=1)
        times += self.random.uniform(0, self.days * _DAY_S, (cases, 1))
        to_go = lengths[:, np.newaxis] - np.arange(sizes[1])
        card = np.repeat(self.random.integers(self.cards, size=cases), lengths)
        return times[to_go > 0], card, to_go[to_go > 0] == 1

    def _terminal(self, city: Integers) -> Integers:
        return city * self.terminals_per_city + self.random.integers(self.terminals_per_city, size=city.size)

    def _amount(self, card: Integers, factor: Integers | int) -> Floats:
        return self.usual_amount[card] * factor * self.random.lognormal(0, 0.4, card.size)
