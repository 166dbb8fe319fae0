"""The usual spellings of dates, clock times and durations."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
# Hours east of UTC. Names with several meanings, such as IST, are left out.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_LAST_SHORT_YEAR = 68  # as POSIX has it: 68 is 2068, and 69 is 1969

_ISO_BASIC_OR_WEEK = re.compile(r"\d{8}T\d{4}|\d{4}-?W\d\d", re.ASCII)
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?", re.ASCII)
_CLOCK = re.compile(
    r"""
    (?: ^ | ,?\ +(?:at\ )? | T | (?<=\d{4}): )
    (?P<hour>\d{1,3})
    (?: :(?P<minute>[0-5]\d) (?: :(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?) )? | (?=\ ?[ap]\.?m\b) )
    (?: \ ?(?P<half>[ap])\.?m\b\.? )?
    (?: \ ?(?P<zone>Z|[A-Z]{2,3}[TC])\b )?
    (?: \ ?(?P<sign>[+-])(?P<east_hours>\d\d):?(?P<east_minutes>\d\d)? )?
    """,
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_DAYS = re.compile(r"(-?\d{1,6}) days?", re.ASCII)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>[12]\d{3})"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_DATE_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_DAY}",
        rf"{_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_YEAR}年(?P<month>\d\d?)月{_DAY}日",
        rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_ANY_YEAR}",
        rf"{_MONTH}[-/ ]+{_DAY}(?:, ?|[-/ ]){_ANY_YEAR}",
        rf"{_YEAR}[-/](?P<month>\d\d)",
        rf"(?P<month>\d\d)/{_YEAR}",
        rf"{_MONTH}[- ]{_YEAR}",
    )
]
# Day and month in either order. "3.9.12" is left to be a version.
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|\d\d)", re.ASCII)


class TwoOrders(NamedTuple):
    """A date as read with its day first and with its month first. One may be impossible."""

    day_first: datetime | None
    month_first: datetime | None


def spelled_time(text: str) -> datetime | TwoOrders | float | None:
    """A moment in UTC, or the seconds of a clock time or a duration, or None for other text."""
    with suppress(ValueError, OverflowError):
        if _ISO_BASIC_OR_WEEK.match(text):
            return datetime.fromisoformat(text)
        if text.startswith("P"):
            return _iso_duration(text)
        clock = _CLOCK.search(text)
        if clock is None:
            return _spelled_date(text)
        return _with_clock(clock, text[: clock.start()] + text[clock.end() :])
    return None


def _iso_duration(text: str) -> float | None:
    found = _ISO_DURATION.fullmatch(text)
    if found is None:
        return None
    days, hours, minutes, seconds = map(float, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _with_clock(clock: re.Match[str], rest: str) -> datetime | TwoOrders | float | None:
    seconds = _seconds_of(clock)
    if not rest:
        return seconds
    day = _spelled_date(rest)
    if day is None:
        days = _DAYS.fullmatch(rest)
        return None if days is None else int(days[1]) * 86400 + seconds
    if seconds > 86400:
        return None
    elapsed = timedelta(seconds=seconds - _seconds_east(clock))
    if isinstance(day, datetime):
        return day + elapsed
    return TwoOrders(*(None if one is None else one + elapsed for one in day))


def _seconds_of(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    second = float((clock["second"] or "0").replace(",", "."))
    return hour * 3600 + int(clock["minute"] or 0) * 60 + second


def _seconds_east(clock: re.Match[str]) -> int:
    if clock["sign"]:
        minutes = int(clock["east_hours"]) * 60 + int(clock["east_minutes"] or 0)
        return 60 * minutes if clock["sign"] == "+" else -60 * minutes
    zone = (clock["zone"] or "Z").upper()
    if zone not in _ZONES:
        raise ValueError("no such zone")
    return 3600 * _ZONES[zone]


@lru_cache(maxsize=4096)
def _spelled_date(text: str) -> datetime | TwoOrders | None:
    numeric = _NUMERIC_DATE.fullmatch(text)
    if numeric is not None:
        return _in_either_order(*numeric.groups())
    text = _WEEKDAY.sub("", text.lower())
    for form in _DATE_FORMS:
        found = form.fullmatch(text)
        if found is not None:
            parts = found.groupdict()
            return _date(parts["year"], parts["month"], parts.get("day", "1"))
    return None


def _in_either_order(first: str, mark: str, second: str, year: str) -> datetime | TwoOrders | None:
    if mark == "." and len(year) == 2 and len(first + second) < 4:
        return None
    day_first = _date(year, second, first)
    month_first = _date(year, first, second)
    return day_first if day_first == month_first else TwoOrders(day_first, month_first)


def _date(year: str, month: str, day: str) -> datetime | None:
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year <= _LAST_SHORT_YEAR else 1900
    try:
        return datetime(full_year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
