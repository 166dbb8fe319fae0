"""Sums of the losses along each column, which bound the loss of every stump from below.

A column is cut into stretches, and each fills a bucket that knows its least and greatest value. A
full bucket is closed for good, and its stretch is split. docs/theory.md has the proof.
"""

cimport cython
from libc.math cimport INFINITY, nextafter, sqrt
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport doubles, integers, load_doubles, load_integers
from stochad._core.base.cells cimport is_number
from stochad._core.base.prefetch cimport prefetch
from stochad._core.base.tally cimport Tally

import numpy as np

from stochad._base.saved import saved_array, saved_indices

# A bucket's fields. Its sums are of each round's losses above their least.
cdef enum:
    LOW
    HIGH
    ROWS
    SUMS  # first for any class still to come, then for each class

cdef enum:
    GROUP = 32  # of columns

cdef double FINEST = 256
cdef double CELLS = 2 ** 18       # resolution by columns by fields
cdef size_t MOST_CELLS = 2 ** 23  # past which no stretch is split


cdef int32_t new_bucket(StumpTally self, Py_ssize_t column) except -1 nogil:
    cdef vector[double]* buckets = &self.buckets[column]
    cdef size_t start = buckets.size(), stride = SUMS + self.total.size()
    buckets.resize(start + stride)
    buckets[0][start + LOW] = INFINITY
    buckets[0][start + HIGH] = -INFINITY
    return <int32_t>(start // stride)


cdef int split(StumpTally self, Py_ssize_t column, size_t stretch, double value) except -1 nogil:
    cdef vector[double]* edges = &self.edges[column]
    cdef vector[int32_t]* filling = &self.open[column]
    # A value that is often repeated soon has a stretch to itself, which is never split.
    if value == edges[0][stretch]:
        value = nextafter(value, INFINITY)
    filling[0][stretch] = new_bucket(self, column)
    filling.insert(filling.begin() + stretch + 1, new_bucket(self, column))
    edges.insert(edges.begin() + stretch + 1, value)
    return 0


@cython.final
cdef class StumpTally(Tally):
    """A cell that is not a number counts as below every cut."""

    cdef double resolution  # a bucket is closed before it holds 1 / resolution of the rounds
    cdef vector[vector[double]] buckets  # by column
    cdef vector[vector[double]] edges    # by column, where each stretch starts; the first is -inf
    cdef vector[vector[int32_t]] open    # by column, the bucket that each stretch is filling

    cdef double full_bucket(self) noexcept nogil:
        # A cut loses track of the rows in a few buckets, so those must stay of order sqrt(rounds).
        # A wide table has larger ones, to bound its memory.
        cdef double root = sqrt(<double>self.rounds * self.width) * FINEST / 2
        return max(2.0, min(<double>self.rounds, root) / self.resolution)

    cdef int record(self, const double* x) except -1 nogil:
        cdef Py_ssize_t start = 0
        while start < self.width:
            self.record_group(x, start, min(<Py_ssize_t>GROUP, self.width - start))
            start += GROUP
        return 0

    cdef int record_group(
        self, const double* x, Py_ssize_t start, Py_ssize_t count
    ) except -1 nogil:
        # The columns search together, so that their cache misses overlap.
        cdef Py_ssize_t index, column, output, sums = self.outputs + 1
        cdef double values[GROUP]
        cdef const double* edges[GROUP]
        cdef size_t stretches[GROUP]
        cdef size_t spans[GROUP]
        cdef double* buckets[GROUP]
        cdef size_t stretch, half, longest = 1
        cdef double value, full = self.full_bucket()
        cdef double* bucket
        cdef const double* excess = self.excess.data()
        for index in range(count):
            values[index] = x[start + index] if is_number(x[start + index]) else -INFINITY
            edges[index] = self.edges[start + index].data()
            stretches[index] = 0
            spans[index] = self.edges[start + index].size()
            longest = max(longest, spans[index])
        while longest > 1:
            longest -= longest // 2
            for index in range(count):
                half = spans[index] // 2
                stretches[index] += half * (edges[index][stretches[index] + half] <= values[index])
                spans[index] -= half
        for index in range(count):
            column = start + index
            stretch = stretches[index]
            buckets[index] = &self.buckets[column][self.open[column][stretch] * (SUMS + sums)]
            prefetch(buckets[index])
        for index in range(count):
            column = start + index
            value = values[index]
            stretch = stretches[index]
            bucket = buckets[index]
            if (
                bucket[ROWS] >= full
                and not bucket[LOW] == value == bucket[HIGH]
                and self.buckets[column].size() * self.width < MOST_CELLS
            ):
                split(self, column, stretch, value)
                stretch += self.edges[column][stretch + 1] <= value
                bucket = &self.buckets[column][self.open[column][stretch] * (SUMS + sums)]
            bucket[LOW] = min(bucket[LOW], value)
            bucket[HIGH] = max(bucket[HIGH], value)
            bucket[ROWS] += 1
            for output in range(sums):
                bucket[SUMS + output] += excess[output]
        return 0

    def table(self, Py_ssize_t column):
        return doubles(self.buckets[column]).reshape(-1, SUMS + 1 + self.outputs)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        cdef Py_ssize_t column
        if outputs > self.outputs:
            for column in range(self.width):
                table = self.table(column)
                added = table[:, [SUMS] * (outputs - self.outputs)]
                load_doubles(self.buckets[column], np.hstack([table, added]))
        super().grow(width, outputs)
        blank = np.r_[-np.inf if self.rounds else np.inf, -np.inf, self.rounds, self.total].tolist()
        self.buckets.resize(width, blank)
        self.edges.resize(width, [-np.inf])
        self.open.resize(width, [0])
        self.resolution = min(max(CELLS / (width * (SUMS + 1.0 + outputs)), 2), FINEST)

    def least_loss(self, bint oriented):
        """No stump loses less. If `oriented`, it has class 0 below its cut and class 1 above."""
        best = np.inf
        for column in range(self.width):
            table = self.table(column)
            lows = table[:, LOW]
            highs = table[:, HIGH]
            sums = table[:, SUMS + 1:]
            cuts = np.r_[lows, highs, np.inf]
            start = np.zeros((1, self.outputs))
            rising = np.argsort(highs)
            falling = np.argsort(-lows)
            below = np.vstack([start, sums[rising]]).cumsum(axis=0)
            above = np.vstack([start, sums[falling]]).cumsum(axis=0)
            below, above = (below[:, 0], above[:, 1]) if oriented else (below.min(1), above.min(1))
            wholly_below = np.searchsorted(highs[rising], cuts)
            wholly_above = np.searchsorted(-lows[falling], -cuts, side="right")
            best = min(best, (below[wholly_below] + above[wholly_above]).min())
        return self.least + float(best)

    def state(self):
        columns = range(self.width)
        return super().state() | {
            "stretches": np.array([self.edges[column].size() for column in columns], np.int32),
            "edges": np.concatenate([doubles(self.edges[column]) for column in columns]),
            "open": np.concatenate([integers(self.open[column]) for column in columns]),
            "buckets": np.vstack([self.table(column) for column in columns]),
        }

    def restore(self, state):
        super().restore(state)
        counts = saved_indices(state, "stretches", 1, 2**24, self.width).astype(np.int64)
        sizes = 2 * counts - 1  # each split adds one stretch and two buckets
        edges = saved_array(state, "edges", counts.sum(), finite=False)
        filling = saved_indices(state, "open", 0, 2**25, counts.sum())
        buckets = saved_array(state, "buckets", sizes.sum(), SUMS + 1 + self.outputs, finite=False)
        if (filling >= np.repeat(sizes, counts)).any():
            raise ValueError("the saved tally is damaged")
        for column, (stop, end) in enumerate(zip(counts.cumsum(), sizes.cumsum())):
            load_doubles(self.edges[column], edges[stop - counts[column]:stop])
            load_integers(self.open[column], filling[stop - counts[column]:stop])
            load_doubles(self.buckets[column], buckets[end - sizes[column]:end])
