"""Exp4 and Exp4-IX over a table of advice."""

cimport cython
from libc.math cimport INFINITY, exp, isfinite, log, sqrt
from libc.stdint cimport uint64_t

from stochad._core.base.random cimport keyed_uniform, pick
from stochad._core.hedge.passes cimport BLOCK, PADDING, Ahead, Passes, choose_passes
from stochad._core.hedge.table cimport TableView

import numpy as np

cdef double MOST_COST = 1e100  # keeps totals finite when a logged probability is all but 0
cdef double MOST_FADING = 16   # the nats by which weights may shrink before they are remade


cdef struct Cache:
    # With a fixed rate and advice of actions, weights are multiplied and seldom remade from totals.
    double* weights
    double faded  # since they were; past MOST_FADING they are stale


@cython.final
cdef class Exp4Kernel:
    """Plays rounds into a spare array and keeps it only if every round was sound."""

    cdef const Passes* passes
    cdef Py_ssize_t experts, actions
    cdef double fixed_eta, fixed_gamma  # each below 0 where it follows its schedule
    cdef bint implicit
    cdef double low, high, log_experts
    cdef public uint64_t key
    cdef double[::1] current, spare     # estimated total losses, padded with infinity
    cdef double[::1] work
    cdef double[::1] cached, spare_cached
    cdef Cache cache                    # of `cached`
    cdef double least
    cdef readonly long long rounds
    cdef readonly long long draws       # since the last round

    def __init__(
        self, Py_ssize_t experts, Py_ssize_t actions, double eta, double gamma, bint implicit,
        loss_range, uint64_t key, int widest=8,
    ):
        totals = np.zeros((experts + PADDING - 1) // PADDING * PADDING)
        totals[experts:] = np.inf
        # With few experts, summing across a wide register takes longer than filling it saves.
        self.passes = choose_passes(widest if experts > 32 else min(widest, 4))
        self.experts = experts
        self.actions = actions
        self.fixed_eta = eta
        self.fixed_gamma = gamma
        self.implicit = implicit
        self.low, self.high = loss_range
        self.log_experts = log(experts)
        self.key = key
        self.current = totals
        self.spare = totals.copy()
        self.work = np.zeros(min(len(totals), BLOCK))
        self.cached, self.spare_cached = np.zeros((2, len(totals) if eta >= 0 else 1))
        self.cache = Cache(&self.cached[0], INFINITY)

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
        self.rounds = rounds
        self.draws = draws
        self.cache.faded = INFINITY

    def policy(self, advice, double[::1] out):
        """Fill `out` for one round of advice, and say whether the advice was sound."""
        return self.mix(
            TableView(advice, True), 0, &self.current[0], self.least, self.eta_at(self.rounds),
            &self.cache, &out[0],
        )

    def draw(self, const double[::1] policy):
        self.draws += 1
        return pick(&policy[0], self.actions, keyed_uniform(self.key, self.rounds, self.draws - 1))

    def learn(self, advice, Py_ssize_t action, double loss, double probability):
        """Play one round, on advice that `policy` has found sound."""
        cdef double cost = self.estimate(loss, probability, self.eta_at(self.rounds))
        cdef Cache cache = self.cache
        least = self.charge(TableView(advice, True), 0, action, cost, &self.current[0], &cache)
        self.keep(1, least, cache.faded)

    def play(self, advice, losses, double[:, ::1] policies, Py_ssize_t[::1] chosen,
             double[::1] probabilities, double[::1] paid, double[::1] expected):
        """Play every row and give -1, or give the first unsound row and change nothing."""
        cdef TableView table = TableView(advice, True), loss_table = TableView(losses)
        cdef const double* before = &self.current[0]
        cdef const double* loss
        cdef double* policy
        cdef double least = self.least, eta, mean
        cdef Py_ssize_t row, action, unsound = -1
        cdef bint sound
        cdef Cache cache = self.cache
        with nogil:
            for row in range(table.rounds):
                eta = self.eta_at(self.rounds + row)
                policy = &policies[row, 0]
                loss = loss_table.read(row, 0, 1)
                sound = self.mix(table, row, before, least, eta, &cache, policy)
                mean = 0
                for action in range(self.actions):
                    sound &= self.low <= loss[action] <= self.high
                    mean += policy[action] * loss[action]
                if not sound:
                    unsound = row
                    break
                action = pick(policy, self.actions, keyed_uniform(self.key, self.rounds + row, 0))
                chosen[row] = action
                probabilities[row] = policy[action]
                paid[row] = loss[action]
                expected[row] = mean
                least = self.charge(
                    table, row, action, self.estimate(loss[action], policy[action], eta), before,
                    &cache,
                )
                before = &self.spare[0]
        if unsound < 0 and table.rounds:
            self.keep(table.rounds, least, cache.faded)
        return unsound

    cdef void keep(self, Py_ssize_t rounds, double least, double faded):
        self.current, self.spare = self.spare, self.current
        self.cached, self.spare_cached = self.spare_cached, self.cached
        self.cache = Cache(&self.cached[0], faded)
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
        self, TableView table, Py_ssize_t row, const double* totals, double least, double eta,
        Cache* cache, double* policy,
    ) except -1 nogil:
        cdef bint caches = self.fixed_eta >= 0 and table.view.ndim == 2
        cdef double* work
        cdef const double* advice
        cdef double total = 0, explored = 0 if self.implicit else self.gamma_at(eta)
        cdef Py_ssize_t first = 0, count, action
        cdef bint sound = True
        for action in range(self.actions):
            policy[action] = 0
        while first < self.experts:
            count = min(table.block, self.experts - first)
            work = cache.weights + first if caches else &self.work[0]
            if not caches or cache.faded > MOST_FADING:
                self.passes.weigh(
                    totals + first, NULL, least, eta, work, count, table.ahead(row, first)
                )
            advice = table.read(row, first, count)
            if table.view.ndim == 2:
                sound &= self.passes.mix_choices(
                    advice, table.integers, work, count, self.actions, policy
                )
            else:
                sound &= self.passes.mix_chances(advice, work, count, self.actions, policy)
            first += count
        if caches and cache.faded > MOST_FADING:
            cache.faded = 0
        for action in range(self.actions):
            total += policy[action]
        cdef double scale = (1 - explored) / total, floor = explored / self.actions
        for action in range(self.actions):
            policy[action] = scale * policy[action] + floor
        return sound and isfinite(total)

    cdef inline double charge(
        self, TableView table, Py_ssize_t row, Py_ssize_t action, double cost, const double* before,
        Cache* cache,
    ) except? -1 nogil:
        cdef double* after = &self.spare[0]
        cdef const double* advice
        cdef double least = INFINITY, found, factor = 0
        cache.faded += self.fixed_eta * cost + MOST_FADING / 256
        if self.fixed_eta < 0 or table.view.ndim > 2:
            cache.faded = INFINITY
        elif cache.faded <= MOST_FADING:
            factor = exp(-self.fixed_eta * cost)
        # Backwards, since the blocks that `mix` read last are still in the cache.
        cdef Py_ssize_t first = (self.experts - 1) // table.block * table.block, count
        while first >= 0:
            count = min(table.block, self.experts - first)
            advice = table.read(row, first, count)
            if factor:
                found = self.passes.charge_and_shrink(
                    advice, table.integers, action, cost, factor, before + first, after + first,
                    cache.weights + first, &self.spare_cached[first], count,
                )
            elif table.view.ndim == 2:
                found = self.passes.charge_choices(
                    advice, table.integers, action, cost, before + first, after + first, count
                )
            else:
                found = self.passes.charge_chances(
                    advice + action, self.actions, cost, before + first, after + first, count
                )
            least = min(least, found)
            first -= table.block
        cache.weights = &self.spare_cached[0]
        return least
