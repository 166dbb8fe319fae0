"""Hedge and Exp4 over a user's table, which is read in place whatever its type and strides."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, NAN, exp, expm1, fabs, isfinite, log, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from stochad._core.base.lock cimport Lock
from stochad._core.base.random cimport keyed_uniform, pick
from stochad._core.base.signals cimport poll_signals

import numpy as np

cdef object ARRAY = np.ndarray
cdef object DOUBLE = np.dtype(np.float64)

ctypedef fused Entry:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    ENTRIES_BETWEEN_SIGNALS = 1 << 23


cdef class TableView:
    """An aligned, native array of shape (rounds, experts) or (rounds, experts, depth).

    `choices` says that it is advice, whose passes can read integers.
    """

    def __init__(self, array, bint choices=False):
        PyObject_GetBuffer(array, &self.view, PyBUF_STRIDES)
        self.kind = ord(array.dtype.kind)
        self.rounds = self.view.shape[0]
        self.depth = self.view.shape[2] if self.view.ndim == 3 else 1
        self.block = max(PADDING, min(BLOCK, 4 * BLOCK // self.depth // PADDING * PADDING))
        self.packed = self.view.strides[1] == self.depth * self.view.itemsize and (
            self.depth == 1 or self.view.strides[2] == self.view.itemsize
        )
        self.direct = self.packed and self.view.itemsize == 8
        self.integers = self.direct and choices and self.kind != c"f" and self.view.ndim == 2
        self.direct &= self.kind == c"f" or self.integers
        if not self.direct:
            self.widened.resize(min(self.block, self.view.shape[1]) * self.depth)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef Ahead ahead(self, Py_ssize_t round_, Py_ssize_t first) noexcept nogil:
        cdef Ahead entries
        entries.start = (
            <const char*>self.view.buf
            + round_ * self.view.strides[0]
            + first * self.view.strides[1]
        )
        entries.bytes_per_expert = self.view.strides[1] if self.packed else 0
        return entries

    cdef const double* read(
        self, Py_ssize_t round_, Py_ssize_t first, Py_ssize_t count
    ) except NULL nogil:
        poll_signals(&self.unchecked, count * self.depth + 16, ENTRIES_BETWEEN_SIGNALS)
        cdef const char* start = self.ahead(round_, first).start
        if self.direct:
            return <const double*>start
        cdef Py_ssize_t size = self.view.itemsize
        if self.kind == c"f":
            if size == 4:
                widen(self, <const float*>start, count)
            else:
                widen(self, <const double*>start, count)
        elif self.kind == c"i":
            if size == 1:
                widen(self, <const int8_t*>start, count)
            elif size == 2:
                widen(self, <const int16_t*>start, count)
            elif size == 4:
                widen(self, <const int32_t*>start, count)
            else:
                widen(self, <const int64_t*>start, count)
        elif size == 1:
            widen(self, <const uint8_t*>start, count)
        elif size == 2:
            widen(self, <const uint16_t*>start, count)
        elif size == 4:
            widen(self, <const uint32_t*>start, count)
        else:
            widen(self, <const uint64_t*>start, count)
        return self.widened.data()


cdef void widen(TableView table, const Entry* start, Py_ssize_t count) noexcept nogil:
    cdef double* out = table.widened.data()
    cdef Py_ssize_t expert, entry, depth = table.depth
    cdef Py_ssize_t step = table.view.strides[1]
    cdef Py_ssize_t inner = table.view.strides[2] if table.view.ndim == 3 else 0
    if table.packed:
        for entry in range(count * depth):
            out[entry] = start[entry]
        return
    for entry in range(depth):
        for expert in range(count):
            out[expert * depth + entry] = (
                <const Entry*>(<const char*>start + expert * step + entry * inner)
            )[0]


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


@cython.final
cdef class HedgeReplicates:
    """Many small Hedges in flat arrays, so that one pass makes the weights of all of them."""

    cdef const Passes* passes
    cdef Py_ssize_t replicates, experts
    cdef double fixed_eta, share
    cdef double[::1] prior
    cdef double[:, ::1] totals, current  # each replicate's losses and weights
    cdef double[::1] gaps
    cdef double[::1] leasts, masses      # what its weights were last made from, and their sum
    cdef double[::1] work
    cdef public long long rounds

    def __init__(self, Py_ssize_t replicates, double eta, prior, double share, int widest=8):
        self.passes = choose_passes(widest)
        self.replicates = replicates
        self.experts = len(prior)
        self.fixed_eta = eta
        self.share = share
        self.prior = prior
        self.totals, self.current = np.zeros((2, replicates, self.experts))
        self.gaps, self.leasts, self.masses = np.zeros((3, replicates))
        self.work = np.zeros(replicates * self.experts + PADDING)
        self.restore(np.asarray(self.totals), prior, 0)

    def arrays(self):
        """The totals, the weights and the gaps, not copied."""
        return np.asarray(self.totals), np.asarray(self.current), np.asarray(self.gaps)

    def restore(self, totals, weights, gaps):
        for array, values in zip(self.arrays(), (totals, weights, gaps)):
            array[:] = values
        if not self.share:
            self.weigh(&self.totals[0, 0])

    def etas(self):
        rates = np.array([self.rate(replicate) for replicate in range(self.replicates)])
        return np.where(rates == DBL_MAX, np.inf, rates)

    cdef inline double rate(self, Py_ssize_t replicate) noexcept nogil:
        if self.fixed_eta:
            return self.fixed_eta
        if self.gaps[replicate] == 0 or self.experts == 1:
            return DBL_MAX
        return min(log(self.experts) / self.gaps[replicate], DBL_MAX)

    cdef void weigh(self, const double* losses) noexcept nogil:
        # From the prior and these totals or, with `share`, from the weights and one round's losses.
        cdef Py_ssize_t replicate, expert, size = self.experts
        cdef const double* prior = &self.prior[0]
        cdef const double* row
        cdef const double* scale
        cdef double* work
        cdef double* weights
        cdef double least, eta, mass, kept
        for replicate in range(self.replicates):
            row = losses + replicate * size
            work = &self.work[replicate * size]
            least = INFINITY
            eta = self.rate(replicate)
            for expert in range(size):
                least = min(least, row[expert] if prior[expert] else INFINITY)
            for expert in range(size):
                work[expert] = eta * fabs(row[expert] - least)
            self.leasts[replicate] = least
        work = &self.work[0]
        self.passes.weigh(work, NULL, 0, 1, work, self.replicates * size, Ahead())
        for replicate in range(self.replicates):
            work = &self.work[replicate * size]
            weights = &self.current[replicate, 0]
            scale = weights if self.share else <double*>prior
            mass = 0
            for expert in range(size):
                work[expert] *= scale[expert]
                mass += work[expert]
            self.masses[replicate] = mass
            kept = (1 - self.share) / mass
            for expert in range(size):
                weights[expert] = kept * work[expert] + self.share * prior[expert]

    def update(self, const double[:, ::1] losses):
        """Each replicate's expected loss, or None and no change if a loss is unsound."""
        cdef Py_ssize_t replicate, expert, size = self.experts, unsound = 0
        if (losses.shape[0], losses.shape[1]) != (self.replicates, size):
            raise ValueError("the losses do not fit the replicates")
        result = np.empty(self.replicates)
        cdef double[::1] expected = result
        cdef const double* flat = &losses[0, 0]
        cdef const double* weights = &self.current[0, 0]
        cdef double* totals = &self.totals[0, 0]
        cdef double paid
        cdef vector[double] leasts, masses
        for expert in range(self.replicates * size):
            unsound += not fabs(flat[expert]) <= MOST_LOSS
        if unsound:
            return None
        for replicate in range(self.replicates):
            paid = 0
            for expert in range(replicate * size, (replicate + 1) * size):
                paid += weights[expert] * flat[expert]
                totals[expert] += flat[expert]
            expected[replicate] = paid
        if not self.fixed_eta:
            for replicate in range(self.replicates):
                leasts.push_back(0 if self.share else self.leasts[replicate])
                masses.push_back(2.0 ** 600 if self.share else self.masses[replicate])
        self.weigh(flat if self.share else totals)
        if not self.fixed_eta:
            for replicate in range(self.replicates):
                paid = expected[replicate] - (self.leasts[replicate] - leasts[replicate])
                paid += log_ratio(self.masses[replicate], masses[replicate]) / self.rate(replicate)
                self.gaps[replicate] += max(0.0, paid)
        if not self.fixed_eta and not self.share:
            self.weigh(totals)
        self.rounds += 1
        return result


cdef inline double log_ratio(double top, double bottom) noexcept nogil:
    # Only a prior with subnormal entries can take the ratio out of range.
    cdef double ratio = top / bottom
    return log(ratio) if DBL_MIN < ratio < DBL_MAX else log(top) - log(bottom)


cdef double MOST_COST = 1e100  # keeps totals finite when a logged probability is all but 0
cdef double MOST_FADING = 16   # the nats by which weights may shrink before they are remade


cdef struct Cache:
    # With a fixed rate and advice of actions, weights are multiplied and seldom remade from totals.
    double* weights
    double faded  # since they were; past MOST_FADING they are stale


@cython.final
cdef class Exp4Kernel:
    """Plays rounds into a spare array and keeps it only if every round was sound."""

    cdef const Passes* passes
    cdef Py_ssize_t experts, actions
    cdef double fixed_eta, fixed_gamma  # each below 0 where it follows its schedule
    cdef bint implicit
    cdef double low, high, log_experts
    cdef public uint64_t key
    cdef double[::1] current, spare     # estimated total losses, padded with infinity
    cdef double[::1] work
    cdef double[::1] cached, spare_cached
    cdef Cache cache                    # of `cached`
    cdef double least
    cdef readonly long long rounds
    cdef readonly long long draws       # since the last round

    def __init__(
        self, Py_ssize_t experts, Py_ssize_t actions, double eta, double gamma, bint implicit,
        loss_range, uint64_t key, int widest=8,
    ):
        totals = np.zeros((experts + PADDING - 1) // PADDING * PADDING)
        totals[experts:] = np.inf
        # With few experts, summing across a wide register takes longer than filling it saves.
        self.passes = choose_passes(widest if experts > 32 else min(widest, 4))
        self.experts = experts
        self.actions = actions
        self.fixed_eta = eta
        self.fixed_gamma = gamma
        self.implicit = implicit
        self.low, self.high = loss_range
        self.log_experts = log(experts)
        self.key = key
        self.current = totals
        self.spare = totals.copy()
        self.work = np.zeros(min(len(totals), BLOCK))
        self.cached, self.spare_cached = np.zeros((2, len(totals) if eta >= 0 else 1))
        self.cache = Cache(&self.cached[0], INFINITY)

    def weights(self):
        cdef double[::1] weights = np.empty(len(self.current))
        cdef double total = self.passes.weigh(
            &self.current[0], NULL, self.least, self.eta_at(self.rounds), &weights[0],
            self.experts, Ahead(),
        )
        return np.asarray(weights)[:self.experts] / total

    def totals(self):
        return np.array(self.current[:self.experts])

    def restore(self, totals, long long rounds, long long draws):
        np.asarray(self.current)[:self.experts] = totals
        self.least = totals.min()
        self.rounds = rounds
        self.draws = draws
        self.cache.faded = INFINITY

    def policy(self, advice, double[::1] out):
        """Fill `out` for one round of advice, and say whether the advice was sound."""
        return self.mix(
            TableView(advice, True), 0, &self.current[0], self.least, self.eta_at(self.rounds),
            &self.cache, &out[0],
        )

    def draw(self, const double[::1] policy):
        self.draws += 1
        return pick(&policy[0], self.actions, keyed_uniform(self.key, self.rounds, self.draws - 1))

    def learn(self, advice, Py_ssize_t action, double loss, double probability):
        """Play one round, on advice that `policy` has found sound."""
        cdef double cost = self.estimate(loss, probability, self.eta_at(self.rounds))
        cdef Cache cache = self.cache
        least = self.charge(TableView(advice, True), 0, action, cost, &self.current[0], &cache)
        self.keep(1, least, cache.faded)

    def play(self, advice, losses, double[:, ::1] policies, Py_ssize_t[::1] chosen,
             double[::1] probabilities, double[::1] paid, double[::1] expected):
        """Play every row and give -1, or give the first unsound row and change nothing."""
        cdef TableView table = TableView(advice, True), loss_table = TableView(losses)
        cdef const double* before = &self.current[0]
        cdef const double* loss
        cdef double* policy
        cdef double least = self.least, eta, mean
        cdef Py_ssize_t row, action, unsound = -1
        cdef bint sound
        cdef Cache cache = self.cache
        with nogil:
            for row in range(table.rounds):
                eta = self.eta_at(self.rounds + row)
                policy = &policies[row, 0]
                loss = loss_table.read(row, 0, 1)
                sound = self.mix(table, row, before, least, eta, &cache, policy)
                mean = 0
                for action in range(self.actions):
                    sound &= self.low <= loss[action] <= self.high
                    mean += policy[action] * loss[action]
                if not sound:
                    unsound = row
                    break
                action = pick(policy, self.actions, keyed_uniform(self.key, self.rounds + row, 0))
                chosen[row] = action
                probabilities[row] = policy[action]
                paid[row] = loss[action]
                expected[row] = mean
                least = self.charge(
                    table, row, action, self.estimate(loss[action], policy[action], eta), before,
                    &cache,
                )
                before = &self.spare[0]
        if unsound < 0 and table.rounds:
            self.keep(table.rounds, least, cache.faded)
        return unsound

    cdef void keep(self, Py_ssize_t rounds, double least, double faded):
        self.current, self.spare = self.spare, self.current
        self.cached, self.spare_cached = self.spare_cached, self.cached
        self.cache = Cache(&self.cached[0], faded)
        self.least = least
        self.rounds += rounds
        self.draws = 0

    cdef inline double eta_at(self, long long rounds) noexcept nogil:
        if self.fixed_eta >= 0:
            return self.fixed_eta
        return sqrt(self.log_experts / ((rounds + 1.0) * self.actions))

    cdef inline double gamma_at(self, double eta) noexcept nogil:
        if self.fixed_gamma >= 0:
            return self.fixed_gamma
        return eta / 2 if self.implicit else min(0.5, self.actions * eta / sqrt(2.0))

    cdef inline double estimate(self, double loss, double probability, double eta) noexcept nogil:
        if self.implicit:
            probability += self.gamma_at(eta)
        return min((loss - self.low) / (self.high - self.low) / probability, MOST_COST)

    cdef inline bint mix(
        self, TableView table, Py_ssize_t row, const double* totals, double least, double eta,
        Cache* cache, double* policy,
    ) except -1 nogil:
        cdef bint caches = self.fixed_eta >= 0 and table.view.ndim == 2
        cdef double* work
        cdef const double* advice
        cdef double total = 0, explored = 0 if self.implicit else self.gamma_at(eta)
        cdef Py_ssize_t first = 0, count, action
        cdef bint sound = True
        for action in range(self.actions):
            policy[action] = 0
        while first < self.experts:
            count = min(table.block, self.experts - first)
            work = cache.weights + first if caches else &self.work[0]
            if not caches or cache.faded > MOST_FADING:
                self.passes.weigh(
                    totals + first, NULL, least, eta, work, count, table.ahead(row, first)
                )
            advice = table.read(row, first, count)
            if table.view.ndim == 2:
                sound &= self.passes.mix_choices(
                    advice, table.integers, work, count, self.actions, policy
                )
            else:
                sound &= self.passes.mix_chances(advice, work, count, self.actions, policy)
            first += count
        if caches and cache.faded > MOST_FADING:
            cache.faded = 0
        for action in range(self.actions):
            total += policy[action]
        cdef double scale = (1 - explored) / total, floor = explored / self.actions
        for action in range(self.actions):
            policy[action] = scale * policy[action] + floor
        return sound and isfinite(total)

    cdef inline double charge(
        self, TableView table, Py_ssize_t row, Py_ssize_t action, double cost, const double* before,
        Cache* cache,
    ) except? -1 nogil:
        cdef double* after = &self.spare[0]
        cdef const double* advice
        cdef double least = INFINITY, found, factor = 0
        cache.faded += self.fixed_eta * cost + MOST_FADING / 256
        if self.fixed_eta < 0 or table.view.ndim > 2:
            cache.faded = INFINITY
        elif cache.faded <= MOST_FADING:
            factor = exp(-self.fixed_eta * cost)
        # Backwards, since the blocks that `mix` read last are still in the cache.
        cdef Py_ssize_t first = (self.experts - 1) // table.block * table.block, count
        while first >= 0:
            count = min(table.block, self.experts - first)
            advice = table.read(row, first, count)
            if factor:
                found = self.passes.charge_and_shrink(
                    advice, table.integers, action, cost, factor, before + first, after + first,
                    cache.weights + first, &self.spare_cached[first], count,
                )
            elif table.view.ndim == 2:
                found = self.passes.charge_choices(
                    advice, table.integers, action, cost, before + first, after + first, count
                )
            else:
                found = self.passes.charge_chances(
                    advice + action, self.actions, cost, before + first, after + first, count
                )
            least = min(least, found)
            first -= table.block
        cache.weights = &self.spare_cached[0]
        return least
