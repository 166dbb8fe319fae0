from typing import final

from stochad._core.auto.forest import Forest
from stochad._core.auto.source import Scene, Source

@final
class ForestSource(Source):
    def __init__(self, scene: Scene, forest: Forest) -> None: ...
