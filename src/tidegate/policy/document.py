"""A policy file's text, and the problems found in it, each with its place."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from tidegate.errors import PolicyError, TidegateError, suggestion
from tidegate.policy.schema import PolicyFile, Section

Keys = tuple[str | int, ...]  # the way from the top of the file to a value

FILE_BYTES_MAX = 16 * 2**20
_PROBLEMS_SHOWN_MAX = 30
_TYPE_WORDS = {
    "str": "text in quotes",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
_MAY_CLOSE = re.compile(r"""[\]}]|\"\"\"|'''""")
_TOML_PLACE = re.compile(r"(.*) \(at line (\d+), column (\d+)\)", re.DOTALL)


class ExpressionError(TidegateError):
    def __init__(self, message: str, source: str, offset: int) -> None:
        super().__init__(message)
        self.source, self.offset = source, offset


class _ReportedError(PolicyError):
    """Its problems have their places already."""


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._problems: list[tuple[int, str]] = []
        try:
            if path.stat().st_size > FILE_BYTES_MAX:
                raise PolicyError(f"{path}: a policy file is at most 16 MB. Put long lists in files.")
            self._text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise PolicyError(f"{path}: a policy must be saved as UTF-8.") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise PolicyError(f"{path}: the policy cannot be read: {cause}.") from None

    def parse(self) -> PolicyFile:
        try:
            content = tomllib.loads(self._text)
        except (ValueError, RecursionError) as error:
            found = _TOML_PLACE.fullmatch(str(error))
            place, cause = (f":{found[2]}:{found[3]}", found[1]) if found else ("", error)
            raise PolicyError(f"{self.path}{place}: this is not valid TOML: {cause}.") from None
        self._check(content, PolicyFile, ())
        self.raise_problems()
        return msgspec.convert(content, PolicyFile)

    def report(self, keys: Keys, message: str, source: str = "", offset: int = 0) -> None:
        """Records a problem with a value or, given an expression's source, at an offset into it."""
        position = self._position(keys)
        verbatim = self._text.find(source, self._text.find("=", position)) if source else -1
        if verbatim >= 0 and self._text.count("\n", position, verbatim) <= 1:
            position = verbatim + offset
        start = self._text.rfind("\n", 0, position) + 1
        line, column = self._text.count("\n", 0, start) + 1, position - start + 1
        name = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        self._problems.append(
            (position, f"{self.path}:{line}:{column}: {name + ': ' if name else ''}{message}")
        )
        # Finding a place and a suggestion takes time in proportion to the file.
        if len(self._problems) > _PROBLEMS_SHOWN_MAX:
            self.raise_problems()

    @contextmanager
    def checking(self, *keys: str | int) -> Iterator[None]:
        """Turns an error into a problem at these keys, and carries on after the block."""
        try:
            yield
        except _ReportedError:
            raise
        except ExpressionError as error:
            self.report(keys, str(error), error.source, error.offset)
        except TidegateError as error:
            self.report(keys, str(error))

    def raise_problems(self) -> None:
        lines = [line for _, line in sorted(set(self._problems))]
        if len(lines) > _PROBLEMS_SHOWN_MAX:
            lines[_PROBLEMS_SHOWN_MAX:] = ["There are more problems."]
        if lines:
            raise _ReportedError("\n".join(lines))

    def _check(self, value: Any, hint: Any, keys: Keys) -> None:
        """Walks down to each fault, since msgspec stops at the first and does not name a table's key."""
        try:
            msgspec.convert(value, hint)
            return
        except msgspec.ValidationError as error:
            cause = str(error).partition(" - at ")[0]
        before = len(self._problems)
        hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        for option in (hint, *get_args(hint)):
            if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Section):
                self._check_section(value, option, keys)
        if isinstance(value, dict) and get_origin(hint) is dict:
            for key, item in value.items():
                self._check(item, get_args(hint)[1], (*keys, key))
        if isinstance(value, list) and get_origin(hint) is list:
            for index, item in enumerate(value):
                self._check(item, get_args(hint)[0], (*keys, index))
        if len(self._problems) == before:
            self.report(keys, _mismatch(value, hint, cause))

    def _check_section(self, table: dict[str, Any], section: type[Section], keys: Keys) -> None:
        known = {field.encode_name: field for field in msgspec.structs.fields(section)}
        for key, value in table.items():
            if key in known:
                self._check(value, known[key].type, (*keys, key))
            else:
                hint = suggestion(key, known) or f" The keys here are {', '.join(known)}."
                self.report((*keys, key), f"The key {key!r} is unknown.{hint}")
        for key, field in known.items():
            if field.required and key not in table:
                self.report(keys, f"The key {key!r} is required.")

    def _position(self, keys: Keys) -> int:
        while keys and keys not in self._positions:
            keys = keys[:-1]
        return self._positions.get(keys, 0)

    @cached_property
    def _positions(self) -> dict[Keys, int]:
        """Where each key is first written. tomllib gives no places, so it is asked about each statement."""
        positions: dict[Keys, int] = {}
        table: Keys = ()
        items: Counter[Keys] = Counter()
        for start, statement, content in self._statements():
            is_header = statement.lstrip().startswith("[")
            for keys, value in _walk(content, () if is_header else table):
                if is_header and isinstance(value, list):
                    items[keys] += 1
                    keys = (*keys, items[keys] - 1)
                table = keys if is_header else table
                positions.setdefault(keys, start + max(0, statement.find(str(keys[-1]))) * (not is_header))
        return positions

    def _statements(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        start = stop = 0
        for line in self._text.split("\n"):
            is_first, stop = start == stop, stop + len(line) + 1
            if is_first or _MAY_CLOSE.search(line):
                try:
                    content = tomllib.loads(self._text[start:stop])
                except tomllib.TOMLDecodeError:
                    continue
                yield start, self._text[start:stop], content
                start = stop


def _mismatch(value: Any, hint: Any, cause: str) -> str:
    """msgspec's complaint about a value, in the words of a TOML file."""
    for option in (hint, *get_args(hint)):
        if get_origin(option) is Literal:
            return f"{value!r} is not one of {', '.join(map(repr, get_args(option)))}."
    if cause.endswith("length >= 1"):
        return "This may not be empty."
    if most := re.search(r"length <= (\d+)", cause):
        return f"This may have at most {int(most[1]):,} entries."

    def in_words(found: re.Match[str]) -> str:
        return " or ".join(_TYPE_WORDS.get(name, f"a {name}") for name in found[1].split(" | "))

    return re.sub("`(.*?)`", in_words, cause.replace(" | null", "")) + "."


def _walk(table: dict[str, Any], keys: Keys) -> Iterator[tuple[Keys, Any]]:
    for key, value in table.items():
        yield (*keys, key), value
        if isinstance(value, dict):
            yield from _walk(value, (*keys, key))
