"""A grid's engine, for rules written in Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.checks import finite_number
from stochad._base.types import Floats
from stochad._core.base.pool import Pool, PoolCalls
from stochad._core.pools.table import TablePool

HORIZON = 10**5  # the rounds for which the engine is chosen
LARGEST = 1e100


class GridPool:
    """Exponential weights over a grid: a hypothesis has weight prior * exp(-eta * total loss).

    `grid.pool(eta)` makes one. Use it from one thread at a time.
    """

    def __init__(self, grid: Any, eta: float, prior: Any = None) -> None:
        self._grid = grid
        self._log_prior = None if prior is None else _log_prior(prior, grid.size)
        self._calls = PoolCalls(self._engine(eta))

    def _engine(self, eta: float) -> Pool:
        fastest = self._grid.engine(_checked_eta(eta), HORIZON)
        if self._log_prior is None:
            return fastest
        # The fast engines rest on the hypotheses being alike at first.
        grid = self._grid
        shape = fastest.width, fastest.outputs
        return TablePool(grid.predict, grid.size, *shape, fastest.eta, self._log_prior)

    @property
    def eta(self) -> float:
        """The learning rate. Setting it reweighs all past losses, at the cost of a pass."""
        return self._calls.pool.eta

    @eta.setter
    def eta(self, eta: float) -> None:
        pool = self._engine(eta)
        if self._log_prior is None:
            pool.restore(self._grid.settled_state(self._calls.pool))
        else:
            pool.restore(self._calls.pool.state())
        self._calls = PoolCalls(pool)

    @property
    def best_loss(self) -> float:
        """The least total loss of any hypothesis."""
        return float(self._calls.pool.best_loss())

    @property
    def losses(self) -> Floats:
        """Each hypothesis's total loss, in the order of `grid.predict`, if that can list them."""
        if self._log_prior is not None:
            return self._calls.pool.state()["losses"]
        losses = self._grid.relative_losses(self._calls.pool)
        return losses + (self.best_loss - losses.min())

    def mass(self, x: Any) -> Floats:
        """Give the share of the weight that predicts each class.

        Args:
            x: One row of numbers.

        Returns:
            An array of shape (classes,) that sums to 1.

        Raises:
            ValueError: The row does not fit the grid.
        """
        mass = self._calls.mass(x)
        if mass is None:
            mass = self._calls.mass(_plain("x", x, self._calls.pool.width))
        assert mass is not None
        return mass

    def charge(self, x: Any, losses: Any) -> None:
        """Make each hypothesis pay the loss of the class that it predicts.

        Args:
            x: One row of numbers.
            losses: With shape (classes,), each from 0 to 1e100.

        Raises:
            ValueError: An argument is not valid. Nothing has then changed.
        """
        if not self._calls.charge(x, losses):
            pool = self._calls.pool
            row = _plain("x", x, pool.width)
            losses = _plain("losses", losses, pool.outputs)
            if not self._calls.charge(row, losses):
                raise ValueError(f"losses must lie between 0 and {LARGEST:g}, not {losses}")


def _log_prior(prior: Any, size: int) -> Floats:
    weights = number_table("prior", prior, 1)[:, 0]
    if len(weights) != size:
        raise ValueError(f"prior has {len(weights):,} entries, but the grid has size {size:,}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("prior must have no negative entry, and a positive one")
    with np.errstate(divide="ignore"):
        return np.log(weights)


def _plain(name: str, values: Any, width: int) -> list[float]:
    return number_table(name, [values], width)[0].tolist()


def _checked_eta(eta: Any) -> float:
    rate = finite_number("eta", eta)
    if not 0 <= rate <= LARGEST:
        raise ValueError(f"eta must lie between 0 and {LARGEST:g}, not {eta!r}")
    return rate
