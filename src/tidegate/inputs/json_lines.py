"""JSON lines, read as columns of text so that a number keeps every digit it was written with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.batch import UNSPLIT_COLUMN, Batch, Problem
from tidegate.inputs.columns import NUMERIC_KINDS, ColumnSpec, absent_column, routes
from tidegate.inputs.frames import LEFT_OUT
from tidegate.inputs.json_objects import BAD_JSON, Objects, decode_object, flattened
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.streams import Block, read_blocks

_NAMING_LINES = 1000


@dataclass(slots=True)
class _LinesOrigin:
    name: str
    lines: list[bytes]
    numbers: Sequence[int]
    separator: None = None

    def row_number(self, index: int) -> int:
        return self.numbers[index]

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for index in indices:
            try:
                rows.append(dict(decode_object(self.lines[index])))
            except BAD_JSON:
                rows.append({UNSPLIT_COLUMN: self.lines[index].decode()})
        return rows


def column_names(path: Path, options: ReadOptions) -> list[str]:
    """The keys on the first lines, with those of nested objects as dotted paths."""
    names: dict[str, object] = {}
    with closing(read_blocks(path, options.encoding)) as blocks:
        for line in _lines(next(blocks))[0][:_NAMING_LINES]:
            with suppress(*BAD_JSON):
                names.update(flattened(decode_object(line)))
    parents = {name.rpartition(".")[0] for name in names}
    return [name for name in names if name not in parents]


def read(path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]:
    present: list[ColumnSpec] | None = None
    for block in read_blocks(path, options.encoding):
        lines, numbers = _lines(block)
        objects = Objects(lines)
        tokens = {spec: _tokens(objects, spec, specs) for spec in (specs if present is None else present)}
        if present is None:
            unseen = [spec for spec in specs if tokens[spec] is None and len(objects.faults) < len(lines)]
            absent = unseen if block.is_last else _never_seen(path, options, unseen, specs)
            if required := [spec for spec in absent if not spec.optional]:
                raise absent_column(required[0], column_names(path, options), "field")
            present = [spec for spec in specs if spec not in absent]
        problems = [
            Problem(index, None, f"the line is not one JSON object ({fault})")
            for index, fault in objects.faults.items()
        ]
        columns, plain = [], set()
        for spec in present:
            found = tokens[spec]
            column = pl.repeat("", len(lines), eager=True) if found is None else found
            columns.append(_values(column, spec, objects, problems))
            if spec.kind in ("number", "decimal") and not column.str.starts_with('"').any():
                plain.add(spec.name)
        origin = _LinesOrigin(str(path), lines, numbers)
        yield Batch(pl.DataFrame(columns), problems, block.progress, origin, frozenset(plain))


def _lines(block: Block) -> tuple[list[bytes], Sequence[int]]:
    """The lines that are not empty, and the number of each."""
    if block.first_line == 1:
        if block.is_last and not block.data.strip():
            raise EventError("The file is empty.")
        if re.match(rb"\s*(?:\[\s*\{|\{\s*\n)", block.data):
            raise EventError("This is one JSON document. Save it as JSON lines, with one event on each line.")
    lines = block.data.split(b"\n")[:-1]
    numbers = range(block.first_line, block.first_line + len(lines))
    if all(map(bytes.strip, lines)):
        return lines, numbers
    kept = [index for index, line in enumerate(lines) if line.strip()]
    return [lines[index] for index in kept], [numbers[index] for index in kept]


def _never_seen(
    path: Path, options: ReadOptions, unseen: list[ColumnSpec], specs: Sequence[ColumnSpec]
) -> list[ColumnSpec]:
    """Those of the fields that no line of the file has. All batches must have the same columns."""
    with closing(read_blocks(path, options.encoding)) as blocks:
        while unseen and (block := next(blocks, None)):
            objects = Objects(_lines(block)[0])
            unseen = [spec for spec in unseen if _tokens(objects, spec, specs) is None]
    return unseen


def _tokens(objects: Objects, spec: ColumnSpec, specs: Sequence[ColumnSpec]) -> pl.Series | None:
    """The JSON text of the field in each object, empty where it is absent; None if it always is."""
    found = None
    for route in routes(spec):
        if (values := objects.follow(route, specs)) is not None:
            found = values if found is None else [a or b for a, b in zip(found, values, strict=True)]
    if not found:
        return None
    # No line break is in a line, and one split in Polars is quicker than a Python string for each value.
    return pl.Series([b"\n".join(found).decode()]).str.split("\n").explode()


def _values(tokens: pl.Series, spec: ColumnSpec, objects: Objects, problems: list[Problem]) -> pl.Series:
    """JSON tokens as the text that they stand for."""
    lead = tokens.str.head(1)
    leads = set(lead.unique().to_list())
    if "" in leads and not spec.optional:
        absent = (lead == "").arg_true().to_list()
        problems.extend(
            Problem(index, spec.name, LEFT_OUT) for index in absent if index not in objects.faults
        )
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
            texts = [_unescaped(token) for token in tokens.gather(escaped).to_list()]
            cause = "the text has an escape that stands for no character"
            problems.extend(
                Problem(index, spec.name, cause)
                for index, text in zip(escaped, texts, strict=True)
                if text is None
            )
            values = values.scatter(escaped, pl.Series(texts, dtype=pl.String))
    missing = ["", "n", "[", "{"]
    return values.set(lead.is_in(missing), None) if leads.intersection(missing) else values


def _unescaped(token: str) -> str | None:
    try:
        return str(msgspec.json.decode(token))
    except msgspec.DecodeError:
        return None
