from stochad._types import Floats

class Whitening:
    @property
    def columns(self) -> int: ...
    @property
    def rank(self) -> int: ...
    def __init__(
        self, centres: Floats, scales: Floats, offsets: Floats, basis: Floats, rank: int
    ) -> None: ...
