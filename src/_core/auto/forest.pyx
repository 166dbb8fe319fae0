"""Randomised trees that are refitted for ever, one at a time."""

cimport cython
from libc.math cimport fabs, sqrt

from stochad._core.auto.parameters cimport as_struct
from stochad._core.auto.splitter cimport goes_right
from stochad._core.auto.trees cimport Node, Tree
from stochad._core.auto.window cimport padded_size
from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.prefetch cimport prefetch
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.saved import saved_between


cdef void descend(Forest self, const double* x) noexcept nogil:
    # All trees step down together and without branches, so that their cache misses overlap.
    cdef const Node* roots[MOST_TREES]
    cdef int32_t active[MOST_TREES]
    cdef int32_t places[MOST_TREES]
    cdef const Node* node
    cdef int32_t place, tree, medium = self.params.medium_rows, coarse = self.params.coarse_rows
    cdef Py_ssize_t index, kept, depth = 0, count = self.count
    for index in range(count):
        roots[index] = (<Tree>self.members[index]).nodes.data()
        active[index] = <int32_t>index
        places[index] = self.medium[index] = self.coarse[index] = 0
    while count:
        kept = 0
        for index in range(count):
            tree = active[index]
            place = places[tree]
            node = roots[tree] + place
            self.paths[tree][depth] = place
            self.depths[tree] = <int32_t>depth + 1
            # Children come after their parents, so the deepest is the largest.
            self.medium[tree] = max(self.medium[tree], place * (node.rows >= medium))
            self.coarse[tree] = max(self.coarse[tree], place * (node.rows >= coarse))
            active[kept] = tree
            kept += node.child != 0
        for index in range(kept):
            tree = active[index]
            node = roots[tree] + places[tree]
            places[tree] = node.child + goes_right(&node.split, x)
        count = kept
        depth += 1


cdef inline void fetch_sums(Forest self, Py_ssize_t index) noexcept nogil:
    cdef const double* sums = (<Tree>self.members[index]).sums.data()
    cdef Py_ssize_t stride = (<Tree>self.members[index]).stride
    prefetch(sums + self.coarse[index] * stride)
    prefetch(sums + self.medium[index] * stride)
    prefetch(sums + self.paths[index][self.depths[index] - 1] * stride)


cdef inline double mean_of(const double* sums, double larger) noexcept nogil:
    # Only a node lighter than one row borrows from a `larger` one, or a wild target would spread.
    if sums[1] >= 1:
        return sums[0] * (1 / sums[1])
    return sums[0] + (1 - sums[1]) * larger


cdef void estimate(
    Forest self, Py_ssize_t index, double share, double* fine, double* medium, double* coarse
) noexcept nogil:
    # Add one tree's estimates at three sizes of node, each shrunk a little towards the last.
    cdef const Node* nodes = (<Tree>self.members[index]).nodes.data()
    cdef const double* sums = (<Tree>self.members[index]).sums.data()
    cdef Py_ssize_t output, stride = (<Tree>self.members[index]).stride
    cdef Py_ssize_t large = self.coarse[index], small = self.medium[index]
    cdef Py_ssize_t leaf = self.paths[index][self.depths[index] - 1]
    cdef double value = 0, borrowed = self.params.node_smoothing
    if self.splitter.regression:
        value = mean_of(sums + large * stride, sums[0] / sums[1] if sums[1] else 0)
        if coarse != NULL:
            coarse[0] += share * value
        value = mean_of(sums + small * stride, value)
        medium[0] += share * value
        self.leaves[index] = mean_of(sums + leaf * stride, value)
        fine[0] += share * self.leaves[index]
        return
    cdef double root_scale = 1.0 / max(nodes[0].rows, 1)
    cdef double large_scale = 1 / (max(nodes[large].rows, 1) + borrowed)
    cdef double small_scale = 1 / (max(nodes[small].rows, 1) + borrowed)
    cdef double leaf_scale = 1 / (max(nodes[leaf].rows, 1) + borrowed)
    for output in range(self.outputs):
        value = sums[output] * root_scale
        value = (sums[large * stride + output] + borrowed * value) * large_scale
        if coarse != NULL:
            coarse[output] += share * value
        value = (sums[small * stride + output] + borrowed * value) * small_scale
        medium[output] += share * value
        value = (sums[leaf * stride + output] + borrowed * value) * leaf_scale
        fine[output] += share * value


cdef inline double* trend(Forest self, Py_ssize_t index, Py_ssize_t node) noexcept nogil:
    return &self.trends[index - self.lasting][node * self.outputs]


cdef void watch_for_drift(Forest self, Py_ssize_t label, double value) noexcept nogil:
    # A CUSUM of how much better the recent trees do. Past a limit, old rows are dropped.
    cdef double target = value if self.splitter.regression else 1
    cdef double lasting = fabs(target - self.views[MEDIUM * self.outputs + label])
    cdef double recent = fabs(target - self.views[RECENT_MEDIUM * self.outputs + label])
    cdef double lead = lasting - recent
    if self.target_noise > 0:
        lead *= lasting + recent
        lead /= 2 * (lasting * lasting + recent * recent + self.target_noise * self.target_noise)
    elif self.splitter.regression and lead != 0:
        lead /= 2 * (lasting + recent)
    self.cusum = max(0.0, self.cusum + (lead - self.params.cusum_slack) / self.redundancy)
    if self.cusum > self.params.cusum_limit:
        self.cusum = 0
        self.start = max(self.start, self.window.seen - 2 * self.params.recent_rows)
        self.due = min(self.due, self.window.seen)


cdef void size_leaves(Forest self, Py_ssize_t label) noexcept nogil:
    # Parting every noisy row from its neighbours takes most of the time and gains nothing.
    cdef double rows = self.window.seen - max(self.start, self.window.oldest())
    cdef double miss = max(0.0, 1 - self.views[FINE * self.outputs + label])
    self.noise += (miss - self.noise) / min(self.window.seen, self.params.memory)
    cdef double extra = self.params.leaf_growth * self.noise * sqrt(rows) / self.outputs
    self.splitter.least = <int>(2 + min(extra, <double>self.params.leaf_extra_rows))


cdef int refit(Forest self, uint64_t key) except -1 nogil:
    cdef int64_t seen = self.window.seen
    cdef int64_t base = max(self.start, self.window.oldest())
    cdef double* importance = self.splitter.importance.data()
    cdef double lifetime
    cdef Py_ssize_t index
    if seen >= self.due:
        for index in range(self.window.width):
            importance[index] *= self.params.importance_decay if importance[index] > 1e-9 else 0
        (<Tree>self.members[self.turn]).fit(base, key)
        self.splitter.refresh_hints()
        self.turn = (self.turn + 1) % self.lasting
        lifetime = (seen - base) * (1 + min((seen - base) / <double>self.params.mature_rows, 1.0))
        self.due = seen + 1 + <int64_t>(lifetime / self.lasting)
        if self.bare > 1:
            self.due = seen + 1
        self.bare = max(self.bare - 1, 0)
    if seen % self.params.recent_rows == 0:
        index = (seen // self.params.recent_rows) % (self.count - self.lasting)
        base = max(seen - self.params.recent_rows, self.window.oldest())
        (<Tree>self.members[self.lasting + index]).fit(base, key + 1)
        self.splitter.refresh_hints()
        self.trends[index].clear()
    return 0


cdef int fit_trends(Forest self) except -1 nogil:
    cdef Py_ssize_t index
    for index in range(self.lasting, self.count):
        self.trends[index - self.lasting].resize(
            (<Tree>self.members[index]).nodes.size() * self.outputs
        )
    return 0


@cython.final
cdef class Forest:
    """Estimates each class's share of the values near x or, in regression, their mean.

    Lasting trees see all the rows kept since the last drift; recent trees see a few hundred.
    """

    def __init__(self, width, outputs, bint regression, Py_ssize_t lasting, history, seed, params):
        self.params = as_struct(params)
        self.lasting = lasting
        self.count = lasting + self.params.recent_trees
        if not 0 < lasting < self.count <= MOST_TREES:
            raise ValueError("there are too many or too few trees")
        self.history = min(history, self.params.window_rows)
        self.seed = seed
        self.outputs = outputs
        self.redundancy = 1
        self.window = Window(width, self.history)
        self.splitter = Splitter(self.window, regression, params)
        self.trees = [Tree(self.splitter, outputs) for _ in range(self.count)]
        for index, tree in enumerate(self.trees):
            self.members[index] = <PyObject*>tree
        self.trends.resize(self.count - lasting)
        self.grow(width, outputs)

    cdef void predict(self, const double* x) noexcept nogil:
        cdef Py_ssize_t index, output, outputs = self.outputs
        cdef double* views = self.views.data()
        cdef double share = 1.0 / self.lasting
        descend(self, x)
        for index in range(self.count):
            fetch_sums(self, index)
        for index in range(VIEWS * outputs):
            views[index] = 0
        for index in range(self.lasting):
            estimate(self, index, share, views, views + MEDIUM * outputs, views + COARSE * outputs)
        share = 1.0 / (self.count - self.lasting)
        for index in range(self.lasting, self.count):
            estimate(
                self, index, share, views + RECENT * outputs, views + RECENT_MEDIUM * outputs, NULL
            )
            for output in range(outputs):
                views[NEAR_TREND * outputs + output] += (
                    share * trend(self, index, self.medium[index])[output]
                )
                views[WIDE_TREND * outputs + output] += (
                    share * trend(self, index, self.coarse[index])[output]
                )

    cdef int learn(
        self, const double* x, Py_ssize_t label, double value, double weight,
        const double* errors,
    ) except -1 nogil:
        cdef Py_ssize_t index, output, level
        cdef uint64_t key = scramble(self.seed + scramble(self.window.seen))
        cdef double* mean
        self.window.add(x, label, value, weight)
        if not self.splitter.regression:
            size_leaves(self, label)
        for index in range(self.lasting, self.count):
            for level in range(self.depths[index]):
                mean = trend(self, index, self.paths[index][level])
                for output in range(self.outputs):
                    mean[output] += self.params.trend_step * (errors[output] - mean[output])
        for index in range(self.count):
            (<Tree>self.members[index]).learn(
                self.paths[index], self.depths[index], self.coarse[index], scramble(key + index)
            )
        watch_for_drift(self, label, value)
        refit(self, key)
        return fit_trends(self)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        limit = min(
            self.params.window_cells // padded_size(max(width, 1)),
            self.params.window_counts // padded_size(outputs),
        )
        self.window.resize(width, min(self.history, limit))
        self.splitter.importance.resize(width)
        self.splitter.group_of.resize(outputs, -1)
        self.views.resize(VIEWS * outputs)
        if outputs != self.outputs:
            # Each tree leaves different room, so that they do not all move in one call.
            for number, tree in enumerate(self.trees):
                tree.grow(outputs, outputs // 32 * (2 + number))
            for index in range(self.trends.size()):
                self.trends[index].clear()
            self.outputs = outputs
        fit_trends(self)

    def fell(self):
        """Drop the trees. Until `regrow`, rows may be added to the window alone."""
        cdef Tree tree
        self.splitter.least = self.params.split_rows
        for tree in self.trees:
            tree.fit(self.window.seen, 0)
        for index in range(self.trends.size()):
            self.trends[index].clear()
        fit_trends(self)
        self.is_felled = True

    def regrow(self):
        """Fit a lasting tree in each of the next rounds."""
        self.fell()
        self.is_felled = False
        self.bare = self.lasting
        self.due = self.window.seen

    def describe(self, columns):
        """The columns that the trees rely on, in words."""
        importance = doubles(self.splitter.importance)
        if not importance.any():
            return "no column stands out"
        shares = importance / importance.sum()
        order = [c for c in np.argsort(-shares, kind="stable")[:4] if shares[c] > shares.max() / 10]
        return "relying on " + ", ".join([f"{columns[c]} ({shares[c]:.0%})" for c in order])

    def state(self):
        if self.is_felled:
            self.fell()  # so that the empty trees start at the window's end
        return {
            "window": self.window.state(),
            "trees": [tree.state() for tree in self.trees],
            "trends": [
                {"errors": doubles(self.trends[index])} for index in range(self.trends.size())
            ],
            "importance": doubles(self.splitter.importance),
            "start": self.start,
            "due": self.due,
            "turn": self.turn,
            "bare": -1 if self.is_felled else self.bare,
            "noise": np.array(self.noise),
            "staleness": np.array(self.cusum),
        }

    def frozen_state(self, double noise):
        """The lasting trees alone, over one blank row. Means are rounded within `noise`."""
        seen = self.window.seen
        recent = self.count - self.lasting
        kept = min(seen, 1)
        bare = Tree(Splitter(Window(1, 1), False, self.params), self.outputs)
        trees = self.trees[:self.lasting] + [bare] * recent
        return self.state() | {
            "window": {
                "seen": seen,
                "rows": np.full((kept, self.window.width), np.nan),
                "labels": np.zeros(kept, np.int32),
                "values": np.zeros(kept),
                "weights": None,
            },
            "trees": [tree.frozen_state(noise) | {"base": seen} for tree in trees],
            "trends": [{"errors": np.zeros(self.outputs)}] * recent,
        }

    def restore(self, state):
        self.window.restore(state["window"], self.outputs)
        seen = self.window.seen
        for tree, saved in zip(self.trees, state["trees"], strict=True):
            tree.restore(saved, 4 * self.params.window_rows)
        fit_trends(self)
        for index, saved in zip(range(self.trends.size()), state["trends"], strict=True):
            errors = saved_between(saved, "errors", -1e306, 1e306, self.trends[index].size())
            load_doubles(self.trends[index], errors)
        importance = saved_between(state, "importance", 0, 1e100, self.window.width)
        load_doubles(self.splitter.importance, importance)
        self.splitter.refresh_hints()
        self.start = whole_number("the saved start", state["start"], 0, seen)
        latest = seen + 2 * self.params.window_rows + 1
        self.due = whole_number("the saved due round", state["due"], 0, latest)
        self.turn = whole_number("the saved turn", state["turn"], 0, self.lasting - 1)
        self.bare = whole_number("the saved bare trees", state["bare"], -1, self.lasting)
        self.is_felled = self.bare < 0
        self.noise = saved_between(state, "noise", 0, 1)
        self.cusum = saved_between(state, "staleness", 0, self.params.cusum_limit)
