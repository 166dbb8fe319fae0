"""The lane that averages Gaussian pools, and moves them to better frames as rows arrive."""

from cpython.object cimport PyObject
from libc.math cimport floor, pow
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.history cimport History
from stochad._core.base.lane cimport Feedback, Lane, Memo, VotingLane
from stochad._core.base.random cimport keyed_uniform
from stochad._core.linear.gaussian cimport GaussianPool, RowFrame

import numpy as np

from stochad._base.saved import saved_between

cdef double MOST_REPEATS = 100  # of one row


cdef class GaussianSet:
    """Pools that read the same frame."""

    cdef readonly RowFrame frame
    cdef readonly list pools
    cdef vector[PyObject*] members
    cdef vector[double] row, scratch

    def __init__(self, RowFrame frame not None, pools):
        cdef GaussianPool pool
        self.frame = frame
        self.pools = list(pools)
        for pool in self.pools:
            if pool is None or pool.width != frame.size or pool.outputs != pools[0].outputs:
                raise ValueError("the pools do not fit the frame")
            self.members.push_back(<PyObject*>pool)
        self.row.resize(frame.size)
        self.scratch.resize(pools[0].outputs)

    cdef int learn(self, const double* feedback, bint steady, bint drifting) except -1 nogil:
        # At `row`. The feedback is -1 and all the losses. For a bandit it is the action tried, its
        # cost, and how many more times than once the row counts.
        cdef size_t index
        for index in range(self.members.size()):
            if not (drifting if (<GaussianPool>self.members[index]).drift else steady):
                continue
            if feedback[0] < 0:
                (<GaussianPool>self.members[index]).charge(self.row.data(), feedback + 1)
                continue
            for _ in range(1 + <int>min(max(feedback[2], -1.0), MOST_REPEATS)):
                (<GaussianPool>self.members[index]).charge_tried(
                    self.row.data(), min(<Py_ssize_t>feedback[0], self.scratch.size() - 1),
                    feedback[1], self.scratch.data(),
                )
        return 0


cdef class GaussianEnsemble(VotingLane):
    """The Bayesian mean of some pools. It votes for its likeliest output, or as a bandit draws.

    When the rounds reach `due`, a subclass's `renew` makes a set of new pools on a better frame.
    These replay the past in `order`, `pace` rows a round, and take over once they have caught up.
    """

    cdef readonly GaussianSet current, replaying  # the second is None between replays
    cdef public History past       # each round's row and feedback; None after the last replay
    cdef public int64_t rounds, due, replayed
    cdef const Py_ssize_t[::1] order
    cdef Py_ssize_t pace, recent, count
    cdef bint draws
    cdef double switch             # the chance, each round, that another pool becomes the best
    cdef vector[double] trust      # each pool's posterior probability
    cdef vector[double] dilution   # the share of labels that each takes for pure noise
    cdef vector[double] masses     # each pool's, at the last row
    cdef vector[double] chances, lesson

    def __init__(self, width, outputs, Py_ssize_t count, bint draws, double switch, recent):
        super().__init__(width, outputs)
        self.count = count
        self.draws = draws
        self.switch = switch
        self.recent = recent
        self.trust.assign(<size_t>count, 1.0 / count)
        self.dilution.assign(<size_t>count, 0.1)
        self.masses.resize(count * self.outputs)
        self.chances.resize(self.outputs)
        self.lesson.resize(1 + self.outputs)

    def renew(self):
        """Call `start_replay`, and set `due` to a later round or to -1."""
        raise NotImplementedError

    def start_replay(self, GaussianSet fresh not None, const Py_ssize_t[::1] order, pace):
        self.check(fresh)
        if self.past is None or self.past.width != self.width + 1 + self.outputs:
            raise ValueError("the history does not fit the lane")
        self.replaying = fresh
        self.order = order
        self.pace = pace
        self.replayed = 0

    def play(self, GaussianSet pools not None):
        self.check(pools)
        self.current = pools

    def settle(self):
        """Do what the next round would begin with, so that a prediction alters no saved state."""
        self.prepare(NULL, 1)

    cdef check(self, GaussianSet pools):
        if (pools.frame.columns, pools.scratch.size(), len(pools.pools)) != (
            self.width, self.outputs, self.count
        ):
            raise ValueError("the pools do not fit the lane")

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if self.rounds == self.due:
            self.renew()
            with nogil:
                self.replay()
        if self.replaying is not None:
            if self.replayed < self.rounds:
                return min(rows, max(1, (self.rounds - self.replayed) // self.pace))
            self.current = self.replaying
            self.replaying = None
        if self.due < self.rounds:
            self.past = None
            return rows
        return min(rows, self.due - self.rounds)

    cdef int replay(self) except -1 nogil:
        # A pool that drifts needs only the latest rounds, and needs them in the order they came.
        cdef Py_ssize_t shuffled = self.order.shape[0]
        cdef int64_t stop = min(self.rounds, self.replayed + self.pace)
        cdef bint in_order
        while self.replayed < stop:
            in_order = self.replayed >= shuffled
            self.replay_round(
                self.replayed if in_order else self.order[self.replayed], True, in_order
            )
            if shuffled - self.recent <= self.replayed < shuffled:
                self.replay_round(self.replayed, False, True)
            self.replayed += 1
        return 0

    cdef int replay_round(self, Py_ssize_t index, bint steady, bint drifting) except -1 nogil:
        cdef const double* kept = &self.past.cells[index % self.past.capacity * self.past.width]
        self.replaying.frame.apply(kept, self.replaying.row.data())
        return self.replaying.learn(kept + self.width, steady, drifting)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t pool, output
        cdef double* mass = self.masses.data()
        cdef double diluted
        self.current.frame.apply(x, self.current.row.data())
        for output in range(self.outputs):
            self.chances[output] = 0
        for pool in range(self.count):
            (<GaussianPool>self.current.members[pool]).mass(self.current.row.data(), mass)
            diluted = 0 if self.draws else self.dilution[pool]
            for output in range(self.outputs):
                self.chances[output] += self.trust[pool] * (
                    (1 - diluted) * mass[output] + diluted / self.outputs
                )
            mass += self.outputs
        self.vote = heaviest(self.chances.data(), self.outputs)
        for output in range(self.outputs):
            out[output] = self.chances[output] if self.draws else output == self.vote
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, self.chances.data(), self.outputs * sizeof(double))
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        return memo.exchange(self.masses.data(), self.masses.size())

    def expected_costs(self):
        cdef GaussianPool pool
        for index in range(self.count):
            pool = <GaussianPool>self.current.members[index]
            if pool.regresses:
                return 1 - np.clip(pool.scores, 0, 1)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double* lesson = self.lesson.data()
        cdef double* kept
        if self.past is not None:
            self.past.reserve(1)
        if feedback.loss == NULL:
            lesson[0] = feedback.action
            lesson[1] = feedback.cost
            # A pool's step takes no weight, so the row is repeated that often on average.
            lesson[2] = floor(feedback.weight + keyed_uniform(0, self.rounds, 0)) - 1
        else:
            lesson[0] = -1
            memcpy(lesson + 1, feedback.loss, self.outputs * sizeof(double))
        self.weigh_pools(feedback)
        self.current.learn(lesson, True, True)
        if self.past is not None:
            kept = self.past.add()
            memcpy(kept, x, self.width * sizeof(double))
            memcpy(kept + self.width, lesson, self.lesson.size() * sizeof(double))
        self.rounds += 1
        return 0 if self.replaying is None else self.replay()

    cdef void weigh_pools(self, const Feedback* feedback) noexcept nogil:
        # Each pool is trusted by the chance that it gave to what happened.
        cdef Py_ssize_t pool, output, best = feedback.action
        cdef double stakes = 1, total = 0, right = 1, mass, chance, by_noise, fit, least, most
        cdef double step = max(4 / (self.rounds + 16.0), 1e-3)
        cdef double switch = self.switch
        if self.draws:
            # A bandit plays this share, so it must fall, or it would cost without limit.
            switch = min(switch, 1 / (self.rounds + 1.0))
        if feedback.loss == NULL:
            right = 1 - feedback.cost
            stakes = min(feedback.weight, 4.0)
        else:
            best = 0
            least = feedback.loss[0]
            most = feedback.loss[0]
            for output in range(self.outputs):
                if feedback.loss[output] < least:
                    best = output
                    least = feedback.loss[output]
                most = max(most, feedback.loss[output])
            stakes = (most - least) / feedback.redundancy
        for pool in range(self.count):
            mass = self.masses[pool * self.outputs + best]
            if (<GaussianPool>self.current.members[pool]).regresses:
                mass = min(max((<GaussianPool>self.current.members[pool]).scores[best], 0.0), 1.0)
            by_noise = self.dilution[pool] / self.outputs
            chance = (1 - self.dilution[pool]) * mass + by_noise
            fit = right * by_noise / chance
            if right < 1:
                fit += (1 - right) * (self.dilution[pool] - by_noise) / (1 - chance)
                chance = pow(chance, right) * pow(1 - chance, 1 - right)
            self.dilution[pool] += step * stakes * (fit - self.dilution[pool])  # online EM
            self.dilution[pool] = max(self.dilution[pool], 1e-6)
            self.trust[pool] *= chance if stakes == 1 else pow(chance, stakes)
            total += self.trust[pool]
        for pool in range(self.count):
            self.trust[pool] *= (1 - switch) / total
            self.trust[pool] += switch / self.count

    def state(self):
        return {"trust": doubles(self.trust), "dilution": doubles(self.dilution)}

    def restore(self, state):
        load_doubles(self.trust, saved_between(state, "trust", 1e-100, 1, self.count))
        load_doubles(self.dilution, saved_between(state, "dilution", 1e-6, 1, self.count))


cdef inline Py_ssize_t heaviest(const double* weights, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index, best = 0
    for index in range(count):
        if weights[index] > weights[best]:
            best = index
    return best


cdef class PoolVote(Lane):
    """Plays the likeliest output of one pool of `ensemble`, which must come first in the mix."""

    cdef GaussianEnsemble ensemble
    cdef readonly Py_ssize_t pool

    def __init__(self, GaussianEnsemble ensemble not None, Py_ssize_t pool):
        super().__init__(ensemble.width, ensemble.outputs)
        self.ensemble = ensemble
        self.pool = range(ensemble.count)[pool]

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output
        cdef Py_ssize_t vote = heaviest(
            &self.ensemble.masses[self.pool * self.outputs], self.outputs
        )
        for output in range(self.outputs):
            out[output] = output == vote
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return 0
