"""A list of sources, each of which sleeps while the blends could do without it.

A blend's covariance says how its other weights would make up for a missing source. So each round
shows what every source saved, at the cost of one dot product. From time to time the one that
falls shortest of its price is put to sleep. It wakes when the stream is a few times as long, or
as soon as the loss rises.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from stochad._core.auto.blend cimport do_without
from stochad._core.auto.kalman cimport dot

import numpy as np

from stochad._base.saved import saved_array, saved_between

cdef enum:
    SHIFT_PERIOD = 128  # rounds between looks at how the weights would change

# A CUSUM that finds a rise of half a deviation in under 100 rounds, and errs once in 100,000.
cdef double SLACK = 0.25
cdef double ALARM = 20


cdef inline unsigned views_of(Source source):
    return (1 << source.count) - 1 << source.place


cdef class Stack:
    """`roster` has a source, the place of its first view and their first weights, for each."""

    def __init__(self, Scene scene not None, roster, bint may_sleep):
        cdef Source source
        cdef Member member
        self.scene = scene
        self.params = scene.params
        self.may_sleep = may_sleep
        self.sources = []
        memset(&member, 0, sizeof(member))
        for source, place, _ in roster:
            if source.scene is not scene or not 0 <= place <= SLOTS - source.count:
                raise ValueError("a source does not fit the stack")
            source.place = place
            self.size = max(self.size, place + source.count)
            self.sources.append(source)
            if source.name == "words":
                self.words = source
            member.source = <PyObject*>source
            self.members.push_back(member)

    def add_blend(self, roster, double prior, bint lasting_only):
        """A blend of the sources in `roster`."""
        cdef Source source
        cdef Blend blend
        memset(&blend, 0, sizeof(blend))
        blend.prior = prior
        for view in range(self.size):
            blend.covariance[view][view] = prior
        for source, _, weights in roster:
            for view in range(source.lasting if lasting_only else source.count):
                blend.weights[source.place + view] = weights[view] if view < len(weights) else 0
                blend.seen |= 1 << source.place + view
        blend.size = int(blend.seen).bit_length()
        self.blends.push_back(blend)

    cdef int ask(self, const double* x) except -1 nogil:
        cdef Py_ssize_t index, output, view
        cdef PyObject* source
        for index in range(<Py_ssize_t>self.members.size()):
            source = self.members[index].source
            if not self.members[index].wakes_at:
                (<Source>source).predict(x)
                continue
            for output in range(self.scene.outputs):
                for view in range((<Source>source).count):
                    self.scene.views[output, (<Source>source).place + view] = 0
        return 0

    cdef int teach(self, const double* x, const Lesson* lesson) except -1 nogil:
        cdef size_t index
        for index in range(self.members.size()):
            if self.members[index].wakes_at:
                (<Source>self.members[index].source).rest(x, lesson)
            else:
                (<Source>self.members[index].source).learn(x, lesson)
        if not self.may_sleep:
            return 0
        if self.losses.cusum > ALARM:
            self.losses.cusum = 0
            with gil:
                self.wake_those_due_by(2 ** 62)
        if self.scene.seen % self.params.review_period == 0:
            with gil:
                self.review()
        if self.scene.seen % SHIFT_PERIOD == 0:
            find_shifts(self)
        return 0

    cdef void appraise(self, const double* inputs, double loss) noexcept nogil:
        cdef size_t index
        cdef Member* member
        cdef Losses* losses = &self.losses
        cdef double saved, deviation = sqrt(max(losses.square - losses.mean * losses.mean, 1e-12))
        for index in range(self.members.size()):
            member = &self.members[index]
            if member.on_trial:
                saved = self.extra_loss(dot(member.shift, inputs, self.size))
                member.saved += saved
                member.squares += saved * saved
                member.asked += (<Source>member.source).price * loss
        losses.cusum = max(losses.cusum + min((loss - losses.mean) / deviation, 3.0) - SLACK, 0.0)
        cdef double share = 1.0 / min(self.scene.seen, 2 * self.params.review_period)
        losses.mean += share * (loss - losses.mean)
        losses.square += share * (loss * loss - losses.square)
        cdef double* weights = self.blends.back().weights
        cdef double shift = 0
        if self.words is not None:
            shift = dot(weights + self.words.place, inputs + self.words.place, self.words.count)
        if shift or self.effect_of_words > 1e-200:
            self.effect_of_words += share * (self.effect_of(-shift) - self.effect_of_words)

    cdef double effect_of(self, double shift) noexcept nogil:
        return 0

    cdef double extra_loss(self, double shift) noexcept nogil:
        return 0

    def review(self):
        """Wake those that are due or else let one sleep, and put the others on trial."""
        cdef Source source
        cdef Member* member
        cdef double memory = self.params.trial_memory
        if not self.wake_those_due_by(self.scene.seen):
            self.choose_sleeper()
        for index, source in enumerate(self.sources):
            member = &self.members[index]
            # A quiet spell adds little to these, so it does not hide what was saved in a storm.
            member.saved *= memory
            member.asked *= memory
            member.squares *= memory * memory
            member.on_trial = 0
            if source.price and not member.wakes_at:
                for other in self.party(index):
                    member.on_trial |= views_of(self.sources[other])

    def wake_those_due_by(self, int64_t seen):
        due = [i for i in range(self.members.size()) if 0 < self.members[i].wakes_at <= seen]
        return any([self.wake(index) for index in due])

    def party(self, index):
        """That source, and those that it supports."""
        source = self.sources[index]
        return [i for i, other in enumerate(self.sources) if source in (other, other.support)]

    def choose_sleeper(self):
        shortfalls = {}
        for index in range(self.members.size()):
            if self.members[index].on_trial:
                doubt = self.params.sleep_doubt * sqrt(self.members[index].squares)
                shortfalls[index] = self.members[index].asked - self.members[index].saved - doubt
        if shortfalls and max(shortfalls.values()) > 0:
            for index in self.party(max(shortfalls, key=shortfalls.get)):
                self.sleep(index)

    def sleep(self, Py_ssize_t index):
        cdef Source source = self.sources[index]
        cdef size_t blend
        cdef double nap = min(self.params.nap_ratio * self.scene.seen, self.params.longest_nap)
        self.members[index].wakes_at = self.scene.seen + 1 + <int64_t>nap
        self.members[index].saved = self.members[index].asked = self.members[index].squares = 0
        for blend in range(self.blends.size()):
            do_without(&self.blends[blend], views_of(source))
        source.sleep()

    def wake(self, Py_ssize_t index):
        cdef Source source = self.sources[index]
        cdef size_t blend
        if source.support is not None and self.is_asleep(source.support):
            return False
        self.members[index].wakes_at = 0
        for blend in range(self.blends.size()):
            for view in range(source.place, source.place + source.count):
                self.blends[blend].covariance[view][view] = max(
                    self.blends[blend].covariance[view][view], self.blends[blend].prior
                )
        source.wake()
        return True

    def is_asleep(self, source):
        return self.members[self.sources.index(source)].wakes_at > 0

    def grow(self, width, outputs):
        self.scene.grow(outputs)
        for source in self.sources:
            source.grow(width, outputs)

    def parts(self, weights, columns):
        """The sources that are awake, in words, each with its share of these weights."""
        cdef Source source
        parts = {}
        for source in self.sources:
            if not self.is_asleep(source):
                own = weights[source.place:source.place + source.count]
                for words, weight in source.parts(own, columns).items():
                    parts[words] = parts.get(words, 0) + weight
        return parts

    def weights(self):
        """One row a blend."""
        return np.array([blend.weights for blend in self.blends])[:, :self.size]

    def state(self):
        return self.own_state() | {"sources": {one.name: one.state() for one in self.sources}}

    def frozen_state(self):
        return self.own_state() | {"sources": {s.name: s.frozen_state() for s in self.sources}}

    def own_state(self):
        cdef Member member
        size = self.size
        trials = [
            [member.wakes_at, member.on_trial, member.saved, member.squares, member.asked]
            + member.shift
            for member in self.members
        ]
        return {
            "seen": np.array(self.scene.seen, float),
            "weights": self.weights(),
            "covariance": np.array([blend.covariance for blend in self.blends])[:, :size, :size],
            "trials": np.array(trials, float),
            "losses": np.array([self.losses.mean, self.losses.square, self.losses.cusum]),
            "effect_of_words": np.array(self.effect_of_words),
        }

    def restore(self, state):
        """A source or a record of trials that is saved as None has learned nothing yet."""
        cdef Py_ssize_t index, view, other, count = self.blends.size(), size = self.size
        cdef double[:, ::1] weights = saved_array(state, "weights", count, size)
        cdef double[:, :, ::1] covariance = saved_array(state, "covariance", count, size, size)
        self.scene.seen = int(saved_between(state, "seen", 0, 2**62))
        for index in range(count):
            for view in range(size):
                self.blends[index].weights[view] = weights[index, view]
                for other in range(size):
                    self.blends[index].covariance[view][other] = covariance[index, view, other]
        for source in self.sources:
            if state["sources"][source.name] is not None:
                source.restore(state["sources"][source.name])
        if state["trials"] is None:
            return
        trials = saved_array(state, "trials", self.members.size(), 5 + SLOTS, finite=False)
        for index, trial in enumerate(trials.tolist()):
            wakes_at, on_trial, saved, squares, asked, *shift = trial
            if not (0 <= wakes_at < 2**62 and 0 <= on_trial < 2**SLOTS):
                raise ValueError("the saved trials are damaged")
            if (wakes_at or on_trial) and not self.may_sleep:
                raise ValueError("the saved trials are damaged")
            self.members[index].wakes_at = int(wakes_at)
            self.members[index].on_trial = int(on_trial)
            self.members[index].saved = saved
            self.members[index].squares = squares
            self.members[index].asked = asked
            self.members[index].shift = shift
        for source in self.sources:
            if source.support and self.is_asleep(source.support) and not self.is_asleep(source):
                self.members[self.sources.index(source)].wakes_at = 1
        mean, square, cusum = saved_array(state, "losses", 3, finite=False).tolist()
        self.losses = Losses(mean, square, cusum)
        self.effect_of_words = saved_between(state, "effect_of_words", 0, 1e308)


cdef void find_shifts(Stack self) noexcept nogil:
    cdef size_t index
    cdef Py_ssize_t view
    cdef Blend without
    for index in range(self.members.size()):
        if self.members[index].on_trial:
            without = self.blends.back()
            do_without(&without, self.members[index].on_trial)
            for view in range(SLOTS):
                self.members[index].shift[view] = (
                    without.weights[view] - self.blends.back().weights[view]
                )
