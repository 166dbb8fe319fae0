"""Auto's lane for bandit feedback."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.exploring cimport Doubts, Ranking
from stochad._core.auto.parameters cimport Parameters, as_struct
from stochad._core.auto.stacking cimport FULL, STEADY, TargetStack
from stochad._core.base.lane cimport Feedback, Lane
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import shortened
from stochad._base.saved import saved_between
from stochad._core.auto import rosters

cdef double LEAST_NOISE = 1e-12
cdef double UNTRIED = 1          # the hope of such an action. Those of the others are at most 0.
cdef double FROZEN_UNTRIED = -2  # A frozen model learns nothing by trying, so it hopes for nothing.
cdef double MEMORY = 1000        # rounds, of the errors
cdef double CLEAR_LEAD = 0.01    # of the squared error, which the fleeting sources must save


@cython.final
cdef class AutoBanditLane(Lane):
    """Models each action's loss, and ranks the actions by it.

    The models leave out their fleeting sources while most feedback is late or another policy's,
    when those would look better than they are, and while those only add noise.
    """

    lists_parts = True

    cdef Parameters params
    cdef object extras
    cdef dict table           # all the parameters
    cdef Py_ssize_t history
    cdef uint64_t seed
    cdef list models          # None for an action that has not been tried
    cdef vector[PyObject*] members  # NULL for those
    cdef int64_t rounds
    cdef Doubts doubts
    cdef Ranking ranking
    cdef double optimism, local_optimism, untried_hope
    cdef double noise         # the root of the mean squared error, over all the models
    cdef double lateness      # the recent share of feedback that was not for its round's policy
    cdef double lead          # the mean squared error that the fleeting sources have saved

    def __init__(self, width, extras, actions, history, seed, params):
        self.params = as_struct(params)
        super().__init__(width, actions)
        self.extras = extras
        self.table = params
        self.history = history
        self.seed = seed
        self.models = [None] * actions
        self.members.resize(actions)
        self.doubts = Doubts(actions)
        self.ranking = Ranking(actions)
        self.noise = LEAST_NOISE
        self.optimism = self.params.optimism
        self.local_optimism = self.params.local_optimism
        self.untried_hope = UNTRIED

    cdef TargetStack add_model(self, Py_ssize_t action):
        model = rosters.action_stack(
            self.width, self.extras, self.outputs, self.history, scramble(self.seed ^ action),
            self.table,
        )
        self.models[action] = model
        self.members[action] = <PyObject*>model
        return model

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t action
        cdef PyObject* model
        cdef double cost, errors
        for action in range(self.outputs):
            model = self.members[action]
            self.ranking.hopes[action] = self.untried_hope
            self.ranking.doubts[action] = self.doubts.chance(action, self.rounds)
            if model != NULL:
                cost = min(max((<TargetStack>model).predict(x), 0.0), 1.0)
                # An action that is tried much may still have had few tries at rows like this.
                errors = self.optimism / sqrt((<TargetStack>model).scene.seen)
                errors += self.local_optimism * sqrt(min((<TargetStack>model).scene.leverage, 1.0))
                self.ranking.estimates[action] = -cost
                self.ranking.hopes[action] = errors * self.noise - cost
        self.ranking.set_pace(self.params.gamma_scale, self.rounds, self.noise)
        self.ranking.spread(out)
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef PyObject* model = self.members[feedback.action]
        cdef double surprise = 0
        if model == NULL:
            with gil:
                self.add_model(feedback.action).predict(x)
            model = self.members[feedback.action]
        else:
            surprise = -self.ranking.estimates[feedback.action] - feedback.cost
            self.track_errors(<TargetStack>model, feedback.cost, surprise)
        (<TargetStack>model).scene.noise = self.noise
        (<TargetStack>model).learn(x, feedback.cost, feedback.weight, 1)
        self.rounds += 1
        self.doubts.observe(feedback.action, self.rounds, surprise, self.noise)
        self.lateness += ((not feedback.scored) - self.lateness) / self.params.robust_memory
        cdef bint is_ahead = self.lead > CLEAR_LEAD * self.noise * self.noise
        for model in self.members:
            if model != NULL:
                (<TargetStack>model).steady = self.lateness > 0.5 or not is_ahead
        return 0

    cdef void track_errors(self, TargetStack model, double cost, double surprise) noexcept nogil:
        cdef double steady = min(max(model.fresh.blends[STEADY], 0.0), 1.0) - cost
        cdef double full = min(max(model.fresh.blends[FULL], 0.0), 1.0) - cost
        cdef double memory = min(<double>self.rounds, MEMORY), squares = self.noise * self.noise
        self.lead += (steady * steady - full * full - self.lead) / memory
        self.noise = max(sqrt(squares + (surprise * surprise - squares) / memory), LEAST_NOISE)

    def expected_costs(self):
        """An action that has not been tried gets the mean of the others."""
        is_tried = np.array([model is not None for model in self.models])
        costs = 0 - np.array(self.ranking.estimates)
        costs[~is_tried] = costs[is_tried].mean() if is_tried.any() else 0.5
        return costs

    def grow(self, width, outputs):
        if outputs != self.outputs:
            raise ValueError("a bandit's actions are fixed")
        for model in filter(None, self.models):
            model.grow(width, 1)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        cdef TargetStack model
        found = []
        for action, model in zip(classes, self.models):
            if model is not None:
                found += [
                    (share * model.scene.seen / self.rounds, f"for action {action}, {words}")
                    for share, words in model.leaders(columns)
                ]
        return sorted(found, key=lambda pair: -pair[0])[:count]

    def state(self):
        return {
            "models": [model and model.state() for model in self.models],
            "doubts": self.doubts.state(),
            "optimism": np.array([self.optimism, self.local_optimism]),
            "untried_hope": np.array(self.untried_hope),
            "lateness": np.array(self.lateness),
            "noise": np.array(self.noise),
            "lead": np.array(self.lead),
        }

    def frozen_state(self):
        return {
            "models": [model and model.frozen_state() for model in self.models],
            "doubts": None,
            "optimism": np.array([-1.0, 0.0]),  # a few lucky tries must not win for good
            "untried_hope": np.array(FROZEN_UNTRIED),
            "lateness": np.array(0.0),
            "noise": np.array(max(shortened(self.noise), LEAST_NOISE)),
            "lead": np.array(0.0),
        }

    def restore(self, state):
        cdef TargetStack model
        for action, saved in zip(range(self.outputs), state["models"], strict=True):
            if saved is not None:
                model = self.add_model(action)
                model.restore(saved)
                if model.scene.seen == 0:
                    raise ValueError("a saved model of an action has learned nothing")
                self.rounds += model.scene.seen
        self.doubts.restore(state["doubts"])
        self.optimism, self.local_optimism = saved_between(state, "optimism", -1e3, 1e3, 2)
        self.untried_hope = saved_between(state, "untried_hope", FROZEN_UNTRIED, UNTRIED)
        self.lateness = saved_between(state, "lateness", 0, 1)
        self.noise = saved_between(state, "noise", LEAST_NOISE, 1e3)
        self.lead = saved_between(state, "lead", -1, 1)
