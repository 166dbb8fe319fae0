"""A vote of the nearest rows, among those that the forest's trees put near the new one."""

cimport cython
from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.algorithm cimport nth_element, sort
from libcpp.vector cimport vector

from stochad._core.auto.forest cimport FINE, Forest
from stochad._core.auto.source cimport Lesson, Scene, Source
from stochad._core.auto.trees cimport Tree
from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.prefetch cimport prefetch

import numpy as np

from stochad._base.saved import saved_array


cdef int gather(Neighbours self, Py_ssize_t tree, int32_t node) except -1 nogil:
    cdef int32_t child = (<Tree>self.forest.members[tree]).nodes[node].child
    if child:
        gather(self, tree, child)
        return gather(self, tree, child + 1)
    cdef int32_t slot, offset = (<Tree>self.forest.members[tree]).nodes[node].split.second
    cdef int64_t base = (<Tree>self.forest.members[tree]).base, oldest = self.forest.window.oldest()
    while offset >= 0:
        if base + offset >= oldest:
            slot = (base + offset) & (self.forest.window.capacity - 1)
            if self.meetings[slot] == 0:
                self.candidates.push_back(slot)
            self.meetings[slot] += 1
        offset = (<Tree>self.forest.members[tree]).links[offset]
    return 0


cdef int shortlist(Neighbours self) except -1 nogil:
    # Keep the rows that most trees offer. Ties go by slot, since a restored tree's order differs.
    cdef Py_ssize_t index, count = self.candidates.size()
    cdef int32_t* candidates = self.candidates.data()
    cdef int32_t slot
    for index in range(count):
        slot = candidates[index]
        # One integer sorts by both: the trees that did not offer it, then the slot in 22 bits.
        candidates[index] = (255 - self.meetings[slot]) << 22 | slot
        self.meetings[slot] = 0
    cdef Py_ssize_t kept = min(
        count, self.params.neighbour_least + <Py_ssize_t>(2 * sqrt(self.scales.size()))
    )
    nth_element(candidates, candidates + kept - 1, candidates + count)
    sort(candidates, candidates + kept)
    self.candidates.resize(kept)
    for index in range(kept):
        candidates[index] &= (1 << 22) - 1
        prefetch(cells_of(self, candidates[index]))
    return 0


cdef inline const double* cells_of(Neighbours self, Py_ssize_t slot) noexcept nogil:
    return &self.forest.window.cells[slot * self.forest.window.stride]


cdef bint is_worth_asking(Neighbours self) noexcept nogil:
    # Not where the trees agree, nor between two classes so noisy that single rows say little.
    cdef Py_ssize_t label
    for label in range(self.forest.outputs):
        if self.forest.views[FINE * self.forest.outputs + label] > self.params.neighbour_sure:
            return False
    return self.forest.outputs > 2 or self.forest.noise < self.params.neighbour_noise


cdef inline double distance(
    const double* one, const double* two, const double* scales, Py_ssize_t width
) noexcept nogil:
    # Squared. A pair with a missing value or a category adds nothing.
    cdef double totals[4]
    cdef double gap
    cdef Py_ssize_t start, lane
    totals[0] = totals[1] = totals[2] = totals[3] = 0
    for start in range(0, width - 3, 4):
        for lane in range(4):
            gap = (one[start + lane] - two[start + lane]) * scales[start + lane]
            totals[lane] += gap * gap if gap * gap > 0 else 0
    for start in range(width - width % 4, width):
        gap = (one[start] - two[start]) * scales[start]
        totals[0] += gap * gap if gap * gap > 0 else 0
    return min((totals[0] + totals[1]) + (totals[2] + totals[3]), 1e100)


@cython.final
cdef class Neighbours(Source):
    """Columns count by their ranges. It keeps no rows of its own."""

    cdef Forest forest
    cdef vector[double] lows, highs, scales  # each column's range so far, and 1 over its length
    cdef vector[int32_t] candidates          # slots of the window
    cdef vector[uint8_t] meetings            # for each slot, the trees that offer it; else 0
    cdef vector[double] distances
    cdef vector[double] shares               # each class's, of the votes

    def __init__(self, Scene scene not None, Forest forest not None, Source trees not None):
        super().__init__(scene, "neighbours", lasting=0)
        self.forest = forest
        self.support = trees
        self.price = self.params.cheap_price
        self.grow(forest.window.width, forest.outputs)

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label
        # Where it has no vote, the forest's stands.
        cdef const double* votes = self.shares.data() if self.vote(x) else &self.forest.views[FINE]
        for label in range(self.scene.outputs):
            self.scene.views[label, self.place] = log(
                votes[label] + self.params.prior_smoothing * self.scene.frequencies[label]
            )
        return 0

    cdef int vote(self, const double* x) except -1 nogil:
        cdef Py_ssize_t tree, level, index, slot, count
        cdef int32_t node, rows
        cdef double weight, total = 0, least = INFINITY
        if not is_worth_asking(self):
            return False
        self.candidates.clear()
        self.meetings.resize(self.forest.window.labels.size())
        for tree in range(self.forest.lasting):
            # The largest node on the path that is still small. Among many equal rows there is none.
            for level in range(self.forest.depths[tree]):
                node = self.forest.paths[tree][level]
                rows = (<Tree>self.forest.members[tree]).nodes[node].rows
                if node >= self.forest.coarse[tree] and rows <= self.params.neighbour_rows:
                    gather(self, tree, node)
                    break
        if self.candidates.empty():
            return False
        shortlist(self)
        count = self.candidates.size()
        self.distances.resize(count)
        for index in range(count):
            self.distances[index] = 1e-9 + distance(
                x, cells_of(self, self.candidates[index]), self.scales.data(), self.scales.size()
            )
            least = min(least, self.distances[index])
        for index in range(<Py_ssize_t>self.shares.size()):
            self.shares[index] = 0
        for index in range(count):
            slot = self.candidates[index]
            weight = self.params.neighbour_sharpness * (1 - self.distances[index] / least)
            weight = exp(max(weight, -30.0)) * self.forest.window.values[slot]
            self.shares[self.forest.window.labels[slot]] += weight
            total += weight
        if total > 0:
            for index in range(<Py_ssize_t>self.shares.size()):
                self.shares[index] /= total
        return total > 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        cdef size_t column
        for column in range(self.scales.size()):
            if x[column] < self.lows[column] or x[column] > self.highs[column]:
                self.lows[column] = min(self.lows[column], x[column])
                self.highs[column] = max(self.highs[column], x[column])
                self.scales[column] = 1 / max(self.highs[column] - self.lows[column], 1e-300)
                self.scales[column] *= self.highs[column] > self.lows[column]
        return 0

    def parts(self, weights, columns):
        return {"the nearest rows": weights[0]}

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        self.lows.resize(width, INFINITY)
        self.highs.resize(width, -INFINITY)
        self.scales.resize(width)
        self.shares.resize(outputs)

    def state(self):
        return {"ranges": np.array([doubles(self.lows), doubles(self.highs), doubles(self.scales)])}

    def frozen_state(self):
        """The ranges are some rows' values, and it has no rows to measure."""
        return {"ranges": np.zeros((3, self.scales.size()))}

    def restore(self, state):
        lows, highs, scales = saved_array(state, "ranges", 3, self.scales.size(), finite=False)
        load_doubles(self.lows, lows)
        load_doubles(self.highs, highs)
        load_doubles(self.scales, scales)
