from stochad._core.cut_forest cimport CutForest, Ways


cdef class CutTree(CutForest):
    cdef Py_ssize_t constant_count
    cdef bint oriented

    cdef double least_constant(self) noexcept nogil

    # The lesser loss of the ways that are allowed.
    cdef inline double lesser(self, Ways losses) noexcept nogil:
        return losses.forward if self.oriented else min(losses.forward, losses.backward)
