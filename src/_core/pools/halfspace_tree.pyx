"""The tree engine for halfspaces: a round visits only the boxes that are crossed and awake.

From time to time it has `LazyLosses` bring the losses up to date near the best, and remakes the
weights from them, with 0 for every hypothesis that is far behind. In between, weights are
multiplied as rounds arrive, for as long as those left out are certain to be negligible.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from stochad._core.pools.dual_tree cimport DualTree
from stochad._core.pools.halfspace_kernels cimport FAN, LEAF, Node, TreeWalk, Visit
from stochad._core.pools.halfspaces cimport HalfspacePool, allocate
from stochad._core.pools.lazy_losses cimport LazyLosses

import numpy as np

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
