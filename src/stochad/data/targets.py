"""The feedback of regression: the loss, and the range of the targets, stated or learned."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from stochad._base.checks import (
    RowError,
    finite_number,
    number_range,
    open_fraction,
    positive_number,
    whole_number,
)
from stochad._base.types import Floats, State
from stochad._core.base.losses import TargetLoss, TargetScale
from stochad.checkpoint.names import passed_again
from stochad.data.encoding import encode_numbers
from stochad.data.fields import CellError
from stochad.data.schema import Schema
from stochad.data.table import Records, as_table

Loss: TypeAlias = str | Callable[[float, float], float]
Range: TypeAlias = tuple[float, float]

# Squared errors, summed over any number of rounds, then stay finite.
LARGEST_TARGET = 1e100
# A learned range has this share of its span added at each end, so that it grows geometrically.
MARGIN = 0.25
MOST_LEVELS = 99
PROBED_PREDICTIONS = 129
PROBED_TARGETS = 8


class Targets:
    """A loss, with the `scale` that pools are now built on."""

    def __init__(
        self,
        loss: Loss,
        stated: Range | None,
        quantile: float = 0.5,
        convex: bool | None = None,
        lipschitz: float | None = None,
    ) -> None:
        self.stated = None if stated is None else number_range("target_range", stated)
        if self.stated and max(map(abs, self.stated)) > LARGEST_TARGET:
            raise ValueError(f"target_range must lie within {LARGEST_TARGET:g} of 0")
        if convex not in (None, False, True):
            raise ValueError(f"convex must be True, False or None, not {convex!r}")
        self.loss = TargetLoss(loss, quantile, bool(convex))
        if not callable(loss) and (convex, lipschitz) != (None, None):
            raise ValueError("convex= and lipschitz= describe a loss function of your own")
        if callable(loss) and convex is None and self.stated:
            self.loss = TargetLoss(loss, quantile, looks_convex(probe(self.loss, *self.stated)))
        self.declared_convex = convex
        self.lipschitz = None if lipschitz is None else positive_number("lipschitz", lipschitz)
        self.departures = 0  # rounds with a loss function that the proofs do not cover
        self.seen: Range | None = None  # of the targets that made the range grow
        self.scale = self._scale_on(*self.stated or (0.0, 0.0))
        # The targets that need no change of scale. At first a learned range holds none.
        self.low, self.high = self.stated or (1.0, 0.0)

    def _scale_on(self, low: float, high: float) -> TargetScale:
        loss = self.loss
        span = high - low
        if loss.kind == "squared":
            return TargetScale(loss, low, high, span * span, 2)
        if loss.function is None:
            slope = max(loss.quantile, 1 - loss.quantile) if loss.kind == "pinball" else 1
            return TargetScale(loss, low, high, slope * span, 1)
        if span == 0:
            return TargetScale(loss, low, high, 1, 1)
        table = probe(loss, low, high)
        unit = float(np.ptp(table, axis=1).max()) or 1.0
        steepness = max(1, float(np.abs(np.diff(table) / unit).max()) * (PROBED_PREDICTIONS - 1))
        if self.lipschitz is not None:
            if steepness > 1 and self.lipschitz * span < steepness * unit * (1 - 1e-6):
                raise ValueError(
                    f"lipschitz={self.lipschitz:g} is too small: between {low:g} and {high:g} the "
                    f"loss has a slope of {steepness * unit / span:g}"
                )
            steepness = min(max(1, self.lipschitz * span / unit), 1e100)
        return TargetScale(loss, low, high, unit, steepness)

    @contextmanager
    def measured_by(self, function: Callable[[float], float], monotone: bool) -> Iterator[None]:
        """For one round whose loss is `function` of the prediction."""
        assert self.stated
        own = self.loss.stand_in(lambda prediction, _: function(prediction))
        try:
            predictions = np.linspace(*self.stated, PROBED_PREDICTIONS)
            losses = self.loss.values(predictions, predictions)
            slope = np.abs(np.diff(losses)).max() * (PROBED_PREDICTIONS - 1) / self.scale.unit
            fits = (
                slope <= self.scale.steepness + 1e-6
                and np.ptp(losses) <= 1.000001 * self.scale.unit
            )
            # Monotone's bound under the squared loss rests on that loss's own curvature.
            fits &= not (monotone and self.loss.kind == "squared")
            yield
            self.departures += not (fits and (looks_convex(losses) or not self.loss.convex))
        finally:
            self.loss.stand_in(own)

    def read(self, y: Any, rows: int, schema: Schema) -> tuple[Floats, Schema]:
        """The checked targets, and the schema once they are learned."""
        if y is None or np.isscalar(y) or isinstance(y, Mapping):
            raise ValueError(f"y must hold a target for each row, not {y!r:.60}")
        column = as_table(y, "y")
        if column.count != rows:
            raise ValueError(f"X has {rows:,} rows but y has {column.count:,} targets")
        if isinstance(column, Records):
            raise RowError(0, "the target is a dict, not a number")
        if column.names is not None:
            column = column.picked(column.names, None)
        try:
            targets, field = encode_numbers(schema, schema.target, column)
        except CellError as error:
            raise RowError(error.row, f"the target is {error.cause.partition(' is ')[2]}") from None
        gaps = np.isnan(targets)
        if gaps.any():
            raise RowError(int(gaps.argmax()), "the target is NaN or missing; it must be a number")
        low, high = self.stated or (-LARGEST_TARGET, LARGEST_TARGET)
        outside = (targets < low) | (targets > high)
        if outside.any():
            row = int(outside.argmax())
            bounds = "target_range" if self.stated else "the limits"
            raise RowError(row, f"the target {targets[row]} is outside {bounds} ({low}, {high})")
        return targets, schema if field == schema.target else replace(schema, target=field)

    def growth(self, targets: Floats) -> Iterator[tuple[int, Range, TargetScale]]:
        """Each row whose target leaves the range, and `grow`'s arguments. NaN stays within it."""
        if self.stated:
            return
        highest = np.fmax.accumulate(np.fmax(targets, -np.inf))
        lowest = np.fmax.accumulate(np.fmax(-targets, -np.inf))
        seen = self.seen
        low = self.low
        high = self.high
        while True:
            row = int(min(highest.searchsorted(high, "right"), lowest.searchsorted(-low, "right")))
            if row == len(targets):
                return
            ends = (float(targets[row]), *(seen or ()))
            seen = min(ends), max(ends)
            scale = self._learned_scale(seen)
            low = scale.low
            high = scale.high
            yield row, seen, scale

    def _learned_scale(self, seen: Range) -> TargetScale:
        margin = MARGIN * (seen[1] - seen[0])
        low = seen[0] - margin
        high = seen[1] + margin
        if self.loss.function is not None:
            # A user's loss may be defined only for one sign, as a logarithm is.
            low = max(low, seen[0] / 2) if seen[0] >= 0 else low
            high = min(high, seen[1] / 2) if seen[1] <= 0 else high
        return self._scale_on(max(low, -LARGEST_TARGET), min(high, LARGEST_TARGET))

    def grow(self, seen: Range, scale: TargetScale) -> None:
        self.seen = seen
        self.scale = scale
        self.low = scale.low
        self.high = scale.high

    def state(self) -> State:
        return {
            "loss": self.loss.kind,
            "quantile": self.loss.quantile,
            "convex": None if self.declared_convex is None else bool(self.declared_convex),
            "lipschitz": self.lipschitz,
            "stated": self.stated and list(self.stated),
            "seen": self.seen and list(self.seen),
            "departures": self.departures,
        }

    @classmethod
    def restore(cls, state: State, supplied: Mapping[str, Any]) -> Targets:
        loss = state["loss"]
        if loss == "custom":
            loss = passed_again(supplied, "loss", "a loss function")
        targets = cls(loss, state["stated"], state["quantile"], state["convex"], state["lipschitz"])
        targets.departures = whole_number("departures", state["departures"], 0)
        if state["seen"] is not None:
            low, high = (finite_number("the saved range", end) for end in state["seen"])
            if targets.stated or not -LARGEST_TARGET <= low <= high <= LARGEST_TARGET:
                raise ValueError("the saved range of the targets is not valid")
            targets.grow((low, high), targets._learned_scale((low, high)))
        return targets


def checked_levels(levels: Any) -> tuple[float, ...]:
    """Those of `quantiles=`, or none for None."""
    if levels is None:
        return ()
    if isinstance(levels, str | Mapping | set) or not hasattr(levels, "__len__"):
        raise ValueError(f"quantiles must be a sequence such as (0.05, 0.95), not {levels!r}")
    if not 0 < len(levels) <= MOST_LEVELS:
        raise ValueError(f"quantiles must hold 1 to {MOST_LEVELS} levels, not {len(levels):,}")
    checked = tuple(open_fraction("each of quantiles", level) for level in levels)
    if any(one >= other for one, other in pairwise(checked)):
        raise ValueError(f"quantiles must be in rising order, with none twice: {checked}")
    return checked


def probe(loss: TargetLoss, low: float, high: float) -> Floats:
    """The loss across the range: a row for each of a few targets, a column for each prediction."""
    predictions, targets = np.meshgrid(
        np.linspace(low, high, PROBED_PREDICTIONS), np.linspace(low, high, PROBED_TARGETS)
    )
    return loss.values(predictions.ravel(), targets.ravel()).reshape(targets.shape)


def looks_convex(table: Floats) -> bool:
    return bool(np.diff(table / 4, 2).min() >= -1e-7 * np.ptp(table))
