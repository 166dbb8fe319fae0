"""A randomised tree, grown at once on a window of the latest rows and then a leaf at a time."""

cimport cython
from libc.math cimport NAN, fabs, isfinite, sqrt
from libc.string cimport memcpy
from libcpp.algorithm cimport reverse

from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.arrays cimport as_array, doubles, integers, load_doubles, load_integers
from stochad._core.base.cells cimport is_number
from stochad._core.base.random cimport scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED, grain, rounded
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array, saved_between, saved_indices


@cython.final
cdef class Window:
    """A ring of at most `limit` labelled rows."""

    def __init__(self, width, limit):
        self.resize(width, limit)

    cdef int64_t oldest(self) noexcept nogil:
        return max(0, self.seen - self.capacity)

    cdef int add(
        self, const double* x, Py_ssize_t label, double value, double weight
    ) except -1 nogil:
        cdef Py_ssize_t slot = self.seen & (self.capacity - 1)
        if self.seen < self.capacity:
            self.cells.resize((slot + 1) * self.stride, NAN)
            self.labels.resize(slot + 1)
            self.values.resize(slot + 1)
        memcpy(&self.cells[slot * self.stride], x, self.width * sizeof(double))
        self.labels[slot] = <int32_t>label
        self.values[slot] = value
        if weight != 1 or not self.weights.empty():
            self.weights.resize(self.values.size(), 1)
            self.weights[slot] = weight
        self.seen += 1
        return 0

    def resize(self, Py_ssize_t width, limit):
        """Add columns of missing values. The limit may fall but not rise."""
        capacity = 1 << (max(1, limit).bit_length() - 1)
        if (padded_size(width), capacity) == (self.stride, self.capacity):
            self.width = width
            return
        kept = self.latest(min(self.seen, capacity)) if self.seen else None
        self.width = width
        self.stride = padded_size(width)
        self.capacity = capacity
        if kept:
            self.fill(*kept)

    def latest(self, count):
        slots = np.arange(self.seen - count, self.seen) & (self.capacity - 1)
        cells = doubles(self.cells).reshape(self.labels.size(), self.stride)
        return (
            cells[slots, :self.width],
            integers(self.labels)[slots],
            doubles(self.values)[slots],
            None if self.weights.empty() else doubles(self.weights)[slots],
        )

    def fill(self, rows, labels, values, weights):
        order = np.argsort(np.arange(self.seen - len(rows), self.seen) & (self.capacity - 1))
        cells = np.full((len(rows), self.stride), np.nan)
        cells[:, :rows.shape[1]] = rows[order]
        load_doubles(self.cells, cells)
        load_integers(self.labels, labels[order])
        load_doubles(self.values, values[order])
        if weights is not None:
            load_doubles(self.weights, weights[order])

    def state(self):
        parts = self.latest(self.labels.size())
        return {"seen": self.seen} | dict(zip(("rows", "labels", "values", "weights"), parts))

    def restore(self, state, classes):
        self.seen = whole_number("the saved count of rows", state["seen"], 0, 2**62)
        count = min(self.seen, self.capacity)
        self.fill(
            saved_array(state, "rows", count, self.width, finite=False),
            saved_indices(state, "labels", 0, classes, count),
            saved_between(state, "values", -1e302, 1e302, count),
            None if state["weights"] is None else saved_between(state, "weights", 0, 1e3, count),
        )


cdef inline double uniform(Splitter self) noexcept nogil:
    self.random += 1
    return <int64_t>(scramble(self.random) >> 11) / 9007199254740992.0


cdef inline Py_ssize_t below(Splitter self, Py_ssize_t count) noexcept nogil:
    self.random += 1
    return ((scramble(self.random) >> 32) * count) >> 32


cdef inline int32_t draw_column(Splitter self) noexcept nogil:
    cdef int32_t hint = self.hints[below(self, HINTS)]
    return hint if hint >= 0 else <int32_t>below(self, self.window.width)


cdef inline Py_ssize_t draw_rival(Splitter self, Py_ssize_t row) noexcept nogil:
    # A row of another group.
    cdef Py_ssize_t rival = below(self, self.size)
    while self.group[rival] == self.group[row]:
        rival = rival + 1 if rival + 1 < self.size else 0
    return rival


cdef struct Sweep:
    # Visits each of `count` places once, so that the first SAMPLE of them are spread evenly.
    Py_ssize_t count, step, phase, place


cdef inline Sweep new_sweep(Splitter self, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t step = (count + SAMPLE - 1) // SAMPLE
    cdef Py_ssize_t phase = below(self, step) if step > 1 else 0
    return Sweep(count, step, phase, phase - step)


cdef inline Py_ssize_t next_place(Sweep* sweep) noexcept nogil:
    sweep.place += sweep.step
    if sweep.place >= sweep.count:
        sweep.phase = (sweep.phase + 1) % sweep.step
        sweep.place = sweep.phase
    return sweep.place


cdef void sample_classes(
    Splitter self, int64_t base, const int32_t* offsets, Py_ssize_t count
) noexcept nogil:
    # No class takes more than half of a full sample, so that a rare one is seen.
    cdef Py_ssize_t slot, group, quota = SAMPLE if count <= SAMPLE else SAMPLE // 2
    cdef int32_t label
    cdef int32_t labels[SAMPLE]
    cdef Sweep sweep = new_sweep(self, count)
    self.size = self.groups = 0
    for _ in range(count):
        slot = (base + offsets[next_place(&sweep)]) & (self.window.capacity - 1)
        label = self.window.labels[slot]
        group = self.group_of[label]
        if group < 0:
            group = self.groups
            self.group_of[label] = <int32_t>group
            labels[group] = label
            self.totals[group] = 0
            self.groups += 1
        if self.totals[group] < quota:
            self.totals[group] += 1
            self.rows[self.size] = &self.window.cells[slot * self.window.stride]
            self.group[self.size] = <int32_t>group
            self.size += 1
            if self.size == SAMPLE:
                break
    self.impurity = self.size
    for group in range(self.groups):
        self.group_of[labels[group]] = -1
        self.impurity -= self.totals[group] * self.totals[group] / self.size


cdef void sample_targets(
    Splitter self, int64_t base, const int32_t* offsets, Py_ssize_t count
) noexcept nogil:
    # If the first rows agree, the last place goes to one that differs.
    cdef Py_ssize_t index, slot, above = 0
    cdef double mean = 0, reach = 0, first = 0
    cdef Sweep sweep = new_sweep(self, count)
    self.size = min(count, <Py_ssize_t>SAMPLE)
    for index in range(count):
        if index >= SAMPLE and reach > 0:
            break
        slot = (base + offsets[next_place(&sweep)]) & (self.window.capacity - 1)
        if index == 0:
            first = self.window.values[slot]
        self.rows[min(index, self.size - 1)] = &self.window.cells[slot * self.window.stride]
        self.targets[min(index, self.size - 1)] = self.window.values[slot] - first
        reach = max(reach, fabs(self.window.values[slot] - first))
    self.groups = 1
    if reach == 0:
        return
    for index in range(self.size):
        self.targets[index] /= reach
        mean += self.targets[index] / self.size
    self.impurity = 0
    for index in range(self.size):
        self.targets[index] -= mean
        self.impurity += self.targets[index] * self.targets[index]
        self.group[index] = self.targets[index] > 0
        above += self.group[index]
    self.groups += 0 < above < self.size


cdef double gain(Splitter self, const Split* split) noexcept nogil:
    # The fall in squared error, which for classes is Gini impurity; -1 if a side is empty.
    cdef Py_ssize_t row, group, right = 0, first = 0
    cdef bint side
    cdef double excess, total = 0
    cdef int32_t counts[SAMPLE]
    if self.regression:
        for row in range(self.size):
            side = goes_right(split, self.rows[row])
            right += side
            total += side * self.targets[row]
        total *= total
    elif self.groups == 2:
        for row in range(self.size):
            side = goes_right(split, self.rows[row])
            right += side
            first += side & self.group[row]
        excess = first - self.totals[1] * right / self.size
        total = 2 * excess * excess
    else:
        for group in range(self.groups):
            counts[group] = 0
        for row in range(self.size):
            side = goes_right(split, self.rows[row])
            right += side
            counts[self.group[row]] += side
        for group in range(self.groups):
            excess = counts[group] - self.totals[group] * (<double>right / self.size)
            total += excess * excess
    if right == 0 or right == self.size:
        return -1
    return total * self.size / (right * (self.size - right))


cdef bint cut_column(Splitter self, int32_t column, Split* split) noexcept nogil:
    # A cut between two rows of different groups or, if they tie, between any two that differ.
    cdef Py_ssize_t row = below(self, self.size), other = 0
    cdef double share, one = self.rows[row][column], two = self.rows[draw_rival(self, row)][column]
    while one == two or memcmp(&one, &two, sizeof(double)) == 0:
        if other == self.size:
            return False
        two = self.rows[other][column]
        other += 1
    split.first = split.second = column
    split.slope = 0
    if is_number(one) and is_number(two):
        share = uniform(self)
        split.cut = share * one + (1 - share) * two
        if not min(one, two) < split.cut <= max(one, two):
            split.cut = max(one, two)
    else:
        split.cut = two if is_number(one) else one
    return True


cdef bint cut_plane(Splitter self, int32_t first, int32_t second, Split* split) noexcept nogil:
    # The least-squares direction in two columns, which for two classes is Fisher's discriminant.
    cdef Py_ssize_t row, chosen = below(self, self.size), rival = draw_rival(self, chosen)
    cdef const double* origin = self.rows[chosen]
    cdef double u, v, t, keep, slope, level, u_unit = 0, v_unit = 0
    # Sums over the rows: u and v are the two columns, and t the target. `uv` is that of u * v.
    cdef double n = 0, su = 0, sv = 0, st = 0, uu = 0, uv = 0, vv = 0, ut = 0, vt = 0
    for row in range(self.size):
        u_unit = max(u_unit, fabs(self.rows[row][first] - origin[first]))
        v_unit = max(v_unit, fabs(self.rows[row][second] - origin[second]))
    if u_unit == 0 or v_unit == 0:
        return False
    u_unit = 1 / u_unit
    v_unit = 1 / v_unit
    for row in range(self.size):
        u = (self.rows[row][first] - origin[first]) * u_unit
        v = (self.rows[row][second] - origin[second]) * v_unit
        t = (self.group[row] == self.group[chosen]) - (self.group[row] == self.group[rival])
        keep = t * t
        if not is_number(u + v):
            continue
        if self.regression:
            t = self.targets[row]
        u = keep * u
        v = keep * v
        n += keep
        su += u
        sv += v
        st += t
        uu += u * u
        uv += u * v
        vv += v * v
        ut += u * t
        vt += v * t
    cdef double ridge = self.params.split_ridge
    uu = ridge * (n * uu - su * su)
    uv = n * uv - su * sv
    vv = ridge * (n * vv - sv * sv)
    ut = n * ut - su * st
    vt = n * vt - sv * st
    slope = (uu * vt - uv * ut) / (vv * ut - uv * vt)
    # Halfway between the two groups' means.
    u = su + slope * sv
    t = (ut + su * st + slope * (vt + sv * st)) / n
    level = u / n if self.regression else ((u + t) / (n + st) + (u - t) / (n - st)) / 2
    split.first = first
    split.second = second
    split.slope = slope * (v_unit / u_unit)
    split.cut = origin[first] + split.slope * origin[second] + level / u_unit
    return isfinite(split.cut)


@cython.final
cdef class Splitter:
    """Draws from `random`, which its owner sets before each tree or leaf."""

    def __init__(self, Window window not None, bint regression, params):
        self.params = as_struct(params)
        self.window = window
        self.regression = regression
        self.least = self.params.split_rows
        self.refresh_hints()

    cdef void refresh_hints(self) noexcept nogil:
        cdef Py_ssize_t hint = 0, column
        cdef double total = 0, reached = 0, hinted = self.params.hinted_share
        for column in range(<Py_ssize_t>self.importance.size()):
            total += self.importance[column]
        for column in range(<Py_ssize_t>self.importance.size()):
            reached += self.importance[column]
            while hint < HINTS and (hint + 0.5) * total < hinted * HINTS * reached:
                self.hints[hint] = <int32_t>column
                hint += 1
        for hint in range(hint, HINTS):
            self.hints[hint] = -1

    cdef bint choose(
        self, int64_t base, const int32_t* offsets, Py_ssize_t count, bint credit, Split* best
    ) noexcept nogil:
        """Find a split for the rows `base + offsets`. With `credit`, add it to `importance`."""
        cdef Split split
        cdef int32_t other
        cdef double score, most = -1
        cdef Py_ssize_t attempt, tried = 0, width = self.window.width, wanted, start
        cdef double effort = self.params.large_node_effort if count > SAMPLE else 1
        if self.regression:
            sample_targets(self, base, offsets, count)
        else:
            sample_classes(self, base, offsets, count)
        if self.groups < 2 or width == 0:
            return False
        wanted = <Py_ssize_t>(effort * (self.params.extra_cuts + sqrt(width))) if count != 2 else 1
        start = below(self, width)
        # Constant columns do not count. If the draws find no other, every column is tried in turn.
        for attempt in range(3 * wanted + width):
            if tried >= (wanted if attempt < 3 * wanted else 1):
                break
            if cut_column(
                self,
                draw_column(self) if attempt < 3 * wanted else <int32_t>((start + attempt) % width),
                &split,
            ):
                tried += 1
                score = gain(self, &split)
                if score > most:
                    most = score
                    best[0] = split
        if most < 0:
            return False
        if width > 1:
            for _ in range(<Py_ssize_t>(effort * self.params.oblique_cuts)):
                other = draw_column(self)
                if other == best.first:
                    other = <int32_t>((other + 1 + below(self, width - 1)) % width)
                if cut_plane(self, best.first, other, &split):
                    score = gain(self, &split)
                    if score >= most:
                        most = score
                        best[0] = split
        if credit and most * self.size > self.params.significance * self.impurity:
            self.importance[best.first] += count * most / self.impurity
            self.importance[best.second] += self.params.second_credit * count * most / self.impurity
        return True


NODE = "f8,f8,i4,i4,i4,i4"


cdef inline void enlist(Tree self, Py_ssize_t leaf, int32_t offset) noexcept nogil:
    self.links[offset] = self.nodes[leaf].split.second
    self.nodes[leaf].split.second = offset


cdef int add_node(Tree self, const int32_t* offsets, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t index, slot, mask = self.window.capacity - 1, start = self.sums.size()
    cdef int32_t only = self.window.labels[(self.base + offsets[0]) & mask] if count else -1
    cdef int32_t label, differs = self.splitter.regression
    cdef double weight
    self.sums.resize(start + self.stride)
    cdef double* sums = &self.sums[start]
    for index in range(count):
        slot = (self.base + offsets[index]) & mask
        if self.splitter.regression:
            weight = self.window.weight_at(slot)
            sums[0] += weight * self.window.values[slot]
            sums[1] += weight
        else:
            label = self.window.labels[slot]
            sums[label] += self.window.values[slot]
            differs |= label ^ only
    self.nodes.push_back(Node(Split(0, 0, -1 if differs else only, -1), 0, <int32_t>count))
    return 0


cdef int extend(
    Tree self, Py_ssize_t node, int32_t* offsets, Py_ssize_t count, Py_ssize_t depth, bint credit
) except -1 nogil:
    # Split the leaf `node` for as long as its rows differ. They come oldest first, and stay so.
    cdef Split split
    cdef Py_ssize_t index, left = 0, child = self.nodes.size()
    cdef Py_ssize_t mask = self.window.capacity - 1, stride = self.window.stride
    cdef const double* cells = self.window.cells.data()
    cdef int32_t* others = self.others.data()
    cdef int32_t offset
    cdef double least = self.splitter.least
    cdef bint tries = self.nodes[node].split.first < 0 and count >= least and depth < DEEPEST
    if tries and self.splitter.choose(self.base, offsets, count, credit, &split):
        for index in range(count):  # a partition without branches
            offset = offsets[index]
            offsets[left] = others[index - left] = offset
            left += 1 - goes_right(&split, cells + ((self.base + offset) & mask) * stride)
        memcpy(offsets + left, others, (count - left) * sizeof(int32_t))
        add_node(self, offsets, left)
        add_node(self, offsets + left, count - left)
        self.nodes[node].split = split
        self.nodes[node].child = <int32_t>child
        extend(self, child, offsets, left, depth + 1, credit)
        return extend(self, child + 1, offsets + left, count - left, depth + 1, credit)
    # Rows that cannot be parted are tried ever more rarely, or they would take quadratic time.
    self.nodes[node].split.cut = least
    if self.nodes[node].split.first < 0:
        self.nodes[node].split.cut = max(
            least, self.splitter.params.retry_growth * self.nodes[node].rows
        )
    self.nodes[node].split.second = -1
    for index in range(count):
        enlist(self, node, offsets[index])
    return 0


@cython.final
cdef class Tree:
    """Holds every row of `window` from `base` on."""

    def __init__(self, Splitter splitter not None, Py_ssize_t outputs):
        self.window = splitter.window
        self.splitter = splitter
        self.outputs = outputs
        self.stride = 2 if splitter.regression else outputs
        self.fit(0, 0)

    cdef int fit(self, int64_t base, uint64_t key) except -1 nogil:
        """Grow afresh on the rows from `base` on."""
        cdef Py_ssize_t index, count = self.window.seen - base
        self.offsets.resize(count)
        self.links.resize(count)
        for index in range(count):
            self.offsets[index] = <int32_t>index
        self.others.resize(count)
        self.splitter.random = scramble(key)
        self.base = base
        self.nodes.clear()
        self.sums.clear()
        add_node(self, self.offsets.data(), count)
        return extend(self, 0, self.offsets.data(), count, 1, True)

    cdef int learn(
        self, const int32_t* path, Py_ssize_t depth, int32_t highest, uint64_t key
    ) except -1 nogil:
        """Take in the window's newest row, which passes the `depth` nodes of `path`.

        Nodes between the root and `highest` are never read again, so they are not updated.
        """
        cdef Py_ssize_t level, slot = (self.window.seen - 1) & (self.window.capacity - 1)
        cdef int32_t offset, label = self.window.labels[slot]
        cdef double weight = self.window.weight_at(slot), value = weight * self.window.values[slot]
        cdef bint regression = self.splitter.regression
        cdef Node* nodes = self.nodes.data()
        cdef double* sums = self.sums.data() + label
        cdef Node* leaf = nodes + path[depth - 1]
        self.links.push_back(-1)
        nodes[0].rows += 1
        sums[0] += value
        if regression:
            sums[1] += weight
        for level in range(depth - 1, 0, -1):
            if path[level] < highest:
                break
            nodes[path[level]].rows += 1
            sums[path[level] * self.stride] += value
            if regression:
                sums[path[level] * self.stride + 1] += weight
        enlist(self, path[depth - 1], <int32_t>self.links.size() - 1)
        if leaf.split.first == label:
            return 0
        leaf.split.first = -1
        if leaf.rows < leaf.split.cut:
            return 0
        cdef int64_t oldest = self.window.oldest() - self.base
        self.offsets.clear()
        offset = leaf.split.second
        while offset >= 0:
            if offset >= oldest:
                self.offsets.push_back(offset)
            offset = self.links[offset]
        reverse(self.offsets.begin(), self.offsets.end())
        self.others.resize(max(self.others.size(), self.offsets.size()))
        self.splitter.random = scramble(key)
        return extend(self, path[depth - 1], self.offsets.data(), self.offsets.size(), depth, False)

    def grow(self, Py_ssize_t outputs, Py_ssize_t spare):
        """Add classes. If the sums must move, leave room for `spare` more."""
        cdef vector[double] sums
        cdef size_t node, stride = outputs + spare, kept = self.outputs * sizeof(double)
        if outputs > self.stride:
            sums.resize(self.nodes.size() * stride)
            for node in range(self.nodes.size()):
                memcpy(&sums[node * stride], &self.sums[node * self.stride], kept)
            self.sums.swap(sums)
            self.stride = stride
        self.outputs = outputs

    def state(self):
        nodes = as_array(self.nodes.data(), self.nodes.size() * sizeof(Node), NODE)
        slopes, cuts, firsts, seconds, children, rows = [nodes[f].copy() for f in nodes.dtype.names]
        seconds[children == 0] = -1
        sums = doubles(self.sums).reshape(-1, self.stride)
        is_weighted = self.splitter.regression and (sums[:, 1] != rows).any()
        return {
            "base": self.base,
            "children": children,
            "firsts": firsts,
            "seconds": seconds,
            "slopes": slopes,
            "cuts": cuts,
            "rows": rows,
            "sums": sums[:, :self.outputs].copy(),
            "weights": sums[:, 1].copy() if is_weighted else None,
        }

    def frozen_state(self, double noise):
        """It tests for no rare category, and its mean targets are rounded within `noise`."""
        state = self.state()
        children = state["children"]
        rows = state["rows"]
        is_rare = (children > 0) & np.isnan(state["cuts"])
        is_rare[is_rare] = rows[children[is_rare] + 1] < LEAST_SHARED
        state["cuts"][is_rare] = np.inf
        if self.splitter.regression:
            weights = rows if state["weights"] is None else state["weights"]
            means = state["sums"][:, 0] / np.maximum(weights, 1e-300)
            steps = grain(noise) / np.where(rows < LEAST_SHARED, 1, 8)
            state["sums"][:, 0] = weights * rounded(means, steps)
        return state

    def restore(self, state, Py_ssize_t longest):
        """Load `state` after the window's. No tree holds more than `longest` rows."""
        seen = self.window.seen
        self.base = whole_number("a saved tree's base", state["base"], max(0, seen - longest), seen)
        children = saved_indices(state, "children", 0, 2**30, None)
        count = len(children)
        inner = np.flatnonzero(children)
        firsts = saved_indices(state, "firsts", -1, max(self.window.width, self.outputs), count)
        seconds = saved_indices(state, "seconds", -1, self.window.width, count)
        cdef const int32_t[::1] child = children
        cdef const int32_t[::1] first = firsts
        cdef const int32_t[::1] second = seconds
        cdef const int32_t[::1] rows = saved_indices(state, "rows", 0, longest + 1, count)
        cdef const double[::1] slopes = saved_array(state, "slopes", count)
        cdef const double[::1] cuts = saved_array(state, "cuts", count, finite=False)
        least = -1e308 if self.splitter.regression else 0
        sums = saved_between(state, "sums", least, 1e308, count, self.outputs)
        cdef Py_ssize_t node, offset
        cdef const double* row
        cdef vector[int32_t] depths = vector[int32_t](count, 1)
        damaged = ValueError("a saved tree is damaged")
        if (
            not np.array_equal(np.sort(children[inner]), np.arange(1, count, 2))
            or count % 2 == 0
            or (children[inner] <= inner).any()
            or (np.minimum(firsts, seconds)[inner] < 0).any()
            or (firsts[inner] >= self.window.width).any()
        ):
            raise damaged
        self.nodes.clear()
        for node in range(count):
            self.nodes.push_back(Node(
                Split(slopes[node], cuts[node], first[node], second[node] if child[node] else -1),
                child[node],
                rows[node],
            ))
            if child[node]:
                depths[child[node]] = depths[child[node] + 1] = depths[node] + 1
                if depths[node] == DEEPEST:
                    raise damaged
        sums = np.pad(sums, [(0, 0), (0, self.stride - self.outputs)])
        if self.splitter.regression and state["weights"] is None:
            sums[:, 1] = rows
        elif self.splitter.regression:
            sums[:, 1] = saved_between(state, "weights", 0, 1e100, count)
        load_doubles(self.sums, sums)
        self.links.resize(seen - self.base)
        for offset in range(max(0, self.window.oldest() - self.base), seen - self.base):
            node = (self.base + offset) & (self.window.capacity - 1)
            row = &self.window.cells[node * self.window.stride]
            node = 0
            while child[node]:
                node = child[node] + goes_right(&self.nodes[node].split, row)
            enlist(self, node, <int32_t>offset)
