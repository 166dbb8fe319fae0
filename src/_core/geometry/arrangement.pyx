"""The cells into which rows cut the space of planes, for one to five features.

A plane is a vector v, and a row a = (u, 1) is above it if a.v > 0. So each row cuts the space of
planes in two, and each cell of those cuts is one dichotomy. The walk keeps a cell as a polytope
with a list of the rows that cross it, and splits it by one of them until none is left. With rows
in random order the lists shrink so fast that a cell costs constant time on average.

Rows that repeat or lie on a common plane need no special case. A row's side must hold with a tiny
margin that differs from row to row, which puts all cuts in general position and closes every cell
that only rounding had opened. The margin is relative to sum |a_j v_j|, as the side test's error is.
That sum is linear only within an orthant, so the walk takes one orthant at a time.
"""

from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.random cimport keyed_uniform
from stochad._core.base.signals cimport check_signals
from stochad._core.geometry.polytope cimport (
    Corner, Corner2, Corner3, Corner4, Corner5, Corner6, cut, height, rank_of,
)

import numpy as np

cdef enum:
    MAX_RANK = 6
    BLOCK = 64
    MAX_DEPTH = 1000  # random cuts reach about 100; this only keeps the C stack safe
    WORK_BETWEEN_SIGNALS = 10_000_000

cdef double MARGIN = 2.0**-44  # 500 roundings, where a corner gathers about 10
cdef double LEAST_MARGIN = 2.0**-300  # keeps products clear of underflow beside a far outlier

cdef struct Cell:
    Py_ssize_t corner_count
    double centre[MAX_RANK]
    uint32_t* crossing  # for each undecided row, 2 * row + (1 if it is above the centre)
    Py_ssize_t crossing_count
    uint64_t above      # the total weight of the rows decided above, modulo 2^64
    int64_t floor       # in a search, no plane in the cell misplaces less weight


cdef class Walk:
    """One thread's walk over the cells of `rows`, whose last column is the constant."""

    cdef const double[:, ::1] rows
    cdef const uint64_t[::1] weights
    cdef vector[double] sides  # for each row, two vectors whose product with v is > 0 below, above
    cdef vector[double] heights
    cdef void* scratch[MAX_DEPTH]
    cdef size_t scratch_size[MAX_DEPTH]
    cdef int64_t next_signal_check
    cdef readonly int64_t work

    # Listing: the first `levels` splits follow the bits of `path`.
    cdef int levels
    cdef uint64_t path
    cdef vector[double] planes
    cdef vector[uint64_t] sums

    # Searching: weights are signed, and positive for a row that belongs above.
    cdef bint searching
    cdef int64_t positive, negative, slack, budget
    cdef double best[MAX_RANK]
    cdef readonly int64_t least, proven

    def __cinit__(self, const double[:, ::1] rows, const uint64_t[::1] weights):
        if not (2 <= rows.shape[1] <= MAX_RANK and weights.shape[0] == rows.shape[0] < 2**31):
            raise ValueError("a walk needs 2 to 6 columns and one weight for each row")
        self.rows = rows
        self.weights = weights
        self.sides.resize(2 * rows.shape[0] * rows.shape[1])

    def __dealloc__(self):
        for depth in range(MAX_DEPTH):
            free(self.scratch[depth])

    def cells(self, int orthant, int levels, uint64_t path):
        """One part's planes, and for each the total weight of the rows above it.

        A dichotomy may come more than once, from either side, and so may the constant.
        """
        self.searching = False
        self.levels = min(levels, 63)
        self.path = path
        self.planes.clear()
        self.sums.clear()
        with nogil:
            self.enter(orthant)
        planes = np.empty((self.sums.size(), self.rows.shape[1]))
        sums = np.empty(self.sums.size(), np.uint64)
        cdef double[:, ::1] planes_view = planes
        cdef uint64_t[::1] sums_view = sums
        if not self.sums.empty():
            memcpy(&planes_view[0, 0], self.planes.data(), self.planes.size() * sizeof(double))
            memcpy(&sums_view[0], self.sums.data(), self.sums.size() * sizeof(uint64_t))
        return planes, sums

    def search(self, int64_t least, int64_t slack, int64_t budget):
        """A plane that misplaces less weight than `least`, if one is found, else None.

        Cells that cannot gain more than `slack` are skipped, and all once `work` passes `budget`.
        Afterwards `least` is the best so far, and no plane misplaces less than `proven`.
        """
        cdef Py_ssize_t row, rank = self.rows.shape[1]
        cdef int orthant
        self.searching = True
        self.levels = 0
        self.path = 0
        self.least = least
        self.proven = INT64_MAX
        self.slack = slack
        self.budget = budget
        self.positive = self.negative = 0
        with nogil:
            for row in range(self.rows.shape[0]):
                self.positive += max(<int64_t>self.weights[row], 0)
                self.negative -= min(<int64_t>self.weights[row], 0)
            for orthant in range(1 << (rank - 1)):
                self.enter(orthant)
        self.proven = min(self.proven, self.least)
        return np.array([self.best[row] for row in range(rank)]) if self.least < least else None

    cdef int enter(self, int orthant) except -1 nogil:
        cdef Py_ssize_t rank = self.rows.shape[1]
        if rank == 2:
            return start(self, <Corner2*>NULL, orthant)
        if rank == 3:
            return start(self, <Corner3*>NULL, orthant)
        if rank == 4:
            return start(self, <Corner4*>NULL, orthant)
        if rank == 5:
            return start(self, <Corner5*>NULL, orthant)
        return start(self, <Corner6*>NULL, orthant)


cdef inline void* reserve(Walk walk, int depth, size_t size) except NULL nogil:
    if depth >= MAX_DEPTH:
        with gil:
            raise MemoryError("the cells of these rows nest too deeply")
    if walk.scratch_size[depth] < size:
        free(walk.scratch[depth])
        walk.scratch[depth] = malloc(2 * size)
        walk.scratch_size[depth] = 2 * size if walk.scratch[depth] else 0
        if not walk.scratch[depth]:
            with gil:
                raise MemoryError
    return walk.scratch[depth]


cdef int start(Walk walk, Corner* corners, int orthant) except -1 nogil:
    # Walks the orthant where v_j < 0 for each bit j. The offset stays positive: -v splits alike.
    cdef int j, k, rank = rank_of(corners)
    cdef Py_ssize_t row, count = walk.rows.shape[0]
    cdef double margin, pad
    cdef double signs[MAX_RANK]
    cdef Cell cell
    corners = <Corner*>reserve(walk, 0, rank * sizeof(Corner) + count * sizeof(uint32_t))
    for j in range(rank):
        signs[j] = -1 if orthant >> j & 1 else 1
        corners[j].facets = ((1 << rank) - 1) ^ (1 << j)
        for k in range(rank):
            corners[j].at[k] = signs[j] if j == k else 0
    cell.crossing = <uint32_t*>(corners + rank)
    for row in range(count):
        cell.crossing[row] = 2 * row
        margin = MARGIN * (1 + keyed_uniform(0, 0, row))
        for j in range(rank):
            pad = margin * (fabs(walk.rows[row, j]) + walk.rows[row, rank - 1] + LEAST_MARGIN)
            walk.sides[2 * row * rank + j] = -walk.rows[row, j] - signs[j] * pad
            walk.sides[(2 * row + 1) * rank + j] = walk.rows[row, j] - signs[j] * pad
    cell.corner_count = rank
    cell.above = 0
    sift(walk, corners, &cell, cell.crossing, count)
    return visit(walk, corners, &cell, 0)


cdef int visit(Walk walk, Corner* corners, Cell* cell, int depth) except -1 nogil:
    cdef int rank = rank_of(corners)
    if walk.searching and (cell.floor >= walk.least - walk.slack or walk.work > walk.budget):
        walk.proven = min(walk.proven, cell.floor)
        return 0
    if cell.crossing_count == 0:
        if not walk.searching and (depth >= walk.levels or walk.path >> depth == 0):
            record(walk, cell, rank)
        return 0
    if walk.work > walk.next_signal_check:
        walk.next_signal_check = walk.work + WORK_BETWEEN_SIGNALS
        check_signals()

    cdef double walls[2 * MAX_RANK]
    cdef const double* sides = walls
    cdef uint64_t weight = 0
    cdef Py_ssize_t row, taken = 0
    # Rows in convex position would give one cell as many corners as there are rows.
    if cell.corner_count > 2 << rank and depth % 4:
        build_wall(corners, cell, depth, walls)
    else:
        if walk.searching and cell.crossing_count > 32:
            bring_central_row_first(walk, corners, cell)
        row = cell.crossing[0] >> 1
        taken = 1
        sides = &walk.sides[2 * row * rank]
        weight = walk.weights[row]

    cdef Py_ssize_t room = cell.corner_count + cell.corner_count * cell.corner_count // 4
    cdef Corner* parts = <Corner*>reserve(
        walk, depth + 1, 2 * (room * sizeof(Corner) + cell.crossing_count * sizeof(uint32_t))
    )
    if walk.heights.size() < <size_t>(3 * cell.corner_count):
        walk.heights.resize(6 * cell.corner_count)
    walk.work += 100 + 7 * cell.corner_count + room
    cdef Cell halves[2]
    cdef int side, turn
    for side in range(2):
        halves[side].corner_count = halves[side].floor = 0
        if depth < walk.levels and <int>(walk.path >> depth & 1) != side:
            continue
        halves[side].corner_count = cut(
            corners, cell.corner_count, sides + side * rank, parts + side * room,
            walk.heights.data(),
        )
        if halves[side].corner_count:
            halves[side].above = cell.above + side * weight
            halves[side].crossing = <uint32_t*>(parts + 2 * room) + side * cell.crossing_count
            sift(
                walk, parts + side * room, &halves[side],
                cell.crossing + taken, cell.crossing_count - taken,
            )
    for turn in range(2):
        side = turn ^ (halves[1].floor < halves[0].floor)
        if halves[side].corner_count:
            visit(walk, parts + side * room, &halves[side], depth + 1)
    return 0


cdef inline void sift(
    Walk walk, Corner* corners, Cell* cell, const uint32_t* entries, Py_ssize_t count
) noexcept nogil:
    # Decides the rows that do not cross `cell`, and lists the rest.
    cdef int j, rank = rank_of(corners)
    cdef Py_ssize_t i, k, crossing = 0, corner_count = cell.corner_count
    cdef Corner centre = corners[0]
    for k in range(1, corner_count):
        for j in range(rank):
            centre.at[j] += corners[k].at[j]
    for j in range(rank):
        cell.centre[j] = centre.at[j]

    walk.work += count * (corner_count + 2)
    cdef const double* sides = walk.sides.data()
    cdef uint64_t above = cell.above
    cdef uint32_t entry
    cdef Py_ssize_t size
    cdef Corner corner
    cdef double value
    cdef uint32_t block_entries[BLOCK]
    cdef double block[MAX_RANK][BLOCK]
    cdef double lowest[BLOCK]
    # Copying a block of rows to columns lets the middle loop vectorise: a search gains 1.4x.
    while count:
        size = min(count, BLOCK)
        for i in range(size):
            entry = entries[i] | 1
            entry -= height(&centre, sides + <size_t>entry * rank) <= 0
            block_entries[i] = entry
            lowest[i] = 1
            for j in range(rank):
                block[j][i] = sides[<size_t>entry * rank + j]
        for k in range(corner_count):
            corner = corners[k]
            for i in range(size):
                value = block[0][i] * corner.at[0]
                for j in range(1, rank):
                    value += block[j][i] * corner.at[j]
                lowest[i] = min(lowest[i], value)
        for i in range(size):
            entry = block_entries[i]
            cell.crossing[crossing] = entry
            crossing += lowest[i] <= 0
            above += walk.weights[entry >> 1] * (entry & (lowest[i] > 0))
        entries += size
        count -= size
    cell.above = above
    cell.crossing_count = crossing
    cell.floor = 0
    if walk.searching:
        appraise(walk, &centre, cell)


cdef inline void appraise(Walk walk, Corner* centre, Cell* cell) noexcept nogil:
    # Sets the cell's floor, and tries its centre, facing either way, as the best plane.
    cdef int64_t weight, highest = <int64_t>cell.above
    cdef int64_t lowest = highest, central = highest
    cdef Py_ssize_t i
    for i in range(cell.crossing_count):
        weight = <int64_t>walk.weights[cell.crossing[i] >> 1]
        highest += max(weight, 0)
        lowest += min(weight, 0)
        central += weight * (cell.crossing[i] & 1)
    cell.floor = min(walk.positive - highest, walk.negative + lowest)
    cdef int64_t wrong = min(walk.positive - central, walk.negative + central)
    if wrong >= walk.least:
        return
    for i in range(cell.crossing_count):
        if height(centre, &walk.sides[<size_t>cell.crossing[i] * rank_of(centre)]) <= 0:
            return
    walk.least = wrong
    for i in range(rank_of(centre)):
        walk.best[i] = centre.at[i] if wrong == walk.positive - central else -centre.at[i]


cdef void bring_central_row_first(Walk walk, Corner* corners, Cell* cell) noexcept nogil:
    # Of a few rows, the one with corners farthest on both sides leaves the roundest halves.
    cdef Py_ssize_t i, k, best = 0
    cdef double value, lowest, highest, reach = 0
    cdef const double* side
    for i in range(min(32, cell.crossing_count // 8)):
        side = &walk.sides[<size_t>cell.crossing[i] * rank_of(corners)]
        lowest = highest = 0
        for k in range(cell.corner_count):
            value = height(corners + k, side)
            lowest = min(lowest, value)
            highest = max(highest, value)
        if min(highest, -lowest) > reach:
            best = i
            reach = min(highest, -lowest)
    cell.crossing[0], cell.crossing[best] = cell.crossing[best], cell.crossing[0]


cdef void build_wall(Corner* corners, Cell* cell, int depth, double* sides) noexcept nogil:
    # A cut that belongs to no row: it fixes the ratio of two coordinates at a point near a corner.
    cdef int j, rank = rank_of(corners)
    cdef int first = <int>(rank * keyed_uniform(cell.above, depth, 0))
    cdef int second = (first + 1) % rank
    cdef Corner* near = corners + <int>(cell.corner_count * keyed_uniform(cell.above, depth, 1))
    for j in range(rank):
        sides[j] = 0
    sides[first] = near.at[second] + cell.centre[second] / cell.corner_count
    sides[second] = -near.at[first] - cell.centre[first] / cell.corner_count
    for j in range(rank):
        sides[rank + j] = -sides[j]


cdef inline int record(Walk walk, Cell* cell, int rank) except -1 nogil:
    for j in range(rank):
        walk.planes.push_back(cell.centre[j])
    walk.sums.push_back(cell.above)
    return 0
