from typing import final

from stochad._core.auto.hashed import HashedModel

@final
class AdditiveModel(HashedModel):
    def __init__(self, width: int, outputs: int, size: int, params: dict[str, float]) -> None: ...
