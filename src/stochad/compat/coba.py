"""A coba learner. It needs `pip install 'stochad[coba]'`."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import stochad
from stochad._base.checks import finite_number, number_range
from stochad.compat import needing

with needing("coba", "coba"):
    from coba import primitives

__all__ = ["Learner"]

# `learn` is not told the round's actions, so it looks for them among this many recent rounds.
_OFFERS_KEPT = 1024
_LESSONS_KEPT = 10_000


class _Lesson(NamedTuple):
    """A round, kept to teach a learner that takes over."""

    context: Any
    action: Any
    reward: float
    probability: float | None
    offered: list[Any]


class Learner(primitives.Learner):
    """stochad as a coba learner.

    It plays a `stochad.BanditEStochAd` while every round offers the same actions, in any order. If
    the offers change, or it learns from a log before it has seen one, `Auto` gives way to a
    `stochad.Recommender`. A named space instead matches new actions by their place in the list.

    Args:
        space: The policies to compete with. By default `stochad.Auto()`.
        seed: Fixes every random choice.
        reward_range: The least and greatest reward. One outside it widens the range, and the
            learner then starts again from the latest 10,000 rounds.
        **options: Other arguments of `stochad.BanditEStochAd`, such as `warm`.

    Attributes:
        learner: The bandit or the recommender inside, or None until there is one. A bandit's
            actions are places in the list, and its losses lie in [0, 1].

    Examples:
        >>> learner = Learner(seed=0)
        >>> action, probability = learner.predict([0.3, 0.9], ["red", "green"])
        >>> learner.learn([0.3, 0.9], action, 1.0, probability)
        >>> learner.learner.rounds
        1
    """

    def __init__(
        self,
        space: Any = None,
        *,
        seed: int | None = 1,
        reward_range: tuple[float, float] = (0.0, 1.0),
        **options: Any,
    ) -> None:
        self._range = number_range("reward_range", reward_range)
        self._options = {"seed": seed, **options}
        # Built only to refuse bad arguments now, and not in the middle of an experiment.
        self._space = stochad.BanditEStochAd(space, 2, loss_range=(0, 1), **self._options).space
        self.learner: Any = None
        self._actions: list[Any] = []
        self._offers: deque[tuple[Any, list[Any]]] = deque(maxlen=_OFFERS_KEPT)
        self._lessons: deque[_Lesson] = deque(maxlen=_LESSONS_KEPT)
        self._early: list[tuple[Any, Any, float, float | None]] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 2 kept a round as its context, its action and its loss.
        low, high = state["_range"]
        lessons = list(state.get("_lessons") or ())
        for place, lesson in enumerate(lessons):
            if not isinstance(lesson, _Lesson):
                context, action, loss = lesson
                reward = high - loss * (high - low)
                lessons[place] = _Lesson(context, action, reward, None, state["_actions"])
        self.__dict__.update(state, _lessons=deque(lessons, maxlen=_LESSONS_KEPT))

    @property
    def params(self) -> dict[str, Any]:
        """What coba shows of this learner in its results."""
        return {"family": "EStochAd", "space": repr(self._space), **self._options}

    def predict(self, context: Any, actions: Sequence[Any]) -> tuple[Any, float]:
        """One of `actions`, drawn from the policy, and the probability that it had.

        Args:
            context: coba's context: None, a number, a sequence or a dict.
            actions: Those on offer.

        Returns:
            The very object from `actions`, and its probability.

        Raises:
            ValueError: An argument is not valid.
        """
        ordered = self._offer(context, actions)
        if isinstance(self.learner, stochad.Recommender):
            item, probability = self.learner.choose(_features(context), _items(ordered))
            return next(one for one in ordered if _item(one)[0] == item), probability
        place, probability = self.learner.choose(self._row(context, ordered))
        return ordered[place], probability

    def score(self, context: Any, actions: Sequence[Any], action: Any) -> float:
        """The probability with which `predict` would give `action`.

        Args:
            context: coba's context: None, a number, a sequence or a dict.
            actions: Those on offer.
            action: One of them.

        Returns:
            A probability.

        Raises:
            ValueError: An argument is not valid.
        """
        ordered = self._offer(context, actions)
        if action not in ordered:
            raise ValueError(f"{action!r} is not one of the actions")
        if isinstance(self.learner, stochad.Recommender):
            items = _items(ordered)
            policy = self.learner.policy(_features(context), items)
            return float(policy[list(items).index(_item(action)[0])])
        policy = self.learner.policy(self._row(context, ordered))
        return float(sum(p for one, p in zip(ordered, policy, strict=True) if one == action))

    def learn(self, context: Any, action: Any, reward: float, probability: float | None) -> None:
        """Learn one round, from this learner's own action or from a log.

        Args:
            context: coba's context: None, a number, a sequence or a dict.
            action: The action that was tried.
            reward: What the action earned.
            probability: The chance that the action had, or None if the log lacks it.

        Raises:
            ValueError: An argument is not valid.
        """
        _refuse_batches(context, action)
        reward = finite_number("reward", reward)
        if self.learner is None and not self._may_recommend():
            self._early.append((context, action, reward, probability))
            return
        if self.learner is None:
            self._start_recommending()
        is_bandit = not isinstance(self.learner, stochad.Recommender)
        if is_bandit and action not in self._actions and self._may_recommend():
            self._start_recommending()
            is_bandit = False
        offered = self._offered(context, action) if is_bandit else self._latest_offer(action)
        if is_bandit and probability is None:
            message = "logged actions without a probability are taken as drawn uniformly"
            warnings.warn(message, stacklevel=1)
        if not self._range[0] <= reward <= self._range[1]:
            self._widen_range(reward)
        lesson = _Lesson(context, action, reward, probability, offered)
        self._teach(lesson)
        self._lessons.append(lesson)

    def _teach(self, lesson: _Lesson) -> None:
        context, action, reward, probability, offered = lesson
        low, high = self._range
        share = min(max((reward - low) / (high - low), 0), 1)
        chance = 1 / len(offered) if probability is None else probability
        if isinstance(self.learner, stochad.Recommender):
            items = _items(offered)
            self.learner.learn(_features(context), _item(action)[0], share, chance, items)
            return
        self.learner.learn(self._row(context, offered), offered.index(action), 1 - share, chance)

    def _widen_range(self, reward: float) -> None:
        """Leave as much room again, so that it happens seldom."""
        low, high = self._range
        if reward > high:
            high = reward + (reward - low)
        else:
            low = reward - (high - reward)
        self._range = number_range("the range of the rewards", (low, high))
        if isinstance(self.learner, stochad.Recommender):
            self._hand_over(stochad.Recommender(seed=self._options["seed"]))
        else:
            actions = len(self._actions)
            self._hand_over(stochad.BanditEStochAd(self._space, actions, **self._options))

    def _hand_over(self, learner: Any) -> None:
        self.learner = learner
        for lesson in self._lessons:
            self._teach(lesson)

    def _may_recommend(self) -> bool:
        """A recommender takes none of a bandit's options, and cannot go on from one by place."""
        by_place = any(offered != self._actions for _, offered in self._offers)
        return self._space == stochad.Auto() and len(self._options) == 1 and not by_place

    def _start_recommending(self) -> None:
        self._hand_over(stochad.Recommender(seed=self._options["seed"]))
        self._learn_early()

    def _learn_early(self) -> None:
        early = self._early
        self._early = []
        for logged in early:
            self.learn(*logged)

    def _offer(self, context: Any, actions: Sequence[Any]) -> list[Any]:
        """The very objects of `actions`, in the learner's order."""
        _refuse_batches(context, actions)
        if not actions:
            raise ValueError("this learner needs a list of discrete actions")
        offered = list(actions)
        if self.learner is None and not (len(offered) == 1 and self._may_recommend()):
            self.learner = stochad.BanditEStochAd(self._space, len(offered), **self._options)
            self._actions = offered
            self._learn_early()
        if isinstance(self.learner, stochad.Recommender):
            self._offers.appendleft((context, offered))
            return offered
        if len(offered) == len(self._actions) and all(one in offered for one in self._actions):
            offered = [offered[offered.index(action)] for action in self._actions]
        elif self._may_recommend():
            self._start_recommending()
            return offered
        elif len(offered) != len(self._actions):
            raise ValueError(
                f"this round has {len(offered)} actions, and the first had {len(self._actions)}; "
                "their number can change only under Auto with no options"
            )
        if self._offers or offered != self._actions:
            self._offers.appendleft((context, offered))
        return offered

    def _offered(self, context: Any, action: Any) -> list[Any]:
        for then, offered in self._offers:
            if action in offered and (then is context or then == context):
                return offered
        if action in self._actions:
            return self._actions
        raise ValueError(f"{action!r} was not offered to this learner; call predict or score first")

    def _latest_offer(self, action: Any) -> list[Any]:
        """A recommender can do without the offer, which a log does not give."""
        latest = self._offers[0][1] if self._offers else []
        return latest if _item(action)[0] in _items(latest) else [action]

    def _row(self, context: Any, ordered: list[Any]) -> Any:
        cells = _features(context)
        if isinstance(self._space, stochad.Auto):
            if ordered != self._actions:
                cells.update(_cells("actions", ordered))
        elif isinstance(context, primitives.Sparse) and self.learner.columns:
            cells = dict.fromkeys(self.learner.columns, 0.0) | cells  # coba leaves out zeros
        return cells or {"context": 0.0}


def _cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The numbers and words inside `value`, each with a name that says where it was."""
    if isinstance(value, primitives.Sparse):
        for key, entry in value.items():
            yield from _cells(f"{name}[{key!r}]", entry)
    elif isinstance(value, primitives.Dense) or getattr(value, "ndim", 0) > 0:
        for place, entry in enumerate(value):
            yield from _cells(f"{name}[{place}]", entry)
    elif value is not None or name != "context":
        yield name, value


def _features(context: Any) -> dict[str, Any]:
    return dict(_cells("context", context))


def _item(action: Any) -> tuple[Hashable, dict[str, Any]]:
    """An action's id and features. A word or a number is an id alone."""
    cells = dict(_cells("action", action))
    if list(cells) == ["action"]:
        return action, {}
    return repr(sorted(cells.items())), cells


def _items(actions: list[Any]) -> dict[Hashable, dict[str, Any]]:
    return dict(map(_item, actions))


def _refuse_batches(*values: Any) -> None:
    if any(map(primitives.is_batch, values)):
        raise TypeError("this learner takes one round at a time")  # coba then splits the batch
