cdef class Whitening:
    cdef readonly Py_ssize_t columns  # how many of a row's first entries it reads
    cdef readonly Py_ssize_t rank

    # A column is scaled as (x - centre) / scale - offset, and the basis then mixes the columns.
    # Its first `rank` outputs are the coordinates. The rest are 0 on the past inputs' affine hull.
    cdef const double[::1] centres, scales, offsets, fills
    cdef const double[:, ::1] basis
    cdef double[::1] outputs
    cdef double[::1] row              # the entries that `outputs` is for
    cdef bint filled, on_hull

    # The coordinates of x, valid until the next call. It also sets `on_hull`.
    cdef const double* coordinates(self, const double* x) noexcept nogil
