"""The mix of a classifier's lanes."""

from libc.math cimport log, pow
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.lane cimport Feedback, Lane, Memo, label_of
from stochad._core.mixers.mixer cimport STAND_IN, Mixer

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between, saved_indices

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
        self.spell = WAKING_SPELL
        self.redundancy = 1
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
            if not self.resting[lane]:
                for output in range(self.outputs):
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
