"""Linear models on hashed features: an additive one on the columns, and one on words and keys."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport fabs, floor, log1p, sqrt
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

from stochad._core.auto.kalman cimport softmax
from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.arrays cimport as_array, doubles, load_doubles
from stochad._core.base.cells cimport bits_of, is_number
from stochad._core.base.prefetch cimport prefetch
from stochad._core.base.random cimport scramble
from stochad._core.base.extras cimport Extra
from stochad._core.base.words cimport (
    Py_UNICODE_TOLOWER, PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND, PyUnicode_READ, Word,
    next_word,
)

import numpy as np

from stochad._base.blur import LEAST_SHARED, grain, rounded
from stochad._base.limits import MAX_CLASSES
from stochad._base.saved import saved_array, saved_between, saved_indices

WEIGHT = np.dtype([("mean", "f8"), ("settled", "f4"), ("count", "f4")])
cdef double NEGLIGIBLE = 2e-3  # a class whose forecast is off by less is not updated


cdef class HashedModel:
    """`size` is rounded down to a power of two."""

    def __init__(self, outputs, size, double drift, params):
        self.params = as_struct(params)
        self.mask = 2 ** (max(size, 1024).bit_length() - 1) - 1
        self.drift = drift
        self.grow(0, outputs)

    cdef int find_features(self, const double* x) except -1 nogil:
        return 0

    cdef int observe(self, const double* x) except -1 nogil:
        return 0

    cdef int add(self, uint64_t key, double value) except -1 nogil:
        cdef uint32_t place = ((key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL >> 32) & self.mask
        self.features.push_back(Feature(place, <float>value))
        if self.weights != NULL:
            prefetch(self.weights + place)
        return 0

    cdef int allocate(self) except -1 nogil:
        if self.weights == NULL:
            with gil:
                self.table = np.zeros(self.mask + MAX_CLASSES, WEIGHT)
                self.weights = <Weight*><size_t>self.table.ctypes.data
        return 0

    cdef int predict(self, const double* x) except -1 nogil:
        self.features.clear()
        self.find_features(x)
        self.score()
        return 0

    cdef void score(self) noexcept nogil:
        cdef Py_ssize_t index, output, count = self.features.size() if self.weights else 0
        cdef const Feature* features = self.features.data()
        cdef double* scores = self.scores.data()
        cdef const Weight* weights
        cdef double total
        if self.outputs <= 4:  # a sum at a time stays in a register
            for output in range(self.outputs):
                total = 0
                for index in range(count):
                    weights = self.weights + features[index].place
                    total += features[index].value * weights[output].mean
                scores[output] = total
            return
        for output in range(self.outputs):
            scores[output] = 0
        for index in range(count):
            weights = self.weights + features[index].place
            for output in range(self.outputs):
                scores[output] += features[index].value * weights[output].mean

    cdef void step(self, Py_ssize_t output, double slope, double curvature) noexcept nogil:
        cdef Py_ssize_t index, count = self.features.size()
        cdef const Feature* features = self.features.data()
        cdef Weight* weights = self.weights + output
        cdef Weight* weight
        cdef float gain, value, variance = 0, drift = self.drift
        for index in range(count):
            value = features[index].value
            variance += value * value * (1 - weights[features[index].place].settled)
        cdef double step = slope / (1 + curvature * variance)
        cdef float shrink = curvature / (1 + curvature * variance)
        for index in range(count):
            weight = weights + features[index].place
            gain = features[index].value * (1 - weight.settled)
            weight.mean += step * gain
            weight.settled = min(max(weight.settled + shrink * gain * gain - drift, 0), 1)

    cdef int learn_classes(
        self, const double* x, const double* target, double weight
    ) except -1 nogil:
        cdef Py_ssize_t label
        cdef double miss, chance, both = 2 if self.outputs == 2 else 1
        if not self.features.empty():
            self.allocate()
            softmax(self.scores.data(), self.outputs)
            # Of two classes only the difference counts, so one takes the steps of both.
            for label in range(1 if self.outputs == 2 else 0, self.outputs):
                chance = self.scores[label]
                miss = target[label] - chance
                if fabs(miss) > NEGLIGIBLE:
                    # The curvature vanishes where the model is very wrong; a full step overshoots.
                    chance = max(chance * (1 - chance), fabs(miss) / 4)
                    self.step(label, both * weight * miss, weight * chance)
        return self.observe(x)

    cdef int learn_error(self, const double* x, double error, double weight) except -1 nogil:
        if not self.features.empty():
            self.allocate()
            self.step(0, weight * min(max(error, -1e290), 1e290), weight)
        return self.observe(x)

    def grow(self, width, Py_ssize_t outputs):
        if not 0 < outputs <= MAX_CLASSES:
            raise ValueError("there are too many or too few outputs")
        self.outputs = outputs
        self.scores.resize(outputs)

    def state(self):
        table = np.zeros(0, WEIGHT) if self.table is None else self.table
        halves = table.view(np.uint64)
        places = np.flatnonzero(halves[::2] | halves[1::2]).astype(np.int32)
        used = table[places]
        return {"places": places} | {name: used[name].copy() for name in WEIGHT.names}

    cdef void count_rows(self) noexcept nogil:
        cdef Feature feature
        if self.weights != NULL:
            for feature in self.features:
                self.weights[feature.place].count += 1

    def common_places(self):
        """For each place, whether a feature that starts there was in enough rows to be shipped."""
        return self.table["count"] >= LEAST_SHARED

    def frozen_state(self):
        """Without the weights of rare features."""
        state = HashedModel.state(self)
        if self.table is not None:
            starts = np.r_[0, np.cumsum(self.common_places())]
            places = state["places"]
            is_kept = starts[places + 1] > starts[np.maximum(places + 1 - self.outputs, 0)]
            state = {name: values[is_kept] for name, values in state.items()}
        # Half of a mean's digits are noise, and without them it compresses.
        coarse = (state["mean"].view(np.uint64) >> np.uint64(40) << np.uint64(40)).view(np.float64)
        return self.state() | state | {"mean": coarse, "settled": np.zeros_like(state["settled"])}

    def restore(self, state):
        places = saved_indices(state, "places", 0, self.mask + MAX_CLASSES, None)
        if len(places):
            self.allocate()
            self.table["mean"][places] = saved_between(state, "mean", -1e300, 1e300, len(places))
            for name, most in (("settled", 1), ("count", 1e30)):
                values = saved_array(state, name, len(places), dtype=np.float32)
                self.table[name][places] = values.clip(0, most)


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
        cdef float value, smoothing = self.params.count_smoothing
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
                    sums[label] += value * rough_log(weights[label].count * scales[label] + smoothing)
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
