# Forecasts quantiles of the target around a centre that its owner supplies.
#
# Trees give the typical error near the row, and a histogram the shape of errors in that unit. An
# additive model then moves each level, in log odds, to where it holds for rows like this one. If
# many targets are one value, it also gives the chance of that, and the rest is of the others.

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.auto.additive cimport AdditiveModel
from stochad._core.auto.forest cimport Forest
from stochad._core.auto.residuals cimport Atom, Histogram
from stochad._core.auto.source cimport Miss, Scene
from stochad._core.base.lane cimport Lane


cdef struct Basis:
    double centre
    double spread
    double rounds  # those that it had learned


@cython.final
cdef class QuantileLane(Lane):
    cdef Scene scene
    cdef double[::1] levels
    cdef Forest spreads  # of the absolute errors
    cdef Miss miss
    cdef Histogram errors
    cdef Atom atom
    cdef AdditiveModel local  # its outputs are the levels, and then the atom
    cdef double[::1] shifts   # of the levels, which track what was served
    cdef double[::1] given    # None, or multiples of the spread to use until errors are known
    cdef int64_t rounds
    cdef int signs

    # The owner sets `fresh.centre` before `distribution`, which sets the rest. For a late target
    # it then sets `served` and `quantiles` to what they were.
    cdef Basis fresh, served
    cdef vector[double] quantiles
    cdef vector[double] row       # the centre, the spread and x
    cdef vector[double] own_levels  # among the targets that are not the atom; NaN at the atom
    cdef vector[double] multiples   # of the spread, at those levels
    cdef vector[double] ties        # how much of a target that equals a quantile counts as below
    cdef double chance            # of the atom

    cdef int learn(
        self, const double* x, double target, double weight, double redundancy
    ) except -1 nogil
