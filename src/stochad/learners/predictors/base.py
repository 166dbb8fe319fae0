"""What learners and frozen models share: a schema, the lanes built for it, and the draws."""

from __future__ import annotations

import warnings
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from stochad._base.checks import RowError, whole_number
from stochad._base.interrupts import uninterrupted
from stochad._base.limits import MOST_RECOGNISED, MOST_RECOGNISED_BYTES, MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.types import Floats, Indices, State
from stochad._core.auto.times import TimePartsLane
from stochad._core.base.journal import Journal
from stochad._core.base.lane import Memo
from stochad._core.base.pending import fingerprints
from stochad._core.base.tally import Tally
from stochad._core.loop import Loop
from stochad.checkpoint.names import passed_again
from stochad.data.encoding import Batch, encode, source_of
from stochad.data.labels import Labels
from stochad.data.schema import Schema
from stochad.data.table import Table, as_row, as_table
from stochad.lanes.epochs import ColdLane
from stochad.lanes.experts import Panel
from stochad.lanes.lineup import Lineup
from stochad.lanes.mixing import Problem
from stochad.lanes.settings import Settings
from stochad.learners.decisions import Identity
from stochad.reports.background import background_of
from stochad.spaces.base import LaneSpace

PREDICTED_BLOCK = 256  # rows between looks for Ctrl-C
MEMO_BYTES = 256  # for each output, or about that


class Answers(NamedTuple):
    """What was said of a table, with the outputs in the lanes' order."""

    choices: Indices
    policies: Floats
    forecasts: Floats
    memos: list[Memo]
    quantiles: Floats | None = None


class Predictor(ABC):
    """It reads rows and answers them. A learner feeds its loop, and a frozen model does not.

    The calls that users' calls pass on to take `lock`. For the others, the caller holds it.

    Attributes:
        kind: The name of its learner's class.
        labels: The outputs, which a subclass sets before `__init__`.
        lineup: The lanes, once a row has fixed their shape.
        known: The rows of `known_inputs=`.
        unlabelled: Those of `unlabelled=`.
        origin: A hash of the first row learned.
        background: For a frozen model's reasons, rows that are like those learned.
    """

    kind: ClassVar[str]
    labels: Labels

    def __init__(self, settings: Settings, loop: Loop, experts: Sequence[Any]) -> None:
        self.settings = settings
        self.loop = loop
        self.lock = loop.lock
        self.panel = Panel(experts)
        if self.panel.experts:
            loop.cursor = self.panel.row
        self.lineup: Lineup | None = None
        self.known: Floats | None = None
        self.unlabelled: Floats | None = None
        self.origin = 0
        self.background: Floats | None = None
        self._remembered: tuple[object, Floats | None] | None = None
        self._first_schema = settings.recipe.first_schema()  # in force until a row is learned
        self.built_schema = self._first_schema  # the one that the lanes are built for

    @abstractmethod
    def problem(self, width: int) -> Problem: ...

    @abstractmethod
    def cold_space(self) -> LaneSpace: ...

    @abstractmethod
    def in_units(self, loss: float, weight: float) -> float:
        """A total of the loop's losses over rounds of this total weight, in the user's units."""

    def new_tallies(self, width: int) -> dict[str, Tally]:
        """What a sure certificate rests on, if this learner can have one."""
        return {}

    def equip_loop(self, width: int) -> None:
        """Give the loop the records that it keeps beside new lanes."""
        self.loop.keep_tallies(self.new_tallies(width))
        if self.loop.pending is not None:
            history = self.settings.history
            self.loop.journal = Journal(width, history if isinstance(history, int) else MOST_ROUNDS)

    def take_quantiles(self) -> Floats | None:
        """Those of the rows that batches have answered since the last call, if it has any."""
        return None

    def forecasts_in(self, answers: Answers) -> Floats:
        """With a column for each output, in the lanes' order."""
        return np.minimum(answers.forecasts, 1)

    def remembered_background(self) -> Floats | None:
        """A learner's, which is kept until it learns again."""
        journal = self.loop.journal
        assert journal is not None
        stage = self.rounds, journal.sample.width
        if self._remembered is None or self._remembered[0] != stage:
            self._remembered = stage, background_of(journal.sample.rows()[:, :-1])
        return self._remembered[1]

    def effect_of_words(self) -> float:
        """How far words have lately moved its forecasts."""
        lanes = [] if self.lineup is None else [member.lane for member in self.lineup.members]
        return sum(lane.effect_of_words() for lane in lanes if isinstance(lane, TimePartsLane))

    def purpose(self) -> object:
        """The settings that say what its outputs mean, as plain values."""
        return None

    @property
    def rounds(self) -> int:
        return self.loop.rounds

    @property
    def space(self) -> Any:
        return self.settings.space

    @property
    def cold(self) -> ColdLane:
        assert self.lineup is not None
        return self.lineup.cold

    @property
    def schema(self) -> Schema:
        return self.built_schema if self.loop.rounds else self._first_schema

    @schema.setter
    def schema(self, schema: Schema) -> None:
        if self.loop.rounds:
            self.fit(schema)
        else:
            self._first_schema = schema

    def __repr__(self) -> str:
        form = ".paper" if self.settings.paper else ""
        return f"{self.kind}{form}({self.space!r}) after {self.rounds:,} rounds"

    def take_in_advance(self, known_inputs: Any, unlabelled: Any) -> None:
        if known_inputs is not None and unlabelled is not None:
            raise ValueError("give known_inputs or unlabelled, and not both")
        if known_inputs is not None:
            self.settings.use("known_inputs=")
        self.known = self._read_in_advance("known_inputs", known_inputs)
        self.unlabelled = self._read_in_advance("unlabelled", unlabelled)
        space = self.cold_space()
        if self.schema.width and len(self.labels):
            space.check_shape(self.schema.width, len(self.labels))

    def _read_in_advance(self, name: str, X: Any) -> Floats | None:
        if X is None:
            return None
        try:
            batch = encode(self.schema, as_table(X, name), learning=True, name=name)
        except RowError as error:
            raise ValueError(f"{name}, {error}") from None
        if not len(batch.table):
            raise ValueError(f"{name} has no rows")
        self.built_schema = self._first_schema = batch.schema
        return batch.table.copy()

    def fit(self, schema: Schema) -> None:
        """Build the lanes for this schema and the outputs now known, or grow them."""
        loop = self.loop
        lineup = self.lineup
        self.panel.labels = self.labels
        shape = (schema.width, len(self.labels))
        fits = lineup is not None and shape == (lineup.lane.width, lineup.lane.outputs)
        if fits and schema == self.built_schema:
            return
        with uninterrupted():
            loop.release()
            loop.leave_row()
            if lineup is None or loop.rounds == 0:
                self.cold_space().check_shape(*shape)
                lineup = self.new_lineup(self.problem(schema.width))
                self.equip_loop(schema.width)
            elif not fits:
                lineup.grow(*shape)
                for tally in loop.tallies.values():
                    tally.grow(*shape)
            self.lineup = lineup
            self.built_schema = self.panel.row.schema = schema
            reader = schema.reader if schema.fields else None
            loop.attach(loop.lane if fits and loop.rounds else lineup.lane, reader)

    def new_lineup(self, problem: Problem) -> Lineup:
        problem = replace(problem, extras=self.loop.extras)
        in_advance = self.known, self.unlabelled
        return Lineup(
            self.settings, problem, self.cold_space(), self.panel, self.loop.key, *in_advance
        )

    def read_row(self, x: Any, learning: bool, schema: Schema | None = None) -> Batch:
        self.loop.release()
        try:
            batch = encode(schema or self.schema, as_row(x), learning=learning, name="x")
        except RowError as error:
            raise RowError(self.rounds, error.cause) from None
        self._warn_of_strangers(batch.given)
        return batch

    def read_table(self, X: Any, learning: bool, schema: Schema | None = None) -> Batch:
        self.loop.release()
        batch = encode(schema or self.schema, as_table(X), learning=learning)
        self._warn_of_strangers(batch.given)
        return batch

    def _warn_of_strangers(self, table: Table) -> None:
        """A dict may have gaps, but one that shares no name with all the rows before is a slip."""
        schema = self.built_schema
        if self.rounds < 2 or not any(one.always for one in schema.fields):
            return
        names = table.first_names()
        if names and all(source_of(key, names) is None for key in schema.keys):
            known = ", ".join(schema.titles()[:5])
            warnings.warn(f"a row has none of the learned columns, such as {known}", stacklevel=6)

    def load_row(self, x: Any, learning: bool = False) -> Schema:
        """Make `x` the loop's row, and give the schema that it was read by."""
        if self.loop.read(x, learning):
            return self.built_schema
        batch = self.read_row(x, learning)
        self._fit_to_play(batch, learning)
        self.load_from_batch(batch, 0)
        return batch.schema

    def _fit_to_play(self, batch: Batch, learning: bool) -> None:
        """Only learning adds columns, but before the first round a prediction's own stand in."""
        self.fit(batch.arrivals[0] if learning or not self.schema.width else self.schema)

    def load_from_batch(self, batch: Batch, row: int) -> None:
        cells = batch.table[row, : self.built_schema.width]
        self.loop.set_row(cells, batch.extras, batch.given, row)

    def answers(self, batch: Batch, drawing: bool, memos: int = 0) -> Answers:
        """Answer each row, with `memos` for that many of the last. `drawing` uses up draws."""
        rows = len(batch.table)
        outputs = len(self.labels)
        if not rows or not outputs:
            empty = np.empty((rows, outputs))
            blanks = [Memo(self.rounds, -1, (), ()) for _ in range(memos)]
            return Answers(np.full(rows, -1), empty, empty.copy(), blanks, self.take_quantiles())
        self._fit_to_play(batch, learning=False)
        self.load_from_batch(batch, 0)
        table = np.ascontiguousarray(batch.table[:, : self.built_schema.width])
        block = PREDICTED_BLOCK if self.settings.space_is_saved() else 1
        try:
            said = self.loop.predict_rows(table, drawing, block, memos)
        finally:
            quantiles = self.take_quantiles()
            self.loop.release_batch()
        return Answers(*said, quantiles)

    def serve_rows(self, X: Any, drawing: bool) -> Answers:
        """Answer each row, and remember as many as may yet be recognised."""
        batch = self.read_table(X, learning=False)
        pending = self.loop.pending
        if pending is None:
            return self.answers(batch, drawing)
        room = MOST_RECOGNISED_BYTES // (MEMO_BYTES * (len(self.labels) + 1))
        kept = min(len(batch.table), MOST_RECOGNISED, room)
        answers = self.answers(batch, drawing, kept)
        marks = fingerprints(batch.table, batch.extras, len(batch.table) - kept)
        pending.add_all(answers.memos, marks, drawing)
        return answers

    def aside(self, X: Any, drawing: bool = False) -> Answers:
        """Answer rows whose labels are not to be matched to these answers."""
        with self.lock:
            return self.answers(self.read_table(X, learning=False), drawing)

    def as_fitted(self, X: Any, drawing: bool) -> Answers:
        """The same for a fitted model, which must be as good at any round as a frozen one."""
        with self.lock:
            self.loop.leave_row()
            with nullcontext() if self.lineup is None else self.cold.fitted():
                return self.answers(self.read_table(X, learning=False), drawing)

    def identity(self) -> Identity:
        settings = self.settings
        marks = [self.kind, type(self.space).__name__, settings.warm, len(self.panel.experts)]
        if settings.tracking:
            marks.append("tracking")
        return Identity(
            zlib.crc32(repr((*marks, self.loop.key)).encode()),
            self.origin if self.rounds else 0,
            zlib.crc32(ascii(self.purpose()).encode()),
        )

    def supplied_objects(self) -> dict[str, Any]:
        supplied: dict[str, Any] = {
            "experts": [expert.model for expert in self.panel.experts],
            "columns": self.schema.names,
        }
        if callable(self.settings.eta):
            supplied["eta"] = self.settings.eta
        if not self.settings.space_is_saved():
            supplied["space"] = self.space
        return supplied

    def state(self) -> State:
        """All but the loop's. A subclass adds its own attributes."""
        return {
            "origin": self.identity().origin,
            "settings": self.settings.state(),
            "experts": len(self.panel.experts),
            "schema": self.schema.state(),
            "known_inputs": self.known,
            "unlabelled": self.unlabelled,
            "background": self.background,
        }

    @classmethod
    @abstractmethod
    def _from_state(
        cls,
        state: State,
        supplied: Mapping[str, Any],
        settings: Settings,
        key: int,
        experts: Sequence[Any],
    ) -> Self:
        """A new predictor with the subclass's saved attributes."""

    @classmethod
    def restored(cls, state: State, supplied: Mapping[str, Any], key: int) -> Self:
        """The inverse of `state`. Its loop is new, and has no lane."""
        experts = passed_again(supplied, "experts", "your models") if state["experts"] else []
        if len(experts) != state["experts"]:
            raise ValueError(f"it mixed {state['experts']} experts, but {len(experts)} were passed")
        settings = Settings.restore(state["settings"], supplied)
        predictor = cls._from_state(state, supplied, settings, key, experts)
        predictor.known = _rows_in_advance(state, "known_inputs")
        predictor.unlabelled = _rows_in_advance(state, "unlabelled")
        predictor.origin = whole_number("origin", state["origin"], 0, 2**32 - 1)
        schema = predictor.schema.restored(state["schema"], supplied)
        predictor.built_schema = predictor._first_schema = schema
        if state["background"] is not None:
            predictor.background = saved_array(
                state, "background", None, schema.width, finite=False
            )
        return predictor

    def frozen_parts(self) -> tuple[State, State]:
        """A state without past rows, and that of the lane to play."""
        with self.lock:
            assert self.lineup is not None
            self.loop.release()
            self.loop.leave_row()
            member = self.lineup.member_to_freeze()
            lane = {"member": member, "state": self.lineup.frozen_lane(member).frozen_state()}
            state = self.state()
            if self.loop.journal is not None:
                state["background"] = self.remembered_background()
            state |= {"key": self.loop.key, "draws": self.loop.draws}
        state |= {"known_inputs": None, "unlabelled": None, "origin": 0}
        state["settings"]["history"] = 1
        if callable(self.settings.eta):
            state["settings"]["eta"] = 1.0  # no epoch will start again
        return state, lane

    @classmethod
    def frozen(cls, state: State, lane: State, rounds: int, supplied: Mapping[str, Any]) -> Self:
        """The inverse of `frozen_parts`."""
        predictor = cls.restored(state, supplied, state["key"])
        predictor.fit(predictor.schema)
        assert predictor.lineup is not None
        played = predictor.lineup.frozen_lane(lane["member"])
        played.restore(lane["state"])
        predictor.loop.attach(played, predictor.schema.reader)
        predictor.loop.rounds = whole_number("rounds", rounds, 1, MOST_ROUNDS)
        predictor.loop.draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        return predictor

    def draw_from(self, key: int) -> None:
        self.loop.reseed(key)


def _rows_in_advance(state: State, name: str) -> Floats | None:
    if state[name] is None:
        return None
    rows = saved_array(state, name, None, None, finite=False)
    if not rows.size:
        raise ValueError("the rows given in advance are empty")
    return rows
