"""Times, as microseconds since 1970 in UTC."""

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.pointers import Struct, Words

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EARLIEST = -719_162 * DAY  # the year 1
LATEST = 2_932_897 * DAY - 1  # the end of 9999


class Zone(Struct):
    changes: int
    instants: Words  # when the offset changes, in order
    offsets: Words  # before the first change, then after each
    repeated_hour: int  # -1 reads it as the earlier instant, 1 as the later, 0 refuses it


@inline
def count_up_to(items: Words, stride: int, count: int, limit: int) -> int:
    """How many of some sorted items are at most the limit."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if items[middle * stride] <= limit:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def offset_at(zone: Zone, instant: int) -> int:
    return zone.offsets[count_up_to(zone.instants, 1, zone.changes, instant)]


@kernel
def instants_showing(zone: Zone, clock: int) -> tuple[int, int]:
    """The first and last instant at which the zone's clocks show a time. The first is later if none does."""
    before, after = offset_at(zone, clock - DAY), offset_at(zone, clock + DAY)
    if before != after:
        before_holds = offset_at(zone, clock - before) == before
        after_holds = offset_at(zone, clock - after) == after
        if before_holds and not after_holds:
            after = before
        elif after_holds and not before_holds:
            before = after
    return clock - before, clock - after


@inline
def days_since_1970(year: int, month: int, day: int) -> int:
    """Also right for month 13. Years start in March here, which puts the leap day last."""
    year -= month <= 2
    month += 9 if month <= 2 else -3
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469


@inline
def days_in_month(year: int, month: int) -> int:
    return days_since_1970(year, month + 1, 1) - days_since_1970(year, month, 1)
