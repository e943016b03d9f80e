"""Turns an expression's syntax into nodes of the graph."""

import ast
import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

from tidegate.errors import PolicyError, suggestion
from tidegate.kernel.expressions.operations import Op
from tidegate.policy.algebra import Algebra, require
from tidegate.policy.functions import FUNCTIONS, whole_constant
from tidegate.policy.graph import Node, Window
from tidegate.policy.lookups import LookupSource, inline_list
from tidegate.policy.syntax import Expression, identifier, quoted_name
from tidegate.policy.types import WORD_MAX, integer, type_of
from tidegate.policy.windows import (
    LABEL_FUNCTIONS,
    LABEL_RULE,
    WINDOW_FUNCTIONS,
    Key,
    labelled_feature,
    window_feature,
    window_of,
)

_ARITHMETIC = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_COMPARED_ONE_BY_ONE_MAX = 4  # a longer list in an expression is looked up


@dataclass(frozen=True)
class Forbidden:
    """A name that exists but may not be used."""

    reason: str


# A tuple holds the probabilities of a multiclass model.
Meaning = Node | tuple[Node, ...] | LookupSource | Forbidden


@dataclass
class Scope:
    graph: Algebra
    time: Node
    meanings: dict[str, Meaning] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)  # for suggestions; it includes what is not built yet

    def meaning(self, name: str) -> Meaning:
        found = self.meanings.get(identifier(name))
        if found is None:
            hint = suggestion(name, [*self.declared, "True", "False", "None"])
            raise PolicyError(f"The name {name!r} is unknown.{hint}")
        if isinstance(found, Forbidden):
            raise PolicyError(found.reason)
        return found

    def value(self, name: str) -> Node:
        found = self.meaning(name)
        if isinstance(found, tuple):
            raise PolicyError(f"{name} has a probability for each class. Pick one, as in {name}[0].")
        if not isinstance(found, Node):
            raise PolicyError(f"{name} is a list or a table. Write `x in {name}` or {name}[key].column.")
        return found

    def row(self, source: LookupSource, key: Node) -> Node:
        require(key.type.kind in ("text", "integer"), "A list or table", "text or an integer as its key", key)
        return self.graph.node(Op.FIND_ROW, integer(WORD_MAX), key, self.time, detail=source)

    def cell(self, source: LookupSource, key: Node, index: int) -> Node:
        offset = self.graph.literal(source.cell_offset(index))
        return self.graph.node(Op.CELL, type_of(source.cells[index]), self.row(source, key), offset)

    def is_listed(self, key: Node, source: LookupSource) -> Node:
        return self.graph.unless_missing(
            key, self.graph.negation(self.graph.is_missing(self.row(source, key)))
        )

    def is_among(self, value: Node, options: Sequence[Node]) -> Node:
        tests = [self.graph.compare("==", value, option) for option in options]
        can_be_listed = value.type.kind in ("text", "integer") and all(
            option.op == "constant" and option.type.kind == value.type.kind and option.type.bound <= WORD_MAX
            for option in options
        )
        if can_be_listed and len(options) > _COMPARED_ONE_BY_ONE_MAX:
            return self.is_listed(value, inline_list(self.graph.owner, (option.detail for option in options)))
        return self.graph.joined(Op.OR, tests) if tests else self.graph.literal(False)


class Translation:
    def __init__(self, scope: Scope, expression: Expression) -> None:
        self._scope, self._graph, self._expression = scope, scope.graph, expression
        self._label: bool | None = None  # what `label` stands for just here, if it may appear
        self._has_read_label = False
        # A chained comparison, or a window over `label`, asks for its parts twice.
        self._windows: dict[ast.expr, Node] = {}
        self._translated: dict[tuple[ast.expr, bool | None], Node] = {}

    def node(self) -> Node:
        try:
            return self._value(self._expression.tree)
        except RecursionError:
            raise PolicyError("This nests too deeply. Give a part of it a name of its own.") from None

    def _value(self, syntax: ast.expr) -> Node:
        try:
            if (key := (syntax, self._label)) not in self._translated:
                self._translated[key] = self._translate(syntax)
            return self._translated[key]
        except PolicyError as error:
            raise self._expression.error(syntax, str(error)) from None

    def _translate(self, syntax: ast.expr) -> Node:
        graph, value = self._graph, self._value
        if name := quoted_name(syntax):
            return self._scope.value(name)
        match syntax:
            case ast.Constant(float(number)):
                if number in (0, math.inf):  # its exponent may be more than Decimal takes
                    return graph.literal(Decimal(number))
                return graph.literal(Decimal(self._expression.text_of(syntax)))
            case ast.Constant(constant) if constant is None or isinstance(constant, int | str):
                return graph.literal(constant)
            case ast.Name("label"):
                if self._label is None:
                    raise PolicyError(LABEL_RULE)
                self._has_read_label = True
                return graph.literal(self._label)
            case ast.Name(name):
                return self._scope.value(name)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return graph.arithmetic(_ARITHMETIC[type(operator)], value(left), value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return graph.negation(value(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return graph.negative(value(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return graph.arithmetic("+", graph.literal(0), value(operand))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(ast.Invert()):
                raise PolicyError("Write `and`, `or` and `not` for &, | and ~.")
            case ast.BoolOp(operator, operands):
                op = Op.AND if isinstance(operator, ast.And) else Op.OR
                return graph.joined(
                    op, [graph.condition(value(part), f"'{op.name.lower()}'") for part in operands]
                )
            case ast.IfExp(test, if_true, otherwise):
                return graph.select(value(test), value(if_true), value(otherwise))
            case ast.Compare(left, operators, rights):
                links = zip(operators, pairwise([left, *rights]), strict=True)
                return graph.joined(Op.AND, [self._comparison(operator, a, b) for operator, (a, b) in links])
            case ast.Attribute(ast.Subscript(ast.Name(name), key), column):
                return self._cell(name, key, column)
            case ast.Subscript(ast.Subscript(ast.Name(name), key), ast.Constant(str(column))):
                return self._cell(name, key, column)
            case ast.Subscript(ast.Name(name), index):
                scores = self._scope.meaning(name)
                if not isinstance(scores, tuple):
                    raise PolicyError(
                        f"Brackets pick a class of a model, or a cell, as in {name}[key].column."
                    )
                return scores[whole_constant(value(index), "The class", 0, len(scores) - 1)]
            case ast.Call(ast.Name(name)) if name in WINDOW_FUNCTIONS:
                if syntax not in self._windows:
                    self._windows[syntax] = self._window(name, syntax)
                return self._windows[syntax]
            case ast.Call(ast.Name(name)):
                return self._function(name, syntax)
            case ast.Call(ast.Attribute(attr=name)) if name in FUNCTIONS:
                raise PolicyError(f"Functions are written {name}(x, ...), not x.{name}(...).")
        raise PolicyError("This is not part of the expression language.")

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        graph, subject = self._graph, self._value(left)
        if type(operator) in _COMPARISONS:
            return graph.compare(_COMPARISONS[type(operator)], subject, self._value(right))
        if isinstance(operator, ast.Is | ast.IsNot):
            if not isinstance(right, ast.Constant) or right.value is not None:
                raise PolicyError("Only None may follow `is`. Compare values with ==.")
            result = graph.is_missing(subject)
        elif isinstance(right, ast.List | ast.Tuple | ast.Set):
            result = self._scope.is_among(subject, [self._value(option) for option in right.elts])
        else:
            result = self._scope.is_listed(subject, self._lookup(right))
        return graph.negation(result) if isinstance(operator, ast.IsNot | ast.NotIn) else result

    def _lookup(self, syntax: ast.expr) -> LookupSource:
        name = syntax.id if isinstance(syntax, ast.Name) else quoted_name(syntax)
        try:
            found = self._scope.meaning(name) if name else None
            if not isinstance(found, LookupSource):
                raise PolicyError("`in` needs a list, a table, or values in square brackets.")
        except PolicyError as error:
            raise self._expression.error(syntax, str(error)) from None
        return found

    def _cell(self, name: str, key: ast.expr, column: str) -> Node:
        source = self._scope.meaning(name)
        if not isinstance(source, LookupSource):
            raise PolicyError(f"{name} is not a table.")
        columns = [identifier(cell.name) for cell in source.cells]
        if identifier(column) not in columns:
            raise PolicyError(f"{name} declares no column {column!r}.{suggestion(column, columns)}")
        return self._scope.cell(source, self._value(key), columns.index(identifier(column)))

    def _function(self, name: str, call: ast.Call) -> Node:
        if name == "field":
            raise PolicyError("field takes one name in quotes, as in field('Unit Price').")
        if name not in FUNCTIONS:
            raise PolicyError(
                f"The function {name!r} is unknown.{suggestion(name, [*FUNCTIONS, *WINDOW_FUNCTIONS])}"
            )
        signature = inspect.signature(FUNCTIONS[name])
        named = {str(keyword.arg): keyword.value for keyword in call.keywords}
        try:
            signature.bind(self._graph, *call.args, **named)
        except TypeError:
            if name in ("min", "max"):
                raise PolicyError(
                    f"{name} compares its arguments. Over a window, use lowest or highest."
                ) from None
            raise PolicyError(f"Write {name}({', '.join(list(signature.parameters)[1:])}).") from None
        values = [self._value(argument) for argument in call.args]
        return FUNCTIONS[name](
            self._graph, *values, **{key: self._value(part) for key, part in named.items()}
        )

    def _window(self, name: str, call: ast.Call) -> Node:
        positional, others = WINDOW_FUNCTIONS[name]
        given = dict(zip(positional, call.args, strict=False))
        for keyword in call.keywords:
            if keyword.arg is None or keyword.arg not in positional + others or keyword.arg in given:
                hint = (
                    suggestion(keyword.arg or "", set(others) - {keyword.arg})
                    or f" It takes {', '.join(others)}."
                )
                raise self._expression.error(keyword, f"{name} does not take {keyword.arg!r} here.{hint}")
            given[keyword.arg] = keyword.value
        if len(call.args) > len(positional) or not set(positional) - {"n"} <= given.keys():
            raise PolicyError(f"Write {name}({', '.join([*positional, 'by=...'])}, ...).")
        outer = self._label, self._has_read_label
        self._label, self._has_read_label = None, False
        by, at = self._key(given.pop("by", None)), self._key(given.pop("at", None))

        def window_if(label: bool) -> tuple[Window, dict[str, Node]]:
            arguments = {}
            for key, part in given.items():
                self._label = label if name in LABEL_FUNCTIONS and key in ("x", "where") else None
                arguments[key] = self._value(part)
            return window_of(self._graph, name, arguments, by, at), arguments

        window, arguments = window_if(False)
        if self._has_read_label:
            result = labelled_feature(self._graph, window, window_if(True)[0])
        else:
            result = window_feature(self._graph, window, arguments, self._scope.time)
        self._label, self._has_read_label = outer
        return result

    def _key(self, syntax: ast.expr | None) -> Key:
        if syntax is None:
            return ()
        parts = tuple(map(self._value, syntax.elts if isinstance(syntax, ast.Tuple | ast.List) else [syntax]))
        for part in parts:
            if part.op == "constant" and isinstance(part.detail, str) and part.detail in self._scope.declared:
                raise self._expression.error(
                    syntax, f"Write {part.detail} without quotes, or it is just text."
                )
        return parts
