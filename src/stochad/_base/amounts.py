"""What may stand around the digits of a number: signs, currencies, multiples and units."""

import re
from functools import lru_cache
from typing import NamedTuple

# Full-width forms, and other spellings of the minus and of the marks between groups of digits.
# Unicode's own folding would also turn 10² into 102.
PLAIN_CHARACTERS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\u2009\u202f", "--'  "
)

_DAY = 86400
# Units that convert into each other, each with its size.
_MEASURES: list[dict[str, float]] = [
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6, "in": 25.4, "ft": 304.8, "mi": 1609344},
    {"ml": 1, "cl": 10, "l": 1e3},
    {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
    | {"hour": 3600, "day": _DAY, "week": 7 * _DAY, "month": 30.4375 * _DAY}
    | {"yr": 365.25 * _DAY, "year": 365.25 * _DAY},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"w": 1, "kw": 1e3},
    {"wh": 1, "kwh": 1e3},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
]
UNITS = frozenset(
    [unit for measure in _MEASURES for unit in measure]
    + ["%", "°", "°c", "°f", "v", "mah", "hp", "cc", "mph", "km/h", "m/s", "m²", "m2", "px", "ppm"]
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}
_MULTIPLES |= {" thousand": 1e3, " million": 1e6, " billion": 1e9}

_CURRENCY = (
    r"[A-Z]{0,3}[$¢-¥฿\u20a0-\u20c0]|Rs\.?|kr\.?|zł"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW"
)
# "#" stands for the digits.
_AMOUNT = re.compile(
    rf"(?P<before>[(+-]?)(?:(?P<currency>{_CURRENCY}) ?(?P<between>[(+-]?))?#"
    rf"(?:(?P<multiple>{'|'.join(_MULTIPLES)})\b)?"
    rf"(?:(?P<space> ?)(?P<unit>{_CURRENCY}|%|°[CF]?|[^\W\d_]{{1,12}}(?:/[^\W\d_]+)?[23]?\.?))?"
    r"(?P<after>[)-]?)"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}


class Affixes(NamedTuple):
    """What the digits are multiplied by, and their unit or ""."""

    factor: float
    unit: str


@lru_cache(maxsize=4096)
def affixes_of(prefix: str, suffix: str) -> Affixes | None:
    """What the text before and after some digits means, or None if they are then no number."""
    if prefix.startswith("'") and suffix.endswith("'"):
        prefix = prefix[1:]
        suffix = suffix[:-1]
    found = _AMOUNT.fullmatch(f"{prefix}#{suffix}")
    if found is None:
        return None
    sign = _SIGNS.get(found["before"] + (found["between"] or "") + found["after"])
    if sign is None:
        return None
    factor = sign * _MULTIPLES.get(found["multiple"], 1)
    unit = found["unit"] or ""
    if found["currency"] and unit == "m":
        return Affixes(factor * 1e6, found["currency"])
    if found["currency"]:
        return Affixes(factor, found["currency"])
    if not unit or re.fullmatch(_CURRENCY, unit):
        return Affixes(factor, unit)
    unit = _singular(unit.lower().removesuffix("."))
    # Letters that touch the digits are more often part of a code, as in "12A" or "3rd".
    if unit in UNITS or found["space"]:
        return Affixes(factor, unit)
    return None


def _singular(unit: str) -> str:
    return unit if unit in UNITS else unit.removesuffix("s")


def conversion(unit: str, into: str) -> float | None:
    """How many of `into` make one `unit`, or None if they do not measure the same thing."""
    for measure in _MEASURES:
        if unit in measure and into in measure:
            return measure[unit] / measure[into]
    return None
