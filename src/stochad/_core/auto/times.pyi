from typing import final

from stochad._core.base.lane import Lane

TITLES: tuple[str, ...]

@final
class TimePartsLane(Lane):
    @property
    def inner(self) -> Lane: ...
    def effect_of_words(self) -> float: ...
    def __init__(self, inner: Lane) -> None: ...
