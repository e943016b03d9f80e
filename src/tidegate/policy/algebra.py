"""Operators on nodes: checks their types, and picks the cheapest instruction that is exact."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from functools import reduce

from tidegate.errors import PolicyError
from tidegate.kernel.expressions.operations import Op
from tidegate.kernel.values.calendar import SECOND
from tidegate.kernel.values.text import TEXT_BYTES_MAX
from tidegate.kernel.values.wide import EXACT_LIMIT
from tidegate.policy.graph import Graph, Node
from tidegate.policy.types import BOOLEAN, DATE, NONE, NUMBER, TEXT, TIME, WORD_MAX, ValueType, exact, integer
from tidegate.policy.units import SCALE_MAX

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PRODUCT_SCALE_MAX = 30

# For numbers, for exact values whose result fits a word, and for any exact values.
_ARITHMETIC = {
    "+": (Op.FLOAT_ADD, Op.WORD_ADD, Op.ADD),
    "-": (Op.FLOAT_SUBTRACT, Op.WORD_SUBTRACT, Op.SUBTRACT),
    "*": (Op.FLOAT_MULTIPLY, Op.WORD_MULTIPLY, Op.MULTIPLY),
    "//": (Op.FLOAT_FLOOR_DIVIDE, Op.FLOOR_DIVIDE, Op.FLOOR_DIVIDE),
    "%": (Op.FLOAT_MODULO, Op.MODULO, Op.MODULO),
}
_COMPARISONS = {
    "==": (Op.WORD_EQUAL, Op.WORD_EQUAL, Op.EQUAL),
    "<": (Op.FLOAT_LESS, Op.WORD_LESS, Op.LESS),
    "<=": (Op.FLOAT_LESS_EQUAL, Op.WORD_LESS_EQUAL, Op.LESS_EQUAL),
}


def require(is_fit: bool, what: str, wanted: str, node: Node) -> None:
    if not is_fit:
        raise PolicyError(f"{what} needs {wanted}, but this is {node.type}.")


def _pick(ops: tuple[Op, Op, Op], *types: ValueType) -> Op:
    return ops[0] if types[0] == NUMBER else ops[max(each.width for each in types)]


class Algebra(Graph):
    def __init__(self, zone: tzinfo) -> None:
        super().__init__()
        self._zone = zone

    def literal(self, value: bool | int | float | Decimal | str | None) -> Node:
        if value is None or value == "":
            return self.constant(NONE if value is None else TEXT, None)
        if isinstance(value, str):
            return self.constant(TEXT, _checked_text(value))
        if isinstance(value, bool):
            return self.constant(BOOLEAN, int(value))
        if isinstance(value, int) and abs(value) < EXACT_LIMIT:
            return self.constant(integer(abs(value)), value)
        if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) <= SCALE_MAX:
            for scale in range(SCALE_MAX + 1):
                units = Fraction(value) * 10**scale
                if units.denominator == 1:
                    return self.constant(ValueType("decimal", scale, abs(int(units))), int(units))
        if not -1e308 <= value <= 1e308:
            raise PolicyError("This number is too large.")
        return self.constant(NUMBER, float(value) + 0.0)

    def to_number(self, node: Node, what: str = "This") -> Node:
        if node.type == NUMBER:
            return node
        require(node.type.is_exact or node.type == NONE, what, "a number", node)
        return self.units_to_number(node, 10**node.type.scale)

    def units_to_number(self, node: Node, divisor: int) -> Node:
        if node.op == "constant":
            return self.constant(NUMBER, None if node.detail is None else node.detail / divisor)
        op = Op.WORD_TO_FLOAT if node.type.width == 1 else Op.TO_FLOAT
        return self.node(op, NUMBER, node, self.literal(float(divisor)))

    def condition(self, node: Node, what: str) -> Node:
        require(node.type in (BOOLEAN, NONE), what, "a condition", node)
        return self.constant(BOOLEAN, None) if node.type == NONE else node

    def arithmetic(self, symbol: str, a: Node, b: Node) -> Node:
        if symbol == "-" and a.type in (TIME, DATE):
            a, b = self._alike(a, b)
            gap = self.node(Op.WORD_SUBTRACT, integer(WORD_MAX), a, b)
            return self.units_to_number(gap, SECOND) if a.type == TIME else gap
        what = f"'{symbol}'"
        is_exact = a.type.is_exact and b.type.is_exact and symbol in _ARITHMETIC
        if is_exact and symbol == "*" and a.type.scale + b.type.scale > _PRODUCT_SCALE_MAX:
            if a.type.is_money or b.type.is_money:
                raise PolicyError(
                    f"This product would have over {_PRODUCT_SCALE_MAX} places. Round a part of it."
                )
            is_exact = False
        if not is_exact:
            op = {"/": Op.FLOAT_DIVIDE, "**": Op.POWER}.get(symbol) or _ARITHMETIC[symbol][0]
            return self.node(op, NUMBER, self.to_number(a, what), self.to_number(b, what))
        if symbol == "*":
            result = exact(a.type.scale + b.type.scale, a.type.bound * b.type.bound, a.type, b.type)
        else:
            a, b = self._alike(a, b)
            bound = {"//": a.type.bound, "%": b.type.bound}.get(symbol, a.type.bound + b.type.bound)
            result = integer(bound) if symbol == "//" else exact(a.type.scale, bound, a.type, b.type)
        return self.node(_pick(_ARITHMETIC[symbol], a.type, b.type, result), result, a, b)

    def negative(self, node: Node) -> Node:
        if node.op == "constant" and node.type.kind in ("integer", "decimal", "number") and node.detail:
            return self.constant(node.type, -node.detail)
        return self.arithmetic("-", self.literal(0), node)

    def compare(self, symbol: str, a: Node, b: Node) -> Node:
        if symbol in (">", ">="):
            return self.compare(symbol.replace(">", "<"), b, a)
        if symbol == "!=":
            return self.negation(self.compare("==", a, b))
        if any(node.op == "constant" and node.detail is None for node in (a, b)):
            raise PolicyError("None and '' are missing, so nothing equals them. Write `is None`.")
        a, b = self._alike(a, b)
        if symbol != "==" and a.type == TEXT:
            raise PolicyError("Text has no order here: compare it with ==, != or `in`.")
        return self.node(_pick(_COMPARISONS[symbol], a.type, b.type), BOOLEAN, a, b)

    def negation(self, node: Node) -> Node:
        return self.node(Op.NOT, BOOLEAN, self.condition(node, "'not'"))

    def joined(self, op: Op, conditions: list[Node]) -> Node:
        return reduce(lambda a, b: self.node(op, BOOLEAN, a, b), conditions)

    def is_missing(self, node: Node) -> Node:
        return self.node(Op.IS_MISSING, BOOLEAN, node)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        a, b = self._alike(a, b)
        return self.node(Op.SELECT, _either(a.type, b.type), self.condition(condition, "'if'"), a, b)

    def coalesce(self, a: Node, b: Node) -> Node:
        a, b = self._alike(a, b)
        result = _either(a.type, b.type)
        return self.node(Op.WORD_COALESCE if result.width == 1 else Op.COALESCE, result, a, b)

    def unless_missing(self, subject: Node, result: Node) -> Node:
        return self.select(self.is_missing(subject), self.literal(None), result)

    def _alike(self, a: Node, b: Node) -> tuple[Node, Node]:
        """Two values in one representation."""
        a, b = self._adapted(a, b.type), self._adapted(b, a.type)
        if a.type.is_exact and b.type.is_exact:
            scale = max(a.type.scale, b.type.scale)
            return self._rescaled(a, scale), self._rescaled(b, scale)
        if a.type.is_numeric and b.type.is_numeric:
            return self.to_number(a), self.to_number(b)
        if a.type != b.type:
            is_unquoted = any(x.type == TEXT and y.op == "constant" for x, y in ((a, b), (b, a)))
            hint = " Write text in quotes." if is_unquoted else ""
            raise PolicyError(f"One side is {a.type} and the other {b.type}, which do not mix.{hint}")
        return a, b

    def _adapted(self, node: Node, other: ValueType) -> Node:
        """None takes the other side's type, and so does a time or date written as text."""
        if node.type == NONE:
            return self.constant(other, None)
        if node.op != "constant" or node.type != TEXT or other not in (TIME, DATE):
            return node
        try:
            if other == DATE:
                return self.constant(DATE, (date.fromisoformat(node.detail) - EPOCH.date()).days)
            moment = datetime.fromisoformat(node.detail)
        except (TypeError, ValueError):
            raise PolicyError(f"{node.detail!r} is not {other}. Write it as in '2024-01-31'.") from None
        moment = moment.replace(tzinfo=moment.tzinfo or self._zone)
        return self.constant(TIME, (moment - EPOCH) // timedelta(microseconds=1))

    def _rescaled(self, node: Node, scale: int) -> Node:
        factor = 10 ** (scale - node.type.scale)
        if factor == 1:
            return node
        result = replace(exact(scale, node.type.bound * factor, node.type), kind="decimal")
        if node.op == "constant" and node.type.bound * factor < EXACT_LIMIT:
            return self.constant(result, node.detail and node.detail * factor)
        multiplier = self.literal(factor)
        return self.node(
            _pick(_ARITHMETIC["*"], node.type, multiplier.type, result), result, node, multiplier
        )


def _checked_text(text: str) -> str:
    try:
        if len(text.encode()) > TEXT_BYTES_MAX:
            raise PolicyError(f"A text is at most {TEXT_BYTES_MAX:,} bytes.")
    except UnicodeEncodeError:
        raise PolicyError("The text holds half of a Unicode character.") from None
    return text


def _either(a: ValueType, b: ValueType) -> ValueType:
    return a if a == b else exact(a.scale, max(a.bound, b.bound), a, b)
