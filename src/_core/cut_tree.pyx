"""Exponential weights over one-cut hypotheses, in a segment tree for each column."""

from libc.math cimport fabs

from stochad._core.cell_pool cimport (
    ALL_CLASSES,
    NO_CLASS,
    cell_of,
    depth_of,
    fetch_soon,
    leaf_of,
)
from stochad._core.decay cimport Decay, decay

import numpy as np

# The best hypothesis weighs 1, so this much cannot show in a probability.
cdef double NEGLIGIBLE = 1e-30
cdef Py_ssize_t CACHE_LINE = 64
# The nodes before this one are used so often that they stay in the cache.
cdef Py_ssize_t CACHED_NODES = 256


cdef inline void join(
    const Decay* rate,
    double left_least,
    double left_count,
    double right_least,
    double right_count,
    Entry* out,
) noexcept nogil:
    # Indexing, because a branch on which side leads is mispredicted half the time.
    cdef double[2] factors
    cdef bint left_lags = left_least > right_least
    factors[0], factors[1] = 1, decay(rate, fabs(left_least - right_least))
    left_count *= factors[left_lags]
    cdef double count = left_count + right_count * factors[1 - left_lags]
    out.least = min(left_least, right_least)
    out.count = count
    out.left_share = left_count / count


cdef inline void merge(
    CutTree pool, const Tree* tree, Py_ssize_t node, const int* chosen, Py_ssize_t count
) noexcept nogil:
    # Recompute the chosen pairs of an inner node from its children.
    cdef Py_ssize_t index, classes = pool.classes, size = pool.node_size, child = 2 * node
    cdef bint left_leaf = child >= tree.leaves, right_leaf = child + 1 >= tree.leaves
    cdef double* totals = tree.nodes + node * size
    cdef const double* left = (
        tree.cells + cell_of(child, tree.leaves, tree.deepest) * classes
        if left_leaf else tree.nodes + child * size
    )
    cdef const double* right = (
        tree.cells + cell_of(child + 1, tree.leaves, tree.deepest) * classes
        if right_leaf else tree.nodes + (child + 1) * size
    )
    cdef const Entry* lefts = <const Entry*>(left + classes)
    cdef const Entry* rights = <const Entry*>(right + classes)
    cdef int pair, below, above
    for index in range(count):
        pair = chosen[index]
        below, above = pool.pairs[pair].below, pool.pairs[pair].above
        join(
            &pool.rate,
            (left[below] if left_leaf else lefts[pair].least) + right[above],
            1 if left_leaf else lefts[pair].count,
            left[below] + (right[below] if right_leaf else rights[pair].least),
            1 if right_leaf else rights[pair].count,
            <Entry*>(totals + classes) + pair,
        )
        totals[below] = left[below] + right[below]
        totals[above] = left[above] + right[above]


cdef class CutTree(CellPool):
    """The first `constants` classes, and each cut with each of `pairs` (class below, class above).

    A round costs O(log cuts) for each pair and column. Every column has a cut.
    """

    def __init__(self, width, classes, eta, features, starts, cuts, constants, pairs):
        CellPool.__init__(self, width, classes, eta, features, starts, cuts, cutoff=200)
        cdef const int[:, ::1] pair_table = np.ascontiguousarray(pairs, dtype=np.intc)
        self.constants, self.pair_count = constants, len(pairs)
        self.pairs = <const Pair*>&pair_table[0, 0]
        self.every_pair = np.arange(len(pairs), dtype=np.intc)
        self.pairs_with = pairs_by_class(np.asarray(pair_table), classes)
        self.unplaced, self.passed, self.coming = np.zeros((3, len(pairs)))
        self.root_least, self.root_count = np.zeros((2, self.columns, len(pairs)))
        self.node_size = classes + 3 * len(pairs)
        self.round_cost = 1 + 100.0 * self.columns * len(pairs)

        cdef double[::1] nodes = np.empty(len(cuts) * self.node_size + CACHE_LINE)
        cdef Py_ssize_t[::1] trees = np.empty(1 + self.columns * sizeof(Tree), dtype=np.intp)
        cdef double* first = &nodes[0] + (-<size_t>&nodes[0] % CACHE_LINE) // sizeof(double)
        cdef Py_ssize_t column
        cdef Tree* tree
        self.storage = (pair_table, nodes, trees)
        self.trees = <Tree*>&trees[0]
        for column in range(self.columns):
            tree = self.trees + column
            tree.nodes = first + self.starts[column] * self.node_size
            tree.leaves = self.starts[column + 1] - self.starts[column]
            tree.depth = depth_of(tree.leaves)
            tree.deepest = <Py_ssize_t>1 << tree.depth
        with nogil:
            self.rebuild()

    cdef int rebuild(self) except -1 nogil:
        cdef Py_ssize_t column, node
        cdef Tree* tree
        for column in range(self.columns):
            tree = self.trees + column
            tree.cells = &self.losses[self.starts[column] + column, 0]
            for node in range(tree.leaves - 1, 0, -1):
                merge(self, tree, node, &self.every_pair[0], self.pair_count)
            self.roots(tree, &self.root_least[column, 0], &self.root_count[column, 0])
        return 0

    cdef void roots(self, const Tree* tree, double* least, double* count) noexcept nogil:
        cdef const double* last = tree.cells + tree.leaves * self.classes
        cdef const Entry* entries
        cdef Py_ssize_t pair
        if tree.leaves == 1:
            for pair in range(self.pair_count):
                least[pair] = tree.cells[self.pairs[pair].below] + last[self.pairs[pair].above]
                count[pair] = 1
            return
        entries = <const Entry*>(tree.nodes + self.node_size + self.classes)
        for pair in range(self.pair_count):
            least[pair] = entries[pair].least + last[self.pairs[pair].above]
            count[pair] = entries[pair].count

    cdef double least_loss(self) noexcept nogil:
        cdef double least = self.totals[0]
        cdef Py_ssize_t column, index
        for index in range(self.constants):
            least = min(least, self.totals[index])
        for column in range(self.columns):
            for index in range(self.pair_count):
                least = min(least, self.root_least[column, index])
        return least

    cdef void descend(self, const Tree* tree, Py_ssize_t cell) noexcept nogil:
        # Move `unplaced` into `passed` and `coming`, by the side of the cell on which it lies.
        cdef Py_ssize_t pair, pairs = self.pair_count, leaf
        cdef double* unplaced = &self.unplaced[0]
        cdef double* sides[2]
        cdef double* side
        cdef const Entry* entries
        cdef double remaining, leaving, sign
        cdef int level, right
        sides[0], sides[1] = &self.coming[0], &self.passed[0]
        if cell < tree.leaves:
            leaf = leaf_of(cell, tree.leaves, tree.deepest)
            for level in range(tree.depth - (leaf < tree.deepest), 0, -1):
                entries = <const Entry*>(
                    tree.nodes + (leaf >> level) * self.node_size + self.classes
                )
                right = (leaf >> (level - 1)) & 1
                side, sign, remaining = sides[right], 2 * right - 1, 0
                for pair in range(pairs):
                    leaving = unplaced[pair] * (1 - right + sign * entries[pair].left_share)
                    side[pair] += leaving
                    unplaced[pair] -= leaving
                    remaining += unplaced[pair]
                if remaining < NEGLIGIBLE:
                    break
        side = sides[cell == tree.leaves]
        for pair in range(pairs):
            side[pair] += unplaced[pair]

    cdef void fetch_paths(self, const Py_ssize_t* cells) noexcept nogil:
        cdef Py_ssize_t column, node
        cdef const Tree* tree
        for column in range(self.columns):
            tree = self.trees + column
            fetch_soon(tree.cells + cells[column] * self.classes)
            node = leaf_of(cells[column], tree.leaves, tree.deepest) >> 1
            while node >= CACHED_NODES:
                fetch_soon(tree.nodes + node * self.node_size)
                fetch_soon(tree.nodes + (node ^ 1) * self.node_size)
                node >>= 1

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t column, pair, label
        cdef double least = self.least_loss(), weight, total = 0
        if self.cursor == 0:
            self.fetch_paths(cells)
        for pair in range(self.pair_count):
            self.passed[pair] = self.coming[pair] = 0
        for column in range(self.columns):
            weight = 0
            for pair in range(self.pair_count):
                self.unplaced[pair] = self.root_count[column, pair] * decay(
                    &self.rate, self.root_least[column, pair] - least
                )
                weight += self.unplaced[pair]
            if weight >= NEGLIGIBLE:
                self.descend(self.trees + column, cells[column])
        for label in range(self.classes):
            out[label] = 0
        for label in range(self.constants):
            out[label] = decay(&self.rate, self.totals[label] - least)
        for pair in range(self.pair_count):
            out[self.pairs[pair].above] += self.passed[pair]
            out[self.pairs[pair].below] += self.coming[pair]
        for label in range(self.classes):
            total += out[label]
        for label in range(self.classes):
            out[label] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef const int* chosen = &self.every_pair[0]
        cdef Py_ssize_t column, node, count = self.pair_count
        cdef const Tree* tree
        if self.cursor + 1 < self.ahead_count:
            self.fetch_paths(&self.ahead_cells[self.cursor + 1, 0])
        cdef Py_ssize_t changed = self.record(cells, loss)
        if changed == NO_CLASS:
            return 0
        if changed != ALL_CLASSES:
            chosen, count = &self.pairs_with[changed, 0], self.pairs_with.shape[1]
        for column in range(self.columns):
            tree = self.trees + column
            if cells[column] < tree.leaves:
                node = leaf_of(cells[column], tree.leaves, tree.deepest) >> 1
                while node:
                    merge(self, tree, node, chosen, count)
                    node >>= 1
            self.roots(tree, &self.root_least[column, 0], &self.root_count[column, 0])
        return 0

    def best_loss(self):
        return self.shared + self.least_loss()


cdef pairs_by_class(pairs, classes):
    """For each class the pairs that hold it, repeated where need be to fill a table."""
    lists = [np.flatnonzero((pairs == label).any(axis=1)) for label in range(classes)]
    longest = max(map(len, lists))
    return np.array([np.resize(held, longest) for held in lists], dtype=np.intc)
