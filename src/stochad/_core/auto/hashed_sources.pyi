from typing import final

from typing_extensions import disjoint_base

from stochad._core.auto.source import Scene, Source
from stochad._core.base.extras import ExtrasCursor

@disjoint_base
class HashedSource(Source): ...

@final
class Additive(HashedSource):
    def __init__(self, scene: Scene, width: int, size: int, params: dict[str, float]) -> None: ...

@final
class Words(HashedSource):
    def has_learned(self) -> bool: ...
    def __init__(
        self, scene: Scene, extras: ExtrasCursor, size: int, params: dict[str, float]
    ) -> None: ...
