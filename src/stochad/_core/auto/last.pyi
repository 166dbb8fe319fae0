from typing import final

from stochad._core.auto.source import Scene, Source

@final
class Frequencies(Source):
    def __init__(self, scene: Scene) -> None: ...

@final
class LastLabel(Source):
    def __init__(self, scene: Scene) -> None: ...
