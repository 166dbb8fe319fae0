# How a bandit and a recommender explore. Each has its own model of reward, and fills a `Ranking`
# with what it hopes of each action. Its `Doubts` say how much more to try those that it neglects.

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef struct Doubt:
    double odds     # that the action is better than its model says, by a change or by bad luck
    double squares  # the mean square of the errors at its latest tries
    double tries
    double last     # the round of the last one


@cython.final
cdef class Doubts:
    cdef vector[Doubt] slots  # one an action; items share them by a hash
    cdef double tried         # how many slots have had a try

    cdef double odds(self, Py_ssize_t slot, int64_t rounds) noexcept nogil
    cdef double chance(self, Py_ssize_t slot, int64_t rounds) noexcept nogil

    # `surprise` is how much better than forecast a try went. `noise` is its usual size, for all.
    cdef void observe(
        self, Py_ssize_t slot, int64_t rounds, double surprise, double noise
    ) noexcept nogil


@cython.final
cdef class Ranking:
    cdef readonly vector[double] estimates  # what each action is expected to earn
    cdef readonly vector[double] hopes      # the same with optimism; the highest is played most
    cdef vector[double] doubts              # the chance that each has improved unseen
    cdef double gamma                       # per unit of a gap between hopes

    # Set `gamma`. `noise` is the size of the model's errors, so that no declared range matters.
    cdef void set_pace(self, double scale, int64_t rounds, double noise) noexcept nogil

    # The share of play that doubts take, to be multiplied by an action's doubt.
    cdef double retry_rate(self, double total_doubt) noexcept nogil

    cdef void spread(self, double* chances) noexcept nogil
