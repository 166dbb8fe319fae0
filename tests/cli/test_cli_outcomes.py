"""Score today by id, learn the outcomes later, and ask whether it still works."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stochad as sa

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"booking": [f"={n}" for n in range(900)], "x": RNG.random(900).round(4)})
FRAME["price"] = (10 * FRAME["x"] + RNG.normal(size=900)).round(2)
FRAME["late"] = np.where(FRAME["price"] > 5, "yes", "no")
PAST, TODAY = FRAME[:600], FRAME[600:]


@pytest.mark.parametrize(("label", "task"), [("late", "classify"), ("price", "regress")])
def test_the_commands_do_what_the_calls_do(command, label, task):
    PAST[["booking", "x", label]].to_csv("past.csv", index=False)
    TODAY[["x", "booking"]].to_parquet("today.parquet")
    outcomes = TODAY[[label, "booking"]].sort_values(label)[:250]
    strays = pd.DataFrame({label: [outcomes[label].iloc[0], None], "booking": ["who", "=899"]})
    pd.concat([outcomes, outcomes[:3], strays]).to_csv("outcomes.csv", index=False)
    command(f"run past.csv --task {task} --id booking --seed 0 --save model")
    learner = sa.load("model")
    assert learner.columns == ("x",)

    command("predict model today.parquet --save model --predictions scores.csv")
    served = learner.decide_many(TODAY, ids=TODAY["booking"])
    scores = pd.read_csv("scores.csv")
    assert scores["booking"].tolist() == ("'" + TODAY["booking"]).tolist()
    assert scores["prediction"].tolist() == pytest.approx(served.predictions.tolist())

    job = "run outcomes.csv --outcomes --from model --save model --json"
    names = "learned", "repeated", "unknown", "unlabelled", "pending"
    assert [*map(command(job).get, names)] == [250, 3, 1, 1, 50]
    command("predict model today.parquet --save model")
    assert [*map(command(job).get, names)] == [0, 253, 1, 1, 50]
    learner.learn_outcomes(outcomes["booking"], outcomes[label])
    assert command("report model --json")["loss"] == pytest.approx(learner.report().loss)


@pytest.fixture
def cli(command):
    PAST[["x", "late"]].to_csv("past.csv", index=False)
    TODAY.to_csv("today.csv", index=False)
    command("run past.csv --save model")
    return command


def test_a_repeated_id_is_refused_by_its_lines(cli):
    pd.concat([TODAY, TODAY[:1]]).to_csv("today.csv", index=False)
    before = Path("model").read_bytes()
    message = cli("predict model today.csv --id booking --save model", 1)
    assert "line 302" in message
    assert "also on line 2" in message
    assert Path("model").read_bytes() == before


def test_what_cannot_wait_says_why(cli):
    cli("freeze model shipped")
    assert "still learns" in cli("predict shipped today.csv --id booking --save other", 2)
    assert "still learns" in cli("report shipped", 1)
    assert "needs --from" in cli("run today.csv --outcomes --id booking", 2)
    assert "needs --id" in cli("run today.csv --outcomes --from model", 2)


def test_a_report_names_the_column_that_changed_its_unit(cli):
    assert "No column has changed" in cli("report model today.csv")
    TODAY.assign(x=24 * TODAY["x"]).to_csv("today.csv", index=False)
    assert cli("report model today.csv --json")["shifted"] == ["x"]
    assert "as if its unit had changed" in cli("report model today.csv")
