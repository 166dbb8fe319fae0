"""Why a row got its forecast."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from stochad._base.text import printable
from stochad._base.views import as_html

SHOWN = 10  # columns, and words


@dataclass(frozen=True)
class Reasons:
    """What `explain` returns. `base` plus the contributions is `forecast`.

    Attributes:
        base: The mean forecast for rows that are like those learned.
        forecast: This row's: the chance of `label`, or a regressor's prediction.
        contributions: By column, what it added, largest in size first. A column without a name
            goes by its place.
        label: The class that is explained, or None for a regressor.
        words: For the words of its texts, what each added to its column's part, largest first.
    """

    base: float
    forecast: float
    contributions: dict[Hashable, float]
    label: Hashable
    words: dict[str, float]

    def _view(self) -> tuple[str, list[list[str]]]:
        subject = "The prediction" if self.label is None else f"The chance of {self.label!r}"
        title = f"{subject} is {self.forecast:.4g}, and is {self.base:.4g} for a typical row."
        parts = list(self.contributions.items())
        rows = [[str(name), f"{part:+.3g}"] for name, part in parts[:SHOWN]]
        if len(parts) > SHOWN:
            rest = sum(part for _, part in parts[SHOWN:])
            rows.append([f"{len(parts) - SHOWN:,} others", f"{rest:+.3g}"])
        words = list(self.words.items())[:SHOWN]
        return title, rows + [[f"the word {word!r}", f"{part:+.3g}"] for word, part in words]

    def __str__(self) -> str:
        title, rows = self._view()
        return "\n".join(map(printable, [title, *(f"{part:>10}  {name}" for name, part in rows)]))

    def _repr_html_(self) -> str:
        title, rows = self._view()
        return as_html([title], [["", "adds"], *rows])
