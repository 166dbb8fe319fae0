from collections.abc import Iterable

from typing_extensions import disjoint_base

from stochad._core.lane import Lane

@disjoint_base
class AdvisedLane(Lane):
    def advise(self, policy: Iterable[float], probabilities: Iterable[float]) -> None: ...
