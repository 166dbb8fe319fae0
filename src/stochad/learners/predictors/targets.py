"""The predictor of a regressor."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.limits import MOST_ROUNDS
from stochad._base.seeds import BANDS_STREAM
from stochad._base.types import Floats, State
from stochad._core.auto.bands import Bands
from stochad._core.regression_loop import RegressionLoop
from stochad.data.labels import Labels
from stochad.data.targets import Targets, checked_levels
from stochad.lanes import auto_parameters
from stochad.lanes.mixing import Problem
from stochad.lanes.parameters import checked_parameters
from stochad.lanes.settings import Settings
from stochad.learners.decisions import Decision, packed
from stochad.learners.predictors.base import Answers
from stochad.learners.predictors.deciding import Deciding
from stochad.spaces.auto import Auto
from stochad.spaces.regression.cover import Cover, Purpose


class TargetPredictor(Deciding):
    kind = "EStochAdRegressor"
    labels = Labels(["target"], "target")
    loop: RegressionLoop

    def __init__(
        self, settings: Settings, key: int, experts: Sequence[Any], targets: Targets, levels: Any
    ) -> None:
        self.targets = targets
        self.levels = checked_levels(levels)
        low, high = targets.stated or (-math.inf, math.inf)
        super().__init__(settings, RegressionLoop(key, targets.loss, low, high), experts)

    def problem(self, width: int) -> Problem:
        return Problem("regress", width, 1, targets=self.targets)

    def cold_space(self) -> Cover:
        settings = self.settings
        fixed_eta = settings.eta is not None
        return settings.recipe.cold_cover(
            Purpose(self.targets, self.loop.random, settings.paper, fixed_eta, settings.max_experts)
        )

    def in_units(self, loss: float, weight: float) -> float:
        return loss

    def purpose(self) -> object:
        return self.targets.loss.kind, self.targets.loss.quantile, self.targets.stated, self.levels

    def equip_loop(self, width: int) -> None:
        super().equip_loop(width)
        if self.levels:
            loop = self.loop
            history = self.settings.history
            table = checked_parameters(auto_parameters.TABLE, self._saved_parameters())
            kept = history if isinstance(history, int) else MOST_ROUNDS
            seed = loop.key ^ BANDS_STREAM
            loop.bands = Bands(width, self.levels, loop.low, loop.high, kept, seed, table)

    def _saved_parameters(self) -> Mapping[str, Any]:
        return self.settings.recipe.parameters if isinstance(self.space, Auto) else {}

    def take_quantiles(self) -> Floats | None:
        return self.loop.take_quantiles().reshape(-1, len(self.levels)) if self.levels else None

    def predict_quantiles(self, X: Any) -> Floats:
        if not self.levels:
            raise ValueError("it has no quantiles; give quantiles= when the regressor is made")
        with self.lock:
            quantiles = self.serve_rows(X, drawing=False).quantiles
            assert quantiles is not None
            return quantiles

    @property
    def calls_users_code(self) -> bool:
        return super().calls_users_code or self.targets.loss.function is not None

    def explained_output(self, label: Any) -> int:
        if label is not None:
            raise ValueError("label= is for a classifier; a regressor explains its prediction")
        return 0

    def predictions_in(self, policies: Floats) -> Floats:
        return policies[:, 0].clip(self.loop.low, self.loop.high)

    def forecasts_in(self, answers: Answers) -> Floats:
        return self.predictions_in(answers.policies)[:, np.newaxis]

    def predict(self, x: Any) -> float:
        with self.lock:
            if not self.loop.read(x):
                self.load_row(x)
            return self.loop.predict()

    def predict_many(self, X: Any) -> Floats:
        with self.lock:
            return self.predictions_in(self.serve_rows(X, drawing=False).policies)

    def decide(self, x: Any) -> Decision:
        with self.lock:
            reading = self.load_row(x).reading
            memo = self.loop.decide()
            prediction = min(max(memo.policy[0], self.loop.low), self.loop.high)
            content = packed(memo, memo.fingerprint, self.identity(), reading)
            quantiles = np.array(memo.bands[: len(self.levels)]) if self.levels else None
            return Decision(prediction, None, None, (), content, quantiles)

    def shown(self, answers: Answers) -> tuple[Floats, None, None]:
        return self.predictions_in(answers.policies), None, None

    def supplied_objects(self) -> dict[str, Any]:
        return super().supplied_objects() | {"loss": self.targets.loss.function}

    def state(self) -> State:
        return super().state() | {"targets": self.targets.state(), "levels": list(self.levels)}

    def frozen_parts(self) -> tuple[State, State]:
        state, lane = super().frozen_parts()
        if isinstance(self.space, Auto):
            state["targets"]["seen"] = None  # two rows' targets, which only a cover needs
        if self.loop.bands is not None:
            with self.lock:
                lane["bands"] = self.loop.bands.frozen_state()
        return state, lane

    @classmethod
    def frozen(cls, state: State, lane: State, rounds: int, supplied: Mapping[str, Any]) -> Self:
        predictor = super().frozen(state, lane, rounds, supplied)
        if predictor.loop.bands is not None:
            predictor.loop.bands.restore(lane["bands"])
        return predictor

    @classmethod
    def _from_state(
        cls,
        state: State,
        supplied: Mapping[str, Any],
        settings: Settings,
        key: int,
        experts: Sequence[Any],
    ) -> Self:
        targets = Targets.restore(state["targets"], supplied)
        return cls(settings, key, experts, targets, state["levels"] or None)
