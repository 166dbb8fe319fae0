from stochad._core.pools.cells cimport CellPool


cdef enum:
    FAN_BITS = 3
    FAN = 8
    MOST_LEVELS = 11

# A tree serves one column and two classes. Its way 0 gives the first class to inputs below the
# cut and the second to the rest; way 1 does the opposite. Leaf i is cell i with the cut above it,
# so the last cell is in no leaf.
#
# A node's weights cover the cuts under each child, charged for the cells under the node only.
# Rounds multiply them, and before they can drift far they are remade from the children's losses.
cdef struct Node:
    double weights[FAN][2]  # by child and way; a hypothesis weighs exp(-eta * (its loss - anchor))
    double sums[2]
    double anchors[2]
    double totals[2]        # each class's loss
    double drift            # bounds eta times any hypothesis's charges since the weights were made
    double padding          # to three cache lines

cdef struct Column:
    Py_ssize_t first        # node of its first tree
    Py_ssize_t tree_size
    Py_ssize_t leaves
    Py_ssize_t levels
    Py_ssize_t offsets[MOST_LEVELS]  # where each level starts in a tree, lowest first

cdef struct Ways:
    double forward   # way 0
    double backward  # way 1


cdef class CutForest(CellPool):
    cdef const int[:, ::1] pairs      # the two classes of each tree of a column
    cdef Node* nodes
    cdef Column* layout
    cdef object storage               # owns `nodes` and `layout`
    cdef double[::1] factors          # what this round multiplies each class's weight by
    cdef double drift                 # as a node's, for the weights above the trees

    # The weights above the trees, by column, pair and way. A subclass remakes them in
    # `weigh_roots`, from `root_losses` and `root_sums`, and `charge_trees` keeps them current.
    cdef double[:, :, ::1] tops
    cdef void weigh_roots(self) noexcept nogil
    cdef Ways root_losses(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil
    cdef Ways root_sums(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil

    # The part of a tree's `tops` that is on cuts at or below the cell.
    cdef Ways passed(self, Py_ssize_t column, Py_ssize_t pair, Py_ssize_t cell) noexcept nogil

    # Record a round, and multiply `constants`, a weight for each class, by `factors`.
    cdef double[::1] constants
    cdef void charge_trees(self, const double* x, const double* loss) noexcept nogil

    cdef void fetch_paths(self, const Py_ssize_t* cells) noexcept nogil
    cdef Ways least_losses(self, Py_ssize_t column, Py_ssize_t pair) noexcept nogil


cdef class CutTree(CutForest):
    cdef Py_ssize_t constant_count
    cdef bint oriented

    cdef double least_constant(self) noexcept nogil

    # The least loss of the ways that are allowed.
    cdef inline double least_allowed(self, Ways losses) noexcept nogil:
        return losses.forward if self.oriented else min(losses.forward, losses.backward)
