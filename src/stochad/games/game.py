"""A game on finitely many inputs: its losses, best replies and duality gap."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.checks import RowError
from stochad._base.limits import MAX_CLASSES
from stochad._base.types import Floats, Indices
from stochad.games import replies
from stochad.spaces.auto import Auto
from stochad.spaces.base import Space
from stochad.spaces.custom import as_space
from stochad.spaces.stumps import Stumps

Pair: TypeAlias = tuple[Floats, Floats]
_MOST_ENTRIES = 2**27


@dataclass(frozen=True)
class Game:
    """Strategies are tables of probabilities, one row an input and one column an action."""

    rows: Floats  # distinct inputs
    chances: Floats  # of each input
    losses: Floats  # for each input, a matrix of the row player's losses
    low: float  # the least of them
    span: float
    spaces: tuple[Space, Space]
    informed: bool  # whether there is side information at all
    rival: Game | None = None  # holds the column player's losses, unless the game is zero-sum

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "matrices" in state:  # a pickled match from format 2 holds them scaled to [0, 1]
            state["losses"] = state["low"] + state["span"] * state.pop("matrices")
        self.__dict__.update(state)

    @classmethod
    def read(cls, losses: Any, inputs: Any, space: Any) -> tuple[Game, Indices]:
        """The game whose inputs are drawn uniformly from `inputs`, and each one's place in it."""
        if _is_pair(losses):
            (game, places), (rival, _) = (cls.read(one, inputs, space) for one in losses)
            if game.losses.shape != rival.losses.shape:
                raise ValueError("the two players' losses must have one shape, (rows, columns)")
            return replace(game, rival=rival), places
        if callable(losses) == (inputs is None):
            raise ValueError("give a matrix of losses alone, or a function of x with inputs=")
        table = np.zeros((1, 1)) if inputs is None else number_table("inputs", inputs)
        if len(table) == 0:
            raise ValueError("inputs has no rows")
        rows, firsts, places, counts = np.unique(
            table, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        if inputs is None:
            matrices = _matrix(losses, "the matrix of losses")[None]
        else:
            matrices = _matrices(losses, np.array(inputs), firsts)
        low = float(matrices.min())
        high = float(matrices.max())
        if high - low == np.inf:
            raise ValueError("the span of the losses overflows; scale them down")
        span = high - low or 1.0
        spaces = _spaces(space, rows.shape[1], matrices.shape[1:])
        game = cls(rows, counts / len(table), matrices, low, span, spaces, inputs is not None)
        return game, places.ravel()

    def costs(self, player: int, rival: Floats) -> Floats:
        """What each action at each input adds to a player's mean loss against `rival`."""
        if player == 0:
            return np.einsum("x,xab,xb->xa", self.chances, self.losses, rival)
        matrices = -self.losses if self.rival is None else self.rival.losses
        return np.einsum("x,xab,xa->xb", self.chances, matrices, rival)

    def scaled_losses(self, place: int) -> Pair:
        """Each player's losses at one input, within [0, 1]."""
        own = (self.losses[place] - self.low) / self.span
        return own, 1 - own if self.rival is None else self.rival.scaled_losses(place)[0]

    def paid(self, places: Indices, actions: Indices) -> Pair:
        """Each player's loss in each round."""
        own = self.losses[places, actions[:, 0], actions[:, 1]]
        return own, -own if self.rival is None else self.rival.paid(places, actions)[0]

    def on(self, kept: Indices, chances: Floats) -> Game:
        """The game on some of its inputs."""
        rival = self.rival and self.rival.on(kept, chances)
        rows = self.rows[kept]
        matrices = self.losses[kept]
        return replace(self, rows=rows, chances=chances, losses=matrices, rival=rival)

    def is_exact(self, rows: int) -> bool:
        """Whether best replies on this many inputs are sure to be the best."""
        width = self.rows.shape[1]
        pairs = zip(self.spaces, self.losses.shape[1:], strict=True)
        return all(replies.is_exact(space, rows, width, actions) for space, actions in pairs)

    def reply(self, player: int, rival: Floats) -> tuple[float, Indices]:
        """The least mean loss against `rival`, and the actions of the hypothesis that has it."""
        return replies.best_reply(self.spaces[player], self.rows, self.costs(player, rival))

    def gap(self, strategies: Pair) -> float:
        """What the two players would gain in all by replying best."""
        gain = 0.0
        for player, space in enumerate(self.spaces):
            costs = self.costs(player, strategies[1 - player])
            gain += (costs * strategies[player]).sum() - replies.least_loss(space, self.rows, costs)
        return max(0.0, float(gain))

    def gap_in_play(self, places: Indices, policies: Pair) -> float:
        """The same for a zero-sum game's average strategies, judged at each round's own input."""
        rounds = len(places)
        return self.on(places, np.full(rounds, 1 / rounds)).gap(policies)

    def shown(self, strategies: Pair) -> Pair:
        """A matrix game's strategies are plain vectors."""
        return strategies if self.informed else (strategies[0][0], strategies[1][0])


def _is_pair(losses: Any) -> bool:
    if not isinstance(losses, tuple | list | np.ndarray) or len(losses) != 2:
        return False
    first = losses[0]
    return callable(first) or (
        hasattr(first, "__len__") and len(first) > 0 and np.ndim(first[0]) == 1
    )


def _matrix(values: Any, name: str) -> Floats:
    try:
        matrix = number_table(name, values)
    except RowError as error:
        raise ValueError(f"{error.cause} (row {error.row})") from None
    if not 2 <= min(matrix.shape) <= max(matrix.shape) <= MAX_CLASSES:
        raise ValueError(f"{name} has shape {matrix.shape}; a player needs 2 to 1,000 actions")
    return matrix


def _matrices(losses: Any, inputs: Any, firsts: Indices) -> Floats:
    matrices = np.empty((0, 0, 0))
    for place, row in enumerate(firsts.tolist()):
        name = f"losses(inputs[{row}])"
        matrix = _matrix(losses(inputs[row]), name)
        if place == 0:
            if len(firsts) * matrix.size > _MOST_ENTRIES:
                raise ValueError(
                    f"the matrices of {len(firsts):,} distinct inputs would pass 1 GB; "
                    f"{_MOST_ENTRIES // matrix.size:,} would fit"
                )
            matrices = np.empty((len(firsts), *matrix.shape))
        if matrix.shape != matrices.shape[1:]:
            raise ValueError(f"{name} has shape {matrix.shape}, but others {matrices.shape[1:]}")
        matrices[place] = matrix
    return matrices


def _spaces(space: Any, width: int, actions: tuple[int, ...]) -> tuple[Space, Space]:
    pair = space if isinstance(space, tuple | list) else (space, space)
    if len(pair) != 2 or any(isinstance(given, Auto) for given in pair):
        raise ValueError(f"space must be a space with a grid, or a pair of them, not {space!r}")
    spaces = []
    for given, count in zip(pair, actions, strict=True):
        spaces.append(as_space(Stumps() if given is None else given).with_labels(range(count)))
        spaces[-1].check_shape(width, count)
    return spaces[0], spaces[1]
