"""Gradient boosting that never stops.

Each row moves the leaves that it reaches by a Newton step. From time to time a `Fitting` grows a
new block of trees on the latest rows, in place of the trees that have saved least. Those times grow
rarer, so a long stream gets cheaper and still improves.
"""

cimport cython
from libc.math cimport exp, fabs
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from stochad._core.auto.codes cimport MOST_SLOTS, Codes
from stochad._core.auto.ensemble cimport Ensemble
from stochad._core.auto.fitting cimport Fitting, Scale
from stochad._core.auto.forest cimport MEDIUM, Forest
from stochad._core.auto.oblivious cimport LANES, Reached, Sums
from stochad._core.auto.retired cimport RetiredTrees
from stochad._core.auto.source cimport Lesson, Scene, Source, clip
from stochad._core.base.arrays cimport doubles
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import grain, rounded
from stochad._base.checks import whole_number
from stochad._base.saved import saved_between

cdef enum:
    MOST_TREES = 1024
    CLASSES_AT_ONCE = 8   # in one block, with more than two
    RANKED_ROWS = 8192    # until there are this many, all ranks are chosen afresh now and then
    READY_BLOCKS = 4      # with which it takes over from retired trees

cdef double RESCALE = 16  # targets that have moved or stretched this far get new trees


@cython.final
cdef class Boosting(Source):
    """It learns from the forest's rows. For classes, the forest stands in until it has trees."""

    cdef Forest forest
    cdef Source stand_in
    cdef int widest
    cdef Codes codes
    cdef Ensemble ensemble
    cdef Fitting fitting        # or None
    cdef RetiredTrees retired   # or None
    cdef Scale scale
    cdef double[::1] importance
    cdef int64_t due            # the count of rows at which the next fitting begins
    cdef int64_t ranked         # and that at which all ranks were last chosen
    cdef int64_t start          # the forest's, when last seen
    cdef int64_t fittings

    # Set by `predict`.
    cdef uint8_t row[MOST_SLOTS]
    cdef uint8_t places[MOST_TREES]
    cdef float values[MOST_TREES]
    cdef float steps[MOST_TREES]
    cdef vector[double] scores
    cdef vector[Sums] sums      # scratch, for each output and then for each tree

    def __init__(self, Scene scene not None, Forest forest not None, Source stand_in, widest=8):
        super().__init__(scene, "boosted")
        self.forest = forest
        self.stand_in = stand_in
        self.widest = widest
        self.due = self.params.boosted_first
        self.clear()

    def clear(self):
        """Forget the trees, and all that was learned for them."""
        outputs = self.scene.outputs
        self.codes = Codes(self.forest.window, outputs <= 2)
        self.ensemble = Ensemble(self.codes, outputs, self.widest)
        self.fitting = None
        self.importance = np.zeros(MOST_SLOTS)
        self.scale = Scale(0, 0, 0)
        self.ranked = 0
        self.scores.resize(outputs)
        self.sums.resize(outputs + MOST_TREES)
        self.note_changes()

    def note_changes(self):
        has_trees = self.retired is not None or not self.ensemble.blocks.empty()
        self.support = None if has_trees else self.stand_in
        self.price = self.params.boosted_price if has_trees and self.scene.outputs > 2 else 0

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t output, outputs = self.scene.outputs
        self.codes.encode(x, self.row)
        self.add_up()
        cdef bint has_trees = not self.ensemble.blocks.empty()
        cdef double[2] told
        told[0] = 0
        told[1] = self.scores[outputs - 1]
        if self.scene.is_regression:
            told[1] = self.scale.origin + self.scale.unit * told[1]
        if self.retired is not None:
            told[1] = self.retired.score(x)
            has_trees = True
        if self.scene.is_regression:
            self.scene.views[0, self.place] = told[1] - self.scene.anchor if has_trees else 0
        elif has_trees:
            self.show(0, &told[0] if outputs == 2 else self.scores.data(), 1)
        else:
            for output in range(outputs):
                self.scene.views[output, self.place] = (
                    self.scene.views[output, self.stand_in.place + MEDIUM]
                )
        return 0

    cdef inline Reached reached(self) noexcept nogil:
        return Reached(&self.places[0], &self.values[0], &self.steps[0])

    cdef void add_up(self) noexcept nogil:
        cdef Py_ssize_t tree, trees = self.ensemble.owners.size(), last = self.scene.outputs - 1
        self.ensemble.kernels.reach(
            self.ensemble.blocks.data(), self.ensemble.leaves.data(), trees, self.row,
            self.codes.slots.size(), self.reached(),
        )
        for tree in range(last + 1):
            self.scores[tree] = self.ensemble.biases[tree]
        if last < 2:
            self.scores[last] = clip(
                self.scores[last] + self.ensemble.kernels.total(self.values, trees), 1e5
            )
            return
        for tree in range(trees):
            self.scores[self.ensemble.owners[tree]] += self.values[tree]

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        cdef double target = 2 * lesson.label
        if self.scene.is_regression:
            target = 0
            if self.scale.unit:
                target = clip((lesson.value - self.scale.origin) / self.scale.unit, 1e3)
        if not self.ensemble.blocks.empty():
            self.move_leaves(lesson, target)
        self.codes.learn(x, self.row, clip(target, 4) / 2)
        if self.forest.start > self.start:  # the forest has dropped its old rows
            self.start = self.forest.start
            self.due = min(self.due, self.forest.window.seen + self.params.boosted_first)
        if self.fitting is None and self.forest.window.seen >= self.due:
            with gil:
                self.begin_fitting()
        elif self.fitting is not None and self.fitting.advance():
            with gil:
                self.end_fitting()
        return 0

    cdef void move_leaves(self, const Lesson* lesson, double target) noexcept nogil:
        cdef Py_ssize_t index, trees = self.ensemble.owners.size(), outputs = self.scene.outputs
        cdef Sums* by_output = self.sums.data()
        cdef Sums* by_tree = by_output + outputs
        cdef Sums only
        cdef double slope, curvature, chance, weight = min(lesson.value, 1e3)
        # All the leaves move at once, so each takes only its part of the step.
        cdef double reach = self.ensemble.kernels.total(self.steps, trees)
        if outputs > 2:
            reach /= min(outputs, trees)
        for index in range(1 if outputs == 2 else 0, outputs):
            if self.scene.is_regression:
                slope = lesson.weight * clip(target - self.scores[0], self.scale.limit)
                curvature = lesson.weight
            else:
                chance = 1 / (1 + exp(-clip(self.scores[index], 30)))
                slope = weight * ((lesson.label == index) - chance)
                curvature = weight * chance * (1 - chance)
            slope /= 1 + max(curvature, 0.1 * fabs(slope)) * reach
            by_output[index] = Sums(slope, curvature)
        if outputs > 2:
            for index in range(trees):
                by_tree[index] = by_output[self.ensemble.owners[index]]
        else:
            only = by_output[outputs - 1]
            for index in range(trees):
                by_tree[index] = only
        self.ensemble.kernels.adjust(
            self.ensemble.leaves.data(), trees, self.reached(),
            by_tree, 1 / self.params.leaf_step, self.ensemble.worth.data(),
        )
        self.ensemble.rows += 1

    def begin_fitting(self):
        window = self.forest.window
        cdef Py_ssize_t span = window.seen - max(self.forest.start, window.oldest())
        cdef Py_ssize_t outputs = self.scene.outputs
        gap = int(self.params.boosted_growth * (window.seen - self.forest.start))
        self.due = window.seen + min(max(gap, self.params.boosted_first), self.params.sample_rows)
        if span < LANES or (outputs == 1 and not self.scene.is_regression):
            return
        if self.scene.is_regression and not self.choose_scale(span):
            return
        if self.ensemble.blocks.empty() and not self.scene.is_regression:
            frequencies = np.asarray(self.scene.frequencies).clip(1e-6, 1 - 1e-6)
            self.ensemble.biases = np.log(frequencies / (1 - frequencies)).tolist()
        self.choose_ranks(span)
        classes = [outputs - 1]
        if outputs > 2:
            count = min(outputs, <Py_ssize_t>CLASSES_AT_ONCE)
            classes = [(self.fittings * count + index) % outputs for index in range(count)]
        victims = self.ensemble.least_worthy(LANES, self.params.worth_memory)
        if <Py_ssize_t>self.ensemble.blocks.size() < min(self.params.blocks, MOST_TREES // LANES):
            victims = []
        np.asarray(self.importance)[:] *= self.params.worth_memory
        self.fittings += 1
        self.new_fitting().begin(span, classes, victims, scramble(self.forest.seed + self.fittings))

    def new_fitting(self):
        scene = self.scene
        self.fitting = Fitting(
            self.ensemble, self.importance, scene.is_regression, scene.robust, self.params
        )
        self.fitting.scale = &self.scale
        return self.fitting

    def end_fitting(self):
        self.fitting.finish()
        self.fitting = None
        if self.retired is not None:
            if self.ensemble.blocks.size() >= <size_t>min(READY_BLOCKS, self.params.blocks):
                self.retired = None
            else:
                self.due = 0
        self.note_changes()

    def choose_scale(self, Py_ssize_t span):
        """Returns whether the targets vary."""
        window = self.forest.window
        ages = np.linspace(0, span - 1, min(span, 512)).astype(np.int64)
        places = (window.seen - 1 - ages) & (window.capacity - 1)
        targets = np.array([window.values[place] for place in places])
        origin = np.sort(targets)[len(targets) // 2]
        unit = np.abs(targets - origin).mean()
        old = self.scale.unit
        if unit < 1e-290:
            return False
        has_moved = abs(origin - self.scale.origin) > old * RESCALE
        if has_moved or not old / RESCALE < unit < old * RESCALE:
            if old:
                self.clear()
            self.scale = Scale(origin, unit, 0)
        return True

    def choose_ranks(self, Py_ssize_t span):
        cdef uint8_t moved[256]
        cdef Py_ssize_t slot
        cdef int64_t seen = self.forest.window.seen
        cdef bint is_due = self.ranked < RANKED_ROWS and seen >= 4 * self.ranked
        if is_due:
            self.ranked = seen
        if self.forest.window.width > MOST_SLOTS:
            self.choose_columns()
        for slot in range(<Py_ssize_t>self.codes.slots.size()):
            if self.codes.recut(slot, seen - 1, span, is_due, moved):
                self.ensemble.move_cuts(slot, (<char*>moved)[:256])

    def choose_columns(self):
        """In a wide table, the forest's favourites take the slots that have gained least."""
        liked = doubles(self.forest.splitter.importance)
        columns = self.codes.columns()
        favourites = np.argsort(-liked, kind="stable")[:MOST_SLOTS // 2].tolist()
        missing = [column for column in favourites if liked[column] and column not in columns]
        cdef Py_ssize_t slot
        order = np.argsort(np.asarray(self.importance), kind="stable").tolist()
        spare = [slot for slot in order if columns[slot] not in favourites]
        for slot, column in zip(spare, missing):
            self.codes.give_slot(slot, column)
            self.ensemble.move_cuts(slot, b"\xff" * 256)
            self.importance[slot] = np.mean(self.importance)

    def sleep(self):
        self.fitting = None

    def grow(self, width, Py_ssize_t outputs):
        """After the forest has grown."""
        cdef size_t known = self.scores.size()
        if outputs > 2:
            self.retired = None
        if known <= 2 and outputs != known:
            self.clear()
        self.codes.grow()
        self.scores.resize(outputs)
        self.sums.resize(outputs + MOST_TREES)
        self.ensemble.biases.resize(outputs, -np.log(self.forest.window.seen + 1))
        if self.fitting is not None:
            self.fitting = None
            self.due = min(self.due, self.forest.window.seen + self.params.boosted_first)

    def parts(self, weights, columns):
        if self.support is None:
            return {"boosted trees": weights[0]}
        return {next(iter(self.stand_in.parts(np.zeros(1), columns))): weights[0]}

    def state(self):
        return {
            "retired": None if self.retired is None else self.retired.state(),
            "own": {
                "codes": self.codes.state(),
                "trees": self.ensemble.state(),
                "fitting": None if self.fitting is None else self.fitting.state(),
                "scale": np.array([self.scale.origin, self.scale.unit, self.scale.limit]),
                "importance": np.array(self.importance),
                "counts": [self.due, self.ranked, self.start, self.fittings],
            },
        }

    def frozen_state(self):
        state = self.state()
        parts = {"codes": self.codes.frozen_state(), "trees": self.ensemble.frozen_state()}
        # The origin is some row's target. The bias takes up what rounding leaves of it.
        origin = rounded(self.scale.origin, grain(self.scale.unit))
        if self.scale.unit:
            parts["trees"]["biases"] = self.ensemble.biases + (
                (self.scale.origin - np.array([origin])) / self.scale.unit
            )
        scale = np.array([origin, self.scale.unit, self.scale.limit])
        state["own"] |= parts | {"fitting": None, "scale": scale}
        return state

    def restore(self, state):
        own = state["own"]
        if state["retired"] is not None:
            if self.scene.outputs > 2:
                raise ValueError("the saved boosted trees are damaged")
            self.retired = RetiredTrees(state["retired"], self.forest.window.width)
        if own is not None:
            self.codes.restore(own["codes"])
            self.ensemble.restore(own["trees"])
            origin, unit, limit = saved_between(own, "scale", -1e303, 1e303, 3).tolist()
            self.scale = Scale(origin, abs(unit), min(abs(limit), 1e7))
            self.importance = saved_between(own, "importance", 0, 1e100, MOST_SLOTS)
            self.due, self.ranked, self.start, self.fittings = [
                whole_number("a saved count", count, 0, 2**60) for count in own["counts"]
            ]
            if own["fitting"] is not None:
                self.new_fitting().restore(own["fitting"])
        self.note_changes()
