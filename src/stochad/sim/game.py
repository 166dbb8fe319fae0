"""One learner against one adversary. The adversary always answers before the learner draws."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from stochad._base.checks import as_number
from stochad._base.types import Floats, Indices
from stochad._core.adversary import react
from stochad.data.labels import Labels
from stochad.data.losses import mistakes
from stochad.learners import internals
from stochad.sim.adversaries import Planned
from stochad.sim.players import Player, find_label, is_compiled

BISECTIONS = 53  # the bits of a double


class Transcript(NamedTuple):
    """A game so far, as a study's metrics are given it.

    Attributes:
        inputs: One row a round.
        losses: What each class would have lost, with shape (rounds, classes).
        choices: The index of the class that the learner drew.
        policies: What it drew from, with shape (rounds, classes).
    """

    inputs: Floats
    losses: Floats
    choices: Indices
    policies: Floats

    def first(self, rounds: int) -> Transcript:
        """The game after this many rounds."""
        span = slice(rounds)
        columns = self.inputs[span], self.losses[span], self.choices[span], self.policies[span]
        return Transcript(*columns)

    def realised(self) -> Floats:
        """The loss of each round's draw."""
        return self.losses.take(np.arange(0, self.losses.size, self.losses.shape[1]) + self.choices)

    def expected(self) -> Floats:
        """Each round's loss, averaged over the draw."""
        return np.einsum("ij,ij->i", self.losses, self.policies)


def play(
    learner: Any, X: Floats, adversary: Any, classes: Labels, rng: Generator, draws: Generator
) -> Transcript:
    """`rng` is the adversary's, and `draws` is for a learner that makes no draw itself."""
    if type(adversary).__call__ is not Planned.__call__:
        answer = _answers_of(fresh_copy(adversary), X.copy(), rng, classes)
        return _step(Player(learner, classes, draws), X, answer, len(classes))
    rounds = np.arange(len(X))
    labels = adversary.plan(rounds, X, len(classes), rng)
    turns = adversary.turns(rounds, X, labels, len(classes), rng)
    confidence = adversary.reacts_at()
    if is_compiled(learner):
        choices, policies = internals.play_game(learner, X, labels, turns, confidence)
        return Transcript(X, mistakes(len(classes)).take(labels, axis=0), choices, policies)

    def planned(t: int, policy: Floats) -> int:
        return react(policy, labels.item(t), turns.item(t), confidence)

    return _step(Player(learner, classes, draws), X, planned, len(classes))


def bisect(learner: Any, rounds: int, classes: Labels, draws: Generator) -> Transcript:
    X = np.full((rounds, 1), 0.5)

    def halve(t: int, policy: Floats) -> int:
        label = int(policy[1] < 0.5)
        X[t + 1 : t + 2] = X[t] + (-1 if label else 1) * 0.5 ** (t + 2)
        return label

    return _step(Player(learner, classes, draws), X, halve, 2)


def _step(
    player: Player, X: Floats, answer: Callable[[int, Floats], int | Floats], classes: int
) -> Transcript:
    """`answer` gives a class index or a loss vector."""
    losses = np.empty((len(X), classes))
    policies = np.empty((len(X), classes))
    choices = np.empty(len(X), np.intp)
    by_label = list(mistakes(classes))
    ready = 0
    try:
        for t, row in enumerate(X):
            if t == ready:
                ready += player.look_ahead(X[t:])
            x = row.copy()  # a learner may keep it or change it
            policies[t] = policy = player.policy(x)
            reply = answer(t, policy)
            label, loss = (reply, by_label[reply]) if isinstance(reply, int) else (-1, reply)
            losses[t] = loss
            choices[t] = player.finish(x, policy, label, loss)
    except Exception as error:
        error.add_note(f"at t = {t}")
        raise
    return Transcript(X, losses, choices, policies)


def _answers_of(
    adversary: Any, X: Floats, rng: Generator, classes: Labels
) -> Callable[[int, Floats], int | Floats]:
    def answer(t: int, policy: Floats) -> int | Floats:
        reply = adversary(t, X[t], policy.copy(), rng)
        label = find_label(classes, reply)
        if label >= 0:
            return label
        if not isinstance(reply, list | tuple) and not np.ndim(reply):
            raise ValueError(f"at t = {t} the adversary gave an {classes.refusal(reply)}")
        losses = np.asarray([as_number(loss) for loss in reply], dtype=np.float64)
        if len(losses) != len(classes) or not np.isfinite(losses).all():
            raise ValueError(
                f"at t = {t} the adversary gave {reply!r}; expected a label, "
                f"or a finite loss for each of {len(classes)} classes"
            )
        return losses

    return answer


def fresh_copy(adversary: Any) -> Any:
    """A copy, so that an adversary with a memory starts each game anew."""
    try:
        return copy.deepcopy(adversary)
    except TypeError as error:
        raise ValueError(f"each game needs its own copy of the adversary: {error}") from error
