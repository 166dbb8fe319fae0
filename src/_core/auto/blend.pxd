# A blend is a Kalman filter on the weights of a stack's views.

from libc.string cimport memcpy

from stochad._core.auto.kalman cimport add_scaled
from stochad._core.auto.source cimport SLOTS


cdef struct Blend:
    double weights[SLOTS]
    double covariance[SLOTS][SLOTS]
    double prior     # a weight's variance at first
    unsigned seen    # a bit for each view that it may use
    Py_ssize_t size  # past the last of those


cdef inline void keep_seen(const Blend* blend, const double* views, double* out) noexcept nogil:
    cdef Py_ssize_t view
    for view in range(blend.size):
        out[view] = views[view] if blend.seen >> view & 1 else 0


cdef inline void do_without(Blend* blend, unsigned views) noexcept nogil:
    # Condition on these views' weights being 0, so that the others make up for them.
    cdef double gain[SLOTS]
    cdef Py_ssize_t view, other
    cdef double variance
    for view in range(blend.size):
        if not views >> view & 1:
            continue
        variance = blend.covariance[view][view]
        if variance > 1e-12 * blend.prior:
            memcpy(gain, blend.covariance[view], sizeof(gain))
            add_scaled(blend.weights, -blend.weights[view] / variance, gain, SLOTS)
            for other in range(blend.size):
                add_scaled(blend.covariance[other], -gain[other] / variance, gain, SLOTS)
        blend.weights[view] = 0
        for other in range(SLOTS):
            blend.covariance[view][other] = blend.covariance[other][view] = 0
