"""The options that several commands share."""

from __future__ import annotations

import argparse
import csv
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from stochad._base.cells import tidy
from stochad.data.fields import DATE_ORDERS, DECIMALS

Record = TypeVar("Record")
LOG_ROLES = ("action", "loss", "reward", "probability")


def record_of(kind: type[Record], args: argparse.Namespace, **others: Any) -> Record:
    """The dataclass `kind`, with the options that have its fields' names."""
    names = [field.name for field in fields(kind) if field.name not in others]  # type: ignore[arg-type]
    return kind(**{name: getattr(args, name) for name in names}, **others)


def words(text: str) -> list[str]:
    """A comma-separated option, in which a word with a comma can be quoted."""
    try:
        return [tidy(word) for word in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise ValueError(text) from None


def count(text: str) -> int:
    if not text.replace("_", "").isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, or the word tab or space")
    return mark


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return text


def add_reading(parser: argparse.ArgumentParser, title: str = "FILE", **more: Any) -> None:
    formats = "CSV, TSV, JSON Lines, Arrow, Parquet or a folder of its parts; - reads a pipe"
    parser.add_argument("file", metavar=title, help=formats, **more)
    add = parser.add_argument_group("reading (a COLUMN is a name, or a number from 1)").add_argument
    several: dict[str, Any] = {"type": words, "action": "extend", "default": []}
    add("--ignore", metavar="COLUMN,...", help="columns to leave out", **several)
    add("--text", metavar="COLUMN,...", help="columns that hold categories", **several)
    add("--missing", metavar="WORD,...", help="more words that mark a missing cell", **several)
    add("--header", type=count, metavar="LINE", help="the header's line, or 0 for none")
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="a character, tab or space")
    add("--decimal", choices=DECIMALS, help="the mark of a column that does not show its own")
    add("--date-order", choices=DATE_ORDERS, help="the same for the order of day and month")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1251 or shift-jis")


def add_overwrite(add: Callable[..., object]) -> None:
    add("--overwrite", action="store_true", help="replace files that are not this command's own")


def add_log(parser: argparse.ArgumentParser, title: str) -> None:
    add = parser.add_argument_group(title).add_argument
    add("--action-column", metavar="COLUMN", help="the action that was tried")
    add("--loss-column", metavar="COLUMN", help="its loss")
    add("--reward-column", metavar="COLUMN", help="or its reward")
    add("--probability-column", metavar="COLUMN", help="the chance that it had of being tried")
    add("--loss-range", type=float, nargs=2, metavar=("LOW", "HIGH"),
        help="the range of the loss or reward (default: 0 1)")  # fmt: skip
