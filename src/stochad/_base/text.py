"""Keeps users' text from acting as anything else."""

import re
from collections.abc import Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def as_text(value: Any) -> Any:
    """`value`, marked as text if a spreadsheet would take it for a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")):
        return "'" + value
    return value


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal or a figure."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def quote(cell: Any) -> str:
    """`cell` for a message: short, and with control characters spelt out."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first column holds names, and whose others hold figures."""
    from tabulate import tabulate

    sides = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True).splitlines()
