"""The interface of everything that plays."""


cdef class Lane:
    """Something that gives a distribution for a row, then learns from feedback."""

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs):
        self.width = width
        self.outputs = outputs

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int forecast(self, double* out) except -1 nogil:
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        raise NotImplementedError

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        """Add columns, missing from every past row, and classes, each after the known ones."""
        self.width = width
        self.outputs = outputs

    def leaders(self, count, columns, classes):
        """At most `count` pairs (weight, description), heaviest first."""
        raise NotImplementedError

    def state(self):
        """What was learned, as nested dicts and lists of plain values and arrays."""
        raise NotImplementedError

    def restore(self, state):
        """Load `state` into a new lane of the same width, outputs and settings."""
        raise NotImplementedError
