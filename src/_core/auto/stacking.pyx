"""Online regressions that join a stack's views into one forecast of a class or of a number."""

cimport cython
from libc.math cimport exp, fabs, log, pow, sqrt
from libcpp.algorithm cimport swap_ranges

from stochad._core.auto.blend cimport Blend, keep_seen
from stochad._core.auto.kalman cimport absorb, add_scaled, dot, project, shares, softmax
from stochad._core.auto.source cimport Scene, Source, clip

import numpy as np

from stochad._base.blur import shortened
from stochad._base.saved import saved_between

cdef double LAG = 5  # the trees' error over the linear model's, past which they only hold it back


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
    if model == WHOLE:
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


cdef void blend_classes(ClassStack self, Py_ssize_t model) noexcept nogil:
    cdef Py_ssize_t label
    cdef const Blend* blend = &self.blends[model]
    for label in range(self.classes):
        self.forecasts[model, label] = dot(&self.scene.views[label, 0], blend.weights, blend.size)
    softmax(&self.forecasts[model, 0], self.classes)


cdef void swap_views(ClassStack self) noexcept nogil:
    cdef double* served = &self.served_views[0, 0]
    swap_ranges(served, served + self.scene.outputs * SLOTS, &self.scene.views[0, 0])


cdef void learn_blends(ClassStack self, const Lesson* lesson) noexcept nogil:
    # Sources that chase the latest labels look better than they were when a late label's row was
    # served. So two blends learn from the views of that time, and all are trusted for what they
    # said then. The third learns as if the label were prompt, since old views belittle any source
    # that is still improving.
    cdef Py_ssize_t model, label = lesson.label
    cdef double total = 0, switch = self.params.switch_chance / lesson.redundancy
    # In full, the redundancy would leave real signals unlearned for too long.
    cdef double chance, weight = lesson.value / sqrt(lesson.redundancy)
    newton_step(self, LASTING, label, weight, sqrt(lesson.redundancy))
    if self.is_late:
        swap_views(self)
        self.classes = self.served_classes
        blend_classes(self, SIMPLEST)
        blend_classes(self, WHOLE)
    newton_step(self, SIMPLEST, label, weight, lesson.redundancy)
    newton_step(self, WHOLE, label, weight, lesson.redundancy)
    if self.is_late:
        swap_views(self)
    for model in range(MODELS):
        chance = self.forecasts[model, label]
        if self.is_late:
            chance = min(max(self.served_forecasts[model, label], 1e-12), 1.0)
        self.trust[model] *= chance if weight >= 1 else pow(chance, weight)
        total += self.trust[model]
    for model in range(MODELS):
        self.trust[model] = (1 - switch) * self.trust[model] / total + switch / MODELS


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
        self.make_room(scene.outputs)

    def make_room(self, outputs):
        self.forecasts, self.served_forecasts = np.zeros((2, MODELS, outputs))
        self.served_views = np.zeros((outputs, SLOTS))
        self.classes = min(self.classes, outputs)

    cdef int predict(self, const double* x, double* chances) except -1 nogil:
        cdef Py_ssize_t model, label
        self.ask(x)
        self.is_late = False
        self.classes = self.scene.outputs
        for label in range(self.classes):
            chances[label] = 0
        for model in range(MODELS):
            blend_classes(self, model)
            add_scaled(chances, self.trust[model], &self.forecasts[model, 0], self.classes)
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        cdef Py_ssize_t model, label
        cdef Py_ssize_t known = min(<Py_ssize_t>memo.forecast.size(), self.scene.outputs)
        self.is_late = memo.place >= 0 and not memo.values.empty()
        self.served_classes = known
        for label in range(known):
            memo.exchange(
                &self.served_views[label, 0] if self.is_late else &self.scene.views[label, 0],
                self.size,
            )
        for model in range(MODELS):
            memo.exchange(
                &self.served_forecasts[model, 0] if self.is_late else &self.forecasts[model, 0],
                known,
            )
        return 0

    cdef int learn(self, const double* x, Lesson* lesson, bint is_scored) except -1 nogil:
        self.scene.seen += 1
        cdef Py_ssize_t known = self.served_classes if self.is_late else self.classes
        if is_scored and lesson.label < known and known > 1:
            learn_blends(self, lesson)
        lesson.unrest = self.trust[WHOLE]
        return self.teach(x, lesson)

    cdef double extra_loss(self, double shift) noexcept nogil:
        return log(self.chance + (1 - self.chance) * exp(clip(-shift, 30)))

    cdef double effect_of(self, double shift) noexcept nogil:
        return fabs(self.chance * exp(-self.extra_loss(shift)) - self.chance)

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.make_room(outputs)

    def leaders(self, columns):
        return shares(self.parts(np.dot(self.trust, self.weights()), columns))

    def own_state(self):
        return super().own_state() | {"trust": np.array(self.trust)}

    def frozen_state(self):
        """The blend of all the views becomes a copy of the one that has only lasting ones."""
        state = super().frozen_state()
        state["weights"][WHOLE] = state["weights"][LASTING]
        return state

    def restore(self, state):
        super().restore(state)
        self.trust = saved_between(state, "trust", 1e-100, 1, MODELS)


cdef double LARGEST = 1e302


cdef double blended(TargetStack self, const Said* said, Py_ssize_t blend) noexcept nogil:
    cdef double correction = dot(said.corrections, self.blends[blend].weights, self.size)
    return clip(said.anchor + correction, LARGEST)


cdef void weigh_blends(TargetStack self, double target, double credit) noexcept nogil:
    # As for classes, the steady blend learns a late target as if it were prompt, and the two are
    # compared on what they served.
    cdef double full = fabs(target - self.served.blends[FULL])
    cdef double steady = fabs(target - self.served.blends[STEADY])
    self.lateness += (self.is_late - self.lateness) / min(self.scene.seen, self.params.late_memory)
    if not self.is_late:
        self.lateness *= self.lateness > 1e-3
    elif self.miss.typical > 0:
        self.lead += credit * self.params.lead_step * clip((full - steady) / self.miss.typical, 4)
        self.lead = clip(self.lead, self.params.longest_lead)


cdef void learn_weights(
    TargetStack self, const Said* said, Py_ssize_t which, double target, double weight,
    double credit,
) noexcept nogil:
    cdef double inputs[SLOTS]
    cdef double gain[SLOTS]
    cdef Blend* blend = &self.blends[which]
    cdef const Miss* miss = &self.scene.anchor_miss
    cdef Py_ssize_t view, size = blend.size
    cdef double unit = miss.typical, error = target - blended(self, said, which)
    if which == FULL:
        miss = &self.miss
        unit = max(miss.typical, 0.01 * unit)
    unit = max(unit, self.scene.noise)
    if unit == 0:
        return
    keep_seen(blend, said.corrections, inputs)
    for view in range(size):
        inputs[view] = clip(inputs[view] / unit, 1e4)
    if which == FULL:
        self.error = clip(error / unit, self.params.outlier)
        self.appraise(inputs, fabs(self.error) if self.scene.robust else self.error * self.error)
    weight *= credit * self.scene.influence(miss, error)
    cdef double shrink = 1 / (1 + weight * project(blend.covariance[0], SLOTS, inputs, size, gain))
    add_scaled(blend.weights, shrink * clip(weight * error / unit, self.outlier), gain, size)
    absorb(
        blend.covariance[0], SLOTS, gain, size, sqrt(weight * shrink),
        credit * self.params.stack_drift, self.params.stack_prior,
    )


@cython.final
cdef class TargetStack(Stack):
    """An anchor, which the first source sets, and a regression on how each view differs from it.

    A robust one discounts outliers, and so aims between the mean and the median.
    """

    def __init__(self, Scene scene not None, roster, bint may_sleep, double outlier):
        super().__init__(scene, roster, may_sleep)
        self.outlier = outlier
        self.add_blend(roster, self.params.stack_prior, True)
        self.add_blend(roster, self.params.stack_prior, False)

    cdef double predict(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t view
        cdef Said* said = &self.fresh
        cdef double share, reach = self.params.squared_correction
        if self.scene.robust:
            reach = self.params.robust_correction
        reach *= self.scene.anchor_miss.typical
        self.ask(x)
        for view in range(self.size):
            said.corrections[view] = clip(self.scene.views[0, view], reach)
        said.anchor = self.scene.anchor
        said.blends[STEADY] = blended(self, said, STEADY)
        said.blends[FULL] = blended(self, said, FULL)
        said.mean = said.blends[STEADY if self.steady else FULL]
        if self.lateness and not self.steady:
            share = self.lateness / (1 + exp(-self.lead))
            said.mean = share * said.blends[STEADY] + (1 - share) * said.blends[FULL]
        self.served = self.fresh
        self.is_late = False
        return said.mean

    cdef int exchange(self, Memo memo) except -1 nogil:
        self.is_late = memo.place >= 0 and not memo.values.empty()
        memo.exchange(&self.served.mean, 1)
        memo.exchange(&self.served.anchor, 1)
        memo.exchange(self.served.corrections, self.size)
        return memo.exchange(self.served.blends, 2)

    cdef int learn(
        self, const double* x, double target, double weight, double credit
    ) except -1 nogil:
        cdef double error = target - self.fresh.mean
        self.scene.seen += 1
        if self.scene.seen == 1:
            self.scene.anchor = self.served.mean = target
            error = 0
        else:
            learn_weights(self, &self.served, FULL, target, weight, credit)
            learn_weights(self, &self.fresh, STEADY, target, weight, 1)
            weigh_blends(self, target, min(weight, 1.0) * sqrt(credit))
        error *= min(weight, 1.0) * self.scene.influence(&self.miss, error)
        cdef Lesson lesson = Lesson(
            label=0, value=target, weight=weight, target=NULL, errors=&error, redundancy=1, unrest=0
        )
        self.teach(x, &lesson)
        self.scene.track(&self.miss, target - self.served.mean)
        self.scene.track(&self.scene.anchor_miss, target - self.scene.anchor)
        return 0

    cdef double extra_loss(self, double shift) noexcept nogil:
        cdef double other = clip(self.error - shift, self.params.outlier)
        if self.scene.robust:
            return fabs(other) - fabs(self.error)
        return other * other - self.error * self.error

    cdef double effect_of(self, double shift) noexcept nogil:
        return fabs(shift) * self.miss.typical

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
        return super().own_state() | {
            "steady": self.steady,
            "misses": np.array(misses),
            "lateness": np.array(self.lateness),
            "lead": np.array(self.lead),
        }

    def frozen_state(self):
        state = super().frozen_state()
        state |= {"steady": True, "misses": shortened(state["misses"])}
        cdef Source line = self.sources[1]
        miss = line.state()["miss"][0]
        if 0 < LAG * miss < self.scene.anchor_miss.typical and miss < 2 * self.miss.typical:
            # Trees lag behind a trend, and once frozen they stop. The linear model alone goes on.
            state["weights"][STEADY] = np.arange(self.size) == line.place
            state["misses"][1, 0] = 1e-6 * LARGEST
        return state

    def restore(self, state):
        super().restore(state)
        self.steady = state["steady"] is True
        self.lateness = saved_between(state, "lateness", 0, 1)
        self.lead = saved_between(state, "lead", -100, 100)
        own, anchors = saved_between(state, "misses", 0, 4 * LARGEST, 2, 3).tolist()
        self.miss = Miss(own[0], own[1], own[2])
        self.scene.anchor_miss = Miss(anchors[0], anchors[1], anchors[2])
