"""An additive model: a step function of each number, and a weight for each category."""

cimport cython
from libc.math cimport floor, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

from stochad._core.base.arrays cimport as_array, doubles, load_doubles
from stochad._core.base.cells cimport bits_of, is_number
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED, grain, rounded
from stochad._base.saved import saved_array, saved_between, saved_indices

cdef int32_t COMMON = VOTES + LEAST_SHARED - 1  # the votes of a cut that many rows have equalled


@cython.final
cdef class AdditiveModel(HashedModel):
    """A weight for each category and whole number, and for each step of a number's binary search.

    A cut is fixed for good once it has been made, so a weight never changes its meaning.
    """

    def __init__(self, width, outputs, size, params):
        super().__init__(outputs, size, params["additive_drift"], params)
        self.levels = self.params.additive_levels
        # Many columns share the prior. Late ones do not alter it, so they change no score.
        read = min(width, self.params.additive_width)
        self.crowd = sqrt(min(self.params.additive_columns / <double>read, 1))
        self.grow(width, outputs)

    cdef int find_features(self, const double* x) except -1 nogil:
        cdef Py_ssize_t column, node, nodes = (1 << self.levels) - 1
        cdef uint64_t key
        cdef const Cut* cuts
        cdef double cell
        cdef double identity = self.crowd * sqrt(self.params.identity_prior)
        cdef double step = self.crowd * sqrt(self.params.bin_prior)
        self.add(0, 1)
        for column in range(self.width):
            key = scramble(column)
            cell = x[column] + 0.0
            node = 0
            self.reached[column] = -1
            if not is_number(cell):
                # A missing value has no feature, so that a late column changes nothing.
                if bits_of(x[column]) << 13:
                    self.add(key ^ bits_of(x[column]), identity)
                continue
            if column >= self.params.additive_width:
                continue
            if cell == floor(cell):
                self.add(scramble(key ^ bits_of(cell)), identity)
            cuts = &self.cuts[column * nodes]
            while node < nodes:
                if cuts[node].votes < VOTES:
                    self.reached[column] = <int32_t>node
                    break
                if cell == cuts[node].value:
                    if cuts[node].votes < COMMON:
                        self.reached[column] = <int32_t>node
                    if cell != floor(cell):
                        self.add(key - node - 1, step)
                    break
                node = 2 * node + 1 + (cell > cuts[node].value)
                self.add(key + node, step)
        return 0

    cdef int observe(self, const double* x) except -1 nogil:
        cdef Py_ssize_t column, place
        cdef double values[VOTES]
        cdef Cut* cut
        self.count_rows()
        for column in range(self.width):
            if self.reached[column] < 0:
                continue
            place = column * ((1 << self.levels) - 1) + self.reached[column]
            cut = &self.cuts[place]
            if cut.votes < VOTES - 1:
                self.early[place * (VOTES - 1) + cut.votes] = x[column]
            elif cut.votes == VOTES - 1:
                memcpy(values, &self.early[place * (VOTES - 1)], (VOTES - 1) * sizeof(double))
                values[VOTES - 1] = x[column]
                nth_element(values, values + VOTES // 2, values + VOTES)
                cut.value = values[VOTES // 2]
            cut.votes += 1
        return 0

    def grow(self, Py_ssize_t width, outputs):
        super().grow(width, outputs)
        self.width = width
        cdef Py_ssize_t read = min(width, self.params.additive_width)
        self.cuts.resize(read * ((1 << self.levels) - 1), Cut(0, 0, 0))
        self.early.resize(self.cuts.size() * (VOTES - 1))
        self.reached.resize(width, -1)

    def state(self):
        cuts = as_array(self.cuts.data(), self.cuts.size() * sizeof(Cut), "f8,i4,i4")
        waiting = (0 < cuts["f1"]) & (cuts["f1"] < VOTES)
        return super().state() | {
            "crowd": np.array(self.crowd),
            "cuts": cuts["f0"].copy(),
            "votes": cuts["f1"].copy(),
            "early": doubles(self.early).reshape(-1, VOTES - 1)[waiting],
        }

    def frozen_state(self):
        state = super().frozen_state()
        votes = state["votes"] * (state["votes"] >= VOTES)
        nodes = (1 << self.levels) - 1
        for cuts, counts in zip(state["cuts"].reshape(-1, nodes), votes.reshape(-1, nodes)):
            blur(cuts, counts)
        blank = {"early": state["early"][:0], "count": np.zeros_like(state["count"])}
        return state | blank | {"votes": votes}

    def restore(self, state):
        super().restore(state)
        self.crowd = saved_between(state, "crowd", 0, 1)
        cdef const double[::1] values = saved_array(state, "cuts", self.cuts.size())
        votes = saved_indices(state, "votes", 0, 2**16, self.cuts.size())
        cdef const int32_t[::1] counts = votes
        for place in range(self.cuts.size()):
            self.cuts[place] = Cut(values[place], counts[place], 0)
        waiting = (0 < votes) & (votes < VOTES)
        early = np.zeros((len(votes), VOTES - 1))
        early[waiting] = saved_array(state, "early", int(waiting.sum()), VOTES - 1)
        load_doubles(self.early, early)


cdef int blur(cuts, votes) except -1:
    # A cut is some row's value. Unless many had it, it is moved to a rounder number near by.
    made = cuts[votes > 0]
    for node in np.flatnonzero((0 < votes) & (votes < COMMON)):
        gaps = np.abs(made / 2 - cuts[node] / 2)
        step = grain(gaps[gaps > 0].min(initial=abs(cuts[node])) / 4)
        cuts[node] = rounded(cuts[node], step) + step / 4
    return 0
