"""Worker processes serve from the latest frozen model, while the main process learns.

Each answer carries a ticket. The learner gets it back with the row and its label, so it is scored
on what the workers really served.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from itertools import repeat
from pathlib import Path

import numpy as np

import stochad as sa


@lru_cache(maxsize=1)
def opened(path, changed):
    """`changed` is there so that a new file is loaded anew."""
    return sa.load(path)


def serve(path, row):
    decision = opened(path, path.stat().st_mtime_ns).decide(row)
    return decision.probabilities[1], bytes(decision)


def one_day(rng):
    rows = rng.normal(size=(500, 3))
    return rows, rows[:, 0] * rows[:, 1] > 0


def main(shipped):
    rng = np.random.default_rng(0)
    learner = sa.EStochAd(classes=[False, True])
    learner.run(*one_day(rng))
    with ProcessPoolExecutor(2) as workers:
        for _ in range(6):
            learner.freeze().save(shipped)  # the write is atomic, so no worker reads half a model
            rows, labels = one_day(rng)
            answers = workers.map(serve, repeat(shipped), rows, chunksize=50)
            tickets = [ticket for _, ticket in answers]
            learner.run(rows, labels, decisions=tickets)
    report = learner.report()
    assert report.loss < report.baseline_loss / 2
    print(report)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "shipped.stochad"))
