"""A model keeps how its table is read, and a file is learned in a sound order."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from stored import FIXTURES

import stochad as sa
from stochad.cli import source
from stochad.data.order import shuffler

RNG = np.random.default_rng(0)
X = RNG.normal(size=300).round(4)
FRAME = pd.DataFrame({"x": X, "churn": 1 * (X > 0), "shop": RNG.choice(["north", "south"], 300)})


def write(frame, path="rows.csv", **options):
    frame.to_csv(path, index=False, **options)


def scores(command, line):
    command(f"predict {line} --predictions scores.csv")
    return pd.read_csv("scores.csv")


def test_the_label_is_the_model_s_own_else_label_else_the_last(command):
    write(FRAME)
    assert command("run rows.csv --json")["label"] == "shop"
    command("run rows.csv --label churn --ignore shop --save model")
    sa.load("model").save("model")  # as Python saves it
    facts = command("run rows.csv --from model --json")
    assert (facts["label"], facts["features"], command.err) == ("churn", ["x"], "")
    write(FRAME.drop(columns="churn").assign(flag=FRAME["churn"]))
    assert "no column 'churn', the model's label" in command("run rows.csv --from model", 1)
    write(FRAME.rename(columns={"churn": "label"}))
    assert command("run rows.csv --json")["label"] == "label"


@pytest.mark.parametrize("is_named", [True, False])
def test_a_model_from_python_learns_no_other_column_as_its_label(command, is_named):
    learner = sa.EStochAd(seed=0)
    learner.run(FRAME[["x"]], FRAME["churn"] if is_named else FRAME["churn"].to_numpy())
    learner.save("model")
    write(FRAME)
    if is_named:
        assert command("run rows.csv --from model --json")["label"] == "churn"
    else:
        assert "none of the model's classes" in command("run rows.csv --from model", 1)


def test_no_option_is_given_twice(command):
    frame = pd.DataFrame(
        {
            "город": RNG.choice(["Москва", "Казань"], 300),
            "code": RNG.choice(["1.0", "1", "2"], 300),
            "level": np.where(X > 1, -999, RNG.integers(0, 9, 300)),
            "day": [f"0{1 + t % 9}/0{1 + t % 7}/2024" for t in range(300)],
            "amount": [f"{1 + t % 9}.{t:03}" for t in range(300)],
            "y": FRAME["churn"],
        }
    )
    write(frame, sep="~", encoding="cp1251")
    told = "--encoding cp1251 --delimiter ~ --text code --missing=-999"
    told += " --date-order mdy --decimal comma"
    command(f"run rows.csv --save model {told}")
    command(f"run rows.csv --from model --save told --again {told}")
    command("run rows.csv --from model --save model --again")
    sa.load("model").freeze().save("shipped")
    clean = frame.assign(
        level=frame["level"].replace(-999, None),
        day=pd.to_datetime(frame["day"], format="%m/%d/%Y"),
        amount=frame["amount"].str.replace(".", "").astype(int),
    )
    expected = sa.load("told").freeze().predict_proba_many(clean)[:, 1]
    assert scores(command, "shipped rows.csv")["p(1)"].tolist() == pytest.approx(
        expected, abs=1e-12
    )


def test_a_file_in_another_notation_overrules_what_the_model_kept(command):
    frame = pd.DataFrame({"x": (X + 5).round(3), "z": X.round(1), "y": FRAME["churn"]})
    write(frame, float_format="%.3f")
    write(frame, "german.csv", sep=";", decimal=",", float_format="%.3f")
    command("run rows.csv --save model")
    assert scores(command, "model german.csv").equals(scores(command, "model rows.csv"))


def test_a_header_of_numbers_is_known_by_the_model_s_names(command):
    write(pd.DataFrame({"400": X, "450": -X, "7": FRAME["churn"]}))
    command("run rows.csv --header 1 --save model")
    write(pd.DataFrame({"450": -X, "400": X}))
    assert (scores(command, "model rows.csv")["likeliest"] == (X > 0)).mean() > 0.95


def test_a_file_sorted_by_class_is_learned_shuffled(command):
    frame = FRAME[["x", "churn"]].sort_values("churn", kind="stable")
    write(frame)
    assert "Learned shuffled" in command("run rows.csv")
    assert command("run rows.csv --json --save model --predictions out.csv")["order"] == "shuffled"
    order = shuffler(0).random(300).argsort()
    learner = sa.EStochAd(seed=0)
    run = learner.run(frame[["x"]].iloc[order], frame["churn"].iloc[order])
    out = pd.read_csv("out.csv")
    assert out["line"].tolist() == list(range(2, 302))
    assert out["loss"].to_numpy()[order].tolist() == run.losses.tolist()
    assert command("run - --json", stdin=Path("rows.csv").read_bytes())["order"] == "shuffled"
    assert "--order file" in command("run rows.csv --checkpoint other", 1)
    assert not Path("other").exists()
    assert command("run rows.csv --order file --save model --overwrite --json")["order"] == "file"
    assert command("run rows.csv --from model --json --again")["order"] == "file"


def test_a_pipe_that_turns_out_to_be_sorted_saves_nothing(command):
    content = b"x,y\n" + b"1,0\n" * 1500 + b"2,1\n" * 1500
    assert "sorted by its label" in command("run - --save model", 1, stdin=content)
    assert not Path("model").exists()


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("options", ["", "--ignore day"])
def test_a_file_with_its_newest_row_first_is_learned_oldest_first(command, form, options):
    days = pd.date_range("2024-01-01", periods=5).repeat(60)
    frame = pd.DataFrame({"day": days, "x": X, "level": X.cumsum().round(3)})
    facts = []
    for table in (frame, frame[::-1]):
        getattr(table, f"to_{form}")("rows", index=False)
        facts.append(command(f"run rows --task regress --json {options}"))
    assert [one["order"] for one in facts] == ["file", "reversed"]
    assert facts[0]["scores"] == facts[1]["scores"]


def test_rows_in_the_order_of_time_are_never_shuffled(command):
    write(pd.DataFrame({"day": pd.date_range("2024", periods=300), "broken": np.arange(300) > 99}))
    assert command("run rows.csv --json")["order"] == "file"


def test_a_typed_file_keeps_its_types(command):
    for labels in ([False, True], ["1.1", "1.10"], [7, 8]):
        y = [labels[int(x > 0)] for x in X]
        table = pa.table({"about": [{"x": x, "by": "web"} for x in X], "y": y})
        pq.write_table(table, "rows.parquet")
        facts = command("run rows.parquet --json --ignore about.by --save model --overwrite")
        assert (repr(facts["classes"]), facts["mean_loss"] < 0.1) == (repr(labels), True)
        assert sa.load("model").columns == ("about.x",)


def test_a_folder_s_partitions_are_columns_and_pandas_index_is_no_label(command):
    FRAME.set_index(FRAME["x"].rename("key") + 1).to_parquet("rows", partition_cols=["shop"])
    Path("rows/_SUCCESS").touch()
    facts = command("run rows --json")
    assert (facts["label"], facts["features"], facts["rounds"]) == (
        "churn",
        ["key", "shop", "x"],
        300,
    )
    assert "overwrite" in command(f"run rows --predictions {next(Path('rows').glob('*/*'))}", 2)
    Path("rows/zz.parquet").write_text("x,y\n")
    assert "zz.parquet" in command("run rows", 1)


def test_a_damaged_arrow_file_is_refused(command):
    pa.feather.write_feather(pa.table({"a": ["north"] * 99, "y": [0] * 99}), "rows", "uncompressed")
    content = bytearray(Path("rows").read_bytes())
    content[content.index(np.array([0, 5, 10], "<i4").tobytes()) + 43] ^= 0x40
    Path("rows").write_bytes(content)
    assert "cannot be read" in command("run rows", 1)


def test_json_lines_are_a_list_of_dicts(command):
    rows = [{"size": [36, "S"][t % 2], "x": x} for t, x in enumerate(np.tile(X, 4).tolist())]
    rows[7]["x"] = np.nan
    rows[1100:] = [row | {"coupon": "cut short \ud83d"} for row in rows[1100:]]
    y = [t % 2 for t in range(1200)]
    lines = [json.dumps(row | {"y": label}) for row, label in zip(rows, y, strict=True)]
    Path("rows").write_text("\n".join(lines[:5]) + "\n\n" + "\n".join(lines[5:]))
    command("run rows --save model --predictions out.csv")
    learner = sa.EStochAd(seed=0)
    learner.run(rows, y)
    assert (sa.load("model").predict_proba_many(rows) == learner.predict_proba_many(rows)).all()
    assert pd.read_csv("out.csv")["line"].tolist()[3:7] == [4, 5, 7, 8]


@pytest.mark.parametrize("ending", ["\n", "Total,99999,\n", "Source: our tills\n"])
def test_rows_may_take_the_place_of_what_followed_the_last(command, ending):
    frame = FRAME[["shop", "x", "churn"]]
    Path("rows.csv").write_text(frame[:200].to_csv(index=False) + ending)
    command("run rows.csv --checkpoint model")
    write(frame)
    facts = command("run rows.csv --checkpoint model --json")
    assert (facts["resumed_at"], facts["rounds"]) == (200, 300)


def typed_rows(form, count, changed=None):
    """The checkpoints in `fixtures/v2/typed` learned 100 of these."""
    rows = [
        {"a": t % 17 / 4, "n": None if t == 70 else t % 5, "note": ["a\nb", "c"][t % 2], "y": t % 2}
        for t in range(count)
    ]
    if changed is not None:
        rows[changed]["a"] += 1
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), "rows", row_group_size=count // 3)
    else:
        Path("rows").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
@pytest.mark.parametrize("is_old", [False, True])
def test_a_typed_file_is_known_by_its_values(command, monkeypatch, form, is_old):
    typed_rows(form, 100)
    command("run rows --checkpoint model")
    if is_old:
        shutil.copy(FIXTURES / "v2" / "typed" / f"{form}.stochad", "model")
    monkeypatch.setattr(source, "FIRST_BATCH", 7)
    command("run rows --from model")
    assert "already learned" in command.err
    typed_rows(form, 160, changed=99)
    assert "different file" in command("run rows --checkpoint model", 1)
    for before, count in ((100, 160), (160, 200)):
        typed_rows(form, count)
        facts = command("run rows --checkpoint model --json")
        assert (facts["resumed_at"], facts["rounds"]) == (before, count)
