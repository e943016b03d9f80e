"""Checks on the files that a command will write, made before it starts on the work."""

import os
from collections.abc import Iterable
from pathlib import Path

from tidegate.errors import TidegateError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Each output must be writable, and be neither an input nor another output."""
    taken = [(path, "which this command reads") for path in inputs]
    for output in filter(None, outputs):
        for path, reason in taken:
            if _same_file(output, path):
                raise TidegateError(f"Writing {output} would overwrite {path}, {reason}.")
        if output.is_dir():
            raise TidegateError(f"Cannot write {output}: it is a folder.")
        if not output.parent.is_dir():
            raise TidegateError(f"Cannot write {output}: there is no folder {output.parent}.")
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise TidegateError(f"Cannot write {output}: permission is denied.")
        taken.append((output, "which this command also writes"))


def refuse_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise TidegateError(f"{path} already exists, and is never overwritten.")


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
