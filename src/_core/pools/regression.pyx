"""The pools of regression: lists of functions, descent over affine ones, and monotone ones."""

from libc.math cimport INFINITY, ceil, exp, exp2, fabs, isnan, log, log2, sqrt
from libc.string cimport memcmp, memcpy

from stochad._core.base.losses cimport CUSTOM, SQUARED, RoundRandom, TargetScale
from stochad._core.base.pool cimport Pool
from stochad._core.base.random cimport pick
from stochad._core.pools.cuts cimport CutForest
from stochad._core.pools.decay cimport decay, set_decay

import numpy as np

from stochad._base.saved import saved_between

cdef double FARTHEST = 1e50
cdef double HULL_TOLERANCE = 1e-4


cdef class Whitening:
    """An affine map of a row's first entries. A cell that is no number counts as its `fills`."""

    def __init__(self, centres, scales, offsets, basis, rank, fills):
        self.fills = fills
        self.centres = centres
        self.scales = scales
        self.offsets = offsets
        self.basis = basis
        self.columns = len(centres)
        self.rank = rank
        self.outputs, self.row = np.zeros((2, self.columns + 1))

    cdef const double* coordinates(self, const double* x) noexcept nogil:
        cdef Py_ssize_t column, output
        cdef double* outputs = &self.outputs[0]
        cdef const double* weights
        cdef double cell
        if self.filled and memcmp(x, &self.row[0], self.columns * sizeof(double)) == 0:
            return outputs
        self.outputs[:] = 0
        for column in range(self.columns):
            self.row[column] = cell = x[column]
            if isnan(cell):
                cell = self.fills[column]
            cell = (cell - self.centres[column]) / self.scales[column]
            cell = min(max(cell, -FARTHEST), FARTHEST) - self.offsets[column]
            weights = &self.basis[column, 0]
            for output in range(self.columns):
                outputs[output] += cell * weights[output]
        self.filled = self.on_hull = True
        for output in range(self.rank, self.columns):
            self.on_hull &= fabs(outputs[output]) <= HULL_TOLERANCE
        return outputs


# The weights are remade from the losses before any two can have moved apart by exp(DRIFT), and
# at least every 4,096 rounds. Those below exp(-CUTOFF) then count as 0.
cdef double DRIFT = 100
cdef double LEAST_DRIFT = DRIFT / 4096
cdef double CUTOFF = 200
cdef double WORK_BETWEEN_SIGNALS = 1e7
cdef double LARGEST_SAVED = 1e290


cdef class CoverPool(Pool):
    """Plays the weighted mean if the loss is convex, and otherwise one function drawn by weight.

    Its `best_loss` is in the scale's units, less all that the list can have lost to its space.
    """

    cdef TargetScale scale
    cdef RoundRandom random
    cdef Py_ssize_t size
    cdef double[::1] losses, weights
    cdef double drift, slack

    # At `row`, function i predicts values[choices[i]], and the list may lose `row_slack`.
    cdef double[::1] row, values
    cdef int[::1] choices
    cdef double row_slack
    cdef bint filled
    cdef double[:, ::1] charges  # for each value, its cost and the factor for its weight

    def __init__(
        self, width, eta, TargetScale scale not None, RoundRandom random not None, size, values
    ):
        super().__init__(width, 1, eta)
        self.scale = scale
        self.random = random
        self.size = size
        self.losses = np.zeros(size)
        self.weights = np.ones(size)
        self.row = np.empty(width)
        self.values = values
        self.choices = np.arange(size, dtype=np.intc)
        self.charges = np.empty((len(values), 2))

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return min(rows, 1 + <Py_ssize_t>(WORK_BETWEEN_SIGNALS / self.size))

    cdef int evaluate(self) except -1 nogil:
        raise NotImplementedError

    cdef int look(self, const double* x) except -1 nogil:
        if not self.filled or memcmp(x, &self.row[0], self.width * sizeof(double)):
            self.filled = False
            memcpy(&self.row[0], x, self.width * sizeof(double))
            self.evaluate()
            self.filled = True
        return 0

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t index
        cdef double total = 0, mean = 0, low = self.scale.low
        cdef const double* weights = &self.weights[0]
        cdef const double* values = &self.values[0]
        cdef const int* choices = &self.choices[0]
        self.look(x)
        # In twos, which halves the chain of additions that each must wait for the last.
        if self.size % 2:
            total = weights[0]
            mean = weights[0] * (values[choices[0]] - low)
        for index in range(self.size % 2, self.size, 2):
            total += weights[index] + weights[index + 1]
            mean += (
                weights[index] * (values[choices[index]] - low)
                + weights[index + 1] * (values[choices[index + 1]] - low)
            )
        if self.scale.loss.convex:
            out[0] = min(low + mean / total, self.scale.high)
        else:
            index = pick(&self.weights[0], self.size, total * self.random.uniform())
            out[0] = self.values[self.choices[index]]
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t index
        cdef double least = INFINITY, most = 0
        cdef double* losses = &self.losses[0]
        cdef double* weights = &self.weights[0]
        cdef const double* charges = &self.charges[0, 0]
        cdef const double* charge
        cdef const int* choices = &self.choices[0]
        self.look(x)
        for index in range(self.values.shape[0]):
            self.charges[index, 0] = self.share * self.scale.cost(self.values[index], loss[0])
            least = min(least, self.charges[index, 0])
            most = max(most, self.charges[index, 0])
        for index in range(self.values.shape[0]):
            self.charges[index, 1] = exp(self.eta * (least - self.charges[index, 0]))
        for index in range(self.size):
            charge = charges + 2 * choices[index]
            losses[index] += charge[0]
            weights[index] *= charge[1]
        self.slack += self.row_slack
        self.drift += max(self.eta * (most - least), LEAST_DRIFT)
        if self.drift > DRIFT:
            self.reweigh()
        return 0

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t index
        cdef double least = INFINITY, exponent
        for index in range(self.size):
            least = min(least, self.losses[index])
        for index in range(self.size):
            exponent = self.eta * (self.losses[index] - least)
            self.weights[index] = exp(-exponent) if exponent < CUTOFF else 0
        self.drift = 0

    def heaviest(self, count):
        """At most `count` pairs (share of the weight, index of the function)."""
        weights = np.asarray(self.weights)
        order = np.argsort(self.losses, kind="stable")[:count]
        return list(zip((weights[order] / weights.sum()).tolist(), order.tolist()))

    def best_loss(self):
        return float(np.min(self.losses)) - self.slack

    def state(self):
        return {"losses": np.array(self.losses), "slack": np.array(self.slack)}

    def restore(self, state):
        self.losses = saved_between(state, "losses", 0, LARGEST_SAVED, self.size)
        self.slack = saved_between(state, "slack", 0, LARGEST_SAVED)
        self.reweigh()


cdef Py_ssize_t LISTED_CELLS = 1 << 20  # in the table of one block


cdef class ListedPool(CoverPool):
    """A grid in Python, held to the range. `listed(rows)` has shape (size, len(rows))."""

    cdef object listed
    cdef const double[:, ::1] block, table  # rows seen ahead, and a line of values for each
    cdef Py_ssize_t cursor                  # no row before it will come again

    def __init__(self, width, eta, scale, random, size, listed):
        super().__init__(width, eta, scale, random, size, np.empty(size))
        self.listed = listed
        self.block = np.empty((0, width))

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        rows = min(rows, max(1, LISTED_CELLS // self.size))
        if rows > 1:
            self.look_ahead(X, rows)
        return rows

    cdef int look_ahead(self, const double* X, Py_ssize_t rows) except -1:
        block = np.array(<double[:rows, :self.width]><double*>X)
        table = self.listed(block).T.clip(self.scale.low, self.scale.high)
        self.table = np.ascontiguousarray(table).reshape(rows, self.size)
        self.block = block
        self.cursor = 0
        return 0

    cdef int evaluate(self) except -1 nogil:
        cdef size_t size = self.width * sizeof(double)
        while self.cursor < self.block.shape[0] and memcmp(
            &self.row[0], &self.block[self.cursor, 0], size
        ):
            self.cursor += 1
        if self.cursor == self.block.shape[0]:
            with gil:
                self.look_ahead(&self.row[0], 1)
        memcpy(&self.values[0], &self.table[self.cursor, 0], self.size * sizeof(double))
        return 0


cdef class FunctionPool(CoverPool):
    """Python functions, held to the range. `checked(index, x, output)` reads an unusual output."""

    cdef tuple functions
    cdef object checked

    def __init__(self, width, eta, scale, random, functions, checked):
        super().__init__(width, eta, scale, random, len(functions), np.empty(len(functions)))
        self.functions = tuple(functions)
        self.checked = checked

    cdef int evaluate(self) except -1 nogil:
        cdef Py_ssize_t index
        cdef double value
        with gil:
            # Over bytes, so that no function can change the row.
            x = np.frombuffer((<char*>&self.row[0])[:self.width * sizeof(double)])
            for index in range(self.size):
                output = self.functions[index](x)
                value = output if isinstance(output, float) else INFINITY
                if not fabs(value) < INFINITY:
                    value = self.checked(index, x, output)
                self.values[index] = min(max(value, self.scale.low), self.scale.high)
        return 0


cdef class LatticePool(CoverPool):
    """Affine functions whose coefficients are multiples of `spacing`, with the range as [0, 1].

    Each row of `slopes` goes with every constant up to its `reaches` steps from the middle of the
    range. Outputs are rounded to `levels` steps, so a round takes only that many losses and exps.
    """

    cdef Whitening frame
    cdef const int[:, ::1] slopes
    cdef const int[::1] reaches
    cdef double spacing
    cdef int levels

    def __init__(
        self, width, eta, TargetScale scale not None, random, frame, slopes, reaches, spacing,
        levels,
    ):
        values = np.array([scale.value_at(position) for position in np.linspace(0, 1, levels + 1)])
        super().__init__(width, eta, scale, random, int((2 * reaches + 1).sum()), values)
        self.frame = frame
        self.slopes = slopes
        self.reaches = reaches
        self.spacing = spacing
        self.levels = levels

    cdef int evaluate(self) except -1 nogil:
        cdef const double* point = self.frame.coordinates(&self.row[0])
        cdef Py_ssize_t run, axis
        cdef int* choices = &self.choices[0]
        cdef int step, reach, length, levels = self.levels
        cdef double top = self.levels, stride = self.spacing * self.levels, middle, error = 1
        for run in range(self.reaches.shape[0]):
            middle = 0
            reach = self.reaches[run]
            for axis in range(self.frame.rank):
                middle += self.slopes[run, axis] * point[axis]
            middle = middle * stride + (top + 1) / 2
            # A far run is all at one end. Moved closer, it can be clipped as integers, which the
            # compiler vectorises.
            middle = min(max(middle, -1 - reach * stride), top + 1 + reach * stride)
            length = 2 * reach + 1
            for step in range(length):
                choices[step] = min(max(<int>(middle + (step - reach) * stride), <int>0), levels)
            choices += length
        for axis in range(self.frame.rank):
            error += fabs(point[axis])
        error = (error * self.spacing + 1 / top) / 2 if self.frame.on_hull else 1
        self.row_slack = self.scale.steepness * min(error, 1.0)
        return 0


# With the range as [0, 1], a function that keeps to it on the past inputs has coefficients within
# this distance of the constant 1/2.
cdef double RADIUS = 0.5
# Regret is at most (1 / (2 STEP) + STEP) times the root of the summed squared gradients.
cdef double STEP = 0.25
# Half the width of the chord that stands in for the loss's slope.
cdef double CHORD = 2.0 ** -20


cdef class DescentPool(Pool):
    """Its `best_loss` is a lower bound, in the scale's units, from the tangents of the losses."""

    cdef TargetScale scale
    cdef Whitening frame
    cdef double farthest           # an input whose coordinates are longer is an outlier
    cdef double[::1] coefficients  # the frame's coordinates, then the constant
    cdef double squared_gradients
    # The sum of the tangents, as a function of the coefficients.
    cdef double[::1] tangent_slopes
    cdef double tangent_height

    def __init__(self, width, TargetScale scale not None, Whitening frame not None, farthest):
        super().__init__(width, 1, 0)
        self.scale = scale
        self.frame = frame
        self.farthest = farthest
        self.coefficients, self.tangent_slopes = np.zeros((2, frame.rank + 1))

    cdef double position(self, const double* point) noexcept nogil:
        cdef double position = 0.5 + self.coefficients[self.frame.rank]
        cdef Py_ssize_t axis
        for axis in range(self.frame.rank):
            position += self.coefficients[axis] * point[axis]
        return min(max(position, 0.0), 1.0)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        out[0] = self.scale.value_at(self.position(self.frame.coordinates(x)))
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const double* point = self.frame.coordinates(x)
        cdef Py_ssize_t axis, rank = self.frame.rank
        cdef double position = self.position(point), length = 1, norm = 0, step
        cdef double before = max(position - CHORD, 0.0), after = min(position + CHORD, 1.0)
        cdef double cost = self.scale.cost_at(before, loss[0])
        cdef double slope = (self.scale.cost_at(after, loss[0]) - cost) / (after - before)
        cost *= self.share
        slope *= self.share
        if (position == 1 and slope < 0) or (position == 0 and slope > 0):
            slope = 0
        for axis in range(rank):
            length += point[axis] * point[axis]
        length = sqrt(length)
        if length > self.farthest:
            slope *= self.farthest / length
        elif self.frame.on_hull:
            # Lowered by all that the chord can lie above the loss.
            self.tangent_height += cost + slope * (0.5 - before) - 4 * CHORD * self.scale.steepness
            self.tangent_slopes[rank] += slope
            for axis in range(rank):
                self.tangent_slopes[axis] += slope * point[axis]
        self.squared_gradients += (slope * length) * (slope * length)
        if self.squared_gradients == 0:
            return 0
        step = STEP * slope / sqrt(self.squared_gradients)
        for axis in range(rank + 1):
            self.coefficients[axis] -= step * (point[axis] if axis < rank else 1)
            norm += self.coefficients[axis] * self.coefficients[axis]
        if norm > RADIUS * RADIUS:
            for axis in range(rank + 1):
                self.coefficients[axis] *= RADIUS / sqrt(norm)
        return 0

    def best_loss(self):
        return self.tangent_height - RADIUS * float(np.hypot.reduce(np.abs(self.tangent_slopes)))

    def state(self):
        return {
            "coefficients": np.array(self.coefficients),
            "squared_gradients": np.array(self.squared_gradients),
            "tangent_slopes": np.array(self.tangent_slopes),
            "tangent_height": np.array(self.tangent_height),
        }

    def restore(self, state):
        size = self.frame.rank + 1
        largest = LARGEST_SAVED
        self.coefficients = saved_between(state, "coefficients", -1, 1, size)
        self.squared_gradients = saved_between(state, "squared_gradients", 0, largest)
        self.tangent_slopes = saved_between(state, "tangent_slopes", -largest, largest, size)
        self.tangent_height = saved_between(state, "tangent_height", -largest, largest)


cdef double ROUNDING = 1e-9


cdef class MonotonePool(CutForest):
    """Level k's thresholds say whether to predict at least k. They pay the loss's step there.

    Class 0 stands for "no" at every level, and class k for "yes" at level k. For a convex loss,
    the sum of the levels' chances of "yes" loses no more than the levels do together.

    With no `eta`, the rate follows V, the levels' mean sum of the variances of their losses. It
    stays just under min(1, sqrt(ln N / V)), which makes regret O(sqrt(V ln N) + ln N).
    """

    cdef TargetScale scale
    cdef Py_ssize_t levels
    cdef double[::1] steps
    cdef double[:, ::1] constant_tops  # by level, times `constants`: always no, always yes
    # The cost of the lowest level, less what rounding a function to the levels can cost.
    cdef double floor
    cdef bint adaptive
    cdef double variance
    cdef double[::1] chances           # of "yes" at each level, in the cell `surveyed`
    cdef Py_ssize_t surveyed           # -1 after a charge

    def __init__(self, eta, TargetScale scale not None, cuts, levels):
        self.scale = scale
        self.levels = levels
        self.adaptive = eta is None
        self.chances = np.empty(levels)
        self.surveyed = -1
        eta = 1 if eta is None else eta
        self.steps = np.zeros(levels + 1)
        self.constant_tops = np.empty((levels, 2))
        starts = np.unique(np.array([0, len(cuts)], dtype=np.intp))
        pairs = [(0, level + 1) for level in range(levels)]
        features = np.zeros(len(starts) - 1, dtype=np.intp)
        CutForest.__init__(self, 1, levels + 1, eta, features, starts, cuts, pairs)
        self.outputs = 1

    cdef void weigh_roots(self) noexcept nogil:
        cdef Py_ssize_t level
        cdef double least, cut_loss = INFINITY
        self.constants[:] = 1
        for level in range(self.levels):
            if self.columns:
                cut_loss = self.root_losses(0, level).forward
            least = min(cut_loss, self.totals[0], self.totals[level + 1])
            self.constant_tops[level, 0] = decay(&self.rate, self.totals[0] - least)
            self.constant_tops[level, 1] = decay(&self.rate, self.totals[level + 1] - least)
            if self.columns:
                self.tops[0, level, 0] = (
                    self.root_sums(0, level).forward * decay(&self.rate, cut_loss - least)
                )
                self.tops[0, level, 1] = 0

    cdef void survey(self, const double* x) noexcept nogil:
        cdef Py_ssize_t level, cell = self.locate(x)[0] if self.columns else 0
        cdef double yes, total
        if cell == self.surveyed:
            return
        for level in range(self.levels):
            yes = self.constant_tops[level, 1] * self.constants[level + 1]
            total = yes + self.constant_tops[level, 0] * self.constants[0]
            if self.columns:
                yes += self.passed(0, level, cell).forward
                total += self.tops[0, level, 0]
            self.chances[level] = min(yes / total, 1.0)
        self.surveyed = cell

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t level
        cdef double height = 0
        self.survey(x)
        for level in range(self.levels):
            height += self.chances[level]
        out[0] = self.scale.value_at(height / self.levels)
        return 0

    cdef int tune(self) except -1 nogil:
        # Powers of sqrt(2), since each change remakes every weight.
        cdef double excess = max(1.0, self.variance / log(self.cuts.shape[0] + 2.0))
        cdef double eta = exp2(-ceil(log2(excess)) / 2)
        if self.adaptive and eta != self.eta:
            self.eta = eta
            set_decay(&self.rate, eta, self.rate.cutoff)
            self.rebuild()
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t level
        cdef double lowest = self.scale.cost_at(0, loss[0]), below = lowest, above
        cdef double largest_step = self.scale.steepness / self.levels, chance, step
        for level in range(1, self.levels + 1):
            above = self.scale.cost_at(<double>level / self.levels, loss[0])
            self.steps[level] = (above - below) / largest_step
            if level > 1 and self.scale.loss.form == CUSTOM and (
                self.steps[level - 1] - self.steps[level]
                > ROUNDING * (1 + fabs(above) + self.resolution()) / largest_step
            ):
                with gil:
                    raise ValueError(
                        f"Monotone needs a loss that is convex in the prediction; for the target "
                        f"{loss[0]!r} this one is not"
                    )
            below = above
        lowest *= self.share
        for level in range(1, self.levels + 1):
            self.steps[level] *= self.share
        if self.adaptive:
            self.survey(x)
            for level in range(self.levels):
                chance = self.chances[level]
                step = self.steps[level + 1]
                self.variance += chance * (1 - chance) * step * step / self.levels
        self.charge_trees(x, &self.steps[0])
        # A function rounded to the levels at random pays the chord between them, on average.
        self.floor += lowest - self.share * (
            (0.5 / self.levels) ** 2 if self.scale.loss.form == SQUARED else largest_step / 2
        )
        self.surveyed = -1
        return self.tune()

    cdef double resolution(self) noexcept nogil:
        # Far from 0, the levels themselves are unevenly rounded.
        cdef double span = self.scale.high - self.scale.low
        return self.scale.steepness * fabs(self.scale.low) / span if span > 0 else 0

    def best_loss(self):
        """In the scale's units, a lower bound for nondecreasing functions that rise at the cuts."""
        cdef double total = 0, least
        cdef Py_ssize_t level
        for level in range(self.levels):
            least = min(self.totals[0], self.totals[level + 1])
            if self.columns:
                least = min(least, self.least_losses(0, level).forward)
            total += self.shared + least
        return self.floor + total * self.scale.steepness / self.levels

    def state(self):
        own = {"floor": np.array(self.floor), "variance": np.array(self.variance)}
        return CutForest.state(self) | own

    def restore(self, state):
        self.floor = saved_between(state, "floor", -1e290, 1e290)
        self.variance = saved_between(state, "variance", 0, 1e290)
        self.surveyed = -1
        self.tune()
        CutForest.restore(self, state)
