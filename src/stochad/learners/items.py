"""The predictor of a recommender, which chooses among the items of an offer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.checks import number_range, whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.types import Floats, State
from stochad._core.auto.recommender import RewardModel, draw
from stochad._core.base.lock import Lock
from stochad.checkpoint.names import passed_again
from stochad.data.offers import encoded, offered_ids
from stochad.data.schema import Schema
from stochad.lanes import auto_parameters
from stochad.lanes.parameters import (
    DEVIATIONS,
    RATIO,
    SHARE,
    TUNED,
    VARIANCE,
    WEIGHTS,
    ParameterTable,
    checked_parameters,
)
from stochad.lanes.policies import PolicyMix

TABLE: ParameterTable = [
    ("weights", 2**21, WEIGHTS, TUNED),  # hashed, for all the items together
    ("id_prior", 0.2, VARIANCE, TUNED),  # of an item's own log odds at first
    ("term_prior", 0.2, VARIANCE, TUNED),  # of a feature's weight
    ("product_prior", 0.1, VARIANCE, TUNED),  # of a context's feature times an item's
    ("id_product_prior", 0.3, VARIANCE, TUNED),  # of a context's feature times an id
    ("slow_drift", 1e-6, SHARE, TUNED),  # of the prior, regained at each use in two models,
    ("fast_drift", 2e-3, SHARE, TUNED),  # and in the other two
    ("switch_chance", 1e-4, SHARE, TUNED),  # each round, that another model becomes the best
    ("optimism", 1.0, DEVIATIONS, TUNED),  # added to an item's own log odds
    ("gamma_scale", 3.0, RATIO, TUNED),  # how fast inverse gap weighting stops exploring
]


class ItemPredictor:
    """A recommender teaches its `model` and its `mix`, and a frozen model does not."""

    kind = "Recommender"

    def __init__(
        self, key: int, reward_range: Any, experts: Sequence[Any], parameters: Mapping[str, Any]
    ) -> None:
        self.reward_range = number_range("reward_range", reward_range)
        self.mix = PolicyMix(experts)
        self.lock = Lock()
        self.draws = 0  # since the last round
        self.schema = Schema("auto", grows=True)
        self._key = key
        self._parameters = checked_parameters(TABLE, parameters)
        self.model = RewardModel(self._parameters, checked_parameters(auto_parameters.TABLE, {}))

    @property
    def rounds(self) -> int:
        return self.model.rounds

    def __repr__(self) -> str:
        return f"Recommender after {self.rounds:,} rounds"

    def _policy(self, x: Any, items: Any, ids: list[Hashable]) -> list[float]:
        own = self.model.policy(encoded(self.schema, x, ids, items))[0]
        if not self.mix.experts:
            return own
        return np.minimum(self.mix.weights() @ self.mix.advice(own, x, items, ids), 1).tolist()

    def policy(self, x: Any, items: Any) -> Floats:
        with self.lock:
            return np.array(self._policy(x, items, offered_ids(items)))

    def choose(self, x: Any, items: Any) -> tuple[Any, float]:
        with self.lock:
            ids = offered_ids(items)
            chances = self._policy(x, items, ids)
            place = draw(chances, self._key, self.rounds, self.draws)
            self.draws += 1
            return ids[place], chances[place]

    def draw_from(self, key: int) -> None:
        self._key = key

    def supplied_objects(self) -> dict[str, Any]:
        return {"experts": self.mix.experts}

    def state(self) -> State:
        with self.lock:
            return {
                "key": self._key,
                "rounds": self.rounds,
                "draws": self.draws,
                "reward_range": list(self.reward_range),
                "parameters": self._parameters,
                "schema": self.schema.state(),
                "experts": len(self.mix.experts),
                "mix": self.mix.state(),
                "model": self.model.state(),
            }

    @classmethod
    def restored(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        experts = passed_again(supplied, "experts", "your policies") if state["experts"] else []
        if len(experts) != state["experts"]:
            raise ValueError(f"it mixed {state['experts']} experts, but {len(experts)} were passed")
        key = whole_number("key", state["key"], 0, 2**64 - 1)
        predictor = cls(key, state["reward_range"], experts, state["parameters"])
        predictor.draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        predictor.schema = predictor.schema.restored(state["schema"], supplied)
        predictor.model.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)
        predictor.model.restore(state["model"])
        predictor.mix.restore(state["mix"])
        return predictor

    def frozen_parts(self) -> tuple[State, State]:
        """It has no lanes."""
        state = self.state()
        with self.lock:
            return state | {"model": self.model.frozen_state()}, {}

    @classmethod
    def frozen(cls, state: State, lane: State, rounds: int, supplied: Mapping[str, Any]) -> Self:
        return cls.restored(state, supplied)
