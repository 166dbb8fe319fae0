"""A learner's predictions, without the means to learn."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sized
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad._base.checks import whole_number
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, State
from stochad.checkpoint import KINDS, Saveable
from stochad.checkpoint import file as checkpoint_file
from stochad.data.schema import Schema


class FrozenModel(Saveable, saved_as="FrozenModel"):
    """What `freeze` returns. It has its learner's predicting calls, and `save`.

    No call waits for another: threads that overlap each get a working copy, made on demand.

    Attributes:
        rounds: How many rows the learner had learned.
    """

    def __init__(self, state: State, supplied: Mapping[str, Any], key: int | None) -> None:
        self._state, self._supplied = state, dict(supplied)
        self._key = key
        self._copies = itertools.count()
        self._process = os.getpid()
        self._first = self._new_copy()
        self._idle = deque([self._first])
        self.rounds: int = self._first.rounds

    @classmethod
    def of(
        cls, learner: Any, experts: Sized, seed: Seed, parts: Callable[[], tuple[State, State]]
    ) -> Self:
        """For `freeze`. `parts` gives a state to load, and one for its `play_frozen`."""
        key = None if seed is None else key_from(seed)
        if len(experts):
            raise ValueError("a learner with experts= cannot be frozen: they may go on changing")
        if not learner.rounds:
            raise ValueError("there is nothing to freeze: no row has been learned")
        state, lane = parts()
        model = {"kind": learner.saved_as, "learner": state, "lane": lane, "rounds": learner.rounds}
        return cls(model, learner.supplied_objects(), key)

    @property
    def kind(self) -> str:
        """The name of the learner's class."""
        return self._state["kind"]

    @property
    def space(self) -> Any:
        """The learner's space."""
        return self._first.space

    @property
    def reward_range(self) -> tuple[float, float]:
        """A recommender's least and greatest reward."""
        return self._first.reward_range

    @property
    def loss_range(self) -> tuple[float, float]:
        """A bandit's least and greatest loss."""
        return self._first.loss_range

    def _new_copy(self) -> Any:
        learner: Any = KINDS[self._state["kind"]].from_saved_state(
            self._state["learner"], self._supplied
        )
        learner.play_frozen(self._state["lane"], self._state["rounds"])
        spawn_key = (next(self._copies),)
        learner.reseed(np.random.SeedSequence(self._key, spawn_key=spawn_key))
        return learner

    def _call(self, method: str, *arguments: Any) -> Any:
        if not hasattr(self._first, method):
            raise AttributeError(f"a frozen {self._state['kind']} has no {method}")
        if self._process != os.getpid() and self._key is None:
            self._process, self._idle = os.getpid(), deque()  # a fork must not repeat draws
        idle = self._idle
        try:
            learner = idle.pop()
        except IndexError:
            learner = self._new_copy()
        try:
            return getattr(learner, method)(*arguments)
        finally:
            idle.append(learner)

    def __repr__(self) -> str:
        return f"<frozen {repr(self._first)[1:]}"

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """A classifier's classes, in the order of a forecast."""
        return tuple(self._first.classes)

    @property
    def actions(self) -> tuple[Hashable, ...]:
        """A bandit's actions, in the order of a policy."""
        return tuple(self._first.actions)

    @property
    def columns(self) -> tuple[Hashable, ...] | None:
        """The names of the features, in the order that an array must have, or None."""
        return self._first.columns

    @property
    def width(self) -> int:
        """How many features a row has."""
        return self._first.width

    @property
    def schema(self) -> Schema:
        """For the command line: how rows are read."""
        return self._first.schema

    @schema.setter
    def schema(self, schema: Schema) -> None:
        self._state = self._state | {"learner": self._state["learner"] | {"schema": schema.state()}}
        self._first.schema = schema
        self._idle = deque([self._first])

    def predict(self, x: Any) -> Any:
        """Predict one row.

        Args:
            x: The row.

        Returns:
            A classifier's draw, or a regressor's prediction.
        """
        return self._call("predict", x)

    def predict_proba(self, x: Any) -> Floats:
        """Forecast one row's label.

        Args:
            x: The row.

        Returns:
            A probability for each of `classes`.
        """
        return self._call("predict_proba", x)

    def policy(self, x: Any, items: Any = None) -> Floats:
        """Give the distribution that the model draws from.

        Args:
            x: The row.
            items: For a recommender, the offer.

        Returns:
            A probability for each class, action or item.
        """
        return self._call("policy", x, *[items] * (self.kind == "Recommender"))

    def choose(self, x: Any, items: Any = None) -> tuple[Any, float]:
        """Draw a bandit's action, or a recommender's item.

        Args:
            x: The row.
            items: For a recommender, the offer.

        Returns:
            The draw, and the probability that it had.
        """
        return self._call("choose", x, *[items] * (self.kind == "Recommender"))

    def predict_many(self, X: Any) -> NDArray[Any]:
        """Call `predict` on each row.

        Args:
            X: A table.

        Returns:
            An array of shape (rows,).
        """
        return self._call("predict_many", X)

    def predict_proba_many(self, X: Any) -> Floats:
        """Call `predict_proba` on each row.

        Args:
            X: A table.

        Returns:
            An array of shape (rows, classes).
        """
        return self._call("predict_proba_many", X)

    def policy_many(self, X: Any) -> Floats:
        """For `evaluate`: `policy` for each row."""
        return self._call("policy_many", X)

    def supplied_objects(self) -> dict[str, Any]:
        return self._supplied

    def saved_state(self) -> State:
        return {"model": checkpoint_file.packed(self._state), "key": self._key}

    @classmethod
    def from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        key = None if state["key"] is None else whole_number("key", state["key"], 0)
        return cls(checkpoint_file.unpacked(state["model"]), supplied, key)
