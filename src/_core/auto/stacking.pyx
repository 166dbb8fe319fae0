"""Online regressions that join a stack's views into one forecast of a class or of a number."""

cimport cython
from libc.math cimport exp, fabs, log, pow, sqrt

from stochad._core.auto.blend cimport Blend, keep_seen
from stochad._core.auto.kalman cimport absorb, add_scaled, dot, project, shares, softmax
from stochad._core.auto.source cimport Scene, Source, clip

import numpy as np

from stochad._base.saved import saved_between


cdef void newton_step(
    ClassStack self, Py_ssize_t model, Py_ssize_t label, double weight, double redundancy
) noexcept nogil:
    # On the log loss of `label` against the other classes together.
    cdef double contrast[SLOTS]
    cdef double gain[SLOTS]
    cdef Blend* blend = &self.blends[model]
    cdef Py_ssize_t other, size = blend.size
    cdef const double* chances = &self.forecasts[model, 0]
    cdef double miss = 0, drift = self.params.steady_drift
    for other in range(self.classes):
        miss += chances[other] if other != label else 0
    for other in range(size):
        contrast[other] = self.scene.views[label, other]
    for other in range(self.classes):
        if other != label:
            add_scaled(contrast, -chances[other] / miss, &self.scene.views[other, 0], size)
    keep_seen(blend, contrast, contrast)
    if model == MODELS - 1:
        drift = self.params.full_drift
        self.chance = chances[label]
        self.appraise(contrast, -log(self.chance))
    cdef double variance = weight * miss * project(blend.covariance[0], SLOTS, contrast, size, gain)
    # The curvature vanishes where the model is very wrong, and a full step would overshoot.
    cdef double curvature = max(chances[label], self.params.least_curvature)
    add_scaled(blend.weights, weight * miss / (1 + curvature * variance), gain, size)
    absorb(
        blend.covariance[0], SLOTS, gain, size,
        sqrt(weight * miss * chances[label] / (1 + chances[label] * variance)),
        drift / redundancy,
        self.params.full_prior,
    )


cdef void blend_classes(ClassStack self, Py_ssize_t classes, double* chances) noexcept nogil:
    cdef Py_ssize_t model, label
    cdef const Blend* blend
    self.classes = classes
    for label in range(classes):
        chances[label] = 0
    for model in range(MODELS):
        blend = &self.blends[model]
        for label in range(classes):
            self.forecasts[model, label] = dot(
                &self.scene.views[label, 0], blend.weights, blend.size
            )
        softmax(&self.forecasts[model, 0], classes)
        add_scaled(chances, self.trust[model], &self.forecasts[model, 0], classes)


@cython.final
cdef class ClassStack(Stack):
    """The Bayesian mean of three logistic regressions: on `simplest`, the lasting views and all.

    A short stream thus pays nothing for the weights of sources that it does not need.
    """

    def __init__(self, Scene scene not None, roster, simplest):
        super().__init__(scene, roster, True)
        self.add_blend(simplest, self.params.steady_prior, True)
        self.add_blend(roster, self.params.steady_prior, True)
        self.add_blend(roster, self.params.full_prior, False)
        simpler = (1 - self.params.first_full) / 2
        self.trust = np.array([simpler, simpler, self.params.first_full])
        self.forecasts = np.zeros((MODELS, scene.outputs))

    cdef int predict(self, const double* x, double* chances) except -1 nogil:
        self.ask(x)
        blend_classes(self, self.scene.outputs, chances)
        return 0

    cdef int exchange(self, Memo memo, double* chances) except -1 nogil:
        cdef Py_ssize_t label, known = min(<Py_ssize_t>memo.forecast.size(), self.scene.outputs)
        for label in range(known):
            memo.exchange(&self.scene.views[label, 0], self.size)
        if known:
            blend_classes(self, known, chances)
        return 0

    cdef int learn(self, const double* x, Lesson* lesson, bint is_scored) except -1 nogil:
        cdef Py_ssize_t model
        cdef double total = 0, switch = self.params.switch_chance / lesson.redundancy
        # In full, the redundancy would leave real signals unlearned for too long.
        cdef double chance, weight = lesson.value / sqrt(lesson.redundancy)
        self.scene.seen += 1
        if is_scored and lesson.label < self.classes:
            for model in range(MODELS):
                newton_step(self, model, lesson.label, weight, lesson.redundancy)
                chance = self.forecasts[model, lesson.label]
                self.trust[model] *= chance if weight >= 1 else pow(chance, weight)
                total += self.trust[model]
            for model in range(MODELS):
                self.trust[model] = (1 - switch) * self.trust[model] / total + switch / MODELS
        lesson.unrest = self.trust[MODELS - 1]
        return self.teach(x, lesson)

    cdef double extra_loss(self, double shift) noexcept nogil:
        return log(self.chance + (1 - self.chance) * exp(clip(-shift, 30)))

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.forecasts = np.zeros((MODELS, outputs))
        self.classes = min(self.classes, outputs)

    def leaders(self, columns):
        return shares(self.parts(np.dot(self.trust, self.weights()), columns))

    def own_state(self):
        return super().own_state() | {"trust": np.array(self.trust)}

    def frozen_state(self):
        """The blend of all the views becomes a copy of the one that has only lasting ones."""
        state = super().frozen_state()
        state["weights"][MODELS - 1] = state["weights"][MODELS - 2]
        return state

    def restore(self, state):
        super().restore(state)
        self.trust = saved_between(state, "trust", 1e-100, 1, MODELS)


cdef enum:
    STEADY  # the blend of the lasting views, for a model that labels reach late or never
    FULL

cdef double LARGEST = 1e302


cdef double blended(TargetStack self, Py_ssize_t blend) noexcept nogil:
    cdef double correction = dot(self.corrections, self.blends[blend].weights, self.size)
    return clip(self.served_anchor + correction, LARGEST)


cdef void learn_weights(
    TargetStack self, Py_ssize_t which, double target, double weight, double credit
) noexcept nogil:
    cdef double inputs[SLOTS]
    cdef double gain[SLOTS]
    cdef Blend* blend = &self.blends[which]
    cdef const Miss* miss = &self.scene.anchor_miss
    cdef Py_ssize_t view, size = blend.size
    cdef double unit = miss.typical, error = target - blended(self, which)
    if which == FULL:
        miss = &self.miss
        unit = max(miss.typical, 0.01 * unit)
    if unit == 0:
        return
    keep_seen(blend, self.corrections, inputs)
    for view in range(size):
        inputs[view] = clip(inputs[view] / unit, 1e4)
    if which == FULL:
        self.error = clip(error / unit, self.params.outlier)
        self.appraise(inputs, fabs(self.error) if self.scene.robust else self.error * self.error)
    weight *= credit * self.scene.influence(miss, error)
    cdef double shrink = 1 / (1 + weight * project(blend.covariance[0], SLOTS, inputs, size, gain))
    add_scaled(blend.weights, shrink * clip(weight * error / unit, self.params.outlier), gain, size)
    absorb(
        blend.covariance[0], SLOTS, gain, size, sqrt(weight * shrink),
        credit * self.params.stack_drift, self.params.stack_prior,
    )


@cython.final
cdef class TargetStack(Stack):
    """An anchor, which the first source sets, and a regression on how each view differs from it.

    A robust one discounts outliers, and so aims between the mean and the median.
    """

    def __init__(self, Scene scene not None, roster, bint may_sleep):
        super().__init__(scene, roster, may_sleep)
        self.add_blend(roster, self.params.stack_prior, True)
        self.add_blend(roster, self.params.stack_prior, False)

    cdef double predict(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t view
        cdef double reach = self.params.squared_correction
        if self.scene.robust:
            reach = self.params.robust_correction
        reach *= self.scene.anchor_miss.typical
        self.ask(x)
        for view in range(self.size):
            self.corrections[view] = clip(self.scene.views[0, view], reach)
        self.served_anchor = self.scene.anchor
        self.served = self.mean = blended(self, STEADY if self.steady else FULL)
        return self.mean

    cdef int exchange(self, Memo memo) except -1 nogil:
        memo.exchange(&self.served, 1)
        memo.exchange(&self.served_anchor, 1)
        return memo.exchange(self.corrections, self.size)

    cdef int learn(
        self, const double* x, double target, double weight, double credit
    ) except -1 nogil:
        cdef double error = target - self.mean
        self.scene.seen += 1
        if self.scene.seen == 1:
            self.scene.anchor = self.served = target
            error = 0
        else:
            learn_weights(self, FULL, target, weight, credit)
            learn_weights(self, STEADY, target, weight, credit)
        error *= min(weight, 1.0) * self.scene.influence(&self.miss, error)
        cdef Lesson lesson = Lesson(
            label=0, value=target, weight=weight, target=NULL, errors=&error, redundancy=1, unrest=0
        )
        self.teach(x, &lesson)
        self.scene.track(&self.miss, target - self.served)
        self.scene.track(&self.scene.anchor_miss, target - self.scene.anchor)
        return 0

    cdef double extra_loss(self, double shift) noexcept nogil:
        cdef double other = clip(self.error - shift, self.params.outlier)
        if self.scene.robust:
            return fabs(other) - fabs(self.error)
        return other * other - self.error * self.error

    def leaders(self, columns):
        """The anchor has the weight that its rivals, which estimate the whole target, leave."""
        cdef Source source
        weights = self.weights()[STEADY if self.steady else FULL]
        parts = self.parts(weights, columns)
        anchor, *others = parts
        parts[anchor] = 1 - sum([parts[words] for words in others])
        for source in self.sources:
            if source.corrects_anchor:
                parts[anchor] += sum(source.parts(weights[source.place:][:1], columns).values())
        return shares(parts)

    def own_state(self):
        cdef Miss miss
        misses = []
        for miss in (self.miss, self.scene.anchor_miss):
            misses.append([miss.typical, miss.least, miss.largest])
        return super().own_state() | {"steady": self.steady, "misses": np.array(misses)}

    def frozen_state(self):
        return super().frozen_state() | {"steady": True}

    def restore(self, state):
        super().restore(state)
        self.steady = state["steady"] is True
        own, anchors = saved_between(state, "misses", 0, 4 * LARGEST, 2, 3).tolist()
        self.miss = Miss(own[0], own[1], own[2])
        self.scene.anchor_miss = Miss(anchors[0], anchors[1], anchors[2])
