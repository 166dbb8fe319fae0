"""A game of regression, and the loss that its regret is measured against."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from stochad._base.arrays import number_table
from stochad._base.checks import as_number, finite_number
from stochad._base.types import Floats, Indices
from stochad._core.base.losses import TargetLoss
from stochad.sim.adversaries import Planned
from stochad.sim.game import fresh_copy
from stochad.spaces.custom import BLOCK_CELLS, CustomSpace, OwnGrid, only_has_grids
from stochad.spaces.finite import Finite
from stochad.spaces.regression.cover import real_functions
from stochad.spaces.regression.custom import real_values
from stochad.spaces.regression.hindsight import best_regressor

GRID_INPUTS = 1024  # the first ones of a game, for the grid of a space that has no search


class Transcript(NamedTuple):
    """A round has a target, or else NaN and an entry in `functions`."""

    inputs: Floats
    predictions: Floats
    targets: Floats
    functions: dict[int, Callable[[float], float]]

    def first(self, rounds: int) -> Transcript:
        functions = {t: function for t, function in self.functions.items() if t < rounds}
        columns = self.inputs, self.predictions, self.targets
        inputs, predictions, targets = (column[:rounds] for column in columns)
        return Transcript(inputs, predictions, targets, functions)

    def losses(self, predictions: Floats, loss: TargetLoss) -> Floats:
        losses = loss.values(predictions, self.targets)
        for t, function in self.functions.items():
            losses[t] = finite_number(f"the loss at t = {t}", function(predictions.item(t)))
        return losses


def play(learner: Any, X: Floats, adversary: Any, rng: Generator) -> Transcript:
    """The adversary sees the prediction. A built-in one takes it as the chance of class 1."""
    game = Transcript(X, np.empty(len(X)), np.full(len(X), np.nan), {})
    adversary = fresh_copy(adversary)
    for t, row in enumerate(X):
        game.predictions[t] = prediction = finite_number(
            "a prediction", learner.predict(row.copy())
        )
        chance = min(max(prediction, 0), 1)
        shown = [1 - chance, chance] if isinstance(adversary, Planned) else prediction
        reply = adversary(t, row.copy(), shown, rng)
        if callable(reply):
            game.functions[t] = reply
            learner.learn(row.copy(), loss=reply)
            continue
        target = as_number(
            reply.item() if isinstance(reply, np.ndarray) and reply.size == 1 else reply
        )
        if target is None or not np.isfinite(target):
            raise ValueError(
                f"at t = {t} the adversary gave {reply!r}; expected a target or a function"
            )
        game.targets[t] = target
        learner.learn(row.copy(), target)
    return game


def least_losses(
    game: Transcript, space: Any, rule: Any, loss: TargetLoss, checkpoints: Indices
) -> Floats:
    """At each checkpoint, the total of `rule` or, if that is None, the least in the space."""
    X = game.inputs

    def totals(predictions: Any) -> Floats:
        column = number_table("the comparator's answer", predictions, 1)[:, 0].copy()
        return game.losses(column, loss).cumsum()[checkpoints - 1]

    if rule is not None:
        return totals(getattr(rule, "predict", rule)(X.copy()))
    if isinstance(space, Finite):
        return np.min([totals(member.predict(X)) for member in real_functions(space)], axis=0)
    if game.functions:
        raise ValueError(
            f"the best of {space!r} needs targets; give comparator= a rule of your own"
        )
    if only_has_grids(space):
        return _least_on_grid(game, OwnGrid(space.source, X[:GRID_INPUTS]), loss, checkpoints)
    return np.array([_least(space, X[:n], game.targets[:n], loss) for n in checkpoints])


def _least(space: Any, X: Floats, targets: Floats, loss: TargetLoss) -> float:
    if isinstance(space, CustomSpace):
        return space.best(X, targets).loss
    return best_regressor(space, X, targets, loss.kind, quantile=loss.quantile).loss


def _least_on_grid(
    game: Transcript, grid: OwnGrid, loss: TargetLoss, checkpoints: Indices
) -> Floats:
    totals = np.zeros(grid.size)
    least = []
    step = max(1, BLOCK_CELLS // grid.size)
    for start, stop in pairwise([0, *checkpoints.tolist()]):
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            values = real_values(grid, game.inputs[rows])
            targets = np.tile(game.targets[rows], grid.size)
            totals += loss.values(values.ravel(), targets).reshape(values.shape).sum(axis=1)
        least.append(totals.min())
    return np.array(least)
