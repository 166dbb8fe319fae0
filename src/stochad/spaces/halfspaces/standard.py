"""The coordinates in which linear scores are learned: robustly scaled, then whitened."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from stochad._base.saved import saved_array, saved_between
from stochad._base.types import Floats, State
from stochad._core.linear.gaussian import RowFrame
from stochad.spaces.halfspaces.grid import Halfspace
from stochad.spaces.regression.affine import Affine

# A direction with less than this share of the largest variance is rounding, and is left as it is.
FLAT = 1e-14
# Only a direction with less variance than this is stretched, as between two nearly equal columns.
# Evening out the others would make noise as likely to matter as signal.
NARROW = 0.01
LARGEST = float(np.finfo(float).max / 2)
CLASSES_SHOWN = 4


def padded_size(columns: int) -> int:
    """How many coordinates a frame gives: the columns and a 1, rounded up to a multiple of 4."""
    return columns // 4 * 4 + 4


def block_size(size: int, outputs: int, covariance_cells: int) -> int:
    """How many of a pool's weights can be correlated, if its covariances are to fit."""
    cells = size * (1 if outputs == 2 else outputs)
    return min(size, max(4, covariance_cells // cells // 4 * 4))


@dataclass(frozen=True, eq=False)
class StandardFrame:
    """Coordinates are `whitening @ [(x - centres) / scales, 1]`, padded as `RowFrame` pads them.

    `whitening` is block-diagonal, and each row holds the entries of its block.
    None is the identity.
    """

    centres: Floats
    scales: Floats
    whitening: Floats | None = None

    @classmethod
    def on(cls, rows: Floats, block: int = 0) -> StandardFrame:
        """Scales that outliers cannot move. Columns are whitened in blocks, if one is given."""
        frame = cls(*_centres_and_scales(rows))
        if not block:
            return frame
        whitening = _whitening(frame.compiled().coordinates(rows), block)
        return cls(frame.centres, frame.scales, whitening)

    def compiled(self) -> RowFrame:
        return RowFrame(self.centres, self.scales, self.whitening)

    def on_columns(self, weights: Floats) -> Floats:
        """`weights` of the coordinates, as weights of the scaled columns and then the 1."""
        if self.whitening is not None:
            block = self.whitening.shape[1]
            parts = [slice(first, first + block) for first in range(0, len(weights), block)]
            weights = np.concatenate(
                [self.whitening[part, : len(weights[part])] @ weights[part] for part in parts]
            )
        return weights[: len(self.centres) + 1]

    def describe(self, weights: Floats, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        """The rule that plays the largest score. A lone row of weights is the second class's."""
        planes = [self.on_columns(row) for row in weights]
        if len(planes) <= 2:
            plane = planes[0] if len(planes) == 1 else planes[1] - planes[0]
            return Halfspace(self.centres, self.scales, plane, 1, 0).describe(columns, classes)
        scores = [
            f"{label}: "
            + Affine(self.centres, self.scales, plane[:-1], plane[-1]).describe(columns, classes)
            for label, plane in zip(classes[:CLASSES_SHOWN], planes, strict=False)
        ]
        more = len(planes) - len(scores)
        return "the largest of " + "; ".join(scores) + (f"; and {more} more" if more else "")

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, width: int) -> StandardFrame:
        whitening = state["whitening"]
        return cls(
            saved_array(state, "centres", width),
            saved_between(state, "scales", 1e-300, math.inf, width),
            None if whitening is None else saved_between(state, "whitening", -1e9, 1e9, None, None),
        )


@np.errstate(under="ignore")
def _centres_and_scales(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, once its farthest eighth is pulled in."""
    halves = np.ascontiguousarray(rows.T) / 2  # so that no difference overflows
    middle = len(rows) // 2
    far = len(rows) * 7 // 8
    medians = np.partition(halves, middle, axis=1)[:, middle, None]
    halves -= medians
    distances = np.abs(halves)
    reach = np.partition(distances, far, axis=1)[:, far, None]
    # Most of a column may equal its median, and then the rest must set the scale.
    reach = np.where(reach > 0, reach, distances.max(axis=1, keepdims=True))
    reach = np.where(reach > 1e-290, reach, 1)
    units = np.clip(halves, -reach, reach) / reach
    centres = np.clip(medians[:, 0] + reach[:, 0] * units.mean(axis=1), -LARGEST, LARGEST)
    spreads = np.minimum(reach[:, 0] * units.std(axis=1), LARGEST)
    return 2 * centres, np.where(spreads > 1e-295, 2 * spreads, 1)


def _whitening(coordinates: Floats, block: int) -> Floats | None:
    count, size = coordinates.shape
    if count < 2 * block:
        return None  # so few rows cannot show which directions are narrow
    blocks = np.pad(coordinates, [(0, 0), (0, -size % block)]).reshape(count, -1, block)
    blocks = np.ascontiguousarray(blocks.transpose(1, 0, 2))
    with np.errstate(under="ignore"):
        variances, axes = np.linalg.eigh(blocks.transpose(0, 2, 1) @ blocks / count)
    # Chance alone narrows a direction of white rows this far (Marchenko and Pastur, 1967).
    chance = (1 - 1.25 * math.sqrt(block / count)) ** 2
    untouched = (variances > NARROW * chance) | (variances <= FLAT * variances.max())
    if untouched.all():
        return None
    stretched = axes / np.sqrt(np.where(untouched, 1, variances))[:, None]
    return (stretched @ axes.transpose(0, 2, 1)).reshape(-1, block)[:size]
