"""Algorithm 2: one plane for each dichotomy of some rows.

Rows in general position take a quick method that checks its own answer: `_swept` in the plane and
`_nudged` from four dimensions. Other rows take `_walked` in a few dimensions, where it is the
quickest of all in three, and `_separated` in many.
"""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats
from stochad._core.geometry.arrangement import Walk
from stochad._core.geometry.general_position import (
    MAX_POINTS,
    join_lines,
    nudged_planes,
    turn_lines,
)
from stochad._core.geometry.planes import keep_new, normalise
from stochad._core.geometry.separation import Separator
from stochad.spaces.halfspaces.frame import (
    cuts_between,
    lifted,
    random_names,
    shuffle,
    spanning_columns,
    unit_rows,
    widened,
)

Part = TypeVar("Part")
Named: TypeAlias = tuple[Floats, NDArray[np.uint64]]  # planes, and a hash of each one's dichotomy

_MOST_WALKED = 4  # at five columns the walk takes 2.6 times as long as separation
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
        return 2 ** min(gaps, int(width * math.log2(math.e * gaps / width)) + 1) - 1
    total = 0
    term = 1
    for chosen in range(width):
        term = term * (gaps - chosen) // (chosen + 1)
        total += term
    return total


def enumerate_planes(units: Floats, threads: int) -> Floats:
    """A row (normal, offset) for each dichotomy of distinct `units` that is not constant."""
    count, width = units.shape
    columns = spanning_columns(units, width)
    rank = len(columns)
    if rank == 0:
        return np.empty((0, width + 1))
    if rank == 1:
        return widened(cuts_between(np.unique(units[:, columns])), columns, width)
    most = most_planes(count, rank)
    if rank == count - 1:
        # Every labelling is possible, and leaving out a column would only narrow the margins.
        return _gathered(_separated(units, most, threads), most, width)
    points = units[:, columns][shuffle(count)]
    planes = None
    if rank == 2:
        planes = _swept(points, threads)
    elif rank > 3:
        planes = _nudged(points, most, threads)
    if planes is None:
        method = _walked if rank <= _MOST_WALKED else _separated
        planes = _gathered(method(points, most, threads), most, rank)
    return widened(planes, columns, width)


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


def _nudged(points: Floats, most: int, threads: int) -> Floats | None:
    """The planes of points in general position, or None if they are not."""
    count, width = points.shape
    rows, basis = unit_rows(points)
    # The principal axes are as generic as the points, and put the widest directions first.
    axes = np.linalg.svd(rows, full_matrices=False)[2]
    columns = axes @ rows.T
    basis = axes @ basis
    names = random_names(count)
    starts = [
        (size, start)
        for size in range(width, -1, -1)
        for start in range(0, math.comb(count - 1, size), _PART_PLANES)
    ]

    def part(index: int) -> Named | None:
        size, start = starts[index]
        found = nudged_planes(columns, names, _nth_set(count, size, start), _PART_PLANES)
        return None if found is None else (_normalised(found[0] @ basis[: size + 1]), found[1])

    with closing(_in_order(part, len(starts), threads)) as parts:
        planes = _gathered(_distinct(iter(parts.__next__, None), names, most), most, width)
    # Each plane was checked against every row, so reaching the most possible proves it complete.
    return planes if len(planes) == most else None


def _nth_set(count: int, size: int, index: int) -> list[int]:
    """Row 0, then set number `index`, in dictionary order, of `size` of the other rows."""
    chosen = [0]
    for row in range(1, count):
        if len(chosen) > size:
            break
        with_row = math.comb(count - 1 - row, size - len(chosen))
        if index < with_row:
            chosen.append(row)
        else:
            index -= with_row
    return chosen


def _walked(points: Floats, most: int, threads: int) -> Iterator[Floats]:
    rows = lifted(points)
    names = random_names(len(points))
    orthants = 2 ** points.shape[1]
    levels = min(6, (most // (orthants * _PART_PLANES)).bit_length())

    def part(index: int) -> Named:
        orthant, path = divmod(index, 2**levels)
        planes, sums = Walk(rows, names).cells(orthant, levels, path)
        return _normalised(planes), sums

    with closing(_in_order(part, orthants << levels, threads if levels else 1)) as parts:
        yield from _distinct(parts, names, most)


def _separated(points: Floats, most: int, threads: int) -> Iterator[Floats]:
    rows, basis = unit_rows(points)
    levels = min(len(rows) - 1, (most // _PART_PLANES).bit_length())

    def part(path: int) -> Floats:
        return _normalised(Separator(rows).dichotomies(levels, path) @ basis)

    return _in_order(part, 2**levels, threads)


def _normalised(planes: Floats) -> Floats:
    normalise(planes)
    return planes


def _distinct(parts: Iterator[Named], names: NDArray[np.uint64], most: int) -> Iterator[Floats]:
    seen = np.zeros(2 ** (most * 3 // 2).bit_length(), np.uint64)
    total = int(names.sum())
    for planes, sums in parts:
        yield planes[: keep_new(planes, sums, total, seen)]


def _gathered(parts: Iterator[Floats], most: int, width: int) -> Floats:
    """The parts in one array, without holding them all twice."""
    planes = np.empty((most, width + 1))
    filled = 0
    for part in parts:
        planes[filled : filled + len(part)] = part
        filled += len(part)
    planes.resize((filled, width + 1), refcheck=False)
    return planes


def _in_order(job: Callable[[int], Part], count: int, threads: int) -> Generator[Part, None, None]:
    """`job(0)`, `job(1)` and so on. The threads end with the call, so a later fork is safe."""
    if min(threads, count) == 1:
        yield from map(job, range(count))
        return
    pool = ThreadPoolExecutor(min(threads, count))
    try:
        yield from pool.map(job, range(count))
    finally:
        pool.shutdown(cancel_futures=True)
