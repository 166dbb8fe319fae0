"""Keeps what was served for each row until its label comes."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.string cimport memcpy

from stochad._core.base.arrays cimport doubles
from stochad._core.base.cells cimport bits_of, category_of, is_number, is_time
from stochad._core.base.extras cimport Extras, ExtrasCursor
from stochad._core.base.random cimport scramble
from stochad._core.base.words cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND

from collections import OrderedDict

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_RECOGNISED, MOST_RECOGNISED_BYTES
from stochad._base.saved import saved_array, saved_between

cdef Py_ssize_t OVERHEAD = 400  # bytes, for a memo and its places in the store


cdef uint64_t hash_of_text(PyObject* text) noexcept nogil:
    # Python's own hash differs between processes.
    cdef const unsigned char* data = <const unsigned char*>PyUnicode_DATA(text)
    cdef uint64_t state = 0xCBF29CE484222325ULL
    cdef Py_ssize_t index
    for index in range(PyUnicode_GET_LENGTH(text) * PyUnicode_KIND(text)):
        state = (state ^ data[index]) * 0x100000001B3ULL
    return state


cdef uint64_t fingerprint(
    const double* row, Py_ssize_t width, const Extra* extras, Py_ssize_t count
) noexcept nogil:
    # Missing cells add nothing, so a row keeps its fingerprint when columns are added.
    cdef uint64_t total = 0, part
    cdef Py_ssize_t index
    cdef double cell
    for index in range(width):
        cell = row[index]
        if is_number(cell):
            total += scramble(bits_of(cell + 0.0) ^ scramble(index))  # -0.0 becomes 0.0
        elif is_time(cell) or category_of(cell):
            total += scramble(bits_of(cell) ^ scramble(index))
    for index in range(count):
        part = bits_of(extras[index].value) or hash_of_text(<PyObject*>extras[index].text)
        total += scramble(part ^ scramble(extras[index].key))
    return total or 1


def fingerprints(const double[:, ::1] table, Extras extras not None, size_t first=0):
    """One for each row from `first` on."""
    cdef ExtrasCursor cursor = ExtrasCursor()
    cdef Py_ssize_t row, width = table.shape[1]
    result = np.empty(table.shape[0] - <Py_ssize_t>first, np.uint64)
    cdef uint64_t[::1] marks = result
    cursor.extras = extras
    for row in range(first, table.shape[0]):
        cursor.row = row
        marks[row - first] = fingerprint(&table[row, 0], width, cursor.entries(), cursor.count())
    return result


def rows_of(list memos not None, Py_ssize_t width):
    """The table and the extras of rows that wait under ids."""
    cdef Memo memo
    cdef Extras extras = Extras()
    cdef Py_ssize_t row, kept
    result = np.full((len(memos), width), NAN)
    cdef double[:, ::1] table = result
    for row, memo in enumerate(memos):
        kept = min(<Py_ssize_t>memo.cells.size(), width)
        if kept:
            memcpy(&table[row, 0], memo.cells.data(), kept * sizeof(double))
        extras.put(row, memo.extras or ())
    extras.close(len(memos))
    return result, extras


@cython.final
@cython.no_gc
cdef class Twins:
    cdef list memos        # oldest first. Those that are gone stay until there are many.
    cdef Py_ssize_t first  # all before this place are gone
    cdef Py_ssize_t waiting

    # Asking for a row's forecast and then for its draw serves it once, so each kind is counted.
    cdef int64_t round
    cdef Py_ssize_t latest  # the place of that round's first memo
    cdef Py_ssize_t counts[2]

    def __cinit__(self):
        self.memos = []
        self.round = -1

    cdef void begin_round(self, int64_t rounds):
        if self.round != rounds:
            self.round = rounds
            self.latest = len(self.memos)
            self.counts[0] = self.counts[1] = 0

    cdef Py_ssize_t next_waiting(self, Py_ssize_t place):
        while place < len(self.memos) and (<Memo>self.memos[place]).is_gone:
            place += 1
        return place

    cdef int tidy(self) except -1:
        cdef Memo memo
        self.first = self.next_waiting(self.first)
        if len(self.memos) > 2 * self.waiting + 8:
            self.latest = sum([not memo.is_gone for memo in self.memos[:self.latest]])
            self.memos = [memo for memo in self.memos if not memo.is_gone]
            self.first = 0
        return 0


cdef Py_ssize_t size_of(Memo memo) noexcept:
    return OVERHEAD + sizeof(double) * (2 * memo.forecast.size() + memo.values.size())


@cython.final
cdef class Pending:
    """Past its limits, the rows that have waited longest are dropped."""

    def __init__(self, Py_ssize_t limit):
        self.limit = limit
        self.twins = {}
        self.named = OrderedDict()
        self.nameless = OrderedDict()
        self.learned = OrderedDict()

    @property
    def count(self):
        """The rows that wait under ids."""
        return len(self.named)

    @property
    def is_empty(self):
        return not self.twins

    cdef int add(self, Memo memo, bint is_drawn) except -1:
        cdef Twins twins = self.twins.get(memo.fingerprint)
        cdef Memo same
        if twins is None:
            twins = self.twins[memo.fingerprint] = Twins()
        twins.begin_round(memo.rounds)
        cdef Py_ssize_t place = twins.latest + twins.counts[is_drawn]
        twins.counts[is_drawn] += 1
        if place < len(twins.memos) and not memo.name:
            same = twins.memos[place]
            memo.serial = same.serial
            if is_drawn:
                same.choice = memo.choice
            return 0
        memo.serial = self.served
        self.served += 1
        self.owed += 1
        keep(self, twins, memo)
        return 0

    def add_all(self, list memos not None, const uint64_t[::1] marks, bint are_drawn):
        """Rows without ids, and their fingerprints."""
        cdef Memo memo
        cdef Py_ssize_t row
        if marks.shape[0] != len(memos):
            raise ValueError("the fingerprints do not fit the memos")
        for row in range(len(memos)):
            memo = <Memo?>memos[row]
            memo.fingerprint = marks[row]
            self.add(memo, are_drawn)

    def add_named(self, list memos not None, names, const double[:, ::1] table, Extras extras):
        """Rows with the hashes of their ids. A row takes the place of any that had its id."""
        cdef Memo memo
        cdef Py_ssize_t row
        marks = fingerprints(table, extras).tolist()
        for row, (memo, name, mark) in enumerate(zip(memos, names, marks, strict=True)):
            memo.fingerprint = mark
            if self.learned.get(name) == mark:
                continue  # it is being scored again, and must not be learned again
            if name in self.named:
                drop(self, self.named[name])
                self.owed = max(self.owed - 1, 0)
            memo.name = name
            memo.cells.assign(&table[row, 0], &table[row, 0] + table.shape[1])
            memo.extras = extras.of_row(row) or None
            self.add(memo, True)

    cdef Memo find(self, uint64_t mark, int64_t rounds, dict taken):
        # `taken` has, by fingerprint, the places up to which earlier rows of the batch have looked.
        cdef Twins twins = self.twins.get(mark)
        if twins is None:
            return None
        cdef Py_ssize_t count = len(twins.memos)
        cdef Py_ssize_t latest = twins.latest if twins.round == rounds else count
        cdef Py_ssize_t old, new
        old, new = taken.get(mark, (twins.first, latest))
        old = twins.next_waiting(old)
        new = twins.next_waiting(new)
        if new < count and (old >= latest or self.expects_prompt_labels()):
            taken[mark] = old, new + 1
            return twins.memos[new]
        if old < latest:
            taken[mark] = old + 1, new
            return twins.memos[old]
        return None

    cdef bint has_older(self, Memo memo) except -1:
        # Whether the row that was served just before it still waits.
        return memo.serial - 1 in self.nameless

    def match(self, marks, int64_t rounds, const unsigned char[::1] unlabelled=None):
        """For each fingerprint, the memo that its label belongs to or None. It changes nothing."""
        cdef dict taken = {}
        cdef Py_ssize_t row
        if unlabelled is not None and unlabelled.shape[0] != len(marks):
            raise ValueError("the gaps do not fit the rows")
        return [
            None if unlabelled is not None and unlabelled[row] else self.find(mark, rounds, taken)
            for row, mark in enumerate(marks)
        ]

    def by_name(self, name):
        return self.named.get(name)

    def has_learned(self, name):
        return name in self.learned

    def settle(self, memos, int64_t rounds):
        """Drop the rows of those memos that were learned. Their labels came after `rounds`."""
        cdef Memo memo, kept
        for memo in memos:
            if memo is None or not memo.is_learned:
                continue
            kept = self.kept_copy(memo)
            if kept is None:
                continue
            self.note_lateness((<Twins>self.twins[kept.fingerprint]).round != rounds)
            drop(self, kept)
            if kept.name:
                self.learned.pop(kept.name, None)
                self.learned[kept.name] = kept.fingerprint
                if len(self.learned) > self.limit:
                    self.learned.popitem(last=False)

    def kept_copy(self, Memo memo not None):
        """The memo itself or, for one that was read from a decision, that which it came from."""
        cdef Twins twins = self.twins.get(memo.fingerprint)
        cdef Py_ssize_t low = 0, middle, high
        if twins is None:
            return None
        high = len(twins.memos) - 1
        while low < high:
            middle = (low + high) // 2
            if (<Memo>twins.memos[middle]).serial < memo.serial:
                low = middle + 1
            else:
                high = middle
        cdef Memo kept = twins.memos[low]
        is_same = kept.serial == memo.serial and kept.rounds == memo.rounds
        return kept if is_same and not kept.is_gone else None

    def state(self):
        cdef Memo memo
        memos = [*self.named.values(), *self.nameless.values()]
        memos.sort(key=lambda one: one.serial)
        heads = []
        keys = []
        numbers = [np.zeros(0)]
        extras = {}
        for row, memo in enumerate(memos):
            sizes = [memo.forecast.size(), memo.values.size(), memo.cells.size()]
            sizes.append(memo.bands.size())
            twins = <Twins>self.twins[memo.fingerprint]
            counts = [twins.counts[0], twins.counts[1]]
            heads.append((memo.rounds, memo.choice, memo.serial, *sizes, *counts))
            keys.append((memo.fingerprint, memo.name))
            numbers += [doubles(memo.forecast), doubles(memo.policy)]
            numbers += [doubles(memo.values), doubles(memo.cells), doubles(memo.bands)]
            if memo.extras:
                extras[str(row)] = memo.extras
        return {
            "limit": self.limit,
            "counts": [self.served, self.owed, self.expired, self.unmatched],
            "lateness": np.array(self.lateness),
            "heads": np.array(heads, np.int64).reshape(-1, 9),
            "keys": np.array(keys, np.uint64).reshape(-1, 2),
            "numbers": np.concatenate(numbers),
            "extras": extras,
            "learned": np.array(list(self.learned.items()), np.uint64).reshape(-1, 2),
        }

    def restore(self, state):
        cdef Memo memo
        cdef Twins twins
        heads = saved_array(state, "heads", None, 9, dtype=np.int64)
        keys = saved_array(state, "keys", len(heads), 2, dtype=np.uint64).tolist()
        sizes = heads[:, [3, 3, 4, 5, 6]].ravel()
        numbers = saved_array(state, "numbers", sum(sizes.tolist()), finite=False)
        if heads[:, 2:].min(initial=0) < 0 or (np.diff(heads[:, 2]) <= 0).any():
            raise ValueError("the saved rows that wait are damaged")
        ends = np.r_[0, sizes.cumsum()].tolist()
        self.limit = whole_number("the saved limit", state["limit"], 1, 2**62)
        for row, (rounds, choice, serial, _, _, _, _, *counts) in enumerate(heads.tolist()):
            forecast, policy, values, cells, bands = [
                numbers[ends[part]:ends[part + 1]].tolist() for part in range(5 * row, 5 * row + 5)
            ]
            memo = Memo(rounds, choice, forecast, policy, values, serial, keys[row][0], bands)
            memo.name = keys[row][1]
            memo.cells = cells
            memo.extras = state["extras"].get(str(row))
            Extras().put(0, memo.extras or ())
            if memo.name in self.named:
                raise ValueError("the saved rows that wait are damaged")
            twins = self.twins.setdefault(memo.fingerprint, Twins())
            twins.begin_round(rounds)
            twins.counts = [min(count, len(heads)) for count in counts]
            keep(self, twins, memo)
        self.learned.update(saved_array(state, "learned", None, 2, dtype=np.uint64).tolist())
        self.lateness = saved_between(state, "lateness", 0, 1)
        least = int(heads[:, 2].max(initial=-1)) + 1
        self.served, self.owed, self.expired, self.unmatched = [
            whole_number("a saved count", count, 0, 2**62) for count in state["counts"]
        ]
        if self.served < least:
            raise ValueError("the saved rows that wait are damaged")


cdef int keep(Pending self, Twins twins, Memo memo) except -1:
    twins.memos.append(memo)
    twins.waiting += 1
    if memo.name:
        self.named[memo.name] = memo
        if len(self.named) > self.limit:
            self.expired += 1
            drop(self, next(iter(self.named.values())))
        return 0
    self.nameless[memo.serial] = memo
    self.nameless_bytes += size_of(memo)
    while len(self.nameless) > MOST_RECOGNISED or self.nameless_bytes > MOST_RECOGNISED_BYTES:
        drop(self, next(iter(self.nameless.values())))
    return 0


cdef int drop(Pending self, Memo memo) except -1:
    cdef Twins twins = self.twins[memo.fingerprint]
    memo.is_gone = True
    if memo.name:
        del self.named[memo.name]
    else:
        del self.nameless[memo.serial]
        self.nameless_bytes -= size_of(memo)
    twins.waiting -= 1
    if twins.waiting:
        return twins.tidy()
    del self.twins[memo.fingerprint]
    return 0
