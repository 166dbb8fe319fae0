"""The latest labelled rows, on which all of Auto's trees are grown."""

cimport cython
from libc.math cimport NAN
from libc.string cimport memcpy

from stochad._core.base.arrays cimport doubles, integers, load_doubles, load_integers

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices


@cython.final
cdef class Window:
    """A ring of at most `limit` labelled rows."""

    def __init__(self, width, limit):
        self.resize(width, limit)

    cdef int64_t oldest(self) noexcept nogil:
        return max(0, self.seen - self.capacity)

    cdef int add(
        self, const double* x, Py_ssize_t label, double value, double weight
    ) except -1 nogil:
        cdef Py_ssize_t slot = self.seen & (self.capacity - 1)
        if self.seen < self.capacity:
            self.cells.resize((slot + 1) * self.stride, NAN)
            self.labels.resize(slot + 1)
            self.values.resize(slot + 1)
        memcpy(&self.cells[slot * self.stride], x, self.width * sizeof(double))
        self.labels[slot] = <int32_t>label
        self.values[slot] = value
        if weight != 1 or not self.weights.empty():
            self.weights.resize(self.values.size(), 1)
            self.weights[slot] = weight
        self.seen += 1
        return 0

    def resize(self, Py_ssize_t width, limit):
        """Add columns of missing values. The limit may fall but not rise."""
        capacity = 1 << (max(1, limit).bit_length() - 1)
        if (padded_size(width), capacity) == (self.stride, self.capacity):
            self.width = width
            return
        kept = self.latest(min(self.seen, capacity)) if self.seen else None
        self.width = width
        self.stride = padded_size(width)
        self.capacity = capacity
        if kept:
            self.fill(*kept)

    def latest(self, count):
        slots = np.arange(self.seen - count, self.seen) & (self.capacity - 1)
        cells = doubles(self.cells).reshape(self.labels.size(), self.stride)
        return (
            cells[slots, :self.width],
            integers(self.labels)[slots],
            doubles(self.values)[slots],
            None if self.weights.empty() else doubles(self.weights)[slots],
        )

    def fill(self, rows, labels, values, weights):
        order = np.argsort(np.arange(self.seen - len(rows), self.seen) & (self.capacity - 1))
        cells = np.full((len(rows), self.stride), np.nan)
        cells[:, :rows.shape[1]] = rows[order]
        load_doubles(self.cells, cells)
        load_integers(self.labels, labels[order])
        load_doubles(self.values, values[order])
        if weights is not None:
            load_doubles(self.weights, weights[order])

    def state(self):
        parts = self.latest(self.labels.size())
        return {"seen": self.seen} | dict(zip(("rows", "labels", "values", "weights"), parts))

    def restore(self, state, classes):
        self.seen = whole_number("the saved count of rows", state["seen"], 0, 2**62)
        count = min(self.seen, self.capacity)
        self.fill(
            saved_array(state, "rows", count, self.width, finite=False),
            saved_indices(state, "labels", 0, classes, count),
            saved_between(state, "values", -1e302, 1e302, count),
            None if state["weights"] is None else saved_between(state, "weights", 0, 1e3, count),
        )
