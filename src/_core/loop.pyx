"""The round under full information, and the loops over it."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from stochad._core.base.extras cimport Extra
from stochad._core.base.lane cimport PoolLane
from stochad._core.base.pending cimport fingerprint
from stochad._core.base.random cimport keyed_uniform, pick
from stochad._core.base.tally cimport Tally

from copy import copy
from operator import attrgetter
from time import perf_counter

import numpy as np

from stochad._base.checks import finite_number, whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_between

# `run` looks for Ctrl-C between blocks, which it sizes to take about this long.
cdef double BLOCK_SECONDS = 0.03
cdef Py_ssize_t FIRST_BLOCK = 4
cdef Py_ssize_t MOST_HELD = 1024  # so that learning them takes a few milliseconds
cdef size_t MOST_COPIES = 1024  # of one row, served time after time, that wait for labels


cdef class Loop:
    """Draws from a lane and feeds it. The Python side checks all input.

    Callers hold `lock`, except for `draw_at` and `learn_at`. Those take it themselves, which
    saves a third of the time of a pair of step calls.
    """

    def __init__(self, uint64_t key):
        self.lock = Lock()
        self.tallies = {}
        self.held = []
        self.key = self.draw_key = key
        self.redundancy = Redundancy()
        self.prompt = Memo(0, -1, (), ())
        self.extras = ExtrasCursor()
        self.row_findings = Findings(False, False)
        self.next_findings = Findings(False, False)

    def reseed(self, uint64_t key):
        """Draw from `key` from now on."""
        self.leave_row()
        self.draw_key = key
        if self.lane is not None:
            self.lane.reseed(key)

    def attach(self, Lane lane not None, RowReader reader):
        """Play `lane`. Call this again after it grows."""
        if reader is not None and reader.width != lane.width:
            raise ValueError("the reader does not fit the lane")
        self.leave_row()
        self.row.resize(lane.width)
        self.next_row.resize(lane.width)
        self.cached_policy.resize(lane.outputs)
        self.loss_vector.resize(lane.outputs)
        self.weighted_losses.resize(lane.outputs)
        self.scratch.resize(lane.outputs)
        if self.journal is not None and self.journal.latest.width != lane.width:
            self.journal.grow(lane.width)
        if self.draw_key != self.key:
            lane.reseed(self.draw_key)
        self.lane = lane
        self.reader = reader

    def keep_tallies(self, dict tallies not None):
        """Add each round to these from now on. They must grow with the lane."""
        cdef Tally tally
        cdef vector[PyObject*] members
        for tally in tallies.values():
            if tally is None:
                raise ValueError("a tally is missing")
            members.push_back(<PyObject*>tally)
        self.tallies = dict(tallies)
        self.tally_members = members

    cpdef bint read(self, x, bint learning=False) except -1:
        """Take `x` as the row of the step calls, or return False if Python must read it."""
        cdef Findings findings = self.next_findings
        cdef Extras extras = findings.extras
        if self.held and not learning:
            self.release()
        findings.restart(learning)
        if self.reader is None or self.rounds == 0:
            return False
        if not self.reader.read(x, self.next_row.data(), findings):
            return False
        cdef size_t count = extras.entries.size()
        if count:
            extras.close(1)
        cdef bint has_new_extras = count != <size_t>self.extras.count() or (
            count and memcmp(extras.entries.data(), self.extras.entries(), count * sizeof(Extra))
        )
        cdef size_t size = self.row.size() * sizeof(double)
        cdef bint has_new_cells = memcmp(self.next_row.data(), self.row.data(), size)
        # A user's model may have changed since it was asked, but is scored on what it said.
        if has_new_extras or has_new_cells or (self.cursor is not None and not learning):
            self.leave_row()
        if has_new_extras:
            self.row_findings, self.next_findings = findings, self.row_findings
            self.extras.extras = extras
            self.extras.row = 0
        if has_new_cells:
            self.row.swap(self.next_row)
        if self.cursor is not None:
            self.cursor.source = x
            self.cursor.index = -1
        return True

    cdef int point_at(self, Extras extras, given, Py_ssize_t row) except -1:
        self.leave_row()
        self.extras.extras = extras
        self.extras.row = row
        if self.cursor is not None:
            self.cursor.source = given
            self.cursor.index = row
        return 0

    def set_row(self, const double[::1] row, Extras extras not None, given, Py_ssize_t index):
        """Row `index` of a batch. `run` and `predict_rows` read on in the batch from there."""
        if <size_t> row.shape[0] != self.row.size():
            raise ValueError("the row does not fit the lane")
        self.point_at(extras, given, index)
        memcpy(self.row.data(), &row[0], self.row.size() * sizeof(double))

    def release_batch(self):
        """Let the user's table be freed."""
        self.point_at(Extras(), None, 0)

    def fingerprint(self):
        """That of the row of the step calls."""
        cdef ExtrasCursor extras = self.extras
        return fingerprint(self.row.data(), self.row.size(), extras.entries(), extras.count())

    cpdef leave_row(self):
        if self.forecasts_served or not self.draws_served.empty():
            self.shelve()
        self.policy_is_cached = False

    cpdef int shelve(self) except -1:
        cdef Py_ssize_t forecasts = self.forecasts_served, choice
        cdef vector[Py_ssize_t] draws
        self.forecasts_served = 0
        draws.swap(self.draws_served)
        if self.pending is None:
            return 0
        for choice in draws:
            self.pending.add(memo_at_row(self, choice), True)
        for _ in range(<Py_ssize_t>draws.size(), forecasts):
            choice = first_draw(self, self.cached_policy.data())
            self.pending.add(memo_at_row(self, choice), False)
        return 0

    cdef int evaluate(self, const double* x, double* policy) except -1 nogil:
        return self.lane.distribution(x, policy)

    cdef int recall(self, Memo memo, double* policy, double* forecast) except -1 nogil:
        cdef size_t output
        for output in range(<size_t>self.lane.outputs):
            policy[output] = memo.policy[output] if output < memo.policy.size() else 0
            forecast[output] = memo.forecast[output] if output < memo.policy.size() else 0
        return 0

    cdef int answer(self, const double* x, double* policy, double* forecast) except -1 nogil:
        self.evaluate(x, policy)
        memcpy(forecast, policy, self.lane.outputs * sizeof(double))
        return self.lane.forecast(forecast)

    cdef int write(
        self, Memo memo, Py_ssize_t choice, const double* policy, const double* forecast
    ) except -1 nogil:
        memo.begin(self.rounds, choice, self.lane.outputs, policy, forecast)
        # A frozen model has other lanes than its learner, which could make nothing of their values.
        if self.pending is not None:
            memo.values.reserve(self.memo_size)
            self.lane.exchange(memo)
            self.memo_size = memo.values.size()
        return 0

    cdef int cache_policy(self) except -1:
        if not self.policy_is_cached:
            self.lane.prepare(self.row.data(), 1)
            self.evaluate(self.row.data(), self.cached_policy.data())
            self.policy_is_cached = True
        return 0

    def policy(self):
        self.cache_policy()
        return self.cached_policy

    cdef void note_forecast(self) noexcept:
        self.forecasts_served = min(self.forecasts_served + 1, <Py_ssize_t>MOST_COPIES)

    def forecast(self):
        self.cache_policy()
        self.note_forecast()
        forecast_at_row(self)
        return self.scratch

    def unserved(self):
        """The round's first draw, the policy and the forecast, which nobody is to receive."""
        self.cache_policy()
        forecast_at_row(self)
        return first_draw(self, self.cached_policy.data()), self.cached_policy, self.scratch

    cdef Py_ssize_t next_draw(self) except -1:
        self.cache_policy()
        cdef Py_ssize_t choice = self.draw_from(self.cached_policy.data())
        if self.draws_served.size() < MOST_COPIES:
            self.draws_served.push_back(choice)
        return choice

    cdef Py_ssize_t draw_from(self, const double* policy) noexcept nogil:
        cdef double uniform = keyed_uniform(self.draw_key, self.rounds, self.draws)
        self.draws += 1
        return pick(policy, self.lane.outputs, uniform)

    def draw(self):
        """A fresh draw from the policy, and its probability."""
        cdef Py_ssize_t choice = self.next_draw()
        return choice, min(self.cached_policy[choice], 1.0)

    def decide(self):
        """A fresh draw, with all that the lanes will be scored on."""
        self.cache_policy()
        self.shelve()
        cdef Memo memo = memo_at_row(self, self.draw_from(self.cached_policy.data()))
        if self.pending is not None:
            self.pending.add(memo, True)
        return memo

    def predict_rows(self, const double[:, ::1] X, bint drawing, Py_ssize_t block, Py_ssize_t kept):
        """Each row's draw, policy and forecast, and the memos of the last `kept` rows.

        The draws are fresh only if `drawing`. Nothing is learned. A pool that steps through a
        prepared block as it learns needs a `block` of 1.
        """
        cdef Py_ssize_t row = 0, stop, total = X.shape[0], outputs = self.lane.outputs
        if X.shape[1] != self.lane.width or not 0 <= kept <= total:
            raise ValueError("the rows do not fit the lane")
        results = np.zeros(total, np.intp), np.empty((total, outputs)), np.empty((total, outputs))
        cdef Py_ssize_t[::1] choices = results[0]
        cdef double[:, ::1] policies = results[1], forecasts = results[2]
        cdef list memos = [Memo.__new__(Memo) for _ in range(kept)]
        cdef vector[PyObject*] members = borrowed(memos)
        cdef double* policy
        self.leave_row()
        while row < total:
            stop = row + self.lane.prepare(&X[row, 0], min(total - row, block))
            with nogil:
                while row < stop:
                    if self.cursor is not None:
                        self.cursor.index = row
                    policy = &policies[row, 0]
                    self.answer(&X[row, 0], policy, &forecasts[row, 0])
                    choices[row] = self.draw_from(policy) if drawing else first_draw(self, policy)
                    if row >= total - kept:
                        self.write(
                            <Memo>members[row - total + kept], choices[row], policy,
                            &forecasts[row, 0],
                        )
                    row += 1
                    self.extras.row += 1
            PyErr_CheckSignals()
        return *results, memos

    def draw_at(self, x):
        """A fresh draw at `x`, or -1 if Python must read `x`."""
        self.lock.acquire()
        try:
            return self.next_draw() if self.read(x) else -1
        finally:
            self.lock.release()

    def learn_at(self, x, list given not None, Py_ssize_t label, double weight):
        """Play one round, or return False if Python must read `x` or grow the lane."""
        cdef Py_ssize_t output
        self.lock.acquire()
        try:
            if not self.read(x, True) or not label < len(given) == self.lane.outputs:
                return False
            for output in range(self.lane.outputs):
                self.loss_vector[output] = given[output]
            self.play_row(label, weight, None)
            return True
        finally:
            self.lock.release()

    def learn(self, given, Py_ssize_t label, double weight=1, Memo memo=None):
        """Play one round at the row of the step calls."""
        if not label < len(given) == self.lane.outputs:
            raise ValueError("the feedback does not fit the lane")
        self.loss_vector = given
        self.play_row(label, weight, memo)

    cdef int play_row(self, Py_ssize_t label, double weight, Memo memo) except -1:
        cdef Outcome outcome
        cdef int64_t rounds = self.rounds
        cdef Pending pending = self.pending
        cdef bint is_prompt = self.forecasts_served or not self.draws_served.empty()
        if memo is not None or (pending is not None and not pending.expects_prompt_labels()):
            is_prompt = False
            self.shelve()
        if is_prompt:
            memo = self.prompt
            memo.rounds = rounds
            memo.choice = -1 if self.draws_served.empty() else self.draws_served[0]
        elif memo is None and pending is not None and pending.twins:
            memo = pending.find(self.fingerprint(), rounds, {})
        if memo is not None and overtakes(self, memo):
            return hold(self, memo, label, weight)
        if self.held:
            release_around_row(self)
        self.cache_policy()
        forecast_at_row(self)
        self.forecasts_served = 0
        self.draws_served.clear()
        self.policy_is_cached = False
        self.finish(
            self.row.data(), self.loss_vector.data(), label, self.cached_policy.data(),
            self.scratch.data(), &outcome, weight, memo,
        )
        if is_prompt and pending is not None:
            pending.note_lateness(False)
        elif memo is not None and pending is not None:
            pending.settle((memo,), rounds)
        return 0

    @property
    def accepted(self):
        """The rounds, with the labels that are held."""
        return self.rounds + len(self.held)

    cpdef release(self):
        """Learn the labels that are held."""
        cdef Memo memo
        cdef Outcome outcome
        cdef Extras extras
        if not self.held:
            return
        self.held.sort(key=attrgetter("rounds", "serial"), reverse=True)
        while self.held:
            memo = self.held.pop()
            extras = Extras()
            extras.put(0, memo.extras)
            extras.close(1)
            self.point_at(extras, None, 0)
            self.row = memo.cells
            self.cache_policy()
            self.policy_is_cached = False
            self.finish(
                self.row.data(), memo.given.data(), memo.label, self.cached_policy.data(), NULL,
                &outcome, memo.weight, memo,
            )

    cdef int score(
        self, const double* given, const double* policy, Outcome* outcome
    ) except -1 nogil:
        cdef Py_ssize_t output
        outcome.choice = first_draw(self, policy)
        outcome.loss = given[outcome.choice]
        outcome.expected_loss = 0
        for output in range(self.lane.outputs):
            outcome.expected_loss += policy[output] * given[output]
        return 0

    cdef int score_served(self, const double* given, Memo memo, Outcome* outcome) except -1 nogil:
        cdef Py_ssize_t output, known = min(<Py_ssize_t>memo.policy.size(), self.lane.outputs)
        if memo is self.prompt:
            if memo.choice >= 0:
                outcome.choice = memo.choice
                outcome.loss = given[memo.choice]
            return 0
        outcome.choice = memo.choice if memo.choice < known else -1
        outcome.loss = given[outcome.choice] if outcome.choice >= 0 else 1
        outcome.expected_loss = 0 if known else 1
        for output in range(known):
            outcome.expected_loss += memo.policy[output] * given[output]
        return 0

    cdef Entry entry_for(
        self, const double* given, Py_ssize_t label, const double* forecast, Py_ssize_t known
    ) noexcept nogil:
        cdef Py_ssize_t output
        cdef double top = 0
        if label < 0:
            label = 0
            for output in range(self.lane.outputs):
                label = output if given[output] < given[label] else label
        for output in range(known):
            top = max(top, forecast[output])
        return Entry(said=forecast[label] if label < known else 0, truth=label, top=top, weight=1)

    cdef Py_ssize_t news_in(self, const Entry* entry) noexcept nogil:
        return <Py_ssize_t>entry.truth

    cdef int update(
        self, const double* x, Feedback* feedback, double share,
        const double* policy, const Outcome* outcome,
    ) except -1 nogil:
        cdef Py_ssize_t output
        if share != 1:
            for output in range(self.lane.outputs):
                self.weighted_losses[output] = share * feedback.loss[output]
            feedback.loss = self.weighted_losses.data()
        return self.lane.update(x, feedback)

    cdef int count(self, double loss, double weight) except -1 nogil:
        if weight > self.unit:
            if self.units.empty() or weight >= 2 * self.units.back():
                self.units.push_back(self.rounds)
                self.units.push_back(weight)
            self.unit = weight
        self.weighted |= weight != 1
        self.loss += weight * loss if weight > 0 else 0
        self.weight += weight
        self.rounds += 1
        self.draws = 0
        return 0

    cdef int finish(
        self, const double* x, const double* given, Py_ssize_t label, const double* policy,
        const double* forecast, Outcome* outcome, double weight, Memo memo,
    ) except -1 nogil:
        cdef Feedback feedback = Feedback(
            loss=given, label=label, action=-1, cost=0, probability=1, weight=0, share=1,
            redundancy=1, scored=True,
        )
        cdef Py_ssize_t known = self.lane.outputs
        cdef bint is_late = memo is not None and memo.rounds != self.rounds
        cdef double share = 0
        cdef Entry entry
        if weight > 0:
            share = weight / max(self.unit, weight)
            feedback.weight = weight / (self.weight + weight) * (self.rounds + 1)
            if not self.weighted and weight == 1:
                feedback.weight = 1  # free of rounding
        self.score(given, policy, outcome)
        if memo is not None:
            self.score_served(given, memo, outcome)
        if is_late:
            known = memo.forecast.size()
            forecast = memo.forecast.data()
        if is_late or forecast != NULL:
            entry = self.entry_for(given, label, forecast, known)
        if is_late:
            feedback.redundancy = self.redundancy.observe(memo, self.news_in(&entry), self.rounds)
            # What a far younger learner said shows little of the lanes. What they say now stands
            # in for it, unless labels come in runs that they could be chasing.
            if 4 * memo.rounds >= self.rounds or not self.redundancy.has_short_runs():
                feedback.scored = max(label, 0) < known and memo.rounds > 0
                memo.place = 0
                self.lane.exchange(memo)
        self.update(x, &feedback, share, policy, outcome)
        if forecast != NULL and known and weight > 0:
            entry.weight = weight
            note_round(self, x, entry)
        if self.pending is not None and memo is not self.prompt:
            self.pending.note_label(memo is not None)
        if memo is not None:
            memo.is_learned = True
        self.tally(x, given, weight)
        return self.count(outcome.loss, weight)

    cdef int tally(self, const double* x, const double* given, double weight) except -1 nogil:
        cdef size_t index
        for index in range(self.tally_members.size()):
            (<Tally>self.tally_members[index]).add(x, given, weight)
        return 0

    def look_ahead(self, const double[:, ::1] X):
        """Show the lane the rows of the next step calls. Returns how many it is ready for."""
        if X.shape[0] == 0 or X.shape[1] != self.lane.width:
            raise ValueError("the rows do not fit the lane")
        self.leave_row()
        return self.lane.prepare(&X[0, 0], X.shape[0])

    def _knows_losses_ahead(self):
        """Whether a lone pool may take a block of rounds before any of them is drawn."""
        return isinstance(self.lane, PoolLane)

    cdef int check_batch(
        self, const double[:, ::1] X, const double[:, ::1] given, const Py_ssize_t[::1] labels,
        const double[::1] weights, const unsigned char[::1] unlabelled,
    ) except -1:
        cdef Py_ssize_t total = X.shape[0]
        if (
            self.lane is None
            or X.shape[1] != self.lane.width
            or given.shape[1] != self.lane.outputs
            or not given.shape[0] == labels.shape[0] == total
            or (weights is not None and weights.shape[0] != total)
            or (unlabelled is not None and unlabelled.shape[0] != total)
        ):
            raise ValueError("the batch does not fit the lane")
        return 0

    def run(
        self, const double[:, ::1] X, const double[:, ::1] given, const Py_ssize_t[::1] labels,
        const double[::1] weights=None, const unsigned char[::1] unlabelled=None, list memos=None,
    ):
        """Play every row. Returns choices, policies, forecasts, losses and expected losses.

        `set_row` must have been given the first of these rows. A row that has a memo is scored on
        it. An `unlabelled` row is predicted and not learned, and its losses are NaN.
        """
        self.check_batch(X, given, labels, weights, unlabelled)
        cdef Py_ssize_t total = X.shape[0], outputs = self.lane.outputs
        cdef vector[PyObject*] served = borrowed(memos or [])
        if memos is not None and len(memos) != total:
            raise ValueError("the batch does not fit the lane")
        results = (
            np.empty(total, np.intp), np.empty((total, outputs)), np.empty((total, outputs)),
            np.empty(total), np.empty(total),
        )
        cdef Py_ssize_t[::1] choices = results[0]
        cdef double[:, ::1] policies = results[1], forecasts = results[2]
        cdef double[::1] losses = results[3], expected_losses = results[4]
        cdef bint plain = weights is None and memos is None and unlabelled is None
        cdef PoolLane ahead = None
        if plain and self.unit <= 1 and self._knows_losses_ahead():
            ahead = self.lane
        cdef Py_ssize_t row, start = 0, stop, ready = 0, block = FIRST_BLOCK
        cdef Py_ssize_t first = 0 if self.cursor is None else self.cursor.index
        cdef Outcome outcome
        cdef double* policy
        cdef double* forecast
        cdef PyObject* memo = <PyObject*>None
        cdef double began
        self.leave_row()
        while start < total:
            if start == ready:
                ready += self.lane.prepare(&X[start, 0], total - start)
                block = FIRST_BLOCK  # a new epoch's rounds may be far slower
            stop = min(ready, start + block)
            began = perf_counter()
            with nogil:
                if ahead is not None:
                    ahead.play(&X[start, 0], &given[start, 0], stop - start, &policies[start, 0])
                for row in range(start, stop):
                    policy = &policies[row, 0]
                    forecast = &forecasts[row, 0]
                    if self.cursor is not None:
                        self.cursor.index = first + row
                    if ahead is not None:
                        memcpy(forecast, policy, outputs * sizeof(double))
                        ahead.calibrate_played(forecast, &given[row, 0], labels[row])
                        finish_played(
                            self, &X[row, 0], &given[row, 0], labels[row], policy, forecast,
                            &outcome,
                        )
                    elif unlabelled is not None and unlabelled[row]:
                        self.answer(&X[row, 0], policy, forecast)
                        outcome = Outcome(self.draw_from(policy), NAN, NAN)
                    else:
                        if not served.empty():
                            memo = served[row]
                        self.answer(&X[row, 0], policy, forecast)
                        self.finish(
                            &X[row, 0], &given[row, 0], labels[row], policy, forecast, &outcome,
                            1 if weights is None else weights[row], <Memo>memo,
                        )
                        if memo != <PyObject*>None:
                            self.recall(<Memo>memo, policy, forecast)
                    choices[row] = outcome.choice
                    losses[row] = outcome.loss
                    expected_losses[row] = outcome.expected_loss
                    self.extras.row += 1
            block = max(1, block // 2) if perf_counter() - began > BLOCK_SECONDS else 2 * block
            start = stop
            PyErr_CheckSignals()
        return results

    def state(self):
        self.release()
        self.shelve()
        tallies = self.tallies if self.rounds else {}
        has_journal = self.journal is not None and self.rounds > 0
        return {
            "key": self.key,
            "draw_key": self.draw_key,
            "rounds": self.rounds,
            "draws": self.draws,
            "loss": self.loss,
            "weights": np.r_[self.weight, self.unit, self.units] if self.weighted else None,
            "redundancy": self.redundancy.state(),
            "pending": None if self.pending is None else self.pending.state(),
            "journal": self.journal.state() if has_journal else None,
            "tallies": {name: tally.state() for name, tally in tallies.items()},
            "lane": self.lane.state() if self.rounds else None,
        }

    def restore(self, state):
        """Load `state` into a new loop, which has a lane if that has one. None is an empty part."""
        parts = {
            "lane": self.lane,
            "redundancy": self.redundancy,
            "pending": self.pending,
            "journal": self.journal,
        }
        for name, part in parts.items():
            if state[name] is not None:
                part.restore(state[name])
        if state["lane"] is not None:
            # A tally proves nothing unless it has seen every round.
            self.keep_tallies({name: self.tallies[name] for name in state["tallies"]})
            for name, tally in self.tallies.items():
                tally.restore(state["tallies"][name])
        self.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)
        self.draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        self.loss = finite_number("loss", state["loss"])
        if state["draw_key"] != self.key:
            self.reseed(state["draw_key"])
        self.weighted = state["weights"] is not None
        if self.weighted:
            self.weight, self.unit, *units = saved_between(state, "weights", 0, 1e300, None)
            self.units = units
        elif self.rounds:
            self.weight = self.rounds
            self.unit = 1
            self.units = [0, 1]


cdef vector[PyObject*] borrowed(list memos) except *:
    cdef vector[PyObject*] members
    cdef Memo memo
    for memo in memos:
        members.push_back(<PyObject*>memo)
    return members


cdef inline Py_ssize_t first_draw(Loop self, const double* policy) noexcept nogil:
    return pick(policy, self.lane.outputs, keyed_uniform(self.draw_key, self.rounds, 0))


cdef inline int forecast_at_row(Loop self) except -1:
    # Leaves it in `scratch`.
    memcpy(self.scratch.data(), self.cached_policy.data(), self.scratch.size() * sizeof(double))
    return self.lane.forecast(self.scratch.data())


cdef Memo memo_at_row(Loop self, Py_ssize_t choice):
    cdef Memo memo = Memo.__new__(Memo)
    forecast_at_row(self)
    self.write(memo, choice, self.cached_policy.data(), self.scratch.data())
    memo.fingerprint = self.fingerprint()
    return memo


cdef bint overtakes(Loop self, Memo memo):
    if not self.reorders or memo is self.prompt or len(self.held) >= MOST_HELD:
        return False
    return len(self.held) > 0 or self.pending.has_older(memo)


cdef int hold(Loop self, Memo served, Py_ssize_t label, double weight) except -1:
    # A copy, since one decision may be given more than once.
    cdef Memo memo = copy(served)
    memo.cells = self.row
    memo.extras = self.extras.extras.of_row(self.extras.row)
    memo.given = self.loss_vector
    memo.label = label
    memo.weight = weight
    self.held.append(memo)
    served.is_learned = True
    self.pending.settle((served,), self.rounds)
    return 0


cdef int release_around_row(Loop self) except -1:
    cdef vector[double] row = self.row
    cdef Extras extras = self.extras.extras
    cdef Py_ssize_t place = self.extras.row
    self.release()
    self.point_at(extras, None, place)
    self.row = row
    return 0


cdef inline int note_round(Loop self, const double* x, Entry entry) except -1 nogil:
    if self.journal is not None:
        self.journal.add(x, entry, self.rounds)
    return 0


cdef inline int finish_played(
    Loop self, const double* x, const double* given, Py_ssize_t label, const double* policy,
    const double* forecast, Outcome* outcome,
) except -1 nogil:
    # As `finish`, for a round that the lane has already learned as part of a block.
    self.score(given, policy, outcome)
    note_round(self, x, self.entry_for(given, label, forecast, self.lane.outputs))
    if self.pending is not None:
        self.pending.note_label(False)
    self.tally(x, given, 1)
    return self.count(outcome.loss, 1)
