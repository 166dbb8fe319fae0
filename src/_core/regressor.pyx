"""The round of regression, in which the lane's one output is the prediction."""

from libc.stdint cimport uint64_t

from stochad._core.learner cimport Learner, Outcome
from stochad._core.target_loss cimport TargetLoss
from stochad._core.target_scale cimport Dice


cdef class Regressor(Learner):
    """Plays the lane's prediction, held to [`low`, `high`]. Losses are in the user's units."""

    cdef TargetLoss measure
    cdef readonly double low, high
    cdef readonly Dice dice

    def __init__(self, uint64_t key, TargetLoss loss not None, double low, double high):
        super().__init__(key)
        self.measure, self.low, self.high = loss, low, high
        self.dice = Dice(key)

    def predict(self):
        self.observe()
        return min(max(self.shown[0], self.low), self.high)

    cdef int judge(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        outcome.choice = 0
        outcome.loss = self.measure.value(min(max(policy[0], self.low), self.high), given[0])
        outcome.expected_loss = outcome.loss
        return 0

    cdef void count(self, double loss) noexcept nogil:
        Learner.count(self, loss)
        self.dice.round = self.rounds

    def _knows_losses_ahead(self):
        # A user's loss or function may raise at any round, and each round has its own draw.
        return False
