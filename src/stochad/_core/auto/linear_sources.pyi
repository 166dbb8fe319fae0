from typing import final

from typing_extensions import disjoint_base

from stochad._core.auto.source import Scene, Source

@final
class LinearClasses(Source):
    def __init__(self, scene: Scene, width: int) -> None: ...

@disjoint_base
class LinearTarget(Source):
    def __init__(
        self, scene: Scene, width: int, name: str = "level", count: int = 1, lasting: int = 1
    ) -> None: ...

@final
class LinearChange(LinearTarget):
    def __init__(self, scene: Scene, width: int) -> None: ...
