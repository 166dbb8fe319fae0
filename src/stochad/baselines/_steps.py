"""The step calls and the checks that all baselines share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.checks import RowError
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats
from stochad.data.labels import Labels
from stochad.data.losses import LossRange

_UNIT_RANGE = LossRange(0, 1)
_LEAST_PROBABILITY = 1e-100  # keeps a loss over its probability finite


class Baseline(ABC):
    def __init__(self, labels: Labels, seed: Seed) -> None:
        self.rounds = 0
        self._labels = labels
        self._key = key_from(seed)
        self._draws = 0
        self._width: int | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.rounds:,} rounds>"

    def policy(self, x: Any) -> Floats:
        """The distribution that the learner plays at `x`. It changes nothing.

        Args:
            x: One row of numbers.

        Returns:
            A probability for each class or action.

        Raises:
            ValueError: The row is not valid.
        """
        return self._policy(self._row(x))

    @abstractmethod
    def _policy(self, row: Floats) -> Floats: ...

    def _row(self, x: Any) -> Floats:
        return self._numbers("x", x, self._width)

    def _numbers(self, name: str, values: Any, width: int | None) -> Floats:
        try:
            return number_table(name, [values], width, "entry")[0]
        except RowError as error:
            raise RowError(self.rounds, error.cause) from None

    def _index(self, label: Any) -> int:
        index = self._labels.find(label)
        if index < 0:
            raise RowError(self.rounds, self._labels.refusal(label))
        return index

    def _certainly(self, index: int) -> Floats:
        return (np.arange(len(self._labels)) == index).astype(np.float64)

    def _generator(self, purpose: int) -> np.random.Generator:
        """Keyed by the round, so that extra predictions alter no later one."""
        return np.random.default_rng([self._key, self.rounds, purpose])

    def _fresh_generator(self) -> np.random.Generator:
        self._draws += 1
        return self._generator(self._draws)

    def _draw(self, policy: Floats) -> int:
        if policy.max() == 1:
            return int(policy.argmax())
        totals = np.cumsum(policy)
        return int(np.searchsorted(totals, self._fresh_generator().random() * totals[-1], "right"))

    def _finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise RowError(self.rounds, "x is so large that the model overflows; scale it down")
        return values

    def _advance(self, row: Floats) -> None:
        self.rounds += 1
        self._draws = 0
        self._width = len(row)


class Classifier(Baseline):
    def __init__(self, classes: Any, seed: Seed) -> None:
        super().__init__(Labels.declared("classes", classes, "label"), seed)

    def _require_two_classes(self) -> None:
        if len(self._labels) != 2:
            raise ValueError(f"{type(self).__name__} takes 2 classes, not {len(self._labels)}")

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The class of each entry of a policy."""
        return self._labels.shown()

    def predict(self, x: Any) -> Any:
        """A fresh draw from the policy.

        Args:
            x: One row of numbers.

        Returns:
            A label.

        Raises:
            ValueError: The row is not valid.
        """
        return self._labels.values[self._draw(self.policy(x))]

    def learn(self, x: Any, y: Any = None, *, losses: Any = None) -> None:
        """Learn one round from its label `y`, or from `losses`, one for each class.

        Args:
            x: One row of numbers.
            y: Its label.
            losses: Or a loss for each class, within [0, 1].

        Raises:
            ValueError: An argument is not valid.
        """
        if (y is None) == (losses is None):
            raise ValueError("give the label y or the vector losses=, and not both")
        row = self._row(x)
        if losses is None:
            vector = 1 - self._certainly(self._index(y))
        else:
            vector = self._numbers("losses", losses, len(self._labels))
            if vector.min() < 0 or vector.max() > 1:
                raise RowError(self.rounds, f"the losses {vector.tolist()} are not all in [0, 1]")
        self._learn(row, vector)
        self._advance(row)

    @abstractmethod
    def _learn(self, row: Floats, losses: Floats) -> None: ...


class Bandit(Baseline):
    def __init__(self, actions: Any, seed: Seed) -> None:
        super().__init__(Labels.declared("actions", actions, "action"), seed)

    @property
    def actions(self) -> tuple[Hashable, ...]:
        """The action of each entry of a policy."""
        return self._labels.shown()

    def choose(self, x: Any) -> tuple[Any, float]:
        """A fresh draw from the policy, and the probability with which it was drawn.

        Args:
            x: One row of numbers.

        Returns:
            An action, and its probability.

        Raises:
            ValueError: The row is not valid.
        """
        policy = self.policy(x)
        index = self._draw(policy)
        return self._labels.values[index], min(1.0, policy.item(index))

    def learn(self, x: Any, action: Any, loss: float, probability: float) -> None:
        """Learn one round, in which `action` was tried with `probability`.

        Args:
            x: One row of numbers.
            action: The action that was tried.
            loss: Its loss.
            probability: The chance that it had of being tried, above 0.

        Raises:
            ValueError: An argument is not valid.
        """
        row = self._row(x)
        index = self._index(action)
        cost, chance = _UNIT_RANGE.check_tried(loss, probability, self.rounds)
        self._learn(row, index, cost, max(chance, _LEAST_PROBABILITY))
        self._advance(row)

    @abstractmethod
    def _learn(self, row: Floats, action: int, loss: float, probability: float) -> None: ...
