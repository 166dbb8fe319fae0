# The rows that were served and wait for a label. A label finds its row by an id or, where there is
# none, by the row's fingerprint. It learns nothing, and leaves all checks of input to Python.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from stochad._core.base.extras cimport Extra
from stochad._core.base.lane cimport Memo


cdef uint64_t fingerprint(
    const double* row, Py_ssize_t width, const Extra* extras, Py_ssize_t count
) noexcept nogil


@cython.final
cdef class Pending:
    cdef dict twins       # by fingerprint, the memos of rows that are alike
    cdef object named     # by the hash of an id, oldest first
    cdef object nameless  # by serial number, oldest first
    cdef object learned   # by the hash of an id, the fingerprint of the row that it had
    cdef Py_ssize_t nameless_bytes
    cdef int64_t served   # the next serial number
    cdef double lateness  # the recent share of labels whose row was not served in their round
    cdef int64_t owed     # rows served, less the labels that have come since

    cdef readonly Py_ssize_t limit  # of the rows with ids
    cdef readonly int64_t expired   # rows with ids that were dropped to keep to that
    cdef readonly int64_t unmatched  # labels that came while one was owed, and found no row

    cdef int add(self, Memo memo, bint is_drawn) except -1
    cdef Memo find(self, uint64_t mark, int64_t rounds, dict taken)
    cdef bint has_older(self, Memo memo) except -1

    cdef inline bint expects_prompt_labels(self) noexcept nogil:
        # Where rows repeat, a late label often finds a twin that was served in its own round.
        return self.lateness < 0.2

    cdef inline void note_lateness(self, bint is_late) noexcept nogil:
        self.lateness += (is_late - self.lateness) / 16
        if self.lateness < 1e-6:
            self.lateness = 0

    cdef inline void note_label(self, bint is_matched) noexcept nogil:
        if self.owed:
            self.owed -= 1
            self.unmatched += not is_matched
