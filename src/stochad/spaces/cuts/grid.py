"""The grid of hypotheses with at most one cut, for thresholds and stumps."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad._core.base.pool import Pool
from stochad._core.pools.cut_scan import CutScan
from stochad._core.pools.cuts import CutTree
from stochad.spaces.base import Grid, GridTooLarge, Hypothesis
from stochad.spaces.cuts.distinct import distinct_cuts
from stochad.spaces.cuts.pieces import MEMORY_LIMIT, Pieces, empty_table


def tree_capacity(classes: int) -> int:
    """The most cuts, over all columns, that the segment trees hold."""
    return MEMORY_LIMIT // (14 * classes * (classes - 1) + 8 * classes + 8)


def scan_capacity(classes: int) -> int:
    return MEMORY_LIMIT // (8 * (3 * classes + 5))


def longest_scan(classes: int) -> int:
    """The most cuts in a column for which scanning them is faster than a tree."""
    return 0 if classes == 2 else 4 * classes * (classes - 1)


def row_capacity(width: int, classes: int) -> int:
    scanned = min(longest_scan(classes), scan_capacity(classes) // width)
    return 1 + max(scanned, tree_capacity(classes) // width)


class CutGrid(Grid):
    """The constants, then each cut of each column with each (class below, class above)."""

    def __init__(
        self, counts: Indices, cuts: Floats, classes: int, constants: int, oriented: bool = False
    ) -> None:
        self._counts = counts.astype(np.int64)
        self._features = np.flatnonzero(counts)
        self._starts = np.r_[0, np.cumsum(counts[self._features])].astype(np.intp)
        self._cuts = cuts
        self._width = len(counts)
        self._classes = classes
        self._constants = constants
        self._oriented = oriented
        self.size = constants + len(cuts) * (1 if oriented else classes * (classes - 1))

    @classmethod
    def on(cls, rows: Floats, classes: int, oriented: bool = False) -> CutGrid:
        return cls(*distinct_cuts(rows), classes, classes if len(rows) else 1, oriented)

    @classmethod
    def restored(cls, state: State, width: int, classes: int, oriented: bool = False) -> CutGrid:
        counts = saved_array(state, "counts", width, dtype=np.int64)
        cuts = saved_array(state, "cuts", None)
        constants = whole_number("the saved number of constants", state["constants"], 1, classes)
        if (
            counts.min() < 0
            or sum(counts.tolist()) != len(cuts)
            or (constants < classes and (constants > 1 or len(cuts)))
            or ((cuts[1:] <= cuts[:-1]) & (np.diff(np.repeat(range(width), counts)) == 0)).any()
        ):
            raise ValueError("the saved cuts do not make a grid")
        return cls(counts, cuts, classes, constants, oriented)

    def state(self) -> State:
        return {
            "counts": self._counts.copy(),
            "cuts": self._cuts.copy(),
            "constants": self._constants,
        }

    def _pairs(self) -> Indices:
        if self._oriented or not len(self._cuts):
            return np.array([[0, 1]])
        return np.argwhere(~np.eye(self._classes, dtype=bool))

    def predict(self, Z: ArrayLike) -> Indices:
        rows = number_table("Z", Z, self._width)
        table = empty_table(self.size, len(rows))
        table[: self._constants] = np.arange(self._constants)[:, None]
        pairs = self._pairs().astype(table.dtype)
        by_cut = table[self._constants :].reshape(len(self._cuts), len(pairs), len(rows))
        for column, feature in enumerate(self._features):
            span = slice(*self._starts[column : column + 2])
            above = rows[:, feature] >= self._cuts[span, None, None]
            by_cut[span] = np.where(above, pairs[:, 1:], pairs[:, :1])
        return table

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        layout = (self._width, self._classes, eta, self._features, self._starts, self._cuts)
        cuts = len(self._cuts)
        classes = self._classes
        tree_fits = cuts <= tree_capacity(classes)
        if (cuts > longest_scan(classes) * len(self._features) and tree_fits) or not cuts:
            return CutTree(*layout, self._constants, self._oriented)
        if self._oriented or cuts > scan_capacity(classes):
            raise GridTooLarge(f"{cuts:,} cuts with {classes} classes would not fit in memory")
        return CutScan(*layout)

    def relative_losses(self, pool: Pool) -> Floats:
        state = pool.state()
        pairs = self._pairs()
        empty_table(self.size, 8)  # refuses a grid that cannot be listed
        below, above = self._side_losses(state["cell_losses"])
        stumps = below[:, pairs[:, 0]] + above[:, pairs[:, 1]]
        return np.r_[state["totals"][: self._constants], stumps.ravel()]

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        state = pool.state()
        totals = state["totals"][: self._constants]
        below, above = self._side_losses(state["cell_losses"])
        # For each cut and class below, the least loss above of any other class.
        two_least = np.partition(above, 1, axis=1)[:, :2]
        rest = np.where(above == two_least[:, :1], two_least[:, 1:], two_least[:, :1])
        cut_losses = (below + rest).min(axis=1)

        ranked = [(loss, Pieces(self._width, 0, (), (label,))) for label, loss in enumerate(totals)]
        for cut in np.argsort(cut_losses, kind="stable")[:count]:
            feature = int(self._features[np.searchsorted(self._starts, cut, side="right") - 1])
            losses = below[cut, :, None] + above[cut]
            np.fill_diagonal(losses, math.inf)
            for place in np.argsort(losses, axis=None, kind="stable")[:count]:
                pair = divmod(int(place), self._classes)
                if losses[pair] < math.inf:
                    stump = Pieces(self._width, feature, (float(self._cuts[cut]),), pair)
                    ranked.append((losses[pair], stump))
        ranked.sort(key=lambda entry: entry[0])

        least = ranked[0][0]
        eta = pool.eta
        lows = below.min(axis=1, keepdims=True)
        highs = two_least[:, :1]
        weights_above = weights(above - highs, eta)
        others = weights_above.sum(axis=1, keepdims=True) - weights_above
        total = weights(totals - least, eta).sum() + np.sum(
            weights(lows + highs - least, eta) * weights(below - lows, eta) * others
        )
        return [(float(weights(loss - least, eta) / total), rule) for loss, rule in ranked[:count]]

    def _side_losses(self, cell_losses: Floats) -> tuple[Floats, Floats]:
        """Each class's loss below and above each cut; infinite where the class is not allowed."""
        below, above = np.empty((2, len(self._cuts), self._classes))
        for column in range(len(self._features)):
            first, stop = self._starts[column : column + 2]
            cells = cell_losses[first + column : stop + column + 1]
            below[first:stop] = np.cumsum(cells[:-1], axis=0)
            above[first:stop] = np.cumsum(cells[:0:-1], axis=0)[::-1]
        if self._oriented:
            below[:, 1] = above[:, 0] = math.inf
        return below, above


def weights(lags: Floats, eta: float) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(lags < math.inf, np.exp(-eta * np.maximum(lags, 0)), 0)
