"""Quantiles and reasons on the command line."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import stochad as sa


@pytest.fixture
def sales(command, rng):
    X = rng.random((800, 2)).round(3)
    y = (10 * X[:, 1] + rng.normal(size=800)).round(3)
    lines = ["noise,=price,label", *(f"{a},{b},{c}" for (a, b), c in zip(X, y, strict=True))]
    Path("sales.csv").write_text("\n".join(lines))
    return {"noise": X[:, 0], "=price": X[:, 1]}, y


def columns_of(text):
    header, *rows = csv.reader(io.StringIO(text))
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def test_a_run_writes_the_librarys_quantiles_and_prints_its_summary(command, sales):
    run = sa.EStochAdRegressor(quantiles=(0.1, 0.9), seed=0).run(*sales)
    for _ in range(2):  # it may replace its own scores
        printed = command("run sales.csv --task regress --quantiles 0.1,0.9 --predictions p.csv")
    written = columns_of(Path("p.csv").read_text())
    assert np.array(written["q(0.9)"], float).tolist() == run.quantiles[:, 1].tolist()
    assert printed.splitlines()[:5] == run.summary().splitlines()[:5]


def test_a_frozen_model_gives_quantiles_and_reasons(command, sales):
    command("run sales.csv --task regress --quantiles 0.1,0.9 --save m.stochad")
    command("freeze m.stochad f.stochad")
    scores = columns_of(command("predict f.stochad sales.csv --explain 5"))
    model = sa.load("f.stochad")
    assert list(scores)[2:] == [
        *("q(0.1)", "q(0.9)", "reason_1", "contribution_1", "reason_2", "contribution_2")
    ]
    assert float(scores["q(0.1)"][0]) == model.predict_quantiles(sales[0])[0, 0]
    row = {name: cells[0] for name, cells in sales[0].items()}
    assert float(scores["contribution_1"][0]) == next(
        iter(model.explain(row).contributions.values())
    )
    assert scores["reason_1"].count("'=price") > 700  # and so no formula


@pytest.mark.parametrize(
    ("options", "message"),
    [("--task regress --quantiles 0.9,0.1", "rising order"), ("--quantiles 0.5", "--task regress")],
)
def test_bad_levels_are_refused(command, sales, options, message):
    assert message in command(f"run sales.csv {options}", code=2)
