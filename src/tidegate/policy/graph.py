"""What a policy computes, as a graph in which equal parts are one node."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tidegate.kernel.expressions.operations import Op
from tidegate.policy.types import ValueType

Source = Literal["field", "constant", "window", "model", "score"]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: Op | Source
    type: ValueType
    inputs: tuple["Node", ...]
    detail: Any  # a field's name, a constant's value, a Window, a model, a class's index or a lookup
    level: int  # how many windows or models lie one behind another beneath it; 0 needs no state
    number: int  # higher than those of its inputs
    owner: str  # the feature or rule that first asked for it


@dataclass(frozen=True)
class Window:
    function: str
    by: Node
    at: Node
    where: Node | None
    value: Node | None
    value_if_labelled: Node | None = None  # set if the value depends on the label
    duration: int = 0  # with neither this nor `events`, all history
    events: int = 0
    delay: int = 0
    is_current: bool = True
    parameter: float = 0.0  # the quantile, the steps back, a mean's divisor, or an ewma's weight
    halflife: int = 0


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self.owner = ""

    def node(self, op: Op | Source, type: ValueType, *inputs: Node, detail: Hashable = None) -> Node:
        key = (op, type, inputs, detail)
        if key not in self._nodes:
            level = max((node.level for node in inputs), default=0) + (op in ("window", "model"))
            self._nodes[key] = Node(op, type, inputs, detail, level, len(self._nodes), self.owner)
        return self._nodes[key]

    def constant(self, type: ValueType, value: int | float | str | None) -> Node:
        return self.node("constant", type, detail=value)

    def window(self, type: ValueType, window: Window) -> Node:
        parts = (window.by, window.at, window.where, window.value, window.value_if_labelled)
        return self.node("window", type, *filter(None, parts), detail=window)


def needed_by(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they are computed from, inputs first."""
    found = set(roots)
    waiting = list(found)
    while waiting:
        fresh = set(waiting.pop().inputs) - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda node: node.number)
