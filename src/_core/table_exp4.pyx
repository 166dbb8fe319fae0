"""Exp4 and Exp4-IX over a table of advice."""

cimport cython
from libc.math cimport INFINITY, isfinite, log, sqrt
from libc.stdint cimport uint64_t

from stochad._core.draws cimport keyed_uniform, pick
from stochad._core.table cimport BLOCK, PADDING, Ahead, Passes, Table, choose_passes

import numpy as np

cdef double MOST_COST = 1e100  # keeps totals finite when a logged probability is all but 0


@cython.final
cdef class Exp4Kernel:
    """Plays rounds into a spare array and keeps it only if every round was sound."""

    cdef const Passes* passes
    cdef Py_ssize_t experts, actions
    cdef double fixed_eta, fixed_gamma  # each below 0 where it follows its schedule
    cdef bint implicit
    cdef double low, high, log_experts
    cdef uint64_t key
    cdef double[::1] current, spare     # estimated total losses, padded with infinity
    cdef double[::1] work
    cdef double least
    cdef readonly long long rounds
    cdef readonly long long draws       # since the last round

    def __init__(
        self, Py_ssize_t experts, Py_ssize_t actions, double eta, double gamma, bint implicit,
        loss_range, uint64_t key, int widest=8,
    ):
        totals = np.zeros((experts + PADDING - 1) // PADDING * PADDING)
        totals[experts:] = np.inf
        self.passes = choose_passes(widest)
        self.experts, self.actions = experts, actions
        self.fixed_eta, self.fixed_gamma, self.implicit = eta, gamma, implicit
        self.low, self.high = loss_range
        self.log_experts = log(experts)
        self.key = key
        self.current, self.spare = totals, totals.copy()
        self.work = np.zeros(min(len(totals), BLOCK))

    def weights(self):
        cdef double[::1] weights = np.empty(len(self.current))
        cdef double total = self.passes.weigh(
            &self.current[0], NULL, self.least, self.eta_at(self.rounds), &weights[0],
            self.experts, Ahead(),
        )
        return np.asarray(weights)[:self.experts] / total

    def totals(self):
        return np.array(self.current[:self.experts])

    def restore(self, totals, long long rounds, long long draws):
        np.asarray(self.current)[:self.experts] = totals
        self.least = totals.min()
        self.rounds, self.draws = rounds, draws

    def policy(self, advice, double[::1] out):
        """Fill `out` for one round of advice, and say whether the advice was sound."""
        return self.mix(
            Table(advice), 0, &self.current[0], self.least, self.eta_at(self.rounds), &out[0]
        )

    def draw(self, const double[::1] policy):
        self.draws += 1
        return pick(&policy[0], self.actions, keyed_uniform(self.key, self.rounds, self.draws - 1))

    def learn(self, advice, Py_ssize_t action, double loss, double probability):
        """Play one round, on advice that `policy` has found sound."""
        self.keep(1, self.charge(
            Table(advice), 0, action, self.estimate(loss, probability, self.eta_at(self.rounds)),
            &self.current[0],
        ))

    def play(self, advice, losses, double[:, ::1] policies, Py_ssize_t[::1] chosen,
             double[::1] probabilities, double[::1] paid, double[::1] expected):
        """Play every row and give -1, or give the first unsound row and change nothing."""
        cdef Table table = Table(advice), loss_table = Table(losses)
        cdef const double* before = &self.current[0]
        cdef const double* loss
        cdef double* policy
        cdef double least = self.least, eta, mean
        cdef Py_ssize_t row, action, unsound = -1
        cdef bint sound
        with nogil:
            for row in range(table.rounds):
                eta = self.eta_at(self.rounds + row)
                policy = &policies[row, 0]
                loss = loss_table.read(row, 0, 1)
                sound = self.mix(table, row, before, least, eta, policy)
                mean = 0
                for action in range(self.actions):
                    sound &= self.low <= loss[action] <= self.high
                    mean += policy[action] * loss[action]
                if not sound:
                    unsound = row
                    break
                action = pick(policy, self.actions, keyed_uniform(self.key, self.rounds + row, 0))
                chosen[row], probabilities[row] = action, policy[action]
                paid[row], expected[row] = loss[action], mean
                least = self.charge(
                    table, row, action, self.estimate(loss[action], policy[action], eta), before
                )
                before = &self.spare[0]
        if unsound < 0 and table.rounds:
            self.keep(table.rounds, least)
        return unsound

    cdef void keep(self, Py_ssize_t rounds, double least):
        self.current, self.spare = self.spare, self.current
        self.least = least
        self.rounds += rounds
        self.draws = 0

    cdef inline double eta_at(self, long long rounds) noexcept nogil:
        if self.fixed_eta >= 0:
            return self.fixed_eta
        return sqrt(self.log_experts / ((rounds + 1.0) * self.actions))

    cdef inline double gamma_at(self, double eta) noexcept nogil:
        if self.fixed_gamma >= 0:
            return self.fixed_gamma
        return eta / 2 if self.implicit else min(0.5, self.actions * eta / sqrt(2.0))

    cdef inline double estimate(self, double loss, double probability, double eta) noexcept nogil:
        if self.implicit:
            probability += self.gamma_at(eta)
        return min((loss - self.low) / (self.high - self.low) / probability, MOST_COST)

    cdef inline bint mix(
        self, Table table, Py_ssize_t row, const double* totals, double least, double eta,
        double* policy,
    ) except -1 nogil:
        cdef double* work = &self.work[0]
        cdef const double* advice
        cdef double total = 0, explored = 0 if self.implicit else self.gamma_at(eta)
        cdef Py_ssize_t first = 0, count, action
        cdef bint sound = True
        for action in range(self.actions):
            policy[action] = 0
        while first < self.experts:
            count = min(table.block, self.experts - first)
            self.passes.weigh(
                totals + first, NULL, least, eta, work, count, table.ahead(row, first)
            )
            advice = table.read(row, first, count)
            if table.view.ndim == 2:
                sound &= self.passes.mix_choices(advice, work, count, self.actions, policy)
            else:
                sound &= self.passes.mix_chances(advice, work, count, self.actions, policy)
            first += count
        for action in range(self.actions):
            total += policy[action]
        for action in range(self.actions):
            policy[action] = (1 - explored) * (policy[action] / total) + explored / self.actions
        return sound and isfinite(total)

    cdef inline double charge(
        self, Table table, Py_ssize_t row, Py_ssize_t action, double cost, const double* before
    ) except? -1 nogil:
        cdef double* after = &self.spare[0]
        cdef const double* advice
        cdef double least = INFINITY, found
        # Backwards, since the blocks that `mix` read last are still in the cache.
        cdef Py_ssize_t first = (self.experts - 1) // table.block * table.block, count
        while first >= 0:
            count = min(table.block, self.experts - first)
            advice = table.read(row, first, count)
            if table.view.ndim == 2:
                found = self.passes.charge_choices(
                    advice, action, cost, before + first, after + first, count
                )
            else:
                found = self.passes.charge_chances(
                    advice + action, self.actions, cost, before + first, after + first, count
                )
            least = min(least, found)
            first -= table.block
        return least
