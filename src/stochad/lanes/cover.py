"""The cold lane of regression."""

from stochad.lanes.epochs import ColdLane, Plan
from stochad.spaces.regression.cover import Cover


class CoverLane(ColdLane):
    """The paper's lane, with a cover in place of a grid."""

    def __init__(self, plan: Plan, width: int, outputs: int, history: int) -> None:
        super().__init__(plan, width, outputs, history)
        assert isinstance(plan.space, Cover)
        self.cover = plan.space

    def renew(self) -> None:
        known = self.plan.known
        self.cover.inputs = max(self.past.seen, 0 if known is None else len(known))
        super().renew()
        if self.epoch is not None and not self.cover.approximates:
            self.epoch.used = self.epoch.available

    def grow(self, width: int, outputs: int) -> None:
        # A bound for functions of the old columns says nothing of those that read a new one.
        if self.cover.dimension(width, 1) > self.cover.dimension(self.width, 1):
            self._finish_epoch()
        super().grow(width, outputs)

    def start_again(self) -> None:
        """End the pool, because the range has grown. What it proved was for the old range."""
        self.elder = None
        self._finish_epoch()
        for epoch in self.finished:
            epoch.best = 0.0
