from collections.abc import Sequence
from typing import final

from stochad._core.auto.source import Scene
from stochad._core.auto.stack import Stack, _Roster

@final
class ClassStack(Stack):
    def make_room(self, outputs: int) -> None: ...
    def __init__(self, scene: Scene, roster: _Roster, simplest: _Roster) -> None: ...
    def leaders(self, columns: Sequence[str]) -> list[tuple[float, str]]: ...

@final
class TargetStack(Stack):
    def __init__(
        self, scene: Scene, roster: _Roster, may_sleep: bool, outlier: float | None = None
    ) -> None: ...
    def leaders(self, columns: Sequence[str]) -> list[tuple[float, str]]: ...
