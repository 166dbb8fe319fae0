"""The loop of a game in which the labels react to the learner's policy."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport time
from libc.math cimport fabs

from stochad._core.loop cimport Loop, Outcome

import numpy as np

REACT = -1
cdef double SECONDS_BETWEEN_SIGNALS = 0.05


cdef Py_ssize_t reaction(
    const double* policy, Py_ssize_t classes, Py_ssize_t label, Py_ssize_t turn, double confidence
) noexcept nogil:
    cdef Py_ssize_t index, likeliest = 0, rarest = 0
    if 0 <= label < classes:
        return turn if 0 <= turn < classes and policy[label] >= confidence else label
    for index in range(1, classes):
        if policy[index] > policy[likeliest]:
            likeliest = index
        if policy[index] < policy[rarest]:
            rarest = index
    return rarest if policy[likeliest] >= confidence else likeliest


def react(const double[::1] policy, Py_ssize_t label, Py_ssize_t turn, double confidence):
    """The planned `label`, or `turn` if the policy gives that label `confidence`.

    Where the plan is REACT, it is the likeliest class, or else the least likely, in the same way.
    """
    if policy.shape[0] == 0:
        raise ValueError("the policy is empty")
    return reaction(&policy[0], policy.shape[0], label, turn, confidence)


def play_adaptive(
    Loop loop not None, const double[:, ::1] X, Py_ssize_t[::1] labels,
    const Py_ssize_t[::1] turns, double confidence, const double[:, ::1] losses_by_label,
):
    """Play every row, and leave in `labels` what `react` gave. Returns choices and policies."""
    cdef Py_ssize_t total = X.shape[0], classes = loop.lane.outputs, row = 0, ready = 0
    if (
        X.shape[1] != loop.lane.width
        or not labels.shape[0] == turns.shape[0] == total
        or not losses_by_label.shape[0] == losses_by_label.shape[1] == classes
    ):
        raise ValueError("the game does not fit the lane")
    results = np.empty(total, np.intp), np.empty((total, classes))
    cdef Py_ssize_t[::1] choices = results[0]
    cdef double[:, ::1] policies = results[1]
    cdef double* policy
    cdef double began
    cdef Outcome outcome
    loop.leave_row()
    while row < total:
        if row == ready:
            ready += loop.lane.prepare(&X[row, 0], total - row)
        with nogil:
            began = time()
            while row < ready:
                policy = &policies[row, 0]
                if loop.cursor is not None:
                    loop.cursor.index = row
                loop.lane.distribution(&X[row, 0], policy)
                labels[row] = reaction(policy, classes, labels[row], turns[row], confidence)
                loop.finish(
                    &X[row, 0], &losses_by_label[labels[row], 0], labels[row], policy, NULL,
                    &outcome, 1, None,
                )
                choices[row] = outcome.choice
                row += 1
                loop.extras.row += 1
                if row % 4 == 0 and fabs(time() - began) > SECONDS_BETWEEN_SIGNALS:
                    break
        PyErr_CheckSignals()
    return results
