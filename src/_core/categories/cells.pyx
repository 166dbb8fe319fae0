"""Cells: regret matching under full information, and Exp3-IX under bandit feedback."""

cimport cython
from libc.math cimport exp, log, sqrt

from stochad._core.base.arrays cimport doubles, load_doubles

import numpy as np

from stochad._base.saved import saved_between

cdef double BANDIT_RATE = 1.5  # times sqrt(ln options / (outputs * visits))
cdef double COST_MEMORY = 1000  # visits
cdef double LEAST_EXPLORATION = 0.01  # of the usual, so that an estimate stays bounded


cdef class Cells:
    """Regret matching+ (Tammelin, 2014): it plays in proportion to regrets that stop at 0.

    On any stretch that ends at its n-th visit, a cell's regret is at most sqrt((options - 1) n).
    An option owes nothing for its past, so a new best one is taken up within a few visits.
    """

    def __init__(self, Py_ssize_t options, Py_ssize_t outputs):
        self.options = options
        self.losses.resize(outputs)

    cdef int add(self) except -1 nogil:
        self.table.resize(self.table.size() + REGRETS + self.options)
        return 0

    cdef void policy(self, Py_ssize_t cell, double* out) noexcept nogil:
        cdef Py_ssize_t option
        cdef const double* regrets = self.row(cell) + REGRETS
        cdef double total = 0
        for option in range(self.options):
            total += regrets[option]
        if total > 0:
            for option in range(self.options):
                out[option] = regrets[option] / total

    cdef const double* estimate(
        self, Py_ssize_t cell, const double* policy, const Feedback* feedback, double share
    ) noexcept nogil:
        return feedback.loss

    cdef void charge(
        self, Py_ssize_t cell, const double* policy, const double* losses, double share
    ) noexcept nogil:
        cdef Py_ssize_t option
        cdef double* regrets = add_regrets(self, cell, policy, losses, share)
        for option in range(self.options):
            regrets[option] = max(regrets[option], 0.0)

    def grow(self, Py_ssize_t options, Py_ssize_t outputs):
        """Add options, with no regret to them so far."""
        if options > self.options:
            table = np.pad(self.state()["table"], [(0, 0), (0, options - self.options)])
            load_doubles(self.table, table)
        self.options = options
        self.losses.resize(outputs)

    def start_from(self, regrets):
        """Make a new cell for each row of `regrets`, in place of all that there are."""
        load_doubles(self.table, np.pad(regrets, [(0, 0), (REGRETS, 0)]))

    def regrets(self):
        """A row for each cell, and a column for each option."""
        return self.state()["table"][:, REGRETS:]

    def state(self):
        return {"table": doubles(self.table).reshape(-1, REGRETS + self.options)}

    def restore(self, state, cells):
        """`cells` is how many there must be."""
        table = saved_between(state, "table", -1e100, 1e100, cells, REGRETS + self.options)
        load_doubles(self.table, table)


cdef inline double* add_regrets(
    Cells self, Py_ssize_t cell, const double* policy, const double* losses, double share
) noexcept nogil:
    cdef Py_ssize_t option
    cdef double* regrets = self.row(cell) + REGRETS
    cdef double paid = 0
    for option in range(self.options):
        paid += policy[option] * losses[option]
    for option in range(self.options):
        regrets[option] += share * (paid - losses[option])
    self.row(cell)[VISITS] += share
    return regrets


@cython.final
cdef class BanditCells(Cells):
    """Exponential weights on loss estimates with implicit exploration (Neu, 2015)."""

    cdef inline double rate(self, Py_ssize_t cell) noexcept nogil:
        cdef double visits = max(self.row(cell)[VISITS], 0.0) + 1
        return BANDIT_RATE * sqrt(log(self.options + 1.0) / (self.losses.size() * visits))

    cdef void policy(self, Py_ssize_t cell, double* out) noexcept nogil:
        cdef Py_ssize_t option
        cdef const double* regrets = self.row(cell) + REGRETS
        cdef double rate = self.rate(cell), top = regrets[0], total = 0
        for option in range(self.options):
            top = max(top, regrets[option])
        for option in range(self.options):
            out[option] = exp(rate * (regrets[option] - top))
            total += out[option]
        for option in range(self.options):
            out[option] /= total

    cdef const double* estimate(
        self, Py_ssize_t cell, const double* policy, const Feedback* feedback, double share
    ) noexcept nogil:
        # Counted from the cell's usual cost, an estimate has less variance and less bias.
        cdef double* row = self.row(cell)
        cdef double surprise = feedback.cost - row[USUAL_COST]
        cdef double exploration = self.rate(cell) / 2
        if policy != NULL and policy[feedback.action] > feedback.probability:
            # The draw was not the cell's. In full, the term would swamp so small a probability,
            # and the cell would never learn that an action which is seldom tried is poor.
            exploration *= max(feedback.probability / policy[feedback.action], LEAST_EXPLORATION)
        self.losses.assign(self.losses.size(), 0.0)
        self.losses[feedback.action] = surprise / (feedback.probability + exploration)
        row[USUAL_COST] += share * surprise / min(max(row[VISITS], 0.0) + 2, COST_MEMORY)
        return self.losses.data()

    cdef void charge(
        self, Py_ssize_t cell, const double* policy, const double* losses, double share
    ) noexcept nogil:
        add_regrets(self, cell, policy, losses, share)
