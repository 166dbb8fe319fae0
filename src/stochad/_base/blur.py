"""Keeps single rows' values out of a frozen model."""

import math

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.types import Floats

LEAST_SHARED = 4  # rows that a value or a word must have been in, for a frozen model to hold it


def grain(size: float) -> float:
    """A power of two that is at most `size`, and over half of it. It is 0 for 0."""
    return math.ldexp(0.5, math.frexp(size)[1]) if size > 0 else 0.0


def rounded(values: ArrayLike, step: ArrayLike) -> Floats:
    """To the nearest multiple of `step`. Values are left alone where that is 0 or too fine."""
    with np.errstate(all="ignore"):
        multiples = np.multiply(np.round(np.divide(values, step)), step)
    return np.where(np.isfinite(multiples), multiples, values)


def shortened(values: ArrayLike) -> Floats:
    """With only their first five bits."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.trunc(fractions * 32) / 32, exponents)


def widened(low: float, high: float) -> tuple[float, float]:
    """A range that holds this one, with ends that are up to 6% of its span further out."""
    step = grain(high / 32 - low / 32)
    if not step:
        return low, high
    ends = rounded([low - step, high + step], step)
    # A loss may be defined for only one sign, so no end changes its own.
    return tuple(np.where(np.sign(ends) == np.sign([low, high]), ends, shortened([low, high])))
