"""Contextual bandits: the learner sees only the loss of the action that was tried."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from stochad._checks import RowError, as_number
from stochad._core.bandit import Bandit
from stochad._types import Floats, State
from stochad.checkpoint import restored_names, stored_names
from stochad.experts import Expert
from stochad.feedback import LossRange
from stochad.guarantees import Certificate
from stochad.labels import Labels
from stochad.learners.base import Learner
from stochad.learners.results import BanditRun, joined
from stochad.learners.settings import HistoryLimit, Seed, Settings, key_from
from stochad.mixing import Task
from stochad.spaces.base import DEFAULT_EXPERTS, PAPER_EXPERTS


class BanditEStochAd(Learner):
    """A contextual bandit: Exp4-IX (Neu, 2015) on each epoch's grid.

    Args:
        space: The policies to compete with. By default `Auto()`.
        actions: The actions, or their number.
        seed: Fixes every random choice.
        eta: A fixed learning rate, in place of sqrt(2 ln N / (n m)) for each epoch.
        max_experts: The most hypotheses to store. Past it, a grid uses a sample of the inputs.
        loss_range: The least and greatest loss. By default [0, 1].
        warm: Also mix in a lane that starts each epoch from its past loss estimates.
        experts: Your own policies, to join the mix. They give an action and are not trained.
        history: The most past rows that each lane keeps. None keeps them all.
        threads: Threads for building grids. Results do not change.
        known_inputs: The inputs to come, in any order. The first grid is built on them.
        unlabelled: Other draws from the same source. The first grid is built on them.

    Examples:
        >>> import stochad as sa
        >>> bandit = sa.BanditEStochAd(sa.Thresholds(), actions=["wait", "act"], seed=0)
        >>> action, probability = bandit.choose(0.7)
        >>> bandit.learn(0.7, action, 1.0, probability)
        >>> bandit.rounds
        1
    """

    _core: Bandit
    _feedback_assumption = (
        "each action was drawn with the probability given, after its round's losses were fixed "
        "(for logged rows the loss is the logging policy's)"
    )

    def __init__(
        self,
        space: Any = None,
        actions: Any = 2,
        *,
        seed: Seed = None,
        eta: float | None = None,
        max_experts: int = DEFAULT_EXPERTS,
        loss_range: tuple[float, float] | None = None,
        warm: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        self._actions = Labels.declared("actions", actions, "action")
        self._range = LossRange.declared(loss_range)
        settings = Settings(space, eta, max_experts, warm, history, threads)
        super().__init__(settings, Bandit(key_from(seed)), experts, known_inputs, unlabelled)

    @classmethod
    def paper(
        cls,
        space: Any,
        actions: Any = 2,
        *,
        seed: Seed = None,
        max_experts: int = PAPER_EXPERTS,
        loss_range: tuple[float, float] | None = None,
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> Self:
        """Algorithm 3, corrected: Exp4 (Auer and others, 2002) on the full grid.

        It raises `GridTooLarge` before it would build a grid of more than `max_experts`.
        """
        learner = cls(
            space,
            actions,
            seed=seed,
            max_experts=max_experts,
            loss_range=loss_range,
            history=None,
            threads=threads,
            known_inputs=known_inputs,
            unlabelled=unlabelled,
        )
        learner._as_printed()
        return learner

    @property
    def actions(self) -> tuple[Hashable, ...]:
        """The action of each entry of a policy."""
        return self._actions.shown()

    def policy(self, x: Any) -> Floats:
        """The distribution that the learner plays at `x`, one entry an action."""
        with self._guard:
            if not self._core.read(x):
                self._show(x)
            return np.minimum(self._core.policy(), 1)

    def choose(self, x: Any) -> tuple[Any, float]:
        """A fresh draw from the policy, and the probability with which it was drawn."""
        with self._guard:
            if not self._core.read(x):
                self._show(x)
            index, probability = self._core.draw()
            return self._actions.values[index], probability

    def learn(self, x: Any, action: Any, loss: float, probability: float) -> None:
        """Learn one round. It may come late, out of order, or from another policy's log."""
        with self._guard:
            row, index = self._core.rounds, self._actions.find(action)
            if index < 0:
                raise RowError(row, self._actions.refusal(action))
            cost = self._range.check_one(loss, row)
            chance = probability if type(probability) is float else as_number(probability)
            if chance is None or not 0 < chance <= 1:
                raise RowError(row, f"the probability is {probability!r}; it must be in (0, 1]")
            if not self._core.read(x):
                self._show(x, learning=True)
            self._core.learn_tried(index, cost, chance)

    def run(self, X: Any, losses: Any) -> BanditRun:
        """Play each row in turn. Of `losses`, one column an action, it sees only what it chose."""
        with self._guard:
            batch = self._fixed_columns().read(X)
            rows = len(batch.table)
            table = self._range.check_table(losses, rows, len(self._actions))
            no_labels = np.full(rows, -1, dtype=np.intp)
            records = self._play(batch, self._range.scaled(table), no_labels, 0, rows)
            record = joined(records, len(self._actions))
            chosen = np.arange(rows), record.choices
            return BanditRun(
                self._actions.take(record.choices),
                np.minimum(record.policies, 1, out=record.policies),
                record.policies[chosen],
                table[chosen],
                self._range.unscaled(record.expected_losses),
            )

    def _outputs(self) -> int:
        return len(self._actions)

    def _output_names(self) -> Sequence[Hashable]:
        return self._actions.values

    def _task(self, width: int) -> Task:
        return Task("bandit", width, self._outputs())

    def _advice(self, expert: Expert) -> tuple[Floats, Floats]:
        chances = expert.advice(self._cells, self._columns, self._actions, None)[1]
        return chances, chances

    def _in_units(self, loss: float, rounds: int) -> float:
        return self._range.unscaled(loss, rounds)

    def _rate(self) -> str:
        rate = "O(sqrt(n m d log n)) for m actions"
        if self._settings.paper:
            return f"{rate}, in expectation, if the losses do not react to its play"
        return f"{rate}, with high probability, if each loss is learned before the next choice"

    def certificate(self, alpha: float = 0.05) -> Certificate:
        """A bound on the realised regret so far. The paper's form has none, and raises."""
        if self._settings.paper:
            raise ValueError(
                "plain Exp4 has no bound that holds with high probability, so it has no "
                "certificate; the default BanditEStochAd has one"
            )
        return super().certificate(alpha)

    def _supplied(self) -> dict[str, Any]:
        return super()._supplied() | {"actions": self._actions.values}

    def _state(self) -> State:
        with self._guard:
            return self._shared_state() | {
                "actions": stored_names(self._actions.values),
                "loss_range": [self._range.low, self._range.high],
            }

    @classmethod
    def _from_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        learner = cls.__new__(cls)
        actions = restored_names(state["actions"], supplied, "actions")
        learner._actions = Labels.declared("actions", actions, "action")
        learner._range = LossRange.declared(state["loss_range"])
        learner._restore_shared(state, supplied, Bandit(state["key"]))
        return learner
