"""The latest rows of a stream, on which trees are grown."""

from libc.math cimport NAN
from libc.string cimport memcpy

from stochad._core.arrays cimport doubles, integers, load_doubles, load_integers

import numpy as np

from stochad._checks import whole_number
from stochad._saved import saved_array, saved_between, saved_indices


cdef class Window:
    """A ring of at most `limit` labelled rows."""

    def __init__(self, width, limit):
        self.resize(width, limit)

    cdef int64_t oldest(self) noexcept nogil:
        return max(0, self.seen - self.capacity)

    cdef int add(self, const double* x, Py_ssize_t label, double value) except -1 nogil:
        cdef Py_ssize_t slot = self.seen & (self.capacity - 1)
        if self.seen < self.capacity:
            self.cells.resize((slot + 1) * self.stride, NAN)
            self.labels.resize(slot + 1)
            self.values.resize(slot + 1)
        memcpy(&self.cells[slot * self.stride], x, self.width * sizeof(double))
        self.labels[slot] = <int32_t>label
        self.values[slot] = value
        self.seen += 1
        return 0

    def resize(self, Py_ssize_t width, limit):
        """Add columns of gaps. The limit may fall but not rise."""
        capacity = 1 << (max(1, limit).bit_length() - 1)
        if (roomy(width), capacity) == (self.stride, self.capacity):
            self.width = width
            return
        kept = self.latest(min(self.seen, capacity)) if self.seen else None
        self.width, self.stride, self.capacity = width, roomy(width), capacity
        if kept:
            self.fill(*kept)

    def latest(self, count):
        slots = np.arange(self.seen - count, self.seen) & (self.capacity - 1)
        cells = doubles(self.cells).reshape(self.labels.size(), self.stride)
        return cells[slots, :self.width], integers(self.labels)[slots], doubles(self.values)[slots]

    def fill(self, rows, labels, values):
        order = np.argsort(np.arange(self.seen - len(rows), self.seen) & (self.capacity - 1))
        cells = np.full((len(rows), self.stride), np.nan)
        cells[:, :rows.shape[1]] = rows[order]
        load_doubles(self.cells, cells)
        load_integers(self.labels, labels[order])
        load_doubles(self.values, values[order])

    def state(self):
        rows, labels, values = self.latest(self.labels.size())
        return {"seen": self.seen, "rows": rows, "labels": labels, "values": values}

    def restore(self, state, classes):
        self.seen = whole_number("the saved count of rows", state["seen"], 0, 2**62)
        count = min(self.seen, self.capacity)
        self.fill(
            saved_array(state, "rows", count, self.width, finite=False),
            saved_indices(state, "labels", 0, classes, count),
            saved_between(state, "values", -1e302, 1e302, count),
        )
