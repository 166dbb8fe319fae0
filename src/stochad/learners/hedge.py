"""Exponential weights over a bare table of experts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stochad._base.arrays import in_place, not_finite, wrong_width
from stochad._base.checks import RowError, finite_number, positive_number, whole_number
from stochad._base.limits import MAX_TABLE_EXPERTS, MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.types import Floats, State
from stochad._core.hedge.hedge import LARGEST_LOSS, HedgeKernel
from stochad.checkpoint import Saveable
from stochad.learners.replicates import Replicates


@dataclass(frozen=True, eq=False)
class HedgeRun:
    """What `Hedge.run` gives.

    Attributes:
        expected_losses: For each round, the mean loss under the weights held before it. With
            replicates, its shape is (replicates, rounds).
    """

    expected_losses: Floats


class Hedge(Saveable, saved_as="Hedge"):
    """Exponential weights over experts that are only columns in a table of losses.

    Losses may be any numbers up to 1e100 in size. A call that fails, or that Ctrl-C stops,
    changes nothing.

    Args:
        experts: How many experts there are.
        eta: The learning rate. None is AdaHedge (de Rooij et al., 2014), which sets its own.
        prior: Starting weights, in any scale. An expert with 0 never gains any weight.
        share: After each round this part of the weight goes back to the prior, so that the
            learner can follow a changing leader (Herbster and Warmuth, 1998).
        replicates: Play this many independent copies at once. Weights and losses then have a
            leading axis of this length.

    Raises:
        ValueError: An argument is not valid.

    Examples:
        >>> hedge = Hedge(3, eta=0.5)
        >>> hedge.run([[0, 1, 1], [1, 0, 1], [0, 1, 0]]).expected_losses.round(3)
        array([0.667, 0.726, 0.384])
        >>> hedge.weights.round(3)
        array([0.452, 0.274, 0.274])
    """

    def __init__(
        self,
        experts: int,
        eta: float | None = None,
        *,
        prior: ArrayLike | None = None,
        share: float = 0.0,
        replicates: int | None = None,
    ) -> None:
        self._experts = whole_number("experts", experts, 1, MAX_TABLE_EXPERTS)
        self._eta = None if eta is None else positive_number("eta", eta)
        self._prior = None if prior is None else _checked_prior(prior, self._experts)
        self._share = finite_number("share", share)
        if not 0 <= self._share <= 1:
            raise ValueError(f"share must lie between 0 and 1, not {share!r}")
        shares = None if self._prior is None else self._prior / self._prior.sum()
        self._kernel = HedgeKernel(self._experts, self._eta or 0.0, shares, self._share)
        self._lock = self._kernel.lock
        # The kernel keeps no total for an expert without weight, nor any under `share`.
        has_totals = not self._share and (shares is None or shares.all())
        self._losses = None if has_totals else np.zeros(self._experts)
        self._replicates: Replicates | None = None
        if replicates is not None:
            count = whole_number("replicates", replicates, 1, MAX_TABLE_EXPERTS // self._experts)
            self._replicates = Replicates(count, self._eta, self._kernel.weights(), self._share)
        self._is_plain = has_totals and replicates is None

    def __repr__(self) -> str:
        prior = "" if self._prior is None else ", prior=..."
        many = "" if self._replicates is None else f", replicates={self._replicates.count}"
        return f"Hedge({self._experts}, eta={self._eta}{prior}, share={self._share}{many})"

    @property
    def weights(self) -> Floats:
        """The distribution over experts for the next round, as a new array."""
        with self._lock:
            return (self._replicates or self._kernel).weights()

    @property
    def losses(self) -> Floats:
        """Each expert's total loss, as a new array. It is NaN where an old file did not hold it."""
        with self._lock:
            if self._replicates:
                return self._replicates.losses()
            return self._kernel.values() if self._losses is None else self._losses.copy()

    @property
    def eta(self) -> Any:
        """The next round's learning rate. AdaHedge starts at infinity, and has one a replicate."""
        return self._eta or (self._replicates or self._kernel).eta

    @property
    def rounds(self) -> int:
        """How many rounds it has played."""
        return (self._replicates or self._kernel).rounds

    def update(self, losses: ArrayLike) -> Any:
        """Play one round.

        Args:
            losses: With shape (experts,), or (replicates, experts).

        Returns:
            The mean loss under the weights: a float, or an array of shape (replicates,).

        Raises:
            ValueError: The shape is wrong, or a loss is not finite or is too large.
        """
        expected = self._kernel.update(losses) if self._is_plain else None
        if expected is not None:
            return expected
        if self._replicates:
            with self._lock:
                return self._replicates.update(losses)
        row = in_place("losses", losses, "expert")
        if row.ndim != 1:
            raise ValueError(f"losses must hold one number for each expert, not shape {row.shape}")
        try:
            return self._play(row[None]).item()
        except RowError as error:
            raise ValueError(error.cause) from None

    def run(self, losses: ArrayLike) -> HedgeRun:
        """Play many rounds.

        Args:
            losses: With shape (rounds, experts), or (replicates, rounds, experts). It is read in
                place.

        Returns:
            Each round's expected loss.

        Raises:
            ValueError: The shape is wrong, or a loss is not finite or is too large.
        """
        if self._replicates:
            with self._lock:
                return HedgeRun(self._replicates.run(losses))
        table = in_place("losses", losses, "expert")
        if table.shape == (0,):
            table = table.reshape(0, self._experts)
        if table.ndim != 2:
            raise ValueError(f"losses must have shape (rounds, experts), not {table.shape}")
        return HedgeRun(self._play(table))

    def _play(self, table: NDArray[Any]) -> Floats:
        if table.shape[1] != self._experts:
            raise RowError(0, wrong_width("losses", table.shape[1], self._experts, "expert"))
        expected = np.empty(len(table))
        with self._lock:
            added = None
            if self._losses is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    added = self._losses + table.sum(axis=0, dtype=np.float64)
            row = self._kernel.play(table, expected)
            if row < 0:
                self._losses = added
        if row >= 0:
            losses = table[row].astype(np.float64)
            expert = int(np.argmin(np.abs(losses) <= LARGEST_LOSS))
            loss = losses[expert]
            fault = f"{loss:g}, past {LARGEST_LOSS:g}" if np.isfinite(loss) else not_finite(loss)
            raise RowError(row, f"the loss of expert {expert} is {fault}")
        return expected

    def _saved_state(self) -> State:
        with self._lock:
            return {
                "experts": self._experts,
                "eta": self._eta,
                "prior": self._prior,
                "share": self._share,
                "rounds": self._kernel.rounds,
                "gap": self._kernel.gap,
                "weights" if self._share else "totals": self._kernel.values(),
                "losses": self._losses,
                "replicates": self._replicates and self._replicates.state(),
            }

    @classmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        name = "weights" if state["share"] else "totals"
        values = saved_array(state, name, state["experts"], finite=False)
        many = state["replicates"]
        settings = {"prior": state["prior"], "share": state["share"]}
        hedge = cls(len(values), state["eta"], replicates=many and len(many["gaps"]), **settings)
        if hedge._replicates:
            hedge._replicates.restore(state["replicates"])
        if hedge._losses is not None:
            hedge._losses = saved_array(state, "losses", len(values), finite=False)
        fresh = hedge._kernel.values()
        if hedge._share:
            sound = (values >= 0).all() and abs(values.sum() - 1) < 1e-6
            sound = sound and not values[fresh == 0].any()
        else:
            sound = np.where(fresh == 0, np.abs(values) < 1e200, values == np.inf).all()
        gap = finite_number("the saved gap", state["gap"])
        if not sound or gap < 0:
            raise ValueError(f"the saved {name} are not ones that Hedge can have")
        hedge._kernel.restore(values, gap, whole_number("rounds", state["rounds"], 0, MOST_ROUNDS))
        return hedge


def _checked_prior(prior: ArrayLike, experts: int) -> Floats:
    """`prior` scaled to a largest entry of 1, so that its sum cannot overflow."""
    weights = in_place("prior", prior, "entry").astype(np.float64)
    if weights.shape != (experts,):
        raise ValueError(f"prior must hold {experts:,} weights, not shape {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("prior must hold finite weights, none below 0 and at least one above")
    return weights / weights.max()
