import numpy as np
from numpy.typing import NDArray

from stochad._types import Floats

def nudged_planes(
    columns: Floats, names: NDArray[np.uint64], chosen_rows: list[int], count: int
) -> tuple[Floats, NDArray[np.uint64]] | None: ...
