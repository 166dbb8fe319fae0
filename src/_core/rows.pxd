cdef class RowReader:
    cdef readonly Py_ssize_t width
    cdef tuple names   # at most `width`, or None where columns are unnamed
    cdef bint lenient  # whether gaps and text are allowed

    cdef bint read(self, object x, double* out) except -1
