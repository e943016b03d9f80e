"""The window functions: checks their arguments, and reduces each to what the kernel keeps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from tidegate.errors import PolicyError
from tidegate.kernel.expressions.operations import Op
from tidegate.kernel.values.fields import SUMMAND_LIMIT
from tidegate.policy.algebra import Algebra, require
from tidegate.policy.functions import text_constant, whole_constant
from tidegate.policy.graph import Node, Window
from tidegate.policy.types import BOOLEAN, DATE, NONE, NUMBER, TEXT, TIME, exact, integer
from tidegate.policy.units import parse_duration

EVENTS_MAX = 10**10  # in one window; memory runs out long before
_SHARED = ("by", "at", "window", "where", "delay", "current")

# Each function's positional arguments, then its named ones.
WINDOW_FUNCTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(("count", "since_last"), ((), _SHARED)),
    **dict.fromkeys(
        ("sum", "mean", "lowest", "highest", "std", "distinct", "first", "last"), (("x",), _SHARED)
    ),
    "is_new": (("x",), _SHARED),
    "quantile": (("x", "q"), _SHARED),
    "lag": (("x", "n"), _SHARED),
    "ewma": (("x",), ("by", "at", "where", "current", "span", "halflife")),
}
LABEL_FUNCTIONS = ("count", "sum", "mean")
LABEL_RULE = "`label` may appear only in count, sum and mean over a duration."

Arguments = Mapping[str, Node]
Key = tuple[Node, ...]


def window_of(graph: Algebra, function: str, arguments: Arguments, by: Key, at: Key) -> Window:
    """The arguments that all window functions share."""
    if any(part.type == NONE for part in (*by, *at, *filter(None, [arguments.get("where")]))):
        raise PolicyError("None is missing, so no event would count. Leave the argument out instead.")
    if at and len(at) != len(by):
        raise PolicyError("`at` must have as many parts as `by`.")
    for written, read in zip(by, at, strict=False):
        kinds = {written.type.kind, read.type.kind}
        if kinds != {"text", "integer"} and (len(kinds) > 1 or written.type.scale != read.type.scale):
            raise PolicyError(f"`by` is {written.type} and `at` is {read.type}; they must be alike.")
    by_key, at_key = (
        reduce(lambda a, b: graph.node(Op.PAIR, TEXT, a, b), parts or (graph.literal(0),))
        for parts in (by, at or by)
    )
    where = graph.condition(arguments["where"], "`where`") if "where" in arguments else None
    window = Window(function, by_key, at_key, where, arguments.get("x"))
    if size := arguments.get("window"):
        if size.type == TEXT:
            window = replace(window, duration=_positive_duration(size, "window"))
        else:
            window = replace(window, events=whole_constant(size, "A window of events", 1, EVENTS_MAX))
    if delay := arguments.get("delay"):
        window = replace(window, delay=parse_duration(text_constant(delay, "delay", "7d")))
    current = arguments.get("current", graph.literal(True))
    if current.op != "constant" or current.type != BOOLEAN:
        raise PolicyError("`current` must be True or False.")
    if window.value and window.value.type == NONE:
        raise PolicyError(f"{function} needs a value, not None.")
    # A delayed window never holds this event, so it can share a span with those that would.
    return replace(window, is_current=bool(current.detail or window.delay))


def _positive_duration(node: Node, what: str) -> int:
    duration = parse_duration(text_constant(node, what, "10m"))
    if not duration:
        raise PolicyError(f"The {what} must be longer than zero.")
    return duration


def window_feature(graph: Algebra, window: Window, arguments: Arguments, time: Node) -> Node:
    function, value = window.function, window.value
    is_all_history = not window.duration and not window.events
    if function == "count":
        return graph.window(integer(EVENTS_MAX), window)
    if function == "since_last":
        return graph.arithmetic("-", time, _lag(graph, replace(window, function="lag", value=time), 1))
    assert value is not None
    if function in ("sum", "mean"):
        return _total(graph, window)
    if function == "lag":
        return _lag(graph, window, whole_constant(arguments.get("n", graph.literal(1)), "n", 1, EVENTS_MAX))
    if function == "ewma":
        return _ewma(graph, replace(window, value=graph.to_number(value, "ewma")), arguments)
    if function in ("lowest", "highest"):
        require(value.type.is_numeric or value.type in (TIME, DATE), function, "a number or a time", value)
        return graph.window(value.type, window)
    if function in ("first", "last"):
        if not window.events:
            # Events without a value are then never kept, so nothing has to be searched past.
            has_value = graph.negation(graph.is_missing(value))
            where = graph.joined(Op.AND, [window.where, has_value]) if window.where else has_value
            window = replace(window, where=where, events=int(is_all_history and function == "last"))
        return graph.window(value.type, window)
    if is_all_history and function != "std":
        raise PolicyError(f"{function} over all history would need unbounded memory. Give it a window.")
    if function == "distinct":
        return graph.window(integer(EVENTS_MAX), window)
    if function == "is_new":
        return graph.window(BOOLEAN, replace(window, is_current=False))
    if function == "quantile":
        share = graph.to_number(arguments["q"], "q")
        if share.op != "constant" or share.detail is None or not 0 <= share.detail <= 1:
            raise PolicyError("q must be a number from 0 to 1, written out.")
        window = replace(window, parameter=share.detail)
    require(value.type.is_numeric, function, "a number", value)
    # Whole units are exact as floats, where cents are not.
    units = graph.units_to_number(value, 1) if value.type.is_exact and function == "quantile" else value
    result = graph.window(NUMBER, replace(window, value=units))
    return graph.arithmetic("/", result, graph.literal(10**value.type.scale)) if value.type.scale else result


def labelled_feature(graph: Algebra, unlabelled: Window, labelled: Window) -> Node:
    """From the same window as it reads when `label` is 0 and when it is 1."""
    if not unlabelled.duration:
        raise PolicyError(LABEL_RULE)
    values = [window.value or graph.literal(True) for window in (unlabelled, labelled)]
    where = unlabelled.where
    if unlabelled.where and labelled.where and unlabelled.where is not labelled.where:
        # Every event is kept, since an outcome may yet make it count.
        conditions, where = (unlabelled.where, labelled.where), None
        values = [
            graph.select(test, value, graph.literal(None))
            for test, value in zip(conditions, values, strict=True)
        ]
    function = "mean" if unlabelled.function == "mean" else "sum"
    window = replace(unlabelled, function=function, where=where, value=values[0], value_if_labelled=values[1])
    return _total(graph, window)


def _total(graph: Algebra, window: Window) -> Node:
    value, labelled = window.value, window.value_if_labelled
    assert value is not None
    require(value.type.is_numeric, window.function, "a number", value)
    if not value.type.is_exact:
        return graph.window(NUMBER, window)
    bound = max(value.type.bound, labelled.type.bound if labelled else 0)
    if bound >= SUMMAND_LIMIT:
        value = graph.node(Op.SUMMABLE, value.type, value)
        labelled = labelled and graph.node(Op.SUMMABLE, labelled.type, labelled)
    window = replace(window, value=value, value_if_labelled=labelled, parameter=10.0**value.type.scale)
    result = NUMBER if window.function == "mean" else exact(value.type.scale, bound * EVENTS_MAX, value.type)
    return graph.window(result, window)


def _lag(graph: Algebra, window: Window, steps: int) -> Node:
    assert window.value is not None
    events = 0 if window.duration else window.events or steps
    if 0 < events < steps:
        raise PolicyError(f"A window of {events} events does not reach {steps} back.")
    return graph.window(window.value.type, replace(window, events=events, is_current=False, parameter=steps))


def _ewma(graph: Algebra, window: Window, arguments: Arguments) -> Node:
    if ("span" in arguments) == ("halflife" in arguments):
        raise PolicyError("ewma needs either span=N or halflife='10m'.")
    if "halflife" in arguments:
        return graph.window(
            NUMBER, replace(window, halflife=_positive_duration(arguments["halflife"], "halflife"))
        )
    span = graph.to_number(arguments["span"], "span")
    if span.op != "constant" or span.detail is None or span.detail < 1:
        raise PolicyError("span must be a number of at least 1, written out.")
    return graph.window(NUMBER, replace(window, parameter=2 / (span.detail + 1)))
