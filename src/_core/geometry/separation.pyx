"""Dichotomies in many dimensions, where a cell has too many corners to keep.

Rows have length 1 and are negated if they belong below. They are separable if some v has a.v >= 1
for each row a, and the shortest such v has the widest margin, 1 / |v|. The dual active-set method
of Goldfarb and Idnani (1983) finds it one row at a time, cannot cycle on degenerate rows, and when
it fails names a *core*: a few rows that no plane separates.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.signals cimport check_signals

import numpy as np

cdef enum:
    SCAN_BLOCK = 64
    WORK_BETWEEN_SIGNALS = 50_000_000

cdef enum Outcome:
    FAILED = -1
    INSEPARABLE
    SEPARATED
    UNFINISHED

cdef double MARGIN = 1e-12
cdef double ENOUGH = 0.5  # half the widest margin will do, and saves most of the steps

# The shortest v for the `count` active rows, which equal triangle^T basis; basis is orthonormal.
cdef struct Solution:
    Py_ssize_t count
    double* v
    double* multipliers
    double* basis
    double* triangle  # its column k starts at k * rank
    Py_ssize_t* active


cdef inline double dot(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t j
    for j in range(length // 2):
        even += a[2 * j] * b[2 * j]
        odd += a[2 * j + 1] * b[2 * j + 1]
    return even + odd + (a[length - 1] * b[length - 1] if length & 1 else 0)


cdef inline void add_multiple(
    double* a, double factor, const double* b, Py_ssize_t length
) noexcept nogil:
    for j in range(length):
        a[j] += factor * b[j]


cdef class Separator:
    """One thread's solver for `rows`, each of length 1."""

    cdef double[:, ::1] rows
    cdef double[::1] weights  # rows of weight 0 are ignored
    cdef Py_ssize_t rank, cursor
    cdef vector[double] numbers, residual, along, ratios, planes
    cdef vector[Py_ssize_t] indices, core
    cdef vector[Solution] solutions
    cdef int64_t budget, next_signal_check
    cdef readonly int64_t work

    def __cinit__(self, const double[:, ::1] rows):
        if rows.shape[0] == 0 or rows.shape[1] == 0:
            raise ValueError("there must be a row and a column")
        self.rows = np.array(rows)
        self.rank = rows.shape[1]
        self.residual.resize(self.rank)
        self.along.resize(self.rank)
        self.ratios.resize(self.rank)

    def dichotomies(self, int levels, uint64_t path):
        """A plane for each dichotomy with row 0 above and `path`'s bits for the next `levels` rows.

        A set bit puts its row below. The constant is left out.
        """
        self.weights = np.ones(self.rows.shape[0])
        self.budget = 2**62
        self.allocate(self.rows.shape[0] + 1)
        self.planes.clear()
        with nogil:
            self.extend(&self.solutions[0], 0, min(levels, 62) + 1, path << 1, True)
        planes = np.empty((self.planes.size() // self.rank, self.rank))
        cdef double[:, ::1] view = planes
        if not self.planes.empty():
            memcpy(&view[0, 0], self.planes.data(), self.planes.size() * sizeof(double))
        return planes

    def flip(self, Py_ssize_t row):
        """Move a row to the other side."""
        if not 0 <= row < self.rows.shape[0]:
            raise IndexError(row)
        self.negate(row)

    def pack(self, const double[::1] weights, double limit, int64_t budget):
        """Bound the weight that a plane must misplace, by sharing the weights among cores.

        Returns the bound; a plane that separates the rows with weight left, unless the bound
        reached `limit` or `work` passed `budget`; and the core with the fewest finite weights.
        """
        if weights.shape[0] != self.rows.shape[0]:
            raise ValueError("there must be one weight for each row")
        cdef double share, floor = 0
        cdef vector[Py_ssize_t] smallest, soft
        cdef Outcome outcome = INSEPARABLE
        cdef Py_ssize_t row
        self.weights = np.array(weights)
        self.budget = budget
        self.allocate(1)
        with nogil:
            while floor < limit:
                self.clear(&self.solutions[0])
                outcome = self.solve(&self.solutions[0], self.rows.shape[0], -1)
                if outcome != INSEPARABLE:
                    break
                share = INFINITY
                soft.clear()
                for row in self.core:
                    share = min(share, self.weights[row])
                    if self.weights[row] < INFINITY:
                        soft.push_back(row)
                for row in soft:
                    self.weights[row] -= share
                floor += share
                if smallest.empty() or soft.size() < smallest.size():
                    smallest.swap(soft)
        if outcome != SEPARATED:
            return floor, None, smallest
        return floor, np.array([self.solutions[0].v[j] for j in range(self.rank)]), smallest

    cdef int allocate(self, Py_ssize_t count) except -1:
        cdef Py_ssize_t rank = self.rank, size = 2 * self.rank * (self.rank + 1)
        self.numbers.resize(count * size)
        self.indices.resize(count * rank)
        self.solutions.resize(count)
        for index in range(count):
            self.solutions[index].v = &self.numbers[index * size]
            self.solutions[index].multipliers = self.solutions[index].v + rank
            self.solutions[index].basis = self.solutions[index].v + 2 * rank
            self.solutions[index].triangle = self.solutions[index].basis + rank * rank
            self.solutions[index].active = &self.indices[index * rank]
        self.clear(&self.solutions[0])
        return 0

    cdef void clear(self, Solution* solution) noexcept nogil:
        solution.count = 0
        for j in range(self.rank):
            solution.v[j] = 0

    cdef void negate(self, Py_ssize_t row) noexcept nogil:
        for j in range(self.rank):
            self.rows[row, j] = -self.rows[row, j]

    cdef int extend(
        self, Solution* known, Py_ssize_t row, int levels, uint64_t path, bint constant
    ) except -1 nogil:
        # `known` separates the rows before `row`. It serves for one side of this row, or neither.
        cdef Py_ssize_t rank = self.rank
        if row == self.rows.shape[0]:
            if not constant:
                self.planes.insert(self.planes.end(), known.v, known.v + rank)
            return 0
        cdef Solution* fresh = &self.solutions[row + 1]
        cdef int below
        for below in range(2):
            if row >= levels or <int>(path >> row & 1) == below:
                if dot(&self.rows[row, 0], known.v, rank) >= ENOUGH:
                    self.extend(known, row + 1, levels, path, constant and not below)
                else:
                    fresh.count = known.count
                    memcpy(fresh.v, known.v, (2 + known.count) * rank * sizeof(double))
                    memcpy(fresh.triangle, known.triangle, known.count * rank * sizeof(double))
                    memcpy(fresh.active, known.active, known.count * sizeof(Py_ssize_t))
                    if self.solve(fresh, row + 1, row) == SEPARATED:
                        self.extend(fresh, row + 1, levels, path, constant and not below)
            self.negate(row)
        return 0

    cdef Outcome solve(
        self, Solution* solution, Py_ssize_t count, Py_ssize_t row
    ) except FAILED nogil:
        # Satisfies the first `count` rows, starting with `row` unless it is -1.
        # Only rounding could make the steps go on, and then the rows are all but inseparable.
        for _ in range(1000 + 100 * self.rank):
            if self.work > self.budget:
                return UNFINISHED
            if self.work > self.next_signal_check:
                self.next_signal_check = self.work + WORK_BETWEEN_SIGNALS
                check_signals()
            if row < 0:
                row = self.find_violated(solution.v, count)
            if row < 0:
                return SEPARATED
            if not self.activate(solution, row):
                return INSEPARABLE
            row = -1
        self.core.assign(solution.active, solution.active + solution.count)
        return INSEPARABLE

    cdef Py_ssize_t find_violated(self, const double* v, Py_ssize_t count) noexcept nogil:
        # The worst row in the first block that has one, going round from where the last scan ended.
        cdef Py_ssize_t scanned = 0, worst = -1
        cdef double value, lowest = ENOUGH
        while scanned < count and (worst < 0 or scanned % SCAN_BLOCK):
            self.cursor = self.cursor + 1 if self.cursor + 1 < count else 0
            scanned += 1
            if self.weights[self.cursor] > 0:
                value = dot(&self.rows[self.cursor, 0], v, self.rank)
                if value < lowest:
                    worst = self.cursor
                    lowest = value
        self.work += scanned * (self.rank + 4)
        return worst

    cdef int activate(self, Solution* solution, Py_ssize_t row) except -1 nogil:
        # Moves v until a.v = 1, releasing rows that stop mattering. Else it sets `core`, and is 0.
        cdef Py_ssize_t k, blocking, count, rank = self.rank
        cdef const double* a = &self.rows[row, 0]
        cdef double* residual = self.residual.data()
        cdef double* ratios = self.ratios.data()
        cdef double squared, length, step, full, opposed, aligned, multiplier = 0
        while True:
            count = solution.count
            squared = self.decompose(solution, a)
            length = sqrt(squared)
            step = INFINITY
            blocking = -1
            opposed = 1
            aligned = 0
            for k in range(count):
                opposed -= min(ratios[k], 0)
                aligned += max(ratios[k], 0)
                if ratios[k] > 0 and solution.multipliers[k] < step * ratios[k]:
                    step = solution.multipliers[k] / ratios[k]
                    blocking = k
            if length + aligned < MARGIN * opposed:
                # The row and the active rows opposed to it have 0 in their convex hull.
                self.core.assign(1, row)
                for k in range(count):
                    if ratios[k] < 0:
                        self.core.push_back(solution.active[k])
                return 0
            full = (1 - dot(a, solution.v, rank)) / squared if squared else INFINITY
            if full <= step:
                step = full
                blocking = -1
            add_multiple(solution.v, step, residual, rank)
            add_multiple(solution.multipliers, -step, ratios, count)
            multiplier += step
            if not dot(solution.v, solution.v, rank) * MARGIN * MARGIN <= 1:
                self.core.assign(solution.active, solution.active + count)
                self.core.push_back(row)
                return 0
            if blocking < 0:
                break
            release(solution, blocking, rank)
        for k in range(rank):
            solution.basis[count * rank + k] = residual[k] / length
        memcpy(solution.triangle + count * rank, self.along.data(), count * sizeof(double))
        solution.triangle[count * rank + count] = length
        solution.multipliers[count] = multiplier
        solution.active[count] = row
        solution.count += 1
        return 1

    cdef double decompose(self, Solution* solution, const double* a) noexcept nogil:
        # Writes a as `ratios` of the active rows plus `residual`, whose squared length it returns.
        cdef Py_ssize_t k, rank = self.rank, count = solution.count
        cdef double* residual = self.residual.data()
        cdef double* along = self.along.data()
        cdef double* ratios = self.ratios.data()
        cdef double overlap, squared = 0
        for k in range(count):
            along[k] = dot(solution.basis + k * rank, a, rank)
        if count < rank:
            memcpy(residual, a, rank * sizeof(double))
            for k in range(count):
                add_multiple(residual, -along[k], solution.basis + k * rank, rank)
            squared = dot(residual, residual, rank)
            if squared < 0.1:
                # After cancellation, one pass leaves the residual short of orthogonal.
                for k in range(count):
                    overlap = dot(solution.basis + k * rank, residual, rank)
                    along[k] += overlap
                    add_multiple(residual, -overlap, solution.basis + k * rank, rank)
                squared = dot(residual, residual, rank)
        if squared < 1e-28:
            squared = 0
            for k in range(rank):
                residual[k] = 0
        memcpy(ratios, along, count * sizeof(double))
        for k in range(count - 1, -1, -1):
            ratios[k] /= solution.triangle[k * rank + k]
            add_multiple(ratios, -ratios[k], solution.triangle + k * rank, k)
        self.work += 100 + 6 * count * rank
        return squared


cdef void release(Solution* solution, Py_ssize_t index, Py_ssize_t rank) noexcept nogil:
    # Drops an active row, and rotates the triangle back into shape.
    cdef Py_ssize_t j, k
    cdef double* column
    cdef double cosine, sine, length
    solution.count -= 1
    for k in range(index, solution.count):
        column = solution.triangle + k * rank
        memcpy(column, column + rank, (k + 2) * sizeof(double))
        solution.multipliers[k] = solution.multipliers[k + 1]
        solution.active[k] = solution.active[k + 1]
    for k in range(index, solution.count):
        column = solution.triangle + k * rank
        length = sqrt(column[k] * column[k] + column[k + 1] * column[k + 1])
        cosine = column[k] / length
        sine = column[k + 1] / length
        for j in range(solution.count - k):
            rotate(column + j * rank + k, 1, cosine, sine)
        for j in range(rank):
            rotate(solution.basis + k * rank + j, rank, cosine, sine)


cdef inline void rotate(double* pair, Py_ssize_t stride, double cosine, double sine) noexcept nogil:
    pair[0], pair[stride] = (
        cosine * pair[0] + sine * pair[stride], cosine * pair[stride] - sine * pair[0]
    )
