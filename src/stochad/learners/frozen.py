"""A learner's predictions, without the means to learn."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sized
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from stochad._base import draws
from stochad._base.checks import whole_number
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, State
from stochad.checkpoint import Saveable
from stochad.checkpoint import file as checkpoint_file
from stochad.data.schema import Schema
from stochad.learners.decisions import Decision, Served
from stochad.learners.predictors.actions import ActionPredictor
from stochad.learners.predictors.classes import ClassPredictor
from stochad.learners.predictors.items import ItemPredictor
from stochad.learners.predictors.targets import TargetPredictor
from stochad.reports.reasons import Reasons

Answer = TypeVar("Answer")
_PREDICTORS: dict[str, Any] = {
    kind.kind: kind for kind in (ActionPredictor, ClassPredictor, ItemPredictor, TargetPredictor)
}


class FrozenModel(Saveable, draws.Drawing, saved_as="FrozenModel"):
    """What `freeze` returns. It has its learner's predicting calls, and `save`.

    No call waits for another: threads that overlap each get a working copy, made on demand.
    """

    _holds_rows = False

    def __init__(self, state: State, supplied: Mapping[str, Any], key: int | None) -> None:
        self._state = state
        self._supplied = dict(supplied)
        self._key = key
        self._copies = itertools.count()
        self._first = self._new_copy()
        self._idle = deque([self._first])
        draws.note_seed(self, key is not None)

    @property
    def kind(self) -> str:
        """The name of the learner's class."""
        return self._state["kind"]

    @property
    def rounds(self) -> int:
        """How many rows the learner had learned."""
        return self._first.rounds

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
        state = self._state
        kind = _PREDICTORS[state["kind"]]
        predictor = kind.frozen(state["learner"], state["lane"], state["rounds"], self._supplied)
        seed = np.random.SeedSequence(self._key, spawn_key=(next(self._copies),))
        predictor.draw_from(key_from(seed))
        return predictor

    def _draw_from(self, key: int) -> None:
        for number, predictor in enumerate(self._idle):
            predictor.draw_from(key ^ number)

    def _ask(self, question: Callable[[Any], Answer]) -> Answer:
        idle = self._idle
        try:
            predictor = idle.pop()
        except IndexError:
            predictor = self._new_copy()
        try:
            return question(predictor)
        except AttributeError as error:
            if error.obj is not predictor:
                raise
            raise AttributeError(f"a frozen {self.kind} has no {error.name}") from None
        finally:
            idle.append(predictor)

    def __repr__(self) -> str:
        return f"<frozen {self._first!r}>"

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """A classifier's classes, in the order of a forecast."""
        return tuple(self._first.classes)

    @property
    def quantiles(self) -> tuple[float, ...]:
        """A regressor's levels."""
        return tuple(self._first.levels)

    @property
    def actions(self) -> tuple[Hashable, ...]:
        """A bandit's actions, in the order of a policy."""
        return tuple(self._first.actions)

    @property
    def columns(self) -> tuple[Hashable, ...] | None:
        """The names of the features, in the order that an array must have, or None."""
        return self._first.schema.names

    @property
    def width(self) -> int:
        """How many features a row has."""
        return self._first.schema.features

    def _read_by(self, schema: Schema) -> None:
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
        return self._ask(lambda predictor: predictor.predict(x))

    def predict_proba(self, x: Any) -> Floats:
        """Forecast one row's label.

        Args:
            x: The row.

        Returns:
            A probability for each of `classes`.
        """
        return self._ask(lambda predictor: predictor.predict_proba(x))

    def policy(self, x: Any, items: Any = None) -> Floats:
        """Give the distribution that the model draws from.

        Args:
            x: The row.
            items: For a recommender, the offer.

        Returns:
            A probability for each class, action or item.
        """
        if isinstance(self._first, ItemPredictor):
            return self._ask(lambda predictor: predictor.policy(x, items))
        return self._ask(lambda predictor: predictor.policy(x))

    def choose(self, x: Any, items: Any = None) -> tuple[Any, float]:
        """Draw a bandit's action, or a recommender's item.

        Args:
            x: The row.
            items: For a recommender, the offer.

        Returns:
            The draw, and the probability that it had.
        """
        if isinstance(self._first, ItemPredictor):
            return self._ask(lambda predictor: predictor.choose(x, items))
        return self._ask(lambda predictor: predictor.choose(x))

    def scores(self, x: Any, items: Any = None) -> Floats:
        """Give a bandit's expected losses, or a recommender's expected rewards.

        Args:
            x: The row.
            items: For a recommender, the offer.

        Returns:
            A number for each action or item.
        """
        if isinstance(self._first, ItemPredictor):
            return self._ask(lambda predictor: predictor.scores(x, items))
        return self._ask(lambda predictor: predictor.scores(x))

    def choose_page(self, x: Any, items: Any, size: int) -> tuple[list[Any], Floats]:
        """Draw a recommender's page of distinct items.

        Args:
            x: The row.
            items: The offer.
            size: The positions on the page.

        Returns:
            The ids by position, and the chance that each had of being there.
        """
        return self._ask(lambda predictor: predictor.choose_page(x, items, size))

    def predict_many(self, X: Any) -> NDArray[Any]:
        """Call `predict` on each row.

        Args:
            X: A table.

        Returns:
            An array of shape (rows,).
        """
        return self._ask(lambda predictor: predictor.predict_many(X))

    def predict_proba_many(self, X: Any) -> Floats:
        """Call `predict_proba` on each row.

        Args:
            X: A table.

        Returns:
            An array of shape (rows, classes).
        """
        return self._ask(lambda predictor: predictor.predict_proba_many(X))

    def predict_quantiles(self, X: Any) -> Floats:
        """Forecast each row's quantiles, for a regressor that was given `quantiles=`.

        Args:
            X: A table.

        Returns:
            An array of shape (rows, levels).
        """
        return self._ask(lambda predictor: predictor.predict_quantiles(X))

    def explain(self, x: Any, label: Any = None) -> Reasons:
        """Share out one row's forecast among its columns, as the learner's `explain` does.

        Args:
            x: The row.
            label: For a classifier, the class whose chance is explained. By default the likeliest.

        Returns:
            A base and a contribution for each column, which add up to the forecast.
        """
        return self._ask(lambda predictor: predictor.explain(x, label))

    def importances(self) -> dict[Hashable, float]:
        """Say how much each column moves the forecasts.

        Returns:
            Shares that add up to 1, by column, largest first.
        """
        return self._ask(lambda predictor: predictor.importances())

    def decide(self, x: Any) -> Decision:
        """Predict one row. The learner that was frozen takes the result with the row's label.

        Args:
            x: The row.

        Returns:
            The prediction and any forecast.
        """
        return self._ask(lambda predictor: predictor.decide(x))

    def decide_many(self, X: Any) -> Served:
        """Call `decide` on each row.

        Args:
            X: A table.

        Returns:
            The predictions and any forecasts, and a decision for each row.
        """
        return self._ask(lambda predictor: predictor.decide_many(X))

    def _supplied_objects(self) -> dict[str, Any]:
        return self._supplied

    def _saved_state(self) -> State:
        return {"model": checkpoint_file.packed(self._state), "key": self._key}

    @classmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        key = None if state["key"] is None else whole_number("key", state["key"], 0)
        return cls(checkpoint_file.unpacked(state["model"]), supplied, key)


def frozen_from(predictor: Any, experts: Sized, seed: Seed) -> FrozenModel:
    """The work of `freeze`."""
    key = None if seed is None else key_from(seed)
    if len(experts):
        raise ValueError("a learner with experts= cannot be frozen: they may go on changing")
    if not predictor.rounds:
        raise ValueError("there is nothing to freeze: no row has been learned")
    state, lane = predictor.frozen_parts()
    model = {"kind": predictor.kind, "learner": state, "lane": lane, "rounds": predictor.rounds}
    return FrozenModel(model, predictor.supplied_objects(), key)
