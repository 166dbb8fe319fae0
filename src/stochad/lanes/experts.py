"""Users' own models as lanes of a mix. The compiled round calls them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from stochad._base.checks import as_number, plain
from stochad._base.types import State
from stochad._core.base.lane import ModelLane
from stochad.data.given import GivenRow
from stochad.data.labels import Labels
from stochad.lanes.mixing import Member, Problem
from stochad.lanes.models import Expert, as_expert

# The index of an output that the model is sure of, its policy and its forecast, or None for sleep.
Advice: TypeAlias = int | tuple[Sequence[float], Sequence[float]] | None

# After this many answers in a row that name no class, the labels are taken not to match.
UNMATCHED_ANSWERS = 100


class Panel:
    """The user's models, and what the learner keeps current for them: the row and the labels."""

    labels: Labels

    def __init__(self, models: Any) -> None:
        if not isinstance(models, list | tuple):
            raise ValueError(f"experts must be a list of models, not {models!r}")
        self.experts = [as_expert(model, number) for number, model in enumerate(models)]
        self.row = GivenRow()

    def lanes(self, problem: Problem) -> list[Member]:
        kind = TargetExpertLane if problem.kind == "regress" else LabelExpertLane
        return [Member(expert.name, kind(problem, expert, self)) for expert in self.experts]


class ExpertLane(ModelLane):
    """All that was learned is in the model, which a checkpoint does not hold."""

    def __init__(self, problem: Problem, expert: Expert, panel: Panel) -> None:
        super().__init__(problem.width, problem.outputs)
        self.problem = problem
        self.expert = expert
        self.panel = panel
        self.learns = expert.learns

    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return [(1.0, "your model")]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        return


class LabelExpertLane(ExpertLane):
    """A classifier votes by expected cost. Under bandit feedback its probabilities are a policy."""

    _unmatched = 0

    def advise(self) -> Advice:
        labels = self.panel.labels
        answer = self.expert.predict(self.panel.row, labels)
        index = labels.find(answer)
        if index < 0:
            index = labels.find(_single(answer))
        if index < 0:
            if answer is None:
                return None
            stated = answer.items() if isinstance(answer, Mapping) else [(_single(answer), 1.0)]
            return self._weigh(list(stated))
        self._unmatched = 0
        return index

    def _weigh(self, stated: list[tuple[Any, Any]]) -> Advice:
        labels = self.panel.labels
        name = self.expert.name
        chances = [0.0] * self.outputs
        for label, chance in stated:
            number = chance if isinstance(chance, float) else as_number(chance)
            if number is None or not 0 <= number <= 1 + 1e-6:
                raise ValueError(f"{name} gave the probability {chance!r}")
            index = labels.find(label)
            if index >= 0:
                chances[index] += number
            elif not labels.growing:
                raise ValueError(f"{name} predicted an {labels.refusal(label)}")
        total = sum(chances)
        if not total:
            self._note_unmatched(stated)
            return None
        self._unmatched = 0
        chances = [chance / total for chance in chances]
        if self.problem.kind == "bandit":
            return chances, chances
        gains = chances
        if self.problem.costs is not None:
            gains = (-(chances @ self.problem.costs)).tolist()
        most = max(gains)
        share = 1 / gains.count(most)
        return [share * (gain == most) for gain in gains], chances

    def _note_unmatched(self, stated: list[tuple[Any, Any]]) -> None:
        # Where classes are discovered, a model may fairly name one that has not appeared yet.
        if stated and self.outputs > 1:
            self._unmatched += 1
        if self._unmatched == UNMATCHED_ANSWERS:
            refusal = self.panel.labels.refusal(stated[0][0])
            warnings.warn(f"{self.expert.name} keeps predicting an {refusal}", stacklevel=1)
            self._unmatched += 1

    def train(self, label: int, target: float) -> None:
        if label >= 0 and self.expert.learns:
            labels = self.panel.labels
            self.expert.learn(self.panel.row, labels.values[label], labels)


class TargetExpertLane(ExpertLane):
    def advise(self) -> Advice:
        answer = self.expert.predict(self.panel.row, None)
        if answer is None:
            return None
        if not isinstance(answer, float):
            answer = _single(answer)
        number = as_number(answer)
        if number is None or not math.isfinite(number):
            raise ValueError(f"{self.expert.name} predicted {answer!r}, not a finite number")
        return (number,), (number,)

    def train(self, label: int, target: float) -> None:
        if self.expert.learns:
            self.expert.learn(self.panel.row, target, None)


def _single(answer: Any) -> Any:
    return answer.item() if isinstance(answer, np.ndarray) and answer.size == 1 else plain(answer)
