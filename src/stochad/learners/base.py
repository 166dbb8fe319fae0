"""What classifiers, bandits and regressors share: reading rows, looping and saving."""

from __future__ import annotations

import warnings
import zlib
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stochad import guarantees
from stochad._base.checks import RowError, finite_number, open_fraction, whole_number
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_array, saved_between
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, Indices, State
from stochad._core.base.lane import Memo
from stochad._core.base.tally import Tally
from stochad._core.loop import Loop
from stochad.checkpoint import Saveable
from stochad.checkpoint.names import passed_again
from stochad.data.encoding import Batch, encode, source_of
from stochad.data.frames import name_of
from stochad.data.labels import Labels
from stochad.data.schema import Schema
from stochad.data.table import Table, as_row, as_table
from stochad.lanes.epochs import ColdLane
from stochad.lanes.experts import Panel
from stochad.lanes.lineup import Lineup
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import Settings
from stochad.learners.decisions import Identity, unpacked
from stochad.learners.frozen import FrozenModel
from stochad.learners.results import Record
from stochad.spaces.base import LaneSpace

PREDICTED_BLOCK = 256  # rows between looks for Ctrl-C


class Lessons(NamedTuple):
    """The checked feedback for a batch. `memo` is what was served, for a lone row."""

    given: Floats
    labels: Indices
    weights: Floats | None = None
    memo: Memo | None = None


class Learner(Saveable):
    """Public calls hold `_lock`, and check all their input before they change anything."""

    _labels: Labels  # the outputs, which a subclass sets before `__init__`

    def __init__(
        self,
        settings: Settings,
        loop: Loop,
        experts: Sequence[Any] = (),
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        self._settings = settings
        self._loop = loop
        self._lock = loop.lock
        self._panel = Panel(experts)
        if self._panel.experts:
            loop.cursor = self._panel.row
        self._lineup: Lineup | None = None
        self._origin = 0  # a hash of the first row learned
        self._first_schema = settings.recipe.first_schema()  # in force until a row is learned
        self._schema = self._first_schema  # the one that the lanes are built for
        if known_inputs is not None and unlabelled is not None:
            raise ValueError("give known_inputs or unlabelled, and not both")
        if known_inputs is not None:
            settings.use("known_inputs=")
        self._known = self._read_in_advance("known_inputs", known_inputs)
        self._unlabelled = self._read_in_advance("unlabelled", unlabelled)
        space = self._cold_space()
        if self._schema.width and len(self._labels):
            space.check_shape(self._schema.width, len(self._labels))

    @abstractmethod
    def _problem(self, width: int) -> Problem: ...

    @abstractmethod
    def _cold_space(self) -> LaneSpace: ...

    @abstractmethod
    def _in_units(self, loss: float, weight: float) -> float:
        """A total of the loop's losses over rounds of this total weight, in the user's units."""

    def _new_tallies(self, width: int) -> dict[str, Tally]:
        """What a sure certificate rests on, if this learner can have one."""
        return {}

    @property
    def _cold(self) -> ColdLane:
        assert self._lineup is not None
        return self._lineup.cold

    @property
    def space(self) -> Any:
        """The space that the learner was given."""
        return self._settings.space

    @property
    def rounds(self) -> int:
        """How many rows have been learned."""
        return self._loop.rounds

    @property
    def columns(self) -> tuple[Hashable, ...] | None:
        """The names of the features, in the order that an array must have, or None."""
        return self.schema.names

    @property
    def width(self) -> int:
        """How many features a row has, or 0 until a row fixes it."""
        return len(self.schema.fields) or self.schema.width

    @property
    def schema(self) -> Schema:
        """For the command line: how rows are read. A prediction never changes it."""
        return self._schema if self._loop.rounds else self._first_schema

    @schema.setter
    def schema(self, schema: Schema) -> None:
        if self._loop.rounds:
            self._resize(schema)
        else:
            self._first_schema = schema

    def __repr__(self) -> str:
        form = ".paper" if self._settings.paper else ""
        return f"<{type(self).__name__}{form}({self.space!r}) after {self.rounds:,} rounds>"

    def _read_in_advance(self, name: str, X: Any) -> Floats | None:
        if X is None:
            return None
        try:
            batch = encode(self._schema, as_table(X, name), learning=True, name=name)
        except RowError as error:
            raise ValueError(f"{name}, {error}") from None
        if not len(batch.table):
            raise ValueError(f"{name} has no rows")
        self._schema = self._first_schema = batch.schema
        return batch.table.copy()

    def _as_printed(self) -> None:
        """Turn a new learner into the paper's."""
        self._settings.use(".paper")
        self._settings.paper = True
        for rows in (self._known, self._unlabelled):
            if rows is not None:
                self._cold_space().check_budget(rows, len(self._labels), self._settings.max_experts)

    def _resize(self, schema: Schema) -> None:
        """Build the lanes for this schema and the outputs now known, or grow them."""
        self._panel.labels, lineup = self._labels, self._lineup
        shape = (schema.width, len(self._labels))
        fits = lineup is not None and shape == (lineup.lane.width, lineup.lane.outputs)
        if fits and schema == self._schema:
            return
        with uninterrupted():
            if lineup is None or self._loop.rounds == 0:
                self._cold_space().check_shape(*shape)
                lineup = self._new_lineup(self._problem(schema.width))
                self._loop.keep_tallies(self._new_tallies(schema.width))
            elif not fits:
                lineup.grow(*shape)
                for tally in self._loop.tallies.values():
                    tally.grow(*shape)
            self._lineup = lineup
            self._schema = self._panel.row.schema = schema
            self._loop.attach(
                self._loop.lane if fits and self.rounds else lineup.lane, schema.reader
            )

    def _new_lineup(self, problem: Problem) -> Lineup:
        space, in_advance = self._cold_space(), (self._known, self._unlabelled)
        problem = replace(problem, extras=self._loop.extras)
        return Lineup(self._settings, problem, space, self._panel, self._loop.key, *in_advance)

    def _lineup_or_draft(self) -> Lineup:
        """Before the first row fixes the shape, the lanes are those for one feature."""
        if self._lineup is not None:
            return self._lineup
        problem = self._problem(self._schema.width or 1)
        return self._new_lineup(replace(problem, outputs=problem.outputs or 1))

    def _read_row(self, x: Any, learning: bool, schema: Schema | None = None) -> Batch:
        try:
            batch = encode(schema or self.schema, as_row(x), learning=learning, name="x")
        except RowError as error:
            raise RowError(self.rounds, error.cause) from None
        self._warn_of_strangers(batch.given)
        return batch

    def _read_table(self, X: Any, learning: bool, schema: Schema | None = None) -> Batch:
        batch = encode(schema or self.schema, as_table(X), learning=learning)
        self._warn_of_strangers(batch.given)
        return batch

    def _labelled(self, table: Table, y: Any) -> Schema:
        """The schema, with the name of the series `y` as its label's unless a feature has it."""
        name = name_of(y)
        return self.schema if name in table.first_names() else self.schema.with_label(name)

    def _warn_of_strangers(self, table: Table) -> None:
        """A dict may have gaps, but one that shares no name with all the rows before is a slip."""
        schema = self._schema
        if self.rounds < 2 or not any(one.always for one in schema.fields):
            return
        names = table.first_names()
        if names and all(source_of(key, names) is None for key in schema.keys):
            known = ", ".join(schema.titles()[:5])
            warnings.warn(f"a row has none of the learned columns, such as {known}", stacklevel=5)

    def _load_row_slow(self, x: Any, learning: bool = False) -> None:
        """Make `x` the loop's row, where `_loop.read` could not. Only learning adds columns."""
        batch = self._read_row(x, learning)
        self._resize(self._schema_to_play(batch, learning))
        self._load_from_batch(batch, 0)

    def _schema_to_play(self, batch: Batch, learning: bool) -> Schema:
        """Before the first round, a prediction's own columns stand in for the learner's."""
        return batch.arrivals[0] if learning or not self.schema.width else self.schema

    def _load_from_batch(self, batch: Batch, row: int) -> None:
        self._loop.set_row(batch.table[row, : self._schema.width], batch.extras, row)
        if (cursor := self._loop.cursor) is not None:
            cursor.source, cursor.index = batch.given, row

    def _rows_served_late(self, batch: Batch, schema: Schema) -> Iterator[tuple[Any, bool]]:
        """Each row for the step calls, which read it as its table does, and if it has a label."""
        with self._lock:
            self.schema = schema.changed(batch.notation)
        unlabelled = batch.given.unlabelled
        for index in range(batch.given.count):
            yield batch.given.row(index), unlabelled is None or not unlabelled[index]

    def _play(self, batch: Batch, lessons: Lessons, start: int, stop: int) -> list[Record]:
        """Play checked rows from `start` to `stop`."""
        if start == stop:
            return []
        edges = [start, *(row for row in batch.arrivals if start < row < stop), stop]
        records = []
        for first, last in pairwise(edges):
            self._resize(batch.arrivals.get(first, self._schema))
            rows = np.ascontiguousarray(batch.table[first:last, : self._schema.width])
            if self._settings.paper:
                self._cold.check_ahead(rows)
            self._load_from_batch(batch, first)
            if self.rounds == 0:
                self._origin = zlib.crc32(rows[0]) | 1
            given, labels, weights, memo = lessons
            visible = np.ascontiguousarray(given[first:last, : len(self._labels)])
            weights = None if weights is None else weights[first:last]
            gaps = batch.given.unlabelled
            unlabelled = None if gaps is None else gaps[first:last].view(np.uint8)
            played = self._loop.run(rows, visible, labels[first:last], weights, memo, unlabelled)
            records.append(Record(*played))
        self._loop.release_batch()
        return records

    def _predict_rows(self, X: Any, drawing: bool) -> tuple[Indices, Floats, Floats]:
        """The draws, policies and forecasts for a table, in the lanes' order."""
        outputs = len(self._labels)
        batch = self._read_table(X, learning=False)
        if not (rows := len(batch.table)) or not outputs:
            return np.full(rows, -1), np.empty((rows, outputs)), np.empty((rows, outputs))
        self._resize(self._schema_to_play(batch, learning=False))
        self._load_from_batch(batch, 0)
        table = np.ascontiguousarray(batch.table[:, : self._schema.width])
        block = PREDICTED_BLOCK if self._settings.space_is_saved() else 1
        try:
            return self._loop.predict_rows(table, drawing, block)
        finally:
            self._loop.release_batch()

    def _fitted_rows(self, X: Any, drawing: bool) -> tuple[Indices, Floats, Floats]:
        """The same for a fitted model, which must be as good at any round as a frozen one."""
        with self._lock, nullcontext() if self._lineup is None else self._cold.fitted():
            return self._predict_rows(X, drawing)

    def _identity(self) -> Identity:
        settings = self._settings
        marks = self.saved_as, type(self.space).__name__, settings.warm, len(self._panel.experts)
        words = repr((*marks, self._loop.key)).encode()
        return Identity(zlib.crc32(words), self._origin if self.rounds else 0)

    def _memo_of(self, decision: Any) -> Memo | None:
        if decision is None:
            return None
        return unpacked(decision, self._identity(), self._lineup)

    def reseed(self, seed: Seed = None) -> None:
        """Make new draws from here on. Call it in each loaded or forked copy that serves.

        Args:
            seed: A whole number fixes the draws. None takes them from the operating system.
        """
        key = key_from(seed)
        with self._lock:
            self._loop.reseed(key)

    def freeze(self, seed: Seed = None) -> FrozenModel:
        """A model to ship, which predicts and no longer learns. The learner is unchanged.

        Args:
            seed: Fixes the model's draws. With None, each process makes its own.

        Returns:
            A model with the predicting calls, and `save`.

        Raises:
            ValueError: Nothing has been learned, or the learner mixes in your own models.
        """
        return FrozenModel.of(self, self._panel.experts, seed, self._frozen_parts)

    def _frozen_parts(self) -> tuple[State, State]:
        with self._lock:
            assert self._lineup is not None
            member = self._lineup.member_to_freeze()
            lane = {"member": member, "state": self._lineup.frozen_lane(member).frozen_state()}
            state = self._state()
        state |= dict.fromkeys(("lane", "redundancy", "weights", "known_inputs", "unlabelled"))
        state |= {"tallies": {}, "rounds": 0, "loss": 0.0, "origin": 0}
        state["settings"]["history"] = 1
        if callable(self._settings.eta):
            state["settings"]["eta"] = 1.0  # no epoch will start again
        return state, lane

    def play_frozen(self, lane_state: State, rounds: int) -> None:
        """For `FrozenModel`: make a new learner answer as the frozen one. It must not learn."""
        self._resize(self._schema)
        assert self._lineup is not None
        lane = self._lineup.frozen_lane(lane_state["member"])
        lane.restore(lane_state["state"])
        self._loop.attach(lane, self._schema.reader)
        self._loop.rounds = whole_number("rounds", rounds, 1, MOST_ROUNDS)

    def guarantee(self) -> str:
        """What is proved of this learner's regret, and whether a budget has weakened it so far.

        Returns:
            A few sentences.
        """
        with self._lock:
            lineup = self._lineup_or_draft()
            if self._schema.width or lineup.recipe is self._settings.recipe:
                return guarantees.guarantee(lineup, self.rounds)
            narrow, wide = (self._new_lineup(self._problem(width)) for width in (2, 3))
            return guarantees.either(narrow, wide)

    def certificate(self, alpha: float = 0.05) -> guarantees.Certificate:
        """A bound on the realised regret so far, which fails with probability at most `alpha`.

        Args:
            alpha: The chance that the bound fails.

        Returns:
            The bound, with what it is against and what it assumes.

        Raises:
            ValueError: The learner is the paper's bandit, which has no such bound, or its loss is
                your own and the bound needs `lipschitz=`.
        """
        alpha = open_fraction("alpha", alpha)
        with self._lock:
            lineup, columns = self._lineup_or_draft(), self._schema.titles()
            return guarantees.certify(lineup, self._loop, alpha, self._in_units, columns)

    def leaders(self, count: int = 5) -> list[tuple[float, str]]:
        """The hypotheses or lanes that now carry the most weight, as (weight, description).

        Args:
            count: The most to list.

        Returns:
            Pairs of a share and a description, heaviest first.

        Raises:
            ValueError: An argument is not valid.
        """
        count = whole_number("count", count, 1, 10_000)
        with self._lock:
            if self.rounds == 0:
                return []
            return self._loop.lane.leaders(count, self._schema.titles(), self._labels.values)

    def supplied_objects(self) -> dict[str, Any]:
        supplied: dict[str, Any] = {
            "experts": [expert.model for expert in self._panel.experts],
            "columns": self.columns,
        }
        if callable(self._settings.eta):
            supplied["eta"] = self._settings.eta
        return supplied if self._settings.space_is_saved() else supplied | {"space": self.space}

    def saved_state(self) -> State:
        with self._lock:
            return self._state()

    def _state(self) -> State:
        """A subclass adds its own attributes."""
        loop = self._loop
        tallies = loop.tallies if self.rounds else {}
        return {
            "draw_key": loop.draw_key,
            "origin": self._identity().origin,
            "tallies": {name: tally.state() for name, tally in tallies.items()},
            "redundancy": loop.redundancy.state(),
            "weights": np.r_[loop.weight, loop.unit, loop.units] if loop.weighted else None,
            "settings": self._settings.state(),
            "experts": len(self._panel.experts),
            "key": self._loop.key,
            "rounds": self.rounds,
            "draws": self._loop.draws,
            "loss": self._loop.loss,
            "schema": self.schema.state(),
            "known_inputs": self._known,
            "unlabelled": self._unlabelled,
            "lane": self._loop.lane.state() if self.rounds else None,
        }

    def _restore_shared(self, state: State, supplied: Mapping[str, Any], loop: Loop) -> None:
        """Stands in for `__init__`, once the subclass has restored its own attributes."""
        experts = passed_again(supplied, "experts", "your models") if state["experts"] else []
        if len(experts) != state["experts"]:
            raise ValueError(f"it mixed {state['experts']} experts, but {len(experts)} were passed")
        Learner.__init__(self, Settings.restore(state["settings"], supplied), loop, experts)
        self._known, self._unlabelled = (
            None if state[name] is None else saved_array(state, name, None, None, finite=False)
            for name in ("known_inputs", "unlabelled")
        )
        if any(rows is not None and not rows.size for rows in (self._known, self._unlabelled)):
            raise ValueError("the rows given in advance are empty")
        self._schema = self._first_schema = self._schema.restored(state["schema"], supplied)
        if state["lane"] is not None:
            self._resize(self._schema)
            loop.lane.restore(state["lane"])
            # A tally proves nothing unless it has seen every round.
            loop.keep_tallies({name: loop.tallies[name] for name in state["tallies"]})
            for name, tally in loop.tallies.items():
                tally.restore(state["tallies"][name])
        loop.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)
        loop.draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        loop.loss = finite_number("loss", state["loss"])
        self._origin = whole_number("origin", state["origin"], 0, 2**32 - 1)
        if state["draw_key"] != loop.key:
            loop.reseed(state["draw_key"])
        if state["redundancy"] is not None:
            loop.redundancy.restore(state["redundancy"])
        loop.weighted = state["weights"] is not None
        if loop.weighted:
            loop.weight, loop.unit, *loop.units = saved_between(state, "weights", 0, 1e300, None)
        elif loop.rounds:
            loop.weight, loop.unit, loop.units = loop.rounds, 1, [0, 1]
        # Auto rests its cold lane while that is far behind, so the lane may have fewer rounds.
        played = 0 if self._lineup is None else self._cold.rounds
        if played > loop.rounds or (loop.rounds and not played and not loop.weighted):
            raise ValueError("its counts of rounds disagree")
