from typing import Any

from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class TableView:
    def __init__(self, array: NDArray[Any], choices: bool = False) -> None: ...
