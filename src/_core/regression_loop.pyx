"""The round of a regressor."""

from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.bands cimport Bands
from stochad._core.base.arrays cimport doubles
from stochad._core.base.journal cimport Entry
from stochad._core.base.lane cimport Feedback, Lane, Memo
from stochad._core.base.losses cimport RoundRandom, TargetLoss
from stochad._core.base.rows cimport RowReader
from stochad._core.loop cimport Loop, Outcome


cdef class RegressionLoop(Loop):
    """Plays the lane's prediction, held to [`low`, `high`]. Losses are in the user's units."""

    cdef TargetLoss measure
    cdef readonly double low, high
    cdef readonly RoundRandom random
    cdef public Bands bands     # or None
    cdef vector[double] told    # the quantiles of the rows of a batch, until they are taken

    def __init__(self, uint64_t key, TargetLoss loss not None, double low, double high):
        super().__init__(key)
        self.measure = loss
        self.low = low
        self.high = high
        self.random = RoundRandom(key)

    def reseed(self, uint64_t key):
        super().reseed(key)
        self.random.key = key

    def attach(self, Lane lane not None, RowReader reader):
        super().attach(lane, reader)
        if self.bands is not None and self.bands.width != lane.width:
            self.bands.grow(lane.width)

    cdef int evaluate(self, const double* x, double* policy) except -1 nogil:
        self.lane.distribution(x, policy)
        if self.bands is not None:
            self.bands.evaluate(x, min(max(policy[0], self.low), self.high))
        return 0

    cdef int answer(self, const double* x, double* policy, double* forecast) except -1 nogil:
        Loop.answer(self, x, policy, forecast)
        if self.bands is not None:
            self.told.insert(self.told.end(), self.bands.served.begin(), self.bands.served.end())
        return 0

    cdef int recall(self, Memo memo, double* policy, double* forecast) except -1 nogil:
        if self.bands is not None:
            self.told.resize(self.told.size() - self.bands.served.size())
            self.told.insert(self.told.end(), self.bands.served.begin(), self.bands.served.end())
        return Loop.recall(self, memo, policy, forecast)

    cdef int write(
        self, Memo memo, Py_ssize_t choice, const double* policy, const double* forecast
    ) except -1 nogil:
        Loop.write(self, memo, choice, policy, forecast)
        return 0 if self.bands is None else self.bands.write(memo)

    def take_quantiles(self):
        """Those of the rows that batches have answered since the last call, one after another."""
        told = doubles(self.told).copy()
        self.told.clear()
        self.told.shrink_to_fit()
        return told

    def predict(self):
        self.cache_policy()
        self.note_forecast()
        return min(max(self.cached_policy[0], self.low), self.high)

    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        outcome.choice = 0
        outcome.loss = self.measure.value(min(max(policy[0], self.low), self.high), given[0])
        outcome.expected_loss = outcome.loss
        return 0

    cdef int score_served(self, const double* given, Memo memo, Outcome* outcome) except -1 nogil:
        if memo is self.prompt:
            return 0
        if self.bands is not None:
            self.bands.recall(memo)
        return self.score(given, &memo.policy.at(0), outcome)

    cdef Entry entry_for(
        self, const double* given, Py_ssize_t label, const double* forecast, Py_ssize_t known
    ) noexcept nogil:
        cdef double served = min(max(forecast[0], self.low), self.high)
        return Entry(said=served, truth=given[0], top=0, weight=1)

    cdef Py_ssize_t news_in(self, const Entry* entry) noexcept nogil:
        return entry.truth > entry.said

    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        feedback.share = share
        if share > 0:
            self.lane.update(x, feedback)
        if share > 0 and self.bands is not None:
            self.bands.update(x, feedback)
        return 0

    def state(self):
        state = super().state()
        has_bands = self.bands is not None and self.rounds > 0
        return state | {"bands": self.bands.state() if has_bands else None}

    def restore(self, state):
        super().restore(state)
        if (state["bands"] is not None) != (self.bands is not None):
            raise ValueError("the saved quantiles do not fit the learner")
        if self.bands is not None:
            self.bands.restore(state["bands"])
        self.random.round = self.rounds

    cdef int count(self, double loss, double weight) except -1 nogil:
        Loop.count(self, loss, weight)
        self.random.round = self.rounds
        return 0

    def _knows_losses_ahead(self):
        # A user's loss or function may raise at any round, and each round has its own draw.
        return False
