"""The tree engine for halfspaces: a round visits only the boxes that are crossed and awake.

`DualTree` is a kd-tree of planes. A plane is a point there, and an input is a hyperplane that cuts
the tree. Planes whose largest normal entry is in the same place form a face, with its own root.

`LazyLosses` charges planes only where they might be near the best. Rounds go into a log. A node
keeps a lower bound for each child, which grows by the rounds that miss the child's box. A child
whose bound is far behind sleeps: the rounds that cross its box stay in the log, and it finds them
there when it wakes. The planes of a bundle, a subtree of BUNDLE levels, are charged together.

`TreePool` brings the losses up to date near the best from time to time, and remakes the weights
from them, with 0 for every hypothesis that is far behind. In between, weights are multiplied as
rounds arrive, for as long as those left out are certain to be negligible.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport INT64_MAX, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from stochad._core.base.prefetch cimport prefetch_range
from stochad._core.base.signals cimport check_signals, poll_signals
from stochad._core.pools.halfspace_kernels cimport FAN, LEAF, Node, TreeWalk, Visit
from stochad._core.pools.halfspaces cimport HalfspacePool, allocate

import numpy as np

# How far a normal entry moves a plane at a typical input, beside the offset. Of 0.5 to 2,
# this crossed the fewest boxes on Gaussian inputs.
cdef double REACH = 0.75
cdef Py_ssize_t SIGNAL_PLANES = 100_000  # a split of more first checks for Ctrl-C


cdef struct Splitter:
    const double* planes
    Py_ssize_t width, face
    int32_t* orders  # the face's planes in the order of each row of a leaf, then a spare list
    Py_ssize_t count
    uint8_t* second  # for each of the grid's planes, whether it is in the cut's second part


cdef class DualTree:
    """The planes of a grid in leaves, under nodes that hold a box for each child."""

    def __init__(self, const double[:, ::1] planes):
        cdef Py_ssize_t face, count, index
        cdef Node* root
        self.width = planes.shape[1] - 1
        if self.width > 255 or not 0 < planes.shape[0] < 2**30:
            raise ValueError("the tree takes 1 to 2^30 planes of at most 255 features")
        faces = faces_of(planes)
        members = [np.flatnonzero(faces == face).astype(np.int32) for face in range(self.width)]
        self.memory = []
        # A root is at most 9 high, and each level rounds its count up at most once.
        count = planes.shape[0] // (LEAF * (FAN - 1)) + 10 * self.width
        self.nodes = <Node*> allocate(self.memory, count, sizeof(Node))
        for face in range(self.width):
            count = (len(members[face]) + LEAF - 1) // LEAF
            if count:
                root = self.nodes + self.roots
                root.begin = self.leaves
                root.end = self.leaves + count
                root.face = face
                root.height = 1
                while span(root.height + 1) < count:
                    root.height += 1
                self.height = max(self.height, root.height)
                self.leaves += count
                self.roots += 1
        self.parents = np.empty(self.leaves, np.int32)
        self.link()
        self.places = np.empty(planes.shape[0], np.int32)
        self.planes = <double*> allocate(self.memory, self.leaves * self.width * LEAF, 8)
        self.boxes = <double*> allocate(self.memory, self.node_count * self.width * 2 * FAN, 8)
        for index in range(self.roots):
            self.fill(planes, members[self.nodes[index].face], self.nodes[index])
        with nogil:
            for index in reversed(range(self.node_count)):
                self.enclose(index)

    cdef void link(self) noexcept:
        cdef int32_t[::1] parents = self.parents
        cdef Py_ssize_t index = 0, slot, step
        cdef Node* node
        cdef Node* child
        self.node_count = self.roots
        while index < self.node_count:
            node = self.nodes + index
            step = span(node.height)
            node.children = (node.end - node.begin + step - 1) // step
            node.first = node.begin if node.height == 1 else self.node_count
            for slot in range(node.children):
                if node.height == 1:
                    parents[node.first + slot] = index
                else:
                    child = self.nodes + self.node_count
                    child.begin = node.begin + slot * step
                    child.end = min(child.begin + step, node.end)
                    child.height = node.height - 1
                    child.face = node.face
                    self.node_count += 1
            index += 1

    cdef fill(self, const double[:, ::1] planes, const int32_t[::1] members, Node root):
        # Sorts one face's planes into its leaves. The last plane also fills any spare lanes.
        cdef Py_ssize_t at, row, place, plane, count = members.shape[0], width = self.width
        cdef int32_t[:, ::1] orders = np.empty((width + 1, count), np.int32)
        cdef uint8_t[::1] second = np.empty(planes.shape[0], np.uint8)
        cdef int32_t[::1] places = self.places
        cdef Splitter splitter = Splitter(
            &planes[0, 0], width, root.face, &orders[0, 0], count, &second[0]
        )
        cdef double* lane
        for row in range(width):
            sort_by(planes, column_of(row, root.face, width), members, orders[row])
        with nogil:
            split(&splitter, 0, count)
            for at in range((root.end - root.begin) * LEAF):
                prefetch_range(&planes[orders[0, min(at + 16, count - 1)], 0], width + 1)
                plane = orders[0, min(at, count - 1)]
                place = root.begin * LEAF + at
                lane = self.planes + place // LEAF * width * LEAF + place % LEAF
                for row in range(width):
                    lane[row * LEAF] = planes[plane, column_of(row, root.face, width)]
            for at in range(count):
                places[orders[0, at]] = root.begin * LEAF + at

    cdef void enclose(self, Py_ssize_t index) noexcept nogil:
        cdef Node node = self.nodes[index]
        cdef Py_ssize_t slot, row, at, count, child
        cdef const double* lows
        cdef const double* highs
        cdef double low, high
        for slot in range(node.children):
            child = node.first + slot
            for row in range(self.width):
                if node.height == 1:
                    lows = self.planes + (child * self.width + row) * LEAF
                    highs = lows
                    count = LEAF
                else:
                    lows = self.boxes + (child * self.width + row) * 2 * FAN
                    highs = lows + FAN
                    count = self.nodes[child].children
                low = INFINITY
                high = -INFINITY
                for at in range(count):
                    low = min(low, lows[at])
                    high = max(high, highs[at])
                at = (index * self.width + row) * 2 * FAN + slot
                self.boxes[at] = low
                self.boxes[at + FAN] = high


cdef faces_of(const double[:, ::1] planes):
    cdef Py_ssize_t plane, column, face
    result = np.empty(planes.shape[0], np.uint8)
    cdef unsigned char[::1] faces = result
    for plane in range(planes.shape[0]):
        face = -1
        for column in range(planes.shape[1] - 1):
            face = column if planes[plane, column] == 1 else face
        if face < 0:
            raise ValueError("each plane's normal must have an entry of 1")
        faces[plane] = face
    return result


cdef inline Py_ssize_t span(Py_ssize_t height) noexcept nogil:
    # The leaves under a full child of a node of this height.
    return 1 if height == 1 else FAN * span(height - 1)


cdef inline Py_ssize_t column_of(Py_ssize_t row, Py_ssize_t face, Py_ssize_t width) noexcept nogil:
    # A leaf's rows are the offset, then the normal without its 1.
    return width if row == 0 else row - (row <= face)


cdef sort_by(
    const double[:, ::1] planes, Py_ssize_t column, const int32_t[::1] members, int32_t[::1] order
):
    # Keys are a coordinate over an index. No two are equal, so every platform gets the same tree.
    array = np.empty(members.shape[0], np.uint64)
    cdef uint64_t[::1] keys = array
    cdef Py_ssize_t at
    cdef uint32_t bits = 0
    cdef float value
    for at in range(members.shape[0]):
        value = max(-1e30, min(planes[members[at], column], 1e30))
        memcpy(&bits, &value, sizeof(float))
        bits ^= (0U - (bits >> 31)) | 0x80000000U  # orders the bits as the floats are ordered
        keys[at] = <uint64_t> bits << 32 | <uint32_t> members[at]
    array.sort()
    for at in range(members.shape[0]):
        order[at] = <uint32_t> keys[at]
    PyErr_CheckSignals()


cdef int split(const Splitter* splitter, Py_ssize_t begin, Py_ssize_t count) except -1 nogil:
    # Cuts a cell across its longest side, keeping every order sorted within each part.
    # The first part is a power of two of full leaves.
    cdef Py_ssize_t at, row, axis, firsts, cut = LEAF
    cdef int32_t* spare = splitter.orders + splitter.width * splitter.count
    cdef uint8_t* second = splitter.second
    cdef int32_t* order
    cdef int32_t plane
    if count <= LEAF:
        return 0
    if count > SIGNAL_PLANES:
        check_signals()
    while 2 * cut < count:
        cut *= 2
    axis = longest_side(splitter, begin, count)
    order = splitter.orders + axis * splitter.count + begin
    for at in range(count):
        second[order[at]] = at >= cut
    for row in range(splitter.width):
        if row != axis:
            order = splitter.orders + row * splitter.count + begin
            firsts = 0
            for at in range(count):
                plane = order[at]
                order[firsts] = spare[at - firsts] = plane
                firsts += 1 - second[plane]
            memcpy(order + cut, spare, (count - cut) * sizeof(int32_t))
    split(splitter, begin, cut)
    return split(splitter, begin + cut, count - cut)


cdef Py_ssize_t longest_side(
    const Splitter* splitter, Py_ssize_t begin, Py_ssize_t count
) noexcept nogil:
    # The ends are trimmed, so that a few far planes do not decide the shape of a cell.
    cdef Py_ssize_t row, longest = 0, trim = count // 32, step = splitter.width + 1
    cdef const int32_t* order
    cdef const double* values
    cdef double length, most = -1
    for row in range(splitter.width):
        order = splitter.orders + row * splitter.count + begin
        values = splitter.planes + column_of(row, splitter.face, splitter.width)
        length = values[order[count - 1 - trim] * step] - values[order[trim] * step]
        length *= REACH if row else 1
        if length > most:
            longest = row
            most = length
    return longest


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


# The most weight left out, as a share of the rest. A pool and its restored copy differ by twice it.
cdef double TOLERANCE = 4e-10
# These two keep every weight above exp(-650), so none is ever subnormal.
cdef double LARGEST_MARGIN = 200
cdef double LARGEST_FALL = 400
cdef Py_ssize_t LOG_DOUBLES = 2**22  # what the log holds before sleepers must be charged


cdef class TreePool(HalfspacePool):
    """Exponential weights in a dual kd-tree whose subtrees sleep while they are far behind.

    A smaller `patience`, in rounds, makes sleepers be charged sooner and the log shorter.
    """

    cdef DualTree tree
    cdef LazyLosses losses
    cdef TreeWalk walk
    cdef uint8_t* awake
    cdef double* masses   # the weight on each class at `seen`
    cdef double* factors
    cdef readonly Py_ssize_t awake_leaves

    # All in nats: eta times a loss, or the logarithm of a weight. The best weight starts at 1.
    cdef double cutoff     # all hypotheses this far behind hold under TOLERANCE of a weight of 1
    cdef double headroom   # those left out were this much further behind
    cdef double margin     # how far the total weight should be free to fall between refreshes
    cdef double least_margin
    cdef double crowd      # the total weight at the last refresh
    cdef double allowance  # the fall that is safe without looking at the total again
    cdef double fall       # the most that any weight has fallen since the refresh

    def __init__(self, grid, double eta, int widest=4, patience=None):
        HalfspacePool.__init__(self, grid, eta, widest)
        cdef DualTree tree = DualTree(grid.planes)
        cdef TreeWalk* walk = &self.walk
        cdef Py_ssize_t root, nodes = tree.node_count, leaves = tree.leaves, pairs = self.pairs
        cdef double thinning = self.planes ** (1.0 / self.width)  # about planes over those crossed
        # Charging a window of rounds to every plane should take some tens of milliseconds.
        window = int(max(64, min(8192, 2**26 * thinning / grid.size)))
        if patience is None:
            patience = max(4 * window, min(grid.size, LOG_DOUBLES // (self.width + self.outputs)))
        self.tree = tree
        self.losses = LazyLosses(tree, self, min(window, patience), patience)
        self.awake = <uint8_t*> allocate(self.memory, nodes, 1)
        self.masses = <double*> allocate(self.memory, 2 * self.outputs, 8)
        self.factors = self.masses + self.outputs
        walk.roots = tree.roots
        walk.nodes = tree.nodes
        walk.awake = self.awake
        walk.boxes = tree.boxes
        walk.planes = tree.planes
        walk.node_weights = <double*> allocate(self.memory, nodes * pairs * FAN, 8)
        walk.leaf_weights = <double*> allocate(self.memory, leaves * pairs * LEAF, 8)
        walk.node_visits = <Visit*> allocate(self.memory, nodes, sizeof(Visit))
        walk.leaf_visits = <Visit*> allocate(self.memory, leaves, sizeof(Visit))
        walk.node_parts = <double*> allocate(self.memory, nodes * 2 * pairs, 8)
        walk.leaf_parts = <double*> allocate(self.memory, leaves * 2 * pairs, 8)
        for root in range(tree.roots):
            walk.node_visits[root].index = root
        self.cutoff = log(grid.size / TOLERANCE)
        # A wider margin keeps more awake, and a narrower one refreshes more often. A refresh costs
        # rounds in proportion to `thinning`, and this balances the two.
        self.least_margin = min(sqrt(eta * min(thinning, 1000)), LARGEST_MARGIN)
        self.margin = self.least_margin

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        # A refresh may be long and only here can it be interrupted, so the rows promised are those
        # that losses of at most 1 cannot make stale.
        if self.charging_only:
            with nogil:
                self.make_room(True)
        else:
            if self.stale:
                with nogil:
                    self.refresh(True)
            if self.allowance < self.eta * (rows - 1):
                rows = 1 + <Py_ssize_t> (self.allowance / self.eta)
        return min(rows, self.losses.window - self.losses.backlog)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        self.refresh(False)
        self.to_units(x, self.seen)
        self.weigh()
        memcpy(out, self.masses, self.outputs * sizeof(double))
        self.normalise(out)
        return 0

    cdef void weigh(self) noexcept nogil:
        self.copy_constants(self.masses)
        self.kernels.weigh(self.shape, self.walk, self.seen, self.masses)
        self.sides_known = True

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        self.refresh(False)
        cdef double* units = self.losses.next_round()
        cdef double step = self.eta * self.record(x, loss), total = 0
        cdef Py_ssize_t output
        self.fall += step
        self.stale = self.fall > LARGEST_FALL or self.losses.backlog == self.losses.window
        if self.stale or step == 0:
            return 0
        if not self.has_sides(units):
            memcpy(self.seen, units, self.width * sizeof(double))
            self.weigh()
        self.to_factors(units + self.width, self.factors)
        self.kernels.scale(self.shape, self.walk, self.factors)
        self.sides_known = False
        self.allowance -= step
        if self.allowance < 0:
            for output in range(self.outputs):
                total += self.masses[output] * self.factors[output]
            self.allow(total)
            self.stale = self.allowance <= self.margin / 8
        return 0

    cdef void allow(self, double total) noexcept nogil:
        # Weights left out can only shrink, so they are negligible while total >= exp(-headroom).
        self.allowance = min(log(total) + self.headroom, LARGEST_FALL - self.fall)

    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil:
        cdef Py_ssize_t row
        if out != NULL:
            return HalfspacePool.play(self, X, losses, rows, out)
        self.stale = True
        for row in range(rows):
            self.make_room(False)
            self.record(X + row * self.width, losses + row * self.outputs)
        return 0

    cdef double record(self, const double* x, const double* loss) noexcept nogil:
        # Logs a round unless it costs every class the same. Returns its largest excess loss.
        cdef double* units = self.losses.next_round()
        cdef double most = self.book(loss, units + self.width)
        if most > 0:
            self.to_units(x, units)
            self.losses.commit()
        return most

    cdef int make_room(self, bint interruptible) except -1 nogil:
        if self.losses.backlog == self.losses.window:
            self.losses.advance(self.least_constant(), 0, interruptible)
        return 0

    cdef int refresh(self, bint interruptible) except -1 nogil:
        if not self.stale:
            return 0
        # Many hypotheses near the best give the total weight room to fall already.
        cdef double headroom = max(0.0, self.margin - self.crowd)
        cdef double max_lag = self.max_lag(self.cutoff + headroom)
        cdef double best = self.losses.advance(self.least_constant(), max_lag, interruptible)
        cdef double total = self.weigh_constants(best, max_lag)
        cdef Py_ssize_t root, at
        self.awake_leaves = 0
        for root in range(self.tree.roots):
            self.wake(root, best, max_lag)
        for at in range(self.tree.roots * self.pairs * FAN):
            total += self.walk.node_weights[at]
        self.headroom = headroom
        self.crowd = log(total)
        self.fall = 0
        self.allow(total)
        # While almost nothing can sleep, refreshing is wasted, so it is done less and less often.
        if self.awake_leaves > 0.9 * self.tree.leaves:
            self.margin = min(1.3 * (self.crowd + headroom), LARGEST_MARGIN)
        else:
            self.margin = self.least_margin
        self.stale = self.sides_known = False
        return 0

    cdef void wake(self, Py_ssize_t index, double best, double max_lag) noexcept nogil:
        # Remakes the weights under a node. `advance` has charged every child within the max_lag.
        cdef Node node = self.tree.nodes[index]
        cdef Py_ssize_t slot, pair, row, at
        cdef double* weights = self.walk.node_weights + index * self.pairs * FAN
        cdef double total
        cdef bint awake
        self.awake[index] = 0
        for slot in range(node.children):
            awake = self.losses.bound(index, slot) - best <= max_lag
            self.awake[index] |= awake << slot
            if node.height == 1:
                self.awake_leaves += awake
            elif awake:
                self.wake(node.first + slot, best, max_lag)
            for pair in range(self.pairs):
                row = (node.first + slot) * self.pairs + pair
                total = 0
                if awake and node.height == 1:
                    total = self.kernels.exponentiate(
                        self.losses.losses + row * LEAF, self.walk.leaf_weights + row * LEAF,
                        LEAF, best, max_lag, self.eta,
                    )
                elif awake:
                    for at in range(FAN):
                        total += self.walk.node_weights[row * FAN + at]
                weights[pair * FAN + slot] = total

    def contenders(self):
        self.refresh(True)
        constants = np.asarray(<double[:self.constants]> self.constant_losses)
        losses = self.losses.peek(self.least_constant(), self.max_lag(self.cutoff), True)
        return np.concatenate([constants, losses.ravel()])

    def best_loss(self):
        self.refresh(True)
        return self.shared + self.losses.peek(self.least_constant(), 0, False)

    def state(self):
        # Any other call would begin with this refresh, so the state is the same after one.
        self.refresh(True)
        losses, charged, pending = self.losses.contents()
        return self.saved(losses, charged, pending)

    def restore(self, state):
        losses, charged, pending = self.checked(state)
        self.losses.load(losses, charged, pending)
