"""One model of reward for all items, from the context, the item and their products."""

cimport cython
from libc.math cimport ceil, exp, exp2, fabs, floor, log, log2, sqrt
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.auto.exploring cimport Doubts, Ranking
from stochad._core.auto.hashed cimport Feature, HashedModel, Weight
from stochad._core.auto.offers cimport Rows, Term
from stochad._core.base.arrays cimport doubles, load_doubles
from stochad._core.base.cells cimport bits_of, is_number, is_time, milliseconds_of
from stochad._core.base.logs cimport LogWeights, Stretches
from stochad._core.base.random cimport keyed_uniform, pick, scramble

import numpy as np

from stochad._base.blur import LEAST_SHARED
from stochad._base.saved import saved_between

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
    ITEM_SLOTS = 16384  # hashed, for doubts and for logged probabilities
    HOUR = 3_600_000

cdef uint64_t POSITION = 0x706F736974696F6E  # a position's key is a hash of this and its number
cdef double NOISE_MEMORY = 2000
cdef double LONG_MEMORY = 100_000  # of the dispersion, which rare large rewards may make
cdef double MOST_PRECISION = 1e4


cdef inline double log_odds(double chance) noexcept nogil:
    return log(chance / (1 - chance))


@cython.final
cdef class RewardModel:
    """Four logistic models in one table of hashed weights, mixed by their recent log loss.

    Rewards come scaled to [0, 1] by their declared range. The models see them as shares of a
    `frame`, a round range just wide enough for those so far, so a generous declaration is harmless.
    """

    cdef HashedModel table
    cdef public int64_t rounds
    cdef double[:, ::1] scales
    cdef vector[double] trust
    cdef double noise       # the recent mean square of the errors
    cdef double squares     # the same over a long time,
    cdef double as_clicks   # and what it would be if every reward were 0 or 1
    cdef double mean_reward
    cdef double low, high   # the frame. They are equal while all rewards have been.
    cdef double offset      # added to the log odds, to make up for the frame's moves
    cdef double optimism, untried_optimism
    cdef Doubts doubts
    cdef LogWeights log_weights
    cdef readonly Stretches stretches

    cdef double id_prior, term_prior, product_prior, id_product_prior, position_prior
    cdef double slow_drift, fast_drift, switch_chance, gamma_scale

    # Set by `score`.
    cdef vector[Term] context, item
    cdef Py_ssize_t shared  # how many of the table's features the first models use
    cdef double chances[MODELS]
    cdef double variance    # of the part of the score that is the item's own
    cdef bint is_tried

    def __init__(self, dict params not None, dict auto_params not None):
        self.table = HashedModel(MODELS, params["weights"], 0, auto_params)
        self.id_prior = params["id_prior"]
        self.term_prior = params["term_prior"]
        self.product_prior = params["product_prior"]
        self.id_product_prior = params["id_product_prior"]
        self.position_prior = params["position_prior"]
        self.slow_drift = params["slow_drift"]
        self.fast_drift = params["fast_drift"]
        self.switch_chance = params["switch_chance"]
        self.gamma_scale = params["gamma_scale"]
        self.optimism = self.untried_optimism = params["optimism"]
        self.scales = np.zeros((SCALES, 3))
        self.trust.assign(<size_t>MODELS, 1.0 / MODELS)
        self.noise = self.squares = self.as_clicks = 0.25
        self.doubts = Doubts(ITEM_SLOTS)
        self.log_weights = LogWeights(ITEM_SLOTS)
        self.stretches = Stretches()

    cdef int find_terms(self, Rows rows, Py_ssize_t row, vector[Term]* terms) except -1 nogil:
        cdef size_t index
        cdef uint64_t key
        cdef double cell
        cdef const double* scale
        terms.clear()
        for index in range(rows.starts[row].first + (row > 0), rows.starts[row + 1].first):
            key = rows.cells[index].first
            cell = rows.cells[index].second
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

    cdef double score(self, Rows rows, Py_ssize_t item, Py_ssize_t position) except? -1 nogil:
        # The reward expected, as a share of the frame. `context` must hold its terms.
        cdef Py_ssize_t one, two, model, index
        cdef uint64_t identity = rows.identity(item)
        self.find_terms(rows, item + 1, &self.item)
        cdef Py_ssize_t contexts = min(<Py_ssize_t>self.context.size(), <Py_ssize_t>CROSSED)
        cdef Py_ssize_t items = min(<Py_ssize_t>self.item.size(), <Py_ssize_t>CROSSED)
        # Many terms share a prior, so that the score's own stays moderate.
        cdef double unit = sqrt(self.term_prior * 8 / (8 + self.context.size() + self.item.size()))
        self.table.features.clear()
        self.table.add(identity, sqrt(self.id_prior))
        self.table.add(0, 2)
        if position:
            self.table.add(scramble(POSITION + position), sqrt(self.position_prior))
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
            scores[model] = self.offset
        self.variance = self.id_prior
        self.is_tried = False
        if self.table.weights != NULL:
            for index in range(<Py_ssize_t>self.table.features.size()):
                weights = self.table.weights + features[index].place
                for model in range(0 if index < self.shared else FULL, MODELS):
                    scores[model] += features[index].value * weights[model].mean
                if index == 0:
                    self.variance *= 1 - weights[FULL].settled
                    self.is_tried = weights[0].count > 0
        for model in range(MODELS):
            scores[model] = 1 / (1 + exp(-min(max(scores[model], -20), 20)))
            chance += self.trust[model] * scores[model]
        return chance

    def rank(self, Rows rows not None):
        """The items of `rows`, as if each were first on its page."""
        cdef Ranking ranking = Ranking(max(rows.items(), 0))
        cdef Py_ssize_t item
        cdef double chance, error, optimism
        with nogil:
            self.find_terms(rows, 0, &self.context)
            for item in range(rows.items()):
                chance = self.score(rows, item, 0)
                optimism = self.optimism if self.is_tried else self.untried_optimism
                ranking.estimates[item] = self.unframed(chance)
                error = chance * (1 - chance) * sqrt(self.variance)
                ranking.hopes[item] = chance + optimism * error
                if optimism < 0 and self.item.empty():  # nothing at all is known of it
                    ranking.hopes[item] = -1
                ranking.doubts[item] = self.doubts.chance(slot_of(rows, item), self.rounds)
            ranking.set_pace(self.gamma_scale, self.rounds, sqrt(self.noise))
        return ranking

    def position_effects(self, Py_ssize_t size):
        """What each position adds to the log odds, beside the first."""
        cdef vector[double] effects = vector[double](size)
        cdef Py_ssize_t position, model
        cdef const Weight* weights
        if self.table.weights != NULL:
            for position in range(1, size):
                self.table.features.clear()
                self.table.add(scramble(POSITION + position), 1)
                weights = self.table.weights + self.table.features[0].place
                for model in range(MODELS):
                    effects[position] += self.trust[model] * weights[model].mean
        return effects

    def compare(self, double own, double logged):
        """Note the chance that the recommender would now give what a log gave `logged`."""
        self.log_weights.compare(own, logged)

    def learn(self, Rows rows not None, vector[double] rewards, vector[double] probabilities):
        """`rows` holds the items of a page, in order, and each has a reward in [0, 1]."""
        cdef Py_ssize_t position, size = rows.items()
        if size < 1 or not <size_t>size == rewards.size() == probabilities.size():
            raise ValueError("the rewards do not fit the page")
        cdef uint64_t context = rows.context_mark()
        self.table.allocate()
        self.find_terms(rows, 0, &self.context)
        for position in range(size):
            self.learn_item(rows, position, rewards[position], probabilities[position])
            self.observe(rows, position + 1)
            self.stretches.add(
                context, rows.identity(position), probabilities[position], rewards[position]
            )
        self.observe(rows, 0)

    cdef int learn_item(
        self, Rows rows, Py_ssize_t position, double reward, double probability
    ) except -1:
        cdef Py_ssize_t model, slot = slot_of(rows, position)
        cdef double weight = self.log_weights.weigh(slot, probability)
        self.widen_frame(reward)
        self.rounds += 1
        self.mean_reward += (reward - self.mean_reward) / min(<double>self.rounds, NOISE_MEMORY)
        reward = self.framed(reward)
        cdef double chance = self.score(rows, position, position)
        self.table.count_rows()
        self.track_errors(reward, chance)
        # Rewards that vary less than clicks do say more.
        cdef double precision = min(max(0.5 * self.as_clicks / self.squares, 1.0), MOST_PRECISION)
        self.doubts.observe(slot, self.rounds, reward - chance, sqrt(self.noise))
        cdef double curvature, fit, best_fit = -1e300, total = 0
        cdef double fits[MODELS]
        for model in range(MODELS - 1, -1, -1):
            chance = self.chances[model]
            if model < FULL:
                self.table.features.resize(self.shared)
            self.table.drift = self.fast_drift if model % 2 else self.slow_drift
            # The curvature vanishes where the model is very wrong; a full step would overshoot.
            curvature = max(chance * (1 - chance), fabs(reward - chance) / 16)
            self.table.step(
                model, weight * precision * (reward - chance), weight * precision * curvature
            )
            fit = reward * log(chance) + (1 - reward) * log(1 - chance)
            fits[model] = weight * precision * fit
            best_fit = max(best_fit, fits[model])
        for model in range(MODELS):
            self.trust[model] *= exp(fits[model] - best_fit)
            total += self.trust[model]
        for model in range(MODELS):
            self.trust[model] /= total
            self.trust[model] += self.switch_chance * (1.0 / MODELS - self.trust[model])
        return 0

    cdef void track_errors(self, double reward, double chance) noexcept nogil:
        cdef double square = (reward - chance) ** 2
        cdef double memory = min(self.rounds + 4.0, LONG_MEMORY)
        self.noise += (square - self.noise) / min(memory, NOISE_MEMORY)
        self.noise = max(self.noise, 1e-12)
        self.squares += (square - self.squares) / memory
        self.squares = max(self.squares, 1e-12)
        self.as_clicks += (chance * (1 - chance) - self.as_clicks) / memory

    cdef inline double framed(self, double reward) noexcept nogil:
        if self.low == self.high:
            return reward
        return min(max((reward - self.low) / (self.high - self.low), 0.0), 1.0)

    cdef inline double unframed(self, double share) noexcept nogil:
        if self.low == self.high:
            return share
        return self.low + share * (self.high - self.low)

    cdef void widen_frame(self, double reward) noexcept nogil:
        if self.rounds == 0:
            self.low = self.high = reward
        if self.low <= reward <= self.high:
            return
        cdef double before = self.framed(self.mean_reward), old_span = self.high - self.low
        cdef double low = min(self.low, reward), high = max(self.high, reward)
        # Round ends move seldom, and are no single row's reward.
        cdef double step = exp2(floor(log2(max(high - low, 1e-200))) - 3)
        self.low = floor(low / step) * step
        self.high = ceil(high / step) * step
        cdef double after = self.framed(self.mean_reward)
        cdef double stretch = old_span / (self.high - self.low) if old_span else 1
        # The model's mean must stay, though it could not have told a share from 0 or 1 this soon.
        cdef double edge = 0.5 / (self.rounds + 1)
        self.offset -= log_odds(min(max(before, edge), 1 - edge))
        edge = max(edge * stretch, 1e-9)
        self.offset += log_odds(min(max(after, edge), 1 - edge))
        self.noise = max(self.noise * stretch * stretch, 1e-12)
        self.squares = max(self.squares * stretch * stretch, 1e-12)
        self.as_clicks *= stretch

    def state(self):
        return {
            "table": self.table.state(),
            "scales": np.array(self.scales),
            "trust": doubles(self.trust),
            "noise": np.array(self.noise),
            "dispersion": np.array([self.squares, self.as_clicks]),
            "frame": np.array([self.low, self.high, self.mean_reward]),
            "offset": np.array(self.offset),
            "optimism": np.array([self.optimism, self.untried_optimism]),
            "doubts": self.doubts.state(),
            "weights": self.log_weights.state(),
            "stretches": self.stretches.state(),
        }

    def frozen_state(self):
        scales = np.array(self.scales)
        scales[scales[:, 0] < LEAST_SHARED] = 0
        frame = [self.low, self.high, 0] if self.low < self.high else [0, 1, 0]
        return self.state() | {
            "table": self.table.frozen_state(),
            "scales": scales,
            "frame": np.array(frame, float),
            "dispersion": np.full(2, 0.25),
            # It learns nothing by trying an item, so it doubts one that it hardly knows.
            "optimism": np.array([0.0, -1.0]),
            "doubts": None,
            "weights": None,
            "stretches": self.stretches.frozen_state(),
        }

    def restore(self, state):
        self.table.restore(state["table"])
        self.scales = saved_between(state, "scales", -1.7e308, 1.7e308, SCALES, 3)
        load_doubles(self.trust, saved_between(state, "trust", 1e-100, 1, MODELS))
        self.noise = saved_between(state, "noise", 1e-12, 1)
        self.squares, self.as_clicks = saved_between(state, "dispersion", 0, 1, 2)
        self.low, self.high, self.mean_reward = saved_between(state, "frame", 0, 1, 3)
        self.offset = saved_between(state, "offset", -1e4, 1e4)
        self.optimism, self.untried_optimism = saved_between(state, "optimism", -1e3, 1e3, 2)
        self.doubts.restore(state["doubts"])
        self.log_weights.restore(state["weights"])
        self.stretches.restore(state["stretches"])


cdef inline Py_ssize_t slot_of(Rows rows, Py_ssize_t item) noexcept nogil:
    return rows.identity(item) % ITEM_SLOTS


def draw(vector[double] chances, uint64_t key, uint64_t rounds, uint64_t draws):
    """The place of one of `chances`, by a hash of the other arguments."""
    return pick(chances.data(), chances.size(), keyed_uniform(key, rounds, draws))
