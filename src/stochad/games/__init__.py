"""Zero-sum games with side information, played by two learners (Theorem 7).

Each round both players see a random input x. The row player then loses `losses(x)[a, b]`, and the
column player gains it.

Example:
    >>> from stochad import games
    >>> match = games.play([[0, 1, -1], [-1, 0, 1], [1, -1, 0]], rounds=5000, seed=0)
    >>> match.value, match.average[0].round(1).tolist()
    (0.0, [0.3, 0.3, 0.3])
"""

from stochad.games.equilibrium import Equilibrium, solve
from stochad.games.match import Match, play

__all__ = ["Equilibrium", "Match", "play", "solve"]
