"""Rehearses a delay: rows are served some way ahead of those that are learned."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from stochad._core.base.extras cimport Extras
from stochad._core.base.lane cimport Memo
from stochad._core.loop cimport Loop, Outcome

import numpy as np

cdef enum:
    TURN = 64  # rows between looks for Ctrl-C, when other threads also get their turn


@cython.final
cdef class Backlog:
    """Holds the memos of the rows that are served and not yet learned, across batches."""

    cdef readonly Py_ssize_t delay
    cdef int64_t served, learned
    cdef list memos  # a ring: row t has place t % (delay + 1)

    # The batch that is being served. It may have columns that the lane has not learned yet.
    cdef const double[:, ::1] table
    cdef Extras extras
    cdef object given
    cdef Py_ssize_t row
    cdef Py_ssize_t[::1] choices
    cdef double[:, ::1] policies, forecasts

    def __init__(self, Py_ssize_t delay):
        self.delay = delay
        self.memos = []
        self.table = np.empty((0, 0))

    @property
    def due(self):
        """How many rows are to be learned while the rest of the batch is served."""
        return max(0, self.served + self.table.shape[0] - self.row - self.learned - self.delay)

    def begin(self, const double[:, ::1] table, Extras extras not None, given, Py_ssize_t outputs):
        """Serve this batch from now on. Returns the choices, policies and forecasts to come."""
        rows = table.shape[0]
        results = np.full(rows, -1, np.intp), np.zeros((rows, outputs)), np.zeros((rows, outputs))
        self.choices, self.policies, self.forecasts = results
        self.table = table
        self.extras = extras
        self.given = given
        self.row = 0
        return results

    cpdef catch_up(self, Loop loop):
        """Serve the rows that come before the next label."""
        while self.row < self.table.shape[0] and self.served - self.learned <= self.delay:
            self.serve(loop)
            self.served += 1
            self.row += 1
            if self.row % TURN == 0:
                with nogil:
                    pass
                PyErr_CheckSignals()

    cdef int serve(self, Loop loop) except -1:
        cdef Py_ssize_t place = self.served % (self.delay + 1), outputs
        if place == len(self.memos):
            self.memos.append(Memo(0, -1, (), ()))
        cdef Memo memo = self.memos[place]
        if loop.lane is None:  # no class is known
            return memo.begin(loop.rounds, -1, 0, NULL, NULL)
        outputs = loop.lane.outputs
        if self.table.shape[1] < loop.lane.width or self.policies.shape[1] < outputs:
            raise ValueError("the batch does not fit the lane")
        cdef double* policy = &self.policies[self.row, 0]
        cdef double* forecast = &self.forecasts[self.row, 0]
        loop.point_at(self.extras, self.given, self.row)
        loop.lane.prepare(&self.table[self.row, 0], 1)
        loop.answer(&self.table[self.row, 0], policy, forecast)
        self.choices[self.row] = loop.draw_from(policy)
        return loop.write(memo, self.choices[self.row], policy, forecast)

    def learn(
        self, Loop loop not None, const double[:, ::1] X, Extras extras not None, source,
        Py_ssize_t first, const double[:, ::1] given, const Py_ssize_t[::1] labels,
        const double[::1] weights, const unsigned char[::1] unlabelled,
    ):
        """Learn the next rows, which are those from `first` on of an earlier batch or this one."""
        cdef Py_ssize_t row
        cdef Outcome outcome
        cdef Memo memo
        loop.check_batch(X, given, labels, weights, unlabelled)
        cdef double[::1] policy = np.empty(loop.lane.outputs)
        cdef double[::1] forecast = np.empty(loop.lane.outputs)
        for row in range(X.shape[0]):
            self.catch_up(loop)
            if self.learned == self.served:
                raise ValueError("the row has not been served")
            memo = self.memos[self.learned % (self.delay + 1)]
            if unlabelled is None or not unlabelled[row]:
                loop.point_at(extras, source, first + row)
                loop.lane.prepare(&X[row, 0], 1)
                loop.evaluate(&X[row, 0], &policy[0])
                memcpy(&forecast[0], &policy[0], policy.shape[0] * sizeof(double))
                if memo.rounds == loop.rounds:
                    loop.lane.forecast(&forecast[0])
                loop.finish(
                    &X[row, 0], &given[row, 0], labels[row], &policy[0], &forecast[0], &outcome,
                    1 if weights is None else weights[row], memo,
                )
            self.learned += 1
            PyErr_CheckSignals()
