"""Ways to look at results."""

import numpy as np
import pytest

import stochad as sa

MARKUP = "<script>$x$"


def test_a_run_is_a_table_of_what_was_said_and_what_came(rng):
    X = rng.random((300, 1))
    y = np.where(X[:, 0] > 0.5, "b", "a")
    run = sa.EStochAd(seed=0).run(X, y)
    assert list(run.table) == [
        *("round", "prediction", "loss", "expected_loss", "label", "p(a)", "p(b)")
    ]
    assert run.table["label"].tolist() == y.tolist()
    assert np.array_equal(run.table["p(b)"], run.probabilities[:, 1])
    run = sa.EStochAdRegressor(quantiles=(0.1, 0.9), seed=0).run(X, X[:, 0])
    assert np.array_equal(run.table["q(0.9)"], run.quantiles[:, 1])
    assert "q(0.9)" in run.summary()


def test_users_text_stays_text_in_every_view(rng):
    X = {MARKUP: rng.random(3000)}
    learner = sa.EStochAd(seed=0)
    run = learner.run(X, np.where(X[MARKUP] > 0.2, MARKUP, "no"))
    report = learner.report({MARKUP: 24 * X[MARKUP]})
    for shown in (run, report, learner.explain({MARKUP: 0.9})):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script" not in shown._repr_html_()
    assert "over 3,000 rounds" in learner.certificate()._repr_html_()


def test_the_figure_ends_at_the_mean_loss(rng):
    pytest.importorskip("matplotlib")
    run = sa.BanditEStochAd(sa.Auto(), 2, seed=0).run(rng.random((500, 1)), rng.random((500, 2)))
    line = run.plot().axes[0].lines[0]
    assert line.get_xydata()[-1].tolist() == pytest.approx([500, run.losses.mean()])


def test_a_bar_is_drawn_only_for_someone_who_watches(rng, capsys):
    X = rng.random(20_000)
    learner = sa.EStochAd(sa.Thresholds(), seed=0)
    learner.run(X, X > 0.5)
    assert capsys.readouterr().err == ""
    learner.run(X, X > 0.5, progress=True)
    assert "20000/20000" in capsys.readouterr().err
    with pytest.raises(ValueError, match="progress must be"):
        learner.run(X, X > 0.5, progress="yes")
    assert learner.rounds == 40_000
