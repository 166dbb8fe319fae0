"""Any learner, behind the few calls that a game makes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from stochad._base.types import Floats
from stochad.data.labels import Labels
from stochad.learners import internals
from stochad.learners.bandit import BanditEStochAd
from stochad.learners.classifier import EStochAd


def declared_classes(learner: Any) -> Labels | None:
    name = "actions" if hasattr(learner, "choose") else "classes"
    values = getattr(learner, name, None)
    if values is None or (isinstance(values, tuple | list) and not values):
        return None
    return Labels.declared(f"the learner's {name}", values, "label")


class Player:
    """A learner that is called round by round. `rng` draws for one that has only a policy."""

    def __init__(self, learner: Any, classes: Labels, rng: Generator) -> None:
        self._learner = learner
        self._classes = classes
        self._rng = rng
        self._bandit = hasattr(learner, "choose")
        self._has_policy = hasattr(learner, "policy")
        self._predicts = hasattr(learner, "predict")
        self._announced = -1
        if not (
            hasattr(learner, "learn")
            and (self._has_policy or (self._predicts and not self._bandit))
        ):
            raise ValueError(
                f"{learner!r} is not a learner: it needs learn, and policy or predict "
                "(a bandit needs learn, policy and choose)"
            )

    def look_ahead(self, X: Floats) -> int:
        """Let a space written in Python take a block of the coming rows. Returns its length."""
        return internals.look_ahead(self._learner, X) if is_compiled(self._learner) else len(X)

    def policy(self, x: Floats) -> Floats:
        count = len(self._classes.values)
        if not self._has_policy:
            self._announced = self._index(self._learner.predict(x))
            policy = np.zeros(count)
            policy[self._announced] = 1
            return policy
        policy = np.array(self._learner.policy(x), dtype=np.float64)
        if policy.shape != (count,):
            raise ValueError(
                f"the policy has shape {policy.shape}, but the study has {count} classes; "
                "classes= declares them"
            )
        chances = policy.tolist()
        if not (abs(sum(chances) - 1) < 1e-6 and min(chances) > -1e-12):
            raise ValueError(f"the policy {chances} is not a distribution")
        return policy

    def finish(self, x: Floats, policy: Floats, label: int, losses: Floats) -> int:
        """Draw, then learn from `label`, or from `losses` if it is -1. Returns the draw."""
        if self._bandit:
            action, probability = self._learner.choose(x)
            choice = self._index(action)
            self._learner.learn(x, action, losses.item(choice), probability)
            return choice
        if self._predicts:
            choice = self._index(self._learner.predict(x))
            if not self._has_policy and choice != self._announced:
                raise ValueError(
                    "the learner predicted two classes in one round; one that draws at random "
                    "needs a policy(x) method, which is what the adversary sees"
                )
        else:
            totals = policy.cumsum()
            choice = int(totals.searchsorted(self._rng.random() * totals[-1], "right"))
        if label < 0:
            self._learner.learn(x, losses=losses.copy())
        else:
            self._learner.learn(x, self._classes.values[label])
        return choice

    def _index(self, prediction: Any) -> int:
        index = find_label(self._classes, prediction)
        if index < 0:
            raise ValueError(f"the learner played an {self._classes.refusal(prediction)}")
        return index


def find_label(classes: Labels, value: Any) -> int:
    """The index of `value`, or -1. `x > 0.5` on one feature is an array, and counts as a label."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return classes.find(value)


def is_compiled(learner: Any) -> bool:
    """A subclass may change the step calls, so only these two can play a whole game at once."""
    return type(learner) in (EStochAd, BanditEStochAd)
