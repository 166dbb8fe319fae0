"""What the cut engines share: columns cut into cells, and each class's loss in each cell."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy

from stochad._core.pools.decay cimport set_decay

import numpy as np

from stochad._base.checks import finite_number
from stochad._base.saved import saved_array

# Charges stop here, so that no sum of them overflows.
cdef double LARGEST_CHARGE = 1e270
cdef double LARGEST_SAVED_LOSS = 1e290
cdef Py_ssize_t VALUES_AHEAD = 4096
cdef double WORK_BETWEEN_SIGNALS = 2e7


cdef class CellPool(Pool):
    """A pool whose hypotheses each read one column and are constant between its cuts."""

    def __init__(self, width, classes, eta, features, starts, cuts, cutoff):
        Pool.__init__(self, width, classes, eta)
        self.classes = classes
        self.columns = len(features)
        self.features = features
        self.starts = starts
        self.cuts = cuts
        set_decay(&self.rate, eta, cutoff)
        self.round_cost = 1
        self.losses = np.zeros((len(cuts) + self.columns, classes))
        self.totals = np.zeros(classes)
        self.step = np.zeros(classes)
        rows = max(64, VALUES_AHEAD // self.width)
        self.ahead_rows = np.empty((rows, width))
        self.ahead_cells = np.empty((rows, max(1, self.columns)), dtype=np.intp)

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        if rows > 1:
            rows = min(rows, self.ahead_rows.shape[0])
            rows = min(rows, 1 + <Py_ssize_t>(WORK_BETWEEN_SIGNALS / self.round_cost))
            self.look_ahead(X, rows)
        return rows

    cdef void look_ahead(self, const double* X, Py_ssize_t rows) noexcept nogil:
        # The rows' binary searches advance together, so that their cache misses overlap.
        cdef Py_ssize_t column, row, cell, span, half, width = self.width, columns = self.columns
        cdef Py_ssize_t* cells
        cdef const double* values
        cdef const double* cuts
        memcpy(&self.ahead_rows[0, 0], X, rows * width * sizeof(double))
        self.ahead_count = rows
        self.cursor = 0
        for column in range(columns):
            cells = &self.ahead_cells[0, column]
            values = X + self.features[column]
            for row in range(rows):
                cells[row * columns] = 0
            span = self.starts[column + 1] - self.starts[column] + 1
            while span > 1:
                half = span // 2
                span -= half
                cuts = &self.cuts[self.starts[column] + half - 1]
                for row in range(rows):
                    cell = cells[row * columns]
                    cells[row * columns] = cell + half * (values[row * width] >= cuts[cell])

    cdef const Py_ssize_t* locate(self, const double* x) noexcept nogil:
        if self.cursor >= self.ahead_count or memcmp(
            x, &self.ahead_rows[self.cursor, 0], self.width * sizeof(double)
        ):
            self.look_ahead(x, 1)
        return &self.ahead_cells[self.cursor, 0]

    cdef Py_ssize_t record(self, const Py_ssize_t* cells, const double* loss) noexcept nogil:
        cdef Py_ssize_t label, column, changed = NO_CLASS, first = 0, stop = self.classes
        cdef double* step = &self.step[0]
        cdef double* cell
        # A label or a bandit's estimate charges all classes but one alike. Setting that common
        # part aside leaves one class to update.
        cdef double common = 0
        if stop > 2:
            common = loss[0] if loss[0] == loss[2] else loss[1]
        if common > 1:
            common = 0
        for label in range(stop):
            if loss[label] != common:
                changed = label if changed == NO_CLASS else ALL_CLASSES
        self.cursor += 1
        if changed == ALL_CLASSES:
            common = 0
        self.shared += common
        if changed == NO_CLASS:
            return changed
        if changed != ALL_CLASSES and stop > 2:
            first = changed
            stop = changed + 1
        else:
            changed = ALL_CLASSES
        for label in range(self.classes):
            step[label] = min(loss[label], LARGEST_CHARGE) - common
            self.totals[label] += step[label]
        for column in range(self.columns):
            cell = &self.losses[self.starts[column] + column + cells[column], 0]
            for label in range(first, stop):
                cell[label] += step[label]
        return changed

    cdef int rebuild(self) except -1 nogil:
        raise NotImplementedError

    cdef bint restart(self) except -1:
        self.losses[:, :] = 0
        self.totals[:] = 0
        self.shared = 0
        self.rebuild()
        return True

    def replay(self, const double[:, ::1] X, const double[:, ::1] losses, double[:, ::1] out=None):
        """As `Pool.replay`. A long replay with no `out` fills the cells and rebuilds once."""
        cdef Py_ssize_t done = 0, rows, row, total = X.shape[0]
        cdef bint fits = (X.shape[1], losses.shape[0], losses.shape[1]) == (
            self.width, total, self.classes
        )
        if out is not None or not fits or 8 * total * self.columns <= self.cuts.shape[0]:
            return Pool.replay(self, X, losses, out)
        try:
            while done < total:
                rows = min(total - done, self.ahead_rows.shape[0])
                with nogil:
                    self.look_ahead(&X[done, 0], rows)
                    for row in range(rows):
                        self.record(&self.ahead_cells[row, 0], &losses[done + row, 0])
                done += rows
                PyErr_CheckSignals()
        finally:
            with nogil:
                self.rebuild()

    def state(self):
        return {
            "cell_losses": np.array(self.losses),
            "totals": np.array(self.totals),
            "shared": self.shared,
        }

    def restore(self, state):
        losses = saved_array(state, "cell_losses", self.losses.shape[0], self.classes)
        totals = saved_array(state, "totals", self.classes)
        shared = finite_number("the saved shared loss", state["shared"])
        if max(np.abs(losses).max(initial=0), np.abs(totals).max()) > LARGEST_SAVED_LOSS:
            raise ValueError("the saved losses are too large")
        self.losses = losses
        self.totals = totals
        self.shared = shared
        with nogil:
            self.rebuild()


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
                        open_loss[label] = before
                        open_start[label] = cell
                    open_loss[label] += losses[cell, label]
                    if open_loss[label] < open_loss[chosen]:
                        chosen = label
                before = least[cell]
                least[cell] = open_loss[chosen]
                last_start[cuts, cell] = open_start[chosen]
                last_class[cuts, cell] = <int>chosen
        if least[cells - 1] < best:
            best = least[cells - 1]
            best_cuts = cuts
        PyErr_CheckSignals()
    starts = []
    labels = []
    cell = cells - 1
    cuts = best_cuts
    while cell >= 0:
        starts.append(last_start[cuts, cell])
        labels.append(last_class[cuts, cell])
        cell = last_start[cuts, cell] - 1
        cuts -= 1
    return best, starts[::-1], labels[::-1]
