"""The step of a cooling pool: exponential weights over linear scores, matched to a Gaussian.

A charge multiplies the weight of each rule by exp(-eta * its loss). The new mean and covariance
follow from the first two derivatives of the weight that is left, by each class's score.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs, sqrt

from stochad._core.linear.gaussian cimport normal_cdf

import numpy as np

cdef double HOPELESS = 6       # deviations behind, where a class has under 1e-9 of the weight
cdef double HARDEST = 5        # the most that one charge takes from a log weight
cdef double MOST_SHRINK = 0.9  # of a score's variance, in one charge
cdef double WIDEST = 1e3       # a weight's variance, over the weights' usual square


cdef Py_ssize_t find_rivals(CoolingPool self, Py_ssize_t* rivals) noexcept nogil:
    # The outputs with the highest scores, best first. Returns how many.
    cdef Py_ssize_t output, place, count = 0
    for output in range(self.outputs):
        place = count
        while place > 0 and self.scores[output] > self.scores[rivals[place - 1]]:
            if place < RIVALS:
                rivals[place] = rivals[place - 1]
            place -= 1
        if place < RIVALS:
            rivals[place] = output
        count = min(count + 1, <Py_ssize_t>RIVALS)
    return count


cdef inline Contest contest(CoolingPool self, Py_ssize_t own, Py_ssize_t rival) noexcept nogil:
    cdef double deviation = sqrt(self.variance(own) + self.variance(rival))
    return Contest(own, rival, (self.scores[own] - self.scores[rival]) / deviation, deviation)


cdef int weigh_many(CoolingPool self) except -1 nogil:
    # A class's mass is in proportion to the product of its chances against the rivals.
    cdef Py_ssize_t rivals[RIVALS]
    cdef Py_ssize_t output, rank, place, count = find_rivals(self, rivals)
    cdef double chance, total = 0
    cdef double* masses = self.masses.data()
    cdef Contest pair
    for output in range(self.outputs):
        masses[output] = contest(self, output, rivals[0]).margin > -HOPELESS
    for output in range(self.outputs):
        if not masses[output]:
            continue
        rank = 0
        while rank < count and rivals[rank] != output:
            rank += 1
        for place in range(rank):
            if not masses[rivals[place]]:
                continue
            pair = contest(self, output, rivals[place])
            chance = normal_cdf(max(pair.margin, -HOPELESS))
            masses[output] *= chance
            if rank < count:
                masses[pair.rival] *= 1 - chance
            self.contests.push_back(pair)
    for output in range(self.outputs):
        total += masses[output]
    for output in range(self.outputs):
        masses[output] /= total
    return 0


cdef int weigh(CoolingPool self, const double* x) except -1 nogil:
    cdef double deviation, margin
    self.score(x)
    if self.variances[0] >= 0:
        return 0  # this row was the last to be weighed
    self.contests.clear()
    if self.models > 1:
        return weigh_many(self)
    deviation = sqrt(self.variance(0))
    margin = self.scores[0] / deviation
    self.masses[1] = margin > 0
    if fabs(margin) < HOPELESS:
        self.masses[1] = normal_cdf(margin)
        self.contests.push_back(Contest(1, 0, margin, deviation))
    self.masses[0] = 1 - self.masses[1]
    return 0


cdef void differentiate(CoolingPool self) noexcept nogil:
    # A score that rises moves weight across its borders with the other classes.
    cdef Py_ssize_t output
    cdef double flow
    cdef Contest pair
    for output in range(self.outputs):
        self.slopes[output] = self.bends[output] = 0
    for pair in self.contests:
        flow = (self.factors[pair.own] - self.factors[pair.rival]) / self.kept
        if flow == 0:
            continue
        flow *= self.masses[pair.own] + self.masses[pair.rival]
        flow *= 0.3989422804014327 * exp(-pair.margin * pair.margin / 2) / pair.deviation
        self.slopes[pair.own] += flow
        self.slopes[pair.rival] -= flow
        self.bends[pair.own] += flow * pair.margin / pair.deviation
        self.bends[pair.rival] += flow * pair.margin / pair.deviation


cdef void rein_in(CoolingPool self, Py_ssize_t model) noexcept nogil:
    # Noise shrinks every weight that the rows reach, but not, say, a constant column's. Rounding
    # beside so large a variance would swamp the rest, so that weight is observed to be near 0.
    cdef Py_ssize_t index, width = self.width, block = self.block
    cdef double* mean = &self.means[model * width]
    cdef double* covariance = &self.covariances[model * width * block]
    cdef double variance, least = INFINITY, most = 0
    cdef Py_ssize_t widest = 0
    for index in range(width):
        variance = covariance[index * block + index % block]
        least = min(least, variance)
        if variance > most:
            widest = index
            most = variance
    cdef double usual = least + self.algebra.dot(mean, mean, width) / width
    if most > WIDEST * usual:
        self.row.assign(<size_t>width, 0.0)
        self.row[widest] = 1
        self.variances[model] = -1
        variance = self.variance(model) + usual
        self.move(model, -mean[widest] / variance, 1 / variance)


@cython.final
cdef class CoolingPool(GaussianPool):
    """Each class has a Gaussian of its own, or two classes share one for their difference."""

    def __init__(self, width, outputs, eta, block, widest=4):
        super().__init__(width, outputs, eta, 0, 0, block, False, widest)
        self.masses.resize(outputs)
        self.factors.resize(outputs)
        self.slopes.resize(outputs)
        self.bends.resize(outputs)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output
        weigh(self, x)
        for output in range(self.outputs):
            out[output] = self.masses[output]
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t output, model
        cdef double slope, shrink, least = loss[0]
        weigh(self, x)
        for output in range(self.outputs):
            least = min(least, loss[output])
        self.kept = 0
        for output in range(self.outputs):
            if output and loss[output] == loss[output - 1]:
                self.factors[output] = self.factors[output - 1]
            else:
                self.factors[output] = exp(-min(self.eta * (loss[output] - least), HARDEST))
            self.kept += self.masses[output] * self.factors[output]
        if self.contests.empty():
            return 0
        differentiate(self)
        for model in range(self.models):
            output = model + self.outputs - self.models
            slope = self.slopes[output]
            if slope != 0:
                shrink = min(self.bends[output] + slope * slope, MOST_SHRINK / self.variance(model))
                self.move(model, slope, shrink)
        self.finish_step()
        return 0

    cdef void temper(self, double factor) noexcept nogil:
        cdef size_t index
        for index in range(self.covariances.size()):
            self.covariances[index] *= factor
        for index in range(<size_t>self.models):
            rein_in(self, index)
        self.scored = False
        self.rescale()

    cdef Py_ssize_t favourite(self, const double* x) noexcept nogil:
        cdef Py_ssize_t output, best = 0
        self.score(x)
        if self.models == 1:
            return self.scores[0] > 0
        for output in range(self.outputs):
            if self.scores[output] > self.scores[best]:
                best = output
        return best

    def paid(self, const double[:, ::1] X, const double[:, ::1] losses):
        """What the rule at the mean loses on each row."""
        cdef Py_ssize_t row
        if (X.shape[1], losses.shape[0], losses.shape[1]) != (self.width, X.shape[0], self.outputs):
            raise ValueError("the rows and losses do not fit this pool")
        cdef double[::1] paid = np.empty(X.shape[0])
        for row in range(X.shape[0]):
            paid[row] = losses[row, self.favourite(&X[row, 0])]
        return np.asarray(paid)
