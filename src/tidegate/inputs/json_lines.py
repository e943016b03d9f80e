"""JSON lines, read as columns of text so that a number keeps every digit it was written with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl
from msgspec import Raw

from tidegate.errors import EventError
from tidegate.inputs.batch import UNSPLIT_COLUMN, Batch, Problem
from tidegate.inputs.columns import NUMERIC_KINDS, ColumnSpec, absent_column, find_name, routes
from tidegate.inputs.frames import left_out
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.streams import Block, read_blocks

Object = dict[str, Raw]

_OBJECT = msgspec.json.Decoder(Object)
_ABSENT, _NULL = Raw(b""), Raw(b"null")
_BAD_JSON = (msgspec.DecodeError, RecursionError)
_NAMING_LINES = 1000
_NAMING_DEPTH_MAX = 8
# Python writes NaN, which JSON lacks. Strings are matched so that one with this word is left alone.
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN')


@dataclass
class _LinesOrigin:
    name: str
    block: Block
    starts: Sequence[int]
    separator: None = None

    def row_number(self, index: int) -> int:
        return self.block.first_line + self.starts[index]

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.block.data.split(b"\n")

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for line in (self._lines[self.starts[index]] for index in indices):
            try:
                rows.append(dict(_decode_line(line)))
            except _BAD_JSON:
                rows.append({UNSPLIT_COLUMN: line.decode()})
        return rows


def column_names(path: Path, options: ReadOptions) -> list[str]:
    """The keys on the first lines, with those of nested objects as dotted paths."""
    with closing(read_blocks(path, options.encoding)) as blocks:
        objects = _decode(next(blocks), [])[0][:_NAMING_LINES]
    names = dict.fromkeys(name for item in objects for name in flattened(item))
    parents = {name.rpartition(".")[0] for name in names}
    return [name for name in names if name not in parents]


def flattened(item: Object, prefix: str = "") -> Object:
    """The object's values under dotted names."""
    leaves = {}
    for key, value in item.items():
        if memoryview(value)[:1] == b"{" and prefix.count(".") < _NAMING_DEPTH_MAX:
            leaves.update(flattened(_OBJECT.decode(value), f"{prefix}{key}."))
        else:
            leaves[prefix + key] = value
    return leaves


def read(path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]:
    present: list[ColumnSpec] | None = None
    for block in read_blocks(path, options.encoding):
        problems: list[Problem] = []
        objects, starts = _decode(block, problems)
        keys = set().union(*objects)
        tokens = {spec: _tokens(objects, keys, spec, specs) for spec in present or specs}
        if present is None:
            unseen = [spec for spec in specs if tokens[spec].str.len_bytes().sum() == 0 and objects]
            absent = unseen if block.is_last else _never_seen(path, options, unseen, specs)
            for spec in absent:
                if not spec.optional and keys:
                    raise absent_column(spec, column_names(path, options), "field")
            present = [spec for spec in specs if not (spec.optional and spec in absent)]
        unreadable = {problem.index for problem in problems}
        columns = [_values(tokens[spec], spec, unreadable, problems) for spec in present]
        plain = frozenset(
            spec.name
            for spec in present
            if spec.kind in ("number", "decimal") and not tokens[spec].str.starts_with('"').any()
        )
        origin = _LinesOrigin(str(path), block, starts)
        yield Batch(pl.DataFrame(columns), problems, block.progress, origin, plain)


def _decode(block: Block, problems: list[Problem]) -> tuple[list[Object], Sequence[int]]:
    """The block's objects, with an empty one for each bad line, and the line of each."""
    if block.first_line == 1:
        if block.is_last and not block.data.strip():
            raise EventError("The file is empty.")
        if re.match(rb"\s*(?:\[\s*\{|\{\s*\n)", block.data):
            raise EventError("This is one JSON document. Save it as JSON lines, with one event on each line.")
    lines = block.data.split(b"\n")[:-1]
    with suppress(*_BAD_JSON):
        return list(map(_OBJECT.decode, lines)), range(len(lines))
    objects: list[Object] = []
    starts = [number for number, line in enumerate(lines) if line.strip()]
    for number in starts:
        try:
            objects.append(_decode_line(lines[number]))
        except _BAD_JSON as error:
            problems.append(Problem(len(objects), None, f"the line is not one JSON object ({error})"))
            objects.append({})
    return objects, starts


def _decode_line(line: bytes) -> Object:
    if b"NaN" in line:
        line = _NOT_A_NUMBER.sub(lambda found: found[1] or b"null", line)
    return _OBJECT.decode(line)


def _never_seen(
    path: Path, options: ReadOptions, unseen: list[ColumnSpec], specs: Sequence[ColumnSpec]
) -> list[ColumnSpec]:
    """Those of the fields that no line of the file has. All batches must have the same columns."""
    with closing(read_blocks(path, options.encoding)) as blocks:
        while unseen and (block := next(blocks, None)):
            objects = _decode(block, [])[0]
            keys = set().union(*objects)
            unseen = [
                spec for spec in unseen if _tokens(objects, keys, spec, specs).str.len_bytes().sum() == 0
            ]
    return unseen


def _tokens(
    objects: list[Object], keys: set[str], spec: ColumnSpec, specs: Sequence[ColumnSpec]
) -> pl.Series:
    """The JSON text of the field in each object, and an empty text where it is absent."""
    found: list[Raw] | None = None
    for first, *rest in routes(spec):
        values = _members(objects, keys, first, specs)
        for key in rest:
            if values is not None:
                inner = [_inner(value, key) for value in values]
                values = _members(inner, set().union(*inner), key, [])
        if values is not None:
            found = values if found is None else [a or b for a, b in zip(found, values, strict=True)]
    if found is None:
        return pl.repeat("", len(objects), eager=True)
    # JSON has no raw line break, and one split in Polars is quicker than a Python string for each value.
    return pl.Series([b"\n".join(found).decode()]).str.split("\n").explode()[: len(objects)]


def _members(
    objects: list[Object], keys: set[str], key: str, specs: Sequence[ColumnSpec]
) -> list[Raw] | None:
    spellings = [name for name in keys if find_name(key, [name], specs)]
    if len(spellings) <= 1:
        return [item.get(spellings[0], _ABSENT) for item in objects] if spellings else None
    names = (key if key in item else find_name(key, item, specs) for item in objects)
    return [_ABSENT if name is None else item[name] for name, item in zip(names, objects, strict=True)]


def _inner(value: Raw, key: str) -> Object:
    try:
        return _OBJECT.decode(value)
    except _BAD_JSON:
        return {key: _NULL} if value == _NULL else {}


def _values(tokens: pl.Series, spec: ColumnSpec, unreadable: set[int], problems: list[Problem]) -> pl.Series:
    """JSON tokens as the text that they stand for."""
    lead = tokens.str.head(1)
    leads = set(lead.unique().to_list())
    if "" in leads and not spec.optional:
        absent = (lead == "").arg_true().to_list()
        problems.extend(left_out(index, spec) for index in absent if index not in unreadable)
    if leads & {"[", "{"}:
        cause = "a list or an object stands where one value is expected"
        problems.extend(Problem(index, spec.name, cause) for index in lead.is_in(["[", "{"]).arg_true())
    values = tokens.alias(spec.name)
    if spec.kind in NUMERIC_KINDS and leads & {"t", "f"}:
        values = values.replace({"true": "1", "false": "0"})
    if spec.kind == "integer" or (spec.kind in NUMERIC_KINDS and '"' in leads):
        # With an exponent, the point of a JSON number cannot be taken for a thousands mark.
        values = values.str.replace(r"^-?[0-9]+\.[0-9]+$", "${0}e0")
    if '"' in leads:
        values = values.str.strip_prefix('"').str.strip_suffix('"')
        escaped = ((lead == '"') & tokens.str.contains("\\", literal=True)).arg_true()
        if len(escaped):
            texts = msgspec.json.decode(f"[{','.join(tokens.gather(escaped).to_list())}]")
            values = values.scatter(escaped, texts)
    missing = ["", "n", "[", "{"]
    return values.set(lead.is_in(missing), None) if leads.intersection(missing) else values
