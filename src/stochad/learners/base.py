"""What classifiers, bandits and regressors share: playing batches, proofs, freezing and saving."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from stochad import guarantees
from stochad._base import draws
from stochad._base.checks import open_fraction, whole_number
from stochad._base.progress import progress_bar
from stochad._base.seeds import Seed, key_from
from stochad._base.types import State
from stochad.checkpoint import Saveable
from stochad.data.encoding import Batch
from stochad.data.labels import Labels
from stochad.data.schema import Schema
from stochad.lanes.lineup import Lineup
from stochad.learners.delay import Delay
from stochad.learners.frozen import FrozenModel, frozen_from
from stochad.learners.lessons import Lessons
from stochad.learners.predictors.base import Answers, Predictor
from stochad.learners.results import Record

Own = TypeVar("Own", bound=Predictor)


class Learner(Saveable, draws.Drawing, Generic[Own]):
    """Public calls hold `_lock`, and check all their input before they change anything."""

    _predictor_kind: ClassVar[type[Predictor]]

    def _start(self, predictor: Own, is_seeded: bool) -> None:
        """Begin with this predictor, which is new or loaded."""
        self._predictor = predictor
        self._loop = predictor.loop
        self._lock = predictor.lock
        draws.note_seed(self, is_seeded)

    @property
    def space(self) -> Any:
        """The space that the learner was given."""
        return self._predictor.space

    @property
    def rounds(self) -> int:
        """How many rows have been learned."""
        return self._loop.accepted

    @property
    def columns(self) -> tuple[Hashable, ...] | None:
        """The names of the features, in the order that an array must have, or None."""
        return self._schema.names

    @property
    def width(self) -> int:
        """How many features a row has, or 0 until a row fixes it."""
        return self._schema.features

    @property
    def _schema(self) -> Schema:
        return self._predictor.schema

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{repr(self._predictor).removeprefix(self._saved_as)}>"

    def _as_printed(self) -> None:
        """Turn a new learner into the paper's."""
        predictor = self._predictor
        settings = predictor.settings
        settings.use(".paper")
        settings.paper = True
        for rows in (predictor.known, predictor.unlabelled):
            if rows is not None:
                outputs = len(predictor.labels)
                predictor.cold_space().check_budget(rows, outputs, settings.max_experts)

    def _lineup_or_draft(self) -> Lineup:
        """Before the first row fixes the shape, the lanes are those for one feature."""
        predictor = self._predictor
        self._loop.release()
        if predictor.lineup is not None:
            return predictor.lineup
        problem = predictor.problem(predictor.built_schema.width or 1)
        return predictor.new_lineup(replace(problem, outputs=problem.outputs or 1))

    def _teach(self, batch: Batch, lessons: Lessons, start: int, stop: int) -> list[Record]:
        """Learn checked rows from `start` to `stop`. A subclass stops where its outputs grow."""
        return self._play(batch, lessons, start, stop)

    def _play(self, batch: Batch, lessons: Lessons, start: int, stop: int) -> list[Record]:
        """The same for rows whose outputs are known. Under a delay there are no records."""
        if start == stop:
            return []
        predictor = self._predictor
        loop = self._loop
        edges = [start, *(row for row in batch.arrivals if start < row < stop), stop]
        records = []
        for first, last in pairwise(edges):
            if lessons.backlog is not None:
                lessons.backlog.catch_up(loop)
            predictor.fit(batch.arrivals.get(first, predictor.built_schema))
            span = slice(first, last)
            rows = np.ascontiguousarray(batch.table[span, : predictor.built_schema.width])
            if predictor.settings.paper:
                predictor.cold.check_ahead(rows)
            if self.rounds == 0:
                predictor.origin = zlib.crc32(rows[0]) | 1
            gaps = batch.given.unlabelled
            feedback = (
                np.ascontiguousarray(lessons.given[span, : len(predictor.labels)]),
                lessons.labels[span],
                None if lessons.weights is None else lessons.weights[span],
                None if gaps is None else gaps[span].view(np.uint8),
            )
            if lessons.backlog is None:
                predictor.load_from_batch(batch, first)
                memos = None if lessons.memos is None else lessons.memos[span]
                try:
                    played = loop.run(rows, *feedback, memos)
                finally:
                    quantiles = predictor.take_quantiles()
                quantiles = np.empty((len(rows), 0)) if quantiles is None else quantiles
                records.append(Record(*played, quantiles))
            else:
                lessons.backlog.learn(loop, rows, batch.extras, batch.given, first, *feedback)
        loop.release_batch()
        return records

    def _progress(self, wanted: bool | None, rows: int) -> AbstractContextManager[None]:
        return progress_bar(wanted, rows, lambda: self._loop.rounds)

    def _schema_after(self, delay: Delay | None) -> Schema:
        """That by which to read rows that are learned after those which `delay` holds."""
        if delay is None or delay.schema is None:
            return self._schema
        return replace(delay.schema, target=self._schema.target)

    def _play_late(
        self, batch: Batch, lessons: Lessons, labels: Labels, delay: Delay, is_whole: bool
    ) -> Answers:
        """What was served. Unless the batch `is_whole`, its last rows are left in `delay`."""
        answers = delay.play(self._predictor, batch, lessons, labels, self._teach)
        if is_whole:
            delay.finish(self._teach)
        return answers

    def reseed(self, seed: Seed = None) -> None:
        """Make new draws from here on.

        Args:
            seed: A whole number fixes the draws, in copies too. With None they come from the
                operating system, and afresh in each loaded, copied or forked learner.
        """
        key = key_from(seed)
        with self._lock:
            self._draw_from(key)
            draws.note_seed(self, seed is not None)

    def _draw_from(self, key: int) -> None:
        self._predictor.draw_from(key)

    def freeze(self, seed: Seed = None) -> FrozenModel:
        """A model to ship, which predicts and no longer learns. The learner is unchanged.

        Args:
            seed: Fixes the model's draws. With None, each process makes its own.

        Returns:
            A model with the predicting calls, and `save`.

        Raises:
            ValueError: Nothing has been learned, or the learner mixes in your own models.
        """
        return frozen_from(self._predictor, self._predictor.panel.experts, seed)

    def guarantee(self) -> str:
        """What is proved of this learner's regret, and whether a budget has weakened it so far.

        Returns:
            A few sentences.
        """
        predictor = self._predictor
        with self._lock:
            lineup = self._lineup_or_draft()
            if predictor.built_schema.width or lineup.recipe is predictor.settings.recipe:
                return guarantees.guarantee(lineup, self.rounds)
            narrow, wide = (predictor.new_lineup(predictor.problem(width)) for width in (2, 3))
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
        predictor = self._predictor
        with self._lock:
            lineup = self._lineup_or_draft()
            columns = predictor.built_schema.titles()
            return guarantees.certify(lineup, self._loop, alpha, predictor.in_units, columns)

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
            self._loop.release()
            labels = self._predictor.labels.values
            return self._loop.lane.leaders(count, self._schema.titles(), labels)

    def _supplied_objects(self) -> dict[str, Any]:
        return self._predictor.supplied_objects()

    def _saved_state(self) -> State:
        with self._lock:
            return {
                "predictor": self._predictor.state(),
                "loop": self._loop.state(),
                "is_seeded": draws.is_seeded(self),
            }

    @classmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        unknown = state.keys() - {"predictor", "loop", "is_seeded"}
        if unknown:
            raise ValueError(f"it holds an unknown part, {min(unknown)!r}")
        saved = state["loop"]
        predictor: Any = cls._predictor_kind.restored(state["predictor"], supplied, saved["key"])
        learner = cls.__new__(cls)
        learner._start(predictor, state["is_seeded"] is True)
        loop = predictor.loop
        if saved["lane"] is not None:
            predictor.fit(predictor.schema)
        loop.restore(saved)
        # Auto rests its cold lane while that is far behind, so the lane may have fewer rounds.
        played = 0 if predictor.lineup is None else predictor.cold.rounds
        if played > loop.rounds or (loop.rounds and not played and not loop.weighted):
            raise ValueError("its counts of rounds disagree")
        return learner
