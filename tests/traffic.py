"""Seeded random events, and random windows over them."""

from decimal import Decimal

import polars as pl

from tests.brute_force import SECOND, Window

FIELDS = {
    "id": "integer",
    "sender": "text",
    "receiver": "text",
    "branch": "integer",
    "small": "integer",
    "huge": "integer",
    "cents": "decimal(2)",
    "coins": "decimal(8)",
    "wild": "number",
    "level": "number",
    "word": "text",
    "ok": "boolean",
}
FUNCTIONS = (
    *("count", "sum", "mean", "lowest", "highest", "std", "quantile", "distinct"),
    *("first", "last", "since_last", "is_new", "lag", "ewma"),
)
_DTYPES = {
    "integer": pl.Int64,
    "text": pl.String,
    "decimal(2)": pl.Decimal(38, 2),
    "decimal(8)": pl.Decimal(38, 8),
    "number": pl.Float64,
    "boolean": pl.Boolean,
}
_NUMBERS = ("small", "huge", "cents", "coins", "wild", "level", "cents * small")
_KEYS = (
    ((), ()),
    (("sender",), ()),
    (("sender",), ()),
    (("branch",), ()),
    (("sender", "branch"), ()),
    (("receiver",), ("sender",)),
    (("sender",), ("branch",)),
    (("sender", "receiver"), ("receiver", "sender")),
)
_START = 1_704_067_200 * SECOND


def _name(number):
    """An integer's spelling, short text or long text."""
    return (str(number), f"k{number}", f"账户 with a rather long name, number {number}")[number % 3]


def _wild(random):
    magnitude = random.choice([0, 0, 1e-7, 1, 1, 1e3, 9.54e8, 1e15, 1e-60, 1e60])
    return random.choice([-1, 1, 1]) * random.choice([1, random.random()]) * magnitude + 0.0


def random_events(random, count, *, keys=3, disorder=0, stragglers=0.0, missing=0.1, drift=0):
    """About one a second, in bursts and lulls, with many ties.

    `disorder` is how many seconds an event may be behind, and `stragglers` the share that are far behind or
    ahead. Every `drift` events, all keys but the busiest give way to others, which return later.
    """
    events, clock = [], _START
    for index in range(count):
        pace = (1, 0.1, 1, 3)[index // 350 % 4]
        clock += round(random.choice([0, 0, 1, 1, 3]) * pace * SECOND)
        behind = random.randint(0, disorder) if random.random() < 0.3 else 0
        if random.random() < stragglers:
            behind = random.choice([random.randint(0, 3000), random.randint(500, 1500), -300, -(10**9)])
        first_key = 1 + (index // drift % 5 * keys if drift else 0)
        sender, receiver = (
            _name(0 if random.random() < 0.55 else first_key + random.randrange(keys)) for _ in range(2)
        )
        values = {
            "sender": sender,
            "receiver": receiver,
            "branch": random.choice([0, 0, 3, -1]),
            "small": random.randint(-3, 6),
            "huge": random.choice([-1, 1, 1]) * random.randrange(2 ** random.choice([8, 40, 62])),
            "cents": Decimal(random.choice([10, -10, random.randrange(10**6)])).scaleb(-2),
            "coins": Decimal(random.randrange(10 ** random.choice([1, 9, 22]))).scaleb(-8),
            "wild": _wild(random),
            "level": 2_820_376_000 + random.choice([0, 0, 0, random.random()]),
            "word": _name(random.randrange(random.choice([4, 400]))),
            "ok": random.random() < 0.7,
        }
        values = {name: None if random.random() < missing else value for name, value in values.items()}
        events.append({"id": index, "time": clock - behind * SECOND} | values)
    return events


def random_outcomes(random, count, reach):
    """Labels for recent events, so that many are changed again."""
    return {
        index: [(random.randrange(max(0, index - reach), index), random.randint(0, 1)) for _ in range(3)]
        for index in range(1, count)
        if random.random() < 0.3
    }


def frame_of(events):
    return pl.DataFrame(events, {"time": pl.Int64} | {name: _DTYPES[kind] for name, kind in FIELDS.items()})


def random_window(random, function, sizes):
    by, at = random.choice(_KEYS)
    where = random.choice([None, None, "ok", "small > 0"])
    shared = {"by": by, "at": at, "where": where, "current": random.random() < 0.7}
    if function == "ewma":
        decay = {random.choice(["span", "halflife"]): random.choice(sizes)}
        return Window(function, random.choice(["level", "coins"]), **shared, **decay)
    is_bounded = function in ("distinct", "is_new", "quantile")
    extent = random.choice(["seconds", "seconds", "events", "events" if is_bounded else None])
    size = random.choice(sizes)
    parameter = {
        "quantile": random.choice([0, 0.1, 0.5, 0.75, 0.99, 1]),
        "lag": min(random.choice([1, 2, 5]), size),
    }.get(function)
    x = random.choice(_NUMBERS)
    if function in ("distinct", "first", "last", "is_new", "lag"):
        x = random.choice([x, x, "word", "ok"])
    return Window(
        function,
        None if function in ("count", "since_last") else x,
        **shared,
        **({extent: size} if extent else {}),
        delay=random.choice([0, 0, random.choice(sizes)]),
        parameter=parameter,
    )


def random_label_window(random, sizes):
    by, at = random.choice(_KEYS)
    function = random.choice(["count", "sum", "mean"])
    x, where = (
        random.choice(["cents", "coins", "wild"]),
        random.choice(["label == 1", "not label", "label and ok"]),
    )
    if function != "count" and random.random() < 0.6:
        x = random.choice(["label", "cents * label", "wild if label else 1"])
        where = random.choice([None, None, "ok", where])
    return Window(
        function,
        None if function == "count" else x,
        by,
        at,
        seconds=random.choice(sizes),
        where=where,
        delay=random.choice([0, random.choice(sizes)]),
        current=random.random() < 0.7,
    )
