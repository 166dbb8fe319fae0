"""Weights for the rows of another policy's log, and fingerprints of the rows that were learned."""

cimport cython
from libc.math cimport fabs, log2, pow
from libcpp.algorithm cimport find

from stochad._core.base.arrays cimport doubles
from stochad._core.base.cells cimport bits_of
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices

cdef double HEAVIEST = 20
cdef double MEMORY = 200        # rounds, of the mean probabilities and of the mismatch
cdef double OWN_MISMATCH = 0.1  # up to here a log passes for the learner's own,
cdef double FULL_MISMATCH = 0.25  # and from here its rows get their full weights


@cython.final
cdef class LogWeights:
    """A logger may have known more than the rows do, and shown an action where it would do well.

    Weights in proportion to 1 / probability undo that. They also add noise, so they are left out
    while the probabilities are about those that the learner, which knows only the rows, would give.
    """

    def __init__(self, size_t count):
        self.usual.resize(count)

    cdef void compare(self, double own, double logged) noexcept nogil:
        self.comparisons = min(self.comparisons + 1, MEMORY)
        self.mismatch += (fabs(own - logged) / max(own, logged) - self.mismatch) / self.comparisons

    cdef double weigh(self, Py_ssize_t slot, double logged) noexcept nogil:
        if self.usual[slot] == 0:
            self.usual[slot] = logged
        # Soon up to a larger probability, so that one unlikely first row is forgotten.
        self.usual[slot] += (logged - self.usual[slot]) / MEMORY
        self.usual[slot] = max(self.usual[slot], logged / 4)
        if self.mismatch <= OWN_MISMATCH:
            return 1
        cdef double foreign = (self.mismatch - OWN_MISMATCH) / (FULL_MISMATCH - OWN_MISMATCH)
        return pow(min(self.usual[slot] / logged, HEAVIEST), min(foreign, 1.0))

    def state(self):
        usual = doubles(self.usual)
        used = np.flatnonzero(usual)
        return {
            "slots": used.astype(np.int32),
            "usual": usual[used],
            "mismatch": np.array(self.mismatch),
            "comparisons": np.array(self.comparisons),
        }

    def restore(self, state):
        """None is no row at all."""
        if state is None:
            return
        used = saved_indices(state, "slots", 0, self.usual.size(), None)
        for slot, usual in zip(used, saved_between(state, "usual", 0, 1, len(used))):
            self.usual[slot] = usual
        self.mismatch = saved_between(state, "mismatch", 0, 1)
        self.comparisons = saved_between(state, "comparisons", 0, MEMORY)


cdef size_t MOST_KEPT = 1024
cdef int64_t SHORTEST = 16
cdef double ENOUGH_BITS = 48
cdef double CONTEXT_BITS = 2  # for each context that is new to a stretch
cdef uint64_t BASE = 0x9E3779B97F4A7C15  # of the rolling hash


cdef inline uint64_t mark_of(
    uint64_t context, uint64_t action, double chance, bint is_new_outcome
) noexcept nogil:
    # A bandit learns losses and is evaluated on rewards, so only changes of the outcome count.
    # A probability may have lost its last digits in a file.
    cdef uint64_t logged = bits_of(<float>chance) + is_new_outcome
    return scramble(scramble(scramble(context) ^ action) ^ logged)


@cython.final
cdef class Stretches:
    """Hashes of some runs of consecutive rows, spread evenly over all that were learned.

    A run goes on until a fresh log could hardly repeat it. Its length is a power of two, so that a
    few passes over a log find them all.
    """

    def __cinit__(self):
        self.spacing = 1

    cdef int add(
        self, uint64_t context, uint64_t action, double chance, double outcome
    ) except -1 nogil:
        cdef bint is_new_outcome = outcome != self.outcome and self.open.length > 0
        self.outcome = outcome
        self.rounds += 1
        if self.rounds <= self.open.start:
            return 0
        self.open.mark = self.open.mark * BASE + mark_of(context, action, chance, is_new_outcome)
        self.open.length += 1
        self.bits -= log2(chance)
        if self.bits < ENOUGH_BITS:
            if find(self.contexts.begin(), self.contexts.end(), context) == self.contexts.end():
                self.contexts.push_back(context)
                self.bits += CONTEXT_BITS
        cdef int64_t length = self.open.length
        if self.bits < ENOUGH_BITS or length < SHORTEST or length & (length - 1):
            return 0
        if self.kept.size() == MOST_KEPT:
            thin(self)
        self.kept.push_back(self.open)
        self.open = Stretch(mark=0, start=self.open.start + max(length, self.spacing), length=0)
        self.bits = 0
        self.contexts.clear()
        return 0

    def learned(
        self, const uint64_t[::1] contexts, const uint64_t[::1] actions, const double[::1] chances,
        const double[::1] outcomes,
    ):
        """For each row of a log, whether it lies in a stretch that was learned."""
        cdef Py_ssize_t rows = contexts.shape[0]
        if not rows == actions.shape[0] == chances.shape[0] == outcomes.shape[0]:
            raise ValueError("the columns of the log differ in length")
        cdef Stretch stretch
        by_length = {}
        for number in range(self.kept.size()):
            stretch = self.kept[number]
            by_length.setdefault(stretch.length, {}).setdefault(stretch.mark, []).append(number)
        # The first and last stretch found, for each offset between the log's rows and the rounds.
        found = {}
        for length, numbers in by_length.items():
            marks = window_marks(contexts, actions, chances, outcomes, length)
            for row in np.flatnonzero(np.isin(marks, np.array(list(numbers), np.uint64))).tolist():
                for number in numbers[marks.item(row)]:
                    offset = row - self.kept[number].start
                    first, last = found.get(offset, (number, number))
                    found[offset] = min(first, number), max(last, number)
        is_learned = np.zeros(rows, bool)
        for offset, (first, last) in found.items():
            # The log may begin or end inside the next stretch, so that goes too.
            start = self.kept[first - 1].start if first else 0
            stop = self.rounds
            if last + 1 < self.kept.size():
                stop = self.kept[last + 1].start + self.kept[last + 1].length
            is_learned[max(offset + start, 0):offset + stop] = True
        return is_learned

    def state(self):
        cdef Stretch stretch
        stretches = [(stretch.mark, stretch.start, stretch.length) for stretch in self.kept]
        stretches.append((self.open.mark, self.open.start, self.open.length))
        return {
            # By their bits, since a checkpoint's arrays hold no long integers.
            "stretches": np.array(stretches, np.uint64).view(np.int32),
            "contexts": np.array(self.contexts, np.uint64).view(np.int32),
            "bits": np.array(self.bits),
            "outcome": np.array(self.outcome),
            "rounds": self.rounds,
            "spacing": self.spacing,
        }

    def frozen_state(self):
        """Without the open stretch, which may be as short as one row."""
        state = self.state()
        stretches = state["stretches"]
        stretches[len(stretches) - 1] = 0
        return state | {"contexts": state["contexts"][:0], "outcome": np.array(0.0)}

    def restore(self, state):
        """None is no row at all."""
        if state is None:
            return
        stretches = saved_array(state, "stretches", None, 6, dtype=np.int32).view(np.uint64)
        if not 0 < len(stretches) <= MOST_KEPT + 1 or stretches[:, 1:].max() > 2**60:
            raise ValueError("the saved fingerprints of rows are not valid")
        for mark, start, length in stretches.tolist():
            self.kept.push_back(Stretch(mark, start, length))
        self.open = self.kept.back()
        self.kept.pop_back()
        self.contexts = saved_array(state, "contexts", None, dtype=np.int32).view(np.uint64)
        self.bits = saved_between(state, "bits", 0, 1e300)
        self.outcome = saved_array(state, "outcome")
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**60)
        self.spacing = whole_number("the saved spacing", state["spacing"], 1, 2**60)


cdef int thin(Stretches self) except -1 nogil:
    cdef size_t number
    for number in range(MOST_KEPT // 2):
        self.kept[number] = self.kept[2 * number]
    self.kept.resize(MOST_KEPT // 2)
    self.spacing = self.open.start // <int64_t>self.kept.size()
    return 0


cdef object window_marks(
    const uint64_t[::1] contexts, const uint64_t[::1] actions, const double[::1] chances,
    const double[::1] outcomes, Py_ssize_t length,
):
    # For each row, the mark of the stretch of this length that starts there.
    cdef Py_ssize_t row, first, rows = contexts.shape[0]
    result = np.empty(max(rows - length + 1, 0), np.uint64)
    if not 0 < length <= rows:
        return result[:0]
    cdef uint64_t[::1] marks = result
    cdef vector[uint64_t] later = vector[uint64_t](rows)  # a row's mark, unless it is the first
    cdef uint64_t head, tail = 0, power = 1
    for row in range(1, rows):
        later[row] = mark_of(
            contexts[row], actions[row], chances[row], outcomes[row] != outcomes[row - 1]
        )
    for row in range(1, length):
        tail = tail * BASE + later[row]
        power *= BASE
    for first in range(rows - length + 1):
        head = mark_of(contexts[first], actions[first], chances[first], False)
        marks[first] = power * head + tail
        if first + length < rows:
            tail = tail * BASE + later[first + length] - power * later[first + 1]
    return result
