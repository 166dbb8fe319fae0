from typing import final

from stochad._core.window import Window

@final
class Splitter:
    def __init__(self, window: Window, regression: bool) -> None: ...
