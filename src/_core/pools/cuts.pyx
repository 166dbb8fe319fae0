"""Exponential weights over one-cut hypotheses, by segment trees."""

from libc.math cimport INFINITY, exp, fabs

from stochad._core.base.prefetch cimport prefetch
from stochad._core.pools.cells cimport NO_CLASS
from stochad._core.pools.decay cimport decay

import numpy as np

# Weights are remade once they may have moved by exp(TREE_DRIFT). Each level's can add to the one
# above, and CUTOFF is more than twice what all levels reach together.
cdef double TREE_DRIFT = 16
cdef double CUTOFF = 480
# Every round counts for this much, so that rounding errors cannot add up either.
cdef double LEAST_DRIFT = TREE_DRIFT / 4096
cdef Py_ssize_t CACHE_LINE = 64
cdef Py_ssize_t CACHED_NODES = 512

# Read from FAN - 1 - i on, it is 1 for the children before child i.
cdef double[2 * FAN - 1][2] BEFORE
for _place in range(2 * FAN - 1):
    BEFORE[_place][0] = BEFORE[_place][1] = _place < FAN - 1


cdef inline Node* tree_of(CutForest pool, Py_ssize_t column, Py_ssize_t pair) noexcept nogil:
    return pool.nodes + pool.layout[column].first + pair * pool.layout[column].tree_size


cdef void remake(
    CutForest pool, Py_ssize_t column, Py_ssize_t pair, Py_ssize_t level, Py_ssize_t index
) noexcept nogil:
    # Make a node from its children. Losses are only added, so a huge one blurs no other.
    cdef const Column* layout = pool.layout + column
    cdef Node* tree = tree_of(pool, column, pair)
    cdef Node* node = tree + layout.offsets[level] + index
    cdef const Node* source
    cdef const double* cell
    cdef double[FAN][2] losses, totals
    cdef double below, above, anchor, total
    cdef Py_ssize_t child, way, first = index * FAN
    cdef Py_ssize_t children = min(
        <Py_ssize_t>FAN, ((layout.leaves - 1) >> (FAN_BITS * level)) + 1 - first
    )
    for child in range(children):
        if level:
            source = tree + layout.offsets[level - 1] + first + child
            for way in range(2):
                losses[child][way] = source.anchors[way]
                totals[child][way] = source.totals[way]
                node.weights[child][way] = source.sums[way]
        else:
            cell = &pool.losses[pool.starts[column] + column + first + child, 0]
            for way in range(2):
                losses[child][way] = totals[child][way] = cell[pool.pairs[pair, way]]
                node.weights[child][way] = 1
    for way in range(2):
        below = 0
        above = 0
        anchor = INFINITY
        total = 0
        for child in range(children):
            losses[child][way] += below
            below += totals[child][way]
        for child in range(children - 1, -1, -1):
            losses[child][way] += above
            above += totals[child][1 - way]
            anchor = min(anchor, losses[child][way])
        for child in range(children):
            node.weights[child][way] *= decay(&pool.rate, losses[child][way] - anchor)
            total += node.weights[child][way]
        for child in range(children, FAN):
            node.weights[child][way] = 0
        node.sums[way] = total
        node.anchors[way] = anchor
        node.totals[way] = below
    node.drift = 0


cdef inline Ways multiply(Node* node, const Ways* factors) noexcept nogil:
    # Returns the factor by which each way's sum grew.
    cdef double forward, backward
    cdef Ways sums = Ways(0, 0), growth
    cdef Py_ssize_t child
    for child in range(FAN):
        forward = node.weights[child][0] * factors[child].forward
        backward = node.weights[child][1] * factors[child].backward
        node.weights[child][0] = forward
        node.weights[child][1] = backward
        sums.forward += forward
        sums.backward += backward
    growth = Ways(sums.forward / node.sums[0], sums.backward / node.sums[1])
    node.sums[0] = sums.forward
    node.sums[1] = sums.backward
    return growth


cdef inline void charge_pair(
    CutForest pool, const Py_ssize_t* cells, Py_ssize_t pair
) noexcept nogil:
    cdef int first = pool.pairs[pair, 0], second = pool.pairs[pair, 1]
    cdef double first_step = pool.step[first], second_step = pool.step[second]
    cdef double drift = max(pool.eta * max(fabs(first_step), fabs(second_step)), LEAST_DRIFT)
    cdef Ways below = Ways(pool.factors[first], pool.factors[second]), growth
    cdef Ways above = Ways(below.backward, below.forward)
    cdef Ways[2 * FAN - 1] window  # read from FAN - 1 - i on, the factors if x is under child i
    cdef Py_ssize_t column, level, index, child
    cdef const Column* layout
    cdef Node* tree
    cdef Node* node
    for child in range(FAN - 1):
        window[child] = above
        window[FAN + child] = below
    for column in range(pool.columns):
        layout = pool.layout + column
        tree = tree_of(pool, column, pair)
        index = cells[column]
        growth = above
        if index < layout.leaves:
            growth = below
            for level in range(layout.levels):
                child = index & (FAN - 1)
                index = index >> FAN_BITS
                node = tree + layout.offsets[level] + index
                window[FAN - 1] = growth
                growth = multiply(node, window + FAN - 1 - child)
                node.totals[0] += first_step
                node.totals[1] += second_step
                node.drift += drift
                if node.drift > TREE_DRIFT:
                    remake(pool, column, pair, level, index)
        pool.tops[column, pair, 0] *= growth.forward
        pool.tops[column, pair, 1] *= growth.backward


cdef class CutForest(CellPool):
    """A tree for each column and each of `pairs` of classes. Every column has a cut."""

    def __init__(self, width, classes, eta, features, starts, cuts, pairs):
        CellPool.__init__(self, width, classes, eta, features, starts, cuts, CUTOFF)
        self.pairs = np.ascontiguousarray(pairs, dtype=np.intc)
        self.tops = np.empty((self.columns, len(pairs), 2))
        self.factors, self.constants = np.ones((2, classes))
        self.round_cost = classes + 200.0 * self.columns * len(pairs)

        cdef char[::1] columns = np.empty((1 + self.columns) * sizeof(Column), dtype=np.int8)
        cdef Py_ssize_t column, count, total = 0
        cdef Column* layout
        self.layout = <Column*>&columns[0]
        for column in range(self.columns):
            layout = self.layout + column
            layout.first = total
            layout.tree_size = 0
            layout.levels = 0
            layout.leaves = count = self.starts[column + 1] - self.starts[column]
            while count > 1 or layout.levels == 0:
                count = (count + FAN - 1) // FAN
                layout.offsets[layout.levels] = layout.tree_size
                layout.tree_size += count
                layout.levels += 1
            total += layout.tree_size * len(pairs)
        cdef char[::1] nodes = np.empty(total * sizeof(Node) + CACHE_LINE, dtype=np.int8)
        self.nodes = <Node*>(&nodes[0] + (-<size_t>&nodes[0] & (CACHE_LINE - 1)))
        self.storage = (columns, nodes)
        with nogil:
            self.rebuild()

    cdef int rebuild(self) except -1 nogil:
        cdef Py_ssize_t column, pair, level, index
        cdef const Column* layout
        for column in range(self.columns):
            layout = self.layout + column
            for pair in range(self.pairs.shape[0]):
                for level in range(layout.levels):
                    for index in range(((layout.leaves - 1) >> (FAN_BITS * (level + 1))) + 1):
                        remake(self, column, pair, level, index)
        self.weigh_roots()
        self.drift = 0
        return 0

    cdef void weigh_roots(self) noexcept nogil:
        pass

    cdef Ways root_losses(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil:
        cdef const Node* root = tree_of(self, column, pair + 1) - 1
        cdef const double* last = &self.losses[self.starts[column + 1] + column, 0]
        return Ways(
            root.anchors[0] + last[self.pairs[pair, 1]], root.anchors[1] + last[self.pairs[pair, 0]]
        )

    cdef Ways root_sums(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil:
        cdef const Node* root = tree_of(self, column, pair + 1) - 1
        return Ways(root.sums[0], root.sums[1])

    cdef Ways passed(self, Py_ssize_t column, Py_ssize_t pair, Py_ssize_t cell) noexcept nogil:
        cdef const Column* layout = self.layout + column
        cdef const Node* tree = tree_of(self, column, pair)
        cdef const Node* node
        cdef const Ways* mask
        cdef Ways weight = Ways(self.tops[column, pair, 0], self.tops[column, pair, 1])
        cdef Ways result = Ways(0, 0), before
        cdef Py_ssize_t level, child, place
        if cell == layout.leaves:
            return weight
        for level in range(layout.levels - 1, -1, -1):
            place = cell >> (FAN_BITS * level)
            node = tree + layout.offsets[level] + (place >> FAN_BITS)
            place &= FAN - 1
            mask = <const Ways*>BEFORE + FAN - 1 - place
            before = Ways(0, 0)
            for child in range(FAN - 1):
                before.forward += mask[child].forward * node.weights[child][0]
                before.backward += mask[child].backward * node.weights[child][1]
            weight.forward *= 1 / node.sums[0]
            weight.backward *= 1 / node.sums[1]
            result.forward += weight.forward * before.forward
            result.backward += weight.backward * before.backward
            weight.forward *= node.weights[place][0]
            weight.backward *= node.weights[place][1]
        return result

    cdef void fetch_paths(self, const Py_ssize_t* cells) noexcept nogil:
        cdef Py_ssize_t column, level, index
        cdef const Column* layout
        cdef const char* node
        if self.pairs.shape[0] > 1:
            return
        for column in range(self.columns):
            layout = self.layout + column
            index = cells[column]
            prefetch(&self.losses[self.starts[column] + column + index, 0])
            for level in range(layout.levels - 1):
                if (layout.tree_size - layout.offsets[level]) * self.columns < CACHED_NODES:
                    break
                index >>= FAN_BITS
                node = <const char*>(self.nodes + layout.first + layout.offsets[level] + index)
                prefetch(node)
                prefetch(node + CACHE_LINE)
                prefetch(node + 2 * CACHE_LINE)

    cdef void charge_trees(self, const double* x, const double* loss) noexcept nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t label, pair
        cdef double exponent, drift = LEAST_DRIFT
        if self.cursor + 1 < self.ahead_count:
            self.fetch_paths(&self.ahead_cells[self.cursor + 1, 0])
        if self.record(cells, loss) == NO_CLASS:
            return
        for label in range(self.classes):
            exponent = self.eta * self.step[label]
            drift = max(drift, fabs(exponent))
            # A larger step has every weight that it touches remade, so its factor is not needed.
            if fabs(exponent) > TREE_DRIFT:
                self.factors[label] = 1
            else:
                self.factors[label] = (
                    exp(-exponent) if exponent < 0 else decay(&self.rate, fabs(self.step[label]))
                )
            self.constants[label] *= self.factors[label]
        for pair in range(self.pairs.shape[0]):
            if self.step[self.pairs[pair, 0]] != 0 or self.step[self.pairs[pair, 1]] != 0:
                charge_pair(self, cells, pair)
        self.drift += drift
        if self.drift > TREE_DRIFT:
            self.weigh_roots()
            self.drift = 0

    cdef Ways least_losses(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil:
        cdef int first = self.pairs[pair, 0], second = self.pairs[pair, 1]
        cdef Ways least = Ways(INFINITY, INFINITY), uncut = Ways(0, 0)
        cdef Py_ssize_t cell
        for cell in range(self.starts[column] + column, self.starts[column + 1] + column):
            uncut.forward += self.losses[cell, first]
            uncut.backward += self.losses[cell, second]
            least.forward = min(least.forward, uncut.forward) + self.losses[cell + 1, second]
            least.backward = min(least.backward, uncut.backward) + self.losses[cell + 1, first]
        return least


# The most weight that the trees left out of a query can have together.
cdef double TREE_NEGLIGIBLE = 1e-15


cdef class CutTree(CutForest):
    """The first `constants` classes, and each cut with each two different classes.

    If `oriented`, the lower class is always below the cut.
    """

    def __init__(self, width, classes, eta, features, starts, cuts, constants, oriented):
        self.constant_count = constants
        self.oriented = oriented
        pairs = np.transpose(np.triu_indices(classes if len(cuts) else 2, 1))
        CutForest.__init__(self, width, classes, eta, features, starts, cuts, pairs)

    cdef double least_constant(self) noexcept nogil:
        cdef double least = INFINITY
        cdef Py_ssize_t label
        for label in range(self.constant_count):
            least = min(least, self.totals[label])
        return least

    cdef void weigh_roots(self) noexcept nogil:
        cdef double least = self.least_constant()
        cdef Py_ssize_t column, pair, label
        cdef Ways losses, sums
        for column in range(self.columns):
            for pair in range(self.pairs.shape[0]):
                least = min(least, self.least_allowed(self.root_losses(column, pair)))
        for column in range(self.columns):
            for pair in range(self.pairs.shape[0]):
                losses = self.root_losses(column, pair)
                sums = self.root_sums(column, pair)
                sums.forward *= decay(&self.rate, losses.forward - least)
                sums.backward *= 0 if self.oriented else decay(&self.rate, losses.backward - least)
                self.tops[column, pair, 0] = sums.forward
                self.tops[column, pair, 1] = sums.backward
        self.constants[:] = 0
        for label in range(self.constant_count):
            self.constants[label] = decay(&self.rate, self.totals[label] - least)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t column, pair, label, pairs = self.pairs.shape[0]
        cdef double forward, backward, floor, total = 0
        cdef Ways passed
        if self.cursor == 0:
            self.fetch_paths(cells)
        for label in range(self.classes):
            out[label] = self.constants[label]
            total += out[label]
        for column in range(self.columns):
            for pair in range(pairs):
                total += self.tops[column, pair, 0] + self.tops[column, pair, 1]
        floor = total * (TREE_NEGLIGIBLE / (1 + self.columns * pairs))
        for column in range(self.columns):
            for pair in range(pairs):
                forward = self.tops[column, pair, 0]
                backward = self.tops[column, pair, 1]
                if forward + backward > floor:
                    passed = self.passed(column, pair, cells[column])
                    out[self.pairs[pair, 0]] += passed.backward + max(0.0, forward - passed.forward)
                    out[self.pairs[pair, 1]] += passed.forward
                    out[self.pairs[pair, 1]] += max(0.0, backward - passed.backward)
        total = 0
        for label in range(self.classes):
            total += out[label]
        for label in range(self.classes):
            out[label] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        self.charge_trees(x, loss)
        return 0

    def best_loss(self):
        cdef double least = self.least_constant()
        cdef Py_ssize_t column, pair
        with nogil:
            for column in range(self.columns):
                for pair in range(self.pairs.shape[0]):
                    least = min(least, self.least_allowed(self.least_losses(column, pair)))
        return self.shared + least
