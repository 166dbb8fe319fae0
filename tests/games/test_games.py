import math

import numpy as np
import pytest

import stochad as sa
from stochad import games

ROCK_PAPER_SCISSORS = [[0, 1, -1], [-1, 0, 1], [1, -1, 0]]
MIXED = np.array([[[1, 0], [0, 1]], [[0.9, 0.2], [0.3, 0.6]]])
PURE = np.array([[[0, 0.4], [0.6, 1]], [[0.8, 0.6], [0.2, 0]]])
GAMES = [
    ({"losses": MIXED.__getitem__, "inputs": [0, 1]}, 0.49),
    ({"losses": PURE.__getitem__, "inputs": [0, 1]}, 0.3),
    (
        {
            "losses": lambda x: [[x, 0], [0, 1 - x]],
            "inputs": lambda n, rng: rng.random(n),
            "space": sa.Thresholds(oriented=True),
            "probes": 32,
        },
        1 / 6,
    ),
]


def test_values_and_strategies():
    mixed = games.solve(MIXED.__getitem__, inputs=[0, 1])
    assert mixed.value == 0.49
    assert np.array(mixed.strategies)[:, :, 0] == pytest.approx(np.array([[0.5, 0.3], [0.5, 0.4]]))
    assert games.solve(PURE.__getitem__, inputs=[0, 1]).value == 0.3
    assert games.solve(PURE.__getitem__, inputs=[0, 1, 1, 1]).value == 0.25
    blind = sa.Finite([lambda x: 0, lambda x: 1])
    assert games.solve(PURE.__getitem__, inputs=[0, 1], space=(blind, sa.Stumps())).value == 0.6
    x = (np.arange(60) + 0.5) / 60
    smooth = games.solve(GAMES[2][0]["losses"], inputs=x, space=sa.Thresholds(oriented=True))
    assert smooth.value == pytest.approx(1 / 6, abs=1e-3)
    assert smooth.strategies[0][:, 1] == pytest.approx(x, abs=0.02)
    assert games.solve(np.array(ROCK_PAPER_SCISSORS) * 1e6 + 5).value == 5
    flat = games.solve([[3, 3], [3, 3]])
    assert (flat.value, flat.strategies[1].sum()) == (3, 1)


def test_best_replies_reach_the_value_of_the_whole_grid(monkeypatch):
    rng = np.random.default_rng(0)
    X, tilts = rng.random((8, 2)), rng.normal(size=(2, 3, 2))
    game = {"losses": lambda x: np.sin(9 * tilts @ x), "inputs": X, "space": sa.Halfspaces()}
    whole = games.solve(**game).value
    monkeypatch.setattr(games.equilibrium, "_WHOLE_GRID", 0)
    assert games.solve(**game).value == pytest.approx(whole, abs=1e-8)


class Reference:
    """A learner on one bit. Its grid is every map from the bits seen, and 0 before any."""

    def __init__(self, bandit, paper):
        self.bandit, self.paper, self.seen, self.maps = bandit, paper, [], np.zeros((1, 2), int)
        self.totals, self.eta, self.gamma = np.zeros(1), 0, 0

    def policy(self, x):
        weights = np.exp(-self.eta * (self.totals - self.totals.min()))
        mass = np.bincount(self.maps[:, x], weights, 2) / weights.sum()
        return (1 - self.gamma) * mass + self.gamma / 2

    def learn(self, x, action, losses):
        if self.bandit:
            chance = self.policy(x)[action] + (0 if self.paper else self.eta / 2)
            losses = np.eye(2)[action] * losses[action] / chance
        self.totals = self.totals + losses[self.maps[:, x]]
        self.seen.append(x)
        length = len(self.seen) + 1
        if length.bit_count() == 1:
            self.maps = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])[: 2 * len(set(self.seen))]
            self.totals, spread = np.zeros(len(self.maps)), math.log(len(self.maps)) / length
            self.eta = math.sqrt(spread * (1 if self.bandit else 2 if self.paper else 8))
            self.gamma = min(0.5, math.sqrt(2 * spread)) if self.bandit and self.paper else 0


@pytest.mark.parametrize("feedback", ["full", "bandit"])
@pytest.mark.parametrize("paper", [False, True])
def test_every_round_matches_a_plain_reference(feedback, paper):
    match = games.play(
        lambda x: 10 * MIXED[x] - 3, 300, inputs=[0, 1], feedback=feedback, paper=paper, seed=1
    )
    players = [Reference(feedback == "bandit", paper) for _ in range(2)]
    totals, gaps = np.zeros((2, 2, 2)), []
    for t, (x, (a, b)) in enumerate(
        zip(match.inputs[:, 0].astype(int), match.actions, strict=True)
    ):
        now = np.array([[player.policy(bit) for bit in (0, 1)] for player in players])
        assert np.array(match.policies)[:, t] == pytest.approx(now[:, x])
        assert match.losses[t] == pytest.approx(10 * MIXED[x, a, b] - 3)
        players[0].learn(x, a, MIXED[x, :, b])
        players[1].learn(x, b, 1 - MIXED[x, a])
        totals += now
        u, w = totals / (t + 1)
        gaps.append(sum(max(u[x] @ MIXED[x]) - min(MIXED[x] @ w[x]) for x in (0, 1)) * 10 / 2)
    assert match.rounds[-1] == 300
    assert match.gaps == pytest.approx(np.array(gaps)[match.rounds - 1])
    assert np.array(match.average) == pytest.approx(totals / 300)
    last = [[player.policy(bit) for bit in (0, 1)] for player in players]
    assert np.array(match.last) == pytest.approx(np.array(last))


@pytest.mark.parametrize(("game", "value"), GAMES)
def test_the_gap_falls_under_three_hundredths(game, value):
    match = games.play(rounds=15_000, seed=0, **game)
    assert match.gaps[-1] < 0.03 < match.gaps[10]
    assert match.value == pytest.approx(value, abs=0.005)
    assert match.losses.mean() == pytest.approx(value, abs=0.02)


def test_the_players_draw_apart_and_a_seed_fixes_the_match():
    match, again, other = (games.play(ROCK_PAPER_SCISSORS, 600, seed=seed) for seed in (0, 0, 1))
    assert 0.2 < (match.actions[:, 0] == match.actions[:, 1]).mean() < 0.5
    assert (match.actions == again.actions).all()
    assert (match.actions != other.actions).any()
    assert match.average[0].shape == match.last[1].shape == (3,)


def test_wide_inputs_and_unequal_actions():
    match = games.play(
        lambda x: [[x[0], x[1], 0.5], [x[1], 0.2, x[0]]],
        60,
        inputs=lambda n, rng: rng.random((n, 2)),
        space=sa.Halfspaces(),
        probes=10,
        seed=0,
    )
    assert [strategy.shape for strategy in match.average] == [(10, 2), (10, 3)]
    assert 0 < match.value < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"losses": [[0, math.nan], [1, 0]]}, "NaN"),
        ({"losses": [[0, 1]]}, "2 to 1,000 actions"),
        ({"losses": [[0, 1], [1]]}, "width"),
        ({"losses": [[1e308, 0], [0, -1e308]]}, "overflows"),
        ({"losses": PURE.__getitem__}, "with inputs="),
        ({"inputs": [0, 1]}, "alone"),
        ({"losses": lambda x: np.eye(2 + x), "inputs": [0, 1]}, r"inputs\[1\]\) has shape"),
        ({"losses": PURE.__getitem__, "inputs": []}, "no rows"),
        ({"losses": PURE.__getitem__, "inputs": lambda n, rng: [0, 1]}, "gave 2 rows"),
        ({"feedback": "some"}, "'full' or 'bandit'"),
        ({"rounds": 0}, "at least 1"),
        ({"space": sa.Auto()}, "a space with a grid"),
    ],
)
def test_bad_games_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        games.play(**{"losses": PURE[0], "rounds": 10} | arguments)


def test_each_player_may_have_losses_of_their_own():
    years = np.array([[1, 3], [0, 2]])  # the prisoner's dilemma
    match = games.play((years, 10 * years.T), 2000, seed=0)
    assert min(match.last[0][1], match.last[1][1]) > 0.95
    assert match.rival_losses.tolist() == (10 * years.T)[tuple(match.actions.T)].tolist()
    assert match.gaps[-1] == pytest.approx(match.average[0][0] + 10 * match.average[1][0])
    with pytest.raises(ValueError, match="zero-sum"):
        _ = match.value


def test_a_user_s_own_player_is_played_against():
    class Stubborn:
        def policy(self, x):
            return [0.9, 0.1]

        def learn(self, x, losses):
            self.last = losses

    match = games.play([[0, 2], [2, 0]], 1000, players=(None, player := Stubborn()), seed=0)
    assert match.last[0][0] > 0.95
    assert player.last.tolist() == [[1, 0], [0, 1]][match.actions[-1, 0]]
    with pytest.raises(ValueError, match="3 actions"):
        games.play(np.eye(3), 5, players=(player, None))


def normal_inputs(width):
    return lambda n, rng: rng.normal(size=(n, width))


def test_the_gap_keeps_falling_with_continuous_inputs():
    def losses(x):
        ripple = 0.25 * np.sign(np.sin(1e4 * x[0]))  # no stump can follow it
        return [[0.75 + ripple, 0.25 + ripple], [0.25 - ripple, 0.75 - ripple]]

    match = games.play(losses, 16_000, inputs=normal_inputs(3), probes=16, seed=0)
    assert match.gaps[-1] < match.gaps[match.rounds.searchsorted(1000)] / 2


@pytest.mark.parametrize("width", [5, 40])
def test_halfspaces_play_at_any_width_and_say_that_their_replies_are_not_sure(width):
    def losses(x):
        return [[x[0] > 0, 0.5 * (x[0] > 0)], [x[0] < 0, 0.5 * (x[0] < 0)]]

    match = games.play(losses, 1500, inputs=normal_inputs(width), space=sa.Halfspaces(), seed=0)
    assert match.losses[-500:].mean() < 0.1
    assert "duality gap at least" in repr(match)


@pytest.mark.parametrize("huge", [1e9, 1e200])
def test_a_forbidden_action_leaves_the_value_as_it_is(huge):
    for losses in ([[0.9, 0.2], [0.3, 0.6], [huge, huge]], [[0.9, 0.2, -huge], [0.3, 0.6, -huge]]):
        best = games.solve(losses)
        assert best.value == pytest.approx(0.48, abs=1e-9)
        assert best.strategies[0][:2] == pytest.approx([0.3, 0.7])


def test_solve_gives_no_value_that_it_cannot_be_sure_of(rng):
    with pytest.raises(sa.GridTooLarge, match="out of reach"):
        games.solve(lambda x: PURE[0], inputs=rng.random((100, 9)), space=sa.Halfspaces())
