# A source is one model of the label. Its stack asks each for a few *views* of a row, and learns how
# far to trust each view. A source that earns nothing may be put to sleep, and its views are then 0.

cimport cython
from libc.stdint cimport int64_t

from stochad._core.auto.parameters cimport Parameters

cdef enum:
    SLOTS = 16  # room for the views of all of a stack's sources


cdef struct Miss:
    double typical         # the size of an error
    double least, largest  # among the latest few, which undo an outlier or a change of scale


cdef struct Lesson:
    Py_ssize_t label      # 0 in regression
    double value          # the row's weight; in regression, its target
    double weight         # regression: the row's, over the mean row's. It is 1 for classes.
    const double* target  # classes: the chance that each should have had
    const double* errors  # those of the stack's forecast, one an output
    double redundancy     # of a late label
    double unrest         # classes: the stack's trust in its fleeting views


@cython.final
cdef class Scene:
    # What a stack and its sources share. The stack keeps it up to date.
    cdef Parameters params
    cdef Py_ssize_t outputs
    cdef bint is_regression
    cdef bint robust             # regression: whether outliers are discounted
    cdef int64_t seen            # rows learned; while a row is being learned, that one too
    cdef double[:, ::1] views    # one row an output. For a class, a view is in log odds.
    cdef double[::1] frequencies  # of the classes
    cdef double anchor           # regression: the estimate from which the views are corrections
    cdef Miss anchor_miss
    # A bandit's: the root of the mean squared error, or else 0. Clicks are rare, so the size of
    # the latest errors says little of the noise.
    cdef double noise
    cdef double leverage  # regression: the variance of a linear estimate at the row, over the noise

    cdef void track(self, Miss* miss, double error) noexcept nogil
    cdef double influence(self, const Miss* miss, double error) noexcept nogil


cdef class Source:
    cdef Scene scene
    cdef Parameters params
    cdef readonly str name        # in the saved state
    cdef Py_ssize_t place         # of its first view
    cdef Py_ssize_t count         # of its views,
    cdef Py_ssize_t lasting       # of which these first ones still hold when labels stop coming
    cdef bint corrects_anchor     # regression: it learns what the anchor leaves, and is no rival
    cdef readonly double price    # the share of the loss that it must save; at 0 it never sleeps
    cdef readonly Source support  # one without which it has nothing to say, or None

    # Write its views of x. It never alters a later result.
    cdef int predict(self, const double* x) except -1 nogil

    # After `predict` at x.
    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil

    # In place of those two, while it sleeps.
    cdef int rest(self, const double* x, const Lesson* lesson) except -1 nogil

    # Write a view of the classes as log odds against the best of `scores`.
    cdef void show(self, Py_ssize_t view, const double* scores, double scale) noexcept nogil


cdef inline double clip(double value, double limit) noexcept nogil:
    return min(value, limit) if value > -limit else -limit
