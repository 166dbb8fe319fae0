"""The cooling lane's audits: now and then a challenger is fitted to the latest rows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_array, saved_between, saved_indices
from stochad._base.types import Floats, Indices, State
from stochad._core.base.history import History, shuffled
from stochad._core.categories.cells import BanditCells, Cells
from stochad._core.linear.basins import SEARCH_PASSES, search, summarise
from stochad._core.linear.cooling import Basin, CoolingMix
from stochad._core.linear.cooling_pool import CoolingPool
from stochad.lanes.mixing import Member, Problem
from stochad.spaces.halfspaces.standard import StandardFrame, block_size, padded_size

# The rate is min(hottest, heat * sqrt(V / the losses' variance so far)) for V weights.
HEAT = 2.0
HOTTEST = 3.0
MANY_CLASS_HEAT = 1.2  # a hotter pool can rule a class out of its region for good
BANDIT_HEAT = 2.5
BANDIT_HOTTEST = 1.0
BANDIT_EXPLORATION = 3.0  # a pool that is never played learns nothing
FIRST_LEAN = 3.0  # the regret with which a vote's cell starts out on the class voted for

FIRST_AUDIT = 128
FREQUENT_AUDITS = 8192  # the rounds grow fourfold between audits up to here, and then twofold
WINDOW_ROWS = 2048
WINDOW_CELLS = 2**17
LEAST_WINDOW = 64
FRAME_ROWS = 512

# What a rule must gain on the veteran to take its place. It was fitted to the same rows, which
# flatters it, so standard errors alone would not do.
CLEAR_ERRORS = 2.0
CLEAR_SHARE = 0.25  # of all that is at stake between them

# The search. It pays only where a few points can stand for the rows, which needs few features.
SEARCHED_COLUMNS = 15
SUMMARY_POINTS = 96
SAME_POINT = 0.995  # the cosine at which two rows count as one point
SEARCH_EFFORT = 2.0  # steps of one model, for each round since the last audit
MOST_STEPS = 2**17  # in one search, which bounds the longest call


class Budget(NamedTuple):
    """The most that one pool may hold."""

    weights: int  # columns by classes
    covariance_cells: int


def cooling_member(problem: Problem, budget: Budget, history: int, seed: int) -> Member:
    lane = CoolingLane(problem, budget, history, seed)
    return Member("cooling weights", lane, frozen_as=lane)


class FramedBasin(Basin):
    """A basin that can describe and save itself."""

    def __init__(self, places: Indices, frame: StandardFrame, pool: CoolingPool) -> None:
        super().__init__(places.tolist(), frame.compiled(), pool)
        self.columns = places
        self._frame = frame

    def paid(self, rows: Floats, losses: Floats) -> Floats:
        """What the rule at its mean loses on each row."""
        return self.pool.paid(_coordinates(self._frame, rows, self.columns), losses)

    def copy(self) -> FramedBasin:
        return FramedBasin.restore(self.state(), self.columns.max() + 1, self.pool.outputs)

    def describe(self, columns: Sequence[str], classes: Sequence[Hashable]) -> str:
        names = [columns[place] for place in self.columns]
        return self._frame.describe(self.pool.state()["means"], names, classes)

    def state(self) -> State:
        places = self.columns.astype(np.int32)
        return {"places": places, "frame": self._frame.state(), "pool": self.pool.state()}

    @classmethod
    def restore(cls, state: State, width: int, outputs: int) -> FramedBasin:
        places = saved_indices(state, "places", 0, width, None)
        block = saved_array(state["pool"], "covariances", None, None, None).shape[2]
        pool = CoolingPool(padded_size(len(places)), outputs, 0, block)
        pool.restore(state["pool"])
        return cls(places, StandardFrame.restore(state["frame"], len(places)), pool)


class CoolingLane(CoolingMix):
    """It reads the columns that held numbers in the latest rows, as many as `budget` allows."""

    champion: FramedBasin | None
    challenger: FramedBasin | None
    veteran: FramedBasin | None

    def __init__(self, problem: Problem, budget: Budget, history: int, seed: int) -> None:
        width = problem.width
        outputs = problem.outputs
        self._bandit = problem.kind == "bandit"
        if self._bandit:
            super().__init__(width, outputs, BanditCells, BANDIT_EXPLORATION)
        else:
            super().__init__(width, outputs, Cells, 0)
        self._hottest = BANDIT_HOTTEST if self._bandit else HOTTEST
        self._budget = budget
        self._history = history
        self._seed = seed
        self._audited = 0  # the round of the last audit
        self.due = FIRST_AUDIT
        self._start_votes()
        self._keep(np.empty((0, width + outputs)))
        self._arrange()

    def _start_votes(self) -> None:
        self.votes.start_from(FIRST_LEAN * np.eye(self.outputs))

    def _keep(self, rounds: Floats) -> None:
        fitting = max(LEAST_WINDOW, WINDOW_CELLS // rounds.shape[1])
        capacity = min(self._history, WINDOW_ROWS, fitting)
        rounds = rounds[-capacity:]
        self.past = History(rounds, len(rounds), capacity)

    def _arrange(
        self,
        champion: FramedBasin | None = None,
        challenger: FramedBasin | None = None,
        veteran: FramedBasin | None = None,
    ) -> None:
        weights = 1 if champion is None else len(champion.columns) + 1
        heat = HEAT
        if self.outputs > 2:
            weights *= self.outputs
            heat = MANY_CLASS_HEAT
        if self._bandit:
            heat = BANDIT_HEAT
        self.arrange(champion, challenger, veteran, heat * math.sqrt(weights), self._hottest)

    def audit(self) -> None:
        """The lighter basin goes, and a new one joins if it fits the latest rows better.

        A copy of the heavier one becomes the veteran, if it fits them clearly better.
        """
        past = self.past.rows()
        rows = past[:, : self.width]
        losses = past[:, self.width :]
        losses = losses - losses.min(axis=1, keepdims=True)
        champion = self.heavier()
        challenger = self._fit(rows, losses)
        if champion is None:
            self._arrange(challenger)
        else:
            paid = champion.paid(rows, losses)
            if challenger and challenger.paid(rows, losses).sum() >= paid.sum():
                challenger = None
            veteran = self.veteran
            if veteran is None or _is_clear(veteran.paid(rows, losses) - paid):
                veteran = champion.copy()
                self.chooser.start_from(np.zeros((1, 2)))
            self._arrange(champion, challenger, veteran)
        self.odds = 0
        self._audited = self.rounds
        self.due = max(FIRST_AUDIT, self.rounds * (4 if self.rounds < FREQUENT_AUDITS else 2))

    def _fit(self, rows: Floats, losses: Floats) -> FramedBasin | None:
        """The best basin that can be found for these rows, if they hold numbers."""
        places = np.flatnonzero(np.isfinite(rows).any(axis=0))
        places = places[: max(1, self._budget.weights // self.outputs)]
        if self.outputs == 1 or not len(places):
            return None
        size = padded_size(len(places))
        block = block_size(size, self.outputs, self._budget.covariance_cells)
        latest = rows[-max(FRAME_ROWS, 4 * block) :].take(places, axis=1)
        frame = StandardFrame.on(_filled(latest), block)
        order = shuffled(len(rows), self._seed, self.rounds)
        coordinates = _coordinates(frame, rows[order], places)
        losses = losses[order]

        # A few rows stand in for all the rounds, so that the pool is as sure as the champion.
        eta = min(self._hottest, 2 * self.eta * self.rounds / len(rows))
        pool = CoolingPool(size, self.outputs, eta, block)
        pool.replay(coordinates, losses)
        if len(places) <= SEARCHED_COLUMNS:
            pool = self._searched(pool, coordinates, losses, block)
        return FramedBasin(places, frame, pool)

    def _searched(self, pool: CoolingPool, rows: Floats, losses: Floats, block: int) -> CoolingPool:
        """`pool`, or one in a better basin."""
        models = 1 if self.outputs == 2 else self.outputs
        steps = min(SEARCH_EFFORT * (self.rounds - self._audited), MOST_STEPS) / models**1.5
        if steps < 4 * SEARCH_PASSES * SUMMARY_POINTS:
            return pool
        points, totals = summarise(rows, losses, SUMMARY_POINTS, SAME_POINT)
        totals -= totals.min(axis=1, keepdims=True)
        stakes = totals.max(axis=1).mean()
        if not stakes:
            return pool
        totals /= stakes
        rival = CoolingPool(pool.width, self.outputs, HOTTEST, block)
        starts = int(steps / (SEARCH_PASSES * len(points)))
        least = search(rival, points, totals, starts, self._seed ^ self.rounds)
        if least >= pool.paid(points, totals).sum():
            return pool
        polished = CoolingPool(pool.width, self.outputs, pool.eta, block)
        polished.restore(rival.state())
        polished.replay(rows, losses)
        return min(pool, polished, key=lambda one: one.paid(rows, losses).sum())

    def grow(self, width: int, outputs: int) -> None:
        past = self.past.rows()
        rows = past[:, : self.width]
        losses = past[:, self.width :]
        missing = np.full((len(past), width - self.width), np.nan)
        # A class that had not appeared would have been as bad as any.
        wrong = np.repeat(losses.max(axis=1, keepdims=True), outputs - self.outputs, axis=1)
        self._keep(np.hstack([rows, missing, losses, wrong]))
        has_new_class = outputs > self.outputs
        super().grow(width, outputs)
        if has_new_class:
            self.votes.grow(outputs, outputs)
            self.calibration.grow(outputs)
            self._start_votes()
            self.chooser.grow(2, outputs)
            self._arrange()
            # Classes often come in quick succession, and one audit then serves many.
            self.due = min(self.due, max(self.rounds, self._audited + 2 * FIRST_AUDIT))

    def _settle(self) -> None:
        """Do what the next round would begin with, so that a prediction alters no saved state."""
        if self.rounds >= self.due:
            self.audit()

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        self._settle()
        basin = self.heavier()
        return [] if basin is None else [(1.0, basin.describe(columns, classes))]

    def state(self) -> State:
        self._settle()
        return {
            "rounds": self.rounds,
            "audited": self._audited,
            "due": self.due,
            "past": self.past.rows(),
            "basins": [basin.state() for basin in (self.champion, self.challenger) if basin],
            "veteran": self.veteran and self.veteran.state(),
            "chooser": self.chooser.state(),
            "odds": np.array(self.odds),
            "variance": np.array(self.variance),
            "tempered": np.array(self.tempered),
            "baseline": np.array(self.baseline),
            "doubts": np.array(self.doubts),
            "votes": self.votes.state(),
            "calibration": self.calibration.state(),
        }

    def frozen_state(self) -> State:
        return self.state() | {"past": np.empty((0, self.width + self.outputs))}

    def restore(self, state: State) -> None:
        self.rounds = whole_number("the saved rounds", state["rounds"], 0, MOST_ROUNDS)
        self._audited = whole_number("the saved audit", state["audited"], 0, self.rounds)
        self.due = whole_number("the saved due round", state["due"], self.rounds + 1, 2**62)
        self._keep(saved_array(state, "past", None, self.width + self.outputs, finite=False))
        self.odds = float(saved_between(state, "odds", -1e3, 1e3))
        self.variance = float(saved_between(state, "variance", 0, 1e100))
        self.tempered = float(saved_between(state, "tempered", 0, self._hottest))
        self.baseline = float(saved_between(state, "baseline", -1, 2))
        self.doubts = float(saved_between(state, "doubts", 0, 1e100))
        self.chooser.restore(state["chooser"], 1)
        self.votes.restore(state["votes"], self.outputs)
        self.calibration.restore(state["calibration"])
        basins = [FramedBasin.restore(basin, self.width, self.outputs) for basin in state["basins"]]
        champion, challenger, *_ = *basins, None, None
        veteran = state["veteran"] and FramedBasin.restore(
            state["veteran"], self.width, self.outputs
        )
        self._arrange(champion, challenger, veteran)


def _is_clear(gains: Floats) -> bool:
    needed = max(CLEAR_ERRORS * np.linalg.norm(gains), CLEAR_SHARE * np.abs(gains).sum())
    return bool(gains.sum() > needed)


def _coordinates(frame: StandardFrame, rows: Floats, places: Indices) -> Floats:
    return frame.compiled().coordinates(rows.take(places, axis=1))


def _filled(rows: Floats) -> Floats:
    """`rows` with each cell that is no number replaced by its column's median, or by 0."""
    is_number = np.isfinite(rows)
    if is_number.all():
        return rows
    ordered = np.sort(np.where(is_number, rows, np.inf), axis=0)
    medians = ordered[is_number.sum(axis=0) // 2, np.arange(rows.shape[1])]
    return np.where(is_number, rows, np.where(np.isfinite(medians), medians, 0))
