"""Two learners find an equilibrium, first with no side information and then with some."""

import stochad as sa
from stochad import games

rock_paper_scissors = [[0, 1, -1], [-1, 0, 1], [1, -1, 0]]
match = games.play(rock_paper_scissors, rounds=5000, seed=0)
print(f"Rock-paper-scissors has value {match.value}.")
print("average strategy:", match.average[0].round(2), " last:", match.last[0].round(2))

# Both players see x. Hiding costs x if both pick place 0, and 1 - x if both pick place 1.
match = games.play(
    lambda x: [[x, 0], [0, 1 - x]],
    rounds=5000,
    inputs=lambda n, rng: rng.random(n),
    space=sa.Thresholds(oriented=True),
    seed=0,
)
print(f"\nHide and seek has value {match.value:.3f}; the mean loss was {match.losses.mean():.3f}.")
for rounds, gap in zip(match.rounds[::-8][::-1], match.gaps[::-8][::-1], strict=True):
    print(f"after {rounds:>5,} rounds the duality gap is {gap:.3f}")
