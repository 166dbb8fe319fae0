"""Turns a row into the bytes that boosted trees read."""

cimport cython
from libc.math cimport INFINITY, frexp, ldexp, round, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from stochad._core.base.arrays cimport as_array
from stochad._core.base.cells cimport bits_of, is_category, is_number
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED
from stochad._base.saved import saved_array, saved_between, saved_indices

cdef enum:
    RATES = 16384
    SAMPLE = 1024       # the rows on which ranks are chosen,
    GLANCE = 128        # and on which they are checked
    FIRST_NUMBER = 8    # a whole bin above the missing value
    BORROWED_ROWS = 10  # from the overall mean, by a category's own

cdef double CROWDING = 0.15  # the growth in the fullest rank's share at which a slot is cut again


cdef inline Py_ssize_t rank_of(const Slot* slot, double cell) noexcept nogil:
    cdef Py_ssize_t rank = 0, step = RANKS // 2
    while step:
        rank += step * (slot.edges[rank + step] <= cell)
        step >>= 1
    return rank


cdef inline uint64_t key_of(const Slot* slot, double cell) noexcept nogil:
    return scramble(bits_of(cell) + slot.column)


cdef void blank(Slot* slot, int32_t column) noexcept nogil:
    cdef Py_ssize_t rank
    slot.column = column
    slot.ranks = 0
    slot.crowd = 0
    for rank in range(RANKS):
        slot.edges[rank] = INFINITY
    slot.edges[0] = -INFINITY
    spread_codes(slot)


cdef void spread_codes(Slot* slot) noexcept nogil:
    # A column of few values has them far apart, so that a histogram's bins part them all.
    cdef Py_ssize_t rank, last = max(slot.ranks - 1, 1)
    for rank in range(RANKS):
        slot.codes[rank] = FIRST_NUMBER + (255 - FIRST_NUMBER) * min(rank, last) // last


cdef inline double edge_between(double low, double high) noexcept nogil:
    # A round number near the middle. With one end, the middle itself would give away the other.
    cdef int exponent = 0
    frexp(high / 8 - low / 8, &exponent)
    cdef double edge = ldexp(round(ldexp(low / 2 + high / 2, -exponent)), exponent)
    return edge if low < edge <= high else high


cdef void choose_edges(Slot* slot, double* numbers, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t row, taken = 0, fullest = 0
    blank(slot, slot.column)
    sort(numbers, numbers + count)
    slot.ranks = 1
    for row in range(1, count):
        # What is left is shared evenly among the ranks that are left, so ties waste none.
        if numbers[row] == numbers[row - 1] or slot.ranks == RANKS:
            continue
        if (row - taken) * (RANKS - slot.ranks + 1) >= count - taken:
            slot.edges[slot.ranks] = edge_between(numbers[row - 1], numbers[row])
            slot.ranks += 1
            fullest = max(fullest, row - taken)
            taken = row
    slot.crowd = max(fullest, count - taken) / <double>max(count, 1)
    spread_codes(slot)


cdef Py_ssize_t sample_numbers(
    Window window, Py_ssize_t column, int64_t last, Py_ssize_t rows, Py_ssize_t most, double* out
) noexcept nogil:
    cdef Py_ssize_t index, place, count = 0, size = min(rows, most)
    for index in range(size):
        place = (last - index * rows // size) & (window.capacity - 1)
        out[count] = window.cells[place * window.stride + column]
        count += is_number(out[count])
    return count


cdef bint has_left_its_ranks(
    const Slot* slot, const double* numbers, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index, rank, fullest = 0
    cdef int32_t counts[RANKS]
    memset(counts, 0, sizeof(counts))
    for index in range(count):
        rank = rank_of(slot, numbers[index])
        counts[rank] += 1
        fullest = max(fullest, counts[rank])
    return count > 0 and fullest > (slot.crowd + CROWDING) * count


@cython.final
cdef class Codes:
    def __init__(self, Window window not None, bint has_rates):
        self.window = window
        self.has_rates = has_rates
        self.grow()

    cdef void encode(self, const double* x, uint8_t* out) noexcept nogil:
        cdef size_t index
        cdef const Slot* slot
        cdef double cell
        for index in range(self.slots.size()):
            slot = &self.slots[index]
            cell = x[slot.column]
            if is_number(cell):
                out[index] = slot.codes[rank_of(slot, cell)]
            else:
                out[index] = category_code(self, key_of(slot, cell)) if is_category(cell) else 0

    cdef void recall(self, Py_ssize_t place, uint8_t* out, Py_ssize_t stride) noexcept nogil:
        cdef uint8_t row[MOST_SLOTS]
        cdef const double* x = &self.window.cells[place * self.window.stride]
        cdef Py_ssize_t index, count = self.slots.size()
        self.encode(x, row)
        # A row must not be read by a mean that its own label is in.
        if <size_t>(place * count) < self.past.size():
            for index in range(count):
                if is_category(x[self.slots[index].column]):
                    row[index] = self.past[place * count + index]
        for index in range(count):
            out[index * stride] = row[index]

    cdef int learn(self, const double* x, const uint8_t* row, double target) except -1 nogil:
        cdef Py_ssize_t index, count = self.slots.size()
        cdef Py_ssize_t place = (self.window.seen - 1) & (self.window.capacity - 1)
        cdef const Slot* slot
        if not self.has_rates:
            return 0
        add_label(&self.overall, target)
        for index in range(count):
            slot = &self.slots[index]
            if is_category(x[slot.column]):
                if self.rates.empty():
                    self.rates.resize(RATES, Rate(0, 0))
                add_label(&self.rates[key_of(slot, x[slot.column]) % RATES], target)
        if not self.rates.empty():
            self.past.resize(self.window.labels.size() * count, 128)
            memcpy(&self.past[place * count], row, count)
        return 0

    cdef int recut(
        self, Py_ssize_t index, int64_t last, Py_ssize_t rows, bint due, uint8_t* moved
    ) except -1 nogil:
        cdef double numbers[SAMPLE]
        cdef Slot* slot = &self.slots[index]
        cdef Py_ssize_t cut, count, rank = 0
        count = sample_numbers(self.window, slot.column, last, rows, GLANCE, numbers)
        if count == 0 or not (due or slot.ranks < 2 or has_left_its_ranks(slot, numbers, count)):
            return False
        cdef Slot old = slot[0]
        count = sample_numbers(self.window, slot.column, last, rows, SAMPLE, numbers)
        choose_edges(slot, numbers, count)
        for cut in range(256):
            while rank < old.ranks and old.codes[rank] <= cut:
                rank += 1
            moved[cut] = <uint8_t>cut
            if 0 < rank < old.ranks:
                moved[cut] = nearest_cut(slot, old.edges[rank])
        return True

    def give_slot(self, Py_ssize_t index, column):
        """Let a slot read another column from now on."""
        blank(&self.slots[index], column)
        for place in range(index, self.past.size(), self.slots.size()):
            self.past[place] = 128

    def columns(self):
        return [slot.column for slot in self.slots]

    def grow(self):
        """After the window has grown."""
        cdef Slot slot
        cdef Py_ssize_t before = self.slots.size(), rows = self.window.labels.size()
        past = self.saved_past()
        for column in range(before, min(self.window.width, <Py_ssize_t>MOST_SLOTS)):
            blank(&slot, column)
            self.slots.push_back(slot)
        wider = np.full((rows if len(past) else 0, self.slots.size()), 128, np.uint8)
        if len(past) == len(wider):
            wider[:, :before] = past
        self.load_past(wider)

    def saved_past(self):
        past = as_array(self.past.data(), self.past.size(), "uint8")
        return past.reshape(-1, max(self.slots.size(), 1))[:, :self.slots.size()]

    def load_past(self, past):
        cdef bytes content = past.tobytes()
        cdef const uint8_t* first = content
        self.past.assign(first, first + len(content))

    def state(self):
        rates = as_array(self.rates.data(), self.rates.size() * sizeof(Rate), "float32")
        used = np.flatnonzero(rates[1::2]).astype(np.int32)
        return {
            "columns": np.array(self.columns(), np.int32),
            "ranks": np.array([slot.ranks for slot in self.slots], np.int32),
            "crowds": np.array([slot.crowd for slot in self.slots]),
            "edges": np.array([slot.edges for slot in self.slots]),
            "overall": np.array([self.overall.total, self.overall.rows]),
            "rate_places": used,
            "rates": rates.reshape(-1, 2)[used],
            "past": self.saved_past(),
        }

    def frozen_state(self):
        state = self.state()
        is_common = state["rates"][:, 1] >= LEAST_SHARED
        rates = {name: state[name][is_common] for name in ("rate_places", "rates")}
        return state | rates | {"past": state["past"][:0]}

    def restore(self, state):
        cdef Py_ssize_t index, count = self.slots.size()
        columns = saved_indices(state, "columns", 0, self.window.width, count)
        ranks = saved_indices(state, "ranks", 0, RANKS + 1, count)
        crowds = saved_between(state, "crowds", 0, 1, count)
        edges = saved_array(state, "edges", count, RANKS, finite=False)
        for index in range(count):
            self.slots[index].column = columns[index]
            self.slots[index].ranks = ranks[index]
            self.slots[index].crowd = crowds[index]
            self.slots[index].edges = edges[index].tolist()
            spread_codes(&self.slots[index])
        total, rows = saved_between(state, "overall", -1e30, 1e30, 2).tolist()
        self.overall = Rate(total, abs(rows))
        used = saved_indices(state, "rate_places", 0, RATES, None).tolist()
        rates = saved_array(state, "rates", len(used), 2, dtype=np.float32).tolist()
        self.rates.resize(RATES if used else 0, Rate(0, 0))
        for index, (total, rows) in zip(used, rates):
            self.rates[index] = Rate(total, abs(rows))
        self.load_past(saved_array(state, "past", None, count, dtype=np.uint8))


cdef uint8_t nearest_cut(const Slot* slot, double edge) noexcept nogil:
    # The cut that sends right the ranks from the one whose start is nearest to `edge`.
    cdef Py_ssize_t rank = min(rank_of(slot, edge), <Py_ssize_t>slot.ranks - 1)
    if rank + 1 < slot.ranks and slot.edges[rank + 1] - edge < edge - slot.edges[rank]:
        rank += 1
    return slot.codes[rank] - 1


cdef inline void add_label(Rate* rate, double target) noexcept nogil:
    rate.total += <float>target
    rate.rows += 1
    if rate.rows > 1e5:  # a float counts no further, and old labels may fade
        rate[0] = Rate(rate.total / 2, rate.rows / 2)


cdef inline uint8_t category_code(Codes self, uint64_t key) noexcept nogil:
    if not self.has_rates:
        return FIRST_NUMBER + key % (256 - FIRST_NUMBER)
    if self.rates.empty():
        return 128
    cdef Rate rate = self.rates[key % RATES]
    cdef double usual = self.overall.total / (self.overall.rows + 1)
    cdef double lead = (rate.total - usual * rate.rows) / (rate.rows + BORROWED_ROWS)
    # Small differences get most of the bytes.
    cdef double size = min(120 * sqrt(max(lead, -lead)), 120.0) if is_number(lead) else 0
    return <uint8_t>(128 + size if lead > 0 else 128 - size)
