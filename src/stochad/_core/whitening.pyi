from typing_extensions import disjoint_base

from stochad._types import Floats

@disjoint_base
class Whitening:
    @property
    def columns(self) -> int: ...
    @property
    def rank(self) -> int: ...
    def __init__(
        self, centres: Floats, scales: Floats, offsets: Floats, basis: Floats, rank: int
    ) -> None: ...
