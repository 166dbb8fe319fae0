import csv
import gzip
import io
import json
import sys

import numpy as np
import pytest

import stochad as sa
from stochad.cli import main, source
from stochad.reports.totals import Totals

RNG = np.random.default_rng(0)
X = RNG.random((300, 2))
Y = ((X[:, 0] > 0.4) ^ (RNG.random(300) < 0.1)).astype(int)
WORDS = np.array(["low", "mid", "high"])[(3 * X[:, 1]).astype(int)]
TARGETS = 5 * X[:, 0] + RNG.random(300)


def write(path, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        rows = zip(*(np.asarray(cells).tolist() for cells in columns.values()), strict=True)
        csv.writer(file).writerows([list(columns), *rows])
    return path


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def as_words(values):
    return ["" if value is None else str(value) for value in np.asarray(values).tolist()]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in a folder with rows.csv. Gives the JSON, or standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "FIRST_BATCH", 70)  # so that 300 rows are several batches
    write("rows.csv", a=X[:, 0], b=X[:, 1], label=Y)

    def run(command, code=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(stdin))))
        found = main(command.split())
        run.out, run.err = capsys.readouterr()
        assert found == code, run.err
        if code:
            assert run.out == ""
            return run.err
        return json.loads(run.out) if "--json" in command else run.out

    return run


@pytest.mark.parametrize(
    ("options", "make"),
    [
        ("", lambda: sa.EStochAd(seed=0)),
        ("--space stumps --seed 5", lambda: sa.EStochAd(sa.Stumps(), (0, 1), seed=5)),
        ("--space stumps --paper", lambda: sa.EStochAd.paper(sa.Stumps(), seed=0)),
        (
            "--space halfspaces --max-experts 500 --warm --eta 0.5 --history 40 --threads 2",
            lambda: sa.EStochAd(
                sa.Halfspaces(), seed=0, max_experts=500, warm=True, eta=0.5, history=40
            ),
        ),
    ],
)
def test_it_gives_what_the_library_gives(cli, options, make):
    learner = make()
    run = learner.run(X, Y)
    facts = cli(f"run rows.csv --json --predictions out.csv {options}")
    assert (facts["rounds"], facts["mean_loss"]) == (300, run.losses.mean())
    assert facts["mean_expected_loss"] == pytest.approx(run.expected_losses.mean(), rel=1e-12)
    assert facts["guarantee"] == learner.guarantee()
    assert facts["certificate"]["regret_bound"] == pytest.approx(learner.certificate().regret_bound)
    out = table("out.csv")
    assert out["prediction"] == as_words(run.predictions)
    assert out["line"] == as_words(range(2, 302))
    assert out["probability"][1:] == as_words(run.probabilities.max(axis=1))[1:]
    assert cli.err == ""


def test_columns_can_be_chosen(cli):
    write("wide.csv", Label=Y, note=WORDS, b=X[:, 1], a=X[:, 0])
    expected = sa.EStochAd(sa.Intervals(2), seed=0).run(X[:, 0], Y).losses.mean()
    for options in ("--label label --features a", "--label 1 --ignore note,3"):
        assert (
            cli(f"run wide.csv --json --space intervals --k 2 {options}")["mean_loss"] == expected
        )


def test_auto_takes_text_gaps_and_words_for_labels(cli):
    gappy = np.where(X[:, 1] < 0.2, None, X[:, 0])
    write("mixed.csv", a=gappy, size=WORDS, label=np.array(["no", "yes"])[Y])
    run = sa.EStochAd(seed=0).run({"a": gappy, "size": WORDS}, np.array(["no", "yes"])[Y])
    assert cli("run mixed.csv --json")["mean_loss"] == run.losses.mean()
    assert "line 2, column 2 ('size'): " in cli("run mixed.csv --space stumps --ignore a", 1)
    assert "column 1 ('a'): the cell is empty" in cli("run mixed.csv --space stumps --ignore 2", 1)


def test_a_named_space_finds_its_classes_in_a_file_and_in_a_pipe(cli, tmp_path):
    content = write(tmp_path / "words.csv", a=X[:, 0], b=X[:, 1], label=WORDS).read_bytes()
    expected = sa.EStochAd(sa.Stumps(), ["high", "low", "mid"], seed=0).run(X, WORDS).losses.mean()
    assert cli("run words.csv --space stumps --json")["mean_loss"] == expected
    for stdin in (content, gzip.compress(content)):
        assert cli("run - --space stumps --json", stdin=stdin)["mean_loss"] == expected
    facts = cli("run - --space stumps --json --classes mid,low,high,none", stdin=content)
    assert (facts["classes"], cli.err) == (["mid", "low", "high", "none"], "")
    assert "unknown label 'mid'" in cli("run words.csv --classes low,high", 1)


def test_a_class_that_comes_late(cli, tmp_path):
    labels = [0, 1] * 600 + [2]
    content = write(tmp_path / "late.csv", a=np.arange(1201) % 7, label=labels).read_bytes()
    assert cli("run late.csv --space thresholds --json")["classes"] == [0, 1, 2]
    assert "line 1202" in cli("run - --space thresholds", 1, stdin=content)


def test_a_labelled_file_as_a_bandit(cli):
    run = sa.BanditEStochAd(sa.Stumps(), 2, seed=0).run(X, 1 - np.eye(2)[Y])
    facts = cli("run rows.csv --task bandit --space stumps --json --predictions out.csv")
    assert facts["mean_loss"] == run.losses.mean()
    assert table("out.csv")["probability"] == as_words(run.probabilities)
    assert cli("run rows.csv --task bandit --space stumps --paper --json")["certificate"] is None


def test_logged_bandit_data(cli):
    tried = np.random.default_rng(1).integers(0, 2, 300)
    actions, losses = np.array(["left", "right"])[tried], (tried != Y) * 1.0
    bandit, estimate = sa.BanditEStochAd(sa.Stumps(), ["left", "right"], seed=0), 0
    weights = []
    for x, place, action, loss in zip(X, tried, actions, losses, strict=True):
        weights.append(bandit.policy(x)[place])
        estimate += weights[-1] * loss
        bandit.learn(x, action, loss, 0.5)
    write("log.csv", action=actions, loss=losses, probability=[0.5] * 300, a=X[:, 0], b=X[:, 1])
    write("ads.csv", a=X[:, 0], b=X[:, 1], ad=actions, click=1 - losses, p=[0.5] * 300)
    named = "--action-column ad --reward-column click --probability-column p"
    for command in ("log.csv", f"ads.csv {named}"):
        facts = cli(f"run {command} --task bandit --space stumps --json")
        assert facts["mean_loss"] == pytest.approx(estimate / sum(weights), rel=1e-12)
        assert facts["estimate"]["low"] < facts["estimate"]["value"] < facts["estimate"]["high"]
    for row, place in (("left,2,0.5", "2 ('loss')"), ("left,1,0", "3 ('probability')")):
        content = f"action,loss,probability,a\nright,0,1,1\n{row},1\n".encode()
        assert f"line 3, column {place}" in cli("run - --task bandit", 1, stdin=content)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}),
        ("--loss squared --target-range 0 6", {"loss": "squared", "target_range": (0, 6)}),
        ("--loss pinball --quantile 0.9", {"loss": "pinball", "quantile": 0.9}),
    ],
)
@pytest.mark.parametrize("space", ["Auto", "Monotone"])
def test_regression(cli, space, options, arguments):
    write("amounts.csv", a=X[:, 0], amount=TARGETS)
    run = sa.EStochAdRegressor(getattr(sa, space)(), seed=0, **arguments).run(X[:, 0], TARGETS)
    facts = cli(f"run amounts.csv --task regress --space {space} --json {options}")
    assert facts["mean_loss"] == pytest.approx(run.losses.mean(), rel=1e-12)


def test_the_summary(cli):
    text = " ".join(cli("run rows.csv --space halfspaces --max-experts 50").split())
    for words in ("learning? Yes", "a second", "cost the paper's rate", "is at most", "leaders"):
        assert words in text


def test_a_file_cannot_write_formulas_or_steer_the_terminal(cli):
    labels = np.array(["=1+1", "@b\x1b[2J"])[Y]
    write("odd.csv", **{"\x1b[31ma": X[:, 0], "label": labels})
    assert "\x1b" not in cli("run odd.csv --space stumps --predictions out.csv --checkpoint model")
    cli("predict model odd.csv --predictions scores.csv")
    for path in ("out.csv", "scores.csv"):
        for name, cells in table(path).items():
            assert not any(cell.startswith(tuple("=@")) for cell in [name, *cells])
    write("signs.csv", a=X[:, 0], label=2 * Y - 1)
    cli("run signs.csv --space stumps --predictions out.csv")
    assert set(table("out.csv")["prediction"]) == {"-1", "1"}


def test_doubts_go_to_standard_error(cli):
    write("people.csv", name=[f"p{i}" for i in range(300)], a=X[:, 0], label=Y)
    cli("run people.csv --json")
    assert "column 1 ('name') looks like an identifier" in cli.err
    cli("run people.csv --json --ignore name")
    assert cli.err == ""


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("", 2, "usage"),
        ("run rows.csv --space circles", 2, "invalid choice"),
        ("run rows.csv --seed -1", 2, "whole number"),
        ("run rows.csv --paper", 2, "--paper needs --space"),
        ("run rows.csv --space linear", 2, "--task classify takes"),
        ("run rows.csv --loss squared", 2, "needs --task regress"),
        ("run rows.csv --eta nan", 2, "eta must be"),
        ("run rows.csv --classes 0,0.0", 2, "twice"),
        ("run rows.csv --features a,label", 2, "two roles"),
        ("run rows.csv --task bandit --action-column a", 2, "--probability-column"),
        ("run rows.csv --encoding rot13", 2, "not a text encoding"),
        ("run rows.csv --plot run.txt", 2, "must end in"),
        ("run rows.csv --predictions ./rows.csv", 2, "overwrite the input"),
        ("run rows.csv --checkpoint rows.csv", 2, "overwrite the input"),
        ("run rows.csv --checkpoint c --predictions c", 2, "overwrite the file of --checkpoint"),
        ("run rows.csv --checkpoint c --predictions -", 2, "ordinary file"),
        ("run rows.csv --label colour", 1, "the columns are 'a', 'b', 'label'"),
        ("run rows.csv --ignore a,b", 1, "no column is left"),
        ("run rows.csv --label a", 1, "--task regress"),
        ("run rows.csv --space thresholds", 1, "1 feature"),
        ("run -", 1, "empty"),
        ("predict rows.csv rows.csv", 1, "not a stochad checkpoint"),
        ("run absent.csv", 3, "absent.csv: No such file"),
        ("run .", 3, "error: .: "),
        ("run rows.csv --checkpoint absent/c", 3, "folder does not exist"),
        ("demo --rows rows.csv", 3, "exists"),
        ("run rows.csv --space halfspaces --paper --max-experts 99", 4, "would fit"),
    ],
)
def test_errors(cli, tmp_path, command, code, words):
    before = (tmp_path / "rows.csv").read_bytes()
    assert words in cli(command, code)
    assert (tmp_path / "rows.csv").read_bytes() == before


@pytest.mark.parametrize("options", ["", "--space stumps", "--task bandit", "--task regress"])
def test_a_header_alone_leaves_old_output_alone(cli, tmp_path, options):
    (tmp_path / "out.csv").write_text("old")
    line = f"run - --predictions out.csv --overwrite {options}"
    assert "no rows" in cli(line, 1, stdin=b"a,label\n")
    assert (tmp_path / "out.csv").read_text() == "old"


def test_predict_matches_columns_by_name_or_by_place(cli, tmp_path):
    cli("run rows.csv --space stumps --checkpoint model --seed 0")
    learner = sa.load("model")
    draws, chances = [learner.predict(x) for x in X], [learner.predict_proba(x)[1] for x in X]
    write("turned.csv", other=WORDS, B=X[:, 1], a=X[:, 0])
    np.savetxt("bare.csv", X, delimiter=",")
    np.savetxt("bare_with_label.csv", np.column_stack([X, Y]), delimiter=",")
    before = (tmp_path / "model").read_bytes()
    for name in ("rows", "turned", "bare", "bare_with_label"):
        (tmp_path / "out.csv").write_text(cli(f"predict model {name}.csv"))
        out = table("out.csv")
        assert (out["prediction"], out["p(1)"]) == (as_words(draws), as_words(chances))
    assert "no column 'b'" in cli("predict model turned.csv --ignore B", 1)
    assert "overwrite" in cli("predict model rows.csv --predictions model", 2)
    assert (tmp_path / "model").read_bytes() == before


def test_predict_reads_codes_as_it_did_in_training(cli):
    codes = (10 * X[:, 0]).astype(int)
    write("codes.csv", code=codes, label=codes % 2)
    cli("run codes.csv --text code --checkpoint model")
    cli("predict model codes.csv --predictions out.csv")
    learner = sa.load("model")
    expected = [learner.predict_proba([str(code)])[1] for code in codes]
    assert table("out.csv")["p(1)"] == as_words(expected)


@pytest.mark.parametrize("kind", ["classifier", "bandit", "regressor"])
def test_predict_takes_a_learner_saved_from_python(cli, kind):
    if kind == "bandit":
        learner = sa.BanditEStochAd(sa.Stumps(), 2, seed=0)
        learner.run(X, 1 - np.eye(2)[Y])
    else:
        learner = (sa.EStochAd if kind == "classifier" else sa.EStochAdRegressor)(seed=0)
        learner.run(X, Y)
    learner.save("model")
    assert "--ignore" in cli("predict model rows.csv", 1)
    cli("predict model rows.csv --ignore label --predictions out.csv")
    expected = [learner.choose(x)[0] if kind == "bandit" else learner.predict(x) for x in X]
    assert table("out.csv")["prediction"] == as_words(expected)
    assert "no `stochad run` to resume" in cli("run rows.csv --checkpoint model", 1)


def test_the_demo_learns_its_stream(cli, tmp_path):
    facts = cli("demo --rounds 400 --json --rows demo.csv --plot run.png")
    assert facts["mean_loss"] < 0.3
    assert facts["mean_loss"] == cli("run demo.csv --space halfspaces --json")["mean_loss"]
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_version_and_help(cli):
    assert cli("--version").startswith("stochad 0.")
    assert "exit codes" in cli("--help")
    for command in ("run", "predict", "demo", "simulate"):
        assert "usage" in cli(f"{command} --help")


def test_totals_do_not_depend_on_batches_and_stay_small():
    losses = np.random.default_rng(0).random(200_000)
    whole, parts = Totals().plus(losses, losses / 2), Totals()
    for part in np.array_split(losses, 37):
        parts = parts.plus(part, part / 2)
    np.testing.assert_array_equal(parts.curve(), whole.curve())
    rounds, means, _ = whole.curve()
    assert len(rounds) < 1000
    assert rounds[-1] == 200_000
    np.testing.assert_allclose(means, np.cumsum(losses)[rounds.astype(int) - 1] / rounds)


def test_a_delay_spans_the_batches_of_a_file(cli):
    facts = cli("run rows.csv --delay 25 --classes 0,1 --json")
    run = sa.EStochAd(classes=2, seed=0).run({"a": X[:, 0], "b": X[:, 1]}, Y, delay=25)
    assert facts["mean_expected_loss"] == pytest.approx(run.expected_losses.mean())
    assert "cannot hold" in cli("run rows.csv --delay 25 --checkpoint model", code=2)


def test_a_column_weighs_the_rows_and_is_no_feature(cli):
    write("rows.csv", a=X[:, 0], w=X[:, 1], label=Y)
    cli("run rows.csv --weight w --classes 0,1 --checkpoint model")
    learner = sa.EStochAd(classes=2, seed=0)
    learner.run({"a": X[:, 0]}, Y, weights=X[:, 1])
    assert sa.load("model").certificate() == learner.certificate()
    write("rows.csv", a=X[:, 0], w=X[:, 1] - (np.arange(300) == 100), label=Y)
    assert "line 102" in cli("run rows.csv --weight w", code=1)


def test_a_log_s_estimate_stays_in_range_and_says_when_it_is_unsupported(cli):
    write("log.csv", a=X[:, 0], action=WORDS, reward=[0] * 300, probability=[1] * 300)
    assert cli("run log.csv --task bandit --json")["mean_loss"] == 1
    assert "never to have tried" in cli.err
    write("log.csv", action=WORDS, reward=Y, probability=[1e-9] + [1 / 3] * 299)
    assert 0 <= cli("run log.csv --task bandit --json")["mean_loss"] <= 1
    assert "Too few" in cli.err


@pytest.mark.parametrize("third", [{}, {"propensity": [0.5] * 300}])
def test_what_looks_like_a_log_is_not_run_as_a_labelled_file(cli, third):
    write("log.csv", a=X[:, 0], action=WORDS, reward=Y, **third)
    assert "--probability-column" in cli("run log.csv --task bandit", code=2)


@pytest.mark.parametrize("kind", ["bandit", "frozen", "recommender"])
def test_evaluate_is_the_library_s(cli, kind):
    table, tried = {"a": X[:, 0], "b": X[:, 1]}, RNG.choice(["low", "mid", "high"], 300)
    rewards, policy = (tried == WORDS) * 1.0, sa.Recommender()
    if kind == "recommender":
        for x, word in zip(X, WORDS, strict=True):
            policy.learn({"b": x[1]}, "high", word == "high", 1.0, ["high"])
    else:
        policy = sa.BanditEStochAd(actions=["low", "mid", "high"], seed=0)
        policy.run(table, WORDS[:, None] != np.array(policy.actions))
    (policy := policy.freeze() if kind == "frozen" else policy).save("model")
    write("log.csv", reward=rewards, **table, action=tried, p=[1 / 3] * 300)
    facts = cli("evaluate model log.csv --probability-column p --json")
    expected = vars(sa.evaluate(policy, table, tried, rewards, [1 / 3] * 300))
    assert {name: facts[name] for name in expected} == pytest.approx(expected)
    assert "95% interval" in cli("evaluate model log.csv --probability-column p")
