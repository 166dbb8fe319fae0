from collections.abc import Sequence
from typing import Any

from typing_extensions import disjoint_base

from stochad._core.base.calibration import Calibration
from stochad._core.base.history import History
from stochad._core.base.lane import Lane
from stochad._core.categories.cells import Cells
from stochad._core.linear.cooling_pool import CoolingPool
from stochad._core.linear.gaussian import RowFrame

@disjoint_base
class Basin:
    @property
    def pool(self) -> CoolingPool: ...
    def __init__(self, places: Sequence[int], frame: RowFrame, pool: CoolingPool) -> None: ...

@disjoint_base
class CoolingMix(Lane):
    odds: float
    past: History
    rounds: int
    due: int
    baseline: float
    doubts: float
    variance: float
    tempered: float
    @property
    def champion(self) -> Basin | None: ...
    @property
    def challenger(self) -> Basin | None: ...
    @property
    def veteran(self) -> Basin | None: ...
    @property
    def chooser(self) -> Cells: ...
    @property
    def votes(self) -> Cells: ...
    @property
    def calibration(self) -> Calibration: ...
    @property
    def eta(self) -> float: ...
    def __init__(self, width: int, outputs: int, kind: type[Cells], exploration: float) -> None: ...
    def audit(self) -> None: ...
    def arrange(
        self,
        champion: Basin | None,
        challenger: Basin | None,
        veteran: Basin | None,
        heat: float,
        hottest: float,
    ) -> None: ...
    def heavier(self) -> Any: ...
