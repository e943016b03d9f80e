"""A file, perhaps compressed, as blocks of whole lines in UTF-8."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, cast

import numpy as np

from tidegate.errors import EventError

BLOCK_CHARACTERS = 8 << 20
LINE_CHARACTERS_MAX = 4 << 20


@dataclass(frozen=True, slots=True)
class Block:
    data: bytes  # each line ends with a line feed, whatever the file has
    first_line: int
    line_count: int
    progress: float
    is_last: bool


def content_suffix(path: Path) -> str:
    """The extension of what the file holds, inside any compression."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return PurePath(_only_member(archive).filename).suffix.lower()
    return PurePath(path.stem).suffix.lower() if suffix == ".gz" else suffix


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns whatever keeps a file from being read into an error that names the file."""
    try:
        if path.exists() and not path.is_file():
            raise EventError("This is a folder or a pipe. Name a file.")
        yield
    except EventError as error:
        raise EventError(f"{path}: {error}") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise EventError(f"{path}: The archive is damaged or cut short ({error}).") from None
    except OSError as error:
        raise EventError(f"{path}: {error.strerror or error}.") from None


def read_blocks(path: Path, encoding: str) -> Generator[Block, None, None]:
    """At least one block, even for an empty file."""
    with ExitStack() as stack:
        stored = stack.enter_context(path.open("rb"))
        size = path.stat().st_size
        # Bytes that do not decode become lone surrogates, which `encode` then finds at their place.
        text = stack.enter_context(
            io.TextIOWrapper(_unpacked(path, stored, stack), encoding, errors="surrogateescape")
        )
        line, lines = 1, ""
        try:
            lines = _whole_lines(text).removeprefix("\ufeff")
            while True:
                data = lines.encode()
                count = count_lines(data)
                progress = stored.tell() / max(size, 1)
                lines = _whole_lines(text)
                yield Block(data, line, count, progress if lines else 1.0, not lines)
                line += count
                if not lines:
                    return
        except UnicodeError as error:
            place = "The file"
            if isinstance(error, UnicodeEncodeError):
                place = "Row " + str(line + lines.count("\n", 0, error.start))
            raise EventError(
                f"{place} is not {encoding} text. Name the file's encoding with --encoding, "
                "such as gb18030, cp1252 or utf-16."
            ) from None


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


def _whole_lines(text: IO[str]) -> str:
    lines = text.read(BLOCK_CHARACTERS)
    if not lines or lines.endswith("\n"):
        return lines
    rest = text.readline(LINE_CHARACTERS_MAX)
    if len(rest) == LINE_CHARACTERS_MAX:
        raise EventError(f"A line is longer than the limit of {LINE_CHARACTERS_MAX:,} characters.")
    lines += rest if rest.endswith("\n") else rest + "\n"
    return lines


def _unpacked(path: Path, stored: IO[bytes], stack: ExitStack) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return cast(IO[bytes], gzip.GzipFile(fileobj=stored))
    if suffix != ".zip":
        return stored
    archive = stack.enter_context(zipfile.ZipFile(stored))
    try:
        return archive.open(_only_member(archive))
    except RuntimeError:
        raise EventError("The archive has a password or an unusual compression. Unpack it first.") from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        # macOS adds hidden files of its own to each archive.
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise EventError(f"The archive holds {len(members)} files, not one. Unpack it and name the files.")
    return members[0]
