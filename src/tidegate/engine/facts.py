"""Tables of facts that the kernel cannot look up for itself: time zones and letter case."""

import sys
from bisect import bisect_left
from datetime import timedelta, tzinfo
from functools import cache

from tidegate.engine.memory import Tables
from tidegate.kernel.expressions.texts import CaseTable
from tidegate.kernel.values.calendar import SECOND, Zone
from tidegate.policy.algebra import EPOCH

_DAY_SECONDS = 86_400
_PROBE_SECONDS = 6 * _DAY_SECONDS  # no zone has changed its offset and changed back sooner
_FIRST_SECOND, _LAST_SECOND = -70 * 366 * _DAY_SECONDS, 230 * 366 * _DAY_SECONDS  # the years 1900 to 2200
_CASED_BELOW = min(0x20000, sys.maxunicode)


@cache
def _offset_changes(zone: tzinfo) -> tuple[list[int], list[int]]:
    """When the offset changes, and the offsets between. zoneinfo can only be asked about one instant."""

    def offset(second: int) -> int:
        return ((EPOCH + timedelta(seconds=second)).astimezone(zone).utcoffset() or timedelta()) // timedelta(
            microseconds=1
        )

    instants: list[int] = []
    offsets = [offset(_FIRST_SECOND)]
    for second in range(
        _FIRST_SECOND, _LAST_SECOND if zone.utcoffset(None) is None else _FIRST_SECOND, _PROBE_SECONDS
    ):
        while offset(second) != offsets[-1]:
            since = range(
                max(second - _PROBE_SECONDS, instants[-1] // SECOND if instants else _FIRST_SECOND),
                second + 1,
            )
            change = since[bisect_left(since, True, key=lambda moment: offset(moment) != offsets[-1])]
            instants.append(change * SECOND)
            offsets.append(offset(change))
    return instants, offsets


def zone_table(tables: Tables, zone: tzinfo, repeated_hour: str) -> Zone:
    instants, offsets = _offset_changes(zone)
    return tables.record(
        Zone,
        changes=len(instants),
        instants=tables.words(instants),
        offsets=tables.words(offsets),
        repeated_hour={"earlier": -1, "refuse": 0, "later": 1}[repeated_hour],
    )


@cache
def _case_pairs() -> list[int]:
    letters = [letter for letter in map(chr, range(_CASED_BELOW)) if letter != letter.lower()]
    pairs = sorted(
        [int.from_bytes(each.encode(), "little") for each in (letter, letter.lower())] for letter in letters
    )
    return [word for pair in pairs for word in pair]


def case_table(tables: Tables) -> CaseTable:
    return tables.record(CaseTable, count=len(_case_pairs()) // 2, pairs=tables.words(_case_pairs()))
