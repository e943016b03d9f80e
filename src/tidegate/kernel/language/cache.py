"""Where compiled kernels are kept between runs."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from tidegate.errors import TidegateError

MachineCode = tuple[bytes, bytes]  # an object file, and the bitcode that Numba keeps with it

_DECODER = msgspec.msgpack.Decoder(tuple[str, MachineCode])
_DIGEST_BYTES = 32
_SOURCE_ROOT = Path(__file__).parents[3]
_KERNEL_IMPORT = re.compile(rb"^from (tidegate\.kernel[\w.]*) import", re.MULTILINE)


def cache_file(function: Callable[..., Any], build: object) -> Path:
    """Named by the digest of the compiler and processor, and of every source that the kernel may call."""
    sources: dict[str, bytes] = {}
    waiting = [function.__module__]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imported = _source(name)
            waiting += imported
    digest = hashlib.sha256(repr(build).encode() + b"".join(sources[name] for name in sorted(sources)))
    return _cache_root() / f"{function.__name__}-{digest.hexdigest()[:24]}.kernel"


def read_cached(file: Path) -> tuple[str, MachineCode] | None:
    """The entry's symbol and its code, unless the file is absent or damaged."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return _DECODER.decode(body) if hashlib.sha256(body).digest() == digest else None


def write_cached(file: Path, symbol: str, code: MachineCode) -> None:
    body = msgspec.msgpack.encode((symbol, code))
    # A full disk, or two processes writing at once, costs only another compilation.
    with suppress(OSError):
        file.write_bytes(hashlib.sha256(body).digest() + body)


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's digest, and the kernel modules that it imports."""
    text = (_SOURCE_ROOT / f"{module.replace('.', '/')}.py").read_bytes()
    return hashlib.sha256(text).digest(), [found.decode() for found in _KERNEL_IMPORT.findall(text)]


@cache
def _cache_root() -> Path:
    chosen = os.environ.get("TIDEGATE_CACHE_DIR")
    # Service accounts often have no writable home.
    usual = [platformdirs.user_cache_path("tidegate"), Path(tempfile.gettempdir(), f"tidegate-{os.getuid()}")]
    for folder in [Path(chosen)] if chosen else usual:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # The cache holds machine code, so a folder that somebody else planted is passed over.
        if chosen or (os.access(folder, os.W_OK) and folder.lstat().st_uid == os.getuid()):
            return folder
    raise TidegateError("Compiled kernels have nowhere to go: set TIDEGATE_CACHE_DIR to a writable folder.")
