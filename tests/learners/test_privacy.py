"""What a saved file shows of single rows."""

import os
import pickle
import stat

import numpy as np
import pytest

import stochad as sa
from stochad.data.encoding import encode
from stochad.data.table import as_table
from stochad.learners import internals

RNG = np.random.default_rng(0)
ROWS = 1500
CODES = ["".join(RNG.choice(list("bcdfghjkmnpqrstvwxz"), 10)) for _ in range(ROWS)]
TABLE = {
    "account": RNG.integers(10**15, 9 * 10**15, ROWS),
    "x": RNG.normal(size=ROWS),
    "refund": RNG.lognormal(size=ROWS) * (RNG.random(ROWS) < 0.05),
    "name": CODES,
    "note": [f"my code is {code} thanks" for code in CODES],
}
TARGETS = 50_000 + 10_000 * TABLE["x"] + RNG.normal(0, 1000, ROWS)
COINS = RNG.random(ROWS) < 0.5


def arrays_in(state):
    if isinstance(state, np.ndarray | float):
        yield np.ravel(state)
    for part in state.values() if isinstance(state, dict) else state if type(state) is list else ():
        yield from arrays_in(part)


def trained(task):
    if task == "regress":
        learner = sa.EStochAdRegressor(seed=0)
        learner.run(TABLE, TARGETS)
    elif task == "bandit":
        learner = sa.BanditEStochAd(seed=0)
        learner.run(TABLE, np.eye(2)[1 * COINS])
    else:
        learner = sa.EStochAd(seed=0)
        learner.run(TABLE, COINS)
    return learner


@pytest.mark.parametrize("task", ["classify", "regress", "bandit"])
def test_a_frozen_auto_holds_no_single_row_s_cell_or_target(task):
    learner = trained(task)
    cells = encode(internals.schema_of(learner), as_table(TABLE), learning=False).table
    numbers = np.r_[cells[np.isfinite(cells) & (cells != 0)], TARGETS]
    # Some models keep halves of cells, and targets in a larger unit.
    secrets = np.r_[numbers, numbers / 2, TARGETS / 2**24, cells[:, 3]].view(np.uint64)

    def held(state):
        doubles = np.concatenate([part for part in arrays_in(state) if part.dtype == float])
        return np.isin(secrets, doubles.view(np.uint64)).sum()

    assert held(learner._saved_state()) > ROWS
    assert held(learner.freeze()._state) == 0


def test_a_frozen_model_does_not_recall_the_label_of_a_rare_word_or_category():
    learner = trained("classify")
    rows = [{"x": 0.0, "name": code, "note": f"{code} thanks"} for code in CODES]
    recalled = [
        abs(np.corrcoef(model.predict_proba_many(rows)[:, 1], COINS)[0, 1])
        for model in (learner, learner.freeze())
    ]
    assert recalled[0] > 0.3 > 0.08 > recalled[1]


def test_a_checkpoint_spells_common_words_and_no_rare_one():
    learner = sa.EStochAd(seed=0)
    notes = [
        f"{code} {'great' if coin else 'awful'}" for code, coin in zip(CODES, COINS, strict=True)
    ]
    learner.run({"note": notes}, COINS)
    content = pickle.dumps(learner)
    spelled = [word for word in [*CODES, "awful"] if word.encode("utf-32-le") in content]
    assert spelled == ["awful"]
    assert not any(code.encode() in content for code in CODES)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_new_checkpoint_is_private_and_a_frozen_model_is_not(tmp_path):
    learner, before = trained("classify"), os.umask(0o022)
    try:
        learner.save(tmp_path / "model")
        learner.freeze().save(tmp_path / "frozen")
        (tmp_path / "shared").touch(0o640)
        learner.save(tmp_path / "shared")
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"model": 0o600, "frozen": 0o644, "shared": 0o640}
