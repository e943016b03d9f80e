"""A program is a list of steps. Each is an entry `(job, scratch, start, stop)` that works on those rows."""

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.machine import call
from tidegate.kernel.language.pointers import Struct, Words


class Step(Struct):
    function: int
    job: int


@entry
def run_steps(steps: Step, count: int, scratch: Words, rows: int) -> None:
    for index in range(count):
        call((steps + index).function, (steps + index).job, scratch.address, 0, rows)
