from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t

from stochad._core.pools.dual_tree cimport DualTree
from stochad._core.pools.halfspace_kernels cimport Kernels, Shape


cdef class LazyLosses:
    cdef DualTree tree
    cdef const Kernels* kernels
    cdef Shape shape
    cdef Py_ssize_t pairs
    cdef list books, memory  # the arrays that `advance` changes, and the rest

    cdef double* log          # a ring of `capacity` rounds
    cdef Py_ssize_t capacity
    cdef int64_t now          # rounds logged
    cdef Py_ssize_t backlog   # rounds logged since the last whole `advance`; at most `window`
    cdef Py_ssize_t window
    cdef Py_ssize_t patience  # a bundle is charged when 1 to 1.5 times this many rounds behind

    cdef int64_t* seen   # for each node: the rounds that its `bounds` or its leaves' losses cover
    cdef int64_t* due    # for each node: when something under it must next be charged
    cdef double* bounds  # for each node, pair and child: no plane there has lost less
    cdef double* losses  # for each leaf, pair and lane; inf where no plane is
    cdef int32_t leader  # the leaf that last held the best plane; searches start there

    # The state of a search. Lists and sums have a part for each height.
    cdef double best, max_lag
    cdef bint interruptible
    cdef double work       # rounds tested since the last look for Ctrl-C
    cdef int32_t* lists    # the rounds that cross the box in hand
    cdef uint8_t* crossed  # the children that each of them crosses
    cdef double* sums      # what the other rounds cost on each side of each child
    cdef double* bulk      # the same for the box in hand
    cdef double* scratch

    cdef open_log(self, Py_ssize_t rounds)
    cdef double* next_round(self) noexcept nogil
    cdef void commit(self) noexcept nogil
    cdef double advance(self, double rival, double max_lag, bint interruptible) except -1 nogil
    cdef double bound(self, Py_ssize_t index, Py_ssize_t slot) noexcept nogil
    cdef int charge_node(self, Py_ssize_t index, Py_ssize_t count) except -1 nogil
    cdef void charge_leaves(self, Py_ssize_t index, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t pick(self, Py_ssize_t height, Py_ssize_t count, int slot) noexcept nogil
    cdef Py_ssize_t scan(
        self, Py_ssize_t index, Py_ssize_t slot, int64_t begin, int64_t end, int32_t* crossing
    ) noexcept nogil
    cdef void tighten(self, Py_ssize_t index, Py_ssize_t slot) noexcept nogil
    cdef void schedule(self, Py_ssize_t index) noexcept nogil
    cdef int poll(self) except -1 nogil
    cdef table(self)
    cdef logged(self)
    cdef peek(self, double rival, double max_lag, bint tabulate)
    cdef tuple contents(self)
    cdef load(self, losses, charged, pending)
    cdef int reopen(self, Py_ssize_t index, int32_t[::1] charged, int64_t end) except -1
    cdef int level(self, Py_ssize_t leaf, int face, int32_t* charged, int32_t end) except -1
