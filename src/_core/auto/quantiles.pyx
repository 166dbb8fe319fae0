"""Local quantiles of a target."""

cimport cython
from libc.math cimport NAN, exp, fabs, isnan
from libc.string cimport memcpy
from libcpp.algorithm cimport sort

from stochad._core.auto.forest cimport COARSE
from stochad._core.auto.source cimport clip
from stochad._core.base.lane cimport Feedback, Memo
from stochad._core.base.signs cimport with_sign_of, within_signs

import numpy as np

from stochad._base.blur import shortened
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between

cdef enum:
    OWN_COLUMNS = 2
    ENOUGH_ERRORS = 32

cdef double LONGEST_SHIFT = 4  # in log odds


cdef inline double moved(double level, double shift) noexcept nogil:
    # By `shift` in log odds.
    return level / (level + (1 - level) * exp(-clip(shift, 30)))


cdef double quantile_at(QuantileLane self, Py_ssize_t index) noexcept nogil:
    cdef double level = moved(self.levels[index], self.shifts[index])
    cdef double others = 1 - self.chance, below = self.atom.below * others
    cdef bint is_above = level > below
    self.ties[index] = self.levels[index]
    if self.atom.exists:
        if is_above and level <= below + self.chance:
            self.own_levels[index] = NAN
            self.ties[index] = (level - below) / self.chance
            return self.atom.value
        level = (level - is_above * self.chance) / others
    self.own_levels[index] = level
    self.multiples[index] = self.errors.quantile(moved(level, self.local.scores[index]))
    if self.given is not None:
        self.multiples[index] = self.given[index]
    cdef double value = self.fresh.centre + self.multiples[index] * self.fresh.spread
    if self.atom.exists:
        return max(value, self.atom.value) if is_above else min(value, self.atom.value)
    return value


cdef void track_levels(QuantileLane self, double target, double weight) noexcept nogil:
    # The longer the delay, the slower it must go, or it would swing.
    cdef Py_ssize_t index
    cdef double level, excess, delay = max(self.rounds - self.served.rounds, 0.0)
    cdef double rounds = self.scene.params.tracking_rounds
    rounds += self.scene.params.tracking_delays * delay
    for index in range(self.outputs):
        level = self.levels[index]
        excess = (target < self.quantiles[index]) - level
        if target == self.quantiles[index]:
            excess += self.ties[index]
        self.shifts[index] -= weight * excess / (rounds * level * (1 - level) + 1)
        self.shifts[index] = clip(self.shifts[index], LONGEST_SHIFT)


cdef int learn_error(
    QuantileLane self, const double* x, double error, double weight, double redundancy
) except -1 nogil:
    cdef Py_ssize_t index
    cdef double level, multiple, nothing = 0, size = fabs(error)
    cdef double credit = weight * self.scene.params.local_credit / redundancy
    if self.served.spread > 0:
        multiple = error / self.served.spread
        # The multiples are today's, so this loop has no delay in it, however late the target.
        for index in range(self.outputs):
            level = self.own_levels[index]
            if not isnan(level):
                self.local.step(
                    index, credit * (level - (multiple < self.multiples[index])),
                    credit * level * (1 - level),
                )
        self.errors.add(multiple, weight, redundancy)
    if self.miss.typical > 0:
        size = min(size, self.scene.params.outlier * self.miss.typical)
    self.spreads.learn(x, 0, size, weight, &nothing)
    self.scene.seen += 1
    self.scene.track(&self.miss, error)
    return 0


@cython.final
cdef class QuantileLane(Lane):
    """Its outputs are the quantiles at `levels`, which rise."""

    def __init__(self, width, levels, history, seed, params):
        super().__init__(width, len(levels))
        self.scene = Scene(1, True, True, params)
        self.levels = np.array(levels, float)
        own = params | {"recent_trees": params["spread_recent_trees"]}
        self.spreads = Forest(width, 1, True, params["spread_trees"], history, seed, own)
        rarest = min(min(levels), 1 - max(levels))
        self.errors = Histogram(max(params["error_memory"], min(50 / rarest, 1e6)))
        self.atom = Atom()
        size = params["additive_weights"] // 4
        self.local = AdditiveModel(OWN_COLUMNS + width, len(levels) + 1, size, params)
        self.shifts = np.zeros(len(levels))
        self.given = None
        self.quantiles.resize(len(levels))
        self.own_levels.resize(len(levels))
        self.multiples.resize(len(levels))
        self.ties.resize(len(levels))
        self.row.resize(OWN_COLUMNS + width)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t index
        cdef double typical = self.miss.typical, limit = self.scene.params.outlier
        self.spreads.predict(x)
        self.fresh.spread = min(max(self.spreads.views[COARSE], typical / limit), limit * typical)
        self.fresh.rounds = self.rounds
        self.served = self.fresh
        self.row[0] = self.fresh.centre
        self.row[1] = self.fresh.spread
        memcpy(self.row.data() + OWN_COLUMNS, x, self.width * sizeof(double))
        self.local.predict(self.row.data())
        self.chance = 0
        if self.atom.exists:
            self.chance = moved(min(self.atom.share, 0.999), self.local.scores[self.outputs])
        for index in range(self.outputs):
            self.quantiles[index] = within_signs(self.signs, quantile_at(self, index))
        sort(self.quantiles.begin(), self.quantiles.end())
        memcpy(out, self.quantiles.data(), self.outputs * sizeof(double))
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        memo.exchange(<double*>&self.served, sizeof(Basis) // sizeof(double))
        return memo.exchange(self.quantiles.data(), self.outputs)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double weight = min(feedback.weight, self.scene.params.most_row_weight)
        return self.learn(x, feedback.loss[0], weight, feedback.redundancy)

    cdef int learn(
        self, const double* x, double target, double weight, double redundancy
    ) except -1 nogil:
        cdef bint is_atom = self.atom.exists and target == self.atom.value
        cdef double credit = weight * self.scene.params.atom_credit / redundancy
        self.local.allocate()
        if self.served.spread > 0 or self.atom.exists:
            track_levels(self, target, weight)
        if self.atom.exists:
            self.local.step(
                self.outputs, credit * (is_atom - self.chance),
                credit * self.chance * (1 - self.chance),
            )
        if self.served.rounds == 0:  # no target was then known, so its centre said nothing
            self.served = self.fresh
        if self.rounds > 0 and not is_atom:
            learn_error(self, x, target - self.served.centre, weight, redundancy)
        self.local.observe(self.row.data())
        if self.atom.add(target, weight):
            self.errors.clear()
            self.miss = Miss(0, 0, 0)
            self.scene.seen = 0
        if self.given is not None and self.errors.rows >= ENOUGH_ERRORS:
            with gil:
                self.given = None
        self.signs = with_sign_of(self.signs, target)
        self.rounds += 1
        return 0

    def grow(self, width, outputs):
        self.spreads.grow(width, 1)
        self.local.grow(OWN_COLUMNS + width, self.outputs + 1)
        self.row.resize(OWN_COLUMNS + width)
        super().grow(width, self.outputs)

    def state(self):
        return {
            "spreads": self.spreads.state(),
            "miss": np.array([self.miss.typical, self.miss.least, self.miss.largest]),
            "errors": self.errors.state(),
            "atom": self.atom.state(),
            "local": self.local.state(),
            "shifts": np.array(self.shifts),
            "given": None if self.given is None else np.array(self.given),
            "counts": [self.rounds, self.scene.seen],
            "signs": self.signs,
        }

    def frozen_state(self):
        state = self.state()
        state["miss"][1:] = shortened(state["miss"][1:])
        return state | {
            "spreads": self.spreads.frozen_state(self.miss.typical / 4),
            "atom": self.atom.frozen_state(),
            "local": self.local.frozen_state(),
        }

    def restore(self, state):
        """A part that is saved as None has learned nothing yet."""
        self.spreads.restore(state["spreads"])
        for name, part in (("errors", self.errors), ("atom", self.atom), ("local", self.local)):
            if state[name] is not None:
                part.restore(state[name])
        typical, least, largest = saved_between(state, "miss", 0, 1e303, 3).tolist()
        self.miss = Miss(typical, least, largest)
        self.shifts = saved_between(state, "shifts", -LONGEST_SHIFT, LONGEST_SHIFT, self.outputs)
        if state["given"] is not None:
            self.given = saved_array(state, "given", self.outputs)
        self.rounds, self.scene.seen = [
            whole_number("a saved count", count, 0, 2**62) for count in state["counts"]
        ]
        self.signs = whole_number("the saved signs", state["signs"], 0, 7)
