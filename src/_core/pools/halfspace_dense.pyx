"""The dense engine for halfspaces, which tests every plane in every round."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport uint16_t
from libc.string cimport memcmp, memcpy, memset

from stochad._core.pools.halfspace_kernels cimport (
    CHARGE, LEAF, PLAY, TALLY, TEST, WEIGH, Kernels, Leaves, Pass, Shape,
)
from stochad._core.pools.halfspaces cimport HalfspacePool, allocate

import numpy as np


cdef extern from "base/parallel.hpp" nogil:
    void run_tasks(
        void (*work)(void*, Py_ssize_t) noexcept nogil, void* context, Py_ssize_t tasks,
        Py_ssize_t threads,
    )

# Weights start at 0 or above exp(-FLOOR), and are remade before they can fall by exp(-WINDOW).
# So none is ever subnormal, and what was rounded to 0 stays under exp(-70) of the best.
cdef double FLOOR = 370
cdef double WINDOW = 300
# The planes are cut into stripes, whose sums are added in order whichever thread made them.
cdef Py_ssize_t MOST_STRIPES = 64
cdef Py_ssize_t BLOCK_BYTES = 24_000  # fits the first-level cache
# Work is counted in doubles read. Starting a thread takes as long as about 200,000.
cdef Py_ssize_t THREAD_WORK = 1_000_000
cdef Py_ssize_t BURST_WORK = 500_000_000  # between checks for Ctrl-C
# Where each loss waits on a draw, a grid too large for the cache is tested on several rows at once.
cdef Py_ssize_t CACHE_WORK = 100_000
cdef Py_ssize_t MOST_AHEAD = 32


cdef struct Job:
    const Kernels* kernels
    Shape shape
    Pass kind
    Leaves leaves
    Py_ssize_t block, stripe  # leaves in a block, and in a stripe
    Py_ssize_t count          # rounds
    double* rounds
    double* factors
    Py_ssize_t room           # doubles that each stripe has in `sums`
    double* sums              # for each stripe: a pack for each class, then each round's masses


cdef void sweep_stripe(void* context, Py_ssize_t stripe) noexcept nogil:
    cdef const Job* job = <const Job*> context
    cdef Py_ssize_t classes = job.shape.classes, first = stripe * job.stripe
    cdef Py_ssize_t end = min(first + job.stripe, job.leaves.count)
    cdef Py_ssize_t entries = classes * (classes - 1) * job.shape.lanes
    cdef double* scratch = job.sums + stripe * job.room
    cdef double* masses = scratch + 4 * classes
    cdef Leaves block = job.leaves
    memset(masses, 0, job.count * classes * sizeof(double))
    while first < end:
        block.count = min(job.block, end - first)
        block.planes = job.leaves.planes + first * (job.shape.width + 1) * LEAF
        block.weights = job.leaves.weights + first * entries
        block.losses = job.leaves.losses + first * entries
        block.sides = job.leaves.sides + first
        job.kernels.sweep(
            job.shape, job.kind, block, job.rounds, job.factors, job.count, scratch, masses
        )
        first += block.count


cdef class DensePool(HalfspacePool):
    """Takes each cache-sized block of planes through as many rounds as are known."""

    cdef Job job
    cdef object table        # the losses as (leaves, pairs, lanes); inf where no plane is
    cdef Py_ssize_t entries  # in that table
    cdef Py_ssize_t stripes, most_rounds, threads, work
    cdef double spent        # eta times the most that any hypothesis has lost since the refresh
    cdef bint batched        # `play` has been called, so there is no need to look ahead
    cdef double* ahead       # the next rows in the grid's units, laid out as rounds
    cdef uint16_t* sides     # of the planes at each of those rows, then at one other
    cdef Py_ssize_t most_ahead, rows_ahead, cursor
    cdef bint tested_ahead

    def __init__(self, grid, double eta, Py_ssize_t threads=1, int widest=4):
        HalfspacePool.__init__(self, grid, eta, widest)
        cdef Job* job = &self.job
        cdef Py_ssize_t leaves = (self.planes + LEAF - 1) // LEAF, classes = self.outputs
        if leaves == 1 and classes > 2:
            self.shape.lanes = (self.planes + 3) // 4 * 4
        cdef Py_ssize_t leaf_work = (self.width + 1) * LEAF + 2 * self.pairs * self.shape.lanes
        self.entries = leaves * self.pairs * self.shape.lanes
        self.work = leaves * leaf_work + self.width + classes
        self.threads = threads
        self.most_rounds = max(1, min(1024, 2**15 // (self.width + 4 * classes)))
        job.kernels = self.kernels
        job.shape = self.shape
        job.block = max(1, BLOCK_BYTES // (8 * leaf_work))
        job.stripe = job.block * (leaves // (job.block * MOST_STRIPES) + 1)
        self.stripes = (leaves + job.stripe - 1) // job.stripe
        job.room = ((4 + self.most_rounds) * classes + 15) // 8 * 8
        job.sums = self.doubles(self.stripes * job.room)
        job.rounds = self.doubles(self.most_rounds * (self.width + classes))
        job.factors = self.doubles(self.most_rounds * classes)
        job.leaves.count = leaves
        job.leaves.planes = self.arranged(grid.planes, leaves)
        job.leaves.weights = self.doubles(self.entries)
        job.leaves.losses = self.doubles(self.entries + 1)
        if self.work > CACHE_WORK:
            self.most_ahead = min(MOST_AHEAD, self.most_rounds, BURST_WORK // self.work)
        self.ahead = self.doubles(self.most_ahead * (self.width + classes))
        self.sides = <uint16_t*> allocate(self.memory, (self.most_ahead + 1) * leaves, 2)
        job.leaves.sides = self.sides
        job.leaves.stride = leaves
        flat = np.asarray(<double[:self.entries + 1]> job.leaves.losses)
        self.table = flat[:self.entries].reshape(leaves, self.pairs, self.shape.lanes)
        self.table[leaves - 1:, :, self.planes - (leaves - 1) * LEAF:] = INFINITY

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*> allocate(self.memory, count, sizeof(double))

    cdef double* arranged(self, const double[:, ::1] planes, Py_ssize_t leaves) except NULL:
        cdef Py_ssize_t plane, column, rows = self.width + 1
        cdef double* arranged = self.doubles(leaves * rows * LEAF)
        cdef double* place
        with nogil:
            for plane in range(self.planes):
                place = arranged + plane // LEAF * rows * LEAF + plane % LEAF
                place[0] = planes[plane, self.width]
                for column in range(self.width):
                    place[(column + 1) * LEAF] = planes[plane, column]
        return arranged

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef Py_ssize_t row
        if self.replaying:
            return min(rows, 1 + BURST_WORK // self.work)
        if self.batched or min(rows, self.most_ahead) < 2:
            return rows
        # Another lane of a mix may have been ready for fewer rows, so these may be known already.
        self.to_units(X, self.job.rounds)
        row = self.place_of(self.job.rounds)
        if row < self.rows_ahead:
            return min(rows, self.rows_ahead - row)
        self.rows_ahead = min(rows, self.most_ahead)
        self.cursor = 0
        self.tested_ahead = False
        for row in range(self.rows_ahead):
            self.to_units(X + row * self.width, self.ahead + row * (self.width + self.outputs))
        return self.rows_ahead

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        self.refresh()
        self.to_units(x, self.job.rounds)
        if not self.has_sides(self.job.rounds):
            memcpy(self.seen, self.job.rounds, self.width * sizeof(double))
            self.find_sides()
        self.copy_constants(out)
        self.sweep(WEIGH, 1, out)
        return 0

    cdef Py_ssize_t place_of(self, const double* units) noexcept nogil:
        # Where these units next occur in `ahead`, or `rows_ahead`.
        cdef Py_ssize_t row, step = self.width + self.outputs
        for row in range(self.cursor, self.rows_ahead):
            if memcmp(units, self.ahead + row * step, self.width * sizeof(double)) == 0:
                return row
        return self.rows_ahead

    cdef void find_sides(self) noexcept nogil:
        # Points the job at the planes' sides at `seen`, which is also the job's first round.
        cdef Py_ssize_t step = self.width + self.outputs, leaves = self.job.leaves.count
        self.sides_known = True
        self.cursor = self.place_of(self.seen)
        if self.cursor == self.rows_ahead:
            self.job.leaves.sides = self.sides + self.most_ahead * leaves
            self.sweep(TEST, 1, NULL)
            return
        if not self.tested_ahead:
            memcpy(self.job.rounds, self.ahead, self.rows_ahead * step * sizeof(double))
            self.job.leaves.sides = self.sides
            self.sweep(TEST, self.rows_ahead, NULL)
            self.tested_ahead = True
        self.job.leaves.sides = self.sides + self.cursor * leaves

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        self.refresh()
        if self.stage(0, x, loss) == 0:
            return 0
        if self.stale:
            self.sweep(TALLY, 1, NULL)
        else:
            self.sweep(CHARGE if self.has_sides(self.job.rounds) else PLAY, 1, NULL)
        return 0

    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil:
        cdef Py_ssize_t row = 0, first
        self.batched = self.batched or out != NULL
        while row < rows:
            first = row
            if out == NULL:
                self.stale = True
            else:
                self.refresh()
            while row < min(rows, first + self.most_rounds) and (out == NULL or not self.stale):
                if out != NULL:
                    self.copy_constants(out + row * self.outputs)
                self.stage(row - first, X + row * self.width, losses + row * self.outputs)
                row += 1
            if out == NULL:
                self.sweep(TALLY, row - first, NULL)
            else:
                self.sweep(PLAY, row - first, out + first * self.outputs)
        return 0

    cdef double stage(self, Py_ssize_t place, const double* x, const double* loss) noexcept nogil:
        # Writes a round where `sweep` reads it. Returns its largest excess loss.
        cdef double* units = self.job.rounds + place * (self.width + self.outputs)
        cdef double* factors = self.job.factors + place * self.outputs
        cdef double most = self.book(loss, units + self.width)
        cdef Py_ssize_t output
        self.to_units(x, units)
        self.spent += self.eta * most
        self.stale = self.stale or self.spent > WINDOW
        if self.stale:
            for output in range(self.outputs):
                factors[output] = 1
        else:
            self.to_factors(units + self.width, factors)
        return most

    cdef void sweep(self, Pass kind, Py_ssize_t count, double* out) noexcept nogil:
        # `out`, if given, holds the constants' weights in each round and is left with the masses.
        cdef Py_ssize_t stripe, at, threads = min(self.threads, count * self.work // THREAD_WORK)
        cdef const double* masses
        self.job.kind = kind
        self.job.count = count
        run_tasks(sweep_stripe, &self.job, self.stripes, threads)
        if out != NULL:
            for stripe in range(self.stripes):
                masses = self.job.sums + stripe * self.job.room + 4 * self.outputs
                for at in range(count * self.outputs):
                    out[at] += masses[at]
            for at in range(count):
                self.normalise(out + at * self.outputs)

    cdef void refresh(self) noexcept nogil:
        # The best loss moves to `shared`, so the leaders' totals stay small and keep their digits.
        if not self.stale:
            return
        cdef Py_ssize_t at
        cdef double* losses = self.job.leaves.losses
        cdef double best = self.least_constant(), max_lag = self.max_lag(FLOOR)
        for at in range(self.entries):
            best = min(best, losses[at])
        for at in range(self.entries):
            losses[at] -= best
        for at in range(self.constants):
            self.constant_losses[at] -= best
        self.shared += best
        self.weigh_constants(0, max_lag)
        self.kernels.exponentiate(
            losses, self.job.leaves.weights, self.entries, 0, max_lag, self.eta
        )
        self.stale = False
        self.spent = 0

    cdef plane_losses(self):
        by_plane = np.array(self.table.transpose(0, 2, 1), order="C")
        return by_plane.reshape(-1, self.pairs)[:self.planes]

    def contenders(self):
        constants = np.asarray(<double[:self.constants]> self.constant_losses)
        return np.concatenate([constants, self.plane_losses().ravel()])

    def best_loss(self):
        return self.shared + float(self.table.min(initial=self.least_constant()))

    def state(self):
        self.refresh()
        pending = np.empty((0, self.width + self.outputs))
        return self.saved(self.plane_losses(), np.zeros(self.planes, np.int32), pending)

    def restore(self, state):
        losses, charged, pending = self.checked(state)
        leaves, lanes = np.divmod(np.arange(self.planes), LEAF)
        # All planes tally all pending rounds, and each starts afresh where its own losses end.
        cdef Py_ssize_t row = 0
        for end in np.unique(np.append(charged, len(pending))):
            self.tally(pending[row:end])
            row = end
            members = charged == end
            self.table[leaves[members], :, lanes[members]] = losses[members]

    cdef tally(self, const double[:, ::1] rounds):
        cdef Py_ssize_t count, row = 0
        while row < rounds.shape[0]:
            count = min(rounds.shape[0] - row, self.most_rounds, 1 + BURST_WORK // self.work)
            memcpy(self.job.rounds, &rounds[row, 0], count * rounds.shape[1] * sizeof(double))
            with nogil:
                self.sweep(TALLY, count, NULL)
            row += count
            PyErr_CheckSignals()
