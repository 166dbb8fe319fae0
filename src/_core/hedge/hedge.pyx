"""Hedge, AdaHedge and Fixed Share over a table of losses."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, exp, expm1, isfinite, log
from libc.stdint cimport uint8_t
from libc.string cimport memset

from stochad._core.base.lock cimport Lock
from stochad._core.base.signals cimport poll_signals
from stochad._core.hedge.passes cimport (
    BLOCK, PADDING, Ahead, Passes, Tally, choose_passes, log_ratio,
)
from stochad._core.hedge.table cimport ENTRIES_BETWEEN_SIGNALS, TableView

import numpy as np

cdef object ARRAY = np.ndarray
cdef object DOUBLE = np.dtype(np.float64)
cdef double MOST_LOSS = 1e100
LARGEST_LOSS = MOST_LOSS


@cython.final
cdef class HedgeKernel:
    """Plays rounds into spare arrays and keeps them only if every round was sound."""

    cdef const Passes* passes
    cdef Py_ssize_t experts
    cdef double fixed_eta       # 0 under AdaHedge
    cdef double share
    cdef bint uniform
    cdef double[::1] prior      # sums to 1; padded with 0
    cdef Py_ssize_t skipped     # a uniform prior is stored from here on: its last two blocks
    cdef double[::1] barred     # as long as `prior`: infinite where that is 0, else 0
    # Each expert's total loss, infinite where barred. With `share`, its weight, as none underflows.
    cdef double[::1] current, spare
    cdef double[::1] work       # one block
    # With `share`, for each block: its least loss, its sum of weights, and the factor they await.
    cdef double[::1] block_least, block_total, block_factor
    cdef double least           # the smallest total
    cdef readonly double gap    # AdaHedge's total of expected loss less mix loss
    cdef readonly long long rounds
    cdef readonly Lock lock     # `update` takes it; other callers hold it
    cdef TableView row          # which `update` points at a user's row, or None if it declines all

    def __init__(self, Py_ssize_t experts, double eta, prior, double share, int widest=8):
        cdef Py_ssize_t padded = (experts + PADDING - 1) // PADDING * PADDING
        self.passes = choose_passes(widest)
        self.experts = experts
        self.fixed_eta = eta
        self.share = share
        self.uniform = prior is None
        shares = np.zeros(padded)
        shares[:experts] = 1.0 / experts if prior is None else prior
        barred = np.where(shares > 0, 0.0, np.inf)
        self.current = shares if share else barred
        self.skipped = max(0, (experts - 1) // BLOCK - 1) * BLOCK if self.uniform else 0
        self.prior = shares[self.skipped:].copy()
        self.barred = barred[self.skipped:].copy()
        self.spare = np.array(self.current)
        self.work = np.zeros(min(padded, BLOCK))
        self.block_least, self.block_total, self.block_factor = np.zeros((3, padded // BLOCK + 1))
        self.lock = Lock()
        if experts <= 16 * BLOCK and not share:  # more would hold the GIL for too long
            self.row = TableView(np.zeros((1, experts)))

    @property
    def eta(self):
        cdef double eta = self.rate(self.gap)
        return INFINITY if eta == DBL_MAX else eta

    def weights(self):
        if self.share:
            return self.values()
        cdef double[::1] weights = np.empty(len(self.current))
        cdef double total = self.passes.weigh(
            &self.current[0], self.scale(0), self.least, self.rate(self.gap), &weights[0],
            self.experts, Ahead(),
        )
        return np.asarray(weights)[:self.experts] / total

    def values(self):
        """Each expert's total loss, or with `share` its weight."""
        return np.array(self.current[:self.experts])

    def restore(self, values, double gap, long long rounds):
        np.asarray(self.current)[:self.experts] = values
        self.least = values.min()
        self.gap = gap
        self.rounds = rounds

    def play(self, losses, double[::1] expected):
        """Play every row and give -1, or give the first unsound row and change nothing."""
        cdef TableView table = TableView(losses)
        cdef const double* before = &self.current[0]
        cdef double* after = &self.spare[0]
        cdef double least = self.least, gap = self.gap
        cdef Py_ssize_t row, block, first = 0, unsound = -1
        if table.rounds == 0:
            return -1
        with nogil:
            if table.kind == c"b" and table.packed and 0 < self.fixed_eta <= 1 and not self.share:
                first = self.play_flags(table, &expected[0], &least)
                if first:
                    before = after
            for row in range(first, table.rounds):
                if self.share:
                    expected[row] = self.shared_round(table, row, before, after, &gap)
                else:
                    expected[row] = self.plain_round(table, row, before, after, &least, &gap)
                if not isfinite(expected[row]):
                    unsound = row
                    break
                before = after
            if self.share:
                for block in range((self.experts + BLOCK - 1) // BLOCK):
                    self.share_out(after, block)
        if unsound < 0:
            self.current, self.spare = self.spare, self.current
            self.least = least
            self.gap = gap
            self.rounds += table.rounds
        return unsound

    def update(self, losses):
        """Play a plain array of doubles as one round. None leaves anything else to `play`."""
        if type(losses) is not ARRAY or losses.dtype is not DOUBLE or self.row is None:
            return None
        cdef Py_buffer view
        cdef double expected = NAN, least, gap
        PyObject_GetBuffer(losses, &view, PyBUF_STRIDES)
        try:
            self.lock.acquire()
            try:
                if (
                    view.ndim == 1 and view.shape[0] == self.experts and view.strides[0] == 8
                    and <size_t>view.buf % 8 == 0
                ):
                    self.row.view.buf = view.buf
                    least = self.least
                    gap = self.gap
                    expected = self.plain_round(
                        self.row, 0, &self.current[0], &self.spare[0], &least, &gap
                    )
                if not isfinite(expected):
                    return None
                self.current, self.spare = self.spare, self.current
                self.least = least
                self.gap = gap
                self.rounds += 1
                return expected
            finally:
                self.lock.release()
        finally:
            PyBuffer_Release(&view)

    cdef Py_ssize_t play_flags(
        self, TableView table, double* expected, double* least
    ) except -1 nogil:
        # Weights are remade from the exact totals before they can have shrunk by exp(6), and in
        # between are multiplied. The passes read past a row's end, so the last rows are left.
        cdef Py_ssize_t step = table.view.strides[0], done = 0, rounds, row, first, count, expert
        cdef Py_ssize_t spell = <Py_ssize_t>min(6 / self.fixed_eta, 128.0) // 4 * 4
        cdef Py_ssize_t stop = table.rounds - 1 - 16 // step if step >= self.experts else 0
        cdef const double* before = &self.current[0]
        cdef double* after = &self.spare[0]
        cdef double* work = &self.work[0]
        cdef double total, lost, lowest, change = expm1(-self.fixed_eta)
        cdef uint8_t counts[BLOCK]
        while done < stop:
            rounds = min(spell, stop - done)
            first = 0
            total = 0
            lowest = INFINITY
            memset(expected + done, 0, rounds * sizeof(double))
            while first < self.experts:
                count = min(<Py_ssize_t>BLOCK, self.experts - first)
                poll_signals(&table.unchecked, count * rounds / 8, ENTRIES_BETWEEN_SIGNALS)
                total += self.passes.weigh(
                    before + first, self.scale(first), least[0], self.fixed_eta, work, count,
                    Ahead(),
                )
                memset(work + count, 0, (-count & PADDING - 1) * sizeof(double))
                memset(counts, 0, min(<Py_ssize_t>BLOCK, count + 16))
                self.passes.decay(
                    <const uint8_t*>table.ahead(done, first).start, step, rounds, change, work,
                    count, expected + done, counts,
                )
                for expert in range(count):
                    after[first + expert] = before[first + expert] + counts[expert]
                    lowest = min(lowest, after[first + expert])
                first += count
            for row in range(done, done + rounds):
                lost = expected[row]
                expected[row] = min(lost / total, 1.0)
                total += change * lost
            before = after
            least[0] = lowest
            done += rounds
        return done

    cdef inline double rate(self, double gap) noexcept nogil:
        if self.fixed_eta:
            return self.fixed_eta
        if gap == 0 or self.experts == 1:
            return DBL_MAX
        return min(log(self.experts) / gap, DBL_MAX)

    cdef inline const double* scale(self, Py_ssize_t first) noexcept nogil:
        if self.uniform:
            return NULL
        return &self.prior[first]

    cdef inline double plain_round(
        self, TableView table, Py_ssize_t row, const double* before, double* after,
        double* least, double* gap,
    ) except? -1 nogil:
        cdef double eta = self.rate(gap[0]), total = 0, total_after = 0, expected
        cdef double* work = &self.work[0]
        cdef Py_ssize_t first = 0, count
        cdef Tally tally
        tally.expected = 0
        tally.least = INFINITY
        tally.peak = 0
        while first < self.experts:
            count = min(<Py_ssize_t>BLOCK, self.experts - first)
            total += self.passes.weigh(
                before + first, self.scale(first), least[0], eta, work, count,
                table.ahead(row, first),
            )
            self.passes.pay(
                table.read(row, first, count), work, before + first, after + first, count, &tally
            )
            first += count
        expected = tally.expected / total
        if not self.fixed_eta:
            first = 0
            while first < self.experts:
                count = min(<Py_ssize_t>BLOCK, self.experts - first)
                total_after += self.passes.weigh(
                    after + first, self.scale(first), tally.least, eta, work, count, Ahead()
                )
                first += count
            gap[0] += max(
                0.0, expected - (tally.least - least[0]) + log_ratio(total_after, total) / eta
            )
        least[0] = tally.least
        return expected if tally.peak <= MOST_LOSS else INFINITY

    cdef inline double shared_round(
        self, TableView table, Py_ssize_t row, const double* before, double* after, double* gap
    ) except? -1 nogil:
        # Normalising waits for the next round's visit to each block: one trip through memory.
        cdef double eta = self.rate(gap[0]), total = 0, least = INFINITY, lag
        cdef double* work = &self.work[0]
        cdef Py_ssize_t block, first, count, blocks = (self.experts + BLOCK - 1) // BLOCK
        cdef Ahead ahead
        cdef Tally tally
        tally.expected = 0
        tally.peak = 0
        for block in range(blocks):
            first = block * BLOCK
            count = min(<Py_ssize_t>BLOCK, self.experts - first)
            if row > 0:
                self.share_out(after, block)
            tally.least = INFINITY
            self.passes.pay(
                table.read(row, first, count), before + first,
                &self.barred[max(0, first - self.skipped)], work, count, &tally,
            )
            ahead = table.ahead(row, first + count) if block + 2 < blocks else Ahead()
            self.block_total[block] = self.passes.weigh(
                work, before + first, tally.least, eta, after + first, count, ahead
            )
            self.block_least[block] = tally.least
            least = min(least, tally.least)
        for block in range(blocks):
            lag = self.block_least[block] - least
            self.block_factor[block] = exp(max(-eta * lag, -700.0)) if lag else 1.0
            total += self.block_factor[block] * self.block_total[block]
        for block in range(blocks):
            self.block_factor[block] *= (1 - self.share) / total
        if not self.fixed_eta:
            gap[0] += max(0.0, tally.expected - least + log_ratio(total, 2.0 ** 600) / eta)
        return tally.expected if tally.peak <= MOST_LOSS else INFINITY

    cdef inline void share_out(self, double* weights, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t first = block * BLOCK
        self.passes.blend(
            weights + first, self.block_factor[block], &self.prior[max(0, first - self.skipped)],
            self.share, min(<Py_ssize_t>BLOCK, self.experts - first),
        )
