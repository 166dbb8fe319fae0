from typing import final

from stochad._base.types import Indices
from stochad._core.auto.hashed import HashedModel
from stochad._core.base.extras import ExtrasCursor

@final
class WordModel(HashedModel):
    def __init__(
        self, cursor: ExtrasCursor, outputs: int, size: int, prior: float, params: dict[str, float]
    ) -> None: ...
    def describe(self) -> str: ...
    def saved_names(self) -> Indices: ...
