cimport cython

from stochad._core.auto.boosting cimport BoostedTrees
from stochad._core.auto.forest cimport VIEWS, Forest
from stochad._core.auto.hashed cimport AdditiveModel, WordModel
from stochad._core.auto.linear_model cimport LinearModel
from stochad._core.auto.parameters cimport Parameters
from stochad._core.base.lane cimport Memo

# The sources of evidence about a class, from the simplest to the most fleeting.
cdef enum:
    LINEAR
    FREQUENCY
    ADDITIVE
    WORDS
    WORD_COUNTS
    BOOSTED
    FOREST  # the first of its views
    LAST_LABEL = FOREST + VIEWS
    NEIGHBOURS
    CLASS_SOURCES

cdef enum:
    MODELS = 3


@cython.final
cdef class Stacker:
    cdef Parameters params
    cdef double[:, ::1] weights        # one row a model
    cdef double[:, :, ::1] covariance
    cdef double[::1] trust             # each model's posterior probability
    cdef double[:, ::1] evidence       # one row a class; the owner fills it
    cdef double[:, ::1] forecasts      # one row a model
    cdef Py_ssize_t classes            # those that `forecasts` is over

    cdef void predict(self, Py_ssize_t classes, double* chances) noexcept nogil
    cdef void learn(self, Py_ssize_t label, double weight, double redundancy) noexcept nogil


cdef enum:
    TARGET_SOURCES = 13  # the forest's views, and those that stacking.pyx lists


@cython.final
cdef class TargetStacker:
    # Targets must be under 1e301 in size, so that no sum of them overflows.
    cdef Parameters params
    cdef Forest forest
    cdef LinearModel level   # of the target less `origin`
    cdef LinearModel change  # of the target's change, on the cells' changes
    cdef AdditiveModel additive  # of the target less the anchor
    cdef WordModel words         # the same
    cdef BoostedTrees boosted    # None in a bandit
    cdef bint robust
    cdef double origin
    cdef double last_target
    cdef double[::1] last_row
    cdef bint steady          # whether it predicts by the blend that has no fleeting source
    cdef double[:, ::1] weights  # of the corrections, one row a blend
    cdef double[:, :, ::1] covariance
    cdef double[:, ::1] misses  # rows for `track`

    # Set by `predict`.
    cdef double[::1] changes
    cdef double anchor
    cdef double served_anchor
    cdef double level_guess
    cdef double change_guess
    cdef double corrections[TARGET_SOURCES]
    cdef double mean
    cdef double served  # the mean that is scored; a late target's is older than `mean`

    cdef double predict(self, const double* x) except? -1 nogil
    cdef int exchange(self, Memo memo) except -1 nogil

    # After `predict` at x. The blends take the round as `credit` of one.
    cdef int learn(self, const double* x, double target, double credit) except -1 nogil
    cdef double typical_miss(self) noexcept nogil
