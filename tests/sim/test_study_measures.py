import io
from multiprocessing.pool import ThreadPool

import joblib
import numpy as np
import pytest
from scipy.stats import ttest_rel

import stochad as sa
from stochad import sim

SPACE = sa.Thresholds()
LEARNERS = {
    "plain": lambda seed: sa.EStochAd(SPACE, seed=seed),
    "warm": lambda seed: sa.EStochAd(SPACE, seed=seed, warm=True),
}


def above(X):
    return X[:, 0] > 0.3


def band(X):
    return abs(X[:, 0] - 0.5) < 0.25


def study(adversary, learners=LEARNERS, inputs=None, **settings):
    settings = {"space": SPACE, "rounds": 300, "replicates": 4, "checkpoints": 3} | settings
    return sim.simulate(learners, inputs or sim.Uniform(), adversary, **settings)


def total_loss(game):
    return game.realised().sum()


def test_without_noise_regret_to_the_concept_in_force_is_the_whole_loss():
    labels = sim.SwitchingConcepts([above, band], period=70)
    result = study(labels, comparator="concept", metrics={"loss": total_loss})
    assert result.table["regret"].tolist() == result.table["loss"].tolist()
    assert result.summary("loss")["mean"] == pytest.approx(result.summary("regret")["mean"])
    assert str(result).startswith("Expected regret to the concept in force after 300 rounds\n")


@pytest.mark.parametrize("concept", [above, band])
def test_regret_to_a_rule_is_called_a_lower_bound_only_if_the_rule_is_in_the_space(concept):
    for comparator in (concept, "concept"):
        result = study(sim.NoisyConcept(concept), comparator=comparator)
        assert ("a lower bound" in str(result)) == result.in_space == (concept is above)


@pytest.mark.parametrize("is_built_in", [True, False])
def test_auto_is_studied_on_categories(is_built_in):
    def concept(X):
        return np.isin(X[:, 1], ["c0", "c3"])

    def own(t, x, policy, rng):
        return sim.NoisyConcept(concept)(t, x, policy, rng)

    own.concept = concept
    learners = {"Auto": lambda seed: sa.EStochAd(seed=seed)}
    game = sim.NoisyConcept(concept) if is_built_in else own, learners, sim.Categories(2, 5)
    result = study(*game, space=None, comparator="concept", rounds=1000, replicates=2)
    assert 0 < result.summary()["mean"][-1] < 40
    with pytest.raises(ValueError, match="with categories, compare with a rule"):
        study(*game, space=sa.Stumps())


def test_a_difference_is_student_s_paired_interval():
    result = study(sim.NoisyConcept(above))
    last = result.table["expected_regret"][result.table["round"] == 300].reshape(2, 4)
    difference = result.difference("plain", "warm")
    ends = difference["low"][-1], difference["high"][-1]
    assert ends == pytest.approx(tuple(ttest_rel(*last).confidence_interval()))
    assert difference["replicates"].tolist() == [4, 4, 4]


def test_metrics_and_times_are_resumed(tmp_path):
    first = study(sim.FairCoins(), metrics={"l": total_loss}, resume=tmp_path)
    again = study(sim.FairCoins(), metrics={"l": total_loss}, resume=tmp_path)
    assert again.table["l"].tolist() == first.table["l"].tolist()
    assert again.seconds == first.seconds
    assert list(first.seconds) == ["plain", "warm"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"comparator": "concept"}, "needs an adversary that has one"),
        ({"space": None}, "give the space="),
        ({"metrics": {"regret": total_loss}}, "no column's already"),
        ({"metrics": [total_loss]}, "must be a dict"),
        ({"metrics": {"odd": lambda game: "x"}}, "the metric 'odd'"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(ValueError, match=words):
        study(sim.FairCoins(), **settings)


def test_a_backend_of_the_user_s_own_is_used():
    class Threads(joblib.parallel.MultiprocessingBackend):
        starts = 0

        def configure(self, n_jobs=1, parallel=None, **options):
            self.starts += 1
            self.parallel, self._pool = parallel, ThreadPool(2)
            return 2

    backend = Threads()
    with joblib.parallel_config(backend=backend, n_jobs=2):
        result = study(sim.FairCoins(), replicates=11)
    assert backend.starts
    assert str(result) == str(study(sim.FairCoins(), replicates=11))


def test_a_plot_leaves_the_layout_of_the_user_s_figure_alone():
    figures = pytest.importorskip("matplotlib.figure")
    nested, barred, result = figures.Figure(), figures.Figure(), study(sim.FairCoins())
    left, right = barred.subplots(1, 2)
    barred.colorbar(left.imshow(np.eye(2)))
    for figure, ax in ((nested, nested.subfigures(1, 2)[0].subplots()), (barred, right)):
        assert sim.plot_regret(result, ax=ax) is figure
        figure.savefig(io.BytesIO(), dpi=20)
        assert figure.get_layout_engine() is None
