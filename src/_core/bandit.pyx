"""The round under bandit feedback."""

from stochad._core.lane cimport Feedback
from stochad._core.learner cimport Learner, Outcome


cdef class Bandit(Learner):
    """Shows its lane only the loss of the action that was tried."""

    cdef int teach(
        self, const double* x, const double* given, Py_ssize_t label,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        cdef Feedback feedback = Feedback(
            NULL, -1, outcome.choice, outcome.loss, min(policy[outcome.choice], 1.0)
        )
        return self.lane.update(x, &feedback)

    def _knows_losses_ahead(self):
        return False

    def learn_tried(self, Py_ssize_t action, double cost, double probability):
        """Play one round at the row of the step calls, for an action that anyone drew."""
        cdef Feedback feedback = Feedback(NULL, -1, action, cost, probability)
        if not 0 <= action < self.lane.outputs:
            raise ValueError("the action does not fit the lane")
        self.observe()
        self.fresh = False
        self.lane.update(self.row.data(), &feedback)
        self.count(cost)
