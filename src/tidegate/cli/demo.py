"""`tidegate demo`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli.outputs import refuse_existing
from tidegate.cli.terminal import progress_bars, say


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the summary.")] = False,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Leave the policy, the model and the payments here.")
    ] = None,
) -> None:
    """Simulate card fraud, train a model, and show what it catches."""
    say("Tidegate demo: card fraud, on simulated payments", "bold")
    with progress_bars() as progress, tempfile.TemporaryDirectory(prefix="tidegate-") as scratch:
        with progress("Loading"):
            from tidegate.cli.summaries import show_tour
            from tidegate.offline.demo.tour import EVENTS_FILE, MODEL_FILE, POLICY_FILE, run_tour

        folder = keep or Path(scratch)
        refuse_existing(folder / name for name in (POLICY_FILE, MODEL_FILE, EVENTS_FILE))
        folder.mkdir(parents=True, exist_ok=True)
        tour = run_tour(folder, progress)
    show_tour(tour)
    say()
    if keep:
        files = shlex.join(str(keep / name) for name in (POLICY_FILE, EVENTS_FILE))
        say(f"For a full report: tidegate backtest {files} --report report.html")
    else:
        say("To keep this policy and edit it: tidegate demo --keep DIR")
    say("To start from your own events: tidegate init DIR --from EVENTS")
