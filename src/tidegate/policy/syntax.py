"""Expressions are parsed with Python's own parser, and never evaluated by it."""

import ast
import unicodedata
import warnings
from dataclasses import dataclass
from itertools import accumulate

from tidegate.policy.document import ExpressionError

LENGTH_MAX = 100_000
DEPTH_MAX = 200


def identifier(name: str) -> str:
    """A name as Python's parser gives it back."""
    return unicodedata.normalize("NFKC", name)


@dataclass(frozen=True)
class Expression:
    source: str
    tree: ast.expr
    _wrapped: bytes
    _line_starts: list[int]

    @classmethod
    def parse(cls, source: str) -> "Expression":
        if not source.strip():
            raise ExpressionError("The expression is empty.", source, 0)
        if len(source) > LENGTH_MAX:
            raise ExpressionError(f"An expression is at most {LENGTH_MAX:,} characters.", source, 0)
        # In brackets, an expression may run over several lines.
        wrapped = f"(\n{source}\n)"
        too_deep = ExpressionError(f"An expression nests at most {DEPTH_MAX} deep.", source, 0)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(wrapped, mode="eval").body
        except SyntaxError as error:
            lines = source.split("\n")[: max(0, (error.lineno or 2) - 2)]
            offset = min(sum(len(line) + 1 for line in lines) + max((error.offset or 1) - 1, 0), len(source))
            raise ExpressionError(
                f"This is not a valid expression: {error.msg.rstrip('.')}.", source, offset
            ) from None
        except ValueError:
            raise ExpressionError("The expression holds a character that it may not.", source, 0) from None
        except (RecursionError, MemoryError):
            raise too_deep from None
        # As in "1) + (2", which the added brackets would mend. Only a tuple takes them in.
        if tree.lineno == 1 and not isinstance(tree, ast.Tuple):
            raise ExpressionError("This is not a valid expression: unmatched ')'.", source, source.find(")"))
        layer: list[ast.AST] = [tree]
        for _ in range(DEPTH_MAX + 1):
            layer = [child for node in layer for child in ast.iter_child_nodes(node)]
        if layer:
            raise too_deep
        encoded = wrapped.encode()
        return cls(source, tree, encoded, [0, *accumulate(map(len, encoded.splitlines(keepends=True)))])

    def names(self) -> set[str]:
        """What it mentions, other than functions."""
        nodes = list(ast.walk(self.tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        plain = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
        return plain | {identifier(name) for name in map(quoted_name, nodes) if name}

    def text_of(self, node: ast.expr) -> str:
        """The source of a node that lies on one line."""
        start = self._line_starts[node.lineno - 1]
        return self._wrapped[start + node.col_offset : start + (node.end_col_offset or 0)].decode()

    def error(self, node: ast.expr | ast.keyword, message: str) -> ExpressionError:
        before = self._wrapped[: self._line_starts[node.lineno - 1] + node.col_offset].decode()
        return ExpressionError(message, self.source, max(0, len(before) - len("(\n")))


def quoted_name(node: ast.AST) -> str | None:
    """The name in `field('...')`."""
    match node:
        case ast.Call(ast.Name("field"), [ast.Constant(str(name))], []):
            return name
    return None
