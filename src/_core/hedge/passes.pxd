# The vector passes that the bare kernels share.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport log
from libc.stdint cimport uint8_t
from libcpp cimport bool as cbool


cdef extern from "hedge/dispatch.hpp" namespace "hedge" nogil:
    enum: BLOCK  # experts in one pass

    cdef cppclass Tally:
        double expected, least, peak

    cdef cppclass Ahead:
        Ahead()
        const char* start
        Py_ssize_t bytes_per_expert

    cdef cppclass Passes:
        double weigh(const double*, const double*, double, double, double*, Py_ssize_t, Ahead) const
        void pay(const double*, const double*, const double*, double*, Py_ssize_t, Tally*) const
        void blend(double*, double, const double*, double, Py_ssize_t) const
        void decay(
            const uint8_t*, Py_ssize_t, Py_ssize_t, double, double*, Py_ssize_t, double*, uint8_t*
        ) const
        cbool mix_choices(
            const double*, cbool, const double*, Py_ssize_t, Py_ssize_t, double*
        ) const
        cbool mix_chances(const double*, const double*, Py_ssize_t, Py_ssize_t, double*) const
        double charge_choices(
            const double*, cbool, Py_ssize_t, double, const double*, double*, Py_ssize_t
        ) const
        double charge_and_shrink(
            const double*, cbool, Py_ssize_t, double, double, const double*, double*,
            const double*, double*, Py_ssize_t,
        ) const
        double charge_chances(
            const double*, Py_ssize_t, double, const double*, double*, Py_ssize_t
        ) const

    const Passes* choose_passes(int widest)


cdef enum:
    PADDING = 8   # the kernels' arrays hold a multiple of this many experts


cdef inline double log_ratio(double top, double bottom) noexcept nogil:
    # Only a prior with subnormal entries can take the ratio out of range.
    cdef double ratio = top / bottom
    return log(ratio) if DBL_MIN < ratio < DBL_MAX else log(top) - log(bottom)
