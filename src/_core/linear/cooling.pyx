"""The cooling lane: Gaussian weights over linear rules, at a rate that falls as the paper's does.

It plays the weights' mass, and not their likeliest class, so labels that react to it gain little.
Nothing is proved: matching moments breaks the argument for exponential weights.
"""

from libc.math cimport exp, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.calibration cimport Calibration
from stochad._core.base.history cimport History
from stochad._core.base.lane cimport Feedback, Lane, label_of
from stochad._core.categories.cells cimport Cells
from stochad._core.linear.cooling_pool cimport CoolingPool
from stochad._core.linear.gaussian cimport RowFrame

cdef int64_t TEMPERING_PERIOD = 16
cdef double DECIDED = 20            # the log odds at which the lighter basin is dropped
cdef double LEAST_SHARE = 0.04      # a smaller vote is played as it is, so that few cells work
cdef double BASELINE_MEMORY = 1000  # rounds
cdef double LEAST_VARIANCE = 0.002  # counted each round, so that the rate never stops falling


cdef class Basin:
    """A pool, with the columns that it reads and its frame for them."""

    cdef readonly CoolingPool pool
    cdef RowFrame frame
    cdef vector[int32_t] places
    cdef vector[double] cells, row

    def __init__(self, places, RowFrame frame not None, CoolingPool pool not None):
        if len(places) != frame.columns or frame.size != pool.width or min(places) < 0:
            raise ValueError("the columns, the frame and the pool do not fit each other")
        self.places = places
        self.frame = frame
        self.pool = pool
        self.cells.resize(frame.columns)
        self.row.resize(frame.size)

    cdef const double* read(self, const double* x) noexcept nogil:
        cdef size_t index
        for index in range(self.places.size()):
            self.cells[index] = x[self.places[index]]
        self.frame.apply(self.cells.data(), self.row.data())
        return self.row.data()

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        return self.pool.mass(self.read(x), out)

    cdef Py_ssize_t favourite(self, const double* x) noexcept nogil:
        return self.pool.favourite(self.read(x))

    cdef int charge(self, const double* losses, double eta, double tempering) except -1 nogil:
        # At the row of the last `mass`.
        self.pool.eta = eta
        self.pool.charge(self.row.data(), losses)
        if tempering > 1:
            self.pool.temper(tempering)
        return 0


cdef class CoolingMix(Lane):
    """A champion and at most one challenger, weighed as parts of one pool.

    Hostile labels can make a Gaussian forget, so a veteran stands beside them: the best rule so
    far, which no longer learns. One cell, the `chooser`, shares the votes between the two sides.

    The class that a rule favours is only a vote, and each vote has a cell that chooses what to
    play for it. Otherwise labels that the weights cannot settle on would cost without limit.
    When the rounds reach `due`, a subclass's `audit` may bring in a challenger.
    """

    cdef readonly Basin champion, challenger  # either may be None; the second is if the first is
    cdef public double odds                   # the log of the challenger's weight over the other's
    cdef readonly Basin veteran               # or None
    cdef readonly Cells chooser, votes
    cdef readonly Calibration calibration
    cdef public History past     # each round's row, then its losses or their estimates
    cdef public int64_t rounds, due
    cdef public double baseline  # a bandit's recent mean cost, where it was in doubt
    cdef public double doubts    # the weight of the rounds in that mean
    cdef public double variance  # of each round's loss under the weights, summed
    cdef double heat, hottest    # the rate is min(hottest, heat / sqrt(variance + 1))
    cdef double exploration      # times the rate, the share that the veteran leaves to the pools
    cdef public double tempered  # the rate when the covariances last grew to match it

    # Set by `distribution`.
    cdef vector[double] masses, other_masses  # of each vote, in the pools
    cdef Py_ssize_t veteran_vote
    cdef double sides[2]         # the pools' share, and the veteran's
    cdef vector[double] shares   # of each vote, from both sides
    cdef vector[double] advice   # by vote and output
    cdef vector[double] losses

    def __init__(self, width, outputs, kind, double exploration):
        """`kind` is the class of its cells."""
        super().__init__(width, outputs)
        self.exploration = exploration
        self.votes = kind(outputs, outputs)
        self.chooser = kind(2, outputs)
        self.chooser.add()
        self.calibration = Calibration(outputs)

    def audit(self):
        """Set `due` to a later round."""
        raise NotImplementedError

    def arrange(self, Basin champion, Basin challenger, Basin veteran, double heat, double hottest):
        """Play these basins, at this rate. Call it again after the lane grows."""
        cdef Basin basin
        for basin in (champion, challenger, veteran):
            if basin is not None and (
                basin.pool.outputs != self.outputs or max(basin.places) >= self.width
            ):
                raise ValueError("the basin does not fit the lane")
        if (
            (champion is None and challenger is not None)
            or self.past.width != self.width + self.outputs
            or self.votes.regrets().shape != (self.outputs, self.outputs)
            or self.chooser.regrets().shape != (1, 2)
            or self.calibration.outputs != self.outputs
        ):
            raise ValueError("the parts do not fit the lane")
        self.champion = champion
        self.challenger = challenger
        self.veteran = veteran
        self.heat = heat
        self.hottest = hottest
        self.shares.resize(self.outputs)
        self.masses.resize(self.outputs)
        self.other_masses.resize(self.outputs)
        self.losses.resize(self.outputs)
        self.advice.resize(self.outputs * self.outputs)

    @property
    def eta(self):
        """The rate of the next round."""
        return self.rate()

    cdef inline double rate(self) noexcept nogil:
        return min(self.hottest, self.heat / sqrt(self.variance + 1))

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if self.rounds >= self.due:
            self.audit()
        return min(rows, self.due - self.rounds)

    cdef int weigh_votes(self, const double* x) except -1 nogil:
        cdef Py_ssize_t vote
        cdef double share
        if self.champion is None:
            self.masses.assign(<size_t>self.outputs, 1.0 / self.outputs)
            return 0
        self.champion.mass(x, self.masses.data())
        if self.challenger is not None:
            self.challenger.mass(x, self.other_masses.data())
            share = 1 / (1 + exp(-self.odds))
            for vote in range(self.outputs):
                self.masses[vote] += share * (self.other_masses[vote] - self.masses[vote])
        return 0

    cdef void share_votes(self, const double* x) noexcept nogil:
        cdef Py_ssize_t vote
        self.sides[0] = 1
        self.sides[1] = 0
        if self.veteran is not None:
            self.veteran_vote = self.veteran.favourite(x)
            self.chooser.policy(0, self.sides)
            self.sides[1] *= max(0.0, 1 - self.exploration * self.rate())
            self.sides[0] = 1 - self.sides[1]
        for vote in range(self.outputs):
            self.shares[vote] = self.sides[0] * self.masses[vote]
            self.shares[vote] += self.sides[1] * (vote == self.veteran_vote)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t vote, output, outputs = self.outputs
        cdef double* advice
        self.weigh_votes(x)
        self.share_votes(x)
        for output in range(outputs):
            out[output] = self.shares[output] if self.shares[output] < LEAST_SHARE else 0
        for vote in range(outputs):
            if self.shares[vote] < LEAST_SHARE:
                continue
            advice = &self.advice[vote * outputs]
            for output in range(outputs):
                advice[output] = output == vote
            self.votes.policy(vote, advice)
            for output in range(outputs):
                out[output] += self.shares[vote] * advice[output]
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, self.masses.data(), self.outputs * sizeof(double))
        self.calibration.apply(out)
        return 0

    cdef void estimate(self, const Feedback* feedback) noexcept nogil:
        # Counted from the baseline, an estimate is small, so a Gaussian can follow its step. A
        # baseline of all rounds would be the favourite's cost, and make every rival look as good.
        cdef double surprise = feedback.cost - self.baseline, doubt = 1 - feedback.probability
        self.losses.assign(<size_t>self.outputs, 0.0)
        self.losses[feedback.action] = surprise / (feedback.probability + self.rate() / 2)
        if doubt > 0:
            self.doubts = min(self.doubts + doubt, BASELINE_MEMORY)
            self.baseline += surprise * (doubt / self.doubts)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t vote, outputs = self.outputs
        cdef const double* losses
        cdef double* kept
        self.past.reserve(1)
        if feedback.loss == NULL:
            self.estimate(feedback)
        else:
            memcpy(self.losses.data(), feedback.loss, outputs * sizeof(double))
            self.calibration.observe(
                self.masses.data(), label_of(feedback, outputs), feedback.weight
            )
        for vote in range(outputs):
            if self.shares[vote] >= LEAST_SHARE:
                losses = self.votes.estimate(vote, NULL, feedback, self.shares[vote])
                self.votes.charge(vote, &self.advice[vote * outputs], losses, self.shares[vote])
        if self.veteran is not None:
            self.charge_sides()
        self.charge_basins()
        kept = self.past.add()
        memcpy(kept, x, self.width * sizeof(double))
        memcpy(kept + self.width, self.losses.data(), outputs * sizeof(double))
        self.rounds += 1
        return 0

    cdef void charge_sides(self) noexcept nogil:
        cdef Py_ssize_t vote
        cdef double paid[2]
        paid[0] = 0
        for vote in range(self.outputs):
            paid[0] += self.masses[vote] * self.losses[vote]
        paid[1] = self.losses[self.veteran_vote]
        self.chooser.charge(0, self.sides, paid, 1)

    cdef double cool(self) noexcept nogil:
        # Count the round's variance. Returns the factor by which covariances must now grow.
        cdef Py_ssize_t vote
        cdef double mean = 0, square = 0, before = self.tempered
        for vote in range(self.outputs):
            mean += self.masses[vote] * self.losses[vote]
            square += self.masses[vote] * self.losses[vote] * self.losses[vote]
        self.variance += max(square - mean * mean, 0.0) + LEAST_VARIANCE
        if self.rounds % TEMPERING_PERIOD:
            return 1
        # The rate falls for past losses too.
        self.tempered = self.rate()
        return before / self.tempered

    cdef int charge_basins(self) except -1 nogil:
        if self.champion is None:
            return 0
        cdef double eta = self.rate(), tempering = self.cool()
        self.champion.charge(self.losses.data(), eta, tempering)
        if self.challenger is None:
            return 0
        self.challenger.charge(self.losses.data(), eta, tempering)
        self.odds += log(self.challenger.pool.kept / self.champion.pool.kept)
        if fabs(self.odds) > DECIDED:
            with gil:
                self.champion = self.heavier()
                self.challenger = None
        return 0

    def heavier(self):
        """The basin with the most weight, or None."""
        return self.challenger if self.challenger is not None and self.odds > 0 else self.champion
