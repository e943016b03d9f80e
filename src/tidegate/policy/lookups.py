"""Lists and tables, read from their files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tidegate.errors import PolicyError
from tidegate.inputs.batch import Batch
from tidegate.inputs.columns import ColumnSpec, fold_name
from tidegate.inputs.files import column_names, read_file, read_list
from tidegate.inputs.frames import FrameOrigin
from tidegate.inputs.options import ReadOptions
from tidegate.policy.schema import ListSection, TableSection
from tidegate.policy.types import type_of
from tidegate.policy.units import parse_field

_VALUE = ColumnSpec("value", "text")


@dataclass(frozen=True, eq=False)
class LookupSource:
    name: str
    batches: list[Batch]
    key: ColumnSpec
    valid_from: ColumnSpec | None = None
    cells: tuple[ColumnSpec, ...] = ()

    def cell_offset(self, index: int) -> int:
        """In words. A row starts with the time from which it holds."""
        return 1 + sum(type_of(cell).width for cell in self.cells[:index])


def _in_memory(name: str, frame: pl.DataFrame, cells: tuple[ColumnSpec, ...] = ()) -> LookupSource:
    return LookupSource(name, [Batch(frame, [], 1.0, FrameOrigin(frame, name))], _VALUE, cells=cells)


def inline_list(name: str, values: Iterable[str | int]) -> LookupSource:
    return _in_memory(name, pl.DataFrame({_VALUE.name: list(map(str, values))}, {_VALUE.name: pl.String}))


def category_table(name: str, codes: Mapping[str, float]) -> LookupSource:
    frame = pl.DataFrame(
        {_VALUE.name: list(codes), "code": list(codes.values())}, {"value": pl.String, "code": pl.Float64}
    )
    return _in_memory(name, frame.unique(_VALUE.name), (ColumnSpec("code", "number"),))


def load_list(name: str, section: ListSection, path: Path) -> LookupSource:
    options = ReadOptions(encoding=section.encoding)
    key = section.key
    if key is None and (section.valid_from or path.suffix.lower() in (".parquet", ".jsonl")):
        others = [
            column
            for column in column_names(path, options)
            if fold_name(column) != fold_name(section.valid_from or "")
        ]
        if len(others) != 1:
            raise PolicyError(
                f"{path.name} has several columns. Name the one that holds the values with `key`."
            )
        key = others[0]
    if key is not None:
        table = TableSection(
            file=section.file, key=key, valid_from=section.valid_from, encoding=section.encoding
        )
        return load_table(name, table, path)
    values = read_list(path, options)
    if path.suffix.lower() in (".csv", ".tsv") and len(values) and values.str.contains("[,;\t]").all():
        raise PolicyError(
            f'{path.name} has several columns. Write {{ file = "{section.file}", key = "COLUMN" }}.'
        )
    return _in_memory(str(path), values.alias(_VALUE.name).to_frame())


def load_table(name: str, section: TableSection, path: Path) -> LookupSource:
    key = ColumnSpec(section.key, "text")
    cells = tuple(parse_field(column, declared) for column, declared in section.columns.items())
    declared = {cell.name: cell for cell in cells}
    valid_from = (
        declared.get(section.valid_from, ColumnSpec(section.valid_from, "time"))
        if section.valid_from
        else None
    )
    if valid_from and valid_from.kind != "time":
        raise PolicyError(f"valid_from names {valid_from.name!r}, which must be a time.")
    specs = {spec.name: spec for spec in (*cells, key, valid_from) if spec}
    batches = list(read_file(path, list(specs.values()), ReadOptions(encoding=section.encoding)))
    return LookupSource(name, batches, key, valid_from, cells)
