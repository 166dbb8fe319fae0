"""Follows a hypothesis that switches, with pools that start again at every scale of time."""

from cpython.object cimport PyObject
from libc.math cimport log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.history cimport History
from stochad._core.base.lane cimport Feedback, Lane
from stochad._core.base.pool cimport Pool

import numpy as np

from stochad._base.limits import SHORTEST_BLOCK
from stochad._base.saved import saved_between

cdef int64_t BEAT = SHORTEST_BLOCK // 2  # the rounds from the start of one block to the next's
cdef double BOLD = 0.5  # the largest rate for which ln(1 + z) >= z - z^2 holds of every round


cdef struct Level:
    PyObject* pool
    int64_t stale        # the round from which a block needs a new grid
    double careful_rate
    double careful, bold  # the wealth of its two bets on the block in play


cdef class TrackingMixer(Lane):
    """Level j plays blocks of SHORTEST_BLOCK * 2^j rounds, each with a pool that starts from 0.

    Its first block starts after half that many, so that no two levels start in one round. Each
    block has two bets that it will beat the mix, as in Prod (Cesa-Bianchi, Mansour and Stoltz,
    2007). The careful one gives the bound, and the bold one follows a plain change far sooner.
    A subclass sets `past`, and its `renew` calls `begin`.
    """

    lists_parts = True

    cdef public History past
    cdef readonly list pools  # by level; it owns what `levels` points to
    cdef vector[Level] levels
    cdef int64_t started      # the round of the last start
    cdef vector[double] advice, policy

    def __init__(self, width, outputs):
        super().__init__(width, outputs)
        self.pools = []
        self.policy.resize(outputs)

    def renew(self, level, stale):
        """Give this level a new pool. From round `stale` on, it needs a new grid too."""
        raise NotImplementedError

    def begin(self, size_t level, Pool pool not None, int64_t stale):
        if (pool.width, pool.outputs) != (self.width, self.outputs) or level > self.levels.size():
            raise ValueError("the pool does not fit the lane")
        if level == self.levels.size():
            self.advice.resize((level + 1) * self.outputs)
            self.levels.resize(level + 1)
            self.pools.append(pool)
        self.pools[level] = pool
        self.levels[level].pool = <PyObject*>pool
        self.levels[level].stale = stale

    cpdef settle(self):
        """Start the block that is due, so that a prediction alters no saved state."""
        cdef int64_t rounds = self.past.seen
        cdef size_t level = 0
        if rounds % BEAT or rounds == self.started:
            return
        while (rounds // BEAT >> level) % 2 == 0:
            level += 1
        cdef int64_t stale = self.levels[level].stale if level < self.levels.size() else 0
        if not (rounds < stale and (<Pool>self.levels[level].pool).restart()):
            self.renew(level, stale)
        cdef double length = 2 * BEAT << level
        self.levels.at(level).careful_rate = min(BOLD, sqrt(log(rounds + length) / length))
        self.levels[level].careful = 1
        self.levels[level].bold = 1
        self.started = rounds

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef size_t level
        self.settle()
        rows = min(rows, BEAT - self.past.seen % BEAT)
        for level in range(self.levels.size()):
            rows = (<Pool>self.levels[level].pool).prepare(X, rows)
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output, outputs = self.outputs
        cdef size_t level
        cdef double* advice
        cdef double stake, total = 0
        for output in range(outputs):
            out[output] = 0
        for level in range(self.levels.size()):
            advice = &self.advice[level * outputs]
            (<Pool>self.levels[level].pool).mass(x, advice)
            stake = stake_of(&self.levels[level])
            total += stake
            for output in range(outputs):
                out[output] += stake * advice[output]
        for output in range(outputs):
            out[output] = out[output] / total if total > 0 else 1.0 / outputs
        memcpy(self.policy.data(), out, outputs * sizeof(double))
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t output, outputs = self.outputs
        cdef size_t index
        cdef Level* level
        cdef double saved
        self.past.reserve(1)
        for index in range(self.levels.size()):
            level = &self.levels[index]
            saved = 0
            for output in range(outputs):
                saved += feedback.loss[output] * (
                    self.policy[output] - self.advice[index * outputs + output]
                )
            level.careful *= 1 + level.careful_rate * saved
            level.bold *= 1 + BOLD * saved
            if level.bold < 1e-250:  # doubles are slow near 0, and the bound does not need it
                level.bold = 0
            (<Pool>level.pool).charge(x, feedback.loss)
        memcpy(self.past.add(), x, self.width * sizeof(double))
        return 0

    def shares(self):
        """Each level's part of the policy."""
        cdef size_t level
        stakes = np.array([stake_of(&self.levels[level]) for level in range(self.levels.size())])
        return stakes / (stakes.sum() or 1)

    def bets(self):
        """A row for each level, for `restore_bets`."""
        cdef Level level
        rows = []
        for level in self.levels:
            rows.append((level.stale, level.careful_rate, level.careful, level.bold))
        return np.reshape(np.array(rows, float), (-1, 4))

    def restore_bets(self, state):
        """After `begin` for each level."""
        table = saved_between(state, "bets", 0, 2**62, self.levels.size(), 4)
        for level, (stale, rate, careful, bold) in enumerate(table.tolist()):
            self.levels[level].stale = int(stale)
            self.levels[level].careful_rate = min(rate, BOLD)
            self.levels[level].careful = careful
            self.levels[level].bold = bold
        self.started = self.past.seen


cdef inline double stake_of(const Level* level) noexcept nogil:
    return level.careful_rate * level.careful + BOLD * level.bold
