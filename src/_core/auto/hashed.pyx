"""A linear model on hashed features, learned by a Kalman filter with a variance for each weight."""

from libc.math cimport fabs

from stochad._core.auto.kalman cimport softmax
from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.prefetch cimport prefetch

import numpy as np

from stochad._base.blur import LEAST_SHARED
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
