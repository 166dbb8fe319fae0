"""A randomised tree, grown at once on a window of the latest rows and then a leaf at a time."""

cimport cython
from libc.string cimport memcpy
from libcpp.algorithm cimport reverse

from stochad._core.auto.splitter cimport goes_right
from stochad._core.base.arrays cimport as_array, doubles, load_doubles
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED, grain, rounded
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices

NODE = "f8,f8,i4,i4,i4,i4"


cdef inline void enlist(Tree self, Py_ssize_t leaf, int32_t offset) noexcept nogil:
    self.links[offset] = self.nodes[leaf].split.second
    self.nodes[leaf].split.second = offset


cdef int add_node(Tree self, const int32_t* offsets, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t index, slot, mask = self.window.capacity - 1, start = self.sums.size()
    cdef int32_t only = self.window.labels[(self.base + offsets[0]) & mask] if count else -1
    cdef int32_t label, differs = self.splitter.regression
    cdef double weight
    self.sums.resize(start + self.stride)
    cdef double* sums = &self.sums[start]
    for index in range(count):
        slot = (self.base + offsets[index]) & mask
        if self.splitter.regression:
            weight = self.window.weight_at(slot)
            sums[0] += weight * self.window.values[slot]
            sums[1] += weight
        else:
            label = self.window.labels[slot]
            sums[label] += self.window.values[slot]
            differs |= label ^ only
    self.nodes.push_back(Node(Split(0, 0, -1 if differs else only, -1), 0, <int32_t>count))
    return 0


cdef int extend(
    Tree self, Py_ssize_t node, int32_t* offsets, Py_ssize_t count, Py_ssize_t depth, bint credit
) except -1 nogil:
    # Split the leaf `node` for as long as its rows differ. They come oldest first, and stay so.
    cdef Split split
    cdef Py_ssize_t index, left = 0, child = self.nodes.size()
    cdef Py_ssize_t mask = self.window.capacity - 1, stride = self.window.stride
    cdef const double* cells = self.window.cells.data()
    cdef int32_t* others = self.others.data()
    cdef int32_t offset
    cdef double least = self.splitter.least
    cdef bint tries = self.nodes[node].split.first < 0 and count >= least and depth < DEEPEST
    if tries and self.splitter.choose(self.base, offsets, count, credit, &split):
        for index in range(count):  # a partition without branches
            offset = offsets[index]
            offsets[left] = others[index - left] = offset
            left += 1 - goes_right(&split, cells + ((self.base + offset) & mask) * stride)
        memcpy(offsets + left, others, (count - left) * sizeof(int32_t))
        add_node(self, offsets, left)
        add_node(self, offsets + left, count - left)
        self.nodes[node].split = split
        self.nodes[node].child = <int32_t>child
        extend(self, child, offsets, left, depth + 1, credit)
        return extend(self, child + 1, offsets + left, count - left, depth + 1, credit)
    # Rows that cannot be parted are tried ever more rarely, or they would take quadratic time.
    self.nodes[node].split.cut = least
    if self.nodes[node].split.first < 0:
        self.nodes[node].split.cut = max(
            least, self.splitter.params.retry_growth * self.nodes[node].rows
        )
    self.nodes[node].split.second = -1
    for index in range(count):
        enlist(self, node, offsets[index])
    return 0


@cython.final
cdef class Tree:
    """Holds every row of `window` from `base` on."""

    def __init__(self, Splitter splitter not None, Py_ssize_t outputs):
        self.window = splitter.window
        self.splitter = splitter
        self.outputs = outputs
        self.stride = 2 if splitter.regression else outputs
        self.fit(0, 0)

    cdef int fit(self, int64_t base, uint64_t key) except -1 nogil:
        """Grow afresh on the rows from `base` on."""
        cdef Py_ssize_t index, count = self.window.seen - base
        self.offsets.resize(count)
        self.links.resize(count)
        for index in range(count):
            self.offsets[index] = <int32_t>index
        self.others.resize(count)
        self.splitter.random = scramble(key)
        self.base = base
        self.nodes.clear()
        self.sums.clear()
        add_node(self, self.offsets.data(), count)
        return extend(self, 0, self.offsets.data(), count, 1, True)

    cdef int learn(
        self, const int32_t* path, Py_ssize_t depth, int32_t highest, uint64_t key
    ) except -1 nogil:
        """Take in the window's newest row, which passes the `depth` nodes of `path`.

        Nodes between the root and `highest` are never read again, so they are not updated.
        """
        cdef Py_ssize_t level, slot = (self.window.seen - 1) & (self.window.capacity - 1)
        cdef int32_t offset, label = self.window.labels[slot]
        cdef double weight = self.window.weight_at(slot), value = weight * self.window.values[slot]
        cdef bint regression = self.splitter.regression
        cdef Node* nodes = self.nodes.data()
        cdef double* sums = self.sums.data() + label
        cdef Node* leaf = nodes + path[depth - 1]
        self.links.push_back(-1)
        nodes[0].rows += 1
        sums[0] += value
        if regression:
            sums[1] += weight
        for level in range(depth - 1, 0, -1):
            if path[level] < highest:
                break
            nodes[path[level]].rows += 1
            sums[path[level] * self.stride] += value
            if regression:
                sums[path[level] * self.stride + 1] += weight
        enlist(self, path[depth - 1], <int32_t>self.links.size() - 1)
        if leaf.split.first == label:
            return 0
        leaf.split.first = -1
        if leaf.rows < leaf.split.cut:
            return 0
        cdef int64_t oldest = self.window.oldest() - self.base
        self.offsets.clear()
        offset = leaf.split.second
        while offset >= 0:
            if offset >= oldest:
                self.offsets.push_back(offset)
            offset = self.links[offset]
        reverse(self.offsets.begin(), self.offsets.end())
        self.others.resize(max(self.others.size(), self.offsets.size()))
        self.splitter.random = scramble(key)
        return extend(self, path[depth - 1], self.offsets.data(), self.offsets.size(), depth, False)

    def grow(self, Py_ssize_t outputs, Py_ssize_t spare):
        """Add classes. If the sums must move, leave room for `spare` more."""
        cdef vector[double] sums
        cdef size_t node, stride = outputs + spare, kept = self.outputs * sizeof(double)
        if outputs > self.stride:
            sums.resize(self.nodes.size() * stride)
            for node in range(self.nodes.size()):
                memcpy(&sums[node * stride], &self.sums[node * self.stride], kept)
            self.sums.swap(sums)
            self.stride = stride
        self.outputs = outputs

    def state(self):
        nodes = as_array(self.nodes.data(), self.nodes.size() * sizeof(Node), NODE)
        slopes, cuts, firsts, seconds, children, rows = [nodes[f].copy() for f in nodes.dtype.names]
        seconds[children == 0] = -1
        sums = doubles(self.sums).reshape(-1, self.stride)
        is_weighted = self.splitter.regression and (sums[:, 1] != rows).any()
        return {
            "base": self.base,
            "children": children,
            "firsts": firsts,
            "seconds": seconds,
            "slopes": slopes,
            "cuts": cuts,
            "rows": rows,
            "sums": sums[:, :self.outputs].copy(),
            "weights": sums[:, 1].copy() if is_weighted else None,
        }

    def frozen_state(self, double noise):
        """It tests for no rare category, and its mean targets are rounded within `noise`."""
        state = self.state()
        children = state["children"]
        rows = state["rows"]
        is_rare = (children > 0) & np.isnan(state["cuts"])
        is_rare[is_rare] = rows[children[is_rare] + 1] < LEAST_SHARED
        state["cuts"][is_rare] = np.inf
        if self.splitter.regression:
            weights = rows if state["weights"] is None else state["weights"]
            means = state["sums"][:, 0] / np.maximum(weights, 1e-300)
            steps = grain(noise) / np.where(rows < LEAST_SHARED, 1, 8)
            state["sums"][:, 0] = weights * rounded(means, steps)
        return state

    def restore(self, state, Py_ssize_t longest):
        """Load `state` after the window's. No tree holds more than `longest` rows."""
        seen = self.window.seen
        self.base = whole_number("a saved tree's base", state["base"], max(0, seen - longest), seen)
        children = saved_indices(state, "children", 0, 2**30, None)
        count = len(children)
        inner = np.flatnonzero(children)
        firsts = saved_indices(state, "firsts", -1, max(self.window.width, self.outputs), count)
        seconds = saved_indices(state, "seconds", -1, self.window.width, count)
        cdef const int32_t[::1] child = children
        cdef const int32_t[::1] first = firsts
        cdef const int32_t[::1] second = seconds
        cdef const int32_t[::1] rows = saved_indices(state, "rows", 0, longest + 1, count)
        cdef const double[::1] slopes = saved_array(state, "slopes", count)
        cdef const double[::1] cuts = saved_array(state, "cuts", count, finite=False)
        least = -1e308 if self.splitter.regression else 0
        sums = saved_between(state, "sums", least, 1e308, count, self.outputs)
        cdef Py_ssize_t node, offset
        cdef const double* row
        cdef vector[int32_t] depths = vector[int32_t](count, 1)
        damaged = ValueError("a saved tree is damaged")
        if (
            not np.array_equal(np.sort(children[inner]), np.arange(1, count, 2))
            or count % 2 == 0
            or (children[inner] <= inner).any()
            or (np.minimum(firsts, seconds)[inner] < 0).any()
            or (firsts[inner] >= self.window.width).any()
        ):
            raise damaged
        self.nodes.clear()
        for node in range(count):
            self.nodes.push_back(Node(
                Split(slopes[node], cuts[node], first[node], second[node] if child[node] else -1),
                child[node],
                rows[node],
            ))
            if child[node]:
                depths[child[node]] = depths[child[node] + 1] = depths[node] + 1
                if depths[node] == DEEPEST:
                    raise damaged
        sums = np.pad(sums, [(0, 0), (0, self.stride - self.outputs)])
        if self.splitter.regression and state["weights"] is None:
            sums[:, 1] = rows
        elif self.splitter.regression:
            sums[:, 1] = saved_between(state, "weights", 0, 1e100, count)
        load_doubles(self.sums, sums)
        self.links.resize(seen - self.base)
        for offset in range(max(0, self.window.oldest() - self.base), seen - self.base):
            node = (self.base + offset) & (self.window.capacity - 1)
            row = &self.window.cells[node * self.window.stride]
            node = 0
            while child[node]:
                node = child[node] + goes_right(&self.nodes[node].split, row)
            enlist(self, node, <int32_t>offset)
