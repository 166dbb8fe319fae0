"""First gaps, and second passes."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from stochad._core.base.arrays cimport as_array
from stochad._core.base.cells cimport bits_of, is_missing, is_number
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices

cdef double MEMORY = 1000
cdef double ENOUGH_NUMBERS = 32
cdef double ENOUGH_GAPS = 16


@cython.final
cdef class Gaps:
    cdef bint fill(self, double* row) noexcept nogil:
        cdef size_t place
        cdef const Column* column
        cdef bint is_new, has_filled = False
        for place in range(self.columns.size()):
            if not is_number(row[place]):
                column = &self.columns[place]
                is_new = column.numbers >= ENOUGH_NUMBERS and column.gaps < ENOUGH_GAPS
                if is_new and is_missing(row[place]):
                    row[place] = column.mean
                    has_filled = True
        return has_filled

    cdef void observe(self, const double* row) noexcept nogil:
        cdef size_t place
        cdef Column* column
        cdef double shift, share
        for place in range(self.columns.size()):
            column = &self.columns[place]
            if column.gaps >= ENOUGH_GAPS:
                continue
            if not is_number(row[place]):
                column.gaps += is_missing(row[place])
                continue
            column.numbers = min(column.numbers + 1, MEMORY)
            share = 1 / column.numbers
            shift = row[place] / 2 - column.mean / 2
            if column.numbers > 8 and column.deviation > 0:  # a wild value moves it little
                shift = min(max(shift, -16 * column.deviation), 16 * column.deviation)
            column.mean += share * shift + share * shift
            column.deviation += share * (fabs(shift) - column.deviation)

    def grow(self, size_t width, bint is_late):
        """A column that comes late was a gap in every earlier row."""
        self.columns.resize(width, Column(0, 0, 0, ENOUGH_GAPS if is_late else 0))

    def state(self):
        size = self.columns.size() * sizeof(Column)
        return as_array(self.columns.data(), size, "float64").reshape(-1, 4)

    def frozen_state(self):
        state = self.state().copy()
        state[state[:, 2] < ENOUGH_NUMBERS, :2] = 0
        return state

    def restore(self, state):
        columns = saved_array(state, "gaps", self.columns.size(), 4, finite=False)
        columns = np.nan_to_num(columns).clip([-1.7e308, 0, 0, 0], None).tolist()
        for place, (mean, deviation, numbers, gaps) in enumerate(columns):
            self.columns[place] = Column(mean, deviation, numbers, gaps)


cdef enum:
    VISITS = 1 << 15
    NEAR = 64  # rounds, within which a repeat is only a slow series

cdef double RARE = 0.3    # repeats must have been less common than this,
cdef double SUDDEN = 0.6  # and have become more common than this


@cython.final
cdef class Passes:
    """A model that met its own rows again would take its memory of them for skill."""

    cdef bint is_repeated(self, const double* row, Py_ssize_t width, double truth) except -1 nogil:
        cdef uint64_t key = bits_of(truth)
        cdef Py_ssize_t column
        for column in range(width):
            key = (key ^ bits_of(row[column]) ^ key >> 29) * 0x9E3779B97F4A7C15ULL
        key = scramble(key)
        self.visits.resize(VISITS, Visit(0, 0))
        cdef Visit* visit = &self.visits[key % VISITS]
        cdef uint32_t mark = key >> 32 | 1
        self.rounds += 1
        cdef bint is_known = visit.mark == mark
        cdef bint is_old = is_known and <uint32_t>self.rounds - visit.round > NEAR
        visit[0] = Visit(mark, <uint32_t>self.rounds)
        self.lately += (is_old - self.lately) / 16
        cdef bint is_pass = self.usual < RARE and self.lately > SUDDEN
        if not is_pass:
            self.usual += (is_known - self.usual) / min(self.rounds, 256)
        return is_pass and is_old

    def state(self):
        size = self.visits.size() * sizeof(Visit)
        visits = as_array(self.visits.data(), size, "uint32").reshape(-1, 2)
        used = np.flatnonzero(visits[:, 0]).astype(np.int32)
        shares = np.array([self.usual, self.lately])
        return {"places": used, "visits": visits[used], "rounds": self.rounds, "shares": shares}

    def restore(self, state):
        places = saved_indices(state, "places", 0, VISITS, None).tolist()
        visits = saved_array(state, "visits", len(places), 2, dtype=np.uint32).tolist()
        self.visits.resize(VISITS if places else 0, Visit(0, 0))
        for place, (mark, round_) in zip(places, visits):
            self.visits[place] = Visit(mark, round_)
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.usual, self.lately = saved_between(state, "shares", 0, 1, 2)
