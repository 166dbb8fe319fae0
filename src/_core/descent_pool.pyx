"""Online gradient descent over affine functions (Zinkevich, 2003), for a convex loss."""

from libc.math cimport sqrt

from stochad._core.pool cimport Pool
from stochad._core.target_scale cimport TargetScale
from stochad._core.whitening cimport Whitening

import numpy as np

from stochad._saved import saved_between

# With the range as [0, 1], a function that keeps to it on the past inputs has coefficients within
# this distance of the constant 1/2.
cdef double RADIUS = 0.5
# Regret is at most (1 / (2 STEP) + STEP) times the root of the summed squared gradients.
cdef double STEP = 0.25
# Half the width of the chord that stands in for the loss's slope.
cdef double CHORD = 2.0 ** -20
cdef double LARGEST_SAVED = 1e290


cdef class DescentPool(Pool):
    """Its `best_loss` is a lower bound, in the scale's units, from the tangents of the losses."""

    cdef TargetScale scale
    cdef Whitening frame
    cdef double farthest           # an input whose coordinates are longer is an outlier
    cdef double[::1] coefficients  # the frame's coordinates, then the constant
    cdef double squared_gradients
    # The sum of the tangents, as a function of the coefficients.
    cdef double[::1] tangent_slopes
    cdef double tangent_height

    def __init__(self, width, TargetScale scale not None, Whitening frame not None, farthest):
        super().__init__(width, 1, 0)
        self.scale, self.frame, self.farthest = scale, frame, farthest
        self.coefficients, self.tangent_slopes = np.zeros((2, frame.rank + 1))

    cdef double position(self, const double* point) noexcept nogil:
        cdef double position = 0.5 + self.coefficients[self.frame.rank]
        cdef Py_ssize_t axis
        for axis in range(self.frame.rank):
            position += self.coefficients[axis] * point[axis]
        return min(max(position, 0.0), 1.0)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        out[0] = self.scale.value_at(self.position(self.frame.coordinates(x)))
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const double* point = self.frame.coordinates(x)
        cdef Py_ssize_t axis, rank = self.frame.rank
        cdef double position = self.position(point), length = 1, norm = 0, step
        cdef double before = max(position - CHORD, 0.0), after = min(position + CHORD, 1.0)
        cdef double cost = self.scale.cost_at(before, loss[0])
        cdef double slope = (self.scale.cost_at(after, loss[0]) - cost) / (after - before)
        if (position == 1 and slope < 0) or (position == 0 and slope > 0):
            slope = 0
        for axis in range(rank):
            length += point[axis] * point[axis]
        length = sqrt(length)
        if length > self.farthest:
            slope *= self.farthest / length
        elif self.frame.on_hull:
            # Lowered by all that the chord can lie above the loss.
            self.tangent_height += cost + slope * (0.5 - before) - 4 * CHORD * self.scale.steepness
            self.tangent_slopes[rank] += slope
            for axis in range(rank):
                self.tangent_slopes[axis] += slope * point[axis]
        self.squared_gradients += (slope * length) * (slope * length)
        if self.squared_gradients == 0:
            return 0
        step = STEP * slope / sqrt(self.squared_gradients)
        for axis in range(rank + 1):
            self.coefficients[axis] -= step * (point[axis] if axis < rank else 1)
            norm += self.coefficients[axis] * self.coefficients[axis]
        if norm > RADIUS * RADIUS:
            for axis in range(rank + 1):
                self.coefficients[axis] *= RADIUS / sqrt(norm)
        return 0

    def best_loss(self):
        return self.tangent_height - RADIUS * float(np.hypot.reduce(np.abs(self.tangent_slopes)))

    def state(self):
        return {
            "coefficients": np.array(self.coefficients),
            "squared_gradients": np.array(self.squared_gradients),
            "tangent_slopes": np.array(self.tangent_slopes),
            "tangent_height": np.array(self.tangent_height),
        }

    def restore(self, state):
        size, largest = self.frame.rank + 1, LARGEST_SAVED
        self.coefficients = saved_between(state, "coefficients", -1, 1, size)
        self.squared_gradients = saved_between(state, "squared_gradients", 0, largest)
        self.tangent_slopes = saved_between(state, "tangent_slopes", -largest, largest, size)
        self.tangent_height = saved_between(state, "tangent_height", -largest, largest)
