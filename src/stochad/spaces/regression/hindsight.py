"""The best regression function in hindsight."""

import heapq
from typing import Any

import numpy as np

from stochad._base.interrupts import interruptibly
from stochad._base.types import Floats, Indices
from stochad._core.base.losses import TargetLoss
from stochad.data.schema import Schema
from stochad.data.targets import Loss, Range, Targets
from stochad.spaces.base import Best
from stochad.spaces.cuts.pieces import cuts_between
from stochad.spaces.finite import Finite
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone, Steps
from stochad.spaces.regression.affine import Frame
from stochad.spaces.regression.cover import Curve, real_functions

NEAR = 100.0  # median distances from the median, within which a target is used as it is


def best_regressor(
    space: Any,
    rows: Floats,
    y: Any,
    loss: Loss = "absolute",
    *,
    target_range: Range | None = None,
    quantile: float = 0.5,
) -> Best:
    """The member of `space` with the least total loss on checked `rows`.

    For `Linear` it is the best of all affine functions, whether or not it keeps to the range.
    """
    targets = Targets(loss, target_range, quantile)
    values, _ = targets.read(y, len(rows), Schema())
    measure = targets.loss
    if isinstance(space, Finite):
        low, high = targets.stated or (-np.inf, np.inf)
        functions = real_functions(space)
        totals = [
            float(measure.values(function.predict(rows).clip(low, high), values).sum())
            for function in functions
        ]
        return Best(min(totals), functions[int(np.argmin(totals))], min(totals))
    if not isinstance(space, Linear | Monotone):
        raise ValueError(f"regression needs Linear(), Monotone() or Finite, not {space!r}")
    if measure.function is not None:
        raise ValueError(f"the exact best of {space!r} is known only for the named losses")
    search = best_affine if isinstance(space, Linear) else best_monotone
    best = search(rows, values, measure)
    total = float(measure.values(best.predict(rows), values).sum())
    return Best(total, best, total)


def best_affine(rows: Floats, targets: Floats, loss: TargetLoss) -> Curve:
    frame = Frame.on(rows)
    low = float(targets.min()) if len(rows) else 0.0
    span = float(np.ptp(targets)) if len(rows) else 0.0
    if span == 0:
        return frame.function(np.zeros(frame.rank + 1), low, span)
    design = np.column_stack([frame.coordinates(rows), np.ones(len(rows))])
    if loss.kind == "squared":
        scaled = (targets - low) / span - 0.5
        return frame.function(np.linalg.lstsq(design, scaled, rcond=None)[0], low, span)
    # Only a residual's sign matters, so targets far from the best function may be pulled in. That
    # keeps a wild one from scaling the others below the solver's tolerance.
    middle = float(np.median(targets))
    distances = np.abs(targets - middle)
    reach = NEAR * float(np.median(distances[distances > 0]))
    while True:
        near = targets.clip(middle - reach, middle + reach)
        low = float(near.min())
        span = float(np.ptp(near))
        coefficients = _quantile_fit(design, (near - low) / span - 0.5, loss.quantile)
        fitted = low + span * (0.5 + design @ coefficients)
        if (np.abs(fitted - middle)[near != targets] < 0.9 * reach).all():
            return frame.function(coefficients, low, span)
        reach *= NEAR


def _quantile_fit(design: Floats, targets: Floats, quantile: float) -> Floats:
    from scipy.optimize import linprog

    # The dual of quantile regression has one constraint a coefficient, whose price it is.
    bounds = (quantile - 1, quantile)
    balance = np.zeros(design.shape[1])
    options = {"presolve": False}
    found = interruptibly(
        lambda: linprog(
            -targets,
            A_eq=design.T,
            b_eq=balance,
            bounds=bounds,
            method="highs-ipm",
            options=options,
        )
    )
    if not found.success:
        raise ValueError(f"the linear program for the best of Linear() failed: {found.message}")
    return -found.eqlin.marginals


def best_monotone(rows: Floats, targets: Floats, loss: TargetLoss) -> Curve:
    if rows.shape[1] != 1:
        raise ValueError(f"Monotone takes 1 feature, not {rows.shape[1]}")
    if not len(rows):
        return Steps(np.empty(0), np.zeros(1))
    inputs, groups, counts = np.unique(rows[:, 0], return_inverse=True, return_counts=True)
    if loss.kind == "squared":
        from scipy.optimize import isotonic_regression

        values = isotonic_regression(np.bincount(groups, targets) / counts, weights=counts).x
    else:
        values = isotonic_quantiles(targets[np.argsort(groups)], counts, loss.quantile)
    rises = np.flatnonzero(values[1:] > values[:-1])
    return Steps(cuts_between(inputs[rises], inputs[rises + 1]), values[np.r_[0, rises + 1]])


def isotonic_quantiles(targets: Floats, counts: Indices, quantile: float) -> Floats:
    """The nondecreasing values, one for each run of `counts` targets, of least pinball loss."""
    # The least loss so far is a convex, piecewise linear function of a cap on the last value.
    # The heap holds its corners, highest first, each with the slope that it adds.
    corners: list[list[float]] = []
    minimisers = []
    remaining = iter(targets.tolist())
    for count in counts.tolist():
        for _ in range(count):
            heapq.heappush(corners, [-next(remaining), 1.0])
        slope = (1 - quantile) * count
        while len(corners) > 1 and corners[0][1] <= slope:
            slope -= heapq.heappop(corners)[1]
        corners[0][1] -= slope
        minimisers.append(-corners[0][0])
    return np.minimum.accumulate(minimisers[::-1])[::-1]
