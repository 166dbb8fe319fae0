cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector


cdef inline Py_ssize_t padded_size(Py_ssize_t size) noexcept nogil:
    # `size` rounded up by at most a quarter, so that most late columns and classes move no memory.
    cdef Py_ssize_t step = 1
    while size > 8 * step:
        step *= 2
    return size if size <= 16 else (size + step - 1) // step * step


@cython.final
cdef class Window:
    cdef Py_ssize_t width
    cdef Py_ssize_t stride    # padded_size(width); the spare cells are missing
    cdef Py_ssize_t capacity  # a power of two: row number t lies in slot t & (capacity - 1)
    cdef int64_t seen
    cdef vector[double] cells
    cdef vector[int32_t] labels  # 0 in regression
    cdef vector[double] values   # a row's weight; in regression, its target
    cdef vector[double] weights  # regression: empty until a row's weight is not 1

    cdef int64_t oldest(self) noexcept nogil
    cdef int add(
        self, const double* x, Py_ssize_t label, double value, double weight
    ) except -1 nogil

    cdef inline double weight_at(self, Py_ssize_t slot) noexcept nogil:
        return 1 if self.weights.empty() else self.weights[slot]
