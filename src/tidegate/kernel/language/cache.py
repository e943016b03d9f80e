"""Where compiled kernels are kept between runs."""

import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from tidegate.errors import TidegateError

_SOURCE_ROOT = Path(__file__).parents[3]
_KERNEL_IMPORT = re.compile(rb"^from (tidegate\.kernel[\w.]*) import", re.MULTILINE)


def cache_folder(module: str) -> Path:
    """A folder named by the digest of a module and every kernel source that it imports.

    Numba's own key misses edits to a callee in another file.
    """
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = (_SOURCE_ROOT / f"{name.replace('.', '/')}.py").read_bytes()
            waiting += [found.decode() for found in _KERNEL_IMPORT.findall(sources[name])]
    digest = hashlib.sha256(b"".join(sources[name] for name in sorted(sources)))
    return _cache_root() / digest.hexdigest()[:20]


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
        if os.access(folder, os.W_OK) and (chosen or folder.lstat().st_uid == os.getuid()):
            return folder
    raise TidegateError("Compiled kernels have nowhere to go: set TIDEGATE_CACHE_DIR to a writable folder.")
