"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

PolicyFile = Annotated[Path, typer.Argument(metavar="POLICY", help="The policy file.")]
EventFiles = Annotated[list[Path], typer.Argument(metavar="EVENTS", help="CSV, Parquet or JSON-lines files.")]
BadRows = Annotated[
    Path | None,
    typer.Option(
        "--skip-bad", metavar="FILE", help="Set unreadable rows aside in FILE, instead of stopping."
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=1024, help="Threads to use; by default, one for each core."),
]

Encoding = Annotated[str, typer.Option(metavar="NAME", help="The files' encoding, such as gb18030.")]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What separates CSV columns: a character, or tab.")
]
DecimalMark = Annotated[
    str | None, typer.Option(metavar=".|,", help="What separates a number from its fraction.")
]
DateOrder = Annotated[
    str | None, typer.Option(metavar="dmy|mdy|ymd", help="How to read a date like 01/02/03.")
]
TimeFormat = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="How times are written, such as %y%m%d.")
]
Columns = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Column names for CSV without a header.")
]
