from libc.stdint cimport int64_t, uint64_t

from stochad._core.target_loss cimport TargetLoss


cdef class TargetScale:
    cdef readonly TargetLoss loss
    cdef readonly double low, high
    cdef readonly double unit       # the most that two predictions' losses differ, in user's units
    cdef readonly double steepness  # bounds the slope of `cost` along the range, taken as [0, 1]

    # The loss in multiples of `unit`.
    cdef double cost(self, double prediction, double target) except? -1 nogil

    # The same for a position along the range. A named loss is not blurred by a large offset.
    cdef double cost_at(self, double position, double target) except? -1 nogil

    # The prediction at `position` along the range, where 0 is `low` and 1 is `high`.
    cdef inline double value_at(self, double position) noexcept nogil:
        return min(self.high, self.low + (self.high - self.low) * max(position, 0.0))


cdef class Dice:
    cdef uint64_t key
    cdef public int64_t round

    cdef double uniform(self) noexcept nogil
