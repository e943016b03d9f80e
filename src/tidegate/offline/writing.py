"""Writes results and rejected rows. A file appears whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby, islice
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Self

import msgspec
import polars as pl

from tidegate.errors import EventError, TidegateError
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.columns import fold_name
from tidegate.inputs.files import column_names
from tidegate.inputs.formulas import guard
from tidegate.inputs.json_objects import decode_object, flattened
from tidegate.inputs.options import ReadOptions

_FORMATS = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ZONED_TIME = "%Y-%m-%dT%H:%M:%S%.f%:z"
_LIST_SEPARATOR = "; "
_REJECT_COLUMNS = ("rejected_file", "rejected_row", "rejected_cause")
_REJECT_BATCH_ROWS = 50_000


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    with _reporting(path):
        if target.exists() and not target.is_file():
            raise TidegateError(f"Cannot write {path}: it is not a regular file.")
        file = draft.open("xb")
    try:
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        finally:
            with _reporting(path):
                file.close()
        with _reporting(path):
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reporting(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, as `head` does; that is for the command to handle
    except OSError as error:
        raise TidegateError(f"Cannot write {path or 'the output'}: {error.strerror or error}.") from None


def _format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise TidegateError(f"Cannot write {path}: its name must end in .csv, .parquet or .jsonl.")
    return _FORMATS[path.suffix.lower()]


class _Output:
    def __init__(self) -> None:
        self._stack = ExitStack()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, trace)


class FrameWriter(_Output):
    """Streams frames into a .csv, .parquet or .jsonl file, or as CSV to standard output."""

    def __init__(self, path: str | os.PathLike[str] | None, separator: str = ",") -> None:
        super().__init__()
        self._path = None if path is None else Path(path)
        self._format = "csv" if self._path is None else _format_of(self._path)
        self._separator = "\t" if self._path and self._path.suffix.lower() == ".tsv" else separator
        self._schema: pl.Schema | None = None
        self._parquet: Any = None

    def __enter__(self) -> Self:
        if self._path is None:
            sys.stdout.flush()
            self._file: IO[bytes] = sys.stdout.buffer
        else:
            self._file = self._stack.enter_context(replacing(self._path))
        self._stack.push(self._finish)
        return self

    def write(self, frame: pl.DataFrame) -> None:
        """Appends the rows. The first frame sets the columns; later ones may lack some of them."""
        is_first = self._schema is None
        if pl.Null in frame.dtypes:  # a column with no type yet could take no later values
            frame = frame.cast({pl.Null: pl.String})
        if self._schema is None:
            self._schema = frame.schema
        elif frame.schema != self._schema:
            frame = self._conformed(frame, self._schema)
        with _reporting(self._path):
            if self._format == "parquet":
                self._write_parquet(frame)
            elif self._format == "jsonl":
                self._write_json_lines(frame)
            else:
                self._write_csv(frame, is_first)

    def _conformed(self, frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        if added := [name for name in frame.columns if name not in schema]:
            raise TidegateError(
                f"Cannot write {self._path or 'the output'}: later rows have the column {added[0]!r}, "
                "which the first rows lack."
            )
        columns = {column.name: column for column in frame.get_columns()}
        nothing = pl.repeat(None, len(frame), eager=True)
        return pl.DataFrame({name: columns.get(name, nothing).cast(dtype) for name, dtype in schema.items()})

    def _write_csv(self, frame: pl.DataFrame, with_header: bool) -> None:
        names = guard(pl.Series(frame.columns, dtype=pl.String))
        columns = [_cells(column).alias(name) for column, name in zip(frame, names, strict=True)]
        self._file.flush()
        pl.DataFrame(columns).write_csv(
            self._file, include_header=with_header, separator=self._separator, datetime_format=_ZONED_TIME
        )

    def _write_json_lines(self, frame: pl.DataFrame) -> None:
        # Polars would put decimals in quotes, so their members are spelled here.
        members = []
        for is_decimal, run in groupby(frame.columns, lambda name: frame.schema[name] == pl.Decimal):
            if is_decimal:
                members += [
                    pl.lit(f"{msgspec.json.encode(name).decode()}:")
                    + pl.lit(frame[name]).cast(pl.String).fill_null("null")
                    for name in run
                ]
            else:
                objects = pl.struct(pl.selectors.by_name(list(run))).struct.json_encode()
                members.append(objects.str.strip_prefix("{").str.strip_suffix("}"))
        if members:
            lines = frame.select(
                pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=","), pl.lit("}"))
            )
            lines.write_csv(self._file, include_header=False, quote_style="never")

    def _write_parquet(self, frame: pl.DataFrame) -> None:
        import pyarrow.parquet as pq

        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        if self._parquet is None:
            # Dictionaries slow the writing of numbers, and seldom shrink them.
            texts = [name for name, dtype in frame.schema.items() if dtype == pl.String]
            self._parquet = pq.ParquetWriter(self._file, table.schema, use_dictionary=texts)
        self._parquet.write_table(table)

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        with _reporting(self._path):
            if self._format == "parquet":
                if self._parquet is None:
                    self._write_parquet(pl.DataFrame())
                self._parquet.close()
            if kind is None:
                self._file.flush()


def _cells(column: pl.Series) -> pl.Series:
    """A column as CSV can hold it."""
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array):
        column = column.cast(pl.List(pl.String)).list.join(_LIST_SEPARATOR)
        column = column.set(column == "", None)
    elif isinstance(dtype, pl.Categorical | pl.Enum):
        column = column.cast(pl.String)
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone is None:
        return column.dt.to_string(_ZONED_TIME.removesuffix("%:z"))
    return guard(column) if column.dtype == pl.String else column


class RejectWriter(_Output):
    """Sets bad rows aside whole, with their place and cause, in a file that can be mended and read again."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self.count = 0
        self._path = Path(path)
        self._format = _format_of(self._path)
        self._separator = ","
        self._encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")

    def __enter__(self) -> Self:
        # Taken for a switch, as in `--skip-bad *.csv`, the option would name the first file of events.
        if self._path.is_file() and self._path.stat().st_size and not _holds_rejects(self._path):
            raise TidegateError(
                f"Setting bad rows aside would overwrite {self._path}, which holds something else. "
                "Name a new file for them, as in --skip-bad bad-rows.csv."
            )
        if self._format == "jsonl":
            self._lines = self._stack.enter_context(replacing(self._path))
        else:
            # A table's columns are known only after the last source, so the rows wait as JSON lines.
            with _reporting(self._path):
                self._lines = self._stack.enter_context(tempfile.TemporaryFile(dir=self._path.parent))
            self._stack.push(self._finish)
        return self

    def write(self, batch: Batch, problems: Sequence[Problem]) -> None:
        """Writes each row that has a problem once, with all of its causes."""
        causes: dict[int, list[str]] = {}
        for problem in sorted(problems, key=lambda problem: problem.index):
            column = "" if problem.column is None else f"{problem.column}: "
            causes.setdefault(problem.index, []).append(column + problem.cause)
        if not causes:
            return
        origin = batch.origin
        if origin.separator not in (None, ","):
            # Between commas, 1.234 would no longer be ambiguous when it is read again.
            self._separator = ";"
        rows = []
        for (index, found), row in zip(causes.items(), batch.originals(list(causes)), strict=True):
            name = origin.name.encode(errors="replace").decode()
            notes = dict(
                zip(_REJECT_COLUMNS, (name, origin.row_number(index), "; ".join(found)), strict=True)
            )
            rows.append({**notes, **row, **notes})
        with _reporting(self._path):
            self._lines.write(self._encoder.encode_lines(rows))
        self.count += len(rows)

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            return
        names = dict.fromkeys(_REJECT_COLUMNS)
        for row in self._waiting_rows():
            names.update(dict.fromkeys(row))
        schema = dict.fromkeys(names, pl.String)
        rows = self._waiting_rows()
        with FrameWriter(self._path, self._separator) as writer:
            writer.write(pl.DataFrame(schema=schema))
            while part := list(islice(rows, _REJECT_BATCH_ROWS)):
                writer.write(
                    pl.DataFrame({name: [_text(row.get(name)) for row in part] for name in names}, schema)
                )

    def _waiting_rows(self) -> Iterator[dict[str, msgspec.Raw]]:
        self._lines.seek(0)
        # Sources may spell a header differently; two columns for one field could not be read again.
        spellings: dict[str, str] = {}
        for line in self._lines:
            row = flattened(decode_object(line))
            names = [spellings.setdefault(fold_name(name), name) for name in row]
            yield dict(zip(names, row.values(), strict=True)) if len(set(names)) == len(row) else row


def _holds_rejects(path: Path) -> bool:
    with suppress(EventError):
        return _REJECT_COLUMNS[0] in column_names(path, ReadOptions())
    return False


def _text(value: msgspec.Raw | None) -> str | None:
    token = b"null" if value is None else bytes(value)
    if token.startswith(b'"'):
        return msgspec.json.decode(token, type=str) or None
    return None if token == b"null" else token.decode()
