from cpython.object cimport PyObject
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Feedback, Lane

cdef enum:
    STAND_IN = 1  # the lane that plays the weight of any that rest


cdef class Mixer(Lane):
    cdef readonly dict lanes       # by name; owns what `members` points to
    cdef vector[PyObject*] members
    cdef Py_ssize_t count
    cdef Py_ssize_t rounds
    cdef vector[char] resting      # whether each lane sits this round out
    cdef vector[char] asleep       # whether each said NaN at the last row: it has no opinion
    cdef double[::1] awake_shares  # `shares` among the others
    cdef double[:, ::1] advice     # each member's last distribution
    cdef double[::1] losses        # each member's loss in the round being learned

    # AdaHedge.
    cdef double[::1] prior         # positive, sums to 1
    cdef double complexity         # ln(1 / least prior)
    cdef double temperature        # 1 / rate: the mixability gaps so far, over the complexity
    cdef double[::1] lags          # total loss less the leader's
    cdef double[::1] shares        # the weights, which sum to 1
    cdef double[::1] played        # the shares with which the round being learned was served
    cdef double potential          # the soft minimum of `lags` at the present rate

    cdef void reweigh(self) noexcept nogil
    cdef bint weigh_awake(self) noexcept nogil  # False if all are asleep
    cdef void stand_in_for_sleepers(self) noexcept nogil
    cdef void charge(self) noexcept nogil
    cdef int update_lanes(self, const double* x, const Feedback* feedback) except -1 nogil
