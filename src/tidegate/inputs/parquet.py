"""Parquet files, read a part at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.frames import declared_columns, plain_rows, source_columns
from tidegate.inputs.options import ReadOptions

BATCH_ROWS = 1 << 17


@dataclass(slots=True)
class _PartOrigin:
    name: str
    offset: int
    separator: None = None

    def row_number(self, index: int) -> int:
        return self.offset + index + 1

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        # The batch holds only the declared columns, so the rows are read again.
        part = pl.scan_parquet(self.name, glob=False, hive_partitioning=False)
        return plain_rows(part.slice(self.offset, max(indices, default=0) + 1).collect()[list(indices)])


def column_names(path: Path, options: ReadOptions) -> list[str]:
    with _opened(path) as file:
        return [name for field in file.schema_arrow for name in _leaves(field)]


def _leaves(field: pa.Field) -> list[str]:
    if not pa.types.is_struct(field.type):
        return [field.name]
    return [name for child in field.flatten() for name in _leaves(child)]


def read(path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]:
    with _opened(path) as file:
        names = source_columns(file.schema_arrow.names, specs)
        total, offset = file.metadata.num_rows, 0
        parts = file.iter_batches(BATCH_ROWS, columns=names) if total else [file.read(columns=names)]
        for part in parts:
            frame = declared_columns(names, lambda name, part=part: pl.Series(part.column(name)), specs)  # type: ignore[misc]
            yield Batch(
                frame, [], (offset + len(part)) / total if total else 1.0, _PartOrigin(str(path), offset)
            )
            offset += len(part)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as stored, pq.ParquetFile(stored, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except pa.ArrowException as error:
        raise EventError(f"The file is not Parquet, or is damaged or cut short ({error}).") from None
