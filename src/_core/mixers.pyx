"""Lanes made of lanes, weighed by AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014)."""

from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN, exp, fabs, isnan, log, log2, pow
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Feedback, Lane, Memo, label_of
from stochad._core.base.losses cimport CUSTOM, SQUARED, TargetLoss
from stochad._core.base.random cimport keyed_uniform, pick, scramble
from stochad._core.base.signs cimport with_sign_of, within_signs

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between, saved_indices

cdef double FAR_BEHIND = 44  # temperatures of lag, at which a weight is lost in rounding
cdef Py_ssize_t STAND_IN = 1  # the lane that plays the weight of any that rest


cdef class Mixer(Lane):
    """What all mixes share.

    A lane that is asleep plays and pays what the mix of the others does. So the mix's regret to it
    is that of the rounds in which it spoke (Chernov and Vovk, 2009).
    """

    lists_parts = True

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs, dict lanes, prior):
        cdef Lane lane
        super().__init__(width, outputs)
        for lane in lanes.values():
            if lane is None or (lane.width, lane.outputs) != (width, outputs):
                raise ValueError("every lane must have the mix's width and outputs")
            self.members.push_back(<PyObject*>lane)
        self.lanes = dict(lanes)
        self.count = len(lanes)
        self.resting.resize(self.count)
        self.asleep.resize(self.count)
        self.awake_shares = np.zeros(self.count)
        self.prior = np.reshape(prior, self.count) / np.sum(prior)
        self.complexity = -log(min(0.5, *self.prior))
        self.advice = np.zeros((self.count, outputs))
        self.losses, self.lags, self.shares, self.played = np.zeros((4, self.count))
        self.reweigh()

    @property
    def weights(self):
        return np.array(self.shares)

    @property
    def forecast_weights(self):
        return self.weights

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double total = 0
        for lane in range(self.count):
            self.shares[lane] = self.prior[lane]
            if self.lags[lane] > FAR_BEHIND * self.temperature:
                self.shares[lane] = 0
            elif self.lags[lane] > 0:
                self.shares[lane] *= exp(-self.lags[lane] / self.temperature)
            total += self.shares[lane]
        for lane in range(self.count):
            self.shares[lane] /= total
            self.played[lane] = self.shares[lane]
        self.potential = -log(total) * self.temperature

    cdef bint weigh_awake(self) noexcept nogil:
        # From the lags, since beside a sleeper that is far ahead the others' shares are all 0.
        cdef Py_ssize_t lane
        cdef double lag, least = INFINITY, total = 0
        for lane in range(self.count):
            if not self.asleep[lane]:
                least = min(least, self.lags[lane])
        for lane in range(self.count):
            lag = self.lags[lane] - least
            self.awake_shares[lane] = 0
            if not self.asleep[lane] and lag <= FAR_BEHIND * self.temperature:
                self.awake_shares[lane] = self.prior[lane]
                if lag > 0:
                    self.awake_shares[lane] *= exp(-lag / self.temperature)
            total += self.awake_shares[lane]
        if total == 0:
            return False
        for lane in range(self.count):
            self.awake_shares[lane] /= total
        return True

    cdef void stand_in_for_sleepers(self) noexcept nogil:
        cdef Py_ssize_t lane, output
        cdef double mean
        if not self.weigh_awake():
            return
        for output in range(self.outputs):
            mean = 0
            for lane in range(self.count):
                if not self.asleep[lane]:
                    mean += self.awake_shares[lane] * self.advice[lane, output]
            for lane in range(self.count):
                if self.asleep[lane]:
                    self.advice[lane, output] = mean

    cdef void charge(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double paid = 0, least = INFINITY, before = self.potential
        for lane in range(self.count):
            # Only differences matter, and equal losses must leave no rounding error in the gap.
            paid += self.played[lane] * (self.losses[lane] - self.losses[0])
            self.lags[lane] += self.losses[lane] - self.losses[0]
            least = min(least, self.lags[lane])
        for lane in range(self.count):
            self.lags[lane] -= least
        if self.temperature > 0:
            self.reweigh()
        self.temperature += max(0.0, paid - least - (self.potential - before)) / self.complexity
        self.reweigh()
        self.rounds += 1

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef Py_ssize_t lane
        for lane in range(self.count):
            if not self.resting[lane]:
                rows = (<Lane>self.members[lane]).prepare(X, rows)
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane, output
        cdef bint has_sleepers = False
        for lane in range(self.count):
            if not self.resting[lane]:
                (<Lane>self.members[lane]).distribution(x, &self.advice[lane, 0])
                self.asleep[lane] = isnan(self.advice[lane, 0])
                has_sleepers |= self.asleep[lane]
        for lane in range(self.count):
            for output in range(self.outputs if self.resting[lane] else 0):
                self.advice[lane, output] = self.advice[STAND_IN, output]
        if has_sleepers:
            self.stand_in_for_sleepers()
        for output in range(self.outputs):
            out[output] = 0
            for lane in range(self.count):
                out[output] += self.shares[lane] * self.advice[lane, output]
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        # The gap then counts what stale shares have cost, so the rate falls as the delay requires.
        cdef Py_ssize_t lane
        memo.exchange(&self.played[0], self.count)
        for lane in range(self.count):
            memo.exchange_outputs(&self.advice[lane, 0], self.outputs)
            (<Lane>self.members[lane]).exchange(memo)
        return 0

    cdef int update_lanes(self, const double* x, const Feedback* feedback) except -1 nogil:
        # Users' models come last in the list and may raise, so they learn first.
        cdef Py_ssize_t lane
        for lane in range(self.count - 1, -1, -1):
            if not self.resting[lane]:
                (<Lane>self.members[lane]).update(x, feedback)
        return 0

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        for lane in self.lanes.values():
            lane.grow(width, outputs)
        self.advice = np.zeros((self.count, outputs))
        super().grow(width, outputs)

    def reseed(self, key):
        for number, lane in enumerate(self.lanes.values(), 1):
            lane.reseed(key ^ number)

    def leaders(self, count, columns, classes):
        found = []
        for (name, lane), weight in zip(self.lanes.items(), self.weights.tolist()):
            parts = lane.leaders(count if lane.lists_parts else 1, columns, classes)
            if lane.lists_parts:
                found += [(weight * share, words) for share, words in parts]
            elif parts and parts[0][1] != name:
                found.append((weight, f"{name}: {parts[0][1]}"))
            else:
                found.append((weight, name))
        return sorted(found, key=lambda pair: -pair[0])[:count]

    def expected_costs(self):
        for lane in self.lanes.values():
            costs = lane.expected_costs()
            if costs is not None:
                return costs

    def state(self):
        return self.own_state() | {"lanes": [lane.state() for lane in self.lanes.values()]}

    def frozen_state(self):
        return self.own_state() | {"lanes": [lane.frozen_state() for lane in self.lanes.values()]}

    def own_state(self):
        return {
            "rounds": self.rounds,
            "temperature": np.array(self.temperature),
            "lags": np.array(self.lags),
        }

    def restore(self, state):
        """A lane that is saved as None has learned nothing yet."""
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.temperature = saved_between(state, "temperature", 0, 1e300)
        self.lags = saved_between(state, "lags", 0, 1e300, self.count)
        if min(self.lags) > 0 or len(state["lanes"]) != self.count:
            raise ValueError("the saved lanes do not fit the learner")
        for lane, saved in zip(self.lanes.values(), state["lanes"]):
            if saved is not None:
                lane.restore(saved)
        self.reweigh()


cdef double FORECAST_SHARE = 1e-7  # lets a forecaster that fell behind come back
cdef double NO_FORECAST = -1  # stands first in that of a lane which was asleep
cdef double FORECAST_FLOOR = 1e-12
cdef double CAUTION = 32  # independent labels after which late frequencies are half believed
cdef Py_ssize_t SHORTEST_REST = 8
cdef Py_ssize_t WAKING_SPELL = 32


cdef inline void as_chances(double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        values[index] = min(values[index], 1.0) if values[index] > 0 else 0


cdef class ClassMixer(Mixer):
    """A mix under full information.

    Its forecast has weights of its own, by log loss. A lane may give a class no chance at all, so
    each lane's forecast is first diluted with the class frequencies, as far as its record asks.

    A lane whose place is in `may_rest` is skipped while it is too far behind to matter. It is
    charged nothing for those rounds, which no rule can beat, so its guarantee holds for the mix.
    """

    cdef double[:, ::1] forecasts
    cdef double[::1] trust     # the weights of the forecasts, which sum to 1
    cdef double[::1] dilution
    cdef double[::1] seen      # a count for each class
    cdef double labels         # the sum of `seen`
    cdef double redundancy     # that of the last label
    cdef vector[Py_ssize_t] may_rest
    cdef Py_ssize_t spell      # the rounds until `resting` is next decided

    def __init__(self, width, outputs, lanes, prior, may_rest=()):
        super().__init__(width, outputs, lanes, prior)
        for lane in may_rest:
            is_other = self.count > STAND_IN and lane != STAND_IN and 0 <= lane < self.count
            if not is_other or self.prior[lane] > min(self.prior):
                raise ValueError("only a lane with the least prior may rest, and not the second")
        self.may_rest = may_rest
        self.spell, self.redundancy = WAKING_SPELL, 1
        self.forecasts = np.zeros((self.count, outputs))
        self.trust = np.array(self.prior)
        self.dilution = np.full(self.count, 0.1)
        self.seen = np.zeros(outputs)

    @property
    def forecast_weights(self):
        return np.array(self.trust)

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return Mixer.prepare(self, X, rows if self.may_rest.empty() else min(rows, self.spell))

    cdef void plan_spell(self) noexcept nogil:
        # A round takes at most 1 from the lag and adds at most 1 to the gap, so all through a rest
        # the lane's weight stays under 1 / t^2. Others play that weight, at a total cost under 1.
        cdef Py_ssize_t lane
        cdef double safe, margin = 2 * log(2.0 * self.rounds + 2), spell = self.rounds
        for lane in self.may_rest:
            safe = (self.lags[lane] - margin * self.temperature) / (1 + margin / self.complexity)
            self.resting[lane] = safe >= SHORTEST_REST
            spell = min(spell, safe if self.resting[lane] else <double>WAKING_SPELL)
        self.spell = <Py_ssize_t>spell

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane
        Mixer.distribution(self, x, out)
        for lane in range(self.count):
            memcpy(&self.forecasts[lane, 0], &self.advice[lane, 0], self.outputs * sizeof(double))
            if not self.resting[lane]:
                (<Lane>self.members[lane]).forecast(&self.forecasts[lane, 0])
            if self.asleep[lane]:
                self.forecasts[lane, 0] = NO_FORECAST
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        cdef Py_ssize_t lane
        for lane in range(self.count):
            memo.exchange_outputs(&self.forecasts[lane, 0], self.outputs)
        Mixer.exchange(self, memo)
        if memo.place >= 0:  # it may have come from outside, and must not spoil the weights
            as_chances(&self.played[0], self.count)
            as_chances(&self.advice[0, 0], self.count * self.outputs)
            for lane in range(self.count):
                if self.forecasts[lane, 0] != NO_FORECAST:
                    as_chances(&self.forecasts[lane, 0], self.outputs)
        return 0

    cdef inline double frequency(self, Py_ssize_t label) noexcept nogil:
        return (self.seen[label] + 0.5) / (self.labels + 0.5 * self.outputs)

    cdef double trust_of_sleepers(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double total = 0
        for lane in range(self.count):
            if self.forecasts[lane, 0] == NO_FORECAST:
                total += self.trust[lane]
        return min(total, 1 - 1e-12)

    cdef void doubt_frequencies(self, double* chances) noexcept nogil:
        # Labels in runs say less of the classes' rates than the lanes, which count each, believe.
        cdef Py_ssize_t label
        cdef double total = 0, doubt = CAUTION * (self.redundancy - 1)
        doubt /= doubt + self.labels
        for label in range(self.outputs):
            chances[label] *= pow(self.frequency(label), -doubt)
            total += chances[label]
        for label in range(self.outputs):
            chances[label] /= total
            chances[label] += doubt * doubt * doubt * (1.0 / self.outputs - chances[label])

    cdef int forecast(self, double* out) except -1 nogil:
        cdef Py_ssize_t lane, label
        cdef double chance, frequency, unused = self.trust_of_sleepers()
        for label in range(self.outputs):
            chance = 0
            frequency = self.frequency(label)
            for lane in range(self.count):
                if self.forecasts[lane, 0] != NO_FORECAST:
                    chance += self.trust[lane] * (
                        (1 - self.dilution[lane]) * self.forecasts[lane, label]
                        + self.dilution[lane] * frequency
                    )
            out[label] = chance / (1 - unused)
        if self.redundancy > 1:
            self.doubt_frequencies(out)
        for label in range(self.outputs):
            out[label] = (out[label] + FORECAST_FLOOR) / (1 + FORECAST_FLOOR * self.outputs)
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane, output, label = label_of(feedback, self.outputs)
        for lane in range(self.count):
            self.losses[lane] = 0
            for output in range(0 if self.resting[lane] else self.outputs):
                self.losses[lane] += self.advice[lane, output] * feedback.loss[output]
        self.update_lanes(x, feedback)
        self.charge()
        self.redundancy = feedback.redundancy
        if feedback.scored:
            self.score_forecasts(label, feedback.weight)
        self.seen[label] += feedback.weight
        self.labels += feedback.weight
        if not self.may_rest.empty():
            self.spell -= 1
            if self.spell == 0:
                self.plan_spell()
        return 0

    cdef void score_forecasts(self, Py_ssize_t label, double weight) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double fallback, chance, total = 0
        cdef double frequency = self.frequency(label), step = max(4 / (self.labels + 16), 1e-3)
        cdef double credit = weight / self.redundancy
        cdef double unused = self.trust_of_sleepers()
        step = min(step * weight, 0.5)
        for lane in range(self.count):
            if self.forecasts[lane, 0] == NO_FORECAST:
                continue
            fallback = max(self.dilution[lane], FORECAST_FLOOR) * frequency
            chance = (1 - self.dilution[lane]) * self.forecasts[lane, label] + fallback
            self.dilution[lane] += step * (fallback / chance - self.dilution[lane])  # online EM
            self.trust[lane] *= chance if credit == 1 else pow(chance, min(credit, 8.0))
            total += self.trust[lane]
        for lane in range(self.count):
            if self.forecasts[lane, 0] != NO_FORECAST:
                self.trust[lane] /= total / (1 - unused)
                self.trust[lane] += FORECAST_SHARE * (
                    (1 - unused) * self.prior[lane] - self.trust[lane]
                )

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.forecasts = np.zeros((self.count, outputs))
        self.seen = np.append(self.seen, np.zeros(outputs - len(self.seen)))

    def own_state(self):
        return super().own_state() | {
            "trust": np.array(self.trust),
            "dilution": np.array(self.dilution),
            "seen": np.array(self.seen),
            "labels": np.array([self.labels, self.redundancy]),
            "resting": np.flatnonzero(self.resting).astype(np.int32),
            "spell": self.spell,
        }

    def restore(self, state):
        super().restore(state)
        self.trust = saved_between(state, "trust", 1e-100, 1, self.count)
        self.dilution = saved_between(state, "dilution", 0, 1, self.count)
        self.seen = saved_between(state, "seen", 0, 2**62, self.outputs)
        self.labels, self.redundancy = saved_between(state, "labels", 0, 2**63, 2)
        resting = saved_indices(state, "resting", 0, self.count, None).tolist()
        for lane in self.may_rest:
            self.resting[lane] = lane in resting
        self.spell = whole_number("the saved spell", state["spell"], 1, 2**62)


cdef double HEAVIEST = 100  # of a row, beside the mean one
cdef Py_ssize_t SPELL = 32  # the rounds between looks at whether to start again


cdef class TargetMixer(Mixer):
    """A mix of predictions: their weighted mean if the loss is convex, else one drawn by weight.

    One wild target would slow AdaHedge for ever, so the mix may start again, at most log2(n) times
    in n rounds.
    """

    cdef TargetLoss loss
    cdef uint64_t seed
    cdef double prediction
    cdef double unit         # the largest size; losses are relative to it, so none can overflow
    cdef double[::1] recent  # the mean size in this spell, for each lane and then for the mix
    cdef Py_ssize_t restarts
    cdef int signs

    def __init__(self, width, lanes, prior, TargetLoss loss not None, uint64_t seed):
        super().__init__(width, 1, lanes, prior)
        self.loss = loss
        self.seed = seed
        self.recent = np.zeros(self.count + 1)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t lane
        cdef double* advice = &self.advice[0, 0]
        cdef bint has_sleepers = False
        for lane in range(self.count):
            (<Lane>self.members[lane]).distribution(x, advice + lane)
            self.asleep[lane] = isnan(advice[lane])
            has_sleepers |= self.asleep[lane]
        if not has_sleepers:
            self.prediction = self.blended(&self.shares[0])
        elif self.weigh_awake():
            self.prediction = self.blended(&self.awake_shares[0])
        else:
            self.prediction = NAN
        for lane in range(self.count):
            if self.asleep[lane]:
                advice[lane] = self.prediction
        out[0] = self.prediction = within_signs(self.signs, self.prediction)
        return 0

    cdef double blended(self, const double* shares) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double mean = 0, low = INFINITY, high = -INFINITY
        if not self.loss.convex:
            lane = pick(shares, self.count, keyed_uniform(self.seed, self.rounds, 0))
            return self.advice[lane, 0]
        for lane in range(self.count):
            if not self.asleep[lane]:
                mean += shares[lane] * self.advice[lane, 0]
                low = min(low, self.advice[lane, 0])
                high = max(high, self.advice[lane, 0])
        return min(max(mean, low), high)  # rounding may not leave their range

    cdef int exchange(self, Memo memo) except -1 nogil:
        memo.exchange(&self.prediction, 1)
        return Mixer.exchange(self, memo)

    def reseed(self, key):
        super().reseed(key)
        self.seed = scramble(key)

    cdef double size(self, double prediction, double target) except? -1 nogil:
        # Proportional to the loss, or for the squared loss to its root, and always finite.
        if isnan(self.prediction):
            return 0
        if self.loss.form == CUSTOM:
            return self.loss.value(prediction, target) / 2
        if self.loss.form == SQUARED:
            return fabs(prediction / 4 - target / 4)
        return self.loss.value(prediction / 4, target / 4)

    cdef double relative(self, double size) noexcept nogil:
        size = size / self.unit if size > 0 else 0
        return size * size if self.loss.form == SQUARED else size

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t lane
        # By its share of the largest, one heavy row would slow the mix for ever.
        cdef double weight = min(feedback.weight, HEAVIEST)
        cdef double before = self.unit, own = self.size(self.prediction, feedback.loss[0])
        for lane in range(self.count):
            self.losses[lane] = self.size(self.advice[lane, 0], feedback.loss[0])
        self.update_lanes(x, feedback)
        self.signs = with_sign_of(self.signs, feedback.loss[0])
        self.recent[self.count] += own / SPELL
        for lane in range(self.count):
            self.recent[lane] += self.losses[lane] / SPELL
            self.unit = max(self.unit, self.losses[lane])
        if self.unit > before:
            self.rescale(self.relative(before))
        for lane in range(self.count):
            self.losses[lane] = weight * self.relative(self.losses[lane])
        self.charge()
        if self.rounds % SPELL == 0:
            self.review()
        return 0

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Py_ssize_t lane
        self.temperature *= factor
        for lane in range(self.count):
            self.lags[lane] *= factor
        self.reweigh()

    cdef void review(self) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double own = self.recent[self.count], best = own
        for lane in range(self.count + 1):
            best = min(best, self.recent[lane])
            self.recent[lane] = 0
        if own > 1.25 * best and self.unit > 100 * best and self.restarts + 2 <= log2(self.rounds):
            self.restarts += 1
            self.unit = 0
            self.rescale(0)

    def own_state(self):
        return super().own_state() | {
            "unit": np.array(self.unit),
            "recent": np.array(self.recent),
            "restarts": self.restarts,
            "signs": self.signs,
        }

    def restore(self, state):
        super().restore(state)
        self.unit = saved_between(state, "unit", 0, INFINITY)
        self.recent = saved_between(state, "recent", 0, INFINITY, self.count + 1)
        self.restarts = whole_number("the saved restarts", state["restarts"], 0, 64)
        self.signs = whole_number("the saved signs", state["signs"], 0, 7)
