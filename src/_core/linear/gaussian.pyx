"""Exponential weights over all linear classifiers, kept Gaussian by matching moments each round.

That is assumed-density filtering (Opper, 1998). It has no proof, but the loss is bounded, so a
wrong label far from the plane moves it little.
"""

from cpython.object cimport PyObject
from libc.math cimport exp, fabs, floor, pow, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.cells cimport is_number
from stochad._core.base.history cimport History
from stochad._core.base.lane cimport Feedback, Lane, Memo, VotingLane
from stochad._core.base.random cimport keyed_uniform

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between

cdef double MOST_REPEATS = 100  # of one row
cdef double FARTHEST = 1e100  # a standardised cell is cut off here, so that its square is finite
cdef double LONGEST_ROW = 2   # in typical lengths; a longer row keeps only its direction
# A step adds this share of the trace to each variance: far more than rounding can take from any
# direction, so a covariance stays positive.
cdef double JITTER = 1e-14
cdef double LARGEST_SAVED = 1e100
cdef long long RESCALE_PERIOD = 64


cdef class RowFrame:
    """Centres and scales each column, appends a 1, and whitens the result.

    A cell that is no number counts as its column's centre.
    """

    def __init__(self, centres, scales, whitening=None):
        self.algebra = choose_algebra(4)
        self.columns = len(centres)
        self.size = self.columns // 4 * 4 + 4
        load_doubles(self.centres, centres / 2)
        load_doubles(self.scales, scales)
        self.scaled.resize(self.size)
        if whitening is not None:
            self.block = whitening.shape[1]
            if len(whitening) != self.size or self.block % 4 or not self.block:
                raise ValueError("the whitening does not fit the frame")
            load_doubles(self.whitening, whitening)

    cdef double apply(self, const double* x, double* out) noexcept nogil:
        cdef Py_ssize_t index
        cdef double* scaled = self.scaled.data()
        cdef double cell, length, longest = LONGEST_ROW * sqrt(self.columns + 1.0)
        for index in range(self.columns):
            cell = 2 * ((x[index] / 2 - self.centres[index]) / self.scales[index])
            scaled[index] = min(max(cell, -FARTHEST), FARTHEST) if is_number(cell) else 0
        scaled[self.columns] = 1
        if self.whitening.empty():
            memcpy(out, scaled, self.size * sizeof(double))
        else:
            self.algebra.multiply(self.whitening.data(), self.size, self.block, scaled, out)
        length = sqrt(self.algebra.dot(out, out, self.size))
        if length > longest:
            for index in range(self.size):
                out[index] *= longest / length
        return min(length, longest)

    def coordinates(self, const double[:, ::1] X):
        """The coordinates of each row."""
        cdef Py_ssize_t row
        if X.shape[1] != self.columns:
            raise ValueError("the rows do not fit the frame")
        result = np.empty((X.shape[0], self.size))
        cdef double[:, ::1] out = result
        for row in range(X.shape[0]):
            self.apply(&X[row, 0], &out[row, 0])
        return result


cdef class GaussianPool(Pool):
    """Plays the largest of its linear scores. Weights are correlated only within a `block`.

    With more than two outputs, the mass on each is in proportion to its odds of passing the leader,
    and a charge moves only the best output and its strongest rival.
    """

    def __init__(
        self, Py_ssize_t width, Py_ssize_t outputs, double eta, double noise, double drift,
        Py_ssize_t block, bint regresses=False, int widest=4,
    ):
        super().__init__(width, outputs, eta)
        if width < 4 or block < 4 or width % 4 or block % 4 or outputs < 2:
            raise ValueError("the width and the block must be multiples of 4")
        self.algebra = choose_algebra(widest)
        self.noise = noise
        self.drift = drift
        self.block = block
        self.regresses = regresses
        self.models = 1 if outputs == 2 and not regresses else outputs
        self.means.resize(self.models * width)
        self.gains.resize(self.models * width)
        self.covariances.resize(self.models * width * block)
        cdef Py_ssize_t row
        for row in range(self.models * width):
            self.covariances[row * block + row % width % block] = 1
        self.row.resize(width)
        self.scores.resize(self.models)
        self.variances.resize(self.models)

    cdef void score(self, const double* x) noexcept nogil:
        cdef Py_ssize_t model
        if self.scored and memcmp(x, self.row.data(), self.width * sizeof(double)) == 0:
            return
        memcpy(self.row.data(), x, self.width * sizeof(double))
        for model in range(self.models):
            self.scores[model] = self.algebra.dot(&self.means[model * self.width], x, self.width)
            self.variances[model] = -1
        self.scored = True

    cdef double variance(self, Py_ssize_t model) noexcept nogil:
        cdef double* gain = &self.gains[model * self.width]
        if self.variances[model] < 0:
            self.algebra.multiply(
                &self.covariances[model * self.width * self.block], self.width, self.block,
                self.row.data(), gain,
            )
            self.variances[model] = max(self.algebra.dot(self.row.data(), gain, self.width), 1e-100)
        return self.variances[model]

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output, leader = 0
        cdef double chance, total = 0, noise = 0 if self.regresses else self.noise
        self.score(x)
        if self.models == 1:
            out[1] = normal_cdf(self.scores[0] / sqrt(self.variance(0) + noise))
            out[0] = 1 - out[1]
            return 0
        for output in range(self.outputs):
            if self.scores[output] > self.scores[leader]:
                leader = output
        for output in range(self.outputs):
            chance = normal_cdf(
                (self.scores[output] - self.scores[leader])
                / sqrt(self.variance(output) + self.variance(leader) + noise)
            )
            out[output] = chance / (1 - chance)
            total += out[output]
        for output in range(self.outputs):
            out[output] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t output, best = loss[1] < loss[0], rival = 1 - best
        cdef double margin, variance, deviation, z, spared, pull
        self.score(x)
        if self.models > 1:
            rival = -1
            for output in range(self.outputs):
                if loss[output] < loss[best] or (
                    loss[output] == loss[best] and self.scores[output] > self.scores[best]
                ):
                    best = output
            for output in range(self.outputs):
                if loss[output] > loss[best] and (
                    rival < 0 or self.scores[output] > self.scores[rival]
                ):
                    rival = output
        if rival < 0 or loss[rival] == loss[best]:
            return 0
        if self.models == 1:
            margin = (2 * best - 1) * self.scores[0]
            variance = self.variance(0)
        else:
            margin = self.scores[best] - self.scores[rival]
            variance = self.variance(best) + self.variance(rival)
        variance += self.noise
        deviation = sqrt(variance)
        z = margin / deviation
        if fabs(z) < SURE:
            spared = exp(-min(self.eta * (loss[rival] - loss[best]), 10.0))
            pull = (1 - spared) * 0.3989422804014327 * exp(-z * z / 2)
            pull /= spared + (1 - spared) * normal_cdf(z)
            if self.models == 1:
                self.move(0, (2 * best - 1) * pull / deviation, pull * (pull + z) / variance)
            else:
                self.move(best, pull / deviation, pull * (pull + z) / variance)
                self.move(rival, -pull / deviation, pull * (pull + z) / variance)
        self.finish_step()
        return 0

    cdef void charge_tried(
        self, const double* x, Py_ssize_t action, double cost, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t output
        cdef double variance
        if self.regresses:
            self.score(x)
            variance = self.variance(action) + self.noise
            self.move(action, (1 - cost - self.scores[action]) / variance, 1 / variance)
            self.finish_step()
            return
        # A low loss says that the action beats its strongest rival, and a high one the opposite.
        for output in range(self.outputs):
            scratch[output] = cost if output == action else 1 - cost
        self.charge(x, scratch)

    cdef void move(self, Py_ssize_t model, double step, double shrink) noexcept nogil:
        # mean += step * gain, and covariance -= shrink * gain gain'.
        cdef double* gain = &self.gains[model * self.width]
        cdef double* covariance = &self.covariances[model * self.width * self.block]
        cdef double trace = 0, root = sqrt(fabs(shrink))
        cdef Py_ssize_t row, place = 0
        self.algebra.add_scaled(&self.means[model * self.width], step, gain, self.width)
        for row in range(self.width):
            gain[row] *= root
            trace += covariance[row * self.block + place]
            place = place + 1 if place + 1 < self.block else 0
        self.algebra.add_outer(covariance, self.width, self.block, gain, -1 if shrink > 0 else 1)
        widen(self, model, JITTER * trace, 1e300)

    cdef void finish_step(self) noexcept nogil:
        cdef Py_ssize_t index
        self.scored = False
        self.steps += 1
        if self.drift:
            for index in range(self.models):
                widen(self, index, self.drift, 1)
        if self.steps % RESCALE_PERIOD == 0 and not self.regresses:
            self.rescale()

    cdef void rescale(self) noexcept nogil:
        # Hostile labels can swell or shrink the weights for ever. Their scale means little.
        cdef Py_ssize_t index
        cdef double size, factor
        size = self.algebra.dot(self.means.data(), self.means.data(), self.means.size())
        for index in range(self.models * self.width):
            size += self.covariances[index * self.block + index % self.width % self.block]
        factor = self.means.size() / size
        if not 1e-12 < factor < 1e12:
            for index in range(<Py_ssize_t>self.means.size()):
                self.means[index] *= sqrt(factor)
            for index in range(<Py_ssize_t>self.covariances.size()):
                self.covariances[index] *= factor

    def state(self):
        return {
            "means": doubles(self.means).reshape(self.models, self.width),
            "covariances": doubles(self.covariances).reshape(self.models, self.width, self.block),
            "steps": self.steps,
        }

    def restore(self, state):
        limits = (-LARGEST_SAVED, LARGEST_SAVED)
        shape = (self.models, self.width)
        load_doubles(self.means, saved_between(state, "means", *limits, *shape))
        load_doubles(
            self.covariances, saved_between(state, "covariances", *limits, *shape, self.block)
        )
        self.steps = whole_number("the saved steps", state["steps"], 0, 2**62)
        self.scored = False


cdef inline void widen(
    GaussianPool pool, Py_ssize_t model, double amount, double ceiling
) noexcept nogil:
    # Adds `amount` to each variance that is under `ceiling`.
    cdef double* row = &pool.covariances[model * pool.width * pool.block]
    cdef Py_ssize_t place = 0
    for _ in range(pool.width):
        row[place] += amount if row[place] < ceiling else 0
        row += pool.block
        place = place + 1 if place + 1 < pool.block else 0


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
