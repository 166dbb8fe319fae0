"""Each halfspace engine beside NumPy, for pytest-benchmark: `pytest benchmarks/test_kernels.py`."""

from functools import partial

import numpy as np
import pytest
from halfspace_streams import NumpyPool, chances, grid_of, stream

from stochad._core.pools.halfspace_dense import DensePool
from stochad._core.pools.halfspace_tree import TreePool

ENGINES = {
    "numpy": NumpyPool,
    "dense": DensePool,
    "dense-portable": partial(DensePool, widest=1),
    "tree": TreePool,
}


def test_the_baseline_is_right_after_remaking_its_weights():
    grid, (X, y) = grid_of(2**10), stream(1500, flip_at=500)
    truth = chances(DensePool(grid, 1.0), X, y)
    assert np.abs(NumpyPool(grid, 1.0, block=100).run(X, y) - truth).max() < 1e-9


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("experts", [2**14, 2**18])
def test_128_rounds_of_noise(benchmark, experts, engine):
    grid, (X, y) = grid_of(experts), stream(128, noise=0.5)
    pool = ENGINES[engine](grid, 0.02)
    assert np.abs(chances(pool, X, y) - chances(DensePool(grid, 0.02), X, y)).max() < 1e-9
    benchmark.group = f"{grid.size:,} halfplanes"
    benchmark.pedantic(chances, (pool, X, y), rounds=5)
