from libc.stdint cimport int32_t

from stochad._core.pools.halfspace_kernels cimport Node


cdef class DualTree:
    cdef list memory
    cdef Py_ssize_t width, leaves, node_count, roots, height
    cdef Node* nodes     # breadth first, so the roots come first and a child follows its parent
    cdef double* boxes
    cdef double* planes
    cdef object places   # for each of the grid's planes, leaf * LEAF + lane
    cdef object parents  # for each leaf, its node

    cdef void link(self) noexcept
    cdef fill(self, const double[:, ::1] planes, const int32_t[::1] members, Node root)
    cdef void enclose(self, Py_ssize_t index) noexcept nogil
