"""Sequence: gives each admitted event its horizon.

The watermark is the running maximum of the medians of blocks of event times. It comes from the input alone,
and a wild timestamp cannot move it.
"""

from tidegate.kernel.language.jit import entry, inline, kernel
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.table import Table, add
from tidegate.kernel.values.column import Column, load
from tidegate.kernel.values.status import FRESH
from tidegate.kernel.windows.layout import Rows

BLOCK_EVENTS = 1024


class Clock(Struct):
    """The times of the block so far follow."""

    events: int
    watermark: int
    times_noted: int


class Sequencing(Struct):
    clock: Clock
    rows: Rows
    lateness: int
    overflows: Words  # cleared here, for the expressions that come after
    heap: Heap
    kinds: Table  # every kind of event so far, so that a label need not name one
    kind: Column


@kernel
def _lower_median(times: Words) -> int:
    """Hoare's selection, which reorders the times."""
    low, high, middle = 0, BLOCK_EVENTS - 1, BLOCK_EVENTS // 2 - 1
    while low < high:
        pivot, left, right = times[middle], low, high
        while left <= right:
            while times[left] < pivot:
                left += 1
            while times[right] > pivot:
                right -= 1
            if left <= right:
                times[left], times[right] = times[right], times[left]
                left, right = left + 1, right - 1
        low = left if right < middle else low
        high = right if middle < left else high
    return times[middle]


@inline
def note_time(clock: Clock, time: int) -> None:
    times = Words(clock + 1)
    times[clock.times_noted % BLOCK_EVENTS] = time
    clock.times_noted += 1
    if clock.times_noted % BLOCK_EVENTS == 0:
        clock.watermark = max(clock.watermark, _lower_median(times))


@entry
def sequence_events(job: Sequencing, scratch: Words, start: int, stop: int) -> int:
    clock, rows = job.clock, job.rows
    for row in range(start, stop):
        job.overflows[row] = 0
        rows.horizon[row] = clock.watermark - job.lateness
        if rows.status[row] != FRESH:
            continue
        rows.sequence[row] = clock.events
        clock.events += 1
        note_time(clock, rows.time[row])
        if job.kind:
            add(job.heap, job.kinds, load(job.kind, row))
    return 0
