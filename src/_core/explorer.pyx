"""Auto's lane for bandit feedback."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from stochad._core.draws cimport scramble
from stochad._core.lane cimport Feedback, Lane
from stochad._core.mean_model cimport MeanModel

TREES = 8  # for each action

cdef double GREED = 8  # how fast exploration fades
cdef double HOPE = 2   # the standard errors taken off an action's estimate


@cython.final
cdef class Explorer(Lane):
    """Models each action's loss, and explores by inverse gap weighting (Foster and Rakhlin, 2020).

    The models need no probabilities, so feedback may be late or come from any policy.
    """

    cdef list models
    cdef vector[PyObject*] members

    def __init__(self, width, actions, history, seed):
        super().__init__(width, actions)
        self.models = [
            MeanModel(width, False, TREES, history // actions, scramble(seed ^ action))
            for action in range(actions)
        ]
        for model in self.models:
            self.members.push_back(<PyObject*>model)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t action, best = 0
        cdef int64_t tried, rounds = 0
        cdef double least, noise = 0, rest = 1
        for action in range(self.outputs):
            tried = (<MeanModel>self.members[action]).forest.window.seen
            rounds += tried
            noise += tried * (<MeanModel>self.members[action]).typical_miss()
        # Gaps count in units of the models' errors, so the scale of the losses does not matter.
        noise = max(noise / max(rounds, 1), 1e-12)
        for action in range(self.outputs):
            tried = (<MeanModel>self.members[action]).forest.window.seen
            out[action] = min(max((<MeanModel>self.members[action]).predict(x), 0.0), 1.0)
            out[action] = out[action] - HOPE * noise / sqrt(tried) if tried else -1
            if out[action] < out[best]:
                best = action
        least = out[best]
        cdef double greed = GREED * sqrt(<double>self.outputs * rounds) / noise
        for action in range(self.outputs):
            if action != best:
                out[action] = 1 / (self.outputs + greed * (out[action] - least))
                rest -= out[action]
        out[best] = rest
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        return (<MeanModel>self.members[feedback.action]).learn(x, feedback.cost)

    def grow(self, width, outputs):
        if outputs != self.outputs:
            raise ValueError("a bandit's actions are fixed")
        for model in self.models:
            model.grow(width)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        cdef MeanModel model
        tries = [model.forest.window.seen + 1 for model in self.models]
        found = []
        for action, tried, model in zip(classes, tries, self.models):
            found += [
                (share * tried / sum(tries), f"for action {action}, {words}")
                for share, words in model.leaders(columns)
            ]
        return sorted(found, key=lambda pair: -pair[0])[:count]

    def state(self):
        return {"models": [model.state() for model in self.models]}

    def restore(self, state):
        for model, saved in zip(self.models, state["models"], strict=True):
            model.restore(saved)
