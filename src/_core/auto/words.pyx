"""A linear model on the words of texts, and on keys that have no column."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport fabs, log1p, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stochad._core.auto.hashed cimport Feature, Weight
from stochad._core.base.arrays cimport as_array
from stochad._core.base.extras cimport Extra
from stochad._core.base.prefetch cimport prefetch
from stochad._core.base.random cimport scramble
from stochad._core.base.words cimport (
    PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND, PyUnicode_READ, Py_UNICODE_TOLOWER, Word,
    next_word,
)

import numpy as np

from stochad._base.blur import LEAST_SHARED
from stochad._base.saved import saved_array, saved_between, saved_indices


cdef enum:
    NAMES = 1024
    LETTERS = 14

cdef float SHARED_ROWS = LEAST_SHARED


cdef inline float rough_log(float value) noexcept nogil:
    # Straight between powers of two. It only shapes features, and needs no library call.
    cdef int32_t bits = 0
    memcpy(&bits, &value, sizeof(float))
    return (bits - 0x3F800000) * <float>(0.693147 / 8388608)


cdef inline int add_spelled(
    WordModel self, uint64_t key, double value, PyObject* text, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    HashedModel.add(self, key, value)
    self.spellings.push_back(Spelling(text, <int32_t>start, <int32_t>stop))
    if not self.tallies.empty():
        prefetch(&self.tallies[self.features.back().place >> 2])
    return 0


cdef int add_words(WordModel self, const Extra* entry) except -1 nogil:
    # All columns share a word's weight, and each has its own difference from it.
    cdef PyObject* text = entry.text
    cdef uint64_t column = scramble(entry.key + 1)
    cdef Word word, last
    cdef Py_ssize_t count = 0
    word.stop = 0
    while count < entry.most_words and next_word(text, &word):
        add_spelled(self, word.key, 1, text, word.start, word.stop)
        if entry.own_words:
            add_spelled(self, column ^ word.key, self.params.own_word_value, text, 0, 0)
        if word.stem:
            add_spelled(self, ~word.stem, self.params.stem_value, text, 0, 0)
        if count:
            add_spelled(
                self, scramble(last.key) + word.key, self.params.pair_value, text, last.start,
                word.stop,
            )
        last = word
        count += 1
    return 0


cdef void keep_name(WordModel self, Py_ssize_t index) noexcept nogil:
    # A feature takes the slot of a weaker one.
    cdef uint32_t place = self.features[index].place
    cdef Spelling spelling = self.spellings[index]
    cdef PyObject* text = <PyObject*>spelling.text
    cdef Name* name = &self.names[place % NAMES]
    cdef Py_ssize_t letter
    cdef float strength = 0
    for letter in range(self.outputs):
        strength = max(strength, <float>min(fabs(self.weights[place + letter].mean), 1e30))
    if spelling.stop == 0 or (name.place != place and strength <= name.strength):
        return
    # Rare words must not be spelled out. They can share a tally, but seldom a place as well.
    cdef bint is_common = name.place == place and self.tallies[place >> 2].rows >= SHARED_ROWS
    name.place = place
    name.strength = strength
    for letter in range(LETTERS):
        name.letters[letter] = 0
        if is_common and spelling.start + letter < spelling.stop:
            name.letters[letter] = Py_UNICODE_TOLOWER(
                PyUnicode_READ(PyUnicode_KIND(text), PyUnicode_DATA(text), spelling.start + letter)
            )


@cython.final
cdef class WordModel(HashedModel):
    """Words, their stems and pairs, tokens and keys, weighted by inverse document frequency."""

    def __init__(self, ExtrasCursor cursor not None, outputs, size, double prior, params):
        super().__init__(outputs, size, params["word_drift"], params)
        self.cursor = cursor
        self.prior = prior

    cdef int find_features(self, const double* x) except -1 nogil:
        cdef Py_ssize_t index, kept = 0
        cdef const Extra* entry = self.cursor.entries()
        cdef Tally* tally
        cdef Feature feature
        cdef double value
        cdef float length = 0, everywhere = rough_log(self.rows + 2)
        if entry == NULL:
            return 0
        self.spellings.clear()
        for index in range(self.cursor.count()):
            value = entry[index].value
            if value == 0:
                add_words(self, entry + index)
            else:
                value = (1 if value > 0 else -1) * log1p(fabs(value)) / log1p(1)
                add_spelled(
                    self, entry[index].key, value, entry[index].text, 0,
                    min(PyUnicode_GET_LENGTH(entry[index].text), <Py_ssize_t>LETTERS),
                )
        if self.tallies.empty():
            self.tallies.resize((self.mask >> 2) + 1, Tally(0, 0))
        self.calls += 1
        for index in range(<Py_ssize_t>self.features.size()):
            feature = self.features[index]
            tally = &self.tallies[feature.place >> 2]
            if tally.mark != self.calls:  # a word counts once a row
                tally.mark = self.calls
                feature.value *= 1 + everywhere - rough_log(tally.rows + 1)
                length += feature.value * feature.value
                self.features[kept] = feature
                self.spellings[kept] = self.spellings[index]
                kept += 1
        self.features.resize(kept)
        length = sqrt(self.prior / max(length, <float>1e-30))
        for index in range(kept):
            self.features[index].value *= length
        return 0

    cdef int observe(self, const double* x) except -1 nogil:
        cdef Py_ssize_t index, count = self.features.size()
        if count == 0:
            return 0
        self.rows += 1
        for index in range(count):
            self.tallies[self.features[index].place >> 2].rows += 1
        # Looking at a few features a row finds the common ones soon enough.
        self.names.resize(NAMES)
        for index in range(min(count, 4)):
            keep_name(self, scramble(<uint64_t>self.rows * 4 + index) % count)
        return 0

    cdef void weigh_counts(self, const double* shares, double* evidence) noexcept nogil:
        cdef Py_ssize_t index, label, outputs = self.outputs
        cdef const Weight* weights
        cdef float value, count, smoothing = self.params.count_smoothing
        cdef float* sums = self.sums.data()
        cdef float* scales = sums + outputs
        cdef double unit = 1 / sqrt(self.prior)
        for label in range(outputs):
            sums[label] = 0
            scales[label] = unit / shares[label]
        if self.weights != NULL:
            for index in range(<Py_ssize_t>self.features.size()):
                weights = self.weights + self.features[index].place
                value = fabs(self.features[index].value)
                for label in range(outputs):
                    count = weights[label].count * scales[label] + smoothing
                    sums[label] += value * rough_log(count)
        for label in range(outputs):
            evidence[label] = unit * sums[label]

    cdef void count(self, Py_ssize_t label, double weight) noexcept nogil:
        cdef Feature feature
        for feature in self.features:
            self.weights[feature.place + label].count += weight * fabs(feature.value)

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.sums.resize(2 * outputs)

    def describe(self):
        """The words with the largest weights, or "" if it has learned none."""
        if self.table is None or self.names.empty():
            return ""
        names = self.saved_names()
        means = self.table["mean"][names[:, :1] + np.arange(self.outputs)]
        strengths = np.abs(means).max(axis=1) * (names[:, 2] > 0)
        best = [index for index in np.argsort(-strengths, kind="stable")[:6] if strengths[index]]
        spelled = ["".join(map(chr, names[index, 2:])).rstrip("\0") for index in best]
        if not spelled:
            return "words and keys"
        return "words and keys, relying on " + ", ".join(map(repr, spelled))

    def saved_names(self):
        names = as_array(self.names.data(), self.names.size() * sizeof(Name), "int32")
        return names.reshape(-1, LETTERS + 2)

    def state(self):
        tallies = as_array(self.tallies.data(), self.tallies.size() * sizeof(Tally), "float32")[::2]
        used = np.flatnonzero(tallies).astype(np.int32)
        return super().state() | {
            "rows": np.array(self.rows),
            "tally_places": used,
            "tallies": tallies[used],
            "names": self.saved_names(),
        }

    def common_places(self):
        tallies = as_array(self.tallies.data(), self.tallies.size() * sizeof(Tally), "float32")[::2]
        is_common = np.zeros(len(self.table), bool)
        is_common[:4 * len(tallies)] = np.repeat(tallies >= LEAST_SHARED, 4)[:len(is_common)]
        return is_common

    def frozen_state(self):
        state = super().frozen_state()
        is_common = state["tallies"] >= LEAST_SHARED
        tallies = {name: state[name][is_common] for name in ("tally_places", "tallies")}
        return state | tallies | {"names": state["names"][:0]}

    def restore(self, state):
        super().restore(state)
        self.rows = saved_between(state, "rows", 0, 2**62)
        used = saved_indices(state, "tally_places", 0, (self.mask >> 2) + 1, None)
        cdef const int32_t[::1] places = used
        cdef const float[::1] rows = saved_array(state, "tallies", len(used), dtype=np.float32)
        self.tallies.resize((self.mask >> 2) + 1 if len(used) else 0, Tally(0, 0))
        for index in range(places.shape[0]):
            self.tallies[places[index]].rows = max(rows[index], 0)
        names = saved_indices(state, "names", 0, 2**31, None, LETTERS + 2)
        if len(names) not in (0, NAMES) or (names[:, 0] > self.mask).any():
            raise ValueError("the saved names do not fit the learner")
        names[:, 2:] %= 0x110000
        if len(used):
            for index in range(len(names)):
                if self.tallies[names[index, 0] >> 2].rows < SHARED_ROWS:
                    names[index, 2:] = 0
        self.names.resize(len(names))
        if len(names):
            memcpy(self.names.data(), <void*><size_t>names.ctypes.data, NAMES * sizeof(Name))
