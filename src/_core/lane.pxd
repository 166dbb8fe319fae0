cdef struct Feedback:
    # Full information: each output's loss, in [0, 1]. Regression: the target. Bandit: NULL.
    const double* loss
    Py_ssize_t label    # the true class, or -1 where only losses are known
    Py_ssize_t action   # bandit: the output tried, else -1
    double cost         # bandit: its loss, in [0, 1]
    double probability  # bandit: the chance with which it was tried, in (0, 1]


cdef class Lane:
    cdef readonly Py_ssize_t width    # entries in a row x
    cdef readonly Py_ssize_t outputs  # classes or actions; 1 in regression

    # Called with the GIL before the next `rows` rows of X; says how many (>= 1) it is ready for.
    # It may be called again for the same round, and if it raises, nothing has changed.
    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1

    # The policy at x; in regression, the prediction. Calling it never alters a later result.
    cdef int distribution(self, const double* x, double* out) except -1 nogil

    # `out` holds the last distribution. A lane with a better forecast of the label overwrites it.
    cdef int forecast(self, double* out) except -1 nogil

    # The last `distribution` was at this x with no update since, so its work may be reused.
    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil
