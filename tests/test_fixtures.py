"""Files that earlier releases saved must open and go on as they did. Never remake one.

`python tests/test_fixtures.py` adds the files that the current format version still lacks.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from learners import CASES, spread

import stochad as sa
from stochad.checkpoint_file import VERSION

FIXTURES = Path(__file__).parent / "fixtures"
FILES = sorted(path for path in FIXTURES.glob("*/*") if path.suffix != ".json")
SAVED, MORE = 40, 12
WORDS = [{"word": "abc"[t % 3], "size": t % 7 or None} for t in range(SAVED + MORE)]


def cases():
    """For each name: a new learner, the arguments of `run`, and what `load` must be given."""
    table = spread(SAVED + MORE, 4)
    return {
        **{name: (c.make, c.stream(SAVED + MORE), c.supplied) for name, c in CASES.items()},
        "auto-text": (lambda: sa.EStochAd(seed=1), (WORDS, [row["word"] for row in WORDS]), {}),
        "hedge": (lambda: sa.Hedge(4, prior=[1, 2, 3, 4], share=0.01), (table,), {}),
        "exp4": (lambda: sa.Exp4(4, 2, seed=1), ((table > 0.5).astype(int), table[:, :2]), {}),
    }


def going_on(learner, arguments):
    run = learner.run(*(argument[SAVED:] for argument in arguments))
    return [*run.expected_losses.tolist(), *getattr(run, "losses", np.empty(0)).tolist()]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_an_old_file_goes_on_as_it_did(path):
    _, arguments, supplied = cases()[path.stem]
    if path.suffix == ".pkl":
        learner = pickle.loads(path.read_bytes())
    else:
        learner = sa.load(path, **supplied)
    assert learner.rounds == SAVED
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(going_on(learner, arguments), expected, rtol=0, atol=1e-9)


def test_every_kind_of_learner_has_a_file_in_the_current_format():
    assert {path.stem for path in FIXTURES.glob(f"v{VERSION}/*.stochad")} == set(cases())


if __name__ == "__main__":
    folder = FIXTURES / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, arguments, _) in cases().items():
        if not (target := folder / f"{name}.stochad").exists():
            learner = make()
            learner.run(*(argument[:SAVED] for argument in arguments))
            learner.save(target)
            if name == "halfspaces":
                target.with_suffix(".pkl").write_bytes(pickle.dumps(learner))
            target.with_suffix(".json").write_text(json.dumps(going_on(learner, arguments)) + "\n")
