"""Two learners playing each other."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, Indices
from stochad.games.equilibrium import equilibrium
from stochad.games.game import Game, Pair
from stochad.learners.bandit import BanditEStochAd
from stochad.learners.classifier import EStochAd

_MOST_ROUNDS = 10**8
_CHECKPOINTS = 50
_PROBES_A_ROUND = 4


@dataclass(frozen=True, eq=False, repr=False)
class Match:
    """What `play` gives. Each pair has the row player first.

    A strategy gives the chance of each action, with one row for each of `probes`. In a matrix game
    it is a plain vector.

    Attributes:
        average: The time-averaged strategies, which approach equilibrium in a zero-sum game.
        last: The strategies after the last round, which need not.
        rounds: About 50 round numbers, evenly spaced on a log scale, ending with the last.
        gaps: At each, the duality gap of the average strategies: what the players would gain in all
            by replying best. It is 0 only at an equilibrium. In a zero-sum game with more distinct
            inputs than `probes`, it is measured on the inputs of the rounds so far.
        probes: The inputs at which strategies and the value are measured.
        inputs: Each round's input.
        policies: Each round's distribution over actions, at that input.
        actions: Each round's two actions, as a (rounds, 2) array.
        losses: The row player's loss in each round.
        players: The two learners, which have seen losses scaled to [0, 1].
        rival_losses: The column player's loss in each round.
        exact: Whether the best replies were sure to be the best. If not, they are the best that a
            quick search found: `gaps` are then lower bounds, and `value` is an estimate.
    """

    average: Pair
    last: Pair
    rounds: Indices
    gaps: Floats
    probes: Floats
    inputs: Floats
    policies: Pair
    actions: Indices
    losses: Floats
    players: tuple[Any, Any]
    _probed: Game
    rival_losses: Floats | None = None
    exact: bool = True

    @cached_property
    def value(self) -> float:
        """The value of a zero-sum game on `probes`. The mean loss tends to it."""
        return equilibrium(self._probed).value

    def __repr__(self) -> str:
        least = "" if self.exact else "at least "
        return (
            f"<match of {len(self.losses):,} rounds: mean loss {self.losses.mean():.4g}, "
            f"duality gap {least}{self.gaps[-1]:.3g}>"
        )


def play(
    losses: Any,
    rounds: int,
    *,
    inputs: Any = None,
    space: Any = None,
    feedback: Literal["full", "bandit"] = "full",
    paper: bool = False,
    players: tuple[Any, Any] = (None, None),
    probes: int = 128,
    seed: Seed = None,
) -> Match:
    """Let two learners play a repeated game.

    Args:
        losses: The row player's losses, in any range: a matrix, or a function from an input to one.
            The game is then zero-sum. A pair of these gives each player losses of their own, both
            with a row for each of the row player's actions.
        rounds: How many rounds to play.
        inputs: With a function, the side information: `inputs(rounds, rng)` gives i.i.d. rows, or
            it is a table from which rows are drawn uniformly.
        space: The rules from input to action that a player learns, or a pair of spaces, one for
            each player. By default `Stumps()`.
        feedback: With "full", a player sees what each of its actions would have lost against the
            rival's. With "bandit" it sees only its own loss.
        paper: Whether to use the `.paper` learners.
        players: Your own, or None for one that is to be made. A player has `policy(x)` and
            `learn(x, losses=)`, or a bandit's `policy`, `choose` and `learn`. Its actions are
            numbered from 0, and its losses are scaled to [0, 1].
        probes: If the run has more distinct inputs than this, record the strategies at this many.
        seed: Fixes the inputs, and a separate seed for each player.

    Returns:
        The strategies, and the record of every round.

    Raises:
        ValueError: An argument is not valid.

    Example:
        >>> bits = [[[0, 0.4], [0.6, 1]], [[0.8, 0.6], [0.2, 0]]]
        >>> match = play(lambda x: bits[x], 2000, inputs=[0, 1], seed=0)
        >>> match.last[0].round().tolist()  # the row player has learned to play a = x
        [[1.0, 0.0], [0.0, 1.0]]
    """
    rounds = whole_number("rounds", rounds, 1, _MOST_ROUNDS)
    if feedback not in ("full", "bandit"):
        raise ValueError(f"feedback must be 'full' or 'bandit', not {feedback!r}")
    source, *seeds = np.random.SeedSequence(key_from(seed)).spawn(3)
    rng = np.random.default_rng(source)
    game, places = Game.read(losses, inputs(rounds, rng) if callable(inputs) else inputs, space)
    if callable(inputs) and len(places) != rounds:
        raise ValueError(f"inputs({rounds}, rng) gave {len(places):,} rows")
    probed = _probed(game, places, whole_number("probes", probes, 1), rng)
    if not callable(inputs):
        places = rng.choice(places, rounds)

    kind: Any = EStochAd if feedback == "full" else BanditEStochAd
    counts = game.losses.shape[1:]
    if not isinstance(players, tuple | list) or len(players) != 2:
        raise ValueError("players must be a pair, with None for one that is to be made")
    first, second = (
        (kind.paper if paper else kind)(*arguments, seed=own) if given is None else given
        for given, *arguments, own in zip(players, game.spaces, counts, seeds, strict=True)
    )
    for player, count in zip((first, second), counts, strict=True):
        _check_player(player, game.rows[0], count)
    points = probed.rows.tolist()

    def strategies() -> Pair:
        return np.array([first.policy(x) for x in points]), np.array(
            [second.policy(x) for x in points]
        )

    # On a fixed sample of inputs, the gap could not fall below the sample's own error.
    is_judged_in_play = game.rival is None and len(probed.rows) < len(game.rows)
    checkpoints = np.unique(np.geomspace(1, rounds, _CHECKPOINTS).round().astype(np.int64))
    stride = -(-len(points) // _PROBES_A_ROUND)
    policies = np.empty((rounds, counts[0])), np.empty((rounds, counts[1]))
    actions = np.empty((rounds, 2), np.intp)
    gaps = []
    totals = [np.zeros((len(points), count)) for count in counts]
    for start, stop in zip([0, *checkpoints], checkpoints, strict=False):
        for t in range(start, stop):
            if t % stride == 0:
                for total, strategy in zip(totals, strategies(), strict=True):
                    total += strategy
            x = game.rows[places[t]]
            policies[0][t] = first.policy(x)
            policies[1][t] = second.policy(x)
            a, chance = _draw(first, x, policies[0][t], rng)
            b, rival_chance = _draw(second, x, policies[1][t], rng)
            actions[t], (own, rival) = (a, b), game.scaled_losses(places[t])
            _teach(first, x, own[:, b], a, chance)
            _teach(second, x, rival[a], b, rival_chance)
        average = totals[0] / -(-stop // stride), totals[1] / -(-stop // stride)
        if is_judged_in_play:
            gaps.append(game.gap_in_play(places[:stop], (policies[0][:stop], policies[1][:stop])))
        else:
            gaps.append(probed.gap(average))
    paid, rival_paid = game.paid(places, actions)
    return Match(
        game.shown(average),
        game.shown(strategies()),
        checkpoints,
        np.array(gaps),
        probed.rows,
        game.rows[places],
        policies,
        actions,
        paid,
        (first, second),
        probed,
        rival_paid,
        game.is_exact(max(len(points), rounds if is_judged_in_play else 0)),
    )


def _draw(player: Any, x: Floats, policy: Floats, rng: np.random.Generator) -> tuple[int, float]:
    if hasattr(player, "choose"):
        return player.choose(x)
    action = player.predict(x) if hasattr(player, "predict") else rng.choice(len(policy), p=policy)
    return action, 1.0


def _teach(player: Any, x: Floats, losses: Floats, action: int, chance: float) -> None:
    if hasattr(player, "choose"):
        player.learn(x, action, losses.item(action), chance)
    else:
        player.learn(x, losses=losses)


def _check_player(player: Any, x: Floats, actions: int) -> None:
    if not (hasattr(player, "policy") and hasattr(player, "learn")):
        raise ValueError(f"{player!r} is not a player: it needs policy and learn")
    shape = np.shape(player.policy(x))
    if shape != (actions,):
        raise ValueError(f"{player!r} has a policy of shape {shape}, but {actions} actions")


def _probed(game: Game, places: Indices, most: int, rng: np.random.Generator) -> Game:
    """The game on at most `most` of its inputs."""
    width = game.rows.shape[1]
    if len(game.rows) > most:
        if width == 1:
            chosen = np.sort(places)[((np.arange(most) + 0.5) * len(places) / most).astype(np.intp)]
        else:
            chosen = rng.choice(places, most, replace=False)
        kept, counts = np.unique(chosen, return_counts=True)
        game = game.on(kept, counts / most)
    return game
