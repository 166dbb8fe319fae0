cdef class Pool:
    cdef readonly Py_ssize_t width    # entries in a row x
    cdef readonly Py_ssize_t outputs  # entries in a mass or a loss vector
    cdef readonly double eta          # finite and >= 0
    cdef double share                 # regression: the weight of the next charge, in (0, 1]

    # Called with the GIL before the next `rows` rows of X; says how many (>= 1) it is ready for.
    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1

    # The share of the weight on each output. Calling it never alters a later result.
    cdef int mass(self, const double* x, double* out) except -1 nogil

    # Every hypothesis pays loss[its output at x]. Losses are finite and >= 0, but a bandit's
    # estimates go far above 1. No call to `mass` need come first.
    cdef int charge(self, const double* x, const double* loss) except -1 nogil

    # Forget all losses. An engine with no quick way returns False, and must then be made anew.
    cdef bint restart(self) except -1

    # `mass` then `charge` for each row, or only `charge` if `out` is NULL. Arrays are C-ordered.
    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil
