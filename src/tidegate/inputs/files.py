"""Files of events, lookup tables and lists, read in batches of bounded size."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.batch import Batch
from tidegate.inputs.cells import PADDING
from tidegate.inputs.cleaning import Cleaner
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.options import ReadOptions
from tidegate.inputs.streams import content_suffix, naming, read_blocks

_DEFAULTS = ReadOptions()
# Any other extension is delimited text. Each reader is imported only when a file needs it.
_READERS = {".parquet": "parquet", ".pq": "parquet"} | dict.fromkeys(
    (".jsonl", ".ndjson", ".json"), "json_lines"
)
_UNREAD = (
    ".xlsx",
    ".xls",
    ".xlsm",
    ".ods",
    ".numbers",
    ".pdf",
    ".xml",
    ".feather",
    ".arrow",
    ".avro",
    ".orc",
)
_UNREAD_ARCHIVES = (".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz")


class _Reader(Protocol):
    def column_names(self, path: Path, options: ReadOptions) -> list[str]: ...

    def read(self, path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]: ...


def read_file(
    path: str | os.PathLike[str], specs: Sequence[ColumnSpec], options: ReadOptions = _DEFAULTS
) -> Iterator[Batch]:
    """The declared columns of a file, cleaned, in at least one batch."""
    file = Path(path)
    with naming(file):
        reader = _reader(file)

        def rescan() -> Iterator[pl.DataFrame]:
            for batch in reader.read(file, specs, options):
                yield batch.frame.drop(batch.plain)

        cleaner = None
        for batch in reader.read(file, specs, options):
            cleaner = cleaner or Cleaner(specs, options, rescan, batch.origin.separator in (None, ","))
            yield cleaner.clean(batch)


def read_uncleaned(path: Path, specs: Sequence[ColumnSpec], options: ReadOptions) -> Iterator[Batch]:
    """The declared columns as the file has them."""
    with naming(path):
        yield from _reader(path).read(path, specs, options)


def column_names(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> list[str]:
    """The file's columns; nested ones are named by their dotted path."""
    file = Path(path)
    with naming(file):
        return _reader(file).column_names(file, options)


def read_list(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> pl.Series:
    """The values of a file that has one on each line, without padding and empty lines."""
    file = Path(path)
    parts = []
    with naming(file):
        for block in read_blocks(file, options.encoding):
            values = pl.Series("value", [block.data.decode()]).str.split("\n").explode()
            values = values.str.strip_chars(PADDING)
            if not block.data.isascii():
                values = values.str.normalize("NFC")
            parts.append(values.filter(values != ""))
    return pl.concat(parts)


def _reader(path: Path) -> _Reader:
    suffix = content_suffix(path)
    if suffix in _UNREAD:
        raise EventError(f"{suffix} files are not read. Save it as CSV, Parquet or JSON lines.")
    if suffix in _UNREAD_ARCHIVES or (_READERS.get(suffix) == "parquet" and suffix != path.suffix.lower()):
        raise EventError("Only text in a .gz or .zip file is unpacked. Unpack this one first.")
    reader: _Reader = import_module(f"tidegate.inputs.{_READERS.get(suffix, 'delimited')}")
    return reader
