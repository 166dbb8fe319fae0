# The loop plays one lane: it draws from the lane's policy, scores the draw and gives the lane its
# feedback. It delegates all learning to the lane, and all checks of input to Python.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.delay cimport LateWatch, Redundancy
from stochad._core.base.extras cimport Extras, ExtrasCursor
from stochad._core.base.fields cimport Findings
from stochad._core.base.lane cimport Feedback, Lane, Memo
from stochad._core.base.lock cimport Lock
from stochad._core.base.rows cimport RowCursor, RowReader


cdef struct Outcome:
    Py_ssize_t choice     # the output drawn; 0 in regression
    double loss           # its loss
    double expected_loss  # the loss averaged over the draw


cdef class Loop:
    cdef readonly Lock lock
    cdef readonly Lane lane
    cdef readonly uint64_t key    # what the lanes are seeded from
    cdef readonly uint64_t draw_key  # a draw is a hash of (draw_key, rounds, draws)
    cdef public int64_t rounds    # learned so far
    cdef public int64_t draws     # made since the last round
    cdef public double loss       # realised and weighted, summed over all rounds
    cdef public RowCursor cursor  # None unless a lane reads the user's own rows
    cdef readonly ExtrasCursor extras
    cdef RowReader reader         # None sends every row to Python
    cdef readonly dict tallies    # what a sure certificate rests on, by name
    cdef vector[PyObject*] tally_members
    cdef readonly Redundancy redundancy
    cdef LateWatch watch

    # Weights. Lanes get losses times weight / unit, which keeps them within [0, 1].
    cdef public double weight     # summed over all rounds
    cdef public double unit       # the largest so far
    cdef public vector[double] units  # pairs (round, unit), noted each time that it has doubled
    cdef public bint weighted     # whether any weight was not 1
    cdef vector[double] weighted_losses

    # The step calls. While `policy_is_cached`, the lane's last `distribution` was at `row` and
    # gave `cached_policy`, so `predict` and then `learn` share that work.
    cdef vector[double] row
    cdef vector[double] next_row  # read here first, so that a bad row changes nothing
    cdef Findings row_findings, next_findings
    cdef vector[double] cached_policy
    cdef bint policy_is_cached
    cdef vector[double] loss_vector

    cpdef bint read(self, x, bint learning=*) except -1
    cdef int cache_policy(self) except -1
    cdef Py_ssize_t next_draw(self) except -1

    # Draw for a row that is not learned, from its `policy`.
    cdef Py_ssize_t draw_from(self, const double* policy) noexcept nogil

    cdef int play_row(self, Py_ssize_t label, double weight, Memo memo) except -1

    # Draw and score one round, changing nothing. `given` has one entry an output.
    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil

    # Set the loss to that of what was served, and return the class that `redundancy` observes.
    cdef Py_ssize_t score_served(
        self, const double* given, Memo memo, Outcome* outcome
    ) except -1 nogil

    # Give the lane what it may see of `feedback`. `share` is the row's weight over the unit.
    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil

    # Add a finished round to the tallies.
    cdef int tally(self, const double* x, const double* given, double weight) except -1 nogil

    # Count a finished round.
    cdef int count(self, double loss, double weight) except -1 nogil

    # The rest of a round, after `lane.prepare` and `lane.distribution(x, policy)`. `memo` is None
    # unless the row was served earlier.
    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, Outcome* outcome, double weight, Memo memo,
    ) except -1 nogil
