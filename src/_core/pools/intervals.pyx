"""Exponential weights over labellings of a line with few cuts, as products of transfer matrices."""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy

from stochad._core.base.signals cimport poll_signals
from stochad._core.pools.cells cimport NO_CLASS, CellPool
from stochad._core.pools.decay cimport decay

import numpy as np

cdef double WORK_BETWEEN_SIGNALS = 2e7

cdef struct Weight:
    double least  # infinite where there is no labelling
    double count

cdef enum:  # the matrices in `scratch`
    LEFT_LEAF, RIGHT_LEAF, PREFIX, SUFFIX, SPARE, SCRATCH_MATRICES


# A tree over `count` leaves is a heap: node i has children 2i and 2i + 1, and the nodes from
# `count` up are leaves. Its deepest level starts at node `deepest` and holds the leftmost leaves.

cdef inline int depth_of(Py_ssize_t count) noexcept nogil:
    cdef int depth = 0
    while (<Py_ssize_t>1 << depth) < count:
        depth += 1
    return depth


cdef inline Py_ssize_t leaf_of(
    Py_ssize_t cell, Py_ssize_t count, Py_ssize_t deepest
) noexcept nogil:
    return deepest + cell - count * (deepest + cell >= 2 * count)


cdef inline Py_ssize_t cell_of(
    Py_ssize_t leaf, Py_ssize_t count, Py_ssize_t deepest
) noexcept nogil:
    return leaf - deepest + count * (leaf < deepest)


cdef class IntervalTree(CellPool):
    """Every labelling of the cells that changes class at most `most_cuts` times.

    A node's matrix weighs the labellings of its cells, by the class of the cell before them, the
    number of changes and the last class. With two classes the first two fix the third.
    """

    cdef Py_ssize_t leaves, deepest
    cdef Py_ssize_t degrees      # most_cuts + 1
    cdef Py_ssize_t ends         # entries for the last class
    cdef Py_ssize_t matrix_size
    cdef double product_cost
    cdef double[:, ::1] nodes, scratch

    def __init__(self, classes, eta, cuts, most_cuts):
        starts = np.array([0, len(cuts)], dtype=np.intp)
        CellPool.__init__(self, 1, classes, eta, starts[:1], starts, cuts, cutoff=708)
        self.leaves = len(cuts) + 1
        self.deepest = <Py_ssize_t>1 << depth_of(self.leaves)
        self.degrees = min(most_cuts, len(cuts)) + 1
        self.ends = 1 if classes == 2 else classes
        self.matrix_size = self.classes * self.degrees * self.ends
        self.product_cost = <double>self.matrix_size * self.degrees * self.ends
        self.round_cost = self.product_cost * (1 + 2 * depth_of(self.leaves))
        self.nodes = np.empty((self.leaves, 2 * self.matrix_size))
        self.scratch = np.empty((SCRATCH_MATRICES, 2 * self.matrix_size))
        with nogil:
            self.rebuild()

    cdef inline Py_ssize_t last_class(
        self, Py_ssize_t before, Py_ssize_t changes, Py_ssize_t end
    ) noexcept nogil:
        return before ^ (changes & 1) if self.ends == 1 else end

    cdef inline Weight* fill(
        self, Py_ssize_t slot, const double* losses, bint may_change
    ) noexcept nogil:
        # The matrix of one cell; with no losses and no change, the identity.
        cdef Weight* matrix = <Weight*>&self.scratch[slot, 0]
        cdef Weight* entry = matrix
        cdef Py_ssize_t before, changes, end, last
        for before in range(self.classes):
            for changes in range(self.degrees):
                for end in range(self.ends):
                    last = self.last_class(before, changes, end)
                    if changes == (last != before) and changes <= may_change:
                        entry.least = losses[last] if losses else 0
                        entry.count = 1
                    else:
                        entry.least = INFINITY
                        entry.count = 0
                    entry += 1
        return matrix

    cdef inline Weight* matrix_of(self, Py_ssize_t node, Py_ssize_t slot) noexcept nogil:
        if node < self.leaves:
            return <Weight*>&self.nodes[node, 0]
        cdef Py_ssize_t cell = cell_of(node, self.leaves, self.deepest)
        return self.fill(slot, &self.losses[cell, 0], cell > 0)

    cdef inline void multiply(
        self, const Weight* left, const Weight* right, Weight* out
    ) noexcept nogil:
        # The same code twice, so that the compiler drops the loops over one end.
        if self.ends == 1:
            product(self, left, right, out, 1)
        else:
            product(self, left, right, out, self.ends)

    cdef int rebuild(self) except -1 nogil:
        cdef Py_ssize_t node, size = self.matrix_size * sizeof(Weight)
        cdef Weight* left
        cdef Weight* right
        cdef Weight* last_left = <Weight*>&self.scratch[PREFIX, 0]
        cdef Weight* last_right = <Weight*>&self.scratch[SUFFIX, 0]
        cdef double work = 0
        for node in range(self.leaves - 1, 0, -1):
            left = self.matrix_of(2 * node, LEFT_LEAF)
            right = self.matrix_of(2 * node + 1, RIGHT_LEAF)
            # In a new pool nearly every node equals its neighbour.
            if node < self.leaves - 1 and not (
                memcmp(left, last_left, size) or memcmp(right, last_right, size)
            ):
                memcpy(&self.nodes[node, 0], &self.nodes[node + 1, 0], size)
                continue
            self.multiply(left, right, <Weight*>&self.nodes[node, 0])
            memcpy(last_left, left, size)
            memcpy(last_right, right, size)
            poll_signals(&work, self.product_cost, WORK_BETWEEN_SIGNALS)
        return 0

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t leaf = leaf_of(self.locate(x)[0], self.leaves, self.deepest), node
        cdef Weight* prefix = self.fill(PREFIX, NULL, False)
        cdef Weight* suffix = self.fill(SUFFIX, NULL, False)
        cdef Weight* spare = <Weight*>&self.scratch[SPARE, 0]
        self.multiply(prefix, self.matrix_of(leaf, LEFT_LEAF), spare)
        prefix, spare = spare, prefix
        node = leaf
        while node > 1:
            if node & 1:
                self.multiply(self.matrix_of(node - 1, LEFT_LEAF), prefix, spare)
                prefix, spare = spare, prefix
            else:
                self.multiply(suffix, self.matrix_of(node + 1, RIGHT_LEAF), spare)
                suffix, spare = spare, suffix
            node >>= 1
        self.weigh_classes(prefix, suffix, out)
        return 0

    cdef void weigh_classes(
        self, const Weight* prefix, const Weight* suffix, double* out
    ) noexcept nogil:
        # The share of the weight by the class with which the prefix ends.
        cdef Py_ssize_t before, changes, end, label, index, row = self.degrees * self.ends
        cdef const Weight* head
        cdef const Weight* tails
        cdef double least = INFINITY, total = 0, loss, count
        cdef int summing
        for label in range(self.classes):
            out[label] = 0
        for summing in range(2):
            head = prefix
            for before in range(self.classes):
                for changes in range(self.degrees):
                    for end in range(self.ends):
                        label = self.last_class(before, changes, end)
                        tails = suffix + label * row
                        for index in range((self.degrees - changes) * self.ends * (head.count > 0)):
                            loss = head.least + tails[index].least
                            if summing:
                                count = head.count * tails[index].count
                                out[label] += count * decay(&self.rate, loss - least)
                            else:
                                least = min(least, loss)
                        head += 1
        for label in range(self.classes):
            total += out[label]
        for label in range(self.classes):
            out[label] /= total

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t node = leaf_of(cells[0], self.leaves, self.deepest) >> 1
        if self.record(cells, loss) == NO_CLASS:
            return 0
        while node:
            self.multiply(
                self.matrix_of(2 * node, LEFT_LEAF),
                self.matrix_of(2 * node + 1, RIGHT_LEAF),
                <Weight*>&self.nodes[node, 0],
            )
            node >>= 1
        return 0

    cdef Weight whole(self) noexcept:
        cdef const Weight* root = self.matrix_of(1, LEFT_LEAF)
        cdef Weight total = Weight(INFINITY, 0)
        cdef Py_ssize_t index
        for index in range(self.matrix_size):
            total.least = min(total.least, root[index].least)
        for index in range(self.matrix_size):
            total.count += root[index].count * decay(&self.rate, root[index].least - total.least)
        return total

    def best_loss(self):
        return self.shared + self.whole().least

    def best_share(self):
        """The share of the weight that a best hypothesis has."""
        return 1 / self.whole().count


cdef inline void product(
    IntervalTree pool, const Weight* left, const Weight* right, Weight* out, Py_ssize_t ends
) noexcept nogil:
    cdef Py_ssize_t before, changes, end, early, middle, degrees = pool.degrees
    cdef const Weight* head
    cdef const Weight* tail
    cdef double least, count
    for before in range(pool.classes):
        for changes in range(degrees):
            for end in range(ends):
                least = INFINITY
                count = 0
                for early in range(changes + 1):
                    for middle in range(ends):
                        head = left + (before * degrees + early) * ends + middle
                        tail = right + end + ends * (
                            (before ^ (early & 1) if ends == 1 else middle) * degrees
                            + changes - early
                        )
                        least = min(least, head.least + tail.least)
                if least < INFINITY:
                    for early in range(changes + 1):
                        for middle in range(ends):
                            head = left + (before * degrees + early) * ends + middle
                            tail = right + end + ends * (
                                (before ^ (early & 1) if ends == 1 else middle) * degrees
                                + changes - early
                            )
                            count += (
                                head.count * tail.count
                                * decay(&pool.rate, head.least + tail.least - least)
                            )
                out.least = least
                out.count = count
                out += 1
