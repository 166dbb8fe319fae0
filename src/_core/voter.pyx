"""Auto's lane for classes: trees, a linear model and the last label, blended into one forecast."""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stochad._core.blend cimport FOREST, FREQUENCY, LAST, LINEAR, MODELS, Blend, softmax
from stochad._core.draws cimport keyed_uniform, pick
from stochad._core.forest cimport NEAR_TREND, RECENT, VIEWS, Forest
from stochad._core.kalman cimport shares
from stochad._core.lane cimport Feedback, Lane
from stochad._core.linear_model cimport LinearModel

import numpy as np

from stochad._checks import whole_number
from stochad._saved import saved_between

TREES = 8

cdef double LINEAR_PRIOR = 0.3  # the variance of a weight at first, and what a round adds to it
cdef double LINEAR_DRIFT = 1e-6
cdef double RESTLESS_DRIFT = 1e-4  # added while the blend trusts the latest rows
cdef double LEAN = 1e-3
cdef double DOUBT = 0.03  # the share of the class frequencies in a tree's estimate
cdef double TREND_SCALE = 3  # puts errors in probability on the scale of log odds
cdef double FLOOR = 0.02  # a sure and wrong linear model still learns that its weights matter


@cython.final
cdef class Voter(Lane):
    """Plays the class of least expected cost."""

    cdef Forest forest
    cdef LinearModel linear
    cdef Blend blend
    cdef const double[:, ::1] costs  # None for the 0/1 loss
    cdef uint64_t seed
    cdef double[::1] seen       # the weight of each class so far
    cdef Py_ssize_t last        # the last label, or -1
    cdef bint labelled          # whether the last feedback had a label, so that `costs` apply
    cdef double stakes          # the mean over rows of what there was to gain

    # Set by `distribution`.
    cdef double[::1] linear_scores
    cdef double[::1] chances
    cdef Py_ssize_t vote
    cdef double[::1] target, errors  # scratch

    def __init__(self, width, outputs, costs, history, seed):
        self.forest = Forest(width, outputs, False, TREES, history, seed)
        self.linear = LinearModel(width, outputs, LINEAR_PRIOR)
        self.costs = None if costs is None else np.array(costs, float).reshape(outputs, outputs)
        self.seed, self.last, self.labelled = seed, -1, True
        self.blend = Blend(outputs)
        self.seen = np.zeros(0)
        self.grow(width, outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label, source, other, best = 0, outputs = self.outputs
        cdef double frequency, view, total = 0, top = -1e300
        cdef double* evidence
        self.forest.predict(x)
        self.linear.predict(x, &self.linear_scores[0])
        cdef double caution = 1 / sqrt(1 + 0.4 * self.linear.variance)
        for label in range(outputs):
            total += self.seen[label] + 0.5
            top = max(top, self.linear_scores[label])
        for label in range(outputs):
            evidence = &self.blend.evidence[label, 0]
            frequency = (self.seen[label] + 0.5) / total
            for source in range(VIEWS):
                view = self.forest.views[source * outputs + label]
                evidence[FOREST + source] = (
                    log(view + DOUBT * frequency) if source < NEAR_TREND else TREND_SCALE * view
                )
            evidence[LINEAR] = max(caution * (self.linear_scores[label] - top), -12.0)
            evidence[LAST] = label == self.last
            evidence[FREQUENCY] = log(frequency)
        self.blend.predict(&self.chances[0])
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
        self.vote = best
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
        self.blend.learn(label, weight)
        self.learn_linear(x, weight)
        for output in range(self.outputs):
            self.errors[output] = self.target[output] - self.chances[output]
        self.forest.learn(x, label, weight, &self.errors[0])
        self.seen[label] += weight
        self.last = label
        return 0

    cdef int learn_linear(self, const double* x, double weight) except -1 nogil:
        cdef Py_ssize_t label
        cdef double spread = 0, miss = 0
        cdef double* chances = &self.errors[0]
        memcpy(chances, &self.linear_scores[0], self.outputs * sizeof(double))
        softmax(chances, self.outputs)
        for label in range(self.outputs):
            spread += chances[label] * (1 - chances[label])
            miss += self.target[label] * (1 - chances[label])
        cdef double step = weight / (1 + weight * max(spread, miss / 2) * self.linear.variance)
        for label in range(self.outputs):
            chances[label] = step * (self.target[label] - chances[label])
        cdef double precision = weight * max(spread, FLOOR * miss) / max(self.outputs - 1, 1)
        cdef double restless = self.blend.trust[MODELS - 1]
        return self.linear.learn(
            x, chances, precision, LINEAR_DRIFT + RESTLESS_DRIFT * restless * restless
        )

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if self.costs is not None and len(self.costs) != outputs:
            raise ValueError("a cost matrix fixes the classes")
        self.forest.grow(width, outputs)
        self.linear.grow(width, outputs)
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))
        self.blend.grow(outputs)
        self.linear_scores, self.chances, self.target, self.errors = np.zeros((4, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        blend = self.blend.mean_weights()
        parts = {
            f"trees, {self.forest.describe(columns)}": blend[FOREST:FOREST + RECENT].sum(),
            "trees on the latest rows": blend[FOREST + RECENT:LAST].sum(),
            f"a linear model, {self.linear.describe(columns)}": blend[LINEAR],
            "the last label": blend[LAST],
        }
        return shares(parts)[:count]

    def state(self):
        return {
            "forest": self.forest.state(),
            "linear": self.linear.state(),
            "blend": self.blend.state(),
            "seen": np.array(self.seen),
            "last": self.last,
            "labelled": self.labelled,
            "stakes": np.array(self.stakes),
        }

    def restore(self, state):
        self.forest.restore(state["forest"])
        self.linear.restore(state["linear"])
        self.blend.restore(state["blend"])
        self.seen = saved_between(state, "seen", 0, 1e100, self.outputs)
        self.last = whole_number("the saved label", state["last"], -1, self.outputs - 1)
        self.labelled = state["labelled"] is True
        self.stakes = saved_between(state, "stakes", 0, self.outputs)


cdef class Coin(Lane):
    """Plays all classes almost alike, so an adversary that reads the policy gains almost nothing.

    It leans a little to the vote of `voter`, which must come before it in the mix. Such an
    adversary then has to undo every pattern that the voter finds, and leaves none to regret.
    """

    cdef Voter voter

    def __init__(self, Voter voter not None):
        super().__init__(voter.width, voter.outputs)
        self.voter = voter

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label
        for label in range(self.outputs):
            out[label] = (1 - LEAN) / self.outputs + LEAN * (label == self.voter.vote)
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return 0

    def leaders(self, count, columns, classes):
        return []

    def state(self):
        return {}

    def restore(self, state):
        pass
