"""A recommender's mix of its own policy with the user's."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stochad._base.checks import as_number
from stochad._base.saved import saved_array, saved_between
from stochad._base.types import Floats, State

OWN_PRIOR = 4  # the recommender's first weight, beside each expert's 1


class PolicyMix:
    """Exponential weights on doubly robust estimates of each policy's reward."""

    def __init__(self, experts: Sequence[Any]) -> None:
        if not isinstance(experts, list | tuple) or not all(map(callable, experts)):
            raise ValueError("experts must be a list of functions of (x, items)")
        self.experts = list(experts)
        self._earned = np.zeros(1 + len(experts))
        self._spread = 1.0

    def weights(self) -> Floats:
        weights = np.exp((self._earned - self._earned.max()) * 2 / math.sqrt(self._spread))
        weights[0] *= OWN_PRIOR
        return weights / weights.sum()

    def advice(self, x: Any, items: Any, ids: list[Hashable]) -> list[list[float]]:
        """Each expert's chance of each item."""
        rows = []
        for number, expert in enumerate(self.experts):
            said = expert(x, items)
            chances = chances_of(said, f"expert {number}")
            stranger = [item for item in chances.keys() - set(ids) if chances[item]]
            if stranger:
                raise ValueError(f"expert {number} chose {stranger[0]!r}, which was not offered")
            rows.append([chances.get(item, 0.0) for item in ids])
        return rows

    def update(
        self, advice: Floats, expected: list[float], place: int, reward: float, probability: float
    ) -> None:
        """`advice` has a row for each policy, the recommender's first."""
        # The added chance keeps one unlikely row from deciding the weights (Neu, 2015).
        surprise = (reward - expected[place]) / (probability + 0.01 / len(expected))
        earned = advice @ expected + advice[:, place] * surprise
        weights = self.weights()
        self._spread += float(weights @ (earned - weights @ earned) ** 2)
        self._earned += earned

    def state(self) -> State:
        return {"earned": self._earned, "spread": np.array(self._spread)}

    def restore(self, state: State) -> None:
        self._earned = saved_array(state, "earned", len(self._earned))
        self._spread = float(saved_between(state, "spread", 1, 1e300))


def chances_of(said: Any, speaker: str) -> dict[Hashable, float]:
    """What a user's policy returned, an action or a dict of probabilities, as the latter."""
    if not isinstance(said, Mapping):
        if not isinstance(said, Hashable):
            raise ValueError(f"{speaker} must return an action or a dict, not {said!r}")
        return {said: 1.0}
    chances = {action: as_number(chance) or 0.0 for action, chance in said.items()}
    total = sum(chances.values())
    if not abs(total - 1) < 1e-6 or min(chances.values()) < 0:
        raise ValueError(f"{speaker} gave probabilities that are negative or add up to {total:g}")
    return {action: chance / total for action, chance in chances.items()}
