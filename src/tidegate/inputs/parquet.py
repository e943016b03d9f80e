"""Parquet files, read a part at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.frames import declared_columns, from_arrow, plain_rows, source_columns
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.streams import naming

BATCH_ROWS = 1 << 17


@dataclass(slots=True)
class _PartOrigin:
    name: str
    offset: int
    separator: None = None

    def row_number(self, index: int) -> int:
        return self.offset + index + 1

    def originals(self, indices: Sequence[int]) -> list[dict[str, object]]:
        if not indices:
            return []
        # The batch holds only the declared columns, so the rows are read again.
        with naming(Path(self.name)), _opened(Path(self.name)) as file:
            ends = list(accumulate(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)))
            group = bisect_right(ends, self.offset)
            skipped = self.offset - (ends[group - 1] if group else 0)
            needed = max(indices) + 1
            parts = []
            for part in file.iter_batches(BATCH_ROWS, row_groups=range(group, len(ends))):
                if skipped < len(part):
                    parts.append(part.slice(skipped, needed))
                    needed -= len(parts[-1])
                skipped = max(0, skipped - len(part))
                if not needed:
                    break
            rows = pa.Table.from_batches(parts).take(list(indices))
            rows.validate(full=True)
        return plain_rows(pl.DataFrame({name: from_arrow(rows[name]) for name in rows.column_names}))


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
            frame = _declared(part, specs)
            yield Batch(
                frame, [], (offset + len(part)) / total if total else 1.0, _PartOrigin(str(path), offset)
            )
            offset += len(part)


def _declared(part: pa.RecordBatch, specs: Sequence[ColumnSpec]) -> pl.DataFrame:
    part.validate(full=True)  # Polars trusts that text is UTF-8
    return declared_columns(part.column_names, lambda name: from_arrow(part.column(name)), specs)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with (
            path.open("rb") as stored,
            pq.ParquetFile(
                stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            yield file
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise EventError(f"The file is not Parquet, or is damaged or cut short ({error}).") from None
