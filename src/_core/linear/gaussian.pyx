"""Exponential weights over all linear classifiers, kept Gaussian by matching moments each round.

That is assumed-density filtering (Opper, 1998). It has no proof, but the loss is bounded, so a
wrong label far from the plane moves it little.
"""

from libc.math cimport exp, sqrt
from libc.string cimport memcmp, memcpy

from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.cells cimport is_number

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between

cdef double FARTHEST = 1e100  # a standardised cell is cut off here, so that its square is finite
cdef double LONGEST_ROW = 2   # in typical lengths; a longer row keeps only its direction
# A step adds this share of the trace to each variance: far more than rounding can take from any
# direction, so a covariance stays positive.
cdef double JITTER = 1e-14
cdef double LARGEST_SAVED = 1e100
cdef long long RESCALE_PERIOD = 64


cdef class RowFrame:
    """Centres and scales each column, appends a 1, and whitens the result.

    A cell that is no number counts as its column's centre.
    """

    def __init__(self, centres, scales, whitening=None):
        self.algebra = choose_algebra(4)
        self.columns = len(centres)
        self.size = self.columns // 4 * 4 + 4
        load_doubles(self.centres, centres / 2)
        load_doubles(self.scales, scales)
        self.scaled.resize(self.size)
        if whitening is not None:
            self.block = whitening.shape[1]
            if len(whitening) != self.size or self.block % 4 or not self.block:
                raise ValueError("the whitening does not fit the frame")
            load_doubles(self.whitening, whitening)

    cdef double apply(self, const double* x, double* out) noexcept nogil:
        cdef Py_ssize_t index
        cdef double* scaled = self.scaled.data()
        cdef double cell, length, longest = LONGEST_ROW * sqrt(self.columns + 1.0)
        for index in range(self.columns):
            cell = 2 * ((x[index] / 2 - self.centres[index]) / self.scales[index])
            scaled[index] = min(max(cell, -FARTHEST), FARTHEST) if is_number(cell) else 0
        scaled[self.columns] = 1
        if self.whitening.empty():
            memcpy(out, scaled, self.size * sizeof(double))
        else:
            self.algebra.multiply(self.whitening.data(), self.size, self.block, scaled, out)
        length = sqrt(self.algebra.dot(out, out, self.size))
        if length > longest:
            for index in range(self.size):
                out[index] *= longest / length
        return min(length, longest)

    def coordinates(self, const double[:, ::1] X):
        """The coordinates of each row."""
        cdef Py_ssize_t row
        if X.shape[1] != self.columns:
            raise ValueError("the rows do not fit the frame")
        result = np.empty((X.shape[0], self.size))
        cdef double[:, ::1] out = result
        for row in range(X.shape[0]):
            self.apply(&X[row, 0], &out[row, 0])
        return result


cdef class GaussianPool(Pool):
    """Plays the largest of its linear scores. Weights are correlated only within a `block`.

    With more than two outputs, the mass on each is in proportion to its odds of passing the leader,
    and a charge moves only the best output and its strongest rival.
    """

    def __init__(
        self, Py_ssize_t width, Py_ssize_t outputs, double eta, double noise, double drift,
        Py_ssize_t block, bint regresses=False, int widest=4,
    ):
        super().__init__(width, outputs, eta)
        if width < 4 or block < 4 or width % 4 or block % 4 or outputs < 2:
            raise ValueError("the width and the block must be multiples of 4")
        self.algebra = choose_algebra(widest)
        self.noise = noise
        self.drift = drift
        self.block = block
        self.regresses = regresses
        self.models = 1 if outputs == 2 and not regresses else outputs
        self.means.resize(self.models * width)
        self.gains.resize(self.models * width)
        self.covariances.resize(self.models * width * block)
        cdef Py_ssize_t row
        for row in range(self.models * width):
            self.covariances[row * block + row % width % block] = 1
        self.row.resize(width)
        self.scores.resize(self.models)
        self.variances.resize(self.models)

    cdef void score(self, const double* x) noexcept nogil:
        cdef Py_ssize_t model
        if self.scored and memcmp(x, self.row.data(), self.width * sizeof(double)) == 0:
            return
        memcpy(self.row.data(), x, self.width * sizeof(double))
        for model in range(self.models):
            self.scores[model] = self.algebra.dot(&self.means[model * self.width], x, self.width)
            self.variances[model] = -1
        self.scored = True

    cdef double variance(self, Py_ssize_t model) noexcept nogil:
        cdef double* gain = &self.gains[model * self.width]
        if self.variances[model] < 0:
            self.algebra.multiply(
                &self.covariances[model * self.width * self.block], self.width, self.block,
                self.row.data(), gain,
            )
            self.variances[model] = max(self.algebra.dot(self.row.data(), gain, self.width), 1e-100)
        return self.variances[model]

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output, leader = 0
        cdef double chance, total = 0, noise = 0 if self.regresses else self.noise
        self.score(x)
        if self.models == 1:
            out[1] = normal_cdf(self.scores[0] / sqrt(self.variance(0) + noise))
            out[0] = 1 - out[1]
            return 0
        for output in range(self.outputs):
            if self.scores[output] > self.scores[leader]:
                leader = output
        for output in range(self.outputs):
            chance = normal_cdf(
                (self.scores[output] - self.scores[leader])
                / sqrt(self.variance(output) + self.variance(leader) + noise)
            )
            out[output] = chance / (1 - chance)
            total += out[output]
        for output in range(self.outputs):
            out[output] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t output, best = loss[1] < loss[0], rival = 1 - best
        cdef double margin, variance, deviation, z, spared, pull
        self.score(x)
        if self.models > 1:
            rival = -1
            for output in range(self.outputs):
                if loss[output] < loss[best] or (
                    loss[output] == loss[best] and self.scores[output] > self.scores[best]
                ):
                    best = output
            for output in range(self.outputs):
                if loss[output] > loss[best] and (
                    rival < 0 or self.scores[output] > self.scores[rival]
                ):
                    rival = output
        if rival < 0 or loss[rival] == loss[best]:
            return 0
        if self.models == 1:
            margin = (2 * best - 1) * self.scores[0]
            variance = self.variance(0)
        else:
            margin = self.scores[best] - self.scores[rival]
            variance = self.variance(best) + self.variance(rival)
        variance += self.noise
        deviation = sqrt(variance)
        z = margin / deviation
        if fabs(z) < SURE:
            spared = exp(-min(self.eta * (loss[rival] - loss[best]), 10.0))
            pull = (1 - spared) * 0.3989422804014327 * exp(-z * z / 2)
            pull /= spared + (1 - spared) * normal_cdf(z)
            if self.models == 1:
                self.move(0, (2 * best - 1) * pull / deviation, pull * (pull + z) / variance)
            else:
                self.move(best, pull / deviation, pull * (pull + z) / variance)
                self.move(rival, -pull / deviation, pull * (pull + z) / variance)
        self.finish_step()
        return 0

    cdef void charge_tried(
        self, const double* x, Py_ssize_t action, double cost, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t output
        cdef double variance
        if self.regresses:
            self.score(x)
            variance = self.variance(action) + self.noise
            self.move(action, (1 - cost - self.scores[action]) / variance, 1 / variance)
            self.finish_step()
            return
        # A low loss says that the action beats its strongest rival, and a high one the opposite.
        for output in range(self.outputs):
            scratch[output] = cost if output == action else 1 - cost
        self.charge(x, scratch)

    cdef void move(self, Py_ssize_t model, double step, double shrink) noexcept nogil:
        # mean += step * gain, and covariance -= shrink * gain gain'.
        cdef double* gain = &self.gains[model * self.width]
        cdef double* covariance = &self.covariances[model * self.width * self.block]
        cdef double trace = 0, root = sqrt(fabs(shrink))
        cdef Py_ssize_t row, place = 0
        self.algebra.add_scaled(&self.means[model * self.width], step, gain, self.width)
        for row in range(self.width):
            gain[row] *= root
            trace += covariance[row * self.block + place]
            place = place + 1 if place + 1 < self.block else 0
        self.algebra.add_outer(covariance, self.width, self.block, gain, -1 if shrink > 0 else 1)
        widen(self, model, JITTER * trace, 1e300)

    cdef void finish_step(self) noexcept nogil:
        cdef Py_ssize_t index
        self.scored = False
        self.steps += 1
        if self.drift:
            for index in range(self.models):
                widen(self, index, self.drift, 1)
        if self.steps % RESCALE_PERIOD == 0 and not self.regresses:
            self.rescale()

    cdef void rescale(self) noexcept nogil:
        # Hostile labels can swell or shrink the weights for ever. Their scale means little.
        cdef Py_ssize_t index
        cdef double size, factor
        size = self.algebra.dot(self.means.data(), self.means.data(), self.means.size())
        for index in range(self.models * self.width):
            size += self.covariances[index * self.block + index % self.width % self.block]
        factor = self.means.size() / size
        if not 1e-12 < factor < 1e12:
            for index in range(<Py_ssize_t>self.means.size()):
                self.means[index] *= sqrt(factor)
            for index in range(<Py_ssize_t>self.covariances.size()):
                self.covariances[index] *= factor

    def state(self):
        return {
            "means": doubles(self.means).reshape(self.models, self.width),
            "covariances": doubles(self.covariances).reshape(self.models, self.width, self.block),
            "steps": self.steps,
        }

    def restore(self, state):
        limits = (-LARGEST_SAVED, LARGEST_SAVED)
        shape = (self.models, self.width)
        load_doubles(self.means, saved_between(state, "means", *limits, *shape))
        load_doubles(
            self.covariances, saved_between(state, "covariances", *limits, *shape, self.block)
        )
        self.steps = whole_number("the saved steps", state["steps"], 0, 2**62)
        self.scored = False


cdef inline void widen(
    GaussianPool pool, Py_ssize_t model, double amount, double ceiling
) noexcept nogil:
    # Adds `amount` to each variance that is under `ceiling`.
    cdef double* row = &pool.covariances[model * pool.width * pool.block]
    cdef Py_ssize_t place = 0
    for _ in range(pool.width):
        row[place] += amount if row[place] < ceiling else 0
        row += pool.block
        place = place + 1 if place + 1 < pool.block else 0
