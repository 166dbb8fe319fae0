"""A run's sums, in bounded memory, equal to the last bit however the rows were batched."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from stochad._base.figures import add_legend, canvas
from stochad._base.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The rounds at which the curve is kept: each 1% after the last, so under 3,000 in all.
_MARKS = np.array(sorted(set(np.ceil(1.01 ** np.arange(3200)).astype(np.int64).tolist())))


@dataclass(frozen=True)
class Totals:
    """The realised and the expected loss of the rounds so far.

    Attributes:
        marked: A row of (round, loss, expected loss) for each mark passed.
    """

    rounds: int = 0
    loss: float = 0.0
    expected_loss: float = 0.0
    marked: Floats = field(default_factory=lambda: np.empty((0, 3)))

    def plus(self, losses: Floats, expected_losses: Floats) -> Totals:
        rounds = self.rounds + len(losses)
        # Unlike sum, cumsum adds strictly in order.
        with np.errstate(over="ignore"):
            loss = np.cumsum(np.append(self.loss, losses))
            expected = np.cumsum(np.append(self.expected_loss, expected_losses))
        marks = _MARKS[(self.rounds < _MARKS) & (rounds >= _MARKS)]
        marked = np.column_stack([marks, loss[marks - self.rounds], expected[marks - self.rounds]])
        return Totals(
            rounds, float(loss[-1]), float(expected[-1]), np.vstack([self.marked, marked])
        )

    def plot(self, title: str = "", ax: Axes | None = None) -> Figure:
        """The mean loss so far against the round, realised and averaged over the draws."""
        if not self.rounds:
            raise ValueError("there are no rounds to draw")
        rounds, realised, expected = self.curve()
        figure, ax = canvas(ax, title)
        marker = "o" if len(rounds) == 1 else None
        entries = [(ax.plot(rounds, realised, marker=marker)[0], "realised")]
        if not np.array_equal(realised, expected):
            entries.append((ax.plot(rounds, expected, "--", marker=marker)[0], "expected"))
        ax.set(xscale="log", xlabel="rounds", ylabel="mean loss so far")
        add_legend(ax, entries)
        return figure

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Rounds, the last among them, with the mean realised and expected loss up to each."""
        earlier = self.marked[self.marked[:, 0] < self.rounds]
        rounds, loss, expected = np.vstack(
            [earlier, [self.rounds, self.loss, self.expected_loss]]
        ).T
        return rounds, loss / rounds, expected / rounds
