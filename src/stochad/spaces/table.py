"""Grids that are evaluated in Python, and so run on the dense table engine."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.types import Floats, Indices
from stochad._core.base.pool import Pool
from stochad._core.pools.table import TablePool
from stochad.spaces.base import Grid, Hypothesis


class TableGrid(Grid):
    def __init__(self, size: int, width: int, classes: int) -> None:
        self.size = size
        self._width = width
        self._classes = classes

    def predict(self, Z: ArrayLike) -> Indices:
        return self._table(number_table("Z", Z, self._width))

    @abstractmethod
    def _table(self, rows: Floats) -> Indices:
        """A (size, len(rows)) table, every entry in range(classes)."""

    @abstractmethod
    def _member(self, index: int) -> Hypothesis: ...

    def engine(self, eta: float, horizon: int, threads: int = 1) -> Pool:
        return TablePool(self._table, self.size, self._width, self._classes, eta)

    def relative_losses(self, pool: Pool) -> Floats:
        return pool.state()["losses"]

    def leaders(self, pool: Pool, count: int) -> list[tuple[float, Hypothesis]]:
        losses = pool.state()["losses"]
        with np.errstate(over="ignore"):
            weights = np.exp(-pool.eta * (losses - losses.min()))
        weights /= weights.sum()
        heaviest = np.argsort(losses, kind="stable")[:count].tolist()
        return [(float(weights[index]), self._member(index)) for index in heaviest]
