"""A contextual bandit whose actions are items that have features, and come and go."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.checks import as_number, number_range, plain, whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, State
from stochad._core.auto.recommender import RewardModel, draw
from stochad._core.base.lock import Lock
from stochad.checkpoint import Saveable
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
from stochad.learners.frozen import FrozenModel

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


class Recommender(Saveable, saved_as="Recommender"):
    """Chooses one of the items on offer, and learns from its reward.

    One model predicts reward from the context, the item's id and features, and their products, so
    a new item starts from what is known of items like it. Features may be any cells that `Auto`
    takes. There may be any number of items in all, and 10,000 in an offer.

    Args:
        seed: Fixes every random choice.
        reward_range: The least and the greatest reward.
        experts: Your own policies, to join the mix. Each takes `(x, items)` and returns an id, or
            a dict from id to probability.

    Raises:
        ValueError: An argument is not valid.

    Examples:
        >>> import stochad as sa
        >>> recommender = sa.Recommender(seed=0)
        >>> offer = {"boots": {"price": 80}, "hat": {"price": 15}}
        >>> item, probability = recommender.choose({"age": 31}, offer)
        >>> recommender.learn({"age": 31}, item, 1.0, probability, offer)
        >>> probability, recommender.rounds
        (0.5, 1)
    """

    def __init__(
        self,
        *,
        seed: Seed = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        experts: Sequence[Any] = (),
    ) -> None:
        self._range = number_range("reward_range", reward_range)
        self._mix, self._lock = PolicyMix(experts), Lock()
        self._key, self._draws = key_from(seed), 0
        self.schema = Schema("auto", grows=True)
        self._build({})

    def _build(self, saved: Mapping[str, Any]) -> None:
        self._parameters = checked_parameters(TABLE, saved)
        self._model = RewardModel(self._parameters, checked_parameters(auto_parameters.TABLE, {}))

    @property
    def rounds(self) -> int:
        """How many rewards have been learned."""
        return self._model.rounds

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward."""
        return self._range

    def __repr__(self) -> str:
        return f"<Recommender after {self.rounds:,} rounds>"

    def _policy(self, x: Any, items: Any, ids: list[Hashable]) -> list[float]:
        own = self._model.policy(encoded(self.schema, x, ids, items))[0]
        if not self._mix.experts:
            return own
        return np.minimum(self._mix.weights() @ self._mix.advice(own, x, items, ids), 1).tolist()

    def policy(self, x: Any, items: Any) -> Floats:
        """The distribution that `choose` draws from. It changes nothing.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.

        Returns:
            A probability for each item, in the order of the offer.

        Raises:
            ValueError: The offer is empty, too large or repeats an id, or a cell is not valid.
        """
        with self._lock:
            return np.array(self._policy(x, items, offered_ids(items)))

    def choose(self, x: Any, items: Any) -> tuple[Any, float]:
        """Draw an item to show.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.

        Returns:
            The item's id, and the true probability with which it was drawn.

        Raises:
            ValueError: The offer is empty, too large or repeats an id, or a cell is not valid.
        """
        with self._lock:
            chances = self._policy(x, items, ids := offered_ids(items))
            place = draw(chances, self._key, self.rounds, self._draws)
            self._draws += 1
            return ids[place], chances[place]

    def learn(self, x: Any, item: Any, reward: float, probability: float, items: Any) -> None:
        """Learn one reward. It may come late, out of order, or from another policy's log.

        Args:
            x: The context in which the item was shown.
            item: Its id.
            reward: What it earned, within `reward_range`.
            probability: The chance that it had of being shown, above 0.
            items: The offer that it was chosen from.

        Raises:
            ValueError: An argument is not valid, or the item was not offered. Nothing has changed.
        """
        (low, high), ids = self._range, offered_ids(items)
        number, chance = as_number(reward), as_number(probability)
        if not isinstance(item, Hashable) or item not in ids:
            raise ValueError(f"the item {plain(item)!r} was not among those offered")
        if number is None or not low <= number <= high:
            raise ValueError(
                f"the reward is {plain(reward)!r}, not in [{low:g}, {high:g}]; see reward_range="
            )
        if chance is None or not 0 < chance <= 1:
            raise ValueError(f"the probability is {plain(probability)!r}; it must be in (0, 1]")
        place, scaled = ids.index(item), (number - low) / (high - low)
        with self._lock:
            shown = encoded(self.schema, x, [ids[place]], items)
            if self._mix.experts:
                own, expected = self._model.policy(encoded(self.schema, x, ids, items))
                advice = self._mix.advice(own, x, items, ids)
                self._mix.update(advice, expected, place, scaled, chance)
            self._model.learn(shown, scaled)
            self._draws = 0

    def guarantee(self) -> str:
        """Say what is proved, and what is only measured.

        Returns:
            A few sentences.
        """
        mixed = " Its mix with your policies has none either." if self._mix.experts else ""
        return (
            "Each probability is the true chance of the draw, and every offered item has some, so "
            "its log can be evaluated. No regret bound is proved: inverse gap weighting has one "
            f"only if the model of reward is right, and this model is only measured.{mixed}"
        )

    def reseed(self, seed: Seed = None) -> None:
        """Make new draws from here on. Call it in each loaded or forked copy that serves.

        Args:
            seed: A whole number fixes the draws. None takes them from the operating system.
        """
        with self._lock:
            self._key = key_from(seed)

    def freeze(self, seed: Seed = None) -> FrozenModel:
        """Make a model to ship. The recommender is unchanged.

        Args:
            seed: Fixes the model's draws. With None, each process makes its own.

        Returns:
            A model with `choose`, `policy` and `save`.

        Raises:
            ValueError: Nothing has been learned, or it mixes in your own policies.
        """
        return FrozenModel.of(self, self._mix.experts, seed, self._frozen_parts)

    def _frozen_parts(self) -> tuple[State, State]:
        return self.saved_state(), {}

    def play_frozen(self, lane_state: State, rounds: int) -> None:
        """For `FrozenModel`. A recommender holds no rows, so its frozen state is its own."""

    def supplied_objects(self) -> dict[str, Any]:
        return {"experts": self._mix.experts}

    def saved_state(self) -> State:
        with self._lock:
            return {
                "key": self._key,
                "rounds": self.rounds,
                "draws": self._draws,
                "reward_range": list(self._range),
                "parameters": self._parameters,
                "schema": self.schema.state(),
                "experts": len(self._mix.experts),
                "mix": self._mix.state(),
                "model": self._model.state(),
            }

    @classmethod
    def from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        experts = passed_again(supplied, "experts", "your policies") if state["experts"] else []
        if len(experts) != state["experts"]:
            raise ValueError(f"it mixed {state['experts']} experts, but {len(experts)} were passed")
        learner = cls(seed=0, reward_range=state["reward_range"], experts=experts)
        learner._key = whole_number("key", state["key"], 0, 2**64 - 1)
        learner._draws = whole_number("draws", state["draws"], 0, MOST_ROUNDS)
        learner.schema = learner.schema.restored(state["schema"], supplied)
        learner._build(state["parameters"])
        learner._model.rounds = whole_number("rounds", state["rounds"], 0, MOST_ROUNDS)
        learner._model.restore(state["model"])
        learner._mix.restore(state["mix"])
        return learner
