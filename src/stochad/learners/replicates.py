"""What `Hedge(replicates=)` plays."""

from typing import Any

import numpy as np

from stochad._base.arrays import masked_as_nan
from stochad._base.checks import RowError, whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_between
from stochad._base.types import Floats, State
from stochad._core.hedge.hedge import LARGEST_LOSS
from stochad._core.hedge.replicates import HedgeReplicates


class Replicates:
    def __init__(self, count: int, eta: float | None, prior: Floats, share: float) -> None:
        self.count = count
        self._shape = (count, len(prior))
        self._kernel = HedgeReplicates(count, eta or 0.0, prior, share)

    @property
    def rounds(self) -> int:
        return self._kernel.rounds

    @property
    def eta(self) -> Floats:
        return self._kernel.etas()

    def losses(self) -> Floats:
        return self._kernel.arrays()[0].copy()

    def weights(self) -> Floats:
        return self._kernel.arrays()[1].copy()

    def update(self, losses: Any) -> Floats:
        table = np.require(_numbers(losses), np.float64, ["C", "A"])
        if table.shape != self._shape:
            raise ValueError(f"losses must have shape {self._shape}, not {table.shape}")
        expected = self._kernel.update(table)
        if expected is None:
            replicate, expert = np.argwhere(~(np.abs(table) <= LARGEST_LOSS))[0].tolist()
            raise ValueError(
                f"in replicate {replicate} the loss of expert {expert} is "
                f"{table[replicate, expert]:g}; it must lie within {LARGEST_LOSS:g} of 0"
            )
        return expected

    def run(self, losses: Any) -> Floats:
        table = _numbers(losses)
        before = self.state()
        if table.ndim != 3 or table.shape[::2] != self._shape:
            wanted = f"({self.count}, rounds, {self._shape[1]})"
            raise ValueError(f"losses must have shape {wanted}, not {table.shape}")
        expected = np.empty(table.shape[:2])
        row = 0
        try:
            for row in range(table.shape[1]):
                expected[:, row] = self.update(table[:, row])
        except BaseException as error:
            self.restore(before)
            if isinstance(error, ValueError):
                raise RowError(row, str(error)) from None
            raise
        return expected

    def state(self) -> State:
        totals, weights, gaps = (array.copy() for array in self._kernel.arrays())
        return {"totals": totals, "weights": weights, "gaps": gaps, "rounds": self.rounds}

    def restore(self, state: State) -> None:
        self._kernel.restore(
            saved_between(state, "totals", -1e200, 1e200, *self._shape),
            saved_between(state, "weights", 0, 1.001, *self._shape),
            saved_between(state, "gaps", 0, 1e200, self.count),
        )
        self._kernel.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)


def _numbers(losses: Any) -> Any:
    table = np.asarray(masked_as_nan(losses))
    if table.dtype.kind not in "biuf":
        raise ValueError("losses must be an array of numbers")
    return table
