"""The language's functions that need no history. Their Python signatures are the real ones."""

import math
from collections.abc import Callable
from datetime import time
from functools import reduce

from tidegate.errors import PolicyError
from tidegate.kernel.expressions.operations import Op
from tidegate.kernel.values.calendar import HOUR, MINUTE, SECOND
from tidegate.policy.algebra import Algebra, require
from tidegate.policy.graph import Node
from tidegate.policy.types import BOOLEAN, DATE, NUMBER, TEXT, TIME, exact, integer
from tidegate.policy.units import SCALE_MAX

_EARTH_RADIUS_KM = 6371.0088  # the mean radius
_THURSDAY = 3  # 1 January 1970


def whole_constant(node: Node, what: str, lowest: int, highest: int) -> int:
    if node.op != "constant" or node.type.kind != "integer" or not lowest <= node.detail <= highest:
        raise PolicyError(f"{what} must be a whole number from {lowest:,} to {highest:,}, written out.")
    return int(node.detail)


def text_constant(node: Node, what: str, example: str) -> str:
    if node.op != "constant" or not isinstance(node.detail, str):
        raise PolicyError(f"{what} must be written in quotes, as in {example!r}.")
    return node.detail


def _abs(graph: Algebra, x: Node) -> Node:
    require(x.type.is_numeric, "abs", "a number", x)
    return graph.select(graph.compare("<", x, graph.literal(0)), graph.negative(x), x)


def _best(graph: Algebra, symbol: str, values: tuple[Node, ...]) -> Node:
    if len(values) < 2:
        raise PolicyError("min and max need two or more values. Over a window, use lowest or highest.")

    def better(a: Node, b: Node) -> Node:
        wins = graph.compare(symbol, a, b)
        return graph.unless_missing(wins, graph.select(wins, a, b))

    return reduce(better, values)


def _min(graph: Algebra, *values: Node) -> Node:
    return _best(graph, "<", values)


def _max(graph: Algebra, *values: Node) -> Node:
    return _best(graph, ">", values)


def _round(graph: Algebra, x: Node, places: Node | None = None) -> Node:
    digits = whole_constant(places, "The number of places", -SCALE_MAX, SCALE_MAX) if places else 0
    if not x.type.is_exact:
        return graph.node(Op.ROUND, NUMBER, graph.to_number(x, "round"), graph.literal(float(digits)))
    if digits >= x.type.scale:
        return x
    step = 10 ** (x.type.scale - digits)
    # Flooring sends a half upward, so a negative value gets one unit less to send it downward.
    is_negative = graph.compare("<", x, graph.literal(0))
    half = graph.arithmetic("-", graph.literal(step // 2), is_negative)
    shifted = graph.node(Op.ADD, exact(0, x.type.bound + step), x, half)
    result = exact(max(digits, 0), shifted.type.bound // step + 1, x.type)
    steps = graph.node(Op.FLOOR_DIVIDE, result, shifted, graph.literal(step))
    return graph.arithmetic("*", steps, graph.literal(10**-digits)) if digits < 0 else steps


def _hour(graph: Algebra, t: Node) -> Node:
    require(t.type == TIME, "hour", "a time", t)
    return graph.node(Op.HOUR, integer(23), t)


def _day(graph: Algebra, t: Node, starts: Node | None = None) -> Node:
    require(t.type == TIME, "day", "a time", t)
    text = text_constant(starts, "starts", "17:00") if starts else "00:00"
    try:
        start = time.fromisoformat(text.zfill(5))
    except ValueError:
        raise PolicyError(f"{text!r} is not a time of day. Write it as in '17:00'.") from None
    if start.tzinfo:
        raise PolicyError("A day starts in the time zone of [event], so leave out the offset.")
    return graph.node(
        Op.DAY, DATE, t, graph.literal(start.hour * HOUR + start.minute * MINUTE + start.second * SECOND)
    )


def _weekday(graph: Algebra, t: Node) -> Node:
    require(t.type in (TIME, DATE), "weekday", "a time", t)
    days = graph.node(
        Op.WORD_ADD, integer(10**7), t if t.type == DATE else _day(graph, t), graph.literal(_THURSDAY)
    )
    return graph.arithmetic("%", days, graph.literal(7))


def _distance_km(graph: Algebra, lat1: Node, lon1: Node, lat2: Node, lon2: Node) -> Node:
    """The haversine formula."""

    def times(*factors: Node | float) -> Node:
        nodes = [factor if isinstance(factor, Node) else graph.literal(factor) for factor in factors]
        return reduce(lambda a, b: graph.arithmetic("*", a, b), nodes)

    def haversine(a: Node, b: Node) -> Node:
        sine = graph.node(Op.SIN, NUMBER, times(graph.arithmetic("-", a, b), math.pi / 360))
        return times(sine, sine)

    for a, b in ((lat1, lat2), (lat2, lat1)):
        if a.op == "window" and a.detail.function == "last" and _is_own_event(a, b):
            raise PolicyError("last() includes this event, so the distance is always 0. Use lag(x, 1, ...).")
    lat1, lon1, lat2, lon2 = (graph.to_number(part, "distance_km") for part in (lat1, lon1, lat2, lon2))
    cosines = [graph.node(Op.COS, NUMBER, times(lat, math.pi / 180)) for lat in (lat1, lat2)]
    share = graph.arithmetic("+", haversine(lat1, lat2), times(*cosines, haversine(lon1, lon2)))
    half_chord = _best(graph, "<", (graph.node(Op.SQRT, NUMBER, share), graph.literal(1.0)))
    return times(graph.node(Op.ASIN, NUMBER, half_chord), 2 * _EARTH_RADIUS_KM)


def _is_own_event(last: Node, value: Node) -> bool:
    window = last.detail
    is_unfiltered = window.where is None or (
        window.where.op == Op.NOT and window.where.inputs[0].inputs == (value,)
    )
    return (
        window.value is value
        and window.is_current
        and not window.delay
        and window.at is window.by
        and is_unfiltered
    )


def _lower(graph: Algebra, text: Node) -> Node:
    require(text.type == TEXT, "lower", "text", text)
    return graph.node(Op.LOWER, TEXT, text)


def _startswith(graph: Algebra, text: Node, prefix: Node) -> Node:
    for part in (text, prefix):
        require(part.type == TEXT, "startswith", "text", part)
    # As a value, '10.0' is the same as '10'. A mark after it keeps the prefix as it is written.
    is_marked = isinstance(prefix.detail, str) and prefix.op == "constant" and prefix.detail.endswith(".0")
    prefix = graph.literal(prefix.detail + "*") if is_marked else prefix
    return graph.node(Op.STARTS_WITH, BOOLEAN, text, prefix, graph.literal(int(is_marked)))


FUNCTIONS: dict[str, Callable[..., Node]] = {
    "abs": _abs,
    "min": _min,
    "max": _max,
    "log": lambda graph, x: graph.node(Op.LOG, NUMBER, graph.to_number(x, "log")),
    "sqrt": lambda graph, x: graph.node(Op.SQRT, NUMBER, graph.to_number(x, "sqrt")),
    "round": _round,
    "coalesce": lambda graph, first, *others: reduce(graph.coalesce, others, first),
    "hour": _hour,
    "weekday": _weekday,
    "day": _day,
    "distance_km": _distance_km,
    "lower": _lower,
    "startswith": _startswith,
}
