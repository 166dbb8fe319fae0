from collections.abc import Iterable

from stochad._core.lane import Lane

class AdvisedLane(Lane):
    def advise(self, policy: Iterable[float], probabilities: Iterable[float]) -> None: ...
