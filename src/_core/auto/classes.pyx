"""Auto's lane for classes."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stochad._core.auto.parameters cimport Parameters, as_struct
from stochad._core.auto.source cimport Lesson
from stochad._core.auto.stacking cimport ClassStack
from stochad._core.base.extras cimport ExtrasCursor
from stochad._core.base.lane cimport Feedback, Memo, VotingLane
from stochad._core.base.random cimport keyed_uniform, pick

import numpy as np

from stochad._base.saved import saved_between
from stochad._base.sorting import absent_classes, came_sorted, were_only_away
from stochad._core.auto import rosters
from stochad._core.base.history import shuffled


@cython.final
cdef class AutoClassifierLane(VotingLane):
    """Plays the class of least expected cost, by the stacked forecast of its sources."""

    lists_parts = True

    cdef Parameters params
    cdef readonly ClassStack stack
    cdef const double[:, ::1] costs  # None for the 0/1 loss
    cdef uint64_t seed
    cdef Py_ssize_t history
    cdef dict table             # all the parameters
    cdef bint labelled          # whether the last feedback had a label, so that `costs` apply
    cdef double stakes          # the mean over rows of what there was to gain
    cdef double[::1] chances    # set by `distribution`
    cdef double[::1] target, errors  # scratch

    def __init__(self, width, extras, outputs, costs, history, seed, params, widest=8):
        self.params = as_struct(params)
        self.stack = rosters.class_stack(width, extras, outputs, history, seed, params, widest)
        self.costs = None if costs is None else np.array(costs, float).reshape(outputs, outputs)
        self.seed = seed
        self.history = history
        self.table = params
        self.labelled = True
        self.grow(width, outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t label, other, best = 0, outputs = self.outputs
        self.stack.predict(x, &self.chances[0])
        for label in range(outputs):
            out[label] = -self.chances[label]
            if self.labelled and self.costs is not None:
                out[label] = 0
                for other in range(outputs):
                    out[label] += self.chances[other] * self.costs[other, label]
            if out[label] < out[best]:
                best = label
        for label in range(outputs):
            out[label] = label == best
        self.vote = best
        return 0

    cdef int forecast(self, double* out) except -1 nogil:
        memcpy(out, &self.chances[0], self.outputs * sizeof(double))
        return 0

    cdef int exchange(self, Memo memo) except -1 nogil:
        return self.stack.exchange(memo)

    cdef double aim(self, const Feedback* feedback) noexcept nogil:
        # Set `target` and return the row's weight. Given only losses, a class counts for what it
        # saves against the worst, so that the likeliest class is the one of least expected loss.
        cdef Py_ssize_t label
        cdef double worst = 0, total = 0
        if feedback.label >= 0:
            for label in range(self.outputs):
                self.target[label] = label == feedback.label
            return feedback.weight
        for label in range(self.outputs):
            worst = max(worst, feedback.loss[label])
        for label in range(self.outputs):
            total += worst - feedback.loss[label]
        if total < 1e-300:
            return 0
        for label in range(self.outputs):
            self.target[label] = (worst - feedback.loss[label]) / total
        self.stakes += (total - self.stakes) / min(self.stack.scene.seen + 1, self.params.memory)
        return min(total / self.stakes, self.params.most_row_weight)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t output, label = feedback.label
        cdef double weight = self.aim(feedback)
        self.labelled = label >= 0
        if weight == 0:
            return 0
        if label < 0:
            label = pick(
                &self.target[0], self.outputs, keyed_uniform(self.seed, self.stack.scene.seen, 1)
            )
        for output in range(self.outputs):
            self.errors[output] = self.target[output] - self.chances[output]
        cdef Lesson lesson = Lesson(
            label=label, value=weight, weight=1, target=&self.target[0], errors=&self.errors[0],
            redundancy=feedback.redundancy, unrest=0,
        )
        return self.stack.learn(x, &lesson, feedback.scored)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if self.costs is not None and len(self.costs) != outputs:
            raise ValueError("a cost matrix fixes the classes")
        self.stack.grow(width, outputs)
        self.chances, self.target, self.errors = np.zeros((3, outputs))
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        return self.stack.leaders(columns)[:count]

    def effect_of_words(self):
        return self.stack.effect_of_words

    def state(self):
        stakes = np.array(self.stakes)
        return {"stack": self.stack.state(), "labelled": self.labelled, "stakes": stakes}

    def frozen_state(self):
        stakes = np.array(self.stakes)
        stack = self.lasting_stack()
        return {"stack": stack.frozen_state(), "labelled": self.labelled, "stakes": stakes}

    def lasting_stack(self):
        """Its own or, if the order of the rows kept has misled that, one that learned them anew."""
        sources = {source.name: source for source in self.stack.sources}
        rows, labels, weights, _ = sources["forest"].latest_rows()
        if sources["words"].has_learned():  # which the rows do not hold
            return self.stack
        is_sorted = came_sorted(rows, labels)
        if not is_sorted and not absent_classes(labels).any():
            return self.stack
        stack, guesses = self.relearned(rows, labels, weights)
        return stack if is_sorted or were_only_away(labels, guesses) else self.stack

    def relearned(self, const double[:, ::1] rows, labels, weights):
        """A stack that has learned these rows in a random order, and its guess at each."""
        cdef AutoClassifierLane lane = AutoClassifierLane(
            self.width, ExtrasCursor(), self.outputs, None, self.history, self.seed, self.table
        )
        cdef Feedback feedback = Feedback(
            loss=NULL, label=0, action=-1, cost=0, probability=1, weight=1, share=1, redundancy=1,
            scored=True,
        )
        cdef double[::1] policy = np.empty(self.outputs)
        cdef Py_ssize_t row
        policies = np.asarray(policy)
        guesses = np.empty(rows.shape[0], np.intp)
        for row in shuffled(rows.shape[0], self.seed, 0):
            feedback.label = labels[row]
            feedback.weight = weights[row]
            lane.distribution(&rows[row, 0], &policy[0])
            guesses[row] = policies.argmax()
            lane.update(&rows[row, 0], &feedback)
        return lane.stack, guesses

    def restore(self, state):
        self.stack.restore(state["stack"])
        self.labelled = state["labelled"] is True
        self.stakes = saved_between(state, "stakes", 0, self.outputs)
