"""Charges the planes of a `DualTree` only where they might be near the best.

Rounds go into a log. A node keeps a lower bound for each child, which grows by the rounds that miss
the child's box. A child whose bound is far behind sleeps: the rounds that cross its box stay in the
log, and it finds them there when it wakes. The planes of a bundle, a subtree of BUNDLE levels, are
charged together.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX
from libc.string cimport memset

from stochad._core.base.signals cimport poll_signals
from stochad._core.pools.halfspace_kernels cimport FAN, LEAF, Node
from stochad._core.pools.halfspaces cimport HalfspacePool, allocate

import numpy as np

# Each waking bundle reads the log, so smaller ones would spend longer reading than charging.
cdef Py_ssize_t BUNDLE = 2
cdef Py_ssize_t SIGNAL_WORK = 1_000_000  # rounds tested between checks for Ctrl-C


cdef class LazyLosses:
    """Exact losses on demand, in memory that does not grow with the number of rounds."""

    def __init__(
        self, DualTree tree not None, HalfspacePool pool not None, Py_ssize_t window,
        Py_ssize_t patience,
    ):
        cdef Py_ssize_t classes = pool.outputs
        cdef Py_ssize_t index, nodes = tree.node_count, pairs = classes * (classes - 1)
        self.tree = tree
        self.pairs = pairs
        self.window = window
        self.patience = patience
        self.kernels = pool.kernels
        self.shape = pool.shape
        self.books = []
        self.memory = []
        self.seen = <int64_t*> allocate(self.books, nodes, 8)
        self.due = <int64_t*> allocate(self.books, nodes, 8)
        self.bounds = <double*> allocate(self.books, nodes * pairs * FAN, 8)
        self.losses = <double*> allocate(self.books, tree.leaves * pairs * LEAF, 8)
        self.sums = <double*> allocate(self.memory, (tree.height + 1) * 2 * classes * FAN, 8)
        self.bulk = <double*> allocate(self.memory, 3 * classes, 8)
        self.scratch = <double*> allocate(self.memory, 2 * classes * LEAF, 8)
        self.open_log(patience + patience // 2)
        spare = np.ones(tree.leaves * LEAF, bool)
        spare[tree.places] = False
        leaves, lanes = np.divmod(np.flatnonzero(spare), LEAF)
        self.table()[leaves, :, lanes] = INFINITY
        for index in reversed(range(nodes)):
            self.schedule(index)

    cdef open_log(self, Py_ssize_t rounds):
        # Pages that are never written cost no memory.
        cdef Py_ssize_t capacity = rounds + self.window + 1, parts = self.tree.height + 1
        self.log = <double*> allocate(
            self.memory, capacity * (self.shape.width + self.shape.classes), 8
        )
        self.lists = <int32_t*> allocate(self.memory, capacity * parts, 4)
        self.crossed = <uint8_t*> allocate(self.memory, capacity * parts, 1)
        self.capacity = capacity

    cdef double* next_round(self) noexcept nogil:
        # Where to write a round. It counts only after `commit`.
        return self.log + self.now % self.capacity * (self.shape.width + self.shape.classes)

    cdef void commit(self) noexcept nogil:
        self.now += 1
        self.backlog += 1

    cdef double advance(self, double rival, double max_lag, bint interruptible) except -1 nogil:
        # Returns the least of `rival` and all losses, having charged each plane within `max_lag`
        # of it. After an interruption every bound still holds, and the next call finishes the work.
        cdef Py_ssize_t turn, root, at, count, start = 0
        cdef int32_t* crossing
        cdef int32_t place
        self.best = rival
        self.max_lag = max_lag
        self.interruptible = interruptible
        while self.tree.nodes[start].end <= self.leader:
            start += 1
        for turn in range(self.tree.roots):
            root = (start + turn) % self.tree.roots
            crossing = self.lists + self.tree.nodes[root].height * self.capacity
            count = self.now - self.seen[root]
            place = self.seen[root] % self.capacity
            for at in range(count):
                crossing[at] = place
                place = place + 1 if place + 1 < self.capacity else 0
            memset(self.bulk, 0, 3 * self.shape.classes * sizeof(double))
            self.charge_node(root, count)
        self.backlog = 0
        return self.best

    cdef double bound(self, Py_ssize_t index, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t pair
        cdef double least = INFINITY
        for pair in range(self.pairs):
            least = min(least, self.bounds[(index * self.pairs + pair) * FAN + slot])
        return least

    cdef int charge_node(self, Py_ssize_t index, Py_ssize_t count) except -1 nogil:
        # The rounds that the node has not seen are `count` in its list, and the rest in `bulk`.
        cdef Node node = self.tree.nodes[index]
        cdef Py_ssize_t classes = self.shape.classes, row, slot, turn, child, found, start = 0
        cdef Py_ssize_t part = node.height * self.capacity
        cdef double* sums = self.sums + node.height * 2 * classes * FAN
        cdef int64_t since = self.seen[index]
        cdef bint behind
        for row in range(2 * classes):
            for slot in range(FAN):
                sums[row * FAN + slot] = self.bulk[row]
        self.kernels.tally_node(
            self.shape, self.tree.boxes + index * self.shape.width * 2 * FAN, node.face, self.log,
            self.lists + part, count, self.crossed + part, sums,
        )
        self.seen[index] = self.now
        self.work += (count + 1) * classes
        if node.height == 1:
            self.charge_leaves(index, count)
        else:
            add_sums(self.bounds + index * self.pairs * FAN, sums, classes, FAN)
            if node.begin <= self.leader < node.end:
                while self.tree.nodes[node.first + start].end <= self.leader:
                    start += 1
            for turn in range(node.children):
                slot = (start + turn) % node.children
                child = node.first + slot
                if node.height > BUNDLE:
                    behind = self.bound(index, slot) - self.best > self.max_lag
                    if behind and self.due[child] > self.now:
                        continue
                    self.poll()
                for row in range(2 * classes):
                    self.bulk[row] = sums[row * FAN + slot]
                found = self.pick(node.height, count, slot)
                found += self.scan(
                    index, slot, self.seen[child], since, self.lists + part - self.capacity + found
                )
                self.charge_node(child, found)
                self.tighten(index, slot)
        self.schedule(index)
        return 0

    cdef void charge_leaves(self, Py_ssize_t index, Py_ssize_t count) noexcept nogil:
        cdef Node node = self.tree.nodes[index]
        cdef Py_ssize_t slot, leaf
        for slot in range(node.children):
            leaf = node.first + slot
            self.kernels.tally_leaf(
                self.shape, self.tree.planes + leaf * self.shape.width * LEAF, node.face, self.log,
                self.lists, self.pick(1, count, slot),
                self.sums + 2 * self.shape.classes * FAN + slot, self.scratch,
                self.losses + leaf * self.pairs * LEAF,
                self.bounds + index * self.pairs * FAN + slot,
            )
            if self.bound(index, slot) < self.best:
                self.best = self.bound(index, slot)
                self.leader = leaf

    cdef Py_ssize_t pick(self, Py_ssize_t height, Py_ssize_t count, int slot) noexcept nogil:
        # Copies the rounds that cross one child to the list below.
        cdef const int32_t* rounds = self.lists + height * self.capacity
        cdef const uint8_t* crossed = self.crossed + height * self.capacity
        cdef int32_t* crossing = self.lists + (height - 1) * self.capacity
        cdef Py_ssize_t at, found = 0
        for at in range(count):
            crossing[found] = rounds[at]
            found += crossed[at] >> slot & 1
        return found

    cdef Py_ssize_t scan(
        self, Py_ssize_t index, Py_ssize_t slot, int64_t begin, int64_t end, int32_t* crossing
    ) noexcept nogil:
        # Lists the rounds in [begin, end) that cross a child's box, and adds the rest to `bulk`.
        cdef const double* box = self.tree.boxes + index * self.shape.width * 2 * FAN + slot
        cdef Py_ssize_t place, count, found = 0
        self.work += end - begin
        while begin < end:
            place = begin % self.capacity
            count = min(end - begin, self.capacity - place)
            found += self.kernels.scan(
                self.shape, box, self.tree.nodes[index].face, self.log, place, place + count,
                crossing + found, self.bulk,
            )
            begin += count
        return found

    cdef void tighten(self, Py_ssize_t index, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t pair, at, child = self.tree.nodes[index].first + slot
        cdef double least
        for pair in range(self.pairs):
            least = INFINITY
            for at in range(self.tree.nodes[child].children):
                least = min(least, self.bounds[(child * self.pairs + pair) * FAN + at])
            self.bounds[(index * self.pairs + pair) * FAN + slot] = least

    cdef void schedule(self, Py_ssize_t index) noexcept nogil:
        # Bundles that fell asleep together come due one by one, so no round pays for them all.
        cdef Node node = self.tree.nodes[index]
        cdef int64_t due = INT64_MAX
        cdef Py_ssize_t child
        if node.height > BUNDLE:
            for child in range(node.first, node.first + node.children):
                due = min(due, self.due[child])
        else:
            due = self.seen[index] + self.patience
            due += <int64_t> (self.patience // 2) * node.begin // self.tree.leaves
        self.due[index] = due

    cdef int poll(self) except -1 nogil:
        return poll_signals(&self.work, 0, SIGNAL_WORK) if self.interruptible else 0

    cdef table(self):
        return np.asarray(<double[:self.tree.leaves, :self.pairs, :LEAF]> self.losses)

    cdef logged(self):
        return np.asarray(<double[:self.capacity, :self.shape.width + self.shape.classes]> self.log)

    cdef peek(self, double rival, double max_lag, bint tabulate):
        # What `advance` would return, or the table of the losses that it would then know. It is
        # undone, since charging early would reorder sums and so alter the last bits of results.
        books = [array.copy() for array in self.books]
        leader = self.leader
        backlog = self.backlog
        try:
            with nogil:
                self.advance(rival, max_lag, True)
            if not tabulate:
                return self.best
            losses, charged, pending = self.contents()
            losses[charged < len(pending)] = INFINITY
            return losses
        finally:
            for array, before in zip(self.books, books):
                array[:] = before
            self.leader = leader
            self.backlog = backlog

    cdef tuple contents(self):
        # In the grid's order: the losses, how many pending rounds they cover, and those rounds.
        leaves, lanes = np.divmod(self.tree.places, LEAF)
        seen = np.asarray(<int64_t[:self.tree.node_count]> self.seen)[self.tree.parents]
        oldest = seen.min()
        pending = self.logged()[np.arange(oldest, self.now) % self.capacity]
        return self.table()[leaves, :, lanes], (seen - oldest).astype(np.int32)[leaves], pending

    cdef load(self, losses, charged, pending):
        # The inverse of `contents`, for a new object.
        cdef Py_ssize_t root, count = len(pending)
        if count + self.window >= self.capacity:
            self.open_log(count)
        self.logged()[:count] = pending
        leaves, lanes = np.divmod(self.tree.places, LEAF)
        self.table()[leaves, :, lanes] = losses
        by_place = np.full(self.tree.leaves * LEAF, -1, np.int32)
        by_place[self.tree.places] = charged
        self.best = INFINITY
        self.interruptible = True
        for root in range(self.tree.roots):
            self.reopen(root, by_place, count)
        self.now = count

    cdef int reopen(self, Py_ssize_t index, int32_t[::1] charged, int64_t end) except -1:
        # Remakes the bounds under a node without waking anything.
        cdef Node node = self.tree.nodes[index]
        cdef Py_ssize_t at, classes = self.shape.classes
        cdef double best = self.best
        if node.height > BUNDLE:
            for at in range(node.children):
                self.reopen(node.first + at, charged, end)
                self.tighten(index, at)
                memset(self.bulk, 0, 3 * classes * sizeof(double))
                with nogil:
                    self.scan(index, at, self.seen[node.first + at], end, self.lists)
                add_sums(self.bounds + index * self.pairs * FAN + at, self.bulk, classes, 1)
                self.poll()
            self.seen[index] = end
            self.schedule(index)
            return 0
        self.now = 0
        for at in range(node.begin * LEAF, node.end * LEAF):
            self.now = max(self.now, charged[at])
        for at in range(node.begin, node.end):
            self.level(at, node.face, &charged[at * LEAF], self.now)
        memset(self.bulk, 0, 3 * classes * sizeof(double))
        self.best = best if self.now == end else -INFINITY  # old losses must not pick the leader
        self.charge_node(index, 0)
        self.best = self.best if self.now == end else best
        return 0

    cdef int level(self, Py_ssize_t leaf, int face, int32_t* charged, int32_t end) except -1:
        # Charges a leaf's planes up to round `end`. Only a state saved from a tree of another
        # shape has planes in one bundle that cover different rounds.
        cdef Py_ssize_t lane, at
        cdef int32_t begin
        cdef double[:, ::1] extra, unused
        for lane in range(LEAF):
            begin = charged[lane]
            if not 0 <= begin < end:
                continue
            for at in range(end - begin):
                self.lists[at] = begin + at
            extra, unused = np.zeros((2, self.pairs, LEAF))
            memset(self.sums, 0, 2 * self.shape.classes * FAN * sizeof(double))
            self.kernels.tally_leaf(
                self.shape, self.tree.planes + leaf * self.shape.width * LEAF, face, self.log,
                self.lists, end - begin, self.sums, self.scratch, &extra[0, 0], &unused[0, 0],
            )
            members = np.asarray(<int32_t[:LEAF]> charged)
            self.table()[leaf] += np.asarray(extra) * (members == begin)
            members[members == begin] = end
            PyErr_CheckSignals()
        return 0


cdef inline void add_sums(
    double* bounds, const double* sums, Py_ssize_t classes, Py_ssize_t slots
) noexcept nogil:
    # Adds to each pair's bounds what its two classes lost on their sides.
    cdef Py_ssize_t above, below, slot
    cdef const double* lower = sums + classes * slots
    for above in range(classes):
        for below in range(classes):
            if above != below:
                for slot in range(slots):
                    bounds[slot] += sums[above * slots + slot] + lower[below * slots + slot]
                bounds += FAN
