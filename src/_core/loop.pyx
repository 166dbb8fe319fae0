"""The round, under each kind of feedback, and the loops over it."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from stochad._core.base.extras cimport Extra
from stochad._core.base.lane cimport PoolLane
from stochad._core.base.losses cimport RoundRandom, TargetLoss
from stochad._core.base.random cimport keyed_uniform, pick
from stochad._core.base.tally cimport Tally

from time import perf_counter

import numpy as np

# `run` looks for Ctrl-C between blocks, which it sizes to take about this long.
cdef double BLOCK_SECONDS = 0.03
cdef Py_ssize_t FIRST_BLOCK = 4
cdef uint64_t THINNING = 2 ** 63  # a draw that no prediction reaches


cdef class Loop:
    """Draws from a lane and feeds it. The Python side checks all input.

    Callers hold `lock`, except for `draw_at` and `learn_at`. Those take it themselves, which
    saves a third of the time of a pair of step calls.
    """

    def __init__(self, uint64_t key):
        self.lock = Lock()
        self.tallies = {}
        self.key = self.draw_key = key
        self.redundancy, self.watch = Redundancy(), LateWatch()
        self.extras = ExtrasCursor()
        self.row_findings = Findings(False, False)
        self.next_findings = Findings(False, False)

    def reseed(self, uint64_t key):
        """Draw from `key` from now on."""
        self.draw_key = key
        self.policy_is_cached = False
        if self.lane is not None:
            self.lane.reseed(key)

    def attach(self, Lane lane not None, RowReader reader):
        """Play `lane`. Call this again after it grows."""
        if reader is not None and reader.width != lane.width:
            raise ValueError("the reader does not fit the lane")
        self.row.resize(lane.width)
        self.next_row.resize(lane.width)
        self.cached_policy.resize(lane.outputs)
        self.loss_vector.resize(lane.outputs)
        self.weighted_losses.resize(lane.outputs)
        if self.draw_key != self.key:
            lane.reseed(self.draw_key)
        self.lane = lane
        self.reader = reader
        self.policy_is_cached = False

    def keep_tallies(self, dict tallies not None):
        """Add each round to these from now on. They must grow with the lane."""
        cdef Tally tally
        cdef vector[PyObject*] members
        for tally in tallies.values():
            if tally is None:
                raise ValueError("a tally is missing")
            members.push_back(<PyObject*>tally)
        self.tallies = dict(tallies)
        self.tally_members = members

    cpdef bint read(self, x, bint learning=False) except -1:
        """Take `x` as the row of the step calls, or return False if Python must read it."""
        cdef Findings findings = self.next_findings
        cdef Extras extras = findings.extras
        findings.restart(learning)
        if self.reader is None or self.rounds == 0:
            return False
        if not self.reader.read(x, self.next_row.data(), findings):
            return False
        if count := extras.entries.size():
            extras.close(1)
        if count != <size_t>self.extras.count() or (
            count and memcmp(extras.entries.data(), self.extras.entries(), count * sizeof(Extra))
        ):
            self.row_findings, self.next_findings = findings, self.row_findings
            self.extras.extras, self.extras.row = extras, 0
            self.policy_is_cached = False
        if self.cursor is not None:
            self.cursor.source, self.cursor.index = x, -1
            # A user's model may have changed since it was asked, but is scored on what it said.
            self.policy_is_cached &= learning
        if memcmp(self.next_row.data(), self.row.data(), self.row.size() * sizeof(double)) != 0:
            self.row.swap(self.next_row)
            self.policy_is_cached = False
        return True

    def set_row(self, const double[::1] row, Extras extras not None, Py_ssize_t index):
        """Row `index` of a batch. `run` and `predict_rows` read on in its extras from there."""
        if <size_t> row.shape[0] != self.row.size():
            raise ValueError("the row does not fit the lane")
        memcpy(self.row.data(), &row[0], self.row.size() * sizeof(double))
        self.extras.extras, self.extras.row = extras, index
        self.policy_is_cached = False

    def release_batch(self):
        """Let the user's table be freed."""
        self.extras.extras, self.policy_is_cached = Extras(), False
        if self.cursor is not None:
            self.cursor.source = None

    cdef int cache_policy(self) except -1:
        if not self.policy_is_cached:
            self.lane.prepare(self.row.data(), 1)
            self.lane.distribution(self.row.data(), self.cached_policy.data())
            self.policy_is_cached = True
        return 0

    def policy(self):
        self.cache_policy()
        return self.cached_policy

    def forecast(self):
        self.cache_policy()
        self.watch.predicted(self.row, self.extras, self.rounds)
        cdef vector[double] probabilities = self.cached_policy
        self.lane.forecast(probabilities.data())
        return probabilities

    cdef Py_ssize_t next_draw(self) except -1:
        self.cache_policy()
        self.watch.predicted(self.row, self.extras, self.rounds)
        return self.draw_from(self.cached_policy.data())

    cdef Py_ssize_t draw_from(self, const double* policy) noexcept nogil:
        cdef double uniform = keyed_uniform(self.draw_key, self.rounds, self.draws)
        self.draws += 1
        return pick(policy, self.lane.outputs, uniform)

    def draw(self):
        """A fresh draw from the policy, and its probability."""
        cdef Py_ssize_t choice = self.next_draw()
        return choice, min(self.cached_policy[choice], 1.0)

    def decide(self, bint fresh):
        """A `fresh` draw or the round's first, with all that the lanes will be scored on."""
        cdef int64_t draws = self.draws
        self.draws = draws if fresh else 0
        cdef Memo memo = Memo(self.rounds, self.next_draw(), self.forecast())
        self.draws = draws + fresh
        self.lane.exchange(memo)
        return memo

    def predict_rows(self, const double[:, ::1] X, bint drawing, Py_ssize_t block):
        """Each row's policy and forecast and, if `drawing`, a fresh draw. Nothing is learned.

        A pool that steps through a prepared block as it learns needs a `block` of 1.
        """
        cdef Py_ssize_t row = 0, stop, total = X.shape[0], outputs = self.lane.outputs
        if X.shape[1] != self.lane.width:
            raise ValueError("the rows do not fit the lane")
        results = np.zeros(total, np.intp), np.empty((total, outputs)), np.empty((total, outputs))
        cdef Py_ssize_t[::1] choices = results[0]
        cdef double[:, ::1] policies = results[1], forecasts = results[2]
        self.policy_is_cached = False
        while row < total:
            stop = row + self.lane.prepare(&X[row, 0], min(total - row, block))
            with nogil:
                while row < stop:
                    if self.cursor is not None:
                        self.cursor.index = row
                    self.lane.distribution(&X[row, 0], &policies[row, 0])
                    memcpy(&forecasts[row, 0], &policies[row, 0], outputs * sizeof(double))
                    self.lane.forecast(&forecasts[row, 0])
                    if drawing:
                        choices[row] = self.draw_from(&policies[row, 0])
                    row += 1
                    self.extras.row += 1
            PyErr_CheckSignals()
        return results

    def draw_at(self, x):
        """A fresh draw at `x`, or -1 if Python must read `x`."""
        self.lock.acquire()
        try:
            return self.next_draw() if self.read(x) else -1
        finally:
            self.lock.release()

    def learn_at(self, x, list given not None, Py_ssize_t label, double weight, Memo memo):
        """Play one round, or return False if Python must read `x` or grow the lane."""
        cdef Py_ssize_t output
        self.lock.acquire()
        try:
            if not self.read(x, True) or not label < len(given) == self.lane.outputs:
                return False
            for output in range(self.lane.outputs):
                self.loss_vector[output] = given[output]
            self.play_row(label, weight, memo)
            return True
        finally:
            self.lock.release()

    def learn(self, given, Py_ssize_t label, double weight=1, Memo memo=None):
        """Play one round at the row of the step calls."""
        if not label < len(given) == self.lane.outputs:
            raise ValueError("the feedback does not fit the lane")
        self.loss_vector = given
        self.play_row(label, weight, memo)

    cdef int play_row(self, Py_ssize_t label, double weight, Memo memo) except -1:
        cdef Outcome outcome
        if memo is None:
            self.watch.learning(self.row, self.extras, self.rounds)
        self.cache_policy()
        self.policy_is_cached = False
        return self.finish(
            self.row.data(), self.loss_vector.data(), label, self.cached_policy.data(), &outcome,
            weight, memo,
        )

    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        cdef Py_ssize_t output
        cdef double uniform = keyed_uniform(self.draw_key, self.rounds, 0)
        outcome.choice = pick(policy, self.lane.outputs, uniform)
        outcome.loss = given[outcome.choice]
        outcome.expected_loss = 0
        for output in range(self.lane.outputs):
            outcome.expected_loss += policy[output] * given[output]
        return 0

    cdef Py_ssize_t score_served(
        self, const double* given, Memo memo, Outcome* outcome
    ) except -1 nogil:
        cdef Py_ssize_t output, best = 0
        outcome.loss = given[memo.choice] if 0 <= memo.choice < self.lane.outputs else 1
        for output in range(self.lane.outputs):
            if given[output] < given[best]:
                best = output
        return best

    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        cdef Py_ssize_t output
        if share != 1:
            for output in range(self.lane.outputs):
                self.weighted_losses[output] = share * feedback.loss[output]
            feedback.loss = self.weighted_losses.data()
        return self.lane.update(x, feedback)

    cdef int count(self, double loss, double weight) except -1 nogil:
        if weight > self.unit:
            if self.units.empty() or weight >= 2 * self.units.back():
                self.units.push_back(self.rounds)
                self.units.push_back(weight)
            self.unit = weight
        self.weighted |= weight != 1
        self.loss += weight * loss if weight > 0 else 0
        self.weight += weight
        self.rounds += 1
        self.draws = 0
        return 0

    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, Outcome* outcome, double weight, Memo memo,
    ) except -1 nogil:
        cdef Feedback feedback = Feedback(given, label, -1, 0, 1, 0, 1, True)
        cdef Py_ssize_t seen
        cdef double share = 0
        if weight > 0:
            share = weight / max(self.unit, weight)
            feedback.weight = weight / ((self.weight + weight) / (self.rounds + 1))
        self.score(given, policy, outcome)
        if memo is not None:
            seen = self.score_served(given, memo, outcome)
            feedback.scored = max(label, 0) < <Py_ssize_t>memo.forecast.size()
            feedback.scored &= memo.rounds > 0 or self.rounds == 0
            feedback.redundancy = self.redundancy.observe(memo, seen, self.rounds)
            memo.place = 0
            self.lane.exchange(memo)
        self.update(x, &feedback, share, policy, outcome)
        self.tally(x, given, weight)
        return self.count(outcome.loss, weight)

    cdef int tally(self, const double* x, const double* given, double weight) except -1 nogil:
        cdef size_t index
        for index in range(self.tally_members.size()):
            (<Tally>self.tally_members[index]).add(x, given, weight)
        return 0

    def look_ahead(self, const double[:, ::1] X):
        """Show the lane the rows of the next step calls. Returns how many it is ready for."""
        if X.shape[0] == 0 or X.shape[1] != self.lane.width:
            raise ValueError("the rows do not fit the lane")
        self.policy_is_cached = False
        return self.lane.prepare(&X[0, 0], X.shape[0])

    def _knows_losses_ahead(self):
        """Whether a lone pool may take a block of rounds before any of them is drawn."""
        return isinstance(self.lane, PoolLane)

    def run(
        self, const double[:, ::1] X, const double[:, ::1] given, const Py_ssize_t[::1] labels,
        const double[::1] weights=None, Memo memo=None, const unsigned char[::1] unlabelled=None,
    ):
        """Play every row. Returns choices, policies, forecasts, losses and expected losses.

        If there is a cursor, it must be at the first of these rows. A `memo` is for a lone row.
        An `unlabelled` row is predicted and not learned, and its losses are NaN.
        """
        cdef Py_ssize_t total = X.shape[0], outputs = self.lane.outputs
        if (X.shape[1], given.shape[0], given.shape[1], labels.shape[0]) != (
            self.lane.width, total, outputs, total
        ) or (weights is not None and weights.shape[0] != total):
            raise ValueError("the batch does not fit the lane")
        if unlabelled is not None and unlabelled.shape[0] != total:
            raise ValueError("the batch does not fit the lane")
        results = (
            np.empty(total, np.intp), np.empty((total, outputs)), np.empty((total, outputs)),
            np.empty(total), np.empty(total),
        )
        cdef Py_ssize_t[::1] choices = results[0]
        cdef double[:, ::1] policies = results[1], forecasts = results[2]
        cdef double[::1] losses = results[3], expected_losses = results[4]
        cdef bint plain = weights is None and memo is None and unlabelled is None and self.unit <= 1
        cdef PoolLane ahead = self.lane if plain and self._knows_losses_ahead() else None
        cdef Py_ssize_t row, start = 0, stop, ready = 0, block = FIRST_BLOCK
        cdef Py_ssize_t first = 0 if self.cursor is None else self.cursor.index
        cdef Outcome outcome
        cdef double* policy
        cdef double began
        self.policy_is_cached = False
        while start < total:
            if start == ready:
                ready += self.lane.prepare(&X[start, 0], total - start)
                block = FIRST_BLOCK  # a new epoch's rounds may be far slower
            stop = min(ready, start + block)
            began = perf_counter()
            with nogil:
                if ahead is not None:
                    ahead.play(&X[start, 0], &given[start, 0], stop - start, &policies[start, 0])
                for row in range(start, stop):
                    policy = &policies[row, 0]
                    if self.cursor is not None:
                        self.cursor.index = first + row
                    if ahead is None:
                        self.lane.distribution(&X[row, 0], policy)
                    memcpy(&forecasts[row, 0], policy, outputs * sizeof(double))
                    if unlabelled is not None and unlabelled[row]:
                        self.lane.forecast(&forecasts[row, 0])
                        outcome = Outcome(self.draw_from(policy), NAN, NAN)
                    elif ahead is None:
                        self.lane.forecast(&forecasts[row, 0])
                        self.finish(
                            &X[row, 0], &given[row, 0], labels[row], policy, &outcome,
                            1 if weights is None else weights[row], memo,
                        )
                    else:
                        ahead.calibrate_played(&forecasts[row, 0], &given[row, 0], labels[row])
                        self.score(&given[row, 0], policy, &outcome)
                        self.tally(&X[row, 0], &given[row, 0], 1)
                        self.count(outcome.loss, 1)
                    choices[row] = outcome.choice
                    losses[row] = outcome.loss
                    expected_losses[row] = outcome.expected_loss
                    self.extras.row += 1
            block = max(1, block // 2) if perf_counter() - began > BLOCK_SECONDS else 2 * block
            start = stop
            PyErr_CheckSignals()
        return results


cdef class BanditLoop(Loop):
    """Shows its lane only the loss of the action that was tried."""

    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        feedback.loss = NULL
        feedback.label, feedback.action = -1, outcome.choice
        feedback.cost, feedback.probability = outcome.loss, min(policy[outcome.choice], 1.0)
        return self.lane.update(x, feedback)

    def _knows_losses_ahead(self):
        return False

    def learn_tried(self, Py_ssize_t action, double cost, double probability):
        """Play one round at the row of the step calls, for an action that anyone drew."""
        cdef Feedback feedback = Feedback(NULL, -1, action, cost, probability, 1, 1, True)
        if not 0 <= action < self.lane.outputs:
            raise ValueError("the action does not fit the lane")
        self.cache_policy()
        self.policy_is_cached = False
        feedback.scored = fabs(self.cached_policy[action] - probability) < 1e-12
        self.lane.update(self.row.data(), &feedback)
        self.count(cost, 1)


cdef class RegressionLoop(Loop):
    """Plays the lane's prediction, held to [`low`, `high`]. Losses are in the user's units."""

    cdef TargetLoss measure
    cdef readonly double low, high
    cdef readonly RoundRandom random

    def __init__(self, uint64_t key, TargetLoss loss not None, double low, double high):
        super().__init__(key)
        self.measure, self.low, self.high = loss, low, high
        self.random = RoundRandom(key)

    def reseed(self, uint64_t key):
        super().reseed(key)
        self.random.key = key

    def predict(self):
        self.cache_policy()
        self.watch.predicted(self.row, self.extras, self.rounds)
        return min(max(self.cached_policy[0], self.low), self.high)

    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        outcome.choice = 0
        outcome.loss = self.measure.value(min(max(policy[0], self.low), self.high), given[0])
        outcome.expected_loss = outcome.loss
        return 0

    cdef Py_ssize_t score_served(
        self, const double* given, Memo memo, Outcome* outcome
    ) except -1 nogil:
        cdef double served = min(max(memo.forecast.at(0), self.low), self.high)
        outcome.loss = self.measure.value(served, given[0])
        return given[0] > served

    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        # Trees and covers take no weights, so a row is learned with a chance in their proportion.
        if share < 1 and keyed_uniform(self.key, self.rounds, THINNING) >= share:
            return 0
        return self.lane.update(x, feedback)

    cdef int count(self, double loss, double weight) except -1 nogil:
        Loop.count(self, loss, weight)
        self.random.round = self.rounds
        return 0

    def _knows_losses_ahead(self):
        # A user's loss or function may raise at any round, and each round has its own draw.
        return False
