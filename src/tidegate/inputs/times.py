"""The spellings of a date and a time of day, each turned into ISO 8601.

The patterns are valid for both `re` and Polars, so a column and a single event follow the same rules.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from tidegate.errors import TidegateError
from tidegate.inputs.columns import shown

DATE_ORDERS = ("dmy", "mdy", "ymd")
EPOCH_UNITS_NS = {"epoch_s": 10**9, "epoch_ms": 10**6, "epoch_us": 10**3, "epoch_ns": 1}
SPREADSHEET_DAYS = "excel"
SHEET_DAYS = (25_569, 73_050)  # 1970 to 2099, as a spreadsheet counts days

ISO_CLOCK = r"[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?"
ISO_TIME = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:{ISO_CLOCK})?"
# Fewer digits could be a date or a day number; 12, 14 and 17 could be a date with its time.
EPOCH_NUMBER = r"(?:[0-9]{9,11}|[0-9]{13}|[0-9]{15,16}|[0-9]{18,19})(?:\.[0-9]+)?"
CLEAN_TIME = rf"^(?:{ISO_TIME}|{EPOCH_NUMBER})$"
NUMBER = r"^-?[0-9]+(?:\.[0-9]+)?$"
# A run of digits that holds a date and then a time; a T goes between the two groups.
COMPACT_TIME = r"^((?:19|20)[0-9]{2}[01][0-9][0-3][0-9])([0-2][0-9][0-5][0-9](?:[0-9]{2}(?:[0-9]{3})?)?)$"
# The end of a value, from where its time of day starts.
CLOCK_PART = (
    r"(?:(?:[\sTt_]|\s*[上下]午)[0-9]{1,2}[:时時].*|\s[0-9]{1,2}\.[0-9]{2}\.[0-9]{2}(?:[.,\s].*)?"
    r"|:[0-9]{2}:[0-9]{2}:[0-9]{2}.*|T[0-9]{4}.*|\s[0-9]{6})$"
)

_ISO_TIME, _CLEAN_TIME, _NUMBER = re.compile(ISO_TIME), re.compile(CLEAN_TIME), re.compile(NUMBER)
_COMPACT_TIME, _CLOCK_PART = re.compile(COMPACT_TIME), re.compile(CLOCK_PART)
_CLOCK = re.compile(
    r"[\st_:]*(?P<before>[上下]午)?(?P<hour>\d\d|\d(?=\D))[:.时時]?(?P<minute>\d\d|(?<=\D)\d)分?"
    r"(?:[:.]?(?P<second>\d\d|(?<=\D)\d)秒?(?:[.,]?(?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?\s?m\.?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_DATE_PARTS = re.compile(
    r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s年년]+|(?<=[0-9])(?=[a-z]))"
    r"([0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s月월]+|(?<=[a-z])(?=[0-9]))"
    r"([0-9]{1,4})[日号일.]?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_DIGIT_WIDTHS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%j": 3, "%H": 2, "%M": 2, "%S": 2}
_TEXT_LENGTH_MAX = 80


class SpellingError(ValueError):
    """A value that is ambiguous, or against the stated convention. The message is its cause."""


def iso_time(text: str, time_format: str | None = None) -> str:
    """One time in clean spelling. Text that no rule knows comes back as it is."""
    text = text.strip()
    if time_format is not None:
        return formatted_time(text, time_format)
    if _CLEAN_TIME.match(text) or len(text) > _TEXT_LENGTH_MAX:
        return text
    whole = _COMPACT_TIME.sub(r"\1T\2", unicodedata.normalize("NFKC", text))
    if _NUMBER.match(whole):
        return whole
    found = _CLOCK_PART.search(whole)
    day, clock = (whole[: found.start()], iso_clock(found[0])) if found else (whole, "")
    iso_day = iso_date(day, None, "Write it as YYYY-MM-DD")
    return text if iso_day is None or clock is None else iso_day + clock


def iso_date(text: str, order: str | None, fix: str | None = None) -> str | None:
    """The date under this order, None if it is no date, and an error if it needs another order."""
    readings = date_readings(text)
    if None in readings or not readings:
        return readings.get(None)
    if order in readings:
        return readings[order]
    if order is not None:
        raise SpellingError(f"{shown(text)} does not fit the date order {order} that holds for this column")
    dates = list(dict.fromkeys(readings.values()))
    if len(dates) == 1 and not text.isdigit():
        return dates[0]
    meanings = " or ".join([*dates, "a count of seconds"] if text.isdigit() else dates)
    fix = fix or f"Say which with --date-order {' or '.join(map(str, readings))}"
    raise SpellingError(f"{shown(text)} could be {meanings}. {fix}, or give the field a format in the policy")


@lru_cache(maxsize=1 << 14)
def date_readings(text: str) -> dict[str | None, str]:
    """Each order under which the text is a real date. The key is None where order plays no part."""
    text = _WEEKDAY.sub("", text.lower().strip(" ,"))
    if text.isascii() and text.isdigit() and len(text) in (6, 8):
        cut = len(text) - 4
        year_first, year_last = (text[:cut], text[cut:-2], text[-2:]), (text[:2], text[2:4], text[4:])
    elif found := _DATE_PARTS.fullmatch(text):
        year_first = year_last = (found[1], found[2], found[3])
    else:
        return {}
    first, second, year = year_last
    dates = {"dmy": _date(year, second, first), "mdy": _date(year, first, second), "ymd": _date(*year_first)}
    if dates["ymd"] and (len(year_first[0]) == 4 or "年" in text):
        return {None: dates["ymd"]}
    if first.isalpha() or second.isalpha():
        named = dates["dmy"] or dates["mdy"]
        return {None: named} if named else {}
    return {order: iso for order, iso in dates.items() if iso}


def _date(year: str, month: str, day: str) -> str | None:
    with suppress(ValueError):
        number = int(year)
        if len(year) == 2:
            number += 1900 if number >= 69 else 2000  # as %y does
        if 1900 <= number <= 2261 and len(day) <= 2:
            return date(number, _MONTHS.get(month) or int(month), int(day)).isoformat()
    return None


@lru_cache(maxsize=1 << 17)  # every second of a day
def iso_clock(text: str) -> str | None:
    """A time of day and its offset as they follow an ISO date, or None if no rule knows the text."""
    found = _CLOCK.fullmatch(text.lower())
    if found is None:
        return None
    hour = int(found["hour"])
    if half := found["half"] or found["before"]:
        if hour > 12 and half in ("a", "上午"):
            return None
        hour = hour if hour > 12 else hour % 12 + (12 if half in ("p", "下午") else 0)
    fraction = f".{found['fraction']}" if found["fraction"] else ""
    zone = "Z" if found["utc"] else ""
    if found["sign"]:
        zone = f"{found['sign']}{found['hours']:0>2}:{found['minutes'] or '00'}"
    return f"T{hour:02}:{found['minute']:0>2}:{found['second'] or '':0>2}{fraction}{zone}"


def formatted_time(text: str, time_format: str) -> str:
    """A time that the user has given a format for. ISO text is taken under any format."""
    with suppress(ValueError, OverflowError, re.error):
        if "%" in time_format:
            return datetime.strptime(_zero_filled(text, time_format), time_format).isoformat()
        if time_format == SPREADSHEET_DAYS and _NUMBER.match(text.replace(",", ".")):
            # A sheet keeps about 15 digits, so what lies below a millisecond is noise.
            elapsed_ms = round(float(text.replace(",", ".")) * 86_400_000)
            return (datetime(1899, 12, 30) + timedelta(milliseconds=elapsed_ms)).isoformat()
        if _NUMBER.match(text):
            seconds, nanoseconds = divmod(int(Decimal(text) * EPOCH_UNITS_NS[time_format]), 10**9)
            moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
            return f"{moment.isoformat()}.{nanoseconds:09}Z"
    if _ISO_TIME.fullmatch(text):
        return text
    raise SpellingError(f"{shown(text)} does not fit the time format {time_format!r}")


def _zero_filled(text: str, time_format: str) -> str:
    # Saved as a number, 050101 loses its zero, and strptime would read 50101 as 1 October 2050.
    width = digits_in_format(time_format)
    return text.removesuffix(".0").zfill(width) if width else text


@lru_cache(maxsize=64)
def digits_in_format(time_format: str) -> int:
    """The length of a value under a format that is digits alone, and 0 for any other format."""
    pieces = re.findall("%.|.", time_format)
    return sum(_DIGIT_WIDTHS[piece] for piece in pieces) if set(pieces) <= _DIGIT_WIDTHS.keys() else 0


def check_time_format(time_format: str) -> None:
    """Refuses a format that is neither a named one nor a pattern that can hold a time."""
    if time_format in EPOCH_UNITS_NS or time_format == SPREADSHEET_DAYS:
        return
    with suppress(ValueError, re.error):
        if re.search("%[YyGcx]", time_format):
            datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(time_format), time_format)
            return
    raise TidegateError(
        f"{time_format!r} is not a time format. Give a strptime pattern with a year, such as "
        f"'%d/%m/%Y %H:%M', or one of {', '.join(EPOCH_UNITS_NS)} and {SPREADSHEET_DAYS}."
    )
