"""Auto's lane for classes: trees, a linear model and the last label, blended into one forecast."""

cimport cython
from libc.math cimport exp, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stochad._core.draws cimport keyed_uniform, pick
from stochad._core.forest cimport NEAR_TREND, RECENT, VIEWS, Forest
from stochad._core.kalman cimport absorb, add_scaled, dot, project, shares
from stochad._core.lane cimport Feedback, Lane
from stochad._core.linear_model cimport LinearModel

import numpy as np

from stochad._checks import saved_array, whole_number
from stochad._saved import saved_between

# The sources of evidence: the forest's views, then these.
cdef enum:
    LINEAR = VIEWS
    LAST
    FREQUENCY
    SOURCES

cdef double TREES = 8.0
cdef double LINEAR_PRIOR = 0.5
cdef double LINEAR_DRIFT = 1e-5
cdef double BLEND_PRIOR = 0.05
cdef double BLEND_DRIFT = 1e-5
cdef double DOUBT = 0.03  # the share of the class frequencies in a tree's estimate
cdef double TREND_SCALE = 3.0
cdef double FIRST_FINE = 0.25
cdef double FIRST_MEDIUM = 0.15
cdef double FIRST_LINEAR = 0.5
cdef double FLOOR = 0.02


cdef void normalise_scores(double* scores, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    cdef double top = scores[0], total = 0
    for index in range(count):
        top = max(top, scores[index])
    for index in range(count):
        scores[index] = exp(max(scores[index] - top, -40.0))
        total += scores[index]
    for index in range(count):
        scores[index] /= total


@cython.final
cdef class Voter(Lane):
    """Plays the class of least expected cost.

    The forecast is a logistic regression, learned online, on the log odds of each source.
    """

    cdef Forest forest
    cdef LinearModel linear
    cdef const double[:, ::1] costs  # None for the 0/1 loss
    cdef uint64_t seed
    cdef double[::1] blend
    cdef double[:, ::1] covariance
    cdef double[::1] seen       # the weight of each class so far
    cdef Py_ssize_t last        # the last label, or -1
    cdef bint labelled          # whether the last feedback had a label, so that `costs` apply
    cdef double stakes          # the mean over rows of what there was to gain

    # Set by `distribution`.
    cdef double[:, ::1] evidence  # one row a class
    cdef double[::1] linear_chances
    cdef double[::1] chances
    cdef double[::1] target, errors  # scratch

    def __init__(self, width, outputs, costs, history, seed):
        self.forest = Forest(width, outputs, False, int(TREES), history, seed)
        self.linear = LinearModel(width, outputs, LINEAR_PRIOR, LINEAR_DRIFT)
        self.costs = None if costs is None else np.array(costs, float).reshape(outputs, outputs)
        self.seed, self.last, self.labelled = seed, -1, True
        self.blend = np.zeros(SOURCES)
        self.blend[0], self.blend[1], self.blend[LINEAR] = FIRST_FINE, FIRST_MEDIUM, FIRST_LINEAR
        self.covariance = BLEND_PRIOR * np.eye(SOURCES)
        self.seen = np.zeros(0)
        self.grow(width, outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label, source, other, best = 0, outputs = self.outputs
        cdef double frequency, view, total = 0, top = -1e300
        cdef double* evidence
        self.forest.predict(x)
        self.linear.predict(x, &self.linear_chances[0])
        cdef double caution = 1 / sqrt(1 + 0.4 * self.linear.variance)
        for label in range(outputs):
            total += self.seen[label] + 0.5
            top = max(top, self.linear_chances[label])
        for label in range(outputs):
            evidence = &self.evidence[label, 0]
            frequency = (self.seen[label] + 0.5) / total
            for source in range(VIEWS):
                view = self.forest.views[source * outputs + label]
                evidence[source] = (
                    log(view + DOUBT * frequency) if source < NEAR_TREND else TREND_SCALE * view
                )
            evidence[LINEAR] = max(caution * (self.linear_chances[label] - top), -12.0)
            evidence[LAST] = label == self.last
            evidence[FREQUENCY] = log(frequency)
            self.chances[label] = dot(evidence, &self.blend[0], SOURCES)
        normalise_scores(&self.chances[0], outputs)
        for label in range(outputs):
            out[label] = -self.chances[label]
            if self.labelled and self.costs is not None:
                out[label] = 0
                for other in range(outputs):
                    out[label] += self.chances[other] * self.costs[other, label]
            if out[label] < out[best]:
                best = label
        for label in range(outputs):
            out[label] = label == best
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, &self.chances[0], self.outputs * sizeof(double))
        return 0

    cdef double aim(self, const Feedback* feedback) noexcept nogil:
        # Set `target` and return the row's weight. Given only losses, a class counts for what it
        # saves against the worst, so that the likeliest class is the one of least expected loss.
        cdef Py_ssize_t label
        cdef double worst = 0, total = 0
        if feedback.label >= 0:
            for label in range(self.outputs):
                self.target[label] = label == feedback.label
            return 1
        for label in range(self.outputs):
            worst = max(worst, feedback.loss[label])
        for label in range(self.outputs):
            total += worst - feedback.loss[label]
        if total < 1e-300:
            return 0
        for label in range(self.outputs):
            self.target[label] = (worst - feedback.loss[label]) / total
        self.stakes += (total - self.stakes) / min(self.forest.window.seen + 1, 1000)
        return min(total / self.stakes, 100.0)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t output, label = feedback.label
        cdef double weight = self.aim(feedback)
        self.labelled = label >= 0
        if weight == 0:
            return 0
        if label < 0:
            label = pick(
                &self.target[0], self.outputs, keyed_uniform(self.seed, self.forest.window.seen, 1)
            )
        self.learn_blend(label, weight)
        self.learn_linear(x, weight)
        for output in range(self.outputs):
            self.errors[output] = self.target[output] - self.chances[output]
        self.forest.learn(x, label, weight, &self.errors[0])
        self.seen[label] += weight
        self.last = label
        return 0

    cdef void learn_blend(self, Py_ssize_t label, double weight) noexcept nogil:
        # A Newton step on the log loss of `label` against the other classes together.
        cdef double contrast[SOURCES]
        cdef double gain[SOURCES]
        cdef Py_ssize_t other
        cdef double miss = 0
        for other in range(self.outputs):
            miss += self.chances[other] if other != label else 0
        if miss == 0:
            return
        memcpy(contrast, &self.evidence[label, 0], sizeof(contrast))
        for other in range(self.outputs):
            if other != label:
                add_scaled(contrast, -self.chances[other] / miss, &self.evidence[other, 0], SOURCES)
        cdef double variance = project(&self.covariance[0, 0], SOURCES, contrast, SOURCES, gain)
        cdef double precision = weight * miss * max(1 - miss, 0.25)
        add_scaled(&self.blend[0], weight * miss / (1 + precision * variance), gain, SOURCES)
        precision = weight * miss * (1 - miss)
        absorb(
            &self.covariance[0, 0], SOURCES, gain, SOURCES,
            sqrt(max(0.0, precision / (1 + precision * variance))), BLEND_DRIFT, BLEND_PRIOR,
        )

    cdef int learn_linear(self, const double* x, double weight) except -1 nogil:
        cdef Py_ssize_t label
        cdef double spread = 0, miss = 0
        cdef double* chances = &self.errors[0]
        memcpy(chances, &self.linear_chances[0], self.outputs * sizeof(double))
        normalise_scores(chances, self.outputs)
        for label in range(self.outputs):
            spread += chances[label] * (1 - chances[label])
            miss += self.target[label] * (1 - chances[label])
        cdef double step = weight / (1 + weight * max(spread, miss / 2) * self.linear.variance)
        for label in range(self.outputs):
            chances[label] = step * (self.target[label] - chances[label])
        return self.linear.learn(
            x, chances, weight * max(spread, FLOOR * miss) / max(self.outputs - 1, 1)
        )

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if self.costs is not None and len(self.costs) != outputs:
            raise ValueError("a cost matrix fixes the classes")
        self.forest.grow(width, outputs)
        self.linear.grow(width, outputs)
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))
        self.evidence = np.zeros((outputs, SOURCES))
        self.linear_chances, self.chances, self.target, self.errors = np.zeros((4, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        blend = np.array(self.blend)
        parts = {
            f"trees, {self.forest.describe(columns)}": blend[:RECENT].sum(),
            "trees on the latest rows": blend[RECENT:VIEWS].sum(),
            f"a linear model, {self.linear.describe(columns)}": blend[LINEAR],
            "the last label": blend[LAST],
        }
        return shares(parts)[:count]

    def state(self):
        return {
            "forest": self.forest.state(),
            "linear": self.linear.state(),
            "blend": np.array(self.blend),
            "covariance": np.array(self.covariance),
            "seen": np.array(self.seen),
            "last": self.last,
            "labelled": self.labelled,
            "stakes": np.array(self.stakes),
        }

    def restore(self, state):
        self.forest.restore(state["forest"])
        self.linear.restore(state["linear"])
        self.blend = saved_array(state, "blend", SOURCES)
        self.covariance = saved_array(state, "covariance", SOURCES, SOURCES)
        self.seen = saved_between(state, "seen", 0, 1e100, self.outputs)
        self.last = whole_number("the saved label", state["last"], -1, self.outputs - 1)
        self.labelled = state["labelled"] is True
        self.stakes = saved_between(state, "stakes", 0, self.outputs)


cdef class Coin(Lane):
    """Plays every class alike. No adversary can make it lose more than the mean of the losses."""

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label
        for label in range(self.outputs):
            out[label] = 1.0 / self.outputs
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return 0

    def leaders(self, count, columns, classes):
        return []

    def state(self):
        return {}

    def restore(self, state):
        pass
