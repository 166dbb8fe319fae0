from typing import Any

from numpy.typing import NDArray

class Table:
    def __init__(self, array: NDArray[Any]) -> None: ...
