"""Inverse gap weighting (Foster and Rakhlin, 2020), with a watch on neglected actions."""

cimport cython
from libc.math cimport sqrt

import numpy as np

from stochad._base.saved import saved_between, saved_indices

cdef double GRACE = 8  # turns of all the actions that one may miss and not count as neglected
cdef double CHANGES = 8  # that are expected among all the actions, in the rounds so far
cdef double CALM = 150_000  # and this many more
cdef double PLAIN_RATIO = 0.6  # by which a try that goes as forecast moves the odds,
cdef double MOST_RATIO = 12    # and any try, since one rare reward is no proof of a change
cdef double MEMORY = 100       # tries
cdef double MOST_ODDS = 20     # so that a doubt ends soon after the model has caught up
cdef double MOST_RETRIED = 0.5  # of all play


@cython.final
cdef class Doubts:
    """Shiryaev and Roberts's test, for each action, of a rise by the size of a typical error.

    The odds grow while an action is neglected. So after t rounds each of K actions that seem poor
    is tried again within a multiple of sqrt(K t) more, and sooner if that goes well.
    """

    def __init__(self, size_t count):
        self.slots.resize(count)

    cdef double odds(self, Py_ssize_t slot, int64_t rounds) noexcept nogil:
        cdef Doubt doubt = self.slots[slot]
        if doubt.tries == 0 or doubt.last > rounds:
            return 0
        cdef double neglect = (rounds - doubt.last) / self.tried - GRACE
        cdef double by_change = CHANGES / (rounds + CALM)
        cdef double by_bad_luck = 4 / (rounds * doubt.tries * doubt.tries)
        return doubt.odds + max(neglect, 0.0) * (by_change + by_bad_luck)

    cdef double chance(self, Py_ssize_t slot, int64_t rounds) noexcept nogil:
        cdef double odds = self.odds(slot, rounds)
        return odds / (1 + odds)

    cdef void observe(
        self, Py_ssize_t slot, int64_t rounds, double surprise, double noise
    ) noexcept nogil:
        cdef Doubt* doubt = &self.slots[slot]
        cdef double odds = self.odds(slot, rounds), squares = doubt.squares
        if doubt.tries == 0:
            self.tried += 1
            squares = noise * noise
        # About the ratio of the likelihoods. A click says more of an action that seldom gets one.
        cdef double evidence = surprise * noise / max(squares, noise * noise / MOST_RATIO)
        cdef double ratio = min(PLAIN_RATIO + evidence, MOST_RATIO)
        if evidence < 0:
            ratio = PLAIN_RATIO / (1 - evidence / 2)
        doubt.odds = min(odds * ratio, MOST_ODDS)
        doubt.squares = squares + (surprise * surprise - squares) / MEMORY
        doubt.tries += 1
        doubt.last = rounds

    def state(self):
        cdef size_t slot
        cdef Doubt doubt
        used = [slot for slot in range(self.slots.size()) if self.slots[slot].tries]
        table = np.empty((len(used), 4))
        for place, slot in enumerate(used):
            doubt = self.slots[slot]
            table[place] = doubt.odds, doubt.squares, doubt.tries, doubt.last
        return {"slots": np.array(used, np.int32), "doubts": table}

    def restore(self, state):
        """None is no doubt at all."""
        if state is None:
            return
        used = saved_indices(state, "slots", 0, self.slots.size(), None)
        table = saved_between(state, "doubts", 0, 2**62, len(used), 4)
        for slot, (odds, squares, tries, last) in zip(used, table.tolist()):
            self.slots[slot] = Doubt(odds=odds, squares=squares, tries=max(tries, 1), last=last)
        self.tried = len(used)


@cython.final
cdef class Ranking:
    """What a model makes of the actions at one row."""

    def __cinit__(self, size_t count):
        if count == 0:
            raise ValueError("there is no action")
        self.estimates.resize(count)
        self.hopes.resize(count)
        self.doubts.resize(count)

    cdef void set_pace(self, double scale, int64_t rounds, double noise) noexcept nogil:
        self.gamma = scale * sqrt(<double>self.hopes.size() * rounds) / noise

    cdef double retry_rate(self, double total_doubt) noexcept nogil:
        return MOST_RETRIED / max(total_doubt, 1.0)

    cdef void spread(self, double* chances) noexcept nogil:
        cdef Py_ssize_t action, best = 0, count = self.hopes.size()
        cdef double gap, doubt = 0, rest = 1
        for action in range(count):
            if self.hopes[action] > self.hopes[best]:
                best = action
        for action in range(count):
            if action != best:
                doubt += self.doubts[action]
        cdef double rate = self.retry_rate(doubt)
        for action in range(count):
            if action != best:
                gap = self.hopes[best] - self.hopes[action]
                chances[action] = (1 - rate * doubt) / (count + self.gamma * gap)
                chances[action] += rate * self.doubts[action]
                rest -= chances[action]
        chances[best] = rest

    def policy(self):
        """The chance of each action."""
        cdef vector[double] chances = vector[double](self.hopes.size())
        self.spread(chances.data())
        return chances

    def led_by(self, vector[double] advice):
        """A ranking that puts first, in order, the actions to which `advice` gives a chance."""
        if advice.size() != self.hopes.size():
            raise ValueError("the advice does not fit the actions")
        cdef Ranking led = Ranking(self.hopes.size())
        cdef size_t action
        led.estimates = self.estimates
        led.gamma = self.gamma
        for action in range(advice.size()):
            led.hopes[action] = self.hopes[action]
            if advice[action] > 0:
                led.hopes[action] += 2 + 1000 * advice[action]
        return led
