from typing_extensions import disjoint_base

from stochad._base.types import Floats

@disjoint_base
class DualTree:
    def __init__(self, planes: Floats) -> None: ...
