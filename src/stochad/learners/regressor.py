"""Regression with full information."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stochad import guarantees
from stochad._checks import RowError
from stochad._core.mixer import Mixer
from stochad._core.regressor import Regressor
from stochad._types import Floats, Indices, State
from stochad.columns import Batch
from stochad.cover_lane import CoverLane
from stochad.epochs import ColdLane, Plan, WarmLane
from stochad.experts import Expert
from stochad.guarantees import Certificate
from stochad.learners.base import Learner
from stochad.learners.interrupts import uninterrupted
from stochad.learners.results import Record, joined
from stochad.learners.settings import HistoryLimit, Seed, Settings, key_from
from stochad.mixing import Task
from stochad.spaces.base import PAPER_EXPERTS
from stochad.spaces.cover import Cover, CoverGrid, FiniteCover, Purpose
from stochad.spaces.finite import Finite
from stochad.spaces.linear import AutoCover, Linear, LinearCover
from stochad.spaces.monotone import Monotone, MonotoneCover
from stochad.targets import Loss, Range, Targets

# Each round visits every function of a cover, so the budget is smaller than a classifier's.
DEFAULT_FUNCTIONS = 2**16
COVERS: dict[type, type[Cover]] = {
    Finite: FiniteCover,
    Linear: LinearCover,
    Monotone: MonotoneCover,
}


@dataclass(frozen=True, eq=False)
class RegressionRun:
    """One entry for each round of a regressor's `run`, in the user's units.

    Attributes:
        predictions: What was predicted before the round's target was seen.
        losses: The realised losses.
        expected_losses: The same, since a convex loss needs no draw. For any other loss they are
            estimates from the one draw that was played.
    """

    predictions: Floats
    losses: Floats
    expected_losses: Floats


class EStochAdRegressor(Learner):
    """An online regressor for i.i.d. inputs and targets that may be adversarial.

    Args:
        space: `Linear()`, `Monotone()` or `Finite` of real-valued functions. By default `Auto()`.
        target_range: The least and greatest target. None learns them as it goes.
        loss: "absolute", "squared", "pinball" or a Lipschitz function `loss(prediction, target)`.
        quantile: The level of the pinball loss.
        convex: Whether your loss is convex in the prediction. If so the learner plays a weighted
            mean, and if not it draws. None tests it across `target_range`, and without one draws.
        lipschitz: The steepest slope of your loss in the prediction, for `certificate`.
        seed: Fixes every random choice.
        eta: A fixed learning rate, for losses scaled to [0, 1].
        max_experts: The most functions in a cover of `Linear`. Past it, the cover is coarser.
        warm: Also mix in a lane that starts each epoch from its losses on the past rounds.
        experts: Your own functions, River models or scikit-learn models, to join the mix.
        history: The most past rows that each lane keeps. None keeps them all.
        threads: Accepted as by the other learners. Regression uses one.
        known_inputs: The inputs to come, in any order. The first cover is built on them.
        unlabelled: Other draws from the same source. The first cover is built on them.

    Examples:
        >>> import numpy as np, stochad as sa
        >>> X = np.random.default_rng(0).random(5000)
        >>> learner = sa.EStochAdRegressor(sa.Linear(), target_range=(0, 1), seed=0)
        >>> run = learner.run(X, 0.2 + 0.6 * X)
        >>> bool(run.losses.mean() < 0.05), round(learner.predict(0.5), 1)
        (True, 0.5)
    """

    _core: Regressor
    _feedback_assumption = "the targets cannot see a draw"

    def __init__(
        self,
        space: Any = None,
        target_range: Range | None = None,
        loss: Loss = "absolute",
        *,
        quantile: float = 0.5,
        convex: bool | None = None,
        lipschitz: float | None = None,
        seed: Seed = None,
        eta: float | None = None,
        max_experts: int = DEFAULT_FUNCTIONS,
        warm: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads)
        self._targets = Targets(loss, target_range, quantile, convex, lipschitz)
        super().__init__(settings, self._loop(key_from(seed)), experts, known_inputs, unlabelled)

    @classmethod
    def paper(
        cls,
        space: Any,
        target_range: Range | None = (0, 1),
        loss: Loss = "absolute",
        *,
        quantile: float = 0.5,
        convex: bool | None = None,
        lipschitz: float | None = None,
        seed: Seed = None,
        max_experts: int = PAPER_EXPERTS,
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> Self:
        """The paper's learner, on a cover of radius (high - low) / sqrt(t) after t inputs.

        It raises `GridTooLarge` before it would build a cover of more than `max_experts`.
        """
        learner = cls(
            space,
            target_range,
            loss,
            quantile=quantile,
            convex=convex,
            lipschitz=lipschitz,
            seed=seed,
            max_experts=max_experts,
            history=None,
            threads=threads,
            known_inputs=known_inputs,
            unlabelled=unlabelled,
        )
        learner._as_printed()
        return learner

    def _loop(self, key: int) -> Regressor:
        return Regressor(key, self._targets.loss, *self._targets.stated or (-math.inf, math.inf))

    def predict(self, x: Any) -> float:
        """The prediction at `x`. Where it is a draw, each round has one draw."""
        with self._guard:
            if not self._core.read(x):
                self._show(x)
            return self._core.predict()

    def learn(self, x: Any, y: Any) -> None:
        """Learn one round from its target `y`."""
        with self._guard:
            targets = self._targets
            if (
                isinstance(y, float | int)
                and targets.low <= y <= targets.high
                and self._core.read(x)
            ):
                self._core.learn((y,), -1)
                return
            batch = self._read_row(x)
            try:
                checked = targets.check([y], 1)
            except RowError as error:
                raise RowError(self.rounds, error.cause) from None
            self._run(batch, checked)

    def run(self, X: Any, y: Any) -> RegressionRun:
        """Predict then learn each row in turn, as the step calls would. Call it again to go on.

        The whole batch is checked before any of it is learned. After Ctrl-C, `rounds` says how
        far it got.
        """
        with self._guard:
            batch = self._fixed_columns().read(X)
            record = self._run(batch, self._targets.check(y, len(batch.table)))
            predictions = record.policies[:, 0].clip(self._core.low, self._core.high)
            return RegressionRun(predictions, record.losses, record.expected_losses)

    def _run(self, batch: Batch, targets: Floats) -> Record:
        given, records, start = targets[:, np.newaxis], [], 0
        labels: Indices = np.full(len(targets), -1, dtype=np.intp)
        growth = list(self._targets.growth(targets))
        if growth and self._settings.paper:
            self._adopt(batch.arrivals[0])
            assert self._cold is not None
            self._cold.check_ahead(batch.table)
        for row, seen, scale in growth:
            records += self._play(batch, given, labels, start, row)
            before, start = self.rounds, row + 1
            try:
                records += self._play(batch, given, labels, row, start)
            finally:
                if self.rounds > before:
                    with uninterrupted():
                        self._start_again()
                        self._targets.grow(seen, scale)
        return joined(records + self._play(batch, given, labels, start, len(targets)), 1)

    def _start_again(self) -> None:
        assert isinstance(self._cold, CoverLane)
        self._cold.start_again()
        lanes = [self._core.lane]
        while lanes:
            if isinstance(lane := lanes.pop(), WarmLane):
                lane.end()
            elif isinstance(lane, Mixer):
                lanes += lane.lanes.values()

    def _outputs(self) -> int:
        return 1

    def _output_names(self) -> Sequence[Hashable]:
        return ("target",)

    def _task(self, width: int) -> Task:
        return Task("regress", width, 1, loss=self._targets.loss)

    def _cold_space(self) -> Cover:
        settings = self._settings
        fixed_eta = settings.eta is not None
        purpose = Purpose(
            self._targets, self._core.dice, settings.paper, fixed_eta, settings.max_experts
        )
        if settings.auto:
            return AutoCover(Linear(), purpose)
        for kind, cover in COVERS.items():
            if isinstance(self.space, kind):
                return cover(self.space, purpose)
        raise ValueError(
            f"regression needs Linear(), Monotone(), Finite or Auto(), not {self.space!r}"
        )

    def _cold_lane(self, plan: Plan, width: int) -> ColdLane:
        return CoverLane(plan, width, self._settings.cold_rows_kept(width))

    def _advice(self, expert: Expert) -> tuple[Iterable[float], Iterable[float]]:
        scale, prediction = self._targets.scale, expert.quantity(self._cells, self._columns)
        advice = [(scale.low + scale.high) / 2 if prediction is None else prediction]
        return advice, advice

    def _train_experts(self, given: Floats, label: int) -> None:
        for expert in self._experts:
            expert.learn(self._cells, self._columns, float(given[0]), None)

    def _in_units(self, loss: float, rounds: int) -> float:
        return loss

    def _rival(self) -> Any:
        cover = self._cold_space()
        return (
            "the constants" if isinstance(cover, AutoCover) and not cover.descends else cover.space
        )

    def _rate(self) -> str:
        return f"{self._cold_space().rate} times the largest loss, with high probability"

    def _input_assumption(self) -> str:
        if not self._cold_space().approximates:
            return "nothing of the inputs"
        return super()._input_assumption()

    def _guarantee(self) -> list[str]:
        sentences = super()._guarantee() + self._conditions()
        grid = None if self._cold is None else self._cold.grid
        if isinstance(grid, CoverGrid) and grid.shortfall:
            sentences.append(grid.shortfall)
        if self._targets.stated is None:
            sentences.append("This counts from the round at which the learned range last grew.")
        return sentences

    def _conditions(self) -> list[str]:
        cover, targets = self._cold_space(), self._targets
        sentences = [f"The comparison is with {cover.members()}."]
        if targets.loss.function is not None:
            if targets.loss.convex or cover.samples_inputs:
                sentences.append("Your loss is taken to be Lipschitz and convex in the prediction.")
            else:
                sentences.append("Your loss is taken to be Lipschitz; predictions are drawn.")
        return sentences

    def certificate(self, alpha: float = 0.05) -> Certificate:
        """A bound on the realised regret so far, which fails with probability at most `alpha`.

        Raises:
            ValueError: The loss is your own, and the bound needs its `lipschitz=`.
        """
        targets = self._targets
        if self._cold_space().approximates and targets.loss.function and not targets.lipschitz:
            raise ValueError("a certificate for your own loss needs its slope: pass lipschitz=")
        found = super().certificate(alpha)
        return replace(found, assumptions=" ".join([found.assumptions, *self._conditions()]))

    def _least_loss(self, cold: ColdLane, alpha: float) -> float:
        scale, total, sampled = self._targets.scale, 0.0, self._cold_space().samples_inputs
        for number, epoch in enumerate(cold.epochs()):
            # Where the range is learned, the targets decide at which rounds pools start.
            place = number if self._targets.stated else epoch.start
            gap = (
                guarantees.epoch_gap(cold, epoch, alpha / ((place + 1) * (place + 2)))
                if sampled
                else 0
            )
            total += max(0.0, epoch.best - scale.steepness * gap)
        return total * scale.unit

    def _supplied(self) -> dict[str, Any]:
        return super()._supplied() | {"loss": self._targets.loss.function}

    def _state(self) -> State:
        with self._guard:
            return self._shared_state() | {"targets": self._targets.state()}

    @classmethod
    def _from_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        learner = cls.__new__(cls)
        learner._targets = Targets.restore(state["targets"], supplied)
        learner._restore_shared(state, supplied, learner._loop(state["key"]))
        learner._core.dice.round = learner.rounds
        return learner
