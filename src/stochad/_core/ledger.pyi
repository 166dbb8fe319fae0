from typing_extensions import disjoint_base

from stochad._core.dual_tree import DualTree

@disjoint_base
class Ledger:
    def __init__(
        self, tree: DualTree, classes: int, window: int, patience: int, vectorised: bool
    ) -> None: ...
