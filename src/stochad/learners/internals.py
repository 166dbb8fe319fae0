"""What the command line, the studies and the adapters need of a model, and users do not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices
from stochad._core.adversary import play_adaptive
from stochad.data.labels import Labels
from stochad.data.schema import Schema
from stochad.learners.bandit import BanditEStochAd
from stochad.learners.base import Learner
from stochad.learners.classifier import EStochAd
from stochad.learners.delay import Delay
from stochad.learners.frozen import FrozenModel
from stochad.learners.lessons import Lessons
from stochad.learners.regressor import EStochAdRegressor
from stochad.learners.supervised import SupervisedLearner
from stochad.spaces.custom import CustomSpace

Answer = TypeVar("Answer")


def ask(model: Any, question: Callable[[Any], Answer]) -> Answer:
    """Put a question to the predictor of a learner, a recommender or a frozen model."""
    if isinstance(model, FrozenModel):
        return model._ask(question)
    return question(model._predictor)


def kind_of(model: Any) -> str:
    """The name of its class or, if it is frozen, of its learner's. "" if it is not ours."""
    if isinstance(model, FrozenModel):
        return model.kind
    return getattr(model, "_saved_as", "")


def schema_of(model: Any) -> Schema:
    return ask(model, lambda predictor: predictor.schema)


def set_schema(model: Any, schema: Schema) -> None:
    if isinstance(model, FrozenModel):
        model._read_by(schema)
    else:
        model._predictor.schema = schema


def finish_delay(learner: Learner[Any], delay: Delay) -> None:
    """Learn the rows that `delay` still holds."""
    with learner._lock:
        delay.finish(learner._teach)


def forget_what_is_served(learner: Learner[Any]) -> None:
    """For a copy to which no label is to come."""
    learner._loop.pending = None


def guess_many(learner: SupervisedLearner[Any], X: Any) -> tuple[NDArray[Any], Floats | None]:
    """Predictions for rows that will get no label, with their forecasts or quantiles."""
    answers = learner._predictor.aside(X, drawing=True)
    predictions, forecasts, _ = learner._predictor.shown(answers)
    return predictions, answers.quantiles if forecasts is None else forecasts


def fitted_classes(
    learner: EStochAd, X: Any, drawing: bool = False
) -> tuple[NDArray[Any], Floats, Floats]:
    """What a fitted scikit-learn model says of each row: its draw, forecast and policy."""
    return learner._predictor.shown(learner._predictor.as_fitted(X, drawing))


def fitted_targets(learner: EStochAdRegressor, X: Any) -> Floats:
    """The same for a regressor."""
    answers = learner._predictor.as_fitted(X, drawing=False)
    return learner._predictor.predictions_in(answers.policies)


def discovers_classes(learner: EStochAd) -> bool:
    """Whether a new label becomes a class."""
    return learner._predictor.labels.growing


def declare_classes(learner: EStochAd, classes: Labels) -> None:
    """A game's classes are no secret, so they need not be discovered."""
    if not learner.classes:
        learner._set_labels(classes)


def named_loss(learner: EStochAdRegressor) -> tuple[str, float]:
    """The kind of its loss, and its quantile."""
    loss = learner._predictor.targets.loss
    return loss.kind, loss.quantile


def look_ahead(learner: EStochAd | BanditEStochAd, X: Floats) -> int:
    """Let a space written in Python take a block of the coming rows. Returns its length."""
    if not isinstance(learner._predictor.cold_space(), CustomSpace):
        return len(X)
    with learner._lock:
        return learner._loop.look_ahead(X) if learner.rounds else 1


def play_game(
    learner: EStochAd | BanditEStochAd,
    X: Floats,
    labels: Indices,
    turns: Indices,
    confidence: float,
) -> tuple[Indices, Floats]:
    """The choices and policies of a whole game. `labels` is left with what `react` gave."""
    predictor = learner._predictor
    costs = predictor.matrix(len(predictor.labels))
    if not predictor.range.low <= costs.min() <= costs.max() <= predictor.range.high:
        raise ValueError("a label's losses, 0 and 1, are outside the learner's loss_range")
    costs = predictor.range.scaled(costs)
    with learner._lock:
        batch = predictor.read_table(X, learning=True)
        if labels.min() >= 0 and np.array_equal(labels, turns):  # no label depends on the policy
            lessons = Lessons(costs.take(labels, axis=0), labels)
            (record,) = learner._play(batch, lessons, 0, len(X))
            return record.choices, record.policies
        predictor.fit(batch.arrivals.get(0, predictor.built_schema))
        if predictor.settings.paper:
            predictor.cold.check_ahead(batch.table)
        predictor.load_from_batch(batch, 0)
        return play_adaptive(predictor.loop, batch.table, labels, turns, confidence, costs)
