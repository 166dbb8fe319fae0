"""Affine functions, and coordinates for them in which distance is error on the past inputs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between
from stochad._base.types import Floats, State
from stochad._core.pools.regression import Whitening
from stochad.spaces.regression.cover import Curve

# A direction with less than this share of the largest variance counts as constant.
FLAT = 1e-12
TERMS_SHOWN = 8
MEDIAN_ROWS = 512


@dataclass(frozen=True, eq=False)
class Affine(Curve):
    """The function `value + (x - centres) / scales @ slopes`, or `intercept + x @ weights`."""

    centres: Floats
    scales: Floats
    slopes: Floats
    value: float

    @property
    def weights(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.slopes / self.scales

    @property
    def intercept(self) -> float:
        return float(self.value - self.centres / self.scales @ self.slopes)

    def predict(self, Z: ArrayLike) -> Any:
        rows = number_table("Z", Z, len(self.slopes))
        return self.value + (rows - self.centres) / self.scales @ self.slopes

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        words = f"{self.intercept:.4g}"
        used = np.flatnonzero(self.slopes)
        for column in used[:TERMS_SHOWN]:
            weight = self.weights[column]
            words += f" {'-' if weight < 0 else '+'} {abs(weight):.4g} * {columns[column]}"
        return words + (f" + {len(used) - TERMS_SHOWN} more" if len(used) > TERMS_SHOWN else "")


@dataclass(frozen=True, eq=False)
class Frame:
    """On the rows that it was made from, its `rank` coordinates have mean 0 and covariance I.

    Coordinates are `((x - centres) / scales - offsets) @ basis[:, :rank]`. The other columns of
    the basis give 0 on those rows. A cell that is not a number counts as its column's `fills`.
    """

    centres: Floats
    scales: Floats
    offsets: Floats
    basis: Floats
    rank: int
    fills: Floats

    @classmethod
    def on(cls, rows: Floats) -> Frame:
        width = rows.shape[1]
        if not len(rows):
            rows = np.zeros((1, width))
        fills = _typical_values(rows)
        rows = np.where(np.isnan(rows), fills, rows)
        lowest = rows.min(axis=0)
        highest = rows.max(axis=0)
        with np.errstate(under="ignore"):
            scales = highest / 2 - lowest / 2
            varies = scales > 0
            centres = np.where(varies, highest / 2 + lowest / 2, lowest)
            # Any change in a constant column then shows as leaving the hull.
            scales[~varies] = 1e-300
            rows -= centres
            rows /= scales
            offsets = rows.mean(axis=0)
            rows -= offsets
            covariance = (rows.T @ rows / len(rows))[np.ix_(varies, varies)]
        spreads = np.sqrt(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance / spreads / spreads[:, None])
        variances = variances[::-1]
        axes = axes[:, ::-1] / spreads[:, None]
        rank = int(np.sum(variances > FLAT * variances.max(initial=0)))
        axes[:, :rank] /= np.sqrt(variances[:rank])
        basis = np.zeros((width, width))
        basis[varies, : len(axes)] = axes
        basis[~varies, len(axes) :] = np.eye(width - len(axes))
        return cls(centres, scales, offsets, basis, rank, fills)

    def coordinates(self, rows: Floats) -> Floats:
        return ((rows - self.centres) / self.scales - self.offsets) @ self.basis[:, : self.rank]

    def compiled(self) -> Whitening:
        return Whitening(self.centres, self.scales, self.offsets, self.basis, self.rank, self.fills)

    def function(self, coefficients: Floats, low: float, span: float) -> Affine:
        """`coefficients` end with the constant, and measure from the middle of the range."""
        slopes = span * (self.basis[:, : self.rank] @ coefficients[:-1])
        value = low + span * (0.5 + coefficients[-1]) - self.offsets @ slopes
        return Affine(self.centres, np.where(slopes == 0, 1, self.scales), slopes, float(value))

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, width: int) -> Frame:
        return cls(
            saved_array(state, "centres", width),
            saved_between(state, "scales", 5e-324, np.inf, width),
            saved_between(state, "offsets", -3, 3, width),
            saved_between(state, "basis", -1e30, 1e30, width, width),
            whole_number("the saved rank", state["rank"], 0, width),
            saved_array(state, "fills", width),
        )


def _typical_values(rows: Floats) -> Floats:
    """The median of each column's numbers in a sample of the rows, or 0 if it has none."""
    sample = np.sort(rows[:: 1 + len(rows) // MEDIAN_ROWS], axis=0)  # NaN comes last
    middles = np.count_nonzero(~np.isnan(sample), axis=0) // 2
    return np.nan_to_num(sample[middles, np.arange(rows.shape[1])])
