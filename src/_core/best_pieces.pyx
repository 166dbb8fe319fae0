"""The best way to cut a line of cells into pieces and give each a class."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

import numpy as np


def best_pieces(const double[:, ::1] losses, Py_ssize_t most_cuts):
    """The least total of `losses` (by cell and class) with at most `most_cuts` changes of class.

    Returns it with the first cell and the class of each piece. Among equals, fewer cuts win.
    The search only adds, so one huge loss does not blur the others.
    """
    cdef Py_ssize_t cells = losses.shape[0], classes = losses.shape[1], cuts, cell, label, chosen
    if cells == 0:
        return 0.0, [0], [0]
    most_cuts = min(most_cuts, cells - 1)
    # For the best labelling of the cells up to each with each number of cuts: its last piece.
    cdef Py_ssize_t[:, ::1] last_start = np.empty((most_cuts + 1, cells), dtype=np.intp)
    cdef int[:, ::1] last_class = np.empty((most_cuts + 1, cells), dtype=np.intc)
    cdef double[::1] least = np.full(cells, INFINITY)
    cdef double[::1] open_loss = np.empty(classes)
    cdef Py_ssize_t[::1] open_start = np.empty(classes, dtype=np.intp)
    cdef double before, best = INFINITY
    cdef Py_ssize_t best_cuts = 0
    for cuts in range(most_cuts + 1):
        with nogil:
            open_loss[:] = 0
            open_start[:] = 0
            before = INFINITY
            for cell in range(cells):
                chosen = 0
                for label in range(classes):
                    if before < open_loss[label]:
                        open_loss[label], open_start[label] = before, cell
                    open_loss[label] += losses[cell, label]
                    if open_loss[label] < open_loss[chosen]:
                        chosen = label
                before, least[cell] = least[cell], open_loss[chosen]
                last_start[cuts, cell], last_class[cuts, cell] = open_start[chosen], <int>chosen
        if least[cells - 1] < best:
            best, best_cuts = least[cells - 1], cuts
        PyErr_CheckSignals()
    starts, labels = [], []
    cell, cuts = cells - 1, best_cuts
    while cell >= 0:
        starts.append(last_start[cuts, cell])
        labels.append(last_class[cuts, cell])
        cell, cuts = last_start[cuts, cell] - 1, cuts - 1
    return best, starts[::-1], labels[::-1]
