"""What classifiers, bandits and regressors share: rows, lanes, reports and saved state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from stochad import guarantees, mixing
from stochad._checks import RowError, finite_number, open_fraction, whole_number
from stochad._core import learner as core
from stochad._core.lane import Lane
from stochad._saved import saved_array
from stochad._types import Floats, Indices, State
from stochad.checkpoint import Saveable, passed_again, restored_names, stored_names
from stochad.columns import Batch, Columns
from stochad.epochs import MOST_ROUNDS, ColdLane, Plan, WarmLane
from stochad.experts import Expert, ExpertLane, as_experts
from stochad.guarantees import Certificate
from stochad.learners.interrupts import uninterrupted
from stochad.learners.results import Record
from stochad.learners.settings import Settings
from stochad.spaces.auto import AutoStumps
from stochad.spaces.base import Space
from stochad.spaces.custom import CustomSpace, as_space
from stochad.spaces.stumps import Stumps


class Learner(Saveable):
    """Public calls hold `_guard`, and check all their input before they change anything."""

    _feedback_assumption: ClassVar[str]

    def __init__(
        self,
        settings: Settings,
        loop: core.Learner,
        experts: Sequence[Any] = (),
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        self._settings = settings
        self._core = loop
        self._guard = loop.guard
        self._experts = as_experts(experts)
        self._expert_lanes: list[ExpertLane] = []
        self._cells: list[Any] = []  # the current row, as the experts see it
        self._cold: ColdLane | None = None
        self._columns = Columns(lenient=settings.auto)
        if known_inputs is not None and unlabelled is not None:
            raise ValueError("give known_inputs or unlabelled, and not both")
        self._known = self._read_in_advance("known_inputs", known_inputs)
        self._unlabelled = self._read_in_advance("unlabelled", unlabelled)
        space = self._cold_space()
        if self._columns.width and self._outputs():
            space._check_shape(self._columns.width, self._outputs())

    def _outputs(self) -> int:
        raise NotImplementedError

    def _output_names(self) -> Sequence[Hashable]:
        """In the lanes' order."""
        raise NotImplementedError

    def _task(self, width: int) -> mixing.Task:
        raise NotImplementedError

    def _advice(self, expert: Expert) -> tuple[Iterable[float], Iterable[float]]:
        """The expert's policy and forecast at `_cells`."""
        raise NotImplementedError

    def _in_units(self, loss: float, rounds: int) -> float:
        """A total of the core's losses over `rounds` rounds, in the user's units."""
        raise NotImplementedError

    def _cold_space(self) -> Space:
        if self._settings.auto:
            return AutoStumps()
        return as_space(self.space)._with_labels(self._output_names())

    def _cold_lane(self, plan: Plan, width: int) -> ColdLane:
        return ColdLane(plan, width, self._outputs(), self._settings.cold_rows_kept(width))

    @property
    def space(self) -> Any:
        """The space that the learner was given."""
        return self._settings.space

    @property
    def rounds(self) -> int:
        """How many rows have been learned."""
        return self._core.rounds

    @property
    def columns(self) -> tuple[Hashable, ...] | None:
        """The names of the features, in the order that an array must have, or None."""
        return self._fixed_columns().names

    def __repr__(self) -> str:
        form = ".paper" if self._settings.paper else ""
        return f"<{type(self).__name__}{form}({self.space!r}) after {self.rounds:,} rounds>"

    def _read_in_advance(self, name: str, X: Any) -> Floats | None:
        if X is None:
            return None
        try:
            batch = self._columns.read(X, name)
        except RowError as error:
            raise ValueError(f"{name}, {error}") from None
        if not len(batch.table):
            raise ValueError(f"{name} has no rows")
        self._columns = batch.arrivals[max(batch.arrivals)]
        return batch.table.copy()

    def _as_printed(self) -> None:
        """Turn a new learner into the paper's."""
        if self._settings.auto:
            raise ValueError("the paper's learner needs a named space, such as Halfspaces()")
        self._settings.paper = True
        for rows in (self._known, self._unlabelled):
            if rows is not None:
                self._cold_space()._check_budget(rows, self._outputs(), self._settings.max_experts)

    def _fixed_columns(self) -> Columns:
        """A prediction made before the first round fixes nothing."""
        fixed = self._core.rounds or self._known is not None or self._unlabelled is not None
        return self._columns if fixed else Columns(self._columns.lenient)

    def _adopt(self, columns: Columns) -> None:
        """Build the lanes for these columns and the outputs now known, or grow them."""
        shape = (columns.width, self._outputs())
        cold = self._cold
        if cold is not None and columns == self._columns and shape == (cold.width, cold.outputs):
            return
        with uninterrupted():
            if cold is None or self._core.rounds == 0:
                lane = self._new_lanes(columns.width)
            else:
                lane = self._core.lane
                lane.grow(*shape)
                cold.limit_history(self._settings.cold_rows_kept(columns.width))
            self._columns = columns
            self._core.attach(lane, None if self._experts else columns.reader())

    def _new_lanes(self, width: int) -> Lane:
        settings, task, space = self._settings, self._task(width), self._cold_space()
        space._check_shape(width, task.outputs)
        plan = Plan(
            space,
            task.kind == "bandit",
            settings.paper,
            settings.eta,
            settings.max_experts,
            settings.threads,
            self._core.key ^ 2,
            self._known,
            self._unlabelled,
            long_start=settings.auto,
        )
        cold = self._cold_lane(plan, width)
        advised = [ExpertLane(width, task.outputs) for _ in self._experts]
        lanes: dict[str, Lane] = {f"cold {space!r}": cold}
        if settings.warm:
            lanes[f"warm {space!r}"] = WarmLane(cold, settings.rows_kept(width + task.outputs))
        lanes.update(zip((expert.name for expert in self._experts), advised, strict=True))
        lane: Lane = cold
        if self._mixes():
            history, seed = settings.rows_kept(width), self._core.key ^ 4
            lane = mixing.mix(task, lanes, auto=settings.auto, history=history, seed=seed)
        self._cold, self._expert_lanes = cold, advised
        return lane

    def _mixes(self) -> bool:
        return self._settings.auto or self._settings.warm or bool(self._experts)

    def _read_row(self, x: Any) -> Batch:
        try:
            return self._fixed_columns().read_row(x)
        except RowError as error:
            raise RowError(self.rounds, error.cause) from None

    def _show(self, x: Any, learning: bool = False) -> None:
        """Make `x` the core's row, where `_core.read` could not. Only learning adds columns."""
        batch, fixed = self._read_row(x), self._fixed_columns()
        self._adopt(batch.arrivals[0] if learning or not fixed.width else fixed)
        self._show_row(batch, 0)

    def _show_row(self, batch: Batch, row: int) -> None:
        self._core.set_row(batch.table[row, : self._columns.width])
        if self._experts:
            self._cells = batch.given_row(row, self._columns)
            for expert, lane in zip(self._experts, self._expert_lanes, strict=True):
                expert.foresee(batch, row, self._columns)
                lane.advise(*self._advice(expert))

    def _train_experts(self, given: Floats, label: int) -> None:
        """After a round, so that a model's own failure leaves the learner whole."""

    def _play(
        self, batch: Batch, given: Floats, labels: Indices, start: int, stop: int
    ) -> list[Record]:
        """Play checked rows from `start` to `stop`."""
        if start == stop:
            return []
        edges = [start, *(row for row in batch.arrivals if start < row < stop), stop]
        records = []
        for first, last in pairwise(range(start, stop + 1) if self._experts else edges):
            self._adopt(batch.arrivals.get(first, self._columns))
            rows = np.ascontiguousarray(batch.table[first:last, : self._columns.width])
            if self._settings.paper and self._cold is not None:
                self._cold.check_ahead(rows)
            self._show_row(batch, first)
            visible = np.ascontiguousarray(given[first:last, : self._outputs()])
            records.append(Record(*self._core.run(rows, visible, labels[first:last])))
            self._train_experts(visible[0], int(labels[first]))
        return records

    def guarantee(self) -> str:
        """What is proved of this learner's regret, and whether a budget has weakened it so far."""
        with self._guard:
            return " ".join(self._guarantee())

    def _guarantee(self) -> list[str]:
        settings, cold = self._settings, self._cold
        assumption = self._input_assumption()
        shortfalls = [] if cold is None else guarantees.shortfalls(cold)
        if settings.eta is not None:
            rate = "depends on your eta, and has no proved rate"
        elif shortfalls:
            rate = f"would, on the paper's grid, be {self._rate()}"
        else:
            rate = f"is {self._rate()}"
        claim = f"regret against {self._rival()} {rate}"
        sentences = [f"Assuming {assumption}, and whatever the feedback, {claim}."]
        if self._mixes():
            lanes = 1 + settings.warm + len(self._experts)
            overhead = mixing.overhead(self._task(1).kind, lanes, auto=settings.auto)
            sentences.append(f"Mixing lanes adds at most {overhead}.")
        return sentences + shortfalls

    def _rate(self) -> str:
        return "O(sqrt(n d log n)) with high probability"

    def _input_assumption(self) -> str:
        if isinstance(self._cold_space(), CustomSpace):
            return "nothing of the inputs"
        if self._known is not None and self.rounds <= len(self._known):
            return "only that the inputs are the known ones, in any order"
        if self._unlabelled is not None:
            return "that the inputs and the unlabelled rows are i.i.d. from one source"
        return "that the inputs are i.i.d."

    def _rival(self) -> Any:
        space = self._cold_space()
        if isinstance(space, CustomSpace):
            return f"each epoch's grid of {space!r}"
        return Stumps() if self._settings.auto else self.space

    def certificate(self, alpha: float = 0.05) -> Certificate:
        """A bound on the realised regret so far, which fails with probability at most `alpha`."""
        alpha = open_fraction("alpha", alpha)
        with self._guard:
            cold, rounds = self._cold, self.rounds
            loss = self._in_units(self._core.loss, rounds)
            least = 0.0 if cold is None else self._least_loss(cold, alpha)
            inputs = self._input_assumption()
            assumptions = (
                f"It assumes that {self._feedback_assumption}, and {inputs}".rstrip(".") + "."
            )
            return Certificate(loss - least, self._rival(), alpha, rounds, loss, assumptions)

    def _least_loss(self, cold: ColdLane, alpha: float) -> float:
        return self._in_units(guarantees.least_loss(cold, alpha), self.rounds)

    def leaders(self, count: int = 5) -> list[tuple[float, str]]:
        """The hypotheses or lanes that now carry the most weight, as (weight, description)."""
        count = whole_number("count", count, 1, 10_000)
        with self._guard:
            if self._cold is None or self.rounds == 0:
                return []
            return self._core.lane.leaders(count, self._columns.titles(), self._output_names())

    def _supplied(self) -> dict[str, Any]:
        supplied = {"experts": [expert.model for expert in self._experts], "columns": self.columns}
        return supplied if self._settings.space_is_saved() else supplied | {"space": self.space}

    def _shared_state(self) -> State:
        columns = self._fixed_columns()
        return {
            "settings": self._settings.state(),
            "experts": len(self._experts),
            "key": self._core.key,
            "rounds": self.rounds,
            "draws": self._core.draws,
            "loss": self._core.loss,
            "width": columns.width,
            "columns": None if columns.names is None else stored_names(columns.names),
            "known_inputs": self._known,
            "unlabelled": self._unlabelled,
            "lane": self._core.lane.state() if self.rounds else None,
        }

    def _restore_shared(
        self, state: State, supplied: Mapping[str, Any], loop: core.Learner
    ) -> None:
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
        names = state["columns"]
        self._columns = replace(
            self._columns,
            width=whole_number("width", state["width"], 0),
            names=None if names is None else tuple(restored_names(names, supplied, "columns")),
        )
        if state["lane"] is not None:
            self._adopt(self._columns)
            loop.lane.restore(state["lane"])
        loop.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)
        loop.draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        loop.loss = finite_number("loss", state["loss"])
        # Auto rests its cold lane while that is far behind, so the lane may have fewer rounds.
        played = 0 if self._cold is None else self._cold.rounds
        if played > loop.rounds or bool(played) != bool(loop.rounds):
            raise ValueError("its counts of rounds disagree")
