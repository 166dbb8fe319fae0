import logging
import os
import signal
import threading

import joblib
import numpy as np
import pytest
from matplotlib.figure import Figure

import stochad as sa
from stochad import bounds, sim
from stochad._base.interrupts import interruptibly
from stochad.sim.study import study_of


def study(inputs=None, name="ours", rounds=50, replicates=4, **settings):
    learners = {name: lambda seed: sa.EStochAd(sa.Thresholds(), seed=seed, **settings)}
    inputs, space = inputs or sim.Uniform(), sa.Thresholds()
    return sim.simulate(
        learners, inputs, sim.AgainstPolicy(), space=space, rounds=rounds, replicates=replicates
    )


def test_a_replicate_that_kills_its_dask_worker_is_left_out(tmp_path):
    dask, distributed, firsts = pytest.importorskip("dask"), pytest.importorskip("distributed"), []
    study(lambda n, rng: firsts.append(rng.random()) or np.ones(n))

    def inputs(n, rng):
        if (X := rng.random(n))[0] == firsts[1]:
            os._exit(1)
        return X

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.Client(n_workers=1, threads_per_worker=1, local_directory=tmp_path, **options),
        joblib.parallel_config("dask"),
        pytest.warns(RuntimeWarning, match="1 game"),
    ):
        assert [failure.replicate for failure in study(inputs).failures] == [1]


def test_the_multiprocessing_backend_gives_the_same_results():
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        found = study()
    assert found.table["regret"].tolist() == study().table["regret"].tolist()


def test_a_study_says_when_thinning_cost_the_rate():
    with pytest.warns(RuntimeWarning, match="thinned the grids of 'ours'"):
        study(rounds=500, history=4)


def test_ctrl_c_reaches_a_caller_whose_work_is_deaf():
    finish = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        interruptibly(lambda: (signal.raise_signal(signal.SIGINT), finish.wait(60)))
    finish.set()


def test_the_interval_of_an_exponent_covers_it():
    rng, rounds, covered = np.random.default_rng(0), np.array([10, 100, 1000]), 0
    for _ in range(200):
        regrets = np.sqrt(rounds) * (1 + 0.2 * rng.normal(size=(10, 1, 1, 3))) * np.ones((2, 1))
        low, high = study_of(["a"], rounds, regrets.repeat(2, axis=2)).exponent_interval("a")
        covered += low <= 0.5 <= high < low + 0.2
    assert 180 <= covered < 200


def test_studies_share_axes_and_the_legend_covers_nothing():
    ax, long = Figure().subplots(), study(name="long", rounds=5000)
    for one in (study(name="short"), long):
        sim.plot_regret(one, ax=ax).draw_without_rendering()
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert [name.split()[0] for name in names] == ["short", "slope", "long"]
    assert "\u00b1" in names[0]
    assert ax.get_ylim()[1] >= long.summary()["mean"].max()
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_the_rest_of_the_paper_s_table():
    assert bounds.lemma_6(100, 2) == pytest.approx(
        2 * (400 * 5.60517) ** 0.5 + 2 * (200 * 8.29405) ** 0.5
    )
    assert bounds.perceptron(9, 2, 2) == 9 + 16 + 12
    assert bounds.agnostic_online(100, 4) == pytest.approx(4 + 20 * 4.60517**0.5)
    assert bounds.hallucination(16, 4) == pytest.approx(16 * 2.772589**0.5)
    assert bounds.bbq(100, 3, 0.5, 10) == pytest.approx(5 + 16 + 12 * 4.60517)
