"""What sure certificates rest on: the interface of a tally, and the one that keeps whole rows."""

from stochad._core.base.arrays cimport doubles, load_doubles

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between


cdef class Tally:
    def __init__(self, width, outputs, double mistake):
        self.mistake = mistake
        self.total.resize(1)
        self.grow(width, outputs)

    cdef int add(self, const double* x, const double* loss, double weight) except -1 nogil:
        cdef Py_ssize_t output
        cdef double least = loss[0]
        for output in range(self.outputs):
            least = min(least, loss[output])
        self.excess[0] = weight * max(self.mistake - least, 0)
        for output in range(self.outputs):
            self.excess[1 + output] = weight * (loss[output] - least)
        for output in range(1 + self.outputs):
            self.total[output] += self.excess[output]
        self.least += weight * least
        self.rounds += 1
        return self.record(x)

    cdef int record(self, const double* x) except -1 nogil:
        raise NotImplementedError

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        """Add columns, missing from every past row, and classes, wrong in every past round."""
        cdef double unseen = self.total[0]
        self.total.resize(outputs + 1, unseen)
        self.excess.resize(outputs + 1)
        self.width = width
        self.outputs = outputs

    def state(self):
        return {"rounds": self.rounds, "totals": np.r_[self.least, self.total]}

    def restore(self, state):
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.least, *total = saved_between(state, "totals", 0, 1e300, self.outputs + 2)
        self.total = total


cdef class Ledger(Tally):
    """Keeps rows and their excess losses until they are taken. While it is full it keeps none."""

    cdef vector[double] entries
    cdef Py_ssize_t capacity

    def __init__(self, width, outputs, mistake, Py_ssize_t capacity):
        super().__init__(width, outputs, mistake)
        self.capacity = capacity

    cdef int record(self, const double* x) except -1 nogil:
        cdef Py_ssize_t index
        if <Py_ssize_t>self.entries.size() // (self.width + self.outputs) < self.capacity:
            for index in range(self.width):
                self.entries.push_back(x[index])
            for index in range(self.outputs):
                self.entries.push_back(self.excess[1 + index])
        return 0

    def waiting(self):
        """A row for each round kept: its inputs, then its excess losses."""
        return doubles(self.entries).reshape(-1, self.width + self.outputs)

    def keep_only(self, rows):
        """Replace the rounds kept."""
        load_doubles(self.entries, rows)

    def grow(self, width, outputs):
        if not self.entries.empty() and (width, outputs) != (self.width, self.outputs):
            raise ValueError("a ledger's columns and classes are fixed")
        super().grow(width, outputs)

    def state(self):
        return super().state() | {"waiting": self.waiting()}

    def restore(self, state):
        super().restore(state)
        self.keep_only(saved_array(state, "waiting", None, self.width + self.outputs))
