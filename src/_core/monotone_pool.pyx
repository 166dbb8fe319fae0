"""Nondecreasing functions as a stack of thresholds, one for each level of the range."""

from libc.math cimport INFINITY, fabs

from stochad._core.cut_forest cimport CutForest
from stochad._core.decay cimport decay
from stochad._core.target_loss cimport CUSTOM
from stochad._core.target_scale cimport TargetScale

import numpy as np

from stochad._saved import saved_between

cdef double ROUNDING = 1e-9


cdef class MonotonePool(CutForest):
    """Level k's thresholds say whether to predict at least k. They pay the loss's step there.

    Class 0 stands for "no" at every level, and class k for "yes" at level k. For a convex loss,
    the sum of the levels' chances of "yes" loses no more than the levels do together.
    """

    cdef TargetScale scale
    cdef Py_ssize_t levels
    cdef double[::1] steps
    cdef double[:, ::1] constant_tops  # by level, times `constants`: always no, always yes
    # The cost of the lowest level, less what rounding a function to the levels can cost.
    cdef double floor

    def __init__(self, eta, TargetScale scale not None, cuts, levels):
        self.scale, self.levels = scale, levels
        self.steps, self.constant_tops = np.zeros(levels + 1), np.empty((levels, 2))
        starts = np.unique(np.array([0, len(cuts)], dtype=np.intp))
        pairs = [(0, level + 1) for level in range(levels)]
        CutForest.__init__(self, 1, levels + 1, eta, starts[:-1], starts, cuts, pairs)
        self.outputs = 1

    cdef void weigh_roots(self) noexcept nogil:
        cdef Py_ssize_t level
        cdef double least, cut_loss = INFINITY
        self.constants[:] = 1
        for level in range(self.levels):
            if self.columns:
                cut_loss = self.root_losses(0, level).forward
            least = min(cut_loss, self.totals[0], self.totals[level + 1])
            self.constant_tops[level, 0] = decay(&self.rate, self.totals[0] - least)
            self.constant_tops[level, 1] = decay(&self.rate, self.totals[level + 1] - least)
            if self.columns:
                self.tops[0, level, 0] = (
                    self.root_sums(0, level).forward * decay(&self.rate, cut_loss - least)
                )
                self.tops[0, level, 1] = 0

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t level
        cdef double yes, total, height = 0
        for level in range(self.levels):
            yes = self.constant_tops[level, 1] * self.constants[level + 1]
            total = yes + self.constant_tops[level, 0] * self.constants[0]
            if self.columns:
                yes += self.passed(0, level, cells[0]).forward
                total += self.tops[0, level, 0]
            height += yes / total
        out[0] = self.scale.value_at(height / self.levels)
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t level
        cdef double lowest = self.scale.cost(self.scale.low, loss[0]), below = lowest, above
        cdef double largest_step = self.scale.steepness / self.levels
        for level in range(1, self.levels + 1):
            above = self.scale.cost(self.scale.value_at(<double>level / self.levels), loss[0])
            self.steps[level] = (above - below) / largest_step
            if level > 1 and self.scale.loss.form == CUSTOM and (
                self.steps[level - 1] - self.steps[level]
                > ROUNDING * (1 + fabs(above) + self.resolution()) / largest_step
            ):
                with gil:
                    raise ValueError(
                        f"Monotone needs a loss that is convex in the prediction; for the target "
                        f"{loss[0]!r} this one is not"
                    )
            below = above
        self.charge_trees(x, &self.steps[0])
        self.floor += lowest - largest_step / 2
        return 0

    cdef double resolution(self) noexcept nogil:
        # Far from 0, the levels themselves are unevenly rounded.
        cdef double span = self.scale.high - self.scale.low
        return self.scale.steepness * fabs(self.scale.low) / span if span > 0 else 0

    def best_loss(self):
        """In the scale's units, a lower bound for nondecreasing functions that rise at the cuts."""
        cdef double total = 0, least
        cdef Py_ssize_t level
        for level in range(self.levels):
            least = min(self.totals[0], self.totals[level + 1])
            if self.columns:
                least = min(least, self.least_losses(0, level).forward)
            total += self.shared + least
        return self.floor + total * self.scale.steepness / self.levels

    def state(self):
        return CutForest.state(self) | {"floor": np.array(self.floor)}

    def restore(self, state):
        self.floor = saved_between(state, "floor", -1e290, 1e290)
        CutForest.restore(self, state)
