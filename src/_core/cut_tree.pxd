from stochad._core.cell_pool cimport CellPool


# One pair of classes, over the cuts under a node and the losses in the cells under it.
cdef struct Entry:
    double least
    double count
    double left_share  # of the weight, on the cuts under the left child

cdef struct Pair:
    int below  # the class given to inputs below the cut
    int above

# One column. Leaf i is cell i with the cut above it, so the last cell is in no leaf.
cdef struct Tree:
    double* nodes   # each is a total for each class, then an Entry for each pair
    double* cells
    Py_ssize_t leaves
    Py_ssize_t deepest
    int depth


cdef class CutTree(CellPool):
    cdef Py_ssize_t constants     # the first classes, which are hypotheses by themselves
    cdef Py_ssize_t pair_count
    cdef Py_ssize_t node_size     # in doubles
    cdef const Pair* pairs
    cdef Tree* trees
    cdef object storage           # owns what the pointers point to
    cdef const int[::1] every_pair
    cdef const int[:, ::1] pairs_with  # for each class, the pairs that hold it

    # For each pair: the weight on cuts not yet placed, on those at or below x, on those above x.
    cdef double[::1] unplaced, passed, coming

    cdef void roots(self, const Tree* tree, double* least, double* count) noexcept nogil
    cdef void descend(self, const Tree* tree, Py_ssize_t cell) noexcept nogil
    cdef double least_loss(self) noexcept nogil
    cdef double[:, ::1] root_least, root_count  # by column and pair, with the last cell
    cdef void fetch_paths(self, const Py_ssize_t* cells) noexcept nogil
