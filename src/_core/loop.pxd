# The loop plays one lane: it draws from the lane's policy, scores the draw and gives the lane its
# feedback. It delegates all learning to the lane, and all checks of input to Python.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.delay cimport Redundancy
from stochad._core.base.extras cimport Extras, ExtrasCursor
from stochad._core.base.fields cimport Findings
from stochad._core.base.journal cimport Entry, Journal
from stochad._core.base.lane cimport Feedback, Lane, Memo
from stochad._core.base.lock cimport Lock
from stochad._core.base.pending cimport Pending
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
    cdef public Pending pending   # None if it keeps nothing of what it serves
    cdef public Journal journal   # or None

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
    cdef vector[double] loss_vector, scratch

    # What was served at `row`. It goes to `pending` only if its label is not the next to come.
    cdef Py_ssize_t forecasts_served
    cdef vector[Py_ssize_t] draws_served
    cdef size_t memo_size  # the values that the last one had
    cdef Memo prompt  # stands for that, when the label is the next

    # Late labels often come sorted, and a model that learned them so would take that for a change.
    # So those that overtake a row are held until something is asked, and learned in served order.
    cdef public bint reorders
    cdef list held

    cpdef release(self)
    cpdef int shelve(self) except -1
    cpdef leave_row(self)  # before anything that makes the lane forget its last `distribution`
    cdef int point_at(self, Extras extras, given, Py_ssize_t row) except -1
    cdef int check_batch(
        self, const double[:, ::1] X, const double[:, ::1] given, const Py_ssize_t[::1] labels,
        const double[::1] weights, const unsigned char[::1] unlabelled,
    ) except -1
    cdef int evaluate(self, const double* x, double* policy) except -1 nogil

    # The same with the forecast, for a row of a batch.
    cdef int answer(self, const double* x, double* policy, double* forecast) except -1 nogil

    # In place of that row's answer, what was served for it.
    cdef int recall(self, Memo memo, double* policy, double* forecast) except -1 nogil

    # After `answer`: keep all that the lanes will be scored on.
    cdef int write(
        self, Memo memo, Py_ssize_t choice, const double* policy, const double* forecast
    ) except -1 nogil

    cpdef bint read(self, x, bint learning=*) except -1
    cdef int cache_policy(self) except -1
    cdef void note_forecast(self) noexcept  # that one was served at `row`
    cdef Py_ssize_t next_draw(self) except -1

    # Draw for a row that is not learned, from its `policy`.
    cdef Py_ssize_t draw_from(self, const double* policy) noexcept nogil

    cdef int play_row(self, Py_ssize_t label, double weight, Memo memo) except -1

    # Draw and score one round, changing nothing. `given` has one entry an output.
    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil

    # Set the outcome to that of what was served.
    cdef int score_served(self, const double* given, Memo memo, Outcome* outcome) except -1 nogil

    # For the journal. `forecast` covers the first `known` outputs.
    cdef Entry entry_for(
        self, const double* given, Py_ssize_t label, const double* forecast, Py_ssize_t known
    ) noexcept nogil

    # The class that `redundancy` observes.
    cdef Py_ssize_t news_in(self, const Entry* entry) noexcept nogil

    # Give the lane what it may see of `feedback`. `share` is the row's weight over the unit.
    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil

    # Add a finished round to the tallies.
    cdef int tally(self, const double* x, const double* given, double weight) except -1 nogil

    # Count a finished round.
    cdef int count(self, double loss, double weight) except -1 nogil

    # The rest of a round, after `lane.prepare` and `answer`. `memo` is None unless the row was
    # served earlier. With no `forecast`, the round is left out of the journal.
    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label, const double* policy,
        const double* forecast, Outcome* outcome, double weight, Memo memo,
    ) except -1 nogil
