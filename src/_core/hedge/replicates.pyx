"""Many independent copies of Hedge, played side by side."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, log
from libcpp.vector cimport vector

from stochad._core.hedge.passes cimport PADDING, Ahead, Passes, choose_passes, log_ratio

import numpy as np

from stochad._core.hedge.hedge import LARGEST_LOSS

cdef double MOST_LOSS = LARGEST_LOSS


@cython.final
cdef class HedgeReplicates:
    """Many small Hedges in flat arrays, so that one pass makes the weights of all of them."""

    cdef const Passes* passes
    cdef Py_ssize_t replicates, experts
    cdef double fixed_eta, share
    cdef double[::1] prior
    cdef double[:, ::1] totals, current  # each replicate's losses and weights
    cdef double[::1] gaps
    cdef double[::1] leasts, masses      # what its weights were last made from, and their sum
    cdef double[::1] work
    cdef public long long rounds

    def __init__(self, Py_ssize_t replicates, double eta, prior, double share, int widest=8):
        self.passes = choose_passes(widest)
        self.replicates = replicates
        self.experts = len(prior)
        self.fixed_eta = eta
        self.share = share
        self.prior = prior
        self.totals, self.current = np.zeros((2, replicates, self.experts))
        self.gaps, self.leasts, self.masses = np.zeros((3, replicates))
        self.work = np.zeros(replicates * self.experts + PADDING)
        self.restore(np.asarray(self.totals), prior, 0)

    def arrays(self):
        """The totals, the weights and the gaps, not copied."""
        return np.asarray(self.totals), np.asarray(self.current), np.asarray(self.gaps)

    def restore(self, totals, weights, gaps):
        for array, values in zip(self.arrays(), (totals, weights, gaps)):
            array[:] = values
        if not self.share:
            self.weigh(&self.totals[0, 0])

    def etas(self):
        rates = np.array([self.rate(replicate) for replicate in range(self.replicates)])
        return np.where(rates == DBL_MAX, np.inf, rates)

    cdef inline double rate(self, Py_ssize_t replicate) noexcept nogil:
        if self.fixed_eta:
            return self.fixed_eta
        if self.gaps[replicate] == 0 or self.experts == 1:
            return DBL_MAX
        return min(log(self.experts) / self.gaps[replicate], DBL_MAX)

    cdef void weigh(self, const double* losses) noexcept nogil:
        # From the prior and these totals or, with `share`, from the weights and one round's losses.
        cdef Py_ssize_t replicate, expert, size = self.experts
        cdef const double* prior = &self.prior[0]
        cdef const double* row
        cdef const double* scale
        cdef double* work
        cdef double* weights
        cdef double least, eta, mass, kept
        for replicate in range(self.replicates):
            row = losses + replicate * size
            work = &self.work[replicate * size]
            least = INFINITY
            eta = self.rate(replicate)
            for expert in range(size):
                least = min(least, row[expert] if prior[expert] else INFINITY)
            for expert in range(size):
                work[expert] = eta * fabs(row[expert] - least)
            self.leasts[replicate] = least
        work = &self.work[0]
        self.passes.weigh(work, NULL, 0, 1, work, self.replicates * size, Ahead())
        for replicate in range(self.replicates):
            work = &self.work[replicate * size]
            weights = &self.current[replicate, 0]
            scale = weights if self.share else <double*>prior
            mass = 0
            for expert in range(size):
                work[expert] *= scale[expert]
                mass += work[expert]
            self.masses[replicate] = mass
            kept = (1 - self.share) / mass
            for expert in range(size):
                weights[expert] = kept * work[expert] + self.share * prior[expert]

    def update(self, const double[:, ::1] losses):
        """Each replicate's expected loss, or None and no change if a loss is unsound."""
        cdef Py_ssize_t replicate, expert, size = self.experts, unsound = 0
        if (losses.shape[0], losses.shape[1]) != (self.replicates, size):
            raise ValueError("the losses do not fit the replicates")
        result = np.empty(self.replicates)
        cdef double[::1] expected = result
        cdef const double* flat = &losses[0, 0]
        cdef const double* weights = &self.current[0, 0]
        cdef double* totals = &self.totals[0, 0]
        cdef double paid
        cdef vector[double] leasts, masses
        for expert in range(self.replicates * size):
            unsound += not fabs(flat[expert]) <= MOST_LOSS
        if unsound:
            return None
        for replicate in range(self.replicates):
            paid = 0
            for expert in range(replicate * size, (replicate + 1) * size):
                paid += weights[expert] * flat[expert]
                totals[expert] += flat[expert]
            expected[replicate] = paid
        if not self.fixed_eta:
            for replicate in range(self.replicates):
                leasts.push_back(0 if self.share else self.leasts[replicate])
                masses.push_back(2.0 ** 600 if self.share else self.masses[replicate])
        self.weigh(flat if self.share else totals)
        if not self.fixed_eta:
            for replicate in range(self.replicates):
                paid = expected[replicate] - (self.leasts[replicate] - leasts[replicate])
                paid += log_ratio(self.masses[replicate], masses[replicate]) / self.rate(replicate)
                self.gaps[replicate] += max(0.0, paid)
        if not self.fixed_eta and not self.share:
            self.weigh(totals)
        self.rounds += 1
        return result
