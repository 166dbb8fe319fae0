"""How the duality gap falls and regret grows in three games of known value."""

import numpy as np
from harness import report

import stochad as sa
from stochad import games

PAGE = "benchmarks/games.md"
ROUNDS, SEEDS = 100_000, range(3)
HORIZONS = np.geomspace(1000, ROUNDS, 9).round().astype(int)
MIXED = np.array([[[1, 0], [0, 1]], [[0.9, 0.2], [0.3, 0.6]]])
PURE = np.array([[[0, 0.4], [0.6, 1]], [[0.8, 0.6], [0.2, 0]]])
GAMES = {
    "mixed": (lambda x: MIXED[int(x)], [0, 1], sa.Stumps(), 0.49),
    "pure": (lambda x: PURE[int(x)], [0, 1], sa.Stumps(), 0.3),
    "thresholds": (
        lambda x: [[x, 0], [0, 1 - x]],
        lambda n, rng: rng.random(n),
        sa.Thresholds(oriented=True),
        1 / 6,
    ),
}


def regrets(match, losses, space):
    """The two players' mixture regrets, added up, at each horizon."""
    matrices = np.array([losses(x) for x in match.inputs[:, 0]])
    rounds, (a, b) = np.arange(ROUNDS), match.actions.T
    tables, total = (matrices[rounds, :, b], -matrices[rounds, a]), np.zeros(len(HORIZONS))
    for policies, table in zip(match.policies, tables, strict=True):
        total += np.cumsum((policies * table).sum(axis=1))[HORIZONS - 1]
        for index, n in enumerate(HORIZONS):
            total[index] -= sa.best_in_hindsight(space, match.inputs[:n], losses=table[:n]).loss
    return total


def row(name, feedback, blind=False):
    losses, inputs, space, value = GAMES[name]
    played = (sa.Finite([lambda x: 0, lambda x: 1]), space) if blind else space
    matches = [
        games.play(losses, ROUNDS, inputs=inputs, space=played, feedback=feedback, seed=seed)
        for seed in (SEEDS[:1] if blind else SEEDS)
    ]
    regret = np.mean([regrets(match, losses, space) for match in matches], axis=0)
    return [
        name + ", row player blind to x" * blind,
        feedback,
        f"{value:.4f}",
        f"{np.mean([match.losses.mean() for match in matches]):.4f}",
        "" if blind else f"{max(match.gaps[-1] for match in matches):.4f}",
        f"{regret[-1]:,.0f}",
        *(f"{np.polyfit(np.log(HORIZONS[k:]), np.log(regret[k:]), 1)[0]:.2f}" for k in (0, 4)),
    ]


if __name__ == "__main__":
    rows = [row(name, feedback) for feedback in ("full", "bandit") for name in GAMES]
    header = ["game", "feedback", "value", "mean loss", "duality gap", "regret"]
    header += ["exponent from 1,000", "from 10,000"]
    report(PAGE, "games", header, [*rows, row("pure", "full", blind=True)])
