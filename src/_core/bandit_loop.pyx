"""The round of a bandit."""

from libc.math cimport fabs
from libc.stdint cimport uint64_t

from stochad._core.base.lane cimport Feedback, Memo
from stochad._core.base.logs cimport LogWeights, Stretches
from stochad._core.base.pending cimport fingerprint
from stochad._core.loop cimport Loop, Outcome

import numpy as np

from stochad._base.blur import LEAST_SHARED
from stochad._base.saved import saved_between

cdef enum:
    BINS = 11  # of the chance that the policy gave an action: 0, 0.1, ..., 1


cdef inline Py_ssize_t bin_of(double chance) noexcept nogil:
    return <Py_ssize_t>(min(chance, 1.0) * (BINS - 1) + 0.5) if chance > 0 else 0


cdef class BanditLoop(Loop):
    """Shows its lane only the loss of the action that was tried."""

    cdef Py_ssize_t actions
    cdef LogWeights log_weights
    cdef readonly Stretches stretches
    # For lanes with no model of loss: by action and bin, the weight of the tries and their costs.
    cdef double[:, ::1] tries, costs

    def __init__(self, uint64_t key, Py_ssize_t actions):
        super().__init__(key)
        self.actions = actions
        self.log_weights = LogWeights(actions)
        self.stretches = Stretches()
        self.tries = np.zeros((actions, BINS))
        self.costs = np.zeros((actions, BINS))

    def attach(self, lane, reader):
        if lane.outputs != self.actions:
            raise ValueError("the lane does not fit the actions")
        super().attach(lane, reader)

    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label, const double* policy,
        const double* forecast, Outcome* outcome, double weight, Memo memo,
    ) except -1 nogil:
        cdef const double* drawn_from = policy
        self.score(given, policy, outcome)
        if memo is not None:
            self.score_served(given, memo, outcome)
            drawn_from = memo.policy.data()
        cdef double probability = min(drawn_from[outcome.choice], 1.0)
        return self.finish_tried(x, policy, outcome.choice, outcome.loss, probability)

    cdef int finish_tried(
        self, const double* x, const double* policy, Py_ssize_t action, double cost, double chance
    ) except -1 nogil:
        cdef uint64_t context
        self.log_weights.compare(policy[action], chance)
        cdef Feedback feedback = Feedback(
            loss=NULL, label=-1, action=action, cost=cost, probability=chance,
            weight=self.log_weights.weigh(action, chance), share=1, redundancy=1,
            scored=fabs(policy[action] - chance) < 1e-12,
        )
        self.lane.update(x, &feedback)
        self.tries[action, bin_of(policy[action])] += feedback.weight
        self.costs[action, bin_of(policy[action])] += feedback.weight * cost
        context = fingerprint(x, self.lane.width, self.extras.entries(), self.extras.count())
        self.stretches.add(context, action, chance, cost)
        return self.count(cost, 1)

    def _knows_losses_ahead(self):
        return False

    def learn_tried(self, Py_ssize_t action, double cost, double probability):
        """Play one round at the row of the step calls, for an action that anyone drew."""
        if not 0 <= action < self.lane.outputs:
            raise ValueError("the action does not fit the lane")
        self.cache_policy()
        self.leave_row()
        self.finish_tried(self.row.data(), self.cached_policy.data(), action, cost, probability)

    def expected_costs(self):
        """Those of the actions, at the row of the step calls."""
        self.cache_policy()
        modelled = self.lane.expected_costs()
        if modelled is not None:
            return modelled
        tries = np.asarray(self.tries)
        costs = np.asarray(self.costs)
        # Each mean borrows one try from the wider one: all actions, the action, and then its bin.
        overall = (costs.sum() + 0.5) / (tries.sum() + 1)
        by_action = (costs.sum(axis=1) + overall) / (tries.sum(axis=1) + 1)
        cells = np.arange(self.actions), [bin_of(chance) for chance in self.cached_policy]
        return (costs[cells] + by_action) / (tries[cells] + 1)

    def record(self):
        """What it has kept of the rounds, apart from its lane."""
        return {
            "weights": self.log_weights.state(),
            "stretches": self.stretches.state(),
            "tries": np.array(self.tries),
            "costs": np.array(self.costs),
        }

    def frozen_record(self):
        """The same without what only learning needs, or what a few rows alone have made."""
        record = self.record() | {"weights": None, "stretches": self.stretches.frozen_state()}
        is_rare = record["tries"] < LEAST_SHARED
        record["tries"][is_rare] = 0
        record["costs"][is_rare] = 0
        return record

    def restore_record(self, record):
        """None is no round at all."""
        if record is None:
            return
        self.log_weights.restore(record["weights"])
        self.stretches.restore(record["stretches"])
        self.tries = saved_between(record, "tries", 0, 1e300, self.actions, BINS)
        self.costs = saved_between(record, "costs", 0, 1e300, self.actions, BINS)

    def state(self):
        return super().state() | {"record": self.record()}

    def restore(self, state):
        super().restore(state)
        self.restore_record(state["record"])
