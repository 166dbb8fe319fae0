from typing_extensions import disjoint_base

from stochad._core.pools.dual_tree import DualTree
from stochad._core.pools.halfspaces import HalfspacePool

@disjoint_base
class LazyLosses:
    def __init__(self, tree: DualTree, pool: HalfspacePool, window: int, patience: int) -> None: ...
