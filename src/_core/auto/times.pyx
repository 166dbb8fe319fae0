"""Prepares rows for a lane: times get their parts as columns, and first gaps are filled."""

cimport cython
from libc.math cimport NAN, floor
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from stochad._core.auto.habits cimport Gaps, Passes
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
    cdef vector[double] row, filled, scratch
    cdef bint is_filled           # whether `inner` was last shown `filled`
    cdef bint has_learned
    cdef Gaps gaps
    cdef Passes passes

    def __init__(self, Lane inner not None):
        super().__init__(0, inner.outputs)
        self.inner = inner
        self.gaps = Gaps()
        self.passes = Passes()
        self.grow(inner.width, inner.outputs)

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef size_t place
        cdef double cell, days
        cdef int64_t moment
        cdef int32_t part
        for place in range(self.row.size()):
            cell = x[<size_t>self.origins[place] // PARTS]
            part = self.origins[place] % PARTS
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
        self.filled = self.row
        self.is_filled = self.gaps.fill(self.filled.data())
        return self.inner.distribution(self.filled.data(), out)

    cdef int forecast(self, double* out) except -1 nogil:
        return self.inner.forecast(out)

    cdef int exchange(self, Memo memo) except -1 nogil:
        return self.inner.exchange(memo)

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef Py_ssize_t column, part
        if feedback.loss != NULL and self.passes.is_repeated(
            x, self.width, feedback.label if feedback.label >= 0 else feedback.loss[0]
        ):
            return 0
        if self.is_filled:  # it is to learn what the gap means
            self.inner.distribution(self.row.data(), self.scratch.data())
        self.inner.update(self.row.data(), feedback)
        self.gaps.observe(self.row.data())
        self.has_learned = True
        for column in range(self.width):
            if is_time(x[column]) and not self.parted[column]:
                self.parted[column] = True
                if <Py_ssize_t>self.origins.size() < self.width + MOST_TIMES * (PARTS - 1):
                    for part in range(HOUR, PARTS):
                        self.origins.push_back(<int32_t>(column * PARTS + part))
                    with gil:
                        self.gaps.grow(self.origins.size(), False)
                        self.grow(self.width, self.outputs)
        return 0

    def grow(self, Py_ssize_t width, outputs):
        for column in range(self.width, width):
            self.origins.push_back(column * PARTS)
        self.parted.resize(width)
        self.row.resize(self.origins.size())
        self.scratch.resize(outputs)
        self.gaps.grow(self.origins.size(), self.has_learned)
        self.inner.grow(self.origins.size(), outputs)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        origins = self.origins
        titles = [TITLES[origin % PARTS].format(columns[origin // PARTS]) for origin in origins]
        return self.inner.leaders(count, titles, classes)

    def expected_costs(self):
        return self.inner.expected_costs()

    def effect_of_words(self):
        return self.inner.effect_of_words()

    def state(self):
        own = {"gaps": self.gaps.state(), "passes": self.passes.state()}
        return self.inner.state() | own | {"origins": integers(self.origins)}

    def frozen_state(self):
        own = {"gaps": self.gaps.frozen_state(), "passes": None}
        return self.inner.frozen_state() | own | {"origins": integers(self.origins)}

    def restore(self, state):
        origins = saved_indices(state, "origins", 0, self.width * PARTS, None)
        if not self.width <= len(origins) <= self.width + MOST_TIMES * PARTS:
            raise ValueError("the saved parts of times do not fit the learner")
        self.origins = origins.tolist()
        for origin in self.origins:
            self.parted[origin // PARTS] |= origin % PARTS != WHOLE
        self.grow(self.width, self.outputs)
        self.inner.restore(state)
        self.has_learned = True
        if state["gaps"] is not None:
            self.gaps.restore(state)
        if state["passes"] is not None:
            self.passes.restore(state["passes"])
