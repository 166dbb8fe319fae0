"""Fits the next block of boosted trees on the latest rows, a bounded step in each round.

It reads a sample as bytes, scores that by the trees which stay, and then grows 32 new ones on what
those leave unexplained.
"""

cimport cython
from libc.math cimport log, sqrt

from stochad._core.auto.codes cimport MOST_SLOTS
from stochad._core.auto.oblivious cimport (
    DEPTH, LANES, LEAVES, MOST_BAG, TRIED, Leaf, Plan, Sample, Tree,
)
from stochad._core.auto.source cimport clip
from stochad._core.base.prefetch cimport prefetch
from stochad._core.base.random cimport keyed_uniform, scramble

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_indices

cdef enum:
    STEP_ROWS = 4096  # read in a step; a step's trees see about eight times as many in all
    RIVALS = 8        # trees, of which the best is a new one's parent
    AHEAD = 8         # rows that are fetched before they are read

cdef double HEAVIEST = 1e3  # a row's weight, or a target's size in units


cdef void read_rows(Fitting self) noexcept nogil:
    # A stride near the golden ratio scatters the rows, so that any stretch is a fair sample.
    cdef Py_ssize_t row, place, stop = min(self.read + STEP_ROWS, self.rows)
    cdef Py_ssize_t stride = golden_stride(self.span)
    cdef Py_ssize_t mask = self.ensemble.codes.window.capacity - 1
    cdef double value
    for row in range(self.read, stop):
        place = (self.last - (row + AHEAD) * stride % self.span) & mask
        prefetch(&self.ensemble.codes.window.cells[place * self.ensemble.codes.window.stride])
        place = (self.last - row * stride % self.span) & mask
        self.ensemble.codes.recall(place, &self.codes[0, row], self.rows)
        value = self.ensemble.codes.window.values[place]
        if self.is_regression:
            self.labels[row] = clip((value - self.scale.origin) / self.scale.unit, HEAVIEST)
            self.weights[row] = self.ensemble.codes.window.weight_at(place)
        else:
            self.labels[row] = self.ensemble.codes.window.labels[place]
            self.weights[row] = min(max(value, 0.0), HEAVIEST)
    self.read = stop


cdef Py_ssize_t golden_stride(Py_ssize_t span) noexcept nogil:
    cdef Py_ssize_t one, two, stride = <Py_ssize_t>(0.618 * span)
    while True:
        stride += 1
        one = stride
        two = span
        while two:
            one, two = two, one % two
        if one == 1:
            return stride


cdef inline Sample sample_of(Fitting self) noexcept nogil:
    return Sample(&self.codes[0, 0], self.rows)


cdef void score_by(Fitting self, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t index
    cdef Tree tree = self.ensemble.tree(number)
    for index in range(self.victims.shape[0]):
        if self.victims[index] == number:
            return
    for index in range(self.classes.shape[0]):
        if self.classes[index] == self.ensemble.owners[number]:
            self.ensemble.kernels.place(&tree, sample_of(self), self.places.data())
            self.ensemble.kernels.add_values(
                &self.ensemble.leaves[number * LEAVES], self.places.data(), self.rows,
                &self.scores[index, 0],
            )


cdef double find_slopes(Fitting self, Py_ssize_t index) noexcept nogil:
    # Returns the variance of a slope over its curvature, by which gains are judged.
    cdef Py_ssize_t row
    cdef float owner = self.classes[index], huber = self.params.boosted_huber
    cdef const float* labels = &self.labels[0]
    cdef float* hits = self.hits.data()
    if self.is_regression:
        self.scale.limit = self.ensemble.kernels.target_sums(
            &self.scores[0, 0], labels, self.rows, huber if self.robust else 1e3, self.sums.data()
        )
        if not self.ensemble.codes.window.weights.empty():
            for row in range(self.rows):
                self.sums[row].slope *= self.weights[row]
                self.sums[row].curvature *= self.weights[row]
        return (self.scale.limit / (huber if self.robust else 1e3)) ** 2
    for row in range(self.rows):
        hits[row] = labels[row] == owner
    self.ensemble.kernels.class_sums(
        &self.scores[index, 0], hits, &self.weights[0], self.rows, self.sums.data()
    )
    return 1


cdef void inherit(Fitting self, Plan* plan, uint64_t key) noexcept nogil:
    # A greedy search misses cuts that gain nothing until others are made. So some trees begin with
    # a few cuts of one that has done well, and look for what goes with those.
    cdef Py_ssize_t level, rival, parent = -1, trees = self.ensemble.owners.size()
    cdef Tree tree
    plan.given = 0
    for level in range(DEPTH):
        plan.bins[level] = 0
    if trees == 0 or keyed_uniform(key, 0, 0) >= self.params.heir_share:
        return
    for level in range(RIVALS):
        rival = scramble(key + level) % trees
        if parent < 0 or self.ensemble.merit(rival) > self.ensemble.merit(parent):
            parent = rival
    tree = self.ensemble.tree(parent)
    for level in range(DEPTH):
        if tree.cuts[level] < 248 and keyed_uniform(key, level, 1) < self.params.inherited_share:
            if plan.given < DEPTH - 2:
                inherit_cut(plan, tree.slots[level], tree.cuts[level])


cdef inline void inherit_cut(Plan* plan, uint8_t slot, uint8_t cut) noexcept nogil:
    # The likeliest slots come first, so the last one makes room.
    plan.slots[plan.count - 1 - plan.given] = plan.slots[plan.given]
    plan.slots[plan.given] = slot
    plan.offsets[plan.given] = 7 - cut % 8
    plan.bins[plan.given] = cut // 8
    plan.given += 1


cdef Plan plan_tree(Fitting self, uint64_t key) noexcept nogil:
    # Slots are drawn without replacement, and more often the more they have gained.
    cdef Plan plan
    cdef double delays[MOST_SLOTS]
    cdef Py_ssize_t slot, index, first, count = self.codes.shape[0]
    cdef double total = 1e-9, hinted = self.params.hinted_share
    for slot in range(count):
        total += self.importance[slot]
    for slot in range(count):
        delays[slot] = -log(1 - keyed_uniform(key, slot, 0)) / (
            (1 - hinted) / count + hinted * self.importance[slot] / total
        )
    plan.count = TRIED if count > self.params.boosted_narrow else TRIED // 2
    for index in range(plan.count):
        first = 0
        for slot in range(count):
            first = slot if delays[slot] < delays[first] else first
        delays[first] += 1e100 * (index + 1)  # with few slots, each comes again with other bins
        plan.slots[index] = <uint8_t>first
        plan.offsets[index] = scramble(key + index) & 7
    inherit(self, &plan, scramble(key))
    plan.rows = min(
        <Py_ssize_t>(self.params.bag_share * self.rows) + 1, self.params.bag_rows,
        <Py_ssize_t>MOST_BAG,
    )
    plan.start = scramble(key - 1) % (self.rows - plan.rows + 1)
    return plan


cdef int grow_tree(Fitting self) except -1 nogil:
    cdef Py_ssize_t level, leaf, number = self.grown, index = number % self.classes.shape[0]
    cdef Tree tree
    cdef Sums totals[64]
    cdef float gains[6]
    cdef Leaf* leaves = &self.fresh.leaves[number * LEAVES]
    cdef double noise = find_slopes(self, index)
    cdef double ridge = self.params.target_ridge if self.is_regression else self.params.class_ridge
    ridge *= sqrt(self.rows / 1024.0)
    cdef Plan plan = plan_tree(self, scramble(self.key + number))
    plan.ridge = ridge
    plan.least_gain = self.params.boosted_gain * noise
    cdef Py_ssize_t depth = self.ensemble.kernels.grow(
        sample_of(self), self.sums.data(), &plan, self.scratch.data(), &tree, gains
    )
    for level in range(depth):
        self.importance[tree.slots[level]] += min(gains[level] / (noise + 1e-30), 1e30)
    # Leaves are valued on the whole sample, and not only on the bag that shaped the tree.
    self.ensemble.kernels.place(&tree, sample_of(self), self.places.data())
    self.ensemble.kernels.sum_leaves(self.sums.data(), self.places.data(), self.rows, totals)
    cdef double rate = self.params.boosted_rate
    if self.classes.shape[0] > 1:
        rate *= 3  # each class has few trees
    for leaf in range(LEAVES):
        leaves[leaf].value = rate * totals[leaf].slope / (totals[leaf].curvature + ridge)
        leaves[leaf].step = self.params.leaf_step / (
            totals[leaf].curvature + self.params.leaf_ridge * ridge
        )
        if not self.is_regression:
            leaves[leaf].value = clip(leaves[leaf].value, 2)
    self.ensemble.kernels.add_values(leaves, self.places.data(), self.rows, &self.scores[index, 0])
    self.fresh.put(number, &tree)
    self.fresh.owners[number] = self.classes[index]
    self.grown += 1
    return 0


@cython.final
cdef class Fitting:
    """Made by the trees' owner, which sets `scale`, and then calls `begin` or `restore`."""

    def __init__(self, Ensemble ensemble not None, importance, is_regression, robust, params):
        self.params = params
        self.ensemble = ensemble
        self.importance = importance
        self.is_regression = is_regression
        self.robust = robust
        self.fresh = Ensemble(ensemble.codes, ensemble.biases.size())
        self.fresh.resize(1)

    def begin(self, Py_ssize_t span, classes, victims, uint64_t key):
        """On the window's last `span` rows, of which there must be at least 32."""
        self.last = self.ensemble.codes.window.seen - 1
        self.span = span
        self.rows = min(span, self.params.sample_rows) // LANES * LANES
        self.key = key
        self.classes = np.array(classes, np.int32)
        self.victims = np.array(victims, np.int32)
        self.codes = np.zeros((self.ensemble.codes.slots.size(), self.rows), np.uint8)
        self.labels, self.weights = np.zeros((2, self.rows), np.float32)
        biases = np.array([self.ensemble.biases[owner] for owner in classes], np.float32)
        self.scores = np.repeat(biases[:, np.newaxis], self.rows, axis=1)

    cdef int advance(self) except -1 nogil:
        cdef Py_ssize_t trees = self.ensemble.owners.size()
        cdef Py_ssize_t quota = max(8 * STEP_ROWS // self.rows, 1)
        if self.scratch.empty():
            self.scratch.resize(1)
            self.sums.resize(self.rows)
            self.hits.resize(self.rows)
            self.places.resize(self.rows)
        if self.read < self.rows:
            read_rows(self)
        elif self.scored < trees:
            for _ in range(min(LANES * quota, trees - self.scored)):
                score_by(self, self.scored)
                self.scored += 1
        else:
            for _ in range(min(quota, LANES - self.grown)):
                grow_tree(self)
        return self.grown == LANES

    def finish(self):
        """Put the new trees in the places of the victims, or in a new block."""
        cdef Py_ssize_t number, place, leaf
        cdef Ensemble ensemble = self.ensemble
        cdef Tree tree
        places = list(self.victims)
        if not places:
            places = range(ensemble.owners.size(), ensemble.owners.size() + LANES)
            ensemble.resize(ensemble.blocks.size() + 1)
        for number, place in enumerate(places):
            tree = self.fresh.tree(number)
            ensemble.put(place, &tree)
            for leaf in range(LEAVES):
                ensemble.leaves[place * LEAVES + leaf] = self.fresh.leaves[number * LEAVES + leaf]
            ensemble.owners[place] = self.fresh.owners[number]
            ensemble.worth[place] = 0
            ensemble.tried[place] = -ensemble.rows

    def state(self):
        return {
            "fresh": self.fresh.state(),
            "last": self.last,
            "span": self.span,
            "done": [self.read, self.scored, self.grown],
            "key": self.key,
            "classes": np.array(self.classes),
            "victims": np.array(self.victims),
            "codes": np.array(self.codes),
            "labels": np.array([self.labels, self.weights]),
            "scores": np.array(self.scores),
        }

    def restore(self, state):
        window = self.ensemble.codes.window
        trees = self.ensemble.owners.size()
        classes = saved_indices(state, "classes", 0, self.ensemble.biases.size(), None)
        victims = saved_indices(state, "victims", 0, trees, None)
        if not 0 < len(classes) <= LANES or len(victims) not in (0, LANES):
            raise ValueError("the saved fitting is damaged")
        span = whole_number("its span", state["span"], LANES, window.labels.size())
        self.begin(span, classes, victims, whole_number("its key", state["key"], 0, 2**64 - 1))
        self.last = whole_number("its last row", state["last"], span - 1, window.seen - 1)
        self.fresh.restore(state["fresh"])
        if self.fresh.blocks.size() != 1:
            raise ValueError("the saved fitting is damaged")
        self.read, self.scored, self.grown = [
            whole_number("its progress", done, 0, most)
            for done, most in zip(state["done"], (self.rows, trees, LANES - 1), strict=True)
        ]
        self.codes = saved_array(state, "codes", self.codes.shape[0], self.rows, dtype=np.uint8)
        self.labels, self.weights = saved_array(state, "labels", 2, self.rows, dtype=np.float32)
        self.scores = saved_array(state, "scores", len(classes), self.rows, dtype=np.float32)
