"""Generated tables give the same forecasts from every file and container."""

import csv
import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stochad as sa
from stochad.cli import main
from stochad.compat import river, sklearn

ROWS = 150
START = dt.datetime(2024, 1, 1)
WORDS = ["late", "kind", "cold", "très", "fast", 'a "b"', "c,d", "e\nf"]
COLUMNS = {
    "real": lambda rng: float(rng.normal()),
    "count": lambda rng: int(rng.integers(-5, 2000)),
    "id": lambda rng: 2**62 + int(rng.integers(5)),
    "truth": lambda rng: bool(rng.random() < 0.3),
    "shop": lambda rng: str(rng.choice(["north", "Köln", "?", "two words"])),
    "postcode": lambda rng: f"0{rng.integers(2100, 2105)}",
    "size": lambda rng: str(rng.choice(["36", "38", "S", "M"])),
    "money": lambda rng: f"${rng.uniform(0, 9000):,.2f}",
    "euros": lambda rng: f"{rng.uniform(0, 99):.1f} €".replace(".", ","),
    "share": lambda rng: f"{rng.integers(100)}%",
    "moment": lambda rng: START + dt.timedelta(minutes=int(rng.integers(10**6))),
    "day": lambda rng: START.date() + dt.timedelta(days=int(rng.integers(999))),
    "dmy": lambda rng: f"{START + dt.timedelta(days=int(rng.integers(999))):%d/%m/%Y}",
    "clock": lambda rng: dt.time(int(rng.integers(24)), int(rng.integers(60))),
    "review": lambda rng: " ".join(rng.choice(WORDS, rng.integers(1, 9))),
    "tags": lambda rng: rng.choice(["sale", "new", "eco"], rng.integers(1, 4)).tolist(),
    "vector": lambda rng: rng.normal(size=3).tolist(),
}


def generated(seed):
    rng = np.random.default_rng(seed)
    table = {}
    for name in rng.permutation(list(COLUMNS))[:8].tolist():
        gaps = rng.choice([0, 0.2])
        table[name] = [None if rng.random() < gaps else COLUMNS[name](rng) for _ in range(ROWS)]
    return table, rng.choice(["no", "yes"], ROWS).tolist()


def dicts(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def write_delimited(table, path, delimiter):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(table)
        for row in zip(*table.values(), strict=True):
            writer.writerow([json.dumps(cell) if isinstance(cell, list) else cell for cell in row])


def write_parts(table, path):
    path.mkdir()
    for part, start in enumerate(range(0, ROWS, 13)):
        pq.write_table(pa.table(table).slice(start, 13), path / f"part-{part}.parquet")


FILES = {
    "csv": lambda table, path: write_delimited(table, path, ","),
    "tsv": lambda table, path: write_delimited(table, path, "\t"),
    "jsonl": lambda table, path: path.write_text(
        "".join(json.dumps(row, default=str) + "\n" for row in dicts(table))
    ),
    "parquet": lambda table, path: pq.write_table(pa.table(table), path, row_group_size=70),
    "parts": write_parts,
    "arrow": lambda table, path: pl.DataFrame(table).write_ipc(path),
}
CONTAINERS = {
    "dicts": dicts,
    "pandas": lambda table: pd.DataFrame(
        {name: pd.Series(c, dtype=object) for name, c in table.items()}
    ),
    "typed pandas": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


def taught(X, y, **options):
    learner = sa.EStochAd(seed=0, **options)
    learner.run(X, y)
    return learner


@pytest.mark.parametrize("seed", range(8))
def test_every_container_and_adapter(seed):
    table, y = generated(seed)
    expected = taught(table, y).predict_proba_many(table).tolist()
    for name, made in CONTAINERS.items():
        assert taught(made(table), y).predict_proba_many(made(table)).tolist() == expected, name

    declared = taught(table, y, classes=["no", "yes"])
    estimator = sklearn.Classifier(random_state=0).fit(pl.DataFrame(table), y)
    assert estimator.learner_.predict_proba_many(table).tolist() == (
        declared.predict_proba_many(table).tolist()
    )
    in_river_s_order = {name: table[name] for name in sorted(table)}
    model = river.Classifier(seed=0)
    model.learn_many(pl.DataFrame(table), y)
    assert model.learner.predict_proba_many(table).tolist() == (
        taught(in_river_s_order, y).predict_proba_many(table).tolist()
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("form", FILES)
def test_every_file_and_a_model_passes_both_ways(tmp_path, monkeypatch, seed, form):
    monkeypatch.chdir(tmp_path)
    table, y = generated(seed)
    FILES[form](table | {"outcome": y}, Path("rows"))
    learner = taught(table, y)
    learner.save("from-python")
    expected = learner.predict_proba_many(table)[:, 1].tolist()
    assert main(["run", "rows", "--save", "model"]) == 0
    assert sa.load("model").predict_proba_many(table)[:, 1].tolist() == expected
    assert main(["predict", "from-python", "rows", "--predictions", "scores.csv"]) == 0
    assert pd.read_csv("scores.csv", float_precision="round_trip")["p(yes)"].tolist() == expected
