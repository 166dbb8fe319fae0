"""Chooses a node's split: the best of a few random ones, on a sample of its rows."""

cimport cython
from libc.math cimport fabs, isfinite, sqrt

from stochad._core.auto.parameters cimport as_struct
from stochad._core.base.cells cimport is_number
from stochad._core.base.random cimport scramble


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
