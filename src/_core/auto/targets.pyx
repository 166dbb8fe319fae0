"""Auto's lanes for targets."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport uint64_t

from stochad._core.auto.parameters cimport Parameters, as_struct
from stochad._core.auto.quantiles cimport QuantileLane
from stochad._core.auto.source cimport clip
from stochad._core.auto.stacking cimport TargetStack
from stochad._core.base.extras cimport ExtrasCursor
from stochad._core.base.lane cimport Feedback, Lane, Memo
from stochad._core.base.losses cimport CUSTOM, PINBALL, SQUARED, TargetLoss
from stochad._core.base.signs cimport with_sign_of, within_signs

import numpy as np

from stochad._base.blur import widened
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between
from stochad._core.auto import rosters

cdef enum:
    OFFSETS = 49
    UNTAMED = 8  # the first targets, which nothing can be compared with
    REVIEW = 64  # the round at which they are looked at again

cdef double UNIT = 2.0 ** 24  # targets are divided by this, so that sums of them cannot overflow
cdef double MOST_BIAS = 0.1   # typical errors
cdef double FAR_OUT = 100     # spans of the other targets


@cython.final
cdef class AutoRegressorLane(Lane):
    """A central estimate, moved to what the loss asks for.

    The squared loss makes up for its mean error, and the absolute and pinball losses take a local
    quantile around it. The user's own loss takes the multiple of the spread that has cost least.
    """

    lists_parts = True

    cdef Parameters params
    cdef TargetLoss loss
    cdef readonly TargetStack model
    cdef QuantileLane around
    cdef ExtrasCursor extras
    cdef Py_ssize_t history
    cdef uint64_t seed
    cdef dict table           # all the parameters
    cdef double bias          # the squared loss: what the estimate has lately fallen short by
    cdef double[::1] offsets  # the user's loss: the multiples, smallest in size first,
    cdef double[::1] records  # and the recent mean loss of each
    cdef double low, high     # the range of the targets so far
    cdef double floor, ceiling  # the same lately, in the model's units, with wild ones cut off
    cdef int signs

    def __init__(self, width, extras, TargetLoss loss not None, history, seed, params, widest=8):
        self.params = as_struct(params)
        super().__init__(width, 1)
        self.loss = loss
        self.extras = extras
        self.history = history
        self.seed = seed
        self.table = params
        robust = loss.form != SQUARED
        self.model = rosters.target_stack(width, extras, robust, history, seed, params, widest)
        level = loss.quantile if loss.form == PINBALL else 0.5
        self.around = QuantileLane(width, [level], history, seed ^ 1, params)
        steps = np.array(sorted(range(-(OFFSETS // 2), OFFSETS // 2 + 1), key=abs))
        self.offsets = self.params.offset_scale * np.sinh(steps / self.params.offset_steps)
        self.records = np.zeros(OFFSETS)
        self.low = DBL_MAX
        self.high = -DBL_MAX

    cdef double moved(self, Py_ssize_t offset) noexcept nogil:
        # The user's loss may not be defined beyond the targets.
        cdef double shift = self.offsets[offset] * self.around.served.spread
        return min(max(UNIT * (self.model.served.mean + shift), self.low), self.high)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t offset, best = 0
        cdef double estimate = self.model.predict(x)
        if self.loss.form == SQUARED:
            estimate = within_signs(self.signs, estimate + self.bias)
        else:
            self.around.fresh.centre = estimate
            self.around.distribution(x, &estimate)
        out[0] = clip(UNIT * estimate, DBL_MAX)
        if self.loss.form == CUSTOM:
            for offset in range(OFFSETS):
                if self.records[offset] < self.records[best]:
                    best = offset
            out[0] = self.moved(best)
        if self.low > self.high:
            out[0] = NAN
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        self.model.exchange(memo)
        return self.around.exchange(memo)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double target = feedback.loss[0]
        cdef double weight = min(feedback.weight, self.params.most_row_weight)
        if self.loss.form == CUSTOM and self.low <= self.high:
            self.learn_offsets(target, weight, feedback.redundancy)
        if self.loss.form != SQUARED:
            self.around.learn(x, target / UNIT, weight, feedback.redundancy)
        cdef double tamed = self.tamed(target / UNIT)
        if self.loss.form == SQUARED and self.model.scene.seen > REVIEW:
            self.learn_bias(tamed, weight / feedback.redundancy)
        self.model.learn(x, tamed, weight, 1 / feedback.redundancy)
        self.low = min(self.low, target)
        self.high = max(self.high, target)
        self.signs = with_sign_of(self.signs, target)
        if self.model.scene.seen == REVIEW:
            with gil:
                self.review_first_targets()
        return 0

    cdef double tamed(self, double target) noexcept nogil:
        # Trees keep a row for long, so a lone wild target is cut off. A few in a row get through.
        cdef double span = self.ceiling - self.floor, reach = self.params.wild_spans * span
        if self.model.scene.seen == 0:
            self.floor = self.ceiling = target
        elif reach > 0 and self.model.scene.seen > UNTAMED:
            if self.floor - FAR_OUT * span < target < self.ceiling + FAR_OUT * span:
                # A mean must count a heavy tail in full.
                reach = reach if self.model.scene.robust else FAR_OUT * span
            target = min(max(target, self.floor - reach), self.ceiling + reach)
        if self.model.scene.robust:  # a median may also forget rare targets
            self.floor += (target - self.floor) / (2 * self.params.memory)
            self.ceiling += (target - self.ceiling) / (2 * self.params.memory)
        self.floor = min(self.floor, target)
        self.ceiling = max(self.ceiling, target)
        return target

    cdef void learn_bias(self, double target, double weight) noexcept nogil:
        cdef double error = target - within_signs(self.signs, self.model.served.mean + self.bias)
        self.bias += min(weight / self.params.bias_memory, 1.0) * error
        # A spell of wild estimates must not leave a debt that takes long to work off.
        self.bias = clip(self.bias, MOST_BIAS * self.model.miss.typical)

    cdef int learn_offsets(self, double target, double weight, double redundancy) except -1 nogil:
        cdef double losses[OFFSETS]
        cdef Py_ssize_t offset
        for offset in range(OFFSETS):
            losses[offset] = self.loss.value(self.moved(offset), target)
        cdef double memory = min(<double>self.model.scene.seen, redundancy * self.params.memory)
        cdef double step = min(weight / memory, 1.0)
        for offset in range(OFFSETS):
            self.records[offset] += step * (losses[offset] - self.records[offset])
        return 0

    def review_first_targets(self):
        """If one of them was wild, a new model learns the rows so far with that one cut off."""
        rows, _, targets, weights = self.model.sources[0].latest_rows()
        if len(targets) < REVIEW:
            return
        low, *_, high = np.sort(targets)[1:-1].tolist()
        span = high - low
        first = targets[:UNTAMED + 1]
        if not span or max(first.max() - high, low - first.min()) < FAR_OUT * span:
            return
        targets = targets.clip(low, high)
        robust = self.model.scene.robust
        self.model = rosters.target_stack(
            self.width, self.extras, robust, self.history, self.seed, self.table
        )
        self.floor = low
        self.ceiling = high
        cdef const double[:, ::1] cells = rows
        cdef Py_ssize_t row, place = self.extras.row
        self.extras.row = -2  # the rows' words were not kept
        try:
            for row in range(cells.shape[0]):
                self.model.predict(&cells[row, 0])
                weight = 1 if weights is None else weights[row]
                self.model.learn(&cells[row, 0], targets[row], weight, 1)
        finally:
            self.extras.row = place

    def grow(self, width, outputs):
        self.model.grow(width, 1)
        self.around.grow(width, 1)
        super().grow(width, 1)

    def leaders(self, count, columns, classes):
        return self.model.leaders(columns)[:count]

    def effect_of_words(self):
        return UNIT * self.model.effect_of_words

    def state(self):
        return {
            "model": self.model.state(),
            "around": self.around.state(),
            "bias": np.array(self.bias),
            "signs": self.signs,
            "records": np.array(self.records),
            "range": np.array([self.low, self.high]),
            "lately": np.array([self.floor, self.ceiling]),
        }

    def frozen_state(self):
        return self.state() | {
            "model": self.model.frozen_state(),
            "around": self.around.frozen_state(),
            "range": np.array(widened(self.low, self.high)),
            "lately": np.zeros(2),
        }

    def restore(self, state):
        self.model.restore(state["model"])
        self.around.restore(state["around"])
        self.bias = saved_between(state, "bias", -1e302, 1e302)
        self.signs = whole_number("the saved signs", state["signs"], 0, 7)
        self.records = saved_between(state, "records", 0, DBL_MAX, OFFSETS)
        self.low, self.high = saved_array(state, "range", 2)
        self.floor, self.ceiling = saved_between(state, "lately", -1e302, 1e302, 2)


cdef class LastTargetLane(Lane):
    """Repeats the last target, and abstains before the first."""

    cdef double last

    def __init__(self, width):
        super().__init__(width, 1)
        self.last = NAN

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        out[0] = self.last
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        self.last = feedback.loss[0]
        return 0

    def leaders(self, count, columns, classes):
        return []

    def state(self):
        return {"last": np.array(self.last)}

    def restore(self, state):
        self.last = saved_array(state, "last", finite=False)
