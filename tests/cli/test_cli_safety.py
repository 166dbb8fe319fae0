"""Any command can be run again, and none destroys what it did not make."""

import csv
import errno
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stochad as sa
from stochad.cli import main

X = np.random.default_rng(0).normal(size=600).round(4)
FRAME = pd.DataFrame({"x": X, "churn": np.where(X > 0, "yes", "no")})


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}


@pytest.fixture
def cli(command):
    FRAME[:200].to_csv("monday.csv", index=False)
    FRAME[200:400].to_csv("tuesday.csv", index=False)
    command("run monday.csv --save model")
    return command


@pytest.mark.parametrize(
    "line",
    [
        "run tuesday.csv --save {}",
        "run tuesday.csv --predictions {}",
        "predict model tuesday.csv --predictions {}",
        "predict model tuesday.csv --save {}",
        "freeze model {}",
        "simulate --rounds 20 --replicates 2 --no-plot --table {}",
    ],
)
def test_only_overwrite_replaces_a_table_or_a_model(cli, line):
    Path("other").write_bytes(Path("model").read_bytes())
    before = files()
    for victim in ("monday.csv", "other"):
        assert "--overwrite" in cli(line.format(victim), 2)
    assert files() == before
    cli(line.format("monday.csv") + " --overwrite")
    assert files()["monday.csv"] != before["monday.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "run tuesday.csv --save new --predictions scores.csv.gz --plot losses.svg",
        "run tuesday.csv --from model --save new",
        "run tuesday.csv --from model --save model --predictions scores.csv",
        "predict model tuesday.csv --id x --predictions scores.csv",
        "freeze model shipped",
        "simulate --rounds 20 --replicates 2",
    ],
)
def test_a_command_can_be_run_again(cli, line):
    cli(line)
    first = {name: content.count(b"\n") for name, content in files().items() if ".csv" in name}
    rounds = {name: sa.load(name).rounds for name in files() if "." not in name}
    cli(line)
    assert {name: files()[name].count(b"\n") for name in first} == first
    assert {name: sa.load(name).rounds for name in rounds} == rounds


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rows_are_learned_once_though_their_file_grows_or_comes_back(cli, suffix):
    job = f"run day.{suffix} --from model --save model"
    for rows, rounds in [(300, 300), (400, 400), (300, 400), (400, 400)]:
        getattr(FRAME[200:rows], f"to_{suffix}")(f"day.{suffix}", index=False)
        cli(job)
        assert sa.load("model").rounds == rounds
    cli(f"{job} --again")
    assert sa.load("model").rounds == 600


def test_nor_is_a_pipe_learned_twice(cli):
    before = files()
    cli("run - --from model --save model", stdin=before["monday.csv"])
    assert "already learned" in cli.err
    assert files() == before


@pytest.mark.parametrize("line", ["predict model bad.csv", "run bad.csv --from model --save model"])
def test_a_bad_row_leaves_every_file_as_it_was(cli, line):
    cli("predict model monday.csv --predictions scores.csv")
    Path("bad.csv").write_text("x,churn\n" + "0.5,yes\n-1,no\n" * 500 + "1e999,no\n")
    before = files()
    assert "line 1002" in cli(f"{line} --predictions scores.csv", 1)
    assert files() == before


@pytest.mark.parametrize(
    ("fault", "code", "rounds"), [(errno.ENOSPC, 3, 200), (errno.EPIPE, 0, 400)]
)
def test_a_full_log_is_a_failure_and_a_closed_one_is_not(cli, monkeypatch, fault, code, rounds):
    class Broken(io.StringIO):
        def write(self, text):
            if text:
                raise OSError(fault, os.strerror(fault))

    monkeypatch.setattr(sys, "stdout", Broken())
    assert main(["run", "tuesday.csv", "--from", "model", "--save", "model"]) == code
    assert sa.load("model").rounds == rounds


def test_a_folder_may_be_shared_or_have_no_locks(cli, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    assert all(path.stat().st_mode & 0o002 for path in Path().glob(".*.lock"))

    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    cli("run tuesday.csv --from model --save model")
    assert sa.load("model").rounds == 400


def test_predict_draws_afresh_unless_a_seed_was_given(cli):
    FRAME[:6].to_csv("few.csv", index=False)
    for learning, scoring, distinct in [("", "", 2), ("--seed 0", "", 1), ("", "--seed 3", 1)]:
        cli(f"run few.csv --task bandit --space stumps --save bandit --overwrite {learning}")
        assert len({cli(f"predict bandit monday.csv {scoring}") for _ in range(2)}) == distinct


def test_a_carriage_return_in_a_label_stays_in_its_cell(cli):
    learner = sa.EStochAd(seed=0)
    learner.run({"x": X}, np.where(X > 0, "yes\r", "no\r"))
    learner.save("odd")
    cli("predict odd monday.csv --predictions scores.csv")
    with open("scores.csv", newline="") as file:
        assert [len(row) for row in csv.reader(file)] == [6] * 201
