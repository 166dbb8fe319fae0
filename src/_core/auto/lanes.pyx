"""Auto's lanes for classes, for targets and for bandit feedback."""

cimport cython
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.auto.forest cimport COARSE, Forest
from stochad._core.auto.parameters cimport Parameters, as_struct
from stochad._core.auto.source cimport Lesson
from stochad._core.auto.stacking cimport ClassStack, TargetStack
from stochad._core.base.extras cimport ExtrasCursor
from stochad._core.base.lane cimport Feedback, Lane, Memo, VotingLane
from stochad._core.base.losses cimport CUSTOM, SQUARED, TargetLoss
from stochad._core.base.random cimport keyed_uniform, pick, scramble

import numpy as np

from stochad._base.blur import widened
from stochad._base.saved import saved_array, saved_between
from stochad._base.sorting import came_sorted
from stochad._core.auto import rosters
from stochad._core.base.history import shuffled


@cython.final
cdef class AutoClassifierLane(VotingLane):
    """Plays the class of least expected cost, by the stacked forecast of its sources."""

    lists_parts = True

    cdef Parameters params
    cdef readonly ClassStack stack
    cdef const double[:, ::1] costs  # None for the 0/1 loss
    cdef uint64_t seed
    cdef Py_ssize_t history
    cdef dict table             # all the parameters
    cdef bint labelled          # whether the last feedback had a label, so that `costs` apply
    cdef double stakes          # the mean over rows of what there was to gain
    cdef double[::1] chances    # set by `distribution`
    cdef double[::1] target, errors  # scratch

    def __init__(self, width, extras, outputs, costs, history, seed, params, widest=8):
        self.params = as_struct(params)
        self.stack = rosters.class_stack(width, extras, outputs, history, seed, params, widest)
        self.costs = None if costs is None else np.array(costs, float).reshape(outputs, outputs)
        self.seed = seed
        self.history = history
        self.table = params
        self.labelled = True
        self.grow(width, outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label, other, best = 0, outputs = self.outputs
        self.stack.predict(x, &self.chances[0])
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

    cdef int exchange(self, Memo memo) except -1 nogil:
        return self.stack.exchange(memo)

    cdef double aim(self, const Feedback* feedback) noexcept nogil:
        # Set `target` and return the row's weight. Given only losses, a class counts for what it
        # saves against the worst, so that the likeliest class is the one of least expected loss.
        cdef Py_ssize_t label
        cdef double worst = 0, total = 0
        if feedback.label >= 0:
            for label in range(self.outputs):
                self.target[label] = label == feedback.label
            return feedback.weight
        for label in range(self.outputs):
            worst = max(worst, feedback.loss[label])
        for label in range(self.outputs):
            total += worst - feedback.loss[label]
        if total < 1e-300:
            return 0
        for label in range(self.outputs):
            self.target[label] = (worst - feedback.loss[label]) / total
        self.stakes += (total - self.stakes) / min(self.stack.scene.seen + 1, self.params.memory)
        return min(total / self.stakes, self.params.most_row_weight)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t output, label = feedback.label
        cdef double weight = self.aim(feedback)
        self.labelled = label >= 0
        if weight == 0:
            return 0
        if label < 0:
            label = pick(
                &self.target[0], self.outputs, keyed_uniform(self.seed, self.stack.scene.seen, 1)
            )
        for output in range(self.outputs):
            self.errors[output] = self.target[output] - self.chances[output]
        cdef Lesson lesson = Lesson(
            label=label, value=weight, weight=1, target=&self.target[0], errors=&self.errors[0],
            redundancy=feedback.redundancy, unrest=0,
        )
        return self.stack.learn(x, &lesson, feedback.scored)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if self.costs is not None and len(self.costs) != outputs:
            raise ValueError("a cost matrix fixes the classes")
        self.stack.grow(width, outputs)
        self.chances, self.target, self.errors = np.zeros((3, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        return self.stack.leaders(columns)[:count]

    def state(self):
        stakes = np.array(self.stakes)
        return {"stack": self.stack.state(), "labelled": self.labelled, "stakes": stakes}

    def frozen_state(self):
        stack = self.stack
        rows = self.sorted_rows()
        if rows is not None:
            stack = self.relearned(*rows).stack
        stakes = np.array(self.stakes)
        return {"stack": stack.frozen_state(), "labelled": self.labelled, "stakes": stakes}

    def sorted_rows(self):
        """The rows kept, their labels and weights, if those came sorted in batches; else None."""
        sources = {source.name: source for source in self.stack.sources}
        rows, labels, weights, _ = sources["forest"].latest_rows()
        has_words = sources["words"].has_learned()  # which the rows do not hold
        return None if has_words or not came_sorted(rows, labels) else (rows, labels, weights)

    def relearned(self, const double[:, ::1] rows, labels, weights):
        """A new lane that has learned these rows in a random order."""
        cdef AutoClassifierLane lane = AutoClassifierLane(
            self.width, ExtrasCursor(), self.outputs, None, self.history, self.seed, self.table
        )
        cdef Feedback feedback = Feedback(
            loss=NULL, label=0, action=-1, cost=0, probability=1, weight=1, share=1, redundancy=1,
            scored=True,
        )
        cdef double[::1] policy = np.empty(self.outputs)
        cdef Py_ssize_t row
        for row in shuffled(rows.shape[0], self.seed, 0):
            feedback.label = labels[row]
            feedback.weight = weights[row]
            lane.distribution(&rows[row, 0], &policy[0])
            lane.update(&rows[row, 0], &feedback)
        return lane

    def restore(self, state):
        self.stack.restore(state["stack"])
        self.labelled = state["labelled"] is True
        self.stakes = saved_between(state, "stakes", 0, self.outputs)


cdef enum:
    OFFSETS = 49

cdef double UNIT = 2.0 ** 24  # targets are divided by this, so that sums of them cannot overflow


@cython.final
cdef class AutoRegressorLane(Lane):
    """A central estimate, moved by the multiple of the local spread that has cost least.

    That multiple makes it a median, a quantile or whatever else the loss asks for.
    """

    lists_parts = True

    cdef Parameters params
    cdef TargetLoss loss
    cdef readonly TargetStack model
    cdef Forest spreads       # of the model's absolute errors
    cdef double[::1] offsets  # the multiples, smallest in size first
    cdef double[::1] records  # the recent mean loss of each
    cdef double low, high     # the range of the targets so far
    cdef double floor, ceiling  # the same lately, in the model's units, with wild ones cut off
    cdef double spread        # set by `distribution`

    def __init__(self, width, extras, TargetLoss loss not None, history, seed, params, widest=8):
        self.params = as_struct(params)
        super().__init__(width, 1)
        self.loss = loss
        robust = loss.form != SQUARED
        self.model = rosters.target_stack(width, extras, robust, history, seed, params, widest)
        own = params | {"recent_trees": params["spread_recent_trees"]}
        self.spreads = Forest(width, 1, True, self.params.spread_trees, history, seed ^ 1, own)
        steps = np.array(sorted(range(-(OFFSETS // 2), OFFSETS // 2 + 1), key=abs))
        self.offsets = self.params.offset_scale * np.sinh(steps / self.params.offset_steps)
        self.records = np.zeros(OFFSETS)
        self.low, self.high = DBL_MAX, -DBL_MAX

    cdef double moved(self, Py_ssize_t offset) noexcept nogil:
        cdef double shift = self.offsets[offset] * self.spread
        cdef double prediction = UNIT * (self.model.served.mean + shift)
        if self.loss.form == CUSTOM:  # it may not be defined beyond the targets
            return min(max(prediction, self.low), self.high)
        return min(max(prediction, -DBL_MAX), DBL_MAX)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t offset, best = 0
        cdef double typical, limit = self.params.outlier
        self.model.predict(x)
        if self.loss.form != SQUARED:
            self.spreads.predict(x)
            typical = self.model.miss.typical
            self.spread = min(max(self.spreads.views[COARSE], typical / limit), limit * typical)
            for offset in range(OFFSETS):
                if self.records[offset] < self.records[best]:
                    best = offset
        out[0] = self.moved(best) if self.low <= self.high else NAN
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        return self.model.exchange(memo)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double target = feedback.loss[0]
        cdef double weight = min(feedback.weight, self.params.most_row_weight)
        if self.loss.form != SQUARED and self.low <= self.high:
            self.learn_offsets(x, target, weight, feedback.redundancy)
        self.model.learn(x, self.tamed(target / UNIT), weight, 1 / feedback.redundancy)
        self.low, self.high = min(self.low, target), max(self.high, target)
        return 0

    cdef double tamed(self, double target) noexcept nogil:
        # Trees keep a row for long, so a lone wild target is cut off. A few in a row get through.
        cdef double span = self.ceiling - self.floor, reach = self.params.wild_spans * span
        if self.model.scene.seen == 0:
            self.floor = self.ceiling = target
        elif reach > 0 and self.model.scene.seen > 8:
            target = min(max(target, self.floor - reach), self.ceiling + reach)
        if self.model.scene.robust:  # a mean must count rare targets, but a median may forget them
            self.floor += (target - self.floor) / (2 * self.params.memory)
            self.ceiling += (target - self.ceiling) / (2 * self.params.memory)
        self.floor, self.ceiling = min(self.floor, target), max(self.ceiling, target)
        return target

    cdef int learn_offsets(
        self, const double* x, double target, double weight, double redundancy
    ) except -1 nogil:
        cdef double losses[OFFSETS]
        cdef Py_ssize_t offset
        cdef double nothing = 0, error = target / UNIT - self.model.served.mean
        cdef double limit = self.params.outlier, standard = 0
        if self.spread > 0:
            standard = min(max(error / self.spread, -limit), limit)
        cdef double size = fabs(error), typical = self.model.miss.typical
        for offset in range(OFFSETS):
            if self.loss.form == CUSTOM:
                losses[offset] = self.loss.value(self.moved(offset), target)
            else:
                losses[offset] = self.loss.value(self.offsets[offset], standard)
        self.spreads.learn(x, 0, min(size, limit * typical, 1e301), weight, &nothing)
        cdef double memory = min(<double>self.spreads.window.seen, redundancy * self.params.memory)
        cdef double step = min(weight / memory, 1.0)
        for offset in range(OFFSETS):
            self.records[offset] += step * (losses[offset] - self.records[offset])
        return 0

    def grow(self, width, outputs):
        self.model.grow(width, 1)
        self.spreads.grow(width, 1)
        super().grow(width, 1)

    def leaders(self, count, columns, classes):
        return self.model.leaders(columns)[:count]

    def state(self):
        return {
            "model": self.model.state(),
            "spreads": self.spreads.state(),
            "records": np.array(self.records),
            "range": np.array([self.low, self.high]),
            "lately": np.array([self.floor, self.ceiling]),
        }

    def frozen_state(self):
        return self.state() | {
            "model": self.model.frozen_state(),
            "spreads": self.spreads.frozen_state(self.model.miss.typical),
            "range": np.array(widened(self.low, self.high)),
            "lately": np.zeros(2),
        }

    def restore(self, state):
        self.model.restore(state["model"])
        self.spreads.restore(state["spreads"])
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


@cython.final
cdef class AutoBanditLane(Lane):
    """Models each action's loss, and explores by inverse gap weighting (Foster and Rakhlin, 2020).

    The models need no probabilities, so feedback may be late or come from any policy. While most
    of it is, they leave out their fleeting sources, which would look better than they are.
    """

    lists_parts = True

    cdef Parameters params
    cdef list models
    cdef vector[PyObject*] members
    cdef double lateness  # the recent share of feedback that was not for the policy of its round

    def __init__(self, width, extras, actions, history, seed, params):
        self.params = as_struct(params)
        super().__init__(width, actions)
        self.models = [
            rosters.action_stack(width, extras, actions, history, scramble(seed ^ action), params)
            for action in range(actions)
        ]
        for model in self.models:
            self.members.push_back(<PyObject*>model)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t action, best = 0
        cdef int64_t tried, rounds = 0
        cdef double least, noise = 0, rest = 1
        for action in range(self.outputs):
            tried = (<TargetStack>self.members[action]).scene.seen
            rounds += tried
            noise += tried * (<TargetStack>self.members[action]).miss.typical
        # Gaps count in units of the models' errors, so the scale of the losses does not matter.
        noise = max(noise / max(rounds, 1), 1e-12)
        for action in range(self.outputs):
            tried = (<TargetStack>self.members[action]).scene.seen
            out[action] = min(max((<TargetStack>self.members[action]).predict(x), 0.0), 1.0)
            out[action] = out[action] - self.params.optimism * noise / sqrt(tried) if tried else -1
            if out[action] < out[best]:
                best = action
        least = out[best]
        cdef double gamma = self.params.gamma_scale * sqrt(<double>self.outputs * rounds) / noise
        for action in range(self.outputs):
            if action != best:
                out[action] = 1 / (self.outputs + gamma * (out[action] - least))
                rest -= out[action]
        out[best] = rest
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t action
        (<TargetStack>self.members[feedback.action]).learn(x, feedback.cost, 1, 1)
        self.lateness += ((not feedback.scored) - self.lateness) / self.params.robust_memory
        for action in range(self.outputs):
            (<TargetStack>self.members[action]).steady = self.lateness > 0.5
        return 0

    def grow(self, width, outputs):
        if outputs != self.outputs:
            raise ValueError("a bandit's actions are fixed")
        for model in self.models:
            model.grow(width, 1)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        cdef TargetStack model
        tries = [model.scene.seen + 1 for model in self.models]
        found = []
        for action, tried, model in zip(classes, tries, self.models):
            found += [
                (share * tried / sum(tries), f"for action {action}, {words}")
                for share, words in model.leaders(columns)
            ]
        return sorted(found, key=lambda pair: -pair[0])[:count]

    def state(self):
        models = [model.state() for model in self.models]
        return {"models": models, "lateness": np.array(self.lateness)}

    def frozen_state(self):
        models = [model.frozen_state() for model in self.models]
        return {"models": models, "lateness": np.array(0.0)}

    def restore(self, state):
        for model, saved in zip(self.models, state["models"], strict=True):
            model.restore(saved)
        self.lateness = saved_between(state, "lateness", 0, 1)
