"""A linear model on raw cells, learned by a Kalman filter."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport nth_element

from stochad._core.auto.kalman cimport absorb, add_scaled, dot, project
from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.arrays cimport doubles, integers, load_doubles, load_integers
from stochad._core.base.cells cimport category_of, is_missing, is_number
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED, rounded, shortened
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices

cdef enum:
    BLOCK = 32   # weights are correlated only within a block, so a round is linear in the width
    SAMPLE = 64
    SLOTS = 16384

# A column's habit. Only a break from it has a weight, so sparse rows have few active slots.
cdef enum:
    UNSEEN
    FILLED
    EMPTY


cdef void measure(const double* cells, double* centre, double* scale) noexcept nogil:
    # A mean and a deviation that outliers cannot move. Cells are halved, so nothing overflows.
    cdef double values[SAMPLE]
    cdef double distances[SAMPLE]
    cdef Py_ssize_t index, count = 0
    cdef double median, reach, shift = 0
    for index in range(SAMPLE):
        values[count] = cells[index] / 2
        count += is_number(cells[index])
    scale[0] = 0
    if count < 2:
        return
    nth_element(values, values + count // 2, values + count)
    median = values[count // 2]
    for index in range(count):
        distances[index] = fabs(values[index] - median)
    nth_element(distances, distances + count * 7 // 8, distances + count)
    reach = distances[count * 7 // 8]
    for index in range(count):
        shift += min(max(values[index] - median, -reach), reach) / count
    centre[0] = median + shift
    scale[0] = reach / 1.5  # 7/8 of a normal lies within 1.5 deviations


cdef void carry_over(
    LinearModel self, Py_ssize_t entry, double shift, double stretch
) noexcept nogil:
    # Large weights that cancel must follow a new frame exactly.
    cdef Py_ssize_t other, start = entry // BLOCK * BLOCK
    for other in range(self.outputs):
        self.weights[other, 0] += shift * self.weights[other, entry]
        self.weights[other, entry] *= stretch
    for other in range(start, min(start + BLOCK, self.width + 1)):
        if start == 0:
            self.covariance[other, 0] += shift * self.covariance[other, entry]
        self.covariance[other, entry - start] *= stretch
    for other in range(min(<Py_ssize_t>BLOCK, self.width + 1 - start)):
        if start == 0:
            self.covariance[0, other] += shift * self.covariance[entry, other]
        self.covariance[entry, other] *= stretch


cdef void widen(LinearModel self, Py_ssize_t start) noexcept nogil:
    # Where a column nearly repeats earlier ones of its block, the difference needs large weights.
    # Gram-Schmidt on the sample finds it, and it gets the prior of a column of its own.
    cdef double residuals[BLOCK][SAMPLE]
    cdef double recipes[BLOCK][BLOCK]  # each residual as a sum of the block's inputs
    cdef Py_ssize_t entry, row, other, column, changes
    cdef Py_ssize_t size = min(<Py_ssize_t>BLOCK, self.width + 1 - start)
    cdef double length, share, whole
    for entry in range(size):
        column = start + entry - 1
        for row in range(SAMPLE):
            share = 1 if column < 0 else 0
            if column >= 0 and self.scales[column] > 0 and is_number(self.sample[column, row]):
                share = (self.sample[column, row] / 2 - self.centres[column]) / self.scales[column]
            residuals[entry][row] = min(max(share, -self.params.clip), self.params.clip)
        for other in range(size):
            recipes[entry][other] = other == entry
        whole = dot(residuals[entry], residuals[entry], SAMPLE) / SAMPLE
        for other in range(entry):
            share = dot(residuals[entry], residuals[other], SAMPLE) / SAMPLE
            add_scaled(residuals[entry], -share, residuals[other], SAMPLE)
            add_scaled(recipes[entry], -share, recipes[other], size)
        length = sqrt(dot(residuals[entry], residuals[entry], SAMPLE) / SAMPLE)
        share = 1 / length if length > 1e-6 else 0  # less is an exact copy, with rounding
        for row in range(SAMPLE):
            residuals[entry][row] *= share
        for other in range(size):
            recipes[entry][other] *= share
        changes = 0  # a column with few values may match others in the sample by chance
        if column >= 0:
            for row in range(1, SAMPLE):
                changes += self.sample[column, row] > self.sample[column, row - 1]
                changes += self.sample[column, row] < self.sample[column, row - 1]
        if changes < 0.9 * SAMPLE or self.widened[column] == 2:
            continue
        if share and length < self.params.thin_direction * sqrt(whole):
            for other in range(size):
                add_scaled(
                    &self.covariance[start + other, 0], self.prior * recipes[entry][other],
                    recipes[entry], size,
                )
                if start + other and fabs(recipes[entry][other]) > 3:
                    self.widened[start + other - 1] = max(self.widened[start + other - 1], 1)
            self.widened[column] = 2


cdef bint is_rising(LinearModel self, Py_ssize_t column) noexcept nogil:
    # A count of days leaves frame after frame, and its meaning stays the same.
    cdef Py_ssize_t place, falls = 0
    for place in range(1, SAMPLE):
        falls += not self.sample[column, place] > self.sample[column, place - 1]
    return falls <= 2  # the sample is a ring


cdef void reframe(LinearModel self, Py_ssize_t column) noexcept nogil:
    # If a column has left its frame, give it a new one, keep its effect and relearn its weight.
    cdef double centre = 0, scale = 0, old = self.scales[column], shift, stretch
    cdef Py_ssize_t output, other, entry = column + 1, start = entry // BLOCK * BLOCK
    cdef Py_ssize_t filled = 0, sampled = min(self.rounds, <int64_t>SAMPLE)
    for other in range(sampled):
        filled += not is_missing(self.sample[column, other])
    if 4 * filled > 3 * sampled or 4 * filled < sampled:
        self.habits[column] = FILLED if 2 * filled > sampled else EMPTY
    measure(&self.sample[column, 0], &centre, &scale)
    if scale == 0 or old == 0:
        return
    cdef double limit = self.params.reframe_stretch, clip = self.params.clip
    shift = (centre - self.centres[column]) / old
    stretch = scale / old
    if fabs(shift) < self.params.reframe_shift and 1 / limit < stretch < limit:
        return
    self.centres[column] = centre
    self.scales[column] = scale
    if self.widened[column] or is_rising(self, column):
        carry_over(self, entry, shift, stretch)
        return
    for output in range(self.outputs):
        self.weights[output, 0] += min(max(shift, -clip), clip) * self.weights[output, entry]
        self.weights[output, entry] *= min(stretch, 1.0)
    for other in range(start, min(start + BLOCK, self.width + 1)):
        self.covariance[entry, other - start] = self.covariance[other, entry - start] = 0
    self.covariance[entry, entry - start] = self.prior
    self.covariance[0, 0] += self.prior


cdef void observe(LinearModel self, const double* x) noexcept nogil:
    cdef Py_ssize_t column, place
    cdef int64_t rounds = self.rounds, period = self.params.sample_period
    for column in range(self.width):
        if self.habits[column] == UNSEEN:
            self.habits[column] = EMPTY if rounds or is_missing(x[column]) else FILLED
        if self.scales[column] == 0 and is_number(x[column]):
            if is_number(self.centres[column]):
                self.scales[column] = fabs(x[column] / 2 - self.centres[column])
            else:
                self.centres[column] = x[column] / 2
    if rounds < SAMPLE or rounds % period == 0:
        place = (rounds if rounds < SAMPLE else rounds // period) % SAMPLE
        for column in range(self.width):
            self.sample[column, place] = x[column]
    self.rounds = rounds = rounds + 1
    if rounds >= 4 and (rounds & (rounds - 1) == 0 or rounds % self.params.reframe_period == 0):
        for column in range(self.width):
            reframe(self, column)
    if rounds >= SAMPLE and rounds & (rounds - 1) == 0:
        for place in range(self.width // BLOCK + 1):
            widen(self, place * BLOCK)


@cython.final
cdef class LinearModel:
    """One score for each output. The owner turns scores into a forecast, and errors into steps."""

    def __init__(self, width, outputs, double prior, params):
        self.params = as_struct(params)
        self.prior = prior
        self.weights = np.zeros((0, 1))
        self.covariance = prior * np.eye(1, BLOCK)
        self.centres, self.scales = np.zeros((2, 0))
        self.sample = np.zeros((0, SAMPLE))
        self.grow(width, outputs)

    cdef void predict(self, const double* x, double* scores) noexcept nogil:
        cdef Py_ssize_t column, output, index, habit, size = self.width + 1
        cdef double value
        cdef uint64_t key
        cdef bint unusual, hashed = not self.slot_variances.empty()
        self.active = 0
        for column in range(self.width):
            value = 0
            habit = self.habits[column]
            if is_number(x[column]):
                key = 1
                unusual = habit == EMPTY
                if self.scales[column] > 0:
                    value = (x[column] / 2 - self.centres[column]) / self.scales[column]
            else:
                key = category_of(x[column])
                unusual = habit == FILLED or (habit == EMPTY and key != 0)
            if unusual:
                self.slots[self.active] = scramble(scramble(column) ^ key) % SLOTS
                self.active += 1
            self.inputs[column + 1] = min(max(value, -self.params.clip), self.params.clip)
        self.variance = 0
        for index in range((size + BLOCK - 1) // BLOCK):
            self.variance += project(
                &self.covariance[index * BLOCK, 0], BLOCK, &self.inputs[index * BLOCK],
                min(<Py_ssize_t>BLOCK, size - index * BLOCK), &self.gain[index * BLOCK],
            )
        for output in range(self.outputs):
            scores[output] = dot(&self.weights[output, 0], &self.inputs[0], size)
            if hashed:
                for index in range(self.active):
                    scores[output] += self.slot_weights[output * SLOTS + self.slots[index]]
        for index in range(self.active):
            self.variance += (
                self.slot_variances[self.slots[index]] if hashed else self.params.slot_prior
            )

    cdef int learn(
        self, const double* x, const double* steps, double precision, double drift
    ) except -1 nogil:
        cdef Py_ssize_t output, index, slot, size = self.width + 1
        cdef double variance, shrink = precision / (1 + precision * self.variance)
        if self.active and self.slot_variances.empty():
            self.slot_weights.resize(self.outputs * SLOTS)
            self.slot_variances.resize(SLOTS, self.params.slot_prior)
        for output in range(self.outputs):
            add_scaled(&self.weights[output, 0], steps[output], &self.gain[0], size)
        for index in range((size + BLOCK - 1) // BLOCK):
            absorb(
                &self.covariance[index * BLOCK, 0], BLOCK, &self.gain[index * BLOCK],
                min(<Py_ssize_t>BLOCK, size - index * BLOCK), sqrt(shrink), drift, self.prior,
            )
        for index in range(self.active):
            slot = self.slots[index]
            variance = self.slot_variances[slot]
            for output in range(self.outputs):
                self.slot_weights[output * SLOTS + slot] += steps[output] * variance
            self.slot_variances[slot] = min(
                variance * max(0.0, 1 - shrink * variance) + drift, self.params.slot_prior
            )
        observe(self, x)
        return 0

    cdef void forget(self) noexcept nogil:
        cdef Py_ssize_t entry
        self.weights[:, :] = 0
        self.covariance[:, :] = 0
        for entry in range(self.width + 1):
            self.covariance[entry, entry % BLOCK] = self.prior
        self.widened.assign(<size_t>self.width, 0)
        self.slot_weights.clear()
        self.slot_variances.clear()

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        added = width - self.width
        weights = np.zeros((outputs, width + 1))
        weights[:self.outputs, :self.width + 1] = self.weights
        self.weights = weights
        fresh = self.prior * np.eye(BLOCK)[np.arange(self.width + 1, width + 1) % BLOCK]
        self.covariance = np.vstack([self.covariance, fresh])
        self.centres = np.append(self.centres, np.full(added, np.nan))
        self.scales = np.append(self.scales, np.zeros(added))
        self.sample = np.vstack([self.sample, np.full((added, SAMPLE), np.nan)])
        self.inputs, self.gain = np.ones((2, width + 1))
        self.slots.resize(width)
        self.habits.resize(width, UNSEEN)
        self.widened.resize(width)
        self.slot_weights.resize(outputs * self.slot_variances.size())
        self.width = width
        self.outputs = outputs

    def describe(self, columns):
        """The numeric columns with the largest weights, in words."""
        sizes = np.abs(self.weights)[:, 1:].max(axis=0)
        order = [c for c in np.argsort(-sizes, kind="stable")[:3] if sizes[c] > sizes.max() / 10]
        names = [str(columns[c]) for c in order]
        if self.slot_variances.size():
            names.append("categories or gaps")
        return "relying on " + ", ".join(names) if names else "no column stands out"

    def state(self):
        variances = doubles(self.slot_variances)
        weights = doubles(self.slot_weights).reshape(self.outputs, len(variances))
        used = np.flatnonzero((variances != self.params.slot_prior) | weights.any(axis=0))
        return {
            "rounds": self.rounds,
            "weights": np.array(self.weights),
            "covariance": np.array(self.covariance),
            "centres": np.array(self.centres),
            "scales": np.array(self.scales),
            "sample": np.array(self.sample),
            "habits": integers(self.habits),
            "widened": integers(self.widened),
            "slots": used.astype(np.int32),
            "slot_weights": weights[:, used],
            "slot_variances": variances[used],
        }

    def frozen_state(self, double most_precision):
        """Without the slots that few rows can have had, if each added `most_precision` or less."""
        state = self.state()
        gained = 1 / np.maximum(state["slot_variances"], 1e-300) - 1 / self.params.slot_prior
        is_common = gained > (LEAST_SHARED - 1) * most_precision
        slots = {name: state[name][..., is_common] for name in state if name.startswith("slot")}
        # A frame may be made of one or two cells. The weights follow it to a rounder one.
        has_frame = state["scales"] > 0
        old = np.where(has_frame, state["scales"], 1)
        scales = shortened(state["scales"])
        centres = np.where(has_frame, rounded(state["centres"], scales / 4), np.nan)
        weights = state["weights"]
        weights[:, 0] += weights[:, 1:] @ np.nan_to_num((centres - state["centres"]) / old)
        weights[:, 1:] *= np.where(has_frame, scales / old, 1)
        frames = {"centres": centres, "scales": scales}
        return state | slots | frames | {"sample": np.full((self.width, SAMPLE), np.nan)}

    def restore(self, state):
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, 2**62)
        self.weights = saved_array(state, "weights", self.outputs, self.width + 1)
        self.covariance = saved_array(state, "covariance", self.width + 1, BLOCK)
        self.centres = saved_array(state, "centres", self.width, finite=False)
        self.scales = saved_array(state, "scales", self.width)
        self.sample = saved_array(state, "sample", self.width, SAMPLE, finite=False)
        load_integers(self.habits, saved_indices(state, "habits", UNSEEN, EMPTY + 1, self.width))
        load_integers(self.widened, saved_indices(state, "widened", 0, 3, self.width))
        used = saved_indices(state, "slots", 0, SLOTS, None)
        slots = SLOTS if len(used) else 0
        variances = np.full(slots, self.params.slot_prior)
        weights = np.zeros((self.outputs, slots))
        variances[used] = saved_between(state, "slot_variances", 0, 1e9, len(used))
        weights[:, used] = saved_array(state, "slot_weights", self.outputs, len(used))
        load_doubles(self.slot_variances, variances)
        load_doubles(self.slot_weights, weights.ravel())
