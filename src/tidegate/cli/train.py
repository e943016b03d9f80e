"""`tidegate train`."""

from datetime import datetime
from typing import Annotated

import typer

from tidegate.cli import options
from tidegate.cli.outputs import check_outputs
from tidegate.cli.terminal import progress_bars
from tidegate.errors import TidegateError


def train(
    policy: options.PolicyFile,
    events: options.EventFiles,
    model: Annotated[str, typer.Option(metavar="NAME", help="The policy's model to train.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Train on events from this time on.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Train on events before this time; hold out later ones."),
    ] = None,
    trees: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many trees to fit.")] = 200,
    bad_rows: options.BadRows = None,
    threads: options.Threads = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal_mark: options.DecimalMark = None,
    date_order: options.DateOrder = None,
    time_format: options.TimeFormat = None,
    columns: options.Columns = None,
) -> None:
    """Fit one of a policy's models on past events, and write its file."""
    from tidegate.cli.summaries import show_rejected, show_trained
    from tidegate.inputs.options import ReadOptions
    from tidegate.offline import training
    from tidegate.offline.report.reading import Reading
    from tidegate.policy.loading import load_policy

    start, end = _moment("--since", since), _moment("--until", until)
    read = ReadOptions(encoding, separator, decimal_mark, date_order, time_format, columns)
    with progress_bars() as progress:
        loaded = load_policy(policy, training=model)
        file = loaded.models[model].file
        file.parent.mkdir(parents=True, exist_ok=True)
        inputs = [*events, policy, *(path for path in loaded.files if path != file)]
        check_outputs([file, training.previous_file(file), bad_rows], inputs)
        reading = Reading(events, read, threads, bad_rows, progress)
        trained = training.train(loaded, model, reading, since=start, until=end, trees=trees)
    show_trained(trained)
    show_rejected(reading.rejected, bad_rows)


def _moment(option: str, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise TidegateError(
            f"{option} takes a time like 2026-07-25 or 2026-07-25T09:30, not {text!r}."
        ) from None
