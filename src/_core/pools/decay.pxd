# The chain engines hold each sum of weights beside a loss that weighs 1, and compare two sums by
# the lag between their losses. So nothing is lost to underflow, whatever eta is.

from libc.math cimport exp

cdef enum:
    TABULATED_LAGS = 2048

cdef struct Decay:
    double eta
    double cutoff                  # weights below exp(-cutoff) count as 0, so none is subnormal
    double table[TABULATED_LAGS]   # 0/1 losses give whole lags, which then need no exp


cdef inline double computed_decay(const Decay* rate, double lag) noexcept nogil:
    cdef double exponent = rate.eta * lag
    return exp(-exponent) if exponent < rate.cutoff else 0


cdef inline void set_decay(Decay* rate, double eta, double cutoff) noexcept nogil:
    cdef int lag
    rate.eta = eta
    rate.cutoff = cutoff
    for lag in range(TABULATED_LAGS):
        rate.table[lag] = computed_decay(rate, lag)


cdef inline double decay(const Decay* rate, double lag) noexcept nogil:
    # The weight of a hypothesis that is `lag` >= 0 behind one of weight 1; 0 if `lag` is infinite.
    if lag < <double>TABULATED_LAGS and <int>lag == lag:
        return rate.table[<int>lag]
    return computed_decay(rate, lag)
