"""Auto's lanes for classes, for targets and for bandit feedback."""

cimport cython
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.auto.boosting cimport BoostedTrees
from stochad._core.auto.forest cimport COARSE, FINE, MEDIUM, NEAR_TREND, RECENT, VIEWS, Forest
from stochad._core.auto.hashed cimport AdditiveModel, WordModel
from stochad._core.auto.kalman cimport restore_sources, shares, softmax
from stochad._core.auto.linear_model cimport LinearModel
from stochad._core.auto.neighbours cimport Neighbours
from stochad._core.auto.parameters cimport Parameters, as_struct
from stochad._core.auto.stacking cimport (
    ADDITIVE, BOOSTED, CLASS_SOURCES, FOREST, FREQUENCY, LAST_LABEL, LINEAR, MODELS, NEIGHBOURS,
    WORD_COUNTS, WORDS, Stacker, TargetStacker,
)
from stochad._core.base.lane cimport Feedback, Lane, Memo, VotingLane
from stochad._core.base.losses cimport CUSTOM, SQUARED, TargetLoss
from stochad._core.base.random cimport keyed_uniform, pick, scramble

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between


@cython.final
cdef class AutoClassifierLane(VotingLane):
    """Plays the class of least expected cost, by the stacked forecast of its sources."""

    lists_parts = True

    cdef Parameters params
    cdef Forest forest
    cdef LinearModel linear
    cdef AdditiveModel additive
    cdef WordModel words
    cdef BoostedTrees boosted
    cdef Neighbours neighbours
    cdef Stacker stacker
    cdef const double[:, ::1] costs  # None for the 0/1 loss
    cdef uint64_t seed
    cdef double[::1] seen       # the weight of each class so far
    cdef Py_ssize_t last        # the last label, or -1
    cdef bint labelled          # whether the last feedback had a label, so that `costs` apply
    cdef double stakes          # the mean over rows of what there was to gain

    # Set by `distribution`.
    cdef double[::1] linear_scores
    cdef double[::1] frequencies
    cdef double[::1] chances
    cdef double[::1] target, errors  # scratch

    def __init__(self, width, extras, outputs, costs, history, seed, params):
        self.params = as_struct(params)
        self.forest = Forest(width, outputs, False, self.params.class_trees, history, seed, params)
        self.linear = LinearModel(width, outputs, self.params.class_prior, params)
        self.additive = AdditiveModel(width, outputs, self.params.additive_weights, params)
        self.words = WordModel(
            extras, outputs, self.params.word_weights, self.params.word_prior, params
        )
        self.boosted = BoostedTrees(self.forest, False, params)
        self.neighbours = Neighbours(self.forest, params)
        self.costs = None if costs is None else np.array(costs, float).reshape(outputs, outputs)
        self.seed, self.last, self.labelled = seed, -1, True
        self.stacker = Stacker(outputs, params)
        self.seen = np.zeros(0)
        self.grow(width, outputs)

    cdef void show(self, Py_ssize_t source, const double* scores, double scale) noexcept nogil:
        # Give the stacker a source's log odds against the best class.
        cdef Py_ssize_t label
        cdef double top = -DBL_MAX
        for label in range(self.outputs):
            top = max(top, scores[label])
        for label in range(self.outputs):
            self.stacker.evidence[label, source] = max(
                scale * (scores[label] - top), -self.params.least_evidence
            )

    cdef int gather_evidence(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label, source, outputs = self.outputs
        cdef double frequency, view, total = 0
        cdef double* evidence
        self.words.predict(x)
        self.additive.predict(x)
        self.forest.predict(x)
        cdef const double* votes = &self.forest.views[FINE]
        if self.neighbours.predict(x):
            votes = self.neighbours.shares.data()
        self.linear.predict(x, &self.linear_scores[0])
        for label in range(outputs):
            total += self.seen[label] + 0.5
        for label in range(outputs):
            evidence = &self.stacker.evidence[label, 0]
            self.frequencies[label] = frequency = (self.seen[label] + 0.5) / total
            for source in range(VIEWS):
                view = self.forest.views[source * outputs + label]
                if source < NEAR_TREND:
                    evidence[FOREST + source] = log(view + self.params.prior_smoothing * frequency)
                else:
                    evidence[FOREST + source] = self.params.trend_scale * view
            view = votes[label] + self.params.prior_smoothing * frequency
            evidence[NEIGHBOURS] = log(view)
            evidence[LAST_LABEL] = label == self.last
            evidence[FREQUENCY] = log(frequency)
            evidence[ADDITIVE] = evidence[WORDS] = evidence[WORD_COUNTS] = 0
            # Until there are boosted trees, the forest stands in for them.
            evidence[BOOSTED] = evidence[FOREST + MEDIUM]
        cdef double caution = 1 / sqrt(1 + self.params.probit_factor * self.linear.variance)
        self.show(LINEAR, &self.linear_scores[0], caution)
        self.show(ADDITIVE, self.additive.scores.data(), 1)
        if self.boosted.predict(x):
            self.show(BOOSTED, self.boosted.scores, 1)
        if not self.words.features.empty():
            self.show(WORDS, self.words.scores.data(), 1)
            self.words.weigh_counts(&self.frequencies[0], &self.errors[0])
            self.show(WORD_COUNTS, &self.errors[0], self.params.count_scale)
        return 0

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label, other, best = 0, outputs = self.outputs
        self.gather_evidence(x)
        self.stacker.predict(outputs, &self.chances[0])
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
        cdef Py_ssize_t known = min(<Py_ssize_t>memo.forecast.size(), self.outputs)
        memo.exchange(&self.stacker.evidence[0, 0], known * CLASS_SOURCES)
        if known:
            self.stacker.predict(known, &self.errors[0])
        return 0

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
        self.stakes += (total - self.stakes) / min(self.forest.window.seen + 1, self.params.memory)
        return min(total / self.stakes, self.params.most_row_weight)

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
        if feedback.scored and label < self.stacker.classes:
            self.stacker.learn(label, weight, feedback.redundancy)
        self.forest.redundancy = feedback.redundancy
        self.learn_linear(x, weight)
        for output in range(self.outputs):
            self.errors[output] = self.target[output] - self.chances[output]
        self.forest.learn(x, label, weight, &self.errors[0])
        self.boosted.learn(label, weight)
        self.neighbours.learn(x)
        self.additive.learn_classes(x, &self.target[0], weight)
        self.words.learn_classes(x, &self.target[0], weight)
        self.words.count(label, weight)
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
        spread = max(spread, self.params.precision_floor * miss)
        cdef double precision = weight * spread / max(self.outputs - 1, 1)
        cdef double trust = self.stacker.trust[MODELS - 1]
        cdef double drift = self.params.class_drift + self.params.restless_drift * trust * trust
        return self.linear.learn(x, chances, precision, drift / self.forest.redundancy)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if self.costs is not None and len(self.costs) != outputs:
            raise ValueError("a cost matrix fixes the classes")
        for source in self.sources().values():
            source.grow(width, outputs)
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))
        self.stacker.grow(outputs)
        self.linear_scores, self.frequencies, self.chances = np.zeros((3, outputs))
        self.target, self.errors = np.zeros((2, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        weights = self.stacker.mean_weights()
        parts = {
            f"trees, {self.forest.describe(columns)}": weights[FOREST:FOREST + RECENT].sum(),
            "trees on the latest rows": weights[FOREST + RECENT:LAST_LABEL].sum(),
            f"a linear model, {self.linear.describe(columns)}": weights[LINEAR],
            "the last label": weights[LAST_LABEL],
            "an additive model": weights[ADDITIVE],
            "the nearest rows": weights[NEIGHBOURS],
        }
        name = next(iter(parts)) if self.boosted.roots.empty() else "boosted trees"
        parts[name] = parts.get(name, 0) + weights[BOOSTED]
        if words := self.words.describe():
            parts[words] = weights[WORDS] + self.params.count_scale * weights[WORD_COUNTS]
        return shares(parts)[:count]

    def sources(self):
        return {
            "forest": self.forest, "linear": self.linear, "additive": self.additive,
            "words": self.words, "boosted": self.boosted, "neighbours": self.neighbours,
        }

    def state(self):
        return {name: source.state() for name, source in self.sources().items()} | {
            "blend": self.stacker.state(),
            "seen": np.array(self.seen),
            "last": self.last,
            "labelled": self.labelled,
            "stakes": np.array(self.stakes),
        }

    def frozen_state(self):
        sources = {name: source.frozen_state() for name, source in self.sources().items()}
        return self.state() | sources | {"blend": self.stacker.frozen_state(), "last": -1}

    def restore(self, state):
        restore_sources(self.sources(), state)
        self.stacker.restore(state["blend"])
        self.seen = saved_between(state, "seen", 0, 1e100, self.outputs)
        self.last = whole_number("the saved label", state["last"], -1, self.outputs - 1)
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
    cdef TargetStacker model
    cdef Forest spreads       # of the model's absolute errors
    cdef double[::1] offsets  # the multiples, smallest in size first
    cdef double[::1] records  # the recent mean loss of each
    cdef double low, high     # the range of the targets so far
    cdef double floor, ceiling  # the same lately, in the model's units, with wild ones cut off
    cdef double spread        # set by `distribution`

    def __init__(self, width, extras, TargetLoss loss not None, history, seed, params):
        self.params = as_struct(params)
        super().__init__(width, 1)
        self.loss = loss
        self.model = TargetStacker(
            width, extras, loss.form != SQUARED, self.params.target_trees, history, 1, seed, params
        )
        self.spreads = Forest(width, 1, True, self.params.spread_trees, history, seed ^ 1, params)
        steps = np.array(sorted(range(-(OFFSETS // 2), OFFSETS // 2 + 1), key=abs))
        self.offsets = self.params.offset_scale * np.sinh(steps / self.params.offset_steps)
        self.records = np.zeros(OFFSETS)
        self.low, self.high = DBL_MAX, -DBL_MAX

    cdef double moved(self, Py_ssize_t offset) noexcept nogil:
        cdef double prediction = UNIT * (self.model.served + self.offsets[offset] * self.spread)
        if self.loss.form == CUSTOM:  # it may not be defined beyond the targets
            return min(max(prediction, self.low), self.high)
        return min(max(prediction, -DBL_MAX), DBL_MAX)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t offset, best = 0
        cdef double typical, limit = self.params.outlier
        self.model.predict(x)
        if self.loss.form != SQUARED:
            self.spreads.predict(x)
            typical = self.model.typical_miss()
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
        if self.loss.form != SQUARED and self.low <= self.high:
            self.learn_offsets(x, target, feedback.redundancy)
        self.model.learn(x, self.tamed(target / UNIT), 1 / feedback.redundancy)
        self.low, self.high = min(self.low, target), max(self.high, target)
        return 0

    cdef double tamed(self, double target) noexcept nogil:
        # Trees keep a row for long, so a lone wild target is cut off. A few in a row get through.
        cdef double span = self.ceiling - self.floor, reach = self.params.wild_spans * span
        if self.model.forest.window.seen == 0:
            self.floor = self.ceiling = target
        elif reach > 0 and self.model.forest.window.seen > 8:
            target = min(max(target, self.floor - reach), self.ceiling + reach)
        if self.model.robust:  # a mean must count rare targets, but a median may forget them
            self.floor += (target - self.floor) / (2 * self.params.memory)
            self.ceiling += (target - self.ceiling) / (2 * self.params.memory)
        self.floor, self.ceiling = min(self.floor, target), max(self.ceiling, target)
        return target

    cdef int learn_offsets(self, const double* x, double target, double redundancy) except -1 nogil:
        cdef double losses[OFFSETS]
        cdef Py_ssize_t offset
        cdef double nothing = 0, error = target / UNIT - self.model.served
        cdef double limit = self.params.outlier, standard = 0
        if self.spread > 0:
            standard = min(max(error / self.spread, -limit), limit)
        cdef double size = fabs(error), typical = self.model.typical_miss()
        for offset in range(OFFSETS):
            if self.loss.form == CUSTOM:
                losses[offset] = self.loss.value(self.moved(offset), target)
            else:
                losses[offset] = self.loss.value(self.offsets[offset], standard)
        self.spreads.learn(x, 0, min(size, limit * typical, 1e301), &nothing)
        for offset in range(OFFSETS):
            self.records[offset] += (losses[offset] - self.records[offset]) / min(
                <double>self.spreads.window.seen, redundancy * self.params.memory
            )
        return 0

    def grow(self, width, outputs):
        self.model.grow(width)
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
        parts = {"model": self.model.frozen_state(), "spreads": self.spreads.frozen_state()}
        return self.state() | parts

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
        trees = self.params.action_trees
        self.models = [
            TargetStacker(
                width, extras, False, trees, history, actions, scramble(seed ^ action), params
            )
            for action in range(actions)
        ]
        for model in self.models:
            self.members.push_back(<PyObject*>model)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t action, best = 0
        cdef int64_t tried, rounds = 0
        cdef double least, noise = 0, rest = 1
        for action in range(self.outputs):
            tried = (<TargetStacker>self.members[action]).forest.window.seen
            rounds += tried
            noise += tried * (<TargetStacker>self.members[action]).typical_miss()
        # Gaps count in units of the models' errors, so the scale of the losses does not matter.
        noise = max(noise / max(rounds, 1), 1e-12)
        for action in range(self.outputs):
            tried = (<TargetStacker>self.members[action]).forest.window.seen
            out[action] = min(max((<TargetStacker>self.members[action]).predict(x), 0.0), 1.0)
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
        (<TargetStacker>self.members[feedback.action]).learn(x, feedback.cost, 1)
        self.lateness += ((not feedback.scored) - self.lateness) / self.params.robust_memory
        for action in range(self.outputs):
            (<TargetStacker>self.members[action]).steady = self.lateness > 0.5
        return 0

    def grow(self, width, outputs):
        if outputs != self.outputs:
            raise ValueError("a bandit's actions are fixed")
        for model in self.models:
            model.grow(width)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        cdef TargetStacker model
        tries = [model.forest.window.seen + 1 for model in self.models]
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
