"""One model of reward for all items, from the context, the item and their products."""

cimport cython
from libc.math cimport exp, fabs, floor, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from stochad._core.auto.hashed cimport Feature, HashedModel, Weight
from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.cells cimport bits_of, is_number, is_time, milliseconds_of
from stochad._core.base.extras cimport Extra
from stochad._core.base.fields cimport BAD, NESTED, VECTOR, FieldReader, Findings, Place, category
from stochad._core.base.random cimport keyed_uniform, pick, scramble
from stochad._core.base.words cimport MARK, Word, next_word

import numpy as np

from stochad._base.cells import parts_of
from stochad._base.limits import MOST_DEPTH
from stochad._base.blur import LEAST_SHARED
from stochad._base.saved import saved_between

ctypedef pair[uint64_t, double] Term  # a key and its value

# The models. The first two leave out the products with an item's id, which need many rows.
cdef enum:
    SHARED
    SHARED_DRIFTING
    FULL
    FULL_DRIFTING
    MODELS

cdef enum:
    SCALES = 4096  # hashed slots, each with a count, a mean and a mean deviation
    CROSSED = 128  # the most terms of a context, or of an item, that enter products
    HOUR = 3_600_000

cdef enum:
    OF_CONTEXT = 1
    OF_ITEM
    OF_ID


cdef bint by_key(const Term& one, const Term& two) noexcept nogil:
    return one.first < two.first


@cython.final
cdef class Rows:
    """A context, then items. Reading them changes no model."""

    cdef vector[Term] cells  # as `base/cells.pxd` encodes them; an item's first is its id
    cdef vector[Term] tokens
    cdef vector[pair[size_t, size_t]] starts
    cdef FieldReader field   # reads every cell
    cdef readonly Findings findings

    def __cinit__(self, FieldReader field not None):
        if field.length:
            raise ValueError("a reader for all cells has no places")
        self.field = field
        self.findings = Findings(False, False)
        self.starts.resize(1)

    cdef bint add_cell(self, name, cell, uint64_t side, int depth) except -1:
        cdef uint64_t key = scramble(category(str(name)) ^ side)
        cdef double value = 0
        cdef int outcome = self.field.read(cell, &value, self.findings, Place(0, key))
        if depth > MOST_DEPTH:
            outcome = self.findings.refuse(None, f"nested more than {MOST_DEPTH} deep, the limit")
        if outcome == BAD:
            self.findings.name = name
            return False
        if outcome == NESTED or outcome == VECTOR:
            for part_name, part in parts_of(name, self.findings.cell):
                if not self.add_cell(part_name, part, side, depth + 1):
                    return False
            return True
        self.cells.push_back(Term(key, value))
        self.add_tokens(key)
        return True

    cdef int add_tokens(self, uint64_t key) except -1:
        cdef Extra extra
        cdef Word word
        cdef size_t index, first = self.tokens.size()
        for extra in self.findings.extras.entries:
            word.stop = 0
            if extra.value:
                self.tokens.push_back(Term(extra.key, 1))
            while not extra.value and next_word(extra.text, &word):
                if word.role != MARK and self.tokens.size() - first < <size_t>extra.most_words:
                    self.tokens.push_back(Term(key ^ word.key, 1))
        for index in range(first, self.tokens.size()):
            self.tokens[index].second = 1 / sqrt(self.tokens.size() - first)
        return self.findings.extras.clear()

    cdef bint add_row(self, row, uint64_t side) except -1:
        cdef size_t first = self.cells.size(), first_token = self.tokens.size()
        for name, cell in (<dict>row).items() if type(row) is dict else enumerate(row or ()):
            if not self.add_cell(name, cell, side, 0):
                return False
        # So that a dict's order does not matter.
        sort(self.cells.begin() + first, self.cells.end(), by_key)
        sort(self.tokens.begin() + first_token, self.tokens.end(), by_key)
        self.starts.push_back(pair[size_t, size_t](self.cells.size(), self.tokens.size()))
        return True

    def read(self, context, list ids not None, list features not None):
        """A row is a dict, a list or None. Returns None, or the place of a bad one."""
        if not self.add_row(context, OF_CONTEXT):
            return 0
        for place, (item, row) in enumerate(zip(ids, features), 1):
            # An id is a name, so it has no words: its exact spelling is hashed.
            self.cells.push_back(Term(scramble(category(item) ^ OF_ID), 0))
            if not self.add_row(row, OF_ITEM):
                return place

    cdef inline Py_ssize_t items(self) noexcept nogil:
        return self.starts.size() - 2


@cython.final
cdef class RewardModel:
    """Four logistic models in one table of hashed weights, mixed by their recent log loss."""

    cdef HashedModel table
    cdef public int64_t rounds
    cdef double[:, ::1] scales
    cdef vector[double] trust
    cdef double noise  # the recent mean square of the errors
    cdef double id_prior, term_prior, product_prior, id_product_prior
    cdef double slow_drift, fast_drift, switch_chance, optimism, gamma_scale
    cdef vector[Term] context, item
    cdef Py_ssize_t shared  # how many of the table's features the first models use
    cdef double chances[MODELS]
    cdef double variance    # of the part of the score that is the item's own

    def __init__(self, dict params not None, dict auto_params not None):
        self.table = HashedModel(MODELS, params["weights"], 0, auto_params)
        self.id_prior, self.term_prior = params["id_prior"], params["term_prior"]
        self.product_prior = params["product_prior"]
        self.id_product_prior = params["id_product_prior"]
        self.slow_drift, self.fast_drift = params["slow_drift"], params["fast_drift"]
        self.switch_chance, self.optimism = params["switch_chance"], params["optimism"]
        self.gamma_scale = params["gamma_scale"]
        self.scales = np.zeros((SCALES, 3))
        self.trust.assign(<size_t>MODELS, 1.0 / MODELS)
        self.noise = 0.25

    cdef int find_terms(self, Rows rows, Py_ssize_t row, vector[Term]* terms) except -1 nogil:
        cdef size_t index
        cdef uint64_t key
        cdef double cell
        cdef const double* scale
        terms.clear()
        for index in range(rows.starts[row].first + (row > 0), rows.starts[row + 1].first):
            key, cell = rows.cells[index].first, rows.cells[index].second
            if is_time(cell):
                terms.push_back(Term(scramble(key + milliseconds_of(cell) // HOUR % 24), 0.5))
                terms.push_back(Term(scramble(~key + milliseconds_of(cell) // HOUR // 24 % 7), 0.5))
            elif not is_number(cell):
                if bits_of(cell) << 13:
                    terms.push_back(Term(scramble(key ^ bits_of(cell)), 1))
            else:
                scale = &self.scales[key % SCALES, 0]
                if scale[2] > 0:
                    terms.push_back(Term(key, min(max((cell / 4 - scale[1]) / scale[2], -4), 4)))
                if cell == floor(cell) and cell != 0:  # it may be an id
                    terms.push_back(Term(scramble(key ^ bits_of(cell)), 0.7))
        for index in range(rows.starts[row].second, rows.starts[row + 1].second):
            terms.push_back(rows.tokens[index])
        return 0

    cdef void observe(self, Rows rows, Py_ssize_t row) noexcept nogil:
        cdef size_t index
        cdef double shift, reach
        cdef double* scale
        for index in range(rows.starts[row].first + (row > 0), rows.starts[row + 1].first):
            if is_number(rows.cells[index].second):
                scale = &self.scales[rows.cells[index].first % SCALES, 0]
                shift = rows.cells[index].second / 4 - scale[1]
                if scale[0] > 8 and scale[2] > 0:  # a wild value moves them little
                    reach = min(8 * scale[2], 1e307)
                    shift = min(max(shift, -reach), reach)
                scale[0] = min(scale[0] + 1, 10_000)
                scale[1] += shift / scale[0]
                if scale[0] > 1:
                    scale[2] += (1.25 * fabs(shift) - scale[2]) / (scale[0] - 1)

    cdef double score(self, Rows rows, Py_ssize_t row) except? -1 nogil:
        # The chance of reward. `context` must hold its terms.
        cdef Py_ssize_t one, two, model, index
        cdef uint64_t identity = rows.cells[rows.starts[row].first].first
        self.find_terms(rows, row, &self.item)
        cdef Py_ssize_t contexts = min(<Py_ssize_t>self.context.size(), <Py_ssize_t>CROSSED)
        cdef Py_ssize_t items = min(<Py_ssize_t>self.item.size(), <Py_ssize_t>CROSSED)
        # Many terms share a prior, so that the score's own stays moderate.
        cdef double unit = sqrt(self.term_prior * 8 / (8 + self.context.size() + self.item.size()))
        self.table.features.clear()
        self.table.add(identity, sqrt(self.id_prior))
        self.table.add(0, 2)
        for one in range(<Py_ssize_t>self.context.size()):
            self.table.add(self.context[one].first, unit * self.context[one].second)
        for two in range(<Py_ssize_t>self.item.size()):
            self.table.add(self.item[two].first, unit * self.item[two].second)
        unit = sqrt(self.product_prior * 32 / (32 + contexts * items))
        for one in range(contexts):
            for two in range(items):
                self.table.add(
                    3 * self.context[one].first + self.item[two].first,
                    unit * self.context[one].second * self.item[two].second,
                )
        self.shared = self.table.features.size()
        unit = sqrt(self.id_product_prior * 8 / (8 + contexts))
        for one in range(contexts):
            self.table.add(3 * self.context[one].first + identity, unit * self.context[one].second)
        cdef const Feature* features = self.table.features.data()
        cdef const Weight* weights
        cdef double* scores = self.chances
        cdef double chance = 0
        for model in range(MODELS):
            scores[model] = 0
        self.variance = self.id_prior
        for index in range(<Py_ssize_t>self.table.features.size() if self.table.weights else 0):
            weights = self.table.weights + features[index].place
            for model in range(0 if index < self.shared else FULL, MODELS):
                scores[model] += features[index].value * weights[model].mean
            if index == 0:
                self.variance *= 1 - weights[FULL].settled
        for model in range(MODELS):
            scores[model] = 1 / (1 + exp(-min(max(scores[model], -20), 20)))
            chance += self.trust[model] * scores[model]
        return chance

    def policy(self, Rows rows not None):
        """Inverse gap weighting (Foster and Rakhlin, 2020), and each item's expected reward."""
        cdef Py_ssize_t item, best = 0, count = rows.items()
        if count < 1:
            raise ValueError("there is no item")
        cdef vector[double] chances = vector[double](count), rewards = vector[double](count)
        cdef double top, rest = 1, chance
        cdef double gamma = self.gamma_scale * sqrt(count * <double>self.rounds / self.noise)
        with nogil:
            self.find_terms(rows, 0, &self.context)
            for item in range(count):
                rewards[item] = chance = self.score(rows, item + 1)
                chances[item] = chance + self.optimism * chance * (1 - chance) * sqrt(self.variance)
                best = item if chances[item] > chances[best] else best
            top = chances[best]
            for item in range(count):
                chances[item] = 1 / (count + gamma * (top - chances[item])) if item != best else 0
                rest -= chances[item]
            chances[best] = rest
        return chances, rewards

    def learn(self, Rows rows not None, double reward):
        """`rows` holds the one item that was shown, and `reward` lies in [0, 1]."""
        cdef Py_ssize_t model
        cdef double chance, total = 0
        if rows.items() != 1:
            raise ValueError("one item is learned at a time")
        self.find_terms(rows, 0, &self.context)
        chance = self.score(rows, 1)
        self.table.allocate()
        self.table.count_rows()
        self.rounds += 1
        self.noise += ((reward - chance) ** 2 - self.noise) / min(self.rounds + 4, 2000)
        self.noise = max(self.noise, 1e-12)
        for model in range(MODELS - 1, -1, -1):
            chance = self.chances[model]
            if model < FULL:
                self.table.features.resize(self.shared)
            self.table.drift = self.fast_drift if model % 2 else self.slow_drift
            self.table.step(
                model, reward - chance, max(chance * (1 - chance), fabs(reward - chance) / 16)
            )
            self.trust[model] *= exp(reward * log(chance) + (1 - reward) * log(1 - chance))
            total += self.trust[model]
        for model in range(MODELS):
            self.trust[model] /= total
            self.trust[model] += self.switch_chance * (1.0 / MODELS - self.trust[model])
        self.observe(rows, 0)
        self.observe(rows, 1)

    def state(self):
        return {
            "table": self.table.state(),
            "scales": np.array(self.scales),
            "trust": doubles(self.trust),
            "noise": np.array(self.noise),
        }

    def frozen_state(self):
        scales = np.array(self.scales)
        scales[scales[:, 0] < LEAST_SHARED] = 0
        return self.state() | {"table": self.table.frozen_state(), "scales": scales}

    def restore(self, state):
        self.table.restore(state["table"])
        self.scales = saved_between(state, "scales", -1.7e308, 1.7e308, SCALES, 3)
        load_doubles(self.trust, saved_between(state, "trust", 1e-100, 1, MODELS))
        self.noise = saved_between(state, "noise", 1e-12, 1)


def draw(vector[double] chances, uint64_t key, uint64_t rounds, uint64_t draws):
    """The place of one of `chances`, by a hash of the other arguments."""
    return pick(chances.data(), chances.size(), keyed_uniform(key, rounds, draws))
