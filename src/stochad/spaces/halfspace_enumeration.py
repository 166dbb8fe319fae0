"""Algorithm 2: one plane for each dichotomy of some rows."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stochad._core.arrangement import Walk
from stochad._core.planes import keep_new, normalise
from stochad._core.separation import Separator
from stochad._core.sweep import MAX_POINTS, join_lines, turn_lines
from stochad._types import Floats, Indices
from stochad.spaces.halfspace_frame import (
    MAX_WALKED,
    lifted,
    random_names,
    shuffle,
    spanning_columns,
    unit_rows,
    widened,
)

Part = TypeVar("Part")
_PART_PLANES = 2**12
_PART_PIVOTS = 64
_MOST_COUNTED = 1000


def most_planes(rows: int, width: int) -> int:
    """The most ways in which a plane can split `rows` points into two sets, neither empty."""
    gaps = max(rows - 1, 0)
    if width >= gaps:
        return 2**gaps - 1
    if width > _MOST_COUNTED:
        # Sauer's bound, since the sum itself would take seconds.
        return 2 ** min(gaps, int(width * np.log2(np.e * gaps / width)) + 1) - 1
    total, term = 0, 1
    for chosen in range(width):
        term = term * (gaps - chosen) // (chosen + 1)
        total += term
    return total


def enumerate_planes(units: Floats, threads: int) -> Floats:
    """A row (normal, offset) for each dichotomy of `units` that is not constant."""
    count, width = units.shape
    columns = spanning_columns(units, MAX_WALKED)
    if columns is not None and len(columns) <= 1:
        return _cuts_of_a_line(units, columns)
    if columns is not None and len(columns) == 2 and count > 3:
        swept = _swept(units[:, columns], threads)
        if swept is not None:
            return widened(swept, columns, width)
    most = most_planes(count, width if columns is None else len(columns))
    units = units[shuffle(count)]
    if columns is None or (len(columns) < width and len(columns) == count - 1):
        # With few rows, leaving out a column would be a needless choice.
        parts = _separated_parts(units, most, threads)
    else:
        parts = _walked_parts(units, columns, most, threads)
    planes, filled = np.empty((most, width + 1)), 0
    with closing(parts):
        for part in parts:
            if filled + len(part) > len(planes):
                # Rows a hair's breadth from a common plane can have more dichotomies than it.
                planes.resize((2 * (filled + len(part)), width + 1), refcheck=False)
            planes[filled : filled + len(part)] = part
            filled += len(part)
    planes.resize((filled, width + 1), refcheck=False)
    return planes


def _cuts_of_a_line(units: Floats, columns: Indices) -> Floats:
    values = np.unique(units[:, columns])
    low, high = values[:-1], values[1:]
    middles = low / 2 + high / 2
    planes = np.zeros((len(low), units.shape[1] + 1))
    planes[:, columns] = 1
    planes[:, -1] = -np.where((low <= middles) & (middles < high), middles, low)
    return planes


def _swept(points: Floats, threads: int) -> Floats | None:
    """The planes of points in general position in the plane, or None if they are not."""
    count = len(points)
    if count > MAX_POINTS:
        return None
    points = np.ascontiguousarray(points[np.argsort(points[:, 1], kind="stable")])
    planes = np.empty((most_planes(count, 2), 3))
    edges = [*range(0, count, _PART_PIVOTS), count]

    def sweep(step: Callable[[Floats, int, int, Floats], Part]) -> Generator[Part, None, None]:
        return _in_order(
            lambda part: step(points, edges[part], edges[part + 1], planes), len(edges) - 1, threads
        )

    with closing(sweep(turn_lines)) as clear:
        if not all(clear):
            return None
    list(sweep(join_lines))
    return planes


def _walked_parts(
    units: Floats, columns: Indices, most: int, threads: int
) -> Generator[Floats, None, None]:
    rows, names = lifted(units[:, columns]), random_names(len(units))
    orthants = 2 ** len(columns)
    levels = min(6, (most // (orthants * _PART_PLANES)).bit_length())

    def cells(part: int) -> tuple[Floats, NDArray[np.uint64]]:
        orthant, path = divmod(part, 2**levels)
        planes, sums = Walk(rows, names).cells(orthant, levels, path)
        normalise(planes)
        return planes, sums

    seen, total = np.zeros(2 ** (most * 3 // 2).bit_length(), np.uint64), int(names.sum())
    for planes, sums in _in_order(cells, orthants << levels, threads if levels else 1):
        yield widened(planes[: keep_new(planes, sums, total, seen)], columns, units.shape[1])


def _separated_parts(units: Floats, most: int, threads: int) -> Generator[Floats, None, None]:
    rows, basis = unit_rows(units)
    levels = min(len(rows) - 1, (most // _PART_PLANES).bit_length())

    def dichotomies(path: int) -> Floats:
        planes = Separator(rows).dichotomies(levels, path) @ basis
        normalise(planes)
        return planes

    yield from _in_order(dichotomies, 2**levels, threads)


def _in_order(job: Callable[[int], Part], count: int, threads: int) -> Generator[Part, None, None]:
    """`job(0)`, `job(1)` and so on. The threads end with the call, so a later fork is safe."""
    if min(threads, count) == 1:
        yield from map(job, range(count))
        return
    pool = ThreadPoolExecutor(min(threads, count))
    try:
        pending: deque[Future[Part]] = deque(pool.submit(job, part) for part in range(count))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
