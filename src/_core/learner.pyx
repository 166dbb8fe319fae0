"""The round, and the loop over it. As written here, feedback is the whole loss vector."""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcmp, memcpy

from stochad._core.draws cimport keyed_uniform, pick
from stochad._core.lane cimport Feedback
from stochad._core.pool_lane cimport PoolLane

from time import perf_counter

import numpy as np

# `run` looks for Ctrl-C between blocks, which it sizes to take about this long.
cdef double BLOCK_SECONDS = 0.03
cdef Py_ssize_t FIRST_BLOCK = 4


cdef class Learner:
    """Draws from a lane and feeds it. The Python side checks all input.

    Callers hold `guard`, except for `draw_at` and `learn_at`. Those take it themselves, which
    saves a third of the time of a pair of step calls.
    """

    def __init__(self, uint64_t key):
        self.guard = Guard()
        self.key = key

    def attach(self, Lane lane not None, RowReader reader):
        """Play `lane`. Call this again after it grows."""
        if reader is not None and reader.width != lane.width:
            raise ValueError("the reader does not fit the lane")
        self.row.resize(lane.width)
        self.spare.resize(lane.width)
        self.shown.resize(lane.outputs)
        self.lesson.resize(lane.outputs)
        self.lane = lane
        self.reader = reader
        self.fresh = False

    cpdef bint read(self, x) except -1:
        """Take `x` as the row of the step calls, or return False if Python must read it."""
        if self.reader is None or self.rounds == 0 or not self.reader.read(x, self.spare.data()):
            return False
        if memcmp(self.spare.data(), self.row.data(), self.row.size() * sizeof(double)) != 0:
            self.row.swap(self.spare)
            self.fresh = False
        return True

    def set_row(self, const double[::1] row):
        if <size_t> row.shape[0] != self.row.size():
            raise ValueError("the row does not fit the lane")
        memcpy(self.row.data(), &row[0], self.row.size() * sizeof(double))
        self.fresh = False

    cdef int observe(self) except -1:
        if not self.fresh:
            self.lane.prepare(self.row.data(), 1)
            self.lane.distribution(self.row.data(), self.shown.data())
            self.fresh = True
        return 0

    def policy(self):
        self.observe()
        return self.shown

    def forecast(self):
        self.observe()
        cdef vector[double] probabilities = self.shown
        self.lane.forecast(probabilities.data())
        return probabilities

    cdef Py_ssize_t next_draw(self) except -1:
        self.observe()
        cdef double uniform = keyed_uniform(self.key, self.rounds, self.draws)
        self.draws += 1
        return pick(self.shown.data(), self.lane.outputs, uniform)

    def draw(self):
        """A fresh draw from the policy, and its probability."""
        cdef Py_ssize_t choice = self.next_draw()
        return choice, min(self.shown[choice], 1.0)

    def draw_at(self, x):
        """A fresh draw at `x`, or -1 if Python must read `x`."""
        self.guard.acquire()
        try:
            return self.next_draw() if self.read(x) else -1
        finally:
            self.guard.release()

    def learn_at(self, x, list given not None, Py_ssize_t label):
        """Play one round, or return False if Python must read `x` or grow the lane."""
        cdef Py_ssize_t output
        cdef Outcome outcome
        self.guard.acquire()
        try:
            if not self.read(x) or not label < len(given) == self.lane.outputs:
                return False
            for output in range(self.lane.outputs):
                self.lesson[output] = given[output]
            self.observe()
            self.fresh = False
            self.finish(self.row.data(), self.lesson.data(), label, self.shown.data(), &outcome)
            return True
        finally:
            self.guard.release()

    def learn(self, given, Py_ssize_t label):
        """Play one round at the row of the step calls."""
        cdef vector[double] values = given
        cdef Outcome outcome
        if values.size() != self.shown.size() or label >= self.lane.outputs:
            raise ValueError("the feedback does not fit the lane")
        self.observe()
        self.fresh = False
        self.finish(self.row.data(), values.data(), label, self.shown.data(), &outcome)

    cdef int judge(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        cdef Py_ssize_t output
        outcome.choice = pick(policy, self.lane.outputs, keyed_uniform(self.key, self.rounds, 0))
        outcome.loss = given[outcome.choice]
        outcome.expected_loss = 0
        for output in range(self.lane.outputs):
            outcome.expected_loss += policy[output] * given[output]
        return 0

    cdef int teach(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        cdef Feedback feedback = Feedback(given, label, -1, 0, 1)
        return self.lane.update(x, &feedback)

    cdef void count(self, double loss) noexcept nogil:
        self.loss += loss
        self.rounds += 1
        self.draws = 0

    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, Outcome* outcome,
    ) except -1 nogil:
        self.judge(given, policy, outcome)
        self.teach(x, given, label, policy, outcome)
        self.count(outcome.loss)
        return 0

    def _knows_losses_ahead(self):
        """Whether a lone pool may take a block of rounds before any of them is drawn."""
        return isinstance(self.lane, PoolLane)

    def run(self, const double[:, ::1] X, const double[:, ::1] given, const Py_ssize_t[::1] labels):
        """Play every row. Returns choices, policies, forecasts, losses and expected losses."""
        cdef Py_ssize_t total = X.shape[0], outputs = self.lane.outputs
        if (X.shape[1], given.shape[0], given.shape[1], labels.shape[0]) != (
            self.lane.width, total, outputs, total
        ):
            raise ValueError("the batch does not fit the lane")
        results = (
            np.empty(total, np.intp), np.empty((total, outputs)), np.empty((total, outputs)),
            np.empty(total), np.empty(total),
        )
        cdef Py_ssize_t[::1] choices = results[0]
        cdef double[:, ::1] policies = results[1], forecasts = results[2]
        cdef double[::1] losses = results[3], expected_losses = results[4]
        cdef PoolLane ahead = self.lane if self._knows_losses_ahead() else None
        cdef Py_ssize_t row, start = 0, stop, ready = 0, block = FIRST_BLOCK
        cdef Outcome outcome
        cdef double* policy
        cdef double began
        self.fresh = False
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
                    if ahead is None:
                        self.lane.distribution(&X[row, 0], policy)
                    memcpy(&forecasts[row, 0], policy, outputs * sizeof(double))
                    if ahead is None:
                        self.lane.forecast(&forecasts[row, 0])
                        self.finish(&X[row, 0], &given[row, 0], labels[row], policy, &outcome)
                    else:
                        self.judge(&given[row, 0], policy, &outcome)
                        self.count(outcome.loss)
                    choices[row] = outcome.choice
                    losses[row] = outcome.loss
                    expected_losses[row] = outcome.expected_loss
            block = max(1, block // 2) if perf_counter() - began > BLOCK_SECONDS else 2 * block
            start = stop
            PyErr_CheckSignals()
        return results
