"""The half-hinge lanes: the features that each fixes on its first rows."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence

import numpy as np

from stochad._base.saved import saved_array
from stochad._base.types import Floats, State
from stochad._core.base.history import History
from stochad._core.linear.hinge import BinPaths, Features, HalfHinge, UnitRows
from stochad.spaces.halfspaces.standard import StandardFrame


class HalfHingeLane(HalfHinge):
    """It plays uniformly for `wait` rounds. `scale` is c in its bound."""

    rules: str  # what weights on the features amount to, for `guarantee()`

    def __init__(self, width: int, outputs: int, scale: float, wait: int) -> None:
        super().__init__(width, outputs, scale, wait)
        self.wait = wait

    @abstractmethod
    def _fit(self, rows: Floats) -> State:
        """All that the features depend on."""

    @abstractmethod
    def _compile(self, fitted: State) -> Features:
        """The features, from what `_fit` gave or a file holds."""

    def fix_features(self) -> None:
        assert self.first_rows is not None
        self._use(self._fit(self.first_rows.rows()))

    def _use(self, fitted: State) -> None:
        self.begin(self._compile(fitted))
        self._fitted = fitted

    def grow(self, width: int, outputs: int) -> None:
        if self.first_rows is not None:
            rows = self.first_rows.rows()
            rows = np.pad(rows, [(0, 0), (0, width - self.width)], constant_values=np.nan)
            self.first_rows = History(rows, len(rows), self.wait)
        super().grow(width, outputs)

    def state(self) -> State:
        if self.first_rows is not None and self.first_rows.seen >= self.wait:
            self.fix_features()  # as the next prediction would
        if self.first_rows is not None:
            return {"first_rows": self.first_rows.rows()}
        return super().state() | {"features": self._fitted}

    def restore(self, state: State) -> None:
        if "first_rows" in state:
            rows = saved_array(state, "first_rows", None, self.width, finite=False)
            self.first_rows = History(rows, len(rows), self.wait)
        else:
            self._use(state["features"])
            super().restore(state)


class LinearHingeLane(HalfHingeLane):
    """Its features are the scaled row and a 1, at length 1, so it competes with linear rules."""

    rules = "linear rule u on the rows at length 1"

    def _fit(self, rows: Floats) -> State:
        return StandardFrame.on(rows).state()

    def _compile(self, fitted: State) -> Features:
        return UnitRows(StandardFrame.restore(fitted | {"whitening": None}, self.width).compiled())

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        state = self.state()
        if "weights" not in state:
            return []
        frame = StandardFrame.restore(state["features"], self.width)
        return [(1.0, frame.describe(state["weights"].T, columns, classes))]


class StumpsHingeLane(HalfHingeLane):
    """Its features are paths through 32 quantile bins a column, so its rules are sums of stumps."""

    rules = "sum u of stumps on 31 fixed cuts in each column that the first rows had"

    def _fit(self, rows: Floats) -> State:
        ordered = np.sort(rows, axis=0)
        numbers = np.isfinite(rows).sum(axis=0)
        places = np.arange(1, 32)[:, np.newaxis] * numbers // 32
        return {"cuts": np.take_along_axis(ordered, places, axis=0).T.copy()}

    def _compile(self, fitted: State) -> Features:
        return BinPaths(saved_array(fitted, "cuts", None, 31, finite=False))

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return []
