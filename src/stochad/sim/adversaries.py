"""Who sets the labels. An adversary is any callable `(t, x, policy, rng) -> label or losses`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import finite_number, positive_number, whole_number
from stochad._base.types import Floats, Indices
from stochad._core.adversary import REACT, react
from stochad.sim.sources import epoch_of


class Planned(ABC):
    """A built-in adversary. It plans all rounds at once, so that a game needs no Python loop.

    Its labels are class indices. It takes at most one random number a round, so calling it round
    by round gives the same game.
    """

    @abstractmethod
    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        """The class for each row, or REACT where that depends on the policy."""

    def turns(
        self, t: Indices, X: Floats, labels: Indices, classes: int, rng: Generator
    ) -> Indices:
        """For each planned label, the one to give instead if the policy is sure of it."""
        return labels.copy()

    def reacts_at(self) -> float:
        """Reacting, it contradicts a policy that is at least this sure, and else agrees with it."""
        return 0.0

    def __call__(self, t: int, x: ArrayLike, policy: ArrayLike, rng: Generator) -> int:
        chances = number_table("policy", policy, 1).ravel()
        row = np.ravel(x)[np.newaxis]
        if row.dtype.kind not in "OU":
            row = number_table("x", row)
        rounds = np.array([t])
        labels = self.plan(rounds, row, len(chances), rng)
        turns = self.turns(rounds, row, labels, len(chances), rng)
        return react(chances, labels.item(), turns.item(), self.reacts_at())


@dataclass(frozen=True)
class NoisyConcept(Planned):
    """The labels of a concept, each changed to another class with chance `noise`.

    Attributes:
        concept: Maps a block of rows to their class indices: a function, or an object with
            `predict`, such as a best hypothesis in hindsight.
        noise: In [0, 1].

    Examples:
        >>> adversary = NoisyConcept(lambda X: X[:, 0] > 0.5, noise=0.0)
        >>> adversary(0, [0.7], [0.5, 0.5], np.random.default_rng(0))
        1
    """

    concept: Any
    noise: float = 0.1

    def __post_init__(self) -> None:
        _check_concept(self.concept)
        _check_chance("noise", self.noise)

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        return _with_noise(_labels(self.concept, X, classes), self.noise, classes, rng)


@dataclass(frozen=True)
class SwitchingConcepts(Planned):
    """Concepts that take turns, for `period` rounds each, with label noise.

    Args:
        concepts: Each maps a block of rows to class indices.
        period: The rounds in a turn.
        noise: The chance of a wrong label.

    Examples:
        >>> adversary = SwitchingConcepts([lambda X: X[:, 0] > 0, lambda X: X[:, 0] < 0], period=2)
        >>> [adversary(t, [1.0], [0.5, 0.5], np.random.default_rng(0)) for t in range(6)]
        [1, 1, 0, 0, 1, 1]
    """

    concepts: Sequence[Any]
    period: int
    noise: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.concepts, Sequence) or not self.concepts:
            raise ValueError("concepts must be a list of at least one concept")
        for concept in self.concepts:
            _check_concept(concept)
        whole_number("period", self.period, 1, 2**62)
        _check_chance("noise", self.noise)

    def in_force(self, t: Indices, X: Floats, classes: int) -> Indices:
        turns = t // self.period % len(self.concepts)
        labels = np.empty(len(X), np.intp)
        for turn, concept in enumerate(self.concepts):
            rows = np.flatnonzero(turns == turn)
            if len(rows):
                labels[rows] = _labels(concept, X[rows], classes)
        return labels

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        return _with_noise(self.in_force(t, X, classes), self.noise, classes, rng)


@dataclass(frozen=True)
class FairCoins(Planned):
    """Uniformly random labels, which force regret of order sqrt(n) on every learner.

    Examples:
        >>> FairCoins()(0, [0.7], [0.5, 0.5], np.random.default_rng(0)) in (0, 1)
        True
    """

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        return (rng.random(len(X)) * classes).astype(np.intp)


@dataclass(frozen=True)
class AgainstPolicy(Planned):
    """Answers with the class that the learner finds least likely; the first, in a tie.

    Attributes:
        concept: Sets the label in the rounds that are not attacked.
        rate: The chance that a round is attacked. Below 1 it needs a concept.

    Examples:
        >>> AgainstPolicy()(0, [0.7], [0.6, 0.4], np.random.default_rng(0))
        1
    """

    concept: Any = None
    rate: float = 1.0

    def __post_init__(self) -> None:
        _check_chance("rate", self.rate)
        if self.rate < 1:
            _check_concept(self.concept)
        elif self.concept is not None:
            raise ValueError("a concept has no effect while every round is attacked; lower rate=")

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        if self.concept is None:
            return np.full(len(X), REACT, np.intp)
        return np.where(rng.random(len(X)) < self.rate, REACT, _labels(self.concept, X, classes))


@dataclass(frozen=True)
class AgainstLeader(Planned):
    """Rewards the learner's likeliest class until it has `confidence`, and then contradicts it.

    Follow-the-leader is always sure, so it errs in every round, while some constant errs in at
    most half of them (with two classes).

    Args:
        confidence: The probability at which it turns on the policy.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> [AgainstLeader()(0, [0.7], policy, rng) for policy in ([0.6, 0.4], [1, 0])]
        [0, 1]
    """

    confidence: float = 0.9

    def __post_init__(self) -> None:
        _check_chance("confidence", self.confidence)

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        return np.full(len(X), REACT, np.intp)

    def reacts_at(self) -> float:
        return self.confidence


@dataclass(frozen=True)
class Flatterer(Planned):
    """Gives the concept's label until the policy gives it `confidence`, and then another class.

    A learner that grows sure too soon is made to forget, and pays to learn the concept again. The
    other class is drawn at random.

    Args:
        concept: Maps a block of rows to class indices.
        confidence: The probability at which it turns on the policy.

    Examples:
        >>> adversary, rng = Flatterer(lambda X: X[:, 0] > 0), np.random.default_rng(0)
        >>> [adversary(0, [1.0], policy, rng) for policy in ([0.2, 0.8], [0.05, 0.95])]
        [1, 0]
    """

    concept: Any
    confidence: float = 0.9

    def __post_init__(self) -> None:
        _check_concept(self.concept)
        _check_chance("confidence", self.confidence)

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        return _labels(self.concept, X, classes)

    def turns(
        self, t: Indices, X: Floats, labels: Indices, classes: int, rng: Generator
    ) -> Indices:
        return _with_noise(labels.copy(), 1.0, classes, rng)

    def reacts_at(self) -> float:
        return self.confidence


@dataclass(frozen=True)
class Turncoat(Flatterer):
    """A flatterer that is honest at first, so that the learner is already sure when it turns.

    Args:
        concept: Maps a block of rows to class indices.
        confidence: The probability at which it turns on the policy.
        honest: The rounds in which it only gives the concept's label.

    Examples:
        >>> adversary, rng = Turncoat(lambda X: X[:, 0] > 0, honest=2), np.random.default_rng(0)
        >>> [adversary(t, [1.0], [0.05, 0.95], rng) for t in range(4)]
        [1, 1, 0, 0]
    """

    honest: int = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("honest", self.honest, 0, 2**62)

    def turns(
        self, t: Indices, X: Floats, labels: Indices, classes: int, rng: Generator
    ) -> Indices:
        return np.where(t < self.honest, labels, super().turns(t, X, labels, classes, rng))


@dataclass(frozen=True)
class Ambush(Flatterer):
    """A flatterer in one region and honest elsewhere, so that no one learning rate suits both.

    Args:
        concept: Maps a block of rows to class indices.
        confidence: The probability at which it turns on the policy.
        region: Maps a block of rows to 1 or True where it flatters. It is given by name.

    Examples:
        >>> adversary = Ambush(lambda X: X[:, 0] > 0, region=lambda X: X[:, 0] > 5)
        >>> [adversary(0, [x], [0.05, 0.95], np.random.default_rng(0)) for x in (1, 10)]
        [1, 0]
    """

    region: Any = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_concept(self.region, "a region")

    def turns(
        self, t: Indices, X: Floats, labels: Indices, classes: int, rng: Generator
    ) -> Indices:
        inside = _labels(self.region, X, 2, "a region")
        return np.where(inside, super().turns(t, X, labels, classes, rng), labels)


@dataclass(frozen=True)
class Herder(Flatterer):
    """A flatterer that turns early, and always to the next class, so that its lies agree.

    Args:
        concept: Maps a block of rows to class indices.
        confidence: The probability at which it turns on the policy.

    Examples:
        >>> adversary, rng = Herder(lambda X: X[:, 0] > 0), np.random.default_rng(0)
        >>> [adversary(0, [1.0], policy, rng) for policy in ([0.3, 0.4, 0.3], [0.1, 0.7, 0.2])]
        [1, 2]
    """

    confidence: float = 0.6

    def turns(
        self, t: Indices, X: Floats, labels: Indices, classes: int, rng: Generator
    ) -> Indices:
        return (labels + 1) % classes


@dataclass(frozen=True)
class FarOutliers(Planned):
    """Mislabels the inputs farther than `radius` from the origin.

    A convex loss grows with the distance, so a few such points pull a linear learner away from
    the concept. Under the 0/1 loss each costs 1. Use it with heavy-tailed inputs.

    Args:
        concept: Maps a block of rows to class indices.
        radius: Above 0.

    Examples:
        >>> adversary = FarOutliers(lambda X: X[:, 0] > 0, radius=3)
        >>> [adversary(0, [x], [0.5, 0.5], np.random.default_rng(0)) for x in (1, 10)]
        [1, 0]
    """

    concept: Any
    radius: float

    def __post_init__(self) -> None:
        _check_concept(self.concept)
        positive_number("radius", self.radius)

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        with np.errstate(over="ignore"):
            far = np.square(X / self.radius).sum(axis=1) > 1
        return (_labels(self.concept, X, classes) + far) % classes


@dataclass(frozen=True)
class EpochAttack(Planned):
    """Mislabels the first `fraction` of each epoch, when a cold learner's weights are fresh.

    Args:
        concept: Maps a block of rows to class indices.
        fraction: From 0 to 1.

    Examples:
        >>> adversary = EpochAttack(lambda X: X[:, 0] > 0, fraction=0.25)
        >>> [adversary(t, [1.0], [0.5, 0.5], np.random.default_rng(0)) for t in range(7, 15)]
        [0, 0, 1, 1, 1, 1, 1, 1]
    """

    concept: Any
    fraction: float = 0.25

    def __post_init__(self) -> None:
        _check_concept(self.concept)
        _check_chance("fraction", self.fraction)

    def plan(self, t: Indices, X: Floats, classes: int, rng: Generator) -> Indices:
        length = np.ldexp(1.0, epoch_of(t))
        early = t + 1 - length < self.fraction * length
        return (_labels(self.concept, X, classes) + early) % classes


def has_concept(adversary: Any) -> bool:
    return hasattr(adversary, "in_force") or getattr(adversary, "concept", None) is not None


def concept_labels(adversary: Any, X: Floats, classes: int) -> Indices:
    """What the concept in force says of each round's input."""
    if not hasattr(adversary, "in_force"):
        return _labels(adversary.concept, X, classes)
    rounds = np.arange(len(X))
    return _labels(lambda rows: adversary.in_force(rounds, rows, classes), X, classes)


def _labels(concept: Any, X: Floats, classes: int, name: str = "a concept") -> Indices:
    labels = np.asarray(getattr(concept, "predict", concept)(X.copy()))
    if labels.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(
            f"{name} gave shape {labels.shape} for {len(X):,} rows; it is called on a block "
            "of rows, as in `lambda X: X[:, 0] > 0.5`"
        )
    if not (
        labels.dtype.kind in "biuf"
        and 0 <= labels.min() <= labels.max() < classes
        and (labels.dtype.kind != "f" or not (labels % 1).any())
    ):
        raise ValueError(f"{name} must give class indices, from 0 to {classes - 1}")
    return labels.ravel().astype(np.intp)


def _with_noise(labels: Indices, noise: float, classes: int, rng: Generator) -> Indices:
    uniforms = rng.random(len(labels))
    changed = np.flatnonzero(uniforms < noise)
    steps = 1 + (uniforms[changed] / noise * (classes - 1)).astype(np.intp)
    labels[changed] = (labels[changed] + steps) % classes
    return labels


def _check_concept(concept: Any, name: str = "a concept") -> None:
    if not callable(getattr(concept, "predict", concept)):
        raise ValueError(f"{name} must be a function of a block of rows, not {concept!r}")


def _check_chance(name: str, value: object) -> None:
    if not 0 <= finite_number(name, value) <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
