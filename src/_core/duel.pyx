"""A whole game between a built-in learner and an adversary that reacts to its policy."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport time
from libc.math cimport fabs

from stochad._core.learner cimport Learner, Outcome

import numpy as np

REACT = -1
cdef double SECONDS_BETWEEN_SIGNALS = 0.05


cdef inline Py_ssize_t reaction(
    const double* policy, Py_ssize_t classes, double confidence
) noexcept nogil:
    cdef Py_ssize_t index, likeliest = 0, rarest = 0
    for index in range(1, classes):
        if policy[index] > policy[likeliest]:
            likeliest = index
        if policy[index] < policy[rarest]:
            rarest = index
    return rarest if policy[likeliest] >= confidence else likeliest


def react(const double[::1] policy, double confidence):
    """The least likely class if the likeliest has `confidence`, and else the likeliest."""
    if policy.shape[0] == 0:
        raise ValueError("the policy is empty")
    return reaction(&policy[0], policy.shape[0], confidence)


def duel(
    Learner learner not None, const double[:, ::1] X, Py_ssize_t[::1] labels, double confidence,
    const double[:, ::1] losses_by_label,
):
    """Play every row, filling in the labels that are REACT. Returns the choices and policies."""
    cdef Py_ssize_t total = X.shape[0], classes = learner.lane.outputs, row = 0, ready = 0
    if (X.shape[1], labels.shape[0], losses_by_label.shape[0], losses_by_label.shape[1]) != (
        learner.lane.width, total, classes, classes
    ):
        raise ValueError("the game does not fit the learner")
    results = np.empty(total, np.intp), np.empty((total, classes))
    cdef Py_ssize_t[::1] choices = results[0]
    cdef double[:, ::1] policies = results[1]
    cdef double* policy
    cdef double began
    cdef Outcome outcome
    learner.fresh = False
    while row < total:
        if row == ready:
            ready += learner.lane.prepare(&X[row, 0], total - row)
        with nogil:
            began = time()
            while row < ready:
                policy = &policies[row, 0]
                learner.lane.distribution(&X[row, 0], policy)
                if not 0 <= labels[row] < classes:
                    labels[row] = reaction(policy, classes, confidence)
                learner.finish(
                    &X[row, 0], &losses_by_label[labels[row], 0], labels[row], policy, &outcome
                )
                choices[row] = outcome.choice
                row += 1
                if row % 4 == 0 and fabs(time() - began) > SECONDS_BETWEEN_SIGNALS:
                    break
        PyErr_CheckSignals()
    return results


def prepare(Learner learner not None, const double[:, ::1] X):
    """Tell the lane the rows that step calls will show next. Returns how many it is ready for."""
    if X.shape[0] == 0 or X.shape[1] != learner.lane.width:
        raise ValueError("the rows do not fit the learner")
    learner.fresh = False
    return learner.lane.prepare(&X[0, 0], X.shape[0])
