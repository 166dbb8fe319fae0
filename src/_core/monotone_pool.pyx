"""Nondecreasing functions as a stack of thresholds, one for each level of the range."""

from libc.math cimport INFINITY, ceil, exp2, fabs, log, log2

from stochad._core.cut_forest cimport CutForest
from stochad._core.decay cimport decay, set_decay
from stochad._core.target_loss cimport CUSTOM, SQUARED
from stochad._core.target_scale cimport TargetScale

import numpy as np

from stochad._saved import saved_between

cdef double ROUNDING = 1e-9


cdef class MonotonePool(CutForest):
    """Level k's thresholds say whether to predict at least k. They pay the loss's step there.

    Class 0 stands for "no" at every level, and class k for "yes" at level k. For a convex loss,
    the sum of the levels' chances of "yes" loses no more than the levels do together.

    With no `eta`, the rate follows V, the levels' mean sum of the variances of their losses. It
    stays just under min(1, sqrt(ln N / V)), which makes regret O(sqrt(V ln N) + ln N).
    """

    cdef TargetScale scale
    cdef Py_ssize_t levels
    cdef double[::1] steps
    cdef double[:, ::1] constant_tops  # by level, times `constants`: always no, always yes
    # The cost of the lowest level, less what rounding a function to the levels can cost.
    cdef double floor
    cdef bint adaptive
    cdef double variance
    cdef double[::1] chances           # of "yes" at each level, in the cell `surveyed`
    cdef Py_ssize_t surveyed           # -1 after a charge

    def __init__(self, eta, TargetScale scale not None, cuts, levels):
        self.scale, self.levels, self.adaptive = scale, levels, eta is None
        self.chances, self.surveyed, eta = np.empty(levels), -1, 1 if eta is None else eta
        self.steps, self.constant_tops = np.zeros(levels + 1), np.empty((levels, 2))
        starts = np.unique(np.array([0, len(cuts)], dtype=np.intp))
        pairs = [(0, level + 1) for level in range(levels)]
        features = np.zeros(len(starts) - 1, dtype=np.intp)
        CutForest.__init__(self, 1, levels + 1, eta, features, starts, cuts, pairs)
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

    cdef void survey(self, const double* x) noexcept nogil:
        cdef Py_ssize_t level, cell = self.locate(x)[0] if self.columns else 0
        cdef double yes, total
        if cell == self.surveyed:
            return
        for level in range(self.levels):
            yes = self.constant_tops[level, 1] * self.constants[level + 1]
            total = yes + self.constant_tops[level, 0] * self.constants[0]
            if self.columns:
                yes += self.passed(0, level, cell).forward
                total += self.tops[0, level, 0]
            self.chances[level] = min(yes / total, 1.0)
        self.surveyed = cell

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t level
        cdef double height = 0
        self.survey(x)
        for level in range(self.levels):
            height += self.chances[level]
        out[0] = self.scale.value_at(height / self.levels)
        return 0

    cdef int tune(self) except -1 nogil:
        # Powers of sqrt(2), since each change remakes every weight.
        cdef double excess = max(1.0, self.variance / log(self.cuts.shape[0] + 2.0))
        cdef double eta = exp2(-ceil(log2(excess)) / 2)
        if self.adaptive and eta != self.eta:
            self.eta = eta
            set_decay(&self.rate, eta, self.rate.cutoff)
            self.rebuild()
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t level
        cdef double lowest = self.scale.cost_at(0, loss[0]), below = lowest, above
        cdef double largest_step = self.scale.steepness / self.levels, chance, step
        for level in range(1, self.levels + 1):
            above = self.scale.cost_at(<double>level / self.levels, loss[0])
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
        if self.adaptive:
            self.survey(x)
            for level in range(self.levels):
                chance, step = self.chances[level], self.steps[level + 1]
                self.variance += chance * (1 - chance) * step * step / self.levels
        self.charge_trees(x, &self.steps[0])
        # A function rounded to the levels at random pays the chord between them, on average.
        self.floor += lowest - (
            (0.5 / self.levels) ** 2 if self.scale.loss.form == SQUARED else largest_step / 2
        )
        self.surveyed = -1
        return self.tune()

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
        own = {"floor": np.array(self.floor), "variance": np.array(self.variance)}
        return CutForest.state(self) | own

    def restore(self, state):
        self.floor = saved_between(state, "floor", -1e290, 1e290)
        self.variance, self.surveyed = saved_between(state, "variance", 0, 1e290), -1
        self.tune()
        CutForest.restore(self, state)
