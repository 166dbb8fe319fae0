"""The sure certificate of halfspaces in a few features, from exact searches on blocks of rows.

No plane loses less on all the rows than the best planes lose on each block in turn.
"""

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_between
from stochad._base.types import Floats, State
from stochad._core.base.tally import Ledger
from stochad.spaces.halfspaces.search import best_halfspace, reach

MOST_FEATURES = 3  # past this the search is slow, and its blocks are too short to be tight
DEFAULT_CELLS = 5 * 2**20  # rows by features and classes
FIRST_BLOCK = 2048
LONGEST_BLOCK = 2**15


class HalfspaceLedger(Ledger):
    """It searches only when it is asked, and then frees the rows of each whole block."""

    def __init__(self, width: int, outputs: int, mistake: float, capacity: int) -> None:
        super().__init__(width, outputs, mistake, capacity)
        self._capacity = capacity
        self._settled_rows = 0
        self._settled_loss = 0.0  # of the best plane of each of their blocks, above the least

    def _block(self, settled_rows: int) -> int:
        # Each block can fit its own noise, so blocks grow as far as the search allows.
        longest = min(LONGEST_BLOCK, reach(self.width, self.outputs), self._capacity)
        return max(1, min(longest, max(FIRST_BLOCK, settled_rows)))

    def _least_in(self, block: Floats) -> float:
        if not len(block):
            return 0.0
        rows = np.ascontiguousarray(block[:, : self.width])
        return best_halfspace(rows, block[:, self.width :], interval=True).lower_bound

    def least_loss(self) -> float:
        """No halfspace loses less."""
        waiting = self.waiting()
        rows = self._settled_rows
        loss = self._settled_loss
        while len(waiting) >= (block := self._block(rows)):
            loss += self._least_in(waiting[:block])
            rows += block
            waiting = waiting[block:]
        rest = self._least_in(waiting)
        with uninterrupted():
            self.keep_only(waiting)
            self._settled_rows = rows
            self._settled_loss = loss
        return self.least + loss + rest

    def rows_kept(self) -> int:
        """How many rounds it has searched or can still search."""
        return self._settled_rows + len(self.waiting())

    def state(self) -> State:
        settled = {"settled_rows": self._settled_rows, "settled_loss": np.array(self._settled_loss)}
        return super().state() | settled

    def restore(self, state: State) -> None:
        super().restore(state)
        self._settled_rows = whole_number("the settled rows", state["settled_rows"], 0, MOST_ROUNDS)
        self._settled_loss = float(saved_between(state, "settled_loss", 0, 1e300))
