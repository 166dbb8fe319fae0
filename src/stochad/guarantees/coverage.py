"""What is proved of a regressor's quantiles."""

import math

from stochad import bounds
from stochad._core.regression_loop import RegressionLoop


def coverage_claim(loop: RegressionLoop, levels: int) -> str:
    if loop.weighted:
        return "Its rows have weights, so nothing is proved of its quantiles."
    claim = (
        "Whatever the targets, the share strictly below each quantile that it served is at most "
        "its level plus b, and the share at or below it is at least its level less b"
    )
    bands = loop.bands
    if bands is None or not bands.rounds:
        return f"{claim}, where b falls as 1 / sqrt(n)."
    b = bounds.coverage(bands.rounds, levels, bands.delay, bands.escapes)
    return (
        f"{claim}. For the {bands.rounds:,} rows that it served after its first target and has "
        f"learned, b = {math.ceil(b * 10_000) / 10_000:g}; it falls as 1 / sqrt(n)."
    )
