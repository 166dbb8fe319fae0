from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._base.types import Indices
from stochad._core.base.history import History
from stochad._core.base.lane import Lane, VotingLane
from stochad._core.linear.gaussian import GaussianPool, RowFrame

@disjoint_base
class GaussianSet:
    @property
    def frame(self) -> RowFrame: ...
    @property
    def pools(self) -> list[GaussianPool]: ...
    def __init__(self, frame: RowFrame, pools: Sequence[GaussianPool]) -> None: ...

@disjoint_base
class GaussianEnsemble(VotingLane):
    past: History | None
    rounds: int
    due: int
    replayed: int
    @property
    def current(self) -> GaussianSet: ...
    @property
    def replaying(self) -> GaussianSet | None: ...
    def __init__(
        self, width: int, outputs: int, count: int, draws: bool, switch: float, recent: int
    ) -> None: ...
    def renew(self) -> None: ...
    def start_replay(self, fresh: GaussianSet, order: Indices, pace: int) -> None: ...
    def settle(self) -> None: ...
    def play(self, pools: GaussianSet) -> None: ...

@disjoint_base
class PoolVote(Lane):
    @property
    def pool(self) -> int: ...
    def __init__(self, ensemble: GaussianEnsemble, pool: int) -> None: ...
