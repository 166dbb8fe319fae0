from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.calibration cimport Calibration
from stochad._core.base.history cimport History
from stochad._core.base.pool cimport Pool

cdef struct Feedback:
    # Full information: each output's loss, in [0, 1]. Regression: the target. Bandit: NULL.
    const double* loss
    Py_ssize_t label    # the true class, or -1 where only losses are known
    Py_ssize_t action   # bandit: the output tried, else -1
    double cost         # bandit: its loss, in [0, 1]
    double probability  # bandit: the chance with which it was tried, in (0, 1]
    # For classes, `loss` already holds the row's weight, as a share of the largest.
    double weight       # the row's, over the mean row's
    double share        # regression: the row's, over the largest so far
    double redundancy   # how many late labels tell as much as one prompt one; at least 1
    # Whether the lanes' last output is what was served. It is not if the label's class was unknown
    # then, or nothing had been learned, or if a bandit's action came from another policy.
    bint scored


cdef inline Py_ssize_t label_of(const Feedback* feedback, Py_ssize_t outputs) noexcept nogil:
    # Under full information: the true class or, where only losses are known, the first best one.
    cdef Py_ssize_t output, best = 0
    if feedback.label >= 0:
        return feedback.label
    for output in range(outputs):
        if feedback.loss[output] < feedback.loss[best]:
            best = output
    return best


cdef class Memo:
    # What the lanes said at a row, kept until its label comes.
    cdef readonly int64_t rounds      # those learned by then
    cdef readonly Py_ssize_t choice   # the output served, or -1 if none was known
    cdef readonly vector[double] forecast, policy  # one entry for each output then known
    cdef readonly vector[double] values
    cdef readonly vector[double] bands  # what a regressor's `Bands` wrote, if it has any
    cdef Py_ssize_t place             # of the next value to recall; -1 while it is being written
    cdef bint is_learned

    # For the store in which it waits.
    cdef readonly int64_t serial        # counts the rows in the order of serving
    cdef readonly uint64_t fingerprint  # of the row, or 0 if that is not known
    cdef uint64_t name                  # the hash of its id, or 0. Only then is the row kept:
    cdef vector[double] cells
    cdef list extras
    cdef bint is_gone

    # Its label, if that has come and is held back. The row is then kept too.
    cdef vector[double] given
    cdef Py_ssize_t label
    cdef double weight

    # Make it ready to be written.
    cdef int begin(
        self, int64_t rounds, Py_ssize_t choice, Py_ssize_t outputs,
        const double* policy, const double* forecast,
    ) except -1 nogil

    # Append `count` entries of `data`, or overwrite them with the next that were appended.
    cdef int exchange(self, double* data, Py_ssize_t count) except -1 nogil

    # The same for one entry an output. Outputs that came later are recalled as 0.
    cdef int exchange_outputs(self, double* data, Py_ssize_t outputs) except -1 nogil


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

    # After `distribution`: write what `update` scores into `memo`, or take it from there.
    cdef int exchange(self, Memo memo) except -1 nogil

    # The last `distribution` was at this x with no update since, so its work may be reused.
    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil


cdef class VotingLane(Lane):
    cdef Py_ssize_t vote  # the output that it favoured at the last row


cdef class PoolLane(Lane):
    cdef readonly Pool pool           # None between epochs; it may be narrower than the lane
    cdef readonly int64_t left        # rounds until `renew`; 0 while there is no pool
    cdef public History past          # each row, then its losses if the history is wide enough
    cdef readonly double smoothing    # Exp4-IX: added to the probability in a loss estimate
    cdef readonly double exploration  # Exp4: the share of play that is uniform
    cdef vector[double] estimate
    cdef readonly Calibration calibration  # None if the forecast is the policy
    cdef vector[double] served        # the policy that the calibration learns from

    # For a round of `play`: turn its policy into the forecast, and then learn from its label.
    cdef void calibrate_played(
        self, double* policy, const double* loss, Py_ssize_t label
    ) noexcept nogil
    cdef void remember(self, const double* x, const double* loss) noexcept nogil
    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil
