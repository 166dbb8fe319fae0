"""Stacking: online regressions that join the sources into one forecast of a class or a number."""

cimport cython
from libc.math cimport fabs, pow, sqrt
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

from stochad._core.auto.forest cimport FINE, MEDIUM, MOST_TREES, NEAR_TREND, RECENT, VIEWS
from stochad._core.auto.hashed cimport HashedModel
from stochad._core.auto.kalman cimport (
    absorb, add_scaled, dot, project, restore_sources, shares, softmax,
)
from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.cells cimport is_number

import numpy as np

from stochad._base.saved import saved_array, saved_between

# A model sees this many sources: the linear model alone, the lasting ones, or all of them.
cdef Py_ssize_t[MODELS] SIZES = [ADDITIVE, FOREST + RECENT, CLASS_SOURCES]


cdef void newton_step(
    Stacker self, Py_ssize_t model, Py_ssize_t label, double weight, double redundancy
) noexcept nogil:
    # On the log loss of `label` against the other classes together.
    cdef double contrast[CLASS_SOURCES]
    cdef double gain[CLASS_SOURCES]
    cdef Py_ssize_t other, size = SIZES[model], classes = self.classes
    cdef const double* chances = &self.forecasts[model, 0]
    cdef double* covariance = &self.covariance[model, 0, 0]
    cdef double miss = 0
    cdef double drift = self.params.full_drift if model == MODELS - 1 else self.params.steady_drift
    for other in range(classes):
        miss += chances[other] if other != label else 0
    memcpy(contrast, &self.evidence[label, 0], sizeof(contrast))
    for other in range(classes):
        if other != label:
            add_scaled(contrast, -chances[other] / miss, &self.evidence[other, 0], size)
    cdef double variance = weight * miss * project(covariance, CLASS_SOURCES, contrast, size, gain)
    # The curvature vanishes where the model is very wrong, and a full step would overshoot.
    cdef double curvature = max(chances[label], self.params.least_curvature)
    cdef double step = weight * miss / (1 + curvature * variance)
    add_scaled(&self.weights[model, 0], step, gain, size)
    absorb(
        covariance, CLASS_SOURCES, gain, size,
        sqrt(weight * miss * chances[label] / (1 + chances[label] * variance)),
        drift / redundancy,
        self.params.full_prior,
    )


@cython.final
cdef class Stacker:
    """The Bayesian mean of three online logistic regressions, on more and more of the sources.

    A short stream thus pays nothing for the weights of sources that it does not need.
    """

    def __init__(self, classes, params):
        self.params = as_struct(params)
        weights = np.zeros((MODELS, CLASS_SOURCES))
        weights[0, LINEAR] = 1
        weights[1:, LINEAR] = self.params.first_linear
        weights[1:, FOREST + FINE] = self.params.first_fine
        weights[1:, FOREST + MEDIUM] = self.params.first_medium
        weights[1:, ADDITIVE] = self.params.first_additive
        weights[1:, WORDS] = self.params.first_words
        weights[1:, WORD_COUNTS] = self.params.first_counts
        weights[1:, BOOSTED] = self.params.first_boosted
        weights[2, NEIGHBOURS] = self.params.first_neighbours
        self.weights = weights
        priors = [self.params.steady_prior, self.params.steady_prior, self.params.full_prior]
        self.covariance = np.multiply.outer(priors, np.eye(CLASS_SOURCES))
        simpler = (1 - self.params.first_full) / 2
        self.trust = np.array([simpler, simpler, self.params.first_full])
        self.grow(classes)

    cdef void predict(self, Py_ssize_t classes, double* chances) noexcept nogil:
        cdef Py_ssize_t model, label
        self.classes = classes
        for label in range(classes):
            chances[label] = 0
        for model in range(MODELS):
            for label in range(classes):
                self.forecasts[model, label] = dot(
                    &self.evidence[label, 0], &self.weights[model, 0], SIZES[model]
                )
            softmax(&self.forecasts[model, 0], classes)
            add_scaled(chances, self.trust[model], &self.forecasts[model, 0], classes)

    cdef void learn(self, Py_ssize_t label, double weight, double redundancy) noexcept nogil:
        cdef Py_ssize_t model
        cdef double total = 0, switch = self.params.switch_chance / redundancy
        weight /= sqrt(redundancy)  # in full, it would leave real signals unlearned for too long
        for model in range(MODELS):
            newton_step(self, model, label, weight, redundancy)
            self.trust[model] *= pow(self.forecasts[model, label], min(weight, 1.0))
            total += self.trust[model]
        for model in range(MODELS):
            self.trust[model] = (1 - switch) * self.trust[model] / total + switch / MODELS

    def grow(self, classes):
        self.evidence = np.zeros((classes, CLASS_SOURCES))
        self.forecasts = np.zeros((MODELS, classes))

    def mean_weights(self):
        return np.dot(self.trust, self.weights)

    def state(self):
        return {
            "weights": np.array(self.weights),
            "covariance": np.array(self.covariance),
            "trust": np.array(self.trust),
        }

    def frozen_state(self):
        """The model of all the sources becomes a copy of the one that has only lasting ones."""
        state = self.state()
        state["weights"][MODELS - 1] = state["weights"][MODELS - 2]
        return state

    def restore(self, state):
        self.weights = saved_array(state, "weights", MODELS, CLASS_SOURCES)
        self.covariance = saved_array(state, "covariance", MODELS, CLASS_SOURCES, CLASS_SOURCES)
        self.trust = saved_between(state, "trust", 1e-100, 1, MODELS)


# The sources after the forest's views.
cdef enum:
    LEVEL = VIEWS
    CHANGE
    LAST_TARGET
    ADDED
    BY_WORDS
    BY_BOOSTING

# The rows of `misses`.
cdef enum:
    OF_MEAN
    OF_ANCHOR
    OF_LEVEL
    OF_CHANGE
    TRACKED

# The blends.
cdef enum:
    FULL
    STEADY  # of the lasting trees and the level alone, for a model that labels reach late or never
    BLENDS

cdef double LARGEST = 1e302


cdef inline bint is_lasting(Py_ssize_t source) noexcept nogil:
    return source < RECENT or source == LEVEL or source >= ADDED


cdef inline double clip(double value, double limit) noexcept nogil:
    return min(value, limit) if value > -limit else -limit


cdef void track(TargetStacker self, Py_ssize_t row, double error) noexcept nogil:
    # A row is a typical size of error, then the least and the largest of the latest few. Those
    # two bring it back at once from an outlier or a change of scale.
    cdef double* miss = &self.misses[row, 0]
    cdef Py_ssize_t seen = self.forest.window.seen
    cdef double size = fabs(error)
    miss[1], miss[2] = min(miss[1], size), max(miss[2], size)
    if self.robust and miss[0] > 0:
        size = min(size, self.params.tracked_error * miss[0])
    miss[0] += (size - miss[0]) / min(
        seen, self.params.robust_memory if self.robust else self.params.squared_memory
    )
    if seen % 16 == 0:
        miss[0] = max(miss[0], miss[1])
        if miss[2] > 0:
            miss[0] = min(miss[0], miss[2] * (2 if self.robust else 1e3))
        miss[1], miss[2] = 4 * LARGEST, 0


cdef double influence(TargetStacker self, Py_ssize_t row, double error) noexcept nogil:
    # Huber's weight, which keeps an outlier's pull bounded.
    cdef double limit = self.params.huber * self.misses[row, 0]
    return limit / fabs(error) if self.robust and fabs(error) > limit > 0 else 1


cdef int learn_linear(
    TargetStacker self, LinearModel model, Py_ssize_t row, const double* x, double error
) except -1 nogil:
    cdef double weight = influence(self, row, error)
    cdef double step = weight * error / (1 + weight * model.variance)
    model.learn(x, &step, weight, self.params.target_drift)
    track(self, row, error)
    return 0


cdef int learn_hashed(
    TargetStacker self, HashedModel model, const double* x, double residual
) except -1 nogil:
    cdef double error = residual - model.scores[0]
    return model.learn_error(x, error, influence(self, OF_ANCHOR, error))


cdef double blended(TargetStacker self, Py_ssize_t blend) noexcept nogil:
    cdef double correction = dot(self.corrections, &self.weights[blend, 0], TARGET_SOURCES)
    return clip(self.served_anchor + correction, LARGEST)


cdef void learn_weights(
    TargetStacker self, Py_ssize_t blend, double error, double credit
) noexcept nogil:
    cdef double inputs[TARGET_SOURCES]
    cdef double gain[TARGET_SOURCES]
    cdef double* covariance = &self.covariance[blend, 0, 0]
    cdef Py_ssize_t source
    cdef double weight = credit * influence(self, OF_MEAN if blend == FULL else OF_ANCHOR, error)
    cdef double unit = max(self.misses[OF_MEAN, 0], 0.01 * self.misses[OF_ANCHOR, 0])
    if blend == STEADY:
        unit = self.misses[OF_ANCHOR, 0]
    if unit == 0:
        return
    for source in range(TARGET_SOURCES):
        inputs[source] = 0
        if blend == FULL or is_lasting(source):
            inputs[source] = clip(self.corrections[source] / unit, 1e4)
    cdef double variance = project(covariance, TARGET_SOURCES, inputs, TARGET_SOURCES, gain)
    cdef double shrink = 1 / (1 + weight * variance)
    cdef double residual = clip(weight * error / unit, self.params.outlier)
    add_scaled(&self.weights[blend, 0], shrink * residual, gain, TARGET_SOURCES)
    absorb(
        covariance, TARGET_SOURCES, gain, TARGET_SOURCES, sqrt(weight * shrink),
        credit * self.params.stack_drift, self.params.stack_prior,
    )


@cython.final
cdef class TargetStacker:
    """The trees' estimate, corrected by a regression on how each source differs from it.

    A `robust` model discounts outliers, and so aims between the mean and the median. It shares
    its budgets of rows and of weights with `siblings` models, itself included.
    """

    def __init__(self, width, extras, bint robust, trees, history, siblings, seed, params):
        self.params = as_struct(params)
        self.forest = Forest(width, 1, True, trees, history // siblings, seed, params)
        self.level = LinearModel(width, 1, self.params.target_prior, params)
        self.change = LinearModel(width, 1, self.params.target_prior, params)
        self.additive = AdditiveModel(width, 1, self.params.additive_weights // siblings, params)
        self.words = WordModel(
            extras, 1, self.params.word_weights // siblings, self.params.target_word_prior, params
        )
        if siblings == 1:  # they gain a bandit nothing
            self.boosted = BoostedTrees(self.forest, robust, params)
        self.robust = robust
        self.last_row = np.zeros(0)
        self.weights = np.zeros((BLENDS, TARGET_SOURCES))
        self.weights[:, LEVEL] = self.params.first_linear
        self.weights[:, ADDED] = self.params.first_added
        self.weights[:, BY_WORDS] = self.params.first_by_words
        self.weights[:, BY_BOOSTING] = self.params.first_by_boosting * (self.boosted is not None)
        self.covariance = np.tile(self.params.stack_prior * np.eye(TARGET_SOURCES), (BLENDS, 1, 1))
        self.misses = np.zeros((TRACKED, 3))
        self.grow(width)

    cdef double typical_miss(self) noexcept nogil:
        return self.misses[OF_MEAN, 0]

    cdef double predict(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t index, trees = self.forest.lasting
        cdef double leaves[MOST_TREES]
        self.forest.predict(x)
        self.anchor = self.forest.views[FINE]
        if self.robust:
            for index in range(trees):
                leaves[index] = self.forest.leaves[index]
            nth_element(leaves, leaves + trees // 2, leaves + trees)
            self.anchor = leaves[trees // 2]
        for index in range(self.level.width):
            self.changes[index] = x[index] / 2 - self.last_row[index] / 2
            if not is_number(self.changes[index]):
                self.changes[index] = 0
        self.level.predict(x, &self.level_guess)
        self.change.predict(&self.changes[0], &self.change_guess)
        # A guess that overflowed to NaN becomes a limit, and its model is soon forgotten.
        self.level_guess = clip(self.origin + self.level_guess, LARGEST)
        self.change_guess = clip(self.last_target + self.change_guess, LARGEST)
        for index in range(VIEWS):
            self.corrections[index] = self.forest.views[index] - self.anchor * (index < NEAR_TREND)
        self.corrections[LEVEL] = self.level_guess - self.anchor
        self.corrections[CHANGE] = self.change_guess - self.anchor
        self.corrections[LAST_TARGET] = self.last_target - self.anchor
        self.additive.predict(x)
        self.corrections[ADDED] = self.additive.scores[0]
        self.words.predict(x)
        self.corrections[BY_WORDS] = self.words.scores[0]
        self.corrections[BY_BOOSTING] = 0
        if self.boosted is not None and self.boosted.predict(x):
            self.corrections[BY_BOOSTING] = self.boosted.scores[0] - self.anchor
        cdef double reach = self.misses[OF_ANCHOR, 0] * (
            self.params.robust_correction if self.robust else self.params.squared_correction
        )
        for index in range(TARGET_SOURCES):
            self.corrections[index] = clip(self.corrections[index], reach)
        self.served_anchor = self.anchor
        self.served = self.mean = blended(self, STEADY if self.steady else FULL)
        return self.mean

    cdef int exchange(self, Memo memo) except -1 nogil:
        memo.exchange(&self.served, 1)
        memo.exchange(&self.served_anchor, 1)
        return memo.exchange(self.corrections, TARGET_SOURCES)

    cdef int learn(self, const double* x, double target, double credit) except -1 nogil:
        cdef Py_ssize_t column
        cdef bint first = self.forest.window.seen == 0
        cdef double error = 0 if first else target - self.mean
        cdef double bounded = error * influence(self, OF_MEAN, error)
        self.forest.learn(x, 0, target, &bounded)
        if first:
            self.origin = self.level_guess = self.change_guess = self.anchor = target
        else:
            learn_weights(self, FULL, target - blended(self, FULL), credit)
            learn_weights(self, STEADY, target - blended(self, STEADY), credit)
        learn_hashed(self, self.additive, x, target - self.anchor)
        learn_hashed(self, self.words, x, target - self.anchor)
        if self.boosted is not None:
            self.boosted.learn(0, target)
        track(self, OF_MEAN, 0 if first else target - self.served)
        track(self, OF_ANCHOR, target - self.anchor)
        learn_linear(self, self.level, OF_LEVEL, x, target - self.level_guess)
        learn_linear(self, self.change, OF_CHANGE, &self.changes[0], target - self.change_guess)
        # A filter forgets an outlier too slowly, so one that is far behind the trees starts again.
        if self.misses[OF_LEVEL, 0] > self.params.restart_ratio * self.misses[OF_ANCHOR, 0] > 0:
            self.level.forget()
            self.origin, self.misses[OF_LEVEL, 0] = self.anchor, self.misses[OF_ANCHOR, 0]
        if self.misses[OF_CHANGE, 0] > self.params.restart_ratio * self.misses[OF_ANCHOR, 0] > 0:
            self.change.forget()
            self.misses[OF_CHANGE, 0] = self.misses[OF_ANCHOR, 0]
        self.last_target = target
        for column in range(self.level.width):
            self.last_row[column] = x[column]
        return 0

    def grow(self, width):
        self.forest.grow(width, 1)
        self.level.grow(width, 1)
        self.change.grow(width, 1)
        self.additive.grow(width, 1)
        self.last_row = np.append(self.last_row, np.full(width - len(self.last_row), np.nan))
        self.changes = np.zeros(width + 1)

    def leaders(self, columns):
        """Each source's share of the weights, with its description."""
        weights = np.array(self.weights[STEADY if self.steady else FULL])
        parts = {
            f"trees, {self.forest.describe(columns)}":
                1 - weights[[*range(RECENT, NEAR_TREND), *range(LEVEL, ADDED), BY_BOOSTING]].sum(),
            "trees on the latest rows": weights[RECENT:VIEWS].sum(),
            f"a linear model, {self.level.describe(columns)}": weights[LEVEL],
            "the last target, adjusted for the change in the row": weights[CHANGE:ADDED].sum(),
            "an additive model": weights[ADDED],
        }
        if self.boosted is not None:
            parts["boosted trees"] = weights[BY_BOOSTING]
        if words := self.words.describe():
            parts[words] = weights[BY_WORDS]
        return shares(parts)

    def sources(self):
        sources = {
            "forest": self.forest, "level": self.level, "change": self.change,
            "additive": self.additive, "words": self.words,
        }
        if self.boosted is not None:
            sources["boosted"] = self.boosted
        return sources

    def state(self):
        return {name: source.state() for name, source in self.sources().items()} | {
            "targets": np.array([self.origin, self.last_target]),
            "last_row": np.array(self.last_row),
            "blend": np.array(self.weights[FULL]),
            "covariance": np.array(self.covariance[FULL]),
            "steady": {
                "plays": self.steady,
                "blend": np.array(self.weights[STEADY]),
                "covariance": np.array(self.covariance[STEADY]),
            },
            "misses": np.array(self.misses),
        }

    def frozen_state(self):
        state = self.state()
        state["steady"]["plays"] = True
        sources = {name: source.frozen_state() for name, source in self.sources().items()}
        return state | sources | {
            "targets": np.array([self.origin, self.origin]),
            "last_row": np.full(self.level.width, np.nan),
        }

    def restore(self, state):
        restore_sources(self.sources(), state)
        self.origin, self.last_target = saved_between(state, "targets", -LARGEST, LARGEST, 2)
        self.last_row = saved_array(state, "last_row", self.level.width, finite=False)
        weights, covariance = np.asarray(self.weights), np.asarray(self.covariance)
        for blend, saved in enumerate([state, state["steady"]]):
            weights[blend] = saved_array(saved, "blend", TARGET_SOURCES)
            covariance[blend] = saved_array(saved, "covariance", TARGET_SOURCES, TARGET_SOURCES)
        self.steady = state["steady"]["plays"] is True
        self.misses = saved_between(state, "misses", 0, 4 * LARGEST, TRACKED, 3)
