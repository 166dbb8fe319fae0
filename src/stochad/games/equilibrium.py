"""The value of a game, by linear program."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stochad._base.interrupts import interruptibly
from stochad._base.types import Floats, Indices
from stochad.games.game import Game, Pair
from stochad.spaces.base import GridTooLarge

_WHOLE_GRID = 600
_MOST_REPLIES = 500
_TOLERANCE = 1e-9  # of the stakes
_FARTHEST = 1e8  # stakes from the value, past which a loss is only "too large"


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """What `solve` gives.

    Attributes:
        value: The row player's mean loss when both play their best.
        strategies: For each player, the chance of each action: one row for each of `inputs`, or a
            plain vector in a matrix game.
        inputs: The distinct inputs, sorted.
    """

    value: float
    strategies: Pair
    inputs: Floats


def solve(losses: Any, *, inputs: Any = None, space: Any = None) -> Equilibrium:
    """The value of a game and a pair of optimal mixed strategies.

    Args:
        losses: The row player's losses: a matrix, or a function from an input to one.
        inputs: With a function, the inputs, each as likely as any other. Repeat one to weight it.
        space: The rules from input to action that a player may mix, or a pair of spaces, one for
            each player. By default `Stumps()`.

    Returns:
        The value, and the strategies.

    Raises:
        GridTooLarge: The spaces have too many useful rules on these inputs, or a best reply on so
            many is out of reach.

    Example:
        >>> best = solve([[0.9, 0.2], [0.3, 0.6]])
        >>> best.value, best.strategies[0].round(3).tolist()
        (0.48, [0.3, 0.7])
    """
    game = Game.read(losses, inputs, space)[0]
    if not game.is_exact(len(game.rows)):
        raise GridTooLarge(f"a best reply on {len(game.rows):,} inputs is out of reach; use fewer")
    return equilibrium(game)


def equilibrium(game: Game) -> Equilibrium:
    """Solves the game among a few rules, and adds best replies until neither player has one."""
    if game.rival is not None:
        raise ValueError("only a zero-sum game has a value; here each player has their own losses")
    rules = [_first_rules(game, player) for player in (0, 1)]
    for _ in range(_MOST_REPLIES):
        first, second = (np.eye(game.losses.shape[1 + p])[rules[p]] for p in (0, 1))
        against = np.einsum("x,xab,jxb->jxa", game.chances, game.losses, second)
        matrix = np.tensordot(first, against, ([1, 2], [1, 2]))
        stakes = _stakes(matrix) or game.span * _TOLERANCE
        value, mix, rival_mix = _minimax(matrix, stakes)
        tolerance = _TOLERANCE * stakes + 1e-14 * abs(value)
        strategies = np.tensordot(mix, first, 1), np.tensordot(rival_mix, second, 1)
        settled = True
        for player, target in enumerate((value, -value)):
            loss, reply = game.reply(player, strategies[1 - player])
            if loss < target - tolerance and not (rules[player] == reply).all(axis=1).any():
                rules[player] = np.vstack([rules[player], reply])
                settled = False
        if settled:
            # The solver's last digits are noise, which would make a fair game's value 1e-17.
            value = round(value, 12 - int(np.log10(max(stakes, abs(value))))) + 0.0
            return Equilibrium(value, game.shown(strategies), game.rows)
    raise GridTooLarge(f"the value needs over {_MOST_REPLIES} rules a player; use fewer inputs")


def _first_rules(game: Game, player: int) -> Indices:
    space, (count, width) = game.spaces[player], game.rows.shape
    actions = game.losses.shape[1 + player]
    rival_actions = game.losses.shape[2 - player]
    if count == 1 or space.patterns(count, width, actions) <= _WHOLE_GRID:
        return space.build_grid(game.rows, actions).predict(game.rows)
    return game.reply(player, np.full((count, rival_actions), 1 / rival_actions))[1][None]


def _stakes(matrix: Floats) -> float:
    """The width of the range in which the value must lie. A forbidden action does not widen it."""
    return float(matrix.max(axis=1).min() - matrix.min(axis=0).max())


def _minimax(matrix: Floats, stakes: float) -> tuple[float, Floats, Floats]:
    """Minimise v subject to u'G <= v. The column player's strategy is the dual solution."""
    from scipy.optimize import linprog

    rows, columns = matrix.shape
    floor = float(matrix.min(axis=0).max())
    if _stakes(matrix) == 0:  # a saddle point
        row = matrix.max(axis=1).argmin()
        column = matrix.min(axis=0).argmax()
        return floor, 1.0 * (np.arange(rows) == row), 1.0 * (np.arange(columns) == column)
    # The solver's tolerances are absolute, so it works in units of the stakes.
    matrix = (matrix - floor).clip(-_FARTHEST * stakes, _FARTHEST * stakes) / stakes
    only_v = np.append(np.zeros(rows), 1)
    program = interruptibly(
        lambda: linprog(
            only_v,
            A_ub=np.column_stack([matrix.T, -np.ones(columns)]),
            b_ub=np.zeros(columns),
            A_eq=[1 - only_v],
            b_eq=[1],
            bounds=[(0, None)] * rows + [(None, None)],
        )
    )
    if not program.success:
        raise ValueError(f"the linear program failed: {program.message}")
    mix = np.maximum(program.x[:-1], 0)
    rival_mix = np.maximum(-program.ineqlin.marginals, 0)
    return floor + stakes * float(program.fun), mix / mix.sum(), rival_mix / rival_mix.sum()
