"""What a column's first cells suggest, and the columns that are probably not read as meant."""

from collections import Counter

from stochad._base.text import quote
from stochad.cli.files.reader import Reader
from stochad.cli.terminal import say
from stochad.data.fields import folded, shape_of
from stochad.data.schema import Schema

ENOUGH_ROWS = 20
MOST_NOTES = 5


def filled_cells(reader: Reader, name: str, schema: Schema) -> list[str]:
    """The text among a column's first cells, without its gaps."""
    cells = (cell for cell in reader.first_cells(name) if isinstance(cell, str))
    return [cell for cell in cells if cell not in schema.missing and shape_of(cell) != "gap"]


def holds_numbers(reader: Reader, name: str, schema: Schema) -> bool:
    """Whether a word in this column of text would be a slip. One that recurs is a code."""
    cells = filled_cells(reader, name, schema)
    others = Counter(cell for cell in cells if shape_of(cell) != "number")
    is_slip = all(count == 1 and shape_of(cell) == "text" for cell, count in others.items())
    return is_slip and len(others) < min(5, len(cells) / 2)


def note_doubts(reader: Reader, names: list[str], schema: Schema) -> None:
    """Name the features that can be read, but probably not as their owner means."""
    doubts = {name: _doubt(reader, name, schema) for name in names}
    notes = [
        f"{reader.describe(name)} {doubt}; --ignore {reader.names.index(name) + 1} leaves it out"
        for name, doubt in doubts.items()
        if doubt
    ]
    for note in notes[:MOST_NOTES]:
        say(f"note: {reader.name}, {note}")
    if len(notes) > MOST_NOTES:
        say(f"note: {len(notes) - MOST_NOTES} more columns raise such doubts")


def _doubt(reader: Reader, name: str, schema: Schema) -> str | None:
    cells = reader.first_cells(name)
    for start in (0, 1) if len(cells) >= ENOUGH_ROWS else ():
        if all(str(cell) == str(number) for number, cell in enumerate(cells, start)):
            return "counts the rows, like an identifier"
    filled = filled_cells(reader, name, schema)
    words = [cell for cell in filled if shape_of(cell) == "text" and len(cell.split()) < 5]
    distinct = dict.fromkeys(words)
    if 2 * sum(map(is_single_quoted, words)) > len(filled):
        return f"is in single quotes, which are read as part of each cell: {quote(words[0])}"
    if len(words) >= ENOUGH_ROWS and len(distinct) > 0.9 * len(words):
        return f"looks like an identifier: {len(distinct)} values in {len(words)} rows"
    spellings: dict[str, str] = {}
    for cell in distinct:
        known = spellings.setdefault(folded(cell), cell)
        if known != cell:
            return f"has both {quote(known)} and {quote(cell)}, which are read as two categories"
    return None


def is_single_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == "'"
