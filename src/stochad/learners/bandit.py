"""Contextual bandits: the learner sees only the loss of the action that was tried."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from stochad._base.checks import RowError
from stochad._base.limits import DEFAULT_EXPERTS, PAPER_EXPERTS
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, Indices
from stochad.lanes.epochs import Rate
from stochad.lanes.settings import HistoryLimit, Settings
from stochad.learners.base import Learner
from stochad.learners.delay import Delay, delay_of
from stochad.learners.lessons import Lessons
from stochad.learners.predictors.actions import ActionPredictor
from stochad.learners.results import BanditRun, joined


class BanditEStochAd(Learner[ActionPredictor], saved_as="BanditEStochAd"):
    """A contextual bandit: Exp4-IX (Neu, 2015) on each epoch's grid.

    Args:
        space: The policies to compete with. By default `Auto()`.
        actions: The actions, or their number.
        seed: Fixes every random choice.
        eta: A fixed learning rate, in place of sqrt(2 ln N / (n m)) for each epoch.
            A function `eta(size, rounds)` sets it from an epoch's grid and length.
        growth: Each epoch is about this many times as long as the last.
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

    _predictor_kind = ActionPredictor

    def __init__(
        self,
        space: Any = None,
        actions: Any = 2,
        *,
        seed: Seed = None,
        eta: Rate | None = None,
        growth: float = 2,
        max_experts: int = DEFAULT_EXPERTS,
        loss_range: tuple[float, float] | None = None,
        warm: bool = False,
        experts: Sequence[Any] = (),
        history: HistoryLimit = "auto",
        threads: int = 1,
        known_inputs: Any = None,
        unlabelled: Any = None,
    ) -> None:
        settings = Settings(space, eta, max_experts, warm, history, threads, growth)
        predictor = ActionPredictor(settings, key_from(seed), experts, actions, loss_range)
        predictor.take_in_advance(known_inputs, unlabelled)
        self._start(predictor, seed is not None)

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

        Args:
            space: The hypotheses to compete with.
            actions: The actions, or their number.
            seed: Fixes every random choice.
            max_experts: The most hypotheses in a grid.
            loss_range: The least and greatest loss.
            threads: Threads for building grids. Results do not change.
            known_inputs: A table of the inputs to come, in any order.
            unlabelled: A table of other draws from the same source.

        Returns:
            A new learner.

        Raises:
            ValueError: An argument is not valid.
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
        return self._predictor.actions

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the greatest loss."""
        return self._predictor.loss_range

    def policy(self, x: Any) -> Floats:
        """The distribution that the learner plays at `x`, one entry an action.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A probability for each of `actions`.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.policy(x)

    def scores(self, x: Any) -> Floats:
        """The loss that each action is expected to have at `x`.

        `Auto` and the default `Halfspaces` have a model of it. Any other space gives the action's
        mean loss in the rounds when its policy liked the action about as much as here.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            A number for each of `actions`, in the units of `loss_range`.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.scores(x)

    def choose(self, x: Any) -> tuple[Any, float]:
        """A fresh draw from the policy, and the probability with which it was drawn.

        Args:
            x: One row: a sequence, a dict, or a single cell.

        Returns:
            One of `actions`, and its probability.

        Raises:
            ValueError: The row is not valid.
        """
        return self._predictor.choose(x)

    def learn(self, x: Any, action: Any, loss: float, probability: float) -> None:
        """Learn one round. It may come late, out of order, or from another policy's log.

        Args:
            x: One row: a sequence, a dict, or a single cell.
            action: The action that was tried.
            loss: Its loss.
            probability: The chance that it had of being tried, above 0.

        Raises:
            ValueError: An argument is not valid. Nothing has then changed.
        """
        predictor = self._predictor
        with self._lock:
            index = predictor.labels.find(action)
            if index < 0:
                raise RowError(self.rounds, predictor.labels.refusal(action))
            cost, chance = predictor.range.check_tried(loss, probability, self._loop.rounds)
            predictor.load_row(x, learning=True)
            predictor.loop.learn_tried(index, predictor.range.scaled(cost), chance)

    def run(
        self, X: Any, losses: Any, *, delay: int | Delay = 0, progress: bool | None = None
    ) -> BanditRun:
        """Play each row in turn.

        Args:
            X: A table with one row a round.
            losses: With shape (rows, actions). The learner sees only those that it chose.
            delay: Row t is learned after row t + delay is played, and all are by the end.
            progress: Whether to draw a bar. None draws one for a long run that someone watches.

        Returns:
            What was chosen for each row, and its loss.

        Raises:
            ValueError: An argument is not valid. Nothing has then changed.
        """
        predictor = self._predictor
        late = delay_of(delay)
        with self._lock:
            batch = predictor.read_table(X, learning=True, schema=self._schema_after(late))
            rows = len(batch.table)
            actions = predictor.labels
            table = predictor.range.check_table(losses, rows, len(actions))
            lessons = Lessons(predictor.range.scaled(table), np.full(rows, -1, dtype=np.intp))
            with self._progress(progress, rows):
                if late is None:
                    record = joined(self._play(batch, lessons, 0, rows), len(actions))
                    expected = predictor.range.unscaled(record.expected_losses)
                    return self._result(record.choices, record.policies, table, expected)
                served = self._play_late(batch, lessons, actions, late, is_whole=late is not delay)
            expected = (served.policies * table).sum(axis=1)
            return self._result(served.choices, served.policies, table, expected)

    def _result(
        self, choices: Indices, policies: Floats, losses: Floats, expected: Floats
    ) -> BanditRun:
        chosen = np.arange(len(choices)), choices
        np.minimum(policies, 1, out=policies)
        actions = self._predictor.labels.take(choices)
        return BanditRun(actions, policies, policies[chosen], losses[chosen], expected)
