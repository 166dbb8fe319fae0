from typing import final

from stochad._base.types import Floats, Indices
from stochad._core.auto.forest import Forest
from stochad._core.auto.source import Scene, Source

@final
class ForestSource(Source):
    def latest_rows(self) -> tuple[Floats, Indices, Floats, Floats | None]: ...
    def __init__(self, scene: Scene, forest: Forest) -> None: ...
