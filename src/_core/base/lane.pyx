"""The interface of everything that plays, and the lanes that every recipe can use."""

cimport cython
from libc.math cimport NAN
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.random cimport keyed_uniform


@cython.no_gc
cdef class Memo:
    def __init__(
        self, int64_t rounds, Py_ssize_t choice, forecast, policy, values=(),
        int64_t serial=0, uint64_t fingerprint=0, bands=(),
    ):
        self.rounds = rounds
        self.choice = choice
        self.forecast = forecast
        self.policy = policy
        self.values = values
        self.bands = bands
        self.serial = serial
        self.fingerprint = fingerprint
        if self.policy.size() != self.forecast.size():
            raise ValueError("the policy does not fit the forecast")
        if not -1 <= choice < <Py_ssize_t>self.forecast.size():
            raise ValueError("the choice is not among the outputs")

    def __reduce__(self):
        parts = self.forecast, self.policy, self.values, self.serial, self.fingerprint
        return Memo, (self.rounds, self.choice, *parts, self.bands)

    cdef int begin(
        self, int64_t rounds, Py_ssize_t choice, Py_ssize_t outputs,
        const double* policy, const double* forecast,
    ) except -1 nogil:
        self.rounds = rounds
        self.choice = choice
        self.policy.assign(policy, policy + outputs)
        self.forecast.assign(forecast, forecast + outputs)
        self.values.clear()
        self.place = -1
        return 0

    cdef int exchange(self, double* data, Py_ssize_t count) except -1 nogil:
        if self.place < 0:
            self.values.insert(self.values.end(), data, data + count)
        elif 0 < count <= <Py_ssize_t>self.values.size() - self.place:
            memcpy(data, &self.values[self.place], count * sizeof(double))
            self.place += count
        return 0

    cdef int exchange_outputs(self, double* data, Py_ssize_t outputs) except -1 nogil:
        cdef Py_ssize_t output, known = min(<Py_ssize_t>self.forecast.size(), outputs)
        for output in range(known, outputs):
            data[output] = 0
        return self.exchange(data, known)


cdef class Lane:
    """Something that gives a distribution for a row, then learns from feedback."""

    # Whether a mix shows all of this lane's `leaders`, and not its name with the first of them.
    lists_parts = False

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs):
        self.width = width
        self.outputs = outputs

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return rows

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int forecast(self, double* out) except -1 nogil:
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        raise NotImplementedError

    def reseed(self, key):
        """Take new draws from `key`, if the lane makes any of its own."""

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        """Add columns, missing from every past row, and classes, each after the known ones."""
        self.width = width
        self.outputs = outputs

    def leaders(self, count, columns, classes):
        """At most `count` pairs (weight, description), heaviest first."""
        raise NotImplementedError

    def expected_costs(self):
        """After `distribution`, one for each of a bandit's actions, or None if it has no model."""

    def state(self):
        """What was learned, as nested dicts and lists of plain values and arrays."""
        raise NotImplementedError

    def frozen_state(self):
        """A state that only predicts, for a lane with a history of 1. It drops the past rows."""
        return self.state()

    def restore(self, state):
        """Load `state` into a new lane of the same width, outputs and settings."""
        raise NotImplementedError


cdef class VotingLane(Lane):
    """A lane that favours one output at each row, which another lane may follow."""


cdef class NearUniformLane(Lane):
    """Plays all classes almost alike, so an adversary that reads the policy gains almost nothing.

    It leans a little to the vote of `main`, which must come before it in the mix. Such an
    adversary then has to undo every pattern that `main` finds, and leaves none to regret.
    """

    cdef VotingLane main
    cdef double lean

    def __init__(self, VotingLane main not None, double lean):
        super().__init__(main.width, main.outputs)
        self.main = main
        self.lean = lean

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label
        for label in range(self.outputs):
            out[label] = (1 - self.lean) / self.outputs + self.lean * (label == self.main.vote)
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return 0

    def leaders(self, count, columns, classes):
        return []

    def state(self):
        return {}

    def restore(self, state):
        pass


# Plain Exp4 divides by a logged probability, which may be so small that the estimate overflows.
cdef double LARGEST_ESTIMATE = 1e100


cdef class PoolLane(Lane):
    """A subclass sets `past`, and its `renew` calls `begin` with each epoch's pool."""

    @property
    def eta(self):
        return 0.0 if self.pool is None else self.pool.eta

    def renew(self):
        """Begin the next epoch. It is called when that epoch's first round is asked for."""
        raise NotImplementedError

    def begin(self, Pool pool not None, int64_t rounds, double smoothing, double exploration):
        if pool.width > self.width or pool.outputs != self.outputs or rounds < 0:
            raise ValueError("the pool does not fit the lane")
        self.estimate.resize(self.outputs)
        self.pool = pool
        self.left = rounds
        self.smoothing = smoothing
        self.exploration = exploration

    def calibrate(self):
        """Forecast the label from the policy's record. For a lane that plays alone."""
        self.calibration = Calibration(self.outputs)
        self.served.resize(self.outputs)

    def grow(self, width, outputs):
        super().grow(width, outputs)
        if self.calibration is not None:
            self.calibration.grow(outputs)
            self.served.resize(outputs)

    def end(self):
        """Free the pool."""
        self.pool = None
        self.left = 0

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if self.left == 0:
            self.renew()
        # A pool from before a column was added can read one row, but not step through a block.
        return self.pool.prepare(X, min(rows, self.left) if self.pool.width == self.width else 1)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t output
        self.pool.mass(x, out)
        if self.exploration > 0:
            for output in range(self.outputs):
                out[output] += self.exploration * (1.0 / self.outputs - out[output])
        if self.calibration is not None:
            memcpy(self.served.data(), out, self.outputs * sizeof(double))
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        if self.calibration is not None:
            self.calibration.apply(out)
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        if self.calibration is not None:
            memo.exchange_outputs(self.served.data(), self.outputs)
        return 0

    cdef void calibrate_played(
        self, double* policy, const double* loss, Py_ssize_t label
    ) noexcept nogil:
        cdef Feedback feedback
        if self.calibration is None:
            return
        feedback.loss = loss
        feedback.label = label
        memcpy(self.served.data(), policy, self.outputs * sizeof(double))
        self.calibration.apply(policy)
        self.calibration.observe(self.served.data(), label_of(&feedback, self.outputs), 1)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef const double* loss = feedback.loss
        if loss == NULL:
            self.estimate.assign(<size_t> self.outputs, 0.0)
            self.estimate[feedback.action] = min(
                feedback.cost / (feedback.probability + self.smoothing), LARGEST_ESTIMATE
            )
            loss = self.estimate.data()
        self.past.reserve(1)
        self.pool.share = feedback.share
        self.pool.charge(x, loss)
        # A replay takes no weights, so a warm lane keeps a row with a chance in proportion to it.
        if self.past.width > self.width and feedback.share < 1 and (
            keyed_uniform(0, self.past.seen, self.left) >= feedback.share
        ):
            self.left -= 1
        else:
            self.remember(x, loss)
        if self.calibration is not None and feedback.loss != NULL and feedback.scored:
            self.calibration.observe(
                self.served.data(), label_of(feedback, self.outputs),
                feedback.weight / feedback.redundancy,
            )
        return 0

    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil:
        cdef Py_ssize_t row
        self.past.reserve(rows)
        self.pool.play(X, losses, rows, out)
        for row in range(rows):
            self.remember(X + row * self.width, losses + row * self.outputs)
        return 0

    cdef void remember(self, const double* x, const double* loss) noexcept nogil:
        cdef double* place = self.past.add()
        if place != NULL:
            memcpy(place, x, self.width * sizeof(double))
            memcpy(place + self.width, loss, (self.past.width - self.width) * sizeof(double))
        self.left -= 1


cdef class ModelLane(Lane):
    """Calls a model in Python from inside the round. A subclass gives `advise` and `train`."""

    cdef public bint learns  # whether `train` is worth calling
    cdef vector[double] probabilities

    def advise(self):
        """The index of an output that it is sure of, its policy and its forecast, or None."""
        raise NotImplementedError

    def train(self, label, target):
        """Learn a round of full information: its label's index or -1, and its target if any."""
        raise NotImplementedError

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        with gil:
            return self.ask(out)

    cdef int ask(self, double* out) except -1:
        cdef Py_ssize_t output, sure
        advice = self.advise()
        self.probabilities.resize(self.outputs)
        if advice is None:  # the mix takes NaN for sleep
            out[0] = self.probabilities[0] = NAN
            return 0
        if type(advice) is int:
            sure = advice
            for output in range(self.outputs):
                out[output] = self.probabilities[output] = output == sure
            return 0
        policy, forecast = advice
        if not len(policy) == len(forecast) == self.outputs:
            raise ValueError("the advice does not fit the lane")
        for output in range(self.outputs):
            out[output] = policy[output]
            self.probabilities[output] = forecast[output]
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, self.probabilities.data(), self.outputs * sizeof(double))
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        if self.learns and feedback.loss != NULL:
            with gil:
                self.train(feedback.label, feedback.loss[0])
        return 0
