"""The daily job: continuing a learner, other formats, unlabelled rows and the summary."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import stochad as sa
from stochad.cli import main
from stochad.cli.outputs import Outputs

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": RNG.random(400).round(5),
        "id": 2**60 + RNG.integers(0, 3, 400),
        "shop": RNG.choice(["north", 'a, "b"', None], 400),
        "when": pd.date_range("2024-01-01", periods=400, freq="7h"),
    }
)
X, FRAME["label"] = (
    FRAME.copy(),
    np.where((FRAME["size"] > 0.4) ^ (RNG.random(400) < 0.1), "yes", "no"),
)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("all.csv", index=False)

    def run(command, code=0):
        found = main(command.split())
        run.out, run.err = capsys.readouterr()
        assert found == code, run.err
        return run.err if code else json.loads(run.out) if "--json" in command else run.out

    return run


def forecasts(path):
    return sa.load(path).predict_proba_many(X).tolist()


def test_two_days_teach_what_one_file_does(cli):
    FRAME[:150].to_csv("day1.csv", index=False)
    FRAME[150:].iloc[:, ::-1].to_parquet("day2.parquet")
    cli("run all.csv --save whole")
    cli("run day1.csv --save model")
    facts = cli("run day2.parquet --from model --save model --json")
    assert (facts["rounds"], facts["learner_rounds"], facts["label"], cli.err) == (
        250,
        400,
        "label",
        "",
    )
    assert np.allclose(forecasts("model"), forecasts("whole"), rtol=0, atol=1e-9)
    cli("run day1.csv --from model")
    assert "already learned" in cli.err
    assert "--space differs" in cli("run day1.csv --from model --space stumps", 2)


@pytest.mark.parametrize("labels", [[False, True], ["0", "1"], [3, 4]])
@pytest.mark.parametrize("named", [False, True])
def test_a_learner_from_python_goes_on(cli, labels, named):
    table, y = FRAME[["size"]], np.array(labels)[(FRAME["label"] == "yes") * 1]
    learner, rows = sa.EStochAd(seed=0), table if named else table.to_numpy()
    learner.run(rows, y)
    learner.save("model")
    table.assign(y=y).to_csv("more.csv", index=False)
    cli("run more.csv --from model --save model")
    learner.run(rows, y)
    assert (
        sa.load("model").predict_proba_many(rows).tolist()
        == learner.predict_proba_many(rows).tolist()
    )
    assert len(cli("predict model more.csv --ignore y").splitlines()) == 401


def test_a_failed_day_leaves_the_old_model(cli):
    cli("run all.csv --save model")
    before = Path("model").read_bytes()
    Path("bad.csv").write_text(Path("all.csv").read_text() + "1,2\n")
    assert "line 402" in cli("run bad.csv --from model --save model", 1)
    with Outputs(overwrite=False) as other:
        other.lock("model")
        assert "another run" in cli("run all.csv --from model --save model", 3)
    assert Path("model").read_bytes() == before


def test_a_frozen_model_is_scored_and_not_taught(cli):
    cli("run all.csv --save model")
    cli("freeze model shipped")
    cli("predict shipped all.csv --predictions scores.csv")
    assert pd.read_csv("scores.csv")["p(yes)"].tolist() == pytest.approx(
        np.array(forecasts("shipped"))[:, 1]
    )
    assert "is frozen" in cli("run all.csv --from shipped", 1)
    assert "overwrite" in cli("freeze model model", 2)


WRITERS = {
    "parquet": lambda path: FRAME.astype({"shop": "category"}).to_parquet(path, row_group_size=150),
    "arrow": FRAME.to_feather,
    "json lines": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "gzipped json lines": lambda path: Path(path).write_bytes(
        gzip.compress(FRAME.to_json(orient="records", lines=True, date_format="iso").encode())
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_other_formats_give_the_csv_s_result(cli, kind):
    WRITERS[kind]("rows")
    cli("run all.csv --save whole")
    cli("run rows --save model")
    assert forecasts("model") == forecasts("whole")
    assert cli("run rows --task bandit --json")["rounds"] == 400
    Path("rows").write_bytes(Path("rows").read_bytes()[:-25])
    assert "error: rows" in cli("run rows", 1)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("1 | x:0.5\n", "Vowpal Wabbit"),
        ("-1 2 |words good film |n size:3\n", "Vowpal Wabbit"),
        ("1:0:0.5 | a b c\n", "Vowpal Wabbit"),
        ("+1 3:0.5 17:1\n", "LIBSVM"),
        ("% a note\n@RELATION r\n", "ARFF"),
    ],
)
def test_sparse_text_formats_are_refused_by_name(cli, line, name):
    Path("rows").write_text(line * 30)
    assert name in cli("run rows", 1)


@pytest.mark.parametrize(
    ("text", "rounds", "features"),
    [
        (",,,yes\n" * 3 + "1,2.5,1,yes\n2,0.5,3,no\n" * 25, 53, 3),
        ("#ff0000,1.5,0\n" + "red,1.5,0\nblue,2.5,1\n" * 25, 51, 2),
        ("0,1\n" + "0.25,5.0\n0.75,6.0\n" * 25, 50, 1),
        ('"x"\t"y"\n' + "".join(f'"{i}"\t{i / 7}\t{i % 2}\n' for i in range(1, 51)), 50, 1),
        ("  0.125   2.5  0\n 10.500   2.5  1\n" * 25, 50, 2),
        ("  0.125   2.5\t0\n 10.500   2.5\t1\n" * 25, 50, 2),
        ("1 | red | 0\n2 | blue | 1\n" * 25, 50, 2),
    ],
    ids=["gaps", "hash", "pandas", "R", "spaces", "spaces and tabs", "bars"],
)
def test_every_row_of_an_ordinary_table_is_learned(cli, text, rounds, features):
    Path("rows").write_text(text)
    facts = cli("run rows --json")
    assert (facts["rounds"], len(facts["features"]), len(facts["classes"])) == (rounds, features, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("".join(f"{i},{i % 30 / 10}\n" for i in range(200)), "--task regress"),
        ("1,'-1'\n2,'1'\n" * 20, "single quotes"),
        ("a\t1\t0\n" * 20 + '"big\t1\t0\n' + "b\t2\t1\n" * 9 + '5"\t2\t1\n', "a stray quote"),
        ("My export\n" + "1,2,0\n3,4,1\n" * 20, "above line 2"),
    ],
    ids=["quantity", "quotes", "stray quote", "title"],
)
def test_a_result_that_may_mislead_gets_a_note(cli, text, words):
    Path("rows").write_text(text)
    cli("run rows")
    assert words in cli.err


@pytest.mark.parametrize("task", ["classify", "bandit", "regress"])
def test_unlabelled_rows_are_predicted_counted_and_not_learned(cli, task):
    table = pd.DataFrame({"a": FRAME["size"], "y": (FRAME["label"] == "yes") * 1.0})
    table.loc[table.index % 7 < 2, "y"] = None
    table.to_csv("some.csv", index=False)
    table.dropna().to_csv("known.csv", index=False)
    assert "--skip-unlabelled" in cli(f"run some.csv --task {task}", 1)
    facts = cli(f"run some.csv --task {task} --skip-unlabelled --predictions out.csv --json")
    assert facts["scores"] == cli(f"run known.csv --task {task} --json")["scores"]
    assert (facts["rounds"], facts["unlabelled"]) == (285, 115)
    out = pd.read_csv("out.csv")
    assert out["label"].isna().tolist() == table["y"].isna().tolist()
    assert out["prediction"][3:].notna().all()


def test_costs(cli):
    run = sa.EStochAd(classes=["no", "yes"], costs=[[0, 1], [5, 0]], seed=0).run(X, FRAME["label"])
    assert cli("run all.csv --costs 0,1,5,0 --json")["mean_loss"] == run.losses.mean()
    assert "needs 4 numbers" in cli("run all.csv --costs 0,1,5", 2)


def test_the_summary_s_figures(cli):
    scores, y = cli("run all.csv --json")["scores"], (FRAME["label"] == "yes").to_numpy()
    chances = sa.EStochAd(seed=0).run(X, FRAME["label"]).probabilities[:, 1]
    later = np.delete(np.arange(400), np.unique(y, return_index=True)[1])
    assert scores["learner"]["error_lately"] == ((chances > 0.5) != y)[300:].mean()
    assert scores["learner"]["log_loss"] == pytest.approx(
        log_loss(y[later], chances[later]), abs=1e-5
    )
    assert scores["auc"] == pytest.approx(roc_auc_score(y[later], chances[later]), abs=1e-3)
    assert scores["commonest"]["error"] == pytest.approx(1 - y.mean())
    assert scores["last"]["error"] == (1 + (y[1:] != y[:-1]).sum()) / 400
    assert cli("run all.csv").startswith("learning?  Yes.")
    assert "Not clearly" in cli("run all.csv --features shop")
    scores = cli("run all.csv --task regress --label size --json")["scores"]
    assert scores["last"]["absolute_error_lately"] == pytest.approx(
        FRAME["size"].diff()[300:].abs().mean()
    )


def test_a_half_written_line_is_not_bound_to_the_checkpoint(cli):
    rows = "x,y\n" + "0.1,no\n0.9,yes\n" * 20
    Path("log.csv").write_text(rows + "0.8,ye")
    assert cli("run log.csv --checkpoint model --predictions out.csv --json")["rounds"] == 41
    Path("log.csv").write_text(rows + "0.8,yes\n0.2,no\n")
    facts = cli("run log.csv --checkpoint model --predictions out.csv --json")
    assert (facts["rounds"], facts["classes"], len(pd.read_csv("out.csv"))) == (
        42,
        ["no", "yes"],
        42,
    )


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("unknown,no", "--missing unknown"),
        ("unknown,no", "--text 1"),
        ("1,No", "--similar-labels merge"),
        ("1,", "--skip-unlabelled"),
        ('"1,234",no', "--decimal point"),
    ],
)
def test_an_error_s_advice_works_on_resuming(cli, line, advice):
    Path("rows.csv").write_text("a,y\n" + "1,no\n2,yes\n" * 600 + line + "\n")
    assert advice.split()[0] in cli("run rows.csv --checkpoint model", 1)
    assert cli(f"run rows.csv --checkpoint model {advice} --json")["resumed_at"] > 0


def test_scoring_reads_as_training_did(cli):
    Path("words.csv").write_text("a,u,yes\nb,v,no\nb,w,no\n" * 30)
    Path("new.csv").write_text("a,u\nb,v\nb,w\n")
    cli("run words.csv --header 0 --save model")
    assert len(cli("predict model new.csv").splitlines()) == 4
    Path("amounts.csv").write_text("amount;big\n" + "1.200;no\n8.000;yes\n" * 50)
    cli("run amounts.csv --decimal comma --save model --overwrite")
    assert cli("predict model amounts.csv").splitlines()[2].split(",")[2] == "yes"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")
def test_predictions_cannot_steer_a_terminal(cli):
    Path("rows.csv").write_text("x,y\n" + "0,ok\n1,\x1b[2Jbad\n" * 10)
    cli("run rows.csv --save model")
    ours, theirs = os.openpty()
    subprocess.run(
        [sys.executable, "-m", "stochad", "predict", "model", "rows.csv"], stdout=theirs, check=True
    )
    assert b"p(\\x1b[2Jbad)" in os.read(ours, 9999)


def test_saving_waits_for_a_reader_that_holds_the_file(tmp_path, monkeypatch):
    real, refusals = Path.replace, [PermissionError(13, "in use")] * 2

    def replace(*paths):
        if refusals:
            raise refusals.pop()
        return real(*paths)

    monkeypatch.setattr(Path, "replace", replace)
    sa.Hedge(2).save(tmp_path / "model")
    assert sa.load(tmp_path / "model").rounds == 0


def test_an_empty_name_after_from_is_a_file_error(cli):
    assert "unexpected" not in cli("run all.csv --from=", 3)
