import enum
import hashlib
import os
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest
from cases import CASES
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa
from stochad.checkpoint import file as checkpoint_file


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def trained(name="auto", rounds=40):
    case = CASES[name]
    learner = case.make()
    learner.run(*case.stream(rounds))
    return learner


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "learner.stochad"
    trained().save(path)
    return path


def test_a_new_process_goes_on_the_same(tmp_path):
    rows = [{"word": "abc"[t % 3], "size": t % 7} for t in range(200)]
    labels = [row["word"] + "!" for row in rows]
    learner = sa.EStochAd()
    learner.run(rows[:100], labels[:100])
    learner.save(tmp_path / "saved")
    program = (
        "import pickle, sys, stochad\n"
        "run = stochad.load('saved').run(*pickle.load(sys.stdin.buffer))\n"
        "pickle.dump(run, sys.stdout.buffer)\n"
    )
    rest = rows[100:], labels[100:]
    child = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(rest),
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        env=os.environ | {"PYTHONHASHSEED": "123"},
        check=True,
    )
    there, here = pickle.loads(child.stdout), learner.run(*rest)
    assert there.predictions.tolist() == here.predictions.tolist()
    np.testing.assert_allclose(there.probabilities, here.probabilities, rtol=0, atol=1e-9)


def test_any_changed_or_missing_byte_is_noticed(saved):
    content = saved.read_bytes()
    for place in [*range(24), *range(24, len(content), len(content) // 40), len(content) - 1]:
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in (flipped, content[:place], content + content[: place + 1]):
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"cannot load .*learner.stochad"):
                sa.load(saved)


def test_a_newer_format_says_to_upgrade(saved):
    body = bytearray(saved.read_bytes()[:-32])
    body[8:12] = struct.pack("<I", checkpoint_file.VERSION + 1)
    saved.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match="upgrade stochad"):
        sa.load(saved)


def test_a_pickle_is_not_a_checkpoint(saved):
    saved.write_bytes(pickle.dumps(trained()))
    with pytest.raises(ValueError, match="not a stochad checkpoint"):
        sa.load(saved)


def leaves(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from leaves(node[key])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(data=st.data())
def test_wrong_contents_under_a_right_checksum_never_crash(name, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "crafted"
    state = {"kind": type(learner := trained(name, 12)).__name__, "learner": learner._saved_state()}
    state = checkpoint_file.decode(b"".join(checkpoint_file.encode(state | {"extra": None})))
    node, key = data.draw(st.sampled_from(list(leaves(state))))
    wrong = [None, -1, 0, 3, np.nan, "x", [], {}]
    if isinstance(array := node[key], np.ndarray) and array.ndim:
        wrong = [array[:-1], array[:0], array[..., :0], array[::-1], array * 0, array * 0 + 99]
    node[key] = wrong[data.draw(st.integers(0, len(wrong) - 1))]
    path.write_bytes(b"".join(checkpoint_file.encode(state)))
    try:
        loaded = sa.load(path, **CASES[name].supplied)
        loaded.run(*CASES[name].stream(30))
    except ValueError:
        return
    assert loaded.rounds >= 30


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("failure", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "kill"])
def test_a_failed_write_leaves_the_old_file_whole(saved, failure):
    before = saved.read_bytes()
    program = (
        "import resource, signal, stochad\n"
        f"learner = stochad.load({saved.name!r})\n"
        "learner.learn([0.5, 0.5], 1)\n"
        f"signal.signal(signal.SIGXFSZ, signal.{failure})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        f"learner.save({saved.name!r})\n"
    )
    child = subprocess.run([sys.executable, "-c", program], cwd=saved.parent, capture_output=True)
    assert saved.read_bytes() == before
    if failure == "SIG_IGN":
        assert b"File too large" in child.stderr
        assert list(saved.parent.iterdir()) == [saved]
    else:
        assert child.returncode < 0


@pytest.mark.parametrize(("name", "needed"), [("finite", "space"), ("experts", "experts")])
def test_callables_must_be_passed_again(name, needed, tmp_path):
    trained(name).save(tmp_path / "saved")
    with pytest.raises(ValueError, match=f"pass {needed}= to load"):
        sa.load(tmp_path / "saved")


def test_labels_and_names_keep_their_types(tmp_path):
    classes = (True, 2, 2.5, "2", b"2", (2, ("x", b"")), 10**30)
    learner = sa.EStochAd(sa.Stumps(), classes)
    learner.learn({("a", 1): 0, 7: 0}, 2)
    learner.save(tmp_path / "saved")
    loaded = sa.load(tmp_path / "saved")
    assert repr(loaded.classes) == repr(classes)
    assert loaded.columns == (("a", 1), 7)


def test_labels_that_are_objects_are_passed_again_in_any_order(tmp_path):
    learner = sa.EStochAd(seed=0)
    learner.run([0, 1] * 20, [Colour.BLUE, Colour.RED] * 20)
    learner.save(tmp_path / "saved")
    with pytest.raises(ValueError, match="pass classes= to load"):
        sa.load(tmp_path / "saved")
    for twin in (
        sa.load(tmp_path / "saved", classes=list(Colour)),
        pickle.loads(pickle.dumps(learner)),
    ):
        assert twin.predict(0) is Colour.BLUE
