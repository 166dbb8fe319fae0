"""The record of the latest rounds."""

cimport cython
from libc.string cimport memcpy

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_REPORTED
from stochad._base.saved import saved_array

ROWS = 1024
CELLS = 2**17  # so there are fewer rows of a wide table
cdef Py_ssize_t FIELDS = sizeof(Entry) // sizeof(double)


@cython.final
cdef class Journal:
    def __init__(self, width, Py_ssize_t history):
        self.history = history
        self.entries = History(np.empty((0, FIELDS)), 0, MOST_REPORTED)
        self.hold(np.empty((0, width)), np.empty((0, width + 1)), 0)

    def hold(self, latest, sample, seen):
        capacity = max(1, min(ROWS, CELLS // latest.shape[1], self.history))
        latest = latest[-capacity:]
        self.latest = History(latest, len(latest), capacity)
        self.sample = Reservoir(sample[:capacity], seen, capacity, 0)

    cdef int add(self, const double* x, Entry entry, int64_t rounds) except -1 nogil:
        cdef Py_ssize_t width = self.latest.width
        self.entries.reserve(1)
        self.latest.reserve(1)
        self.sample.reserve(1)
        memcpy(self.entries.add(), &entry, sizeof(Entry))
        memcpy(self.latest.add(), x, width * sizeof(double))
        cdef double* place = self.sample.add()
        if place != NULL:
            memcpy(place, x, width * sizeof(double))
            place[width] = rounds
        return 0

    def grow(self, Py_ssize_t width):
        places = [self.latest.width] * (width - self.latest.width)
        if places:
            latest = np.insert(self.latest.rows(), places, np.nan, axis=1)
            sample = np.insert(self.sample.rows(), places, np.nan, axis=1)
            self.hold(latest, sample, self.sample.seen)

    def state(self):
        rows = {"latest": self.latest.rows(), "sample": self.sample.rows()}
        return rows | {"entries": self.entries.rows(), "seen": self.sample.seen}

    def restore(self, state):
        width = self.latest.width
        entries = saved_array(state, "entries", None, FIELDS)
        self.entries = History(entries, len(entries), MOST_REPORTED)
        self.hold(
            saved_array(state, "latest", None, width, finite=False),
            saved_array(state, "sample", None, width + 1, finite=False),
            whole_number("the saved rows", state["seen"], 0, 2**62),
        )
