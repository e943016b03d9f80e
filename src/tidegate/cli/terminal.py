"""Results go to standard output; progress and errors to standard error. Text is never markup."""

import errno
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from tidegate.offline.report.reading import Progress

# A value from a file must not be able to drive the terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}
_PIPED_WIDTH = 200


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPED_WIDTH
    return Plain(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(text.translate(_CONTROLS), style=style, soft_wrap=True)


def heading(text: str) -> None:
    say()
    say(text, "bold")


def complain(text: str) -> None:
    with suppress(OSError):
        print(text.translate(_CONTROLS), file=sys.stderr, flush=True)


def table(rows: Iterable[Sequence[str]], alignment: str, header: Sequence[str] = ()) -> None:
    """`alignment` has a `<` or a `>` for each column."""
    from rich.table import Table

    grid = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
    for place, side in enumerate(alignment):
        grid.add_column(
            header[place] if header else "", justify="right" if side == ">" else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(cell.translate(_CONTROLS) for cell in row))
    _console().print(grid)


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """Shows a bar for each running step, and for each kernel while it compiles."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from tidegate.kernel.language.jit import Entry

    console = _console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, refresh_per_second=5, redirect_stdout=False)

    @contextmanager
    def step(description: str) -> Iterator[Callable[[float], None]]:
        task = bars.add_task(description.translate(_CONTROLS), total=None)
        try:
            yield lambda done: bars.update(task, total=1, completed=done)
        finally:
            bars.remove_task(task)

    def compiling(kernel: str) -> AbstractContextManager[object]:
        description = f"Compiling {kernel.strip('_')} (first run only)"
        if not console.is_interactive:
            complain(description)
        return step(description)

    usual, Entry.compiling = Entry.compiling, compiling
    try:
        with bars if console.is_interactive else nullcontext():
            yield step
    finally:
        Entry.compiling = usual
