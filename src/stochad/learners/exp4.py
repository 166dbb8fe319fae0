"""Exp4 and Exp4-IX over a bare table of advice."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stochad._base import draws
from stochad._base.arrays import in_place
from stochad._base.checks import (
    RowError,
    finite_number,
    number_range,
    positive_number,
    whole_number,
)
from stochad._base.limits import MAX_TABLE_EXPERTS, MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, State
from stochad._core.base.lock import Lock
from stochad._core.hedge.exp4 import Exp4Kernel
from stochad.checkpoint import Saveable
from stochad.data.losses import LossRange
from stochad.learners.results import BanditRun

MAX_ACTIONS = 2**20


class Exp4(Saveable, draws.Drawing, saved_as="Exp4"):
    """Bandit learning from experts that are only columns in a table of advice.

    One round's advice is an action index for each expert, or an (experts, actions) array whose
    rows are distributions. With no advice, expert i always advises action i, which is Exp3. A call
    that fails, or that Ctrl-C stops, changes nothing.

    Args:
        experts: How many experts there are. None is one for each action.
        actions: How many actions there are.
        eta: The learning rate. None uses sqrt(ln(experts) / (actions * t)) in round t.
        ix: True is Exp4-IX (Neu, 2015), which adds `gamma` to the probability that divides a
            loss. False is plain Exp4 (Auer et al., 2002), which explores with chance `gamma`.
        gamma: By default eta / 2 with `ix`, and else min(1/2, actions * eta / sqrt(2)).
        loss_range: The least and the greatest loss. Losses are scaled from it to [0, 1].
        seed: Fixes the draws.

    Examples:
        >>> bandit = Exp4(experts=2, actions=2, seed=0)
        >>> run = bandit.run(advice=[[0, 1]] * 500, losses=[[0.9, 0.1]] * 500)
        >>> bandit.weights.round(2)
        array([0.01, 0.99])
    """

    def __init__(
        self,
        experts: int | None = None,
        actions: int = 2,
        eta: float | None = None,
        *,
        ix: bool = True,
        gamma: float | None = None,
        loss_range: tuple[float, float] = (0.0, 1.0),
        seed: Seed = None,
    ) -> None:
        self._actions = whole_number("actions", actions, 2, MAX_ACTIONS)
        experts = actions if experts is None else experts
        self._experts = whole_number("experts", experts, 1, MAX_TABLE_EXPERTS)
        self._eta = None if eta is None else positive_number("eta", eta)
        if not isinstance(ix, bool | np.bool_):
            raise ValueError(f"ix must be True or False, not {ix!r}")
        self._ix = bool(ix)
        self._gamma = None if gamma is None else finite_number("gamma", gamma)
        if self._gamma is not None and not 0 <= self._gamma <= 1:
            raise ValueError(f"gamma must lie between 0 and 1, not {gamma!r}")
        self._loss_range = number_range("loss_range", loss_range)
        self._lock = Lock()
        draws.note_seed(self, seed is not None)
        eta, gamma = (-1.0 if value is None else value for value in (self._eta, self._gamma))
        self._kernel = Exp4Kernel(
            self._experts, self._actions, eta, gamma, self._ix, self._loss_range, key_from(seed)
        )

    def _draw_from(self, key: int) -> None:
        self._kernel.key = key

    def __repr__(self) -> str:
        return f"Exp4({self._experts}, {self._actions}, eta={self._eta}, ix={self._ix})"

    @property
    def weights(self) -> Floats:
        """The distribution over experts for the next round, as a new array."""
        with self._lock:
            return self._kernel.weights()

    @property
    def rounds(self) -> int:
        """How many rounds it has played."""
        return self._kernel.rounds

    @property
    def actions(self) -> tuple[int, ...]:
        """The action of each entry of a policy."""
        return tuple(range(self._actions))

    def policy(self, advice: ArrayLike | None = None) -> Floats:
        """Give the distribution that `choose` draws from. It changes nothing.

        Args:
            advice: With shape (experts,) or (experts, actions), or None.

        Returns:
            A probability for each action.

        Raises:
            ValueError: The advice is not valid.
        """
        table = self._one_round(advice)
        with self._lock:
            return self._policy(table)

    def choose(self, advice: ArrayLike | None = None) -> tuple[int, float]:
        """Draw an action.

        Args:
            advice: With shape (experts,) or (experts, actions), or None.

        Returns:
            The action, and the probability that it had.

        Raises:
            ValueError: The advice is not valid.
        """
        table = self._one_round(advice)
        with self._lock:
            policy = self._policy(table)
            action = self._kernel.draw(policy)
        return action, policy.item(action)

    def learn(self, advice: ArrayLike | None, action: int, loss: float, probability: float) -> None:
        """Learn one round, which any policy may have played.

        Args:
            advice: With shape (experts,) or (experts, actions), or None.
            action: The one that was tried.
            loss: Its loss.
            probability: The chance that it had of being tried.

        Raises:
            ValueError: An argument is not valid.
        """
        table = self._one_round(advice)
        action = whole_number("action", action, 0, self._actions - 1)
        loss, probability = LossRange(*self._loss_range).check_tried(loss, probability, self.rounds)
        with self._lock:
            self._policy(table)
            self._kernel.learn(table, action, loss, probability)

    def run(self, advice: ArrayLike | None = None, losses: Any = None) -> BanditRun:
        """Play many rounds.

        Args:
            advice: With shape (rounds, experts) or (rounds, experts, actions), or None. It is not
                copied.
            losses: With shape (rounds, actions). The learner sees only the one that it chose.

        Returns:
            What was chosen in each round, and its loss.

        Raises:
            ValueError: An argument is not valid. The message names the row.
        """
        losses = in_place("losses", losses, "action")
        if advice is None:
            table = self._own_actions(len(losses) if losses.ndim else 0)
        else:
            table = self._shaped(in_place("advice", advice, "expert"))
        shape = (len(table), self._actions)
        if losses.shape != shape and (len(table) or losses.size):
            raise ValueError(f"losses must have shape {shape}, not {losses.shape}")
        losses = losses.reshape(shape)
        actions = np.empty(len(table), np.intp)
        policies = np.empty(shape)
        probabilities, paid, expected = np.empty((3, len(table)))
        with self._lock:
            row = self._kernel.play(
                table, losses[:, None], policies, actions, probabilities, paid, expected
            )
        if row >= 0:
            low, high = self._loss_range
            for action, loss in enumerate(losses[row].tolist()):
                if not low <= loss <= high:
                    fault = f"{loss!r}, outside loss_range={self._loss_range}"
                    raise RowError(row, f"the loss of action {action} is {fault}")
            raise RowError(row, self._fault(table[row]))
        return BanditRun(actions, policies, probabilities, paid, expected)

    def _one_round(self, advice: Any) -> NDArray[Any]:
        if advice is None:
            return self._own_actions(1)
        return self._shaped(in_place("advice", advice, "expert")[None])

    def _own_actions(self, rounds: int) -> NDArray[Any]:
        if self._experts != self._actions:
            raise ValueError("with no advice there must be one expert for each action")
        return np.broadcast_to(np.arange(self._actions), (rounds, self._actions))

    def _shaped(self, table: NDArray[Any]) -> NDArray[Any]:
        if table.shape == (0,):
            return table.reshape(0, self._experts)
        if table.shape[1:] not in ((self._experts,), (self._experts, self._actions)):
            raise ValueError(
                f"a round's advice must have shape ({self._experts},) or "
                f"({self._experts}, {self._actions}), not {table.shape[1:]}"
            )
        return table

    def _policy(self, table: NDArray[Any]) -> Floats:
        policy = np.empty(self._actions)
        if not self._kernel.policy(table, policy):
            raise ValueError(self._fault(table[0]))
        return policy

    def _fault(self, advice: NDArray[Any]) -> str:
        if advice.ndim == 1:
            expert = np.argmin(np.isin(advice, np.arange(self._actions)))
            wanted = f"an action from 0 to {self._actions - 1}"
        else:
            with np.errstate(all="ignore"):
                error = np.abs(advice.sum(axis=1, dtype=np.float64) - 1)
            expert = np.argmax(np.where((advice >= 0).all(axis=1), error, np.inf))
            wanted = "probabilities that sum to 1"
        return f"expert {expert} advises {advice[expert]}; expected {wanted}"

    def _saved_state(self) -> State:
        with self._lock:
            return {
                "actions": self._actions,
                "eta": self._eta,
                "ix": self._ix,
                "gamma": self._gamma,
                "loss_range": list(self._loss_range),
                "key": self._kernel.key,
                "is_seeded": draws.is_seeded(self),
                "rounds": self._kernel.rounds,
                "draws": self._kernel.draws,
                "totals": self._kernel.totals(),
            }

    @classmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        totals = saved_array(state, "totals", None)
        settings = {name: state[name] for name in ("actions", "eta", "ix", "gamma", "loss_range")}
        bandit = cls(len(totals), **settings)
        if totals.min() < 0 or totals.max() > 1e200:
            raise ValueError("the saved totals are not ones that Exp4 can have")
        bandit._draw_from(whole_number("key", state["key"], 0, 2**64 - 1))
        draws.note_seed(bandit, state["is_seeded"] is True)
        counts = (whole_number(name, state[name], 0, MOST_ROUNDS) for name in ("rounds", "draws"))
        bandit._kernel.restore(totals, *counts)
        return bandit
