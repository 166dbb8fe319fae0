"""What earlier releases stored must open and answer as it did. Never remake a file."""

import json
import pickle
import shutil

import numpy as np
import pytest
from stored import COMMANDS, FIXTURES, LEARNERS, MIXES, OBJECTS, PLANES, command_answers, plain

import stochad as sa
from stochad.checkpoint import file as checkpoint_file


def files(pattern, wanted=lambda path: True):
    paths = sorted(path for path in FIXTURES.glob(pattern) if path.suffix in (".stochad", ".pkl"))
    paths = [path for path in paths if wanted(path)]
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(FIXTURES)))


def is_mix(path):
    return path.stem in MIXES or (path.stem in PLANES and path.parent.name != "v1")


def opened(path):
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())
    return sa.load(path, **LEARNERS[path.stem].supplied)


def recorded(path, suffix=".json"):
    return json.loads(path.with_suffix(suffix).read_text())


def assert_close(found, expected):
    if isinstance(expected, dict):
        for key, entry in expected.items():
            assert_close(found[key], entry)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=0, abs=1e-9, nan_ok=True)
    else:
        assert found == expected


@files("*/*")
def test_an_old_learner_gives_the_answers_that_it_gave(path):
    found, expected = LEARNERS[path.stem].answers(opened(path)), recorded(path, ".answers.json")
    if is_mix(path):
        # A new lane has no weight, but it has a name, and it can change how the others are listed.
        del expected["leaders"]
    assert_close(found, expected)


@files("*/*", lambda path: not is_mix(path))
def test_an_old_grid_or_kernel_goes_on_as_it_did(path):
    saved, learner = LEARNERS[path.stem], opened(path)
    assert learner.rounds == saved.rounds
    np.testing.assert_allclose(saved.going_on(learner), recorded(path), rtol=0, atol=1e-9)


@files("*/*", is_mix)
def test_an_old_mix_takes_the_shape_of_a_new_one_and_is_then_saved_like_any(path, tmp_path):
    saved, learner = LEARNERS[path.stem], opened(path)
    learner.save(tmp_path / "again")
    assert saved.going_on(sa.load(tmp_path / "again")) == saved.going_on(learner)
    old, new = learner._saved_state(), saved.trained()._saved_state()
    assert old["predictor"].keys() == new["predictor"].keys()
    assert old["loop"].keys() == new["loop"].keys()
    parameters = [state["predictor"]["settings"]["parameters"].keys() for state in (old, new)]
    assert parameters[0] == parameters[1]
    assert len(old["loop"]["lane"]["lanes"]) == len(new["loop"]["lane"]["lanes"])


@files("*/objects/serving-*", lambda path: "bandit" not in path.stem and "regress" not in path.stem)
def test_a_decision_that_waited_through_an_upgrade_is_learned(path):
    learner, _, decision = opened(path)
    saved = LEARNERS[path.stem.removeprefix("serving-").removeprefix("older-")]
    rows, labels = saved.rest()
    prompt = pickle.loads(pickle.dumps(learner))
    learner.learn(rows[0], labels[0], decision=decision)
    prompt.learn(rows[0], labels[0])
    assert learner.rounds == saved.rounds + 1
    assert learner.policy(rows[1]) == pytest.approx(prompt.policy(rows[1]), abs=1e-6)


def test_an_auto_from_0_1_0_learns_words_and_keeps_its_old_categories():
    learner = opened(FIXTURES / "v1" / "auto-text.stochad")
    assert learner.predict_proba({"word": "a"}).max() > 0.8
    assert learner.predict_proba({"word": " a"}).max() < 0.8  # it never trimmed its categories
    labels = np.random.default_rng(0).choice(list("abc"), 1500)
    rows = [{"note": f"row {t} is plainly of kind {y}{y}"} for t, y in enumerate(labels)]
    assert learner.run(rows, labels).losses[-300:].mean() < 0.05


@files("*/objects/*")
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_an_old_pickle_still_works(path):
    assert_close(plain(OBJECTS[path.stem][1](opened(path))), recorded(path))


@files("*/commands/*")
def test_an_old_run_of_the_command_scores_and_resumes(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(path, "model")
    expected = recorded(path)
    if path.stem in MIXES:
        del expected["mean_expected_loss"]  # it covers later rounds
    assert_close(command_answers(path.stem), expected)


def test_every_kind_of_learner_has_a_file_from_the_last_release():
    folder = max(FIXTURES.glob("v*"))
    assert {path.stem for path in folder.glob("*.stochad")} == set(LEARNERS)
    assert {path.stem for path in folder.glob("commands/*")} == set(COMMANDS)


def test_the_long_files_hold_what_only_a_long_run_has():
    def lane(name):
        content = (FIXTURES / "v1" / f"{name}.stochad").read_bytes()
        return checkpoint_file.decode(content)["learner"]["lane"]

    pool = lane("long-halfspaces")["pool"]
    assert pool["charged"].min() < pool["charged"].max()  # some planes sleep
    mix = lane("long-auto")
    assert mix["resting"]
    assert min(tree["base"] for tree in mix["lanes"][1]["forest"]["trees"]) > 0  # all replanted


def test_halfspaces_from_0_1_0_mean_the_grid():
    spaces = [opened(FIXTURES / "v1" / f"halfspaces.{kind}").space for kind in ("stochad", "pkl")]
    spaces.append(opened(FIXTURES / "v1" / "objects" / "spaces.pkl")[4])
    assert spaces == [sa.Halfspaces(method="grid")] * 3
