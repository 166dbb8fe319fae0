from typing import final

from stochad._core.auto.window import Window

@final
class Splitter:
    def __init__(self, window: Window, regression: bool, params: dict[str, float]) -> None: ...
