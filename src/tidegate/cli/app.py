"""The command's entry point: every failure becomes a sentence and an exit status.

Commands import what they need when they run, so that `tidegate --help` does not wait for Numba and Polars.
"""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from tidegate.cli import backtest, demo, policies, train
from tidegate.cli.interrupts import interruptible
from tidegate.cli.terminal import complain, say
from tidegate.errors import TidegateError

_BAD_INPUT = 2
_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo.demo, policies.init, policies.check, backtest.backtest, train.train, policies.keygen):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"tidegate {version('tidegate')}")
        raise typer.Exit


@app.callback()
def _tidegate(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Real-time risk decisions: sliding-window features, models and rules."""


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    tidegate = typer.main.get_command(app)
    try:
        with interruptible(), tidegate.make_context("tidegate", list(arguments)) as context:
            tidegate.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        complain("Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("TIDEGATE_DEBUG"):
            raise
        complain(_sentence(error))
        return _BAD_INPUT
    return 0


def _sentence(error: Exception) -> str:
    match error:
        case TidegateError():
            return str(error)
        case typer.TyperException():
            return error.format_message()
        case BrokenPipeError():
            return "The output was closed before everything was written."
        case OSError(filename=str() | os.PathLike()):
            return f"Cannot use {error.filename}: {error.strerror}."
        case OSError():
            return f"Reading or writing failed: {error.strerror or error}."
        case MemoryError():
            return "The machine ran out of memory."
    return (
        f"Tidegate failed unexpectedly ({type(error).__name__}: {error}). Set TIDEGATE_DEBUG=1 to see where."
    )


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    if status:
        # Python flushes on exit, and would complain a second time of a closed or full output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)
