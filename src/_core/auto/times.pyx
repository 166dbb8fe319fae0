"""Gives a lane the parts of each time as columns of their own."""

cimport cython
from libc.math cimport NAN, floor
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport integers
from stochad._core.base.cells cimport is_time, milliseconds_of
from stochad._core.base.lane cimport Feedback, Lane, Memo

from stochad._base.saved import saved_indices

cdef enum:
    WHOLE  # the cell itself, with a time as the days that have passed
    HOUR
    WEEKDAY
    SEASON
    PARTS

TITLES = ("{}", "the hour of {}", "the weekday of {}", "the season of {}")
cdef int64_t DAY = 86_400_000
cdef Py_ssize_t MOST_TIMES = 64  # the columns that get parts


@cython.final
cdef class TimePartsLane(Lane):
    """Plays `inner` on the widened row. A column gets its parts once a time is learned in it."""

    lists_parts = True

    cdef readonly Lane inner
    cdef vector[int32_t] origins  # for each of the inner lane's columns, column * PARTS + part
    cdef vector[char] parted      # for each column
    cdef vector[double] row

    def __init__(self, Lane inner not None):
        super().__init__(0, inner.outputs)
        self.inner = inner
        self.grow(inner.width, inner.outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef size_t place
        cdef double cell, days
        cdef int64_t moment
        cdef int32_t part
        for place in range(self.row.size()):
            cell, part = x[<size_t>self.origins[place] // PARTS], self.origins[place] % PARTS
            if is_time(cell):
                moment = milliseconds_of(cell)
                cell = days = moment / <double>DAY
                if part == HOUR:
                    cell = moment % DAY // (DAY // 24)
                elif part == WEEKDAY:
                    cell = (moment // DAY + 6) % 7
                elif part == SEASON:
                    cell = floor(52 * (days / 365.2425 - floor(days / 365.2425)))
            elif part != WHOLE:
                cell = NAN
            self.row[place] = cell
        return self.inner.distribution(self.row.data(), out)

    cdef int forecast(self, double* out) except -1 nogil:
        return self.inner.forecast(out)

    cdef int exchange(self, Memo memo) except -1 nogil:
        return self.inner.exchange(memo)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t column, part
        self.inner.update(self.row.data(), feedback)
        for column in range(self.width):
            if is_time(x[column]) and not self.parted[column]:
                self.parted[column] = True
                if <Py_ssize_t>self.origins.size() < self.width + MOST_TIMES * (PARTS - 1):
                    for part in range(HOUR, PARTS):
                        self.origins.push_back(<int32_t>(column * PARTS + part))
                    with gil:
                        self.grow(self.width, self.outputs)
        return 0

    def grow(self, Py_ssize_t width, outputs):
        for column in range(self.width, width):
            self.origins.push_back(column * PARTS)
        self.parted.resize(width)
        self.row.resize(self.origins.size())
        self.inner.grow(self.origins.size(), outputs)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        origins = self.origins
        titles = [TITLES[origin % PARTS].format(columns[origin // PARTS]) for origin in origins]
        return self.inner.leaders(count, titles, classes)

    def state(self):
        return self.inner.state() | {"origins": integers(self.origins)}

    def frozen_state(self):
        return self.inner.frozen_state() | {"origins": integers(self.origins)}

    def restore(self, state):
        origins = saved_indices(state, "origins", 0, self.width * PARTS, None)
        if not self.width <= len(origins) <= self.width + MOST_TIMES * PARTS:
            raise ValueError("the saved parts of times do not fit the learner")
        self.origins = origins.tolist()
        for origin in self.origins:
            self.parted[origin // PARTS] |= origin % PARTS != WHOLE
        self.grow(self.width, self.outputs)
        self.inner.restore(state)
