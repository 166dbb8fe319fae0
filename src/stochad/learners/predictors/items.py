"""The predictor of a recommender, which chooses among the items of an offer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.checks import number_range, whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.types import Floats, State
from stochad._core.auto.exploring import Ranking
from stochad._core.auto.pages import Pages
from stochad._core.auto.recommender import RewardModel, draw
from stochad._core.base.lock import Lock
from stochad._core.base.logs import Stretches
from stochad.checkpoint.names import passed_again
from stochad.data.offers import check_page_size, encoded, offered_ids, places_of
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
    ("position_prior", 0.5, VARIANCE, TUNED),  # of a position's log odds, beside the first's
    ("slow_drift", 1e-6, SHARE, TUNED),  # of the prior, regained at each use in two models,
    ("fast_drift", 2e-3, SHARE, TUNED),  # and in the other two
    ("switch_chance", 1e-4, SHARE, TUNED),  # each round, that another model becomes the best
    ("optimism", 1.0, DEVIATIONS, TUNED),  # added to an item's own log odds
    ("gamma_scale", 3.0, RATIO, TUNED),  # how fast inverse gap weighting stops exploring
]
COMPARISON_PERIOD = 16  # rewards, between those whose whole offer is scored again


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

    @property
    def stretches(self) -> Stretches:
        return self.model.stretches

    def _ranking(self, x: Any, items: Any, ids: list[Hashable]) -> Ranking:
        return self.model.rank(encoded(self.schema, x, ids, items))

    def _policy(self, x: Any, items: Any, ids: list[Hashable]) -> list[float]:
        own = self._ranking(x, items, ids).policy()
        if not self.mix.experts:
            return own
        advice = np.array([own, *self.mix.advice(x, items, ids)])
        return np.minimum(self.mix.weights() @ advice, 1).tolist()

    def _pages(
        self, ranking: Ranking, x: Any, items: Any, ids: list[Hashable], size: int
    ) -> list[Pages]:
        """Those of each policy in the mix. An expert's choices lead its page."""
        effects = self.model.position_effects(size)
        rankings = [ranking, *map(ranking.led_by, self.mix.advice(x, items, ids))]
        return [Pages(one, effects) for one in rankings]

    def _page_chances(self, pages: list[Pages], places: list[int]) -> list[float]:
        if not self.mix.experts:
            return pages[0].chances(places)
        chances = self.mix.weights() @ np.array([one.chances(places) for one in pages])
        return np.minimum(chances, 1).tolist()

    def scores(self, x: Any, items: Any) -> Floats:
        low, high = self.reward_range
        with self.lock:
            shares = self._ranking(x, items, offered_ids(items)).estimates
        return low + (high - low) * np.array(shares)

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

    def choose_page(self, x: Any, items: Any, size: int) -> tuple[list[Any], Floats]:
        ids = offered_ids(items)
        size = whole_number("size", size, 1)
        check_page_size(size, len(ids))
        if size == 1:
            item, probability = self.choose(x, items)
            return [item], np.array([probability])
        with self.lock:
            pages = self._pages(self._ranking(x, items, ids), x, items, ids, size)
            when = self._key, self.rounds, self.draws
            policy = draw(self.mix.weights().tolist(), *when) if self.mix.experts else 0
            places = pages[policy].draw(*when)
            self.draws += 1
            return [ids[place] for place in places], np.array(self._page_chances(pages, places))

    def view_of(self, x: Any, items: Any, page: list[Any]) -> tuple[list[float], int, list[int]]:
        """The chance of each item at its position, and marks of the context and of the items."""
        ids = offered_ids(items)
        places = places_of(page, ids)
        with self.lock:
            rows = encoded(self.schema, x, ids, items)
            chances = self._advice(self.model.rank(rows), x, items, ids, len(places))
            own = [
                min(float(self.mix.weights() @ advice[:, place]), 1.0)
                for advice, place in zip(chances, places, strict=True)
            ]
        return own, rows.context_mark(), [rows.item_mark(place) for place in places]

    def _advice(
        self, ranking: Ranking, x: Any, items: Any, ids: list[Hashable], size: int
    ) -> Floats:
        """Each item's chance, with shape (positions, policies, items)."""
        if size == 1:
            return np.array([[ranking.policy(), *self.mix.advice(x, items, ids)]])
        pages = self._pages(ranking, x, items, ids, size)
        return np.array([[one.at_position(position) for one in pages] for position in range(size)])

    def learn(
        self, x: Any, items: Any, page: list[Any], rewards: list[float], chances: list[float]
    ) -> None:
        """`rewards` are scaled to [0, 1]."""
        ids = offered_ids(items)
        places = places_of(page, ids)
        with self.lock:
            shown = encoded(self.schema, x, [ids[place] for place in places], items)
            # Scoring the offer costs far more than learning, so it is mostly left out.
            is_due = self.rounds // len(places) % COMPARISON_PERIOD == 0
            if is_due or self.mix.experts:
                self._judge_policies(x, items, ids, places, rewards, chances)
            self.model.learn(shown, rewards, chances)
            self.draws = 0

    def _judge_policies(
        self,
        x: Any,
        items: Any,
        ids: list[Hashable],
        places: list[int],
        rewards: list[float],
        chances: list[float],
    ) -> None:
        """Note how like its own the logger's policy is, and what each in the mix has earned."""
        ranking = self._ranking(x, items, ids)
        weights = self.mix.weights()
        by_position = self._advice(ranking, x, items, ids, len(places))
        for advice, place, reward, chance in zip(
            by_position, places, rewards, chances, strict=True
        ):
            self.model.compare(weights @ advice[:, place], chance)
            if self.mix.experts:
                self.mix.update(advice, ranking.estimates, place, reward, chance)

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
