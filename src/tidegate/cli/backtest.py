"""`tidegate backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from tidegate.cli import options
from tidegate.cli.outputs import check_outputs
from tidegate.cli.terminal import progress_bars, say
from tidegate.errors import TidegateError


def backtest(
    policy: options.PolicyFile,
    events: options.EventFiles,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each decision to a .csv, .parquet or .jsonl file."),
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a report.")] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="OTHER_POLICY", help="Show the decisions that differ from this policy's."),
    ] = None,
    bad_rows: options.BadRows = None,
    threads: options.Threads = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal_mark: options.DecimalMark = None,
    date_order: options.DateOrder = None,
    time_format: options.TimeFormat = None,
    columns: options.Columns = None,
) -> None:
    """Decide on past events, and show what a policy would have caught."""
    from tidegate.cli.summaries import show_findings, show_rejected
    from tidegate.inputs.options import ReadOptions
    from tidegate.offline.report.findings import examine
    from tidegate.offline.report.reading import Reading
    from tidegate.offline.writing import replacing
    from tidegate.policy.loading import load_policy

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise TidegateError(f"The report is a web page, so {report} must end in .html.")
    read = ReadOptions(encoding, separator, decimal_mark, date_order, time_format, columns)
    with progress_bars() as progress:
        ours, theirs = load_policy(policy), load_policy(against) if against else None
        check_outputs([out, report, bad_rows], [*events, *ours.files, *(theirs.files if theirs else ())])
        findings = examine(ours, Reading(events, read, threads, bad_rows, progress), out=out, against=theirs)
    if report:
        from tidegate.offline.report.page import render

        with replacing(report) as page:
            page.write(render(findings).encode(errors="replace"))
    show_findings(findings)
    if out or report or bad_rows:
        say()
    show_rejected(findings.rejected, bad_rows)
    for written in filter(None, [out, report]):
        say(f"Wrote {written}.")
