"""The commands that start a deployment and check its policy."""

import os
import secrets
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli import options
from tidegate.cli.outputs import refuse_existing
from tidegate.cli.terminal import complain, say
from tidegate.errors import PolicyError, TidegateError

_KEY_BYTES = 32
_CHECK_FAILED = 1


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them; made if need be.")],
    events: Annotated[
        Path | None,
        typer.Option("--from", metavar="EVENTS", help="Guess the policy from this file's columns."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal_mark: options.DecimalMark = None,
    date_order: options.DateOrder = None,
    time_format: options.TimeFormat = None,
    columns: options.Columns = None,
) -> None:
    """Write a starter policy and a master key."""
    from tidegate.inputs.options import ReadOptions
    from tidegate.offline.starter import command_line, starter_policy

    if folder.is_file():
        raise TidegateError(
            f"{folder} is a file, not a folder. To start from its events: "
            f"tidegate init DIR --from {shlex.quote(str(folder))}"
        )
    policy, key = folder / "policy.toml", folder / "master.key"
    refuse_existing([policy, key])
    reading = ReadOptions(encoding, separator, decimal_mark, date_order, time_format, columns)
    text = starter_policy(events, reading, policy)
    folder.mkdir(parents=True, exist_ok=True)
    _create(policy, text, 0o666)
    say(f"Wrote {policy}.")
    keygen(key)
    say(f"Read and edit the policy, then try: tidegate check {shlex.quote(str(policy))}")
    if events:
        say(f"To see what it would have done: {command_line('backtest', policy, events, reading)}")


def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
) -> None:
    """Write a new master key."""
    refuse_existing([file])
    _create(file, secrets.token_hex(_KEY_BYTES) + "\n", 0o600)
    say(f"Wrote {file}. Keep a copy somewhere safe, and keep it out of version control.")


def check(policy: options.PolicyFile) -> None:
    """Report each error in a policy, at its place."""
    from tidegate.engine.state import State
    from tidegate.offline.report.figures import counted
    from tidegate.policy.loading import load_policy

    if not policy.exists() or policy.is_dir():
        raise TidegateError(f"There is no policy file {policy}.")
    try:
        loaded = load_policy(policy)
        if loaded.plan.lookups:
            State(loaded)  # reads the values in lists and tables
    except PolicyError as error:
        complain(str(error))
        raise typer.Exit(_CHECK_FAILED) from error
    parts = {"field": loaded.fields, "feature": loaded.features, "model": loaded.models, "rule": loaded.rules}
    say(f"{policy} is valid: {', '.join(counted(len(part), noun) for noun, part in parts.items())}.")
    for note in loaded.notes:
        say(note)


def _create(path: Path, text: str, mode: int) -> None:
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        try:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        except OSError:
            path.unlink()
            raise
