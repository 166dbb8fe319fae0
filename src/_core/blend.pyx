"""Blends sources of evidence into one forecast of the class."""

cimport cython
from libc.math cimport pow, sqrt
from libc.string cimport memcpy

from stochad._core.forest cimport FINE, MEDIUM, RECENT
from stochad._core.kalman cimport absorb, add_scaled, dot, project

import numpy as np

from stochad._saved import saved_array, saved_between

# The variance of a weight at first, and what a round adds to it. The last model moves faster.
cdef double BLEND_PRIOR = 0.05
cdef double STEADY_PRIOR = 0.03
cdef double BLEND_DRIFT = 1e-5
cdef double STEADY_DRIFT = 1e-6

# The weights at first.
cdef double FIRST_FINE = 0.3
cdef double FIRST_MEDIUM = 0.2
cdef double FIRST_LINEAR = 0.4

cdef double SWITCH = 1e-3  # the chance, each round, that another model becomes the best

# A model sees this many sources: the linear model alone, the lasting trees too, or all of them.
cdef Py_ssize_t[MODELS] SIZES = [FOREST, FOREST + RECENT, SOURCES]


cdef void newton_step(Blend self, Py_ssize_t model, Py_ssize_t label, double weight) noexcept nogil:
    # On the log loss of `label` against the other classes together.
    cdef double contrast[SOURCES]
    cdef double gain[SOURCES]
    cdef Py_ssize_t other, size = SIZES[model], classes = self.evidence.shape[0]
    cdef const double* chances = &self.forecasts[model, 0]
    cdef double* covariance = &self.covariance[model, 0, 0]
    cdef double miss = 0
    for other in range(classes):
        miss += chances[other] if other != label else 0
    memcpy(contrast, &self.evidence[label, 0], sizeof(contrast))
    for other in range(classes):
        if other != label:
            add_scaled(contrast, -chances[other] / miss, &self.evidence[other, 0], size)
    cdef double variance = weight * miss * project(covariance, SOURCES, contrast, size, gain)
    # The curvature vanishes where the model is very wrong, and a full step would overshoot.
    cdef double step = weight * miss / (1 + max(chances[label], 0.25) * variance)
    add_scaled(&self.weights[model, 0], step, gain, size)
    absorb(
        covariance, SOURCES, gain, size,
        sqrt(weight * miss * chances[label] / (1 + chances[label] * variance)),
        BLEND_DRIFT if size == SOURCES else STEADY_DRIFT, BLEND_PRIOR,
    )


@cython.final
cdef class Blend:
    """The Bayesian mean of three online logistic regressions, on more and more of the sources.

    A short stream thus pays nothing for the weights of sources that it does not need.
    """

    def __init__(self, classes):
        weights = np.zeros((MODELS, SOURCES))
        weights[0, LINEAR] = 1
        weights[1:, LINEAR] = FIRST_LINEAR
        weights[1:, FOREST + FINE] = FIRST_FINE
        weights[1:, FOREST + MEDIUM] = FIRST_MEDIUM
        self.weights = weights
        priors = [STEADY_PRIOR, STEADY_PRIOR, BLEND_PRIOR]
        self.covariance = np.multiply.outer(priors, np.eye(SOURCES))
        self.trust = np.array([0.45, 0.45, 0.1])
        self.grow(classes)

    cdef void predict(self, double* chances) noexcept nogil:
        cdef Py_ssize_t model, label, classes = self.evidence.shape[0]
        for label in range(classes):
            chances[label] = 0
        for model in range(MODELS):
            for label in range(classes):
                self.forecasts[model, label] = dot(
                    &self.evidence[label, 0], &self.weights[model, 0], SIZES[model]
                )
            softmax(&self.forecasts[model, 0], classes)
            add_scaled(chances, self.trust[model], &self.forecasts[model, 0], classes)

    cdef void learn(self, Py_ssize_t label, double weight) noexcept nogil:
        cdef Py_ssize_t model
        cdef double total = 0
        for model in range(MODELS):
            newton_step(self, model, label, weight)
            self.trust[model] *= pow(self.forecasts[model, label], min(weight, 1.0))
            total += self.trust[model]
        for model in range(MODELS):
            self.trust[model] = (1 - SWITCH) * self.trust[model] / total + SWITCH / MODELS

    def grow(self, classes):
        self.evidence = np.zeros((classes, SOURCES))
        self.forecasts = np.zeros((MODELS, classes))

    def mean_weights(self):
        return np.dot(self.trust, self.weights)

    def state(self):
        return {
            "weights": np.array(self.weights),
            "covariance": np.array(self.covariance),
            "trust": np.array(self.trust),
        }

    def restore(self, state):
        self.weights = saved_array(state, "weights", MODELS, SOURCES)
        self.covariance = saved_array(state, "covariance", MODELS, SOURCES, SOURCES)
        self.trust = saved_between(state, "trust", 1e-100, 1, MODELS)
