"""The readers beside pandas, the cost of small frames and of unlabelled rows, and memory."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import report, seconds

import stochad as sa
from stochad.cli import main
from stochad.cli.feedback import LabelColumn
from stochad.cli.files.reader import ReadOptions
from stochad.cli.source import open_source
from stochad.data.encoding import encode
from stochad.data.schema import Schema

PAGE = "benchmarks/reading.md"
ROWS = 200_000
cpu_seconds = partial(seconds, repeats=5, clock=time.process_time)


def read(path):
    """What `stochad run` does with a file, short of learning from it."""
    source = open_source(str(path), ReadOptions(), Schema("auto", grows=True))
    source.choose_features({"label": "label"})
    labels = LabelColumn(source, "label", "")
    schema, rows = source.schema, 0
    for block in source.blocks():
        schema = encode(schema, source.inputs(block), learning=True).schema
        rows += len(labels.read(block))
    source.close()
    assert rows == ROWS


def files(folder):
    """Each case's name, its file, and how pandas reads that."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 10)).round(6)).add_prefix("x")
    numbers["label"] = rng.integers(0, 2, ROWS)
    words = numbers.assign(x0=rng.choice(["red", "green", "blue"], ROWS))
    gaps = words.assign(x1=numbers.x1.mask(rng.random(ROWS) < 0.1))
    for name, file, frame, form in [
        ("numbers", "a.csv", numbers, {}),
        ("numbers, gzipped", "a.csv.gz", numbers, {}),
        ("semicolons and decimal commas", "a.csv", numbers, {"sep": ";", "decimal": ","}),
        ("a text column", "a.csv", words, {}),
        ("a text column and gaps", "a.csv", gaps, {}),
    ]:
        frame.to_csv(folder / file, index=False, **form)
        yield name, folder / file, partial(pd.read_csv, **form)
    gaps.to_json(folder / "a.jsonl", orient="records", lines=True)
    yield "the same as JSON Lines", folder / "a.jsonl", partial(pd.read_json, lines=True)
    gaps.to_parquet(folder / "a.parquet")
    yield "the same as Parquet", folder / "a.parquet", pd.read_parquet


def speed(folder):
    rows = []
    for name, path, with_pandas in files(folder):
        ours = cpu_seconds(partial(read, path))
        theirs = cpu_seconds(partial(with_pandas, path))
        rows.append([name, f"{ROWS / ours:,.0f}", f"{ROWS / theirs:,.0f}", f"{ours / theirs:.1f}"])
    header = ["file", "stochad, rows/s", "pandas, rows/s", "time / pandas"]
    report(PAGE, "speed", header, rows)


def overheads(folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40_000, 10)).round(4)).add_prefix("x")
    labels = (frame["x0"] > 0).astype("Int64")
    learner = sa.EStochAd(seed=0)
    learner.run(frame[:2000], labels[:2000])
    small = frame[:10]
    by_hand = seconds(lambda: learner.predict_proba_many(small.to_dict("records")), 200)
    small_frame, its_dicts = (
        seconds(partial(learner.predict_proba_many, X), 200)
        for X in (small, small.to_dict("records"))
    )

    def run_seconds(column):
        frame.assign(label=column).to_csv(folder / "a.csv", index=False)
        with contextlib.redirect_stdout(io.StringIO()):
            return cpu_seconds(partial(main, ["run", str(folder / "a.csv"), "--skip-unlabelled"]))

    scattered = run_seconds(labels.mask(rng.random(len(labels)) < 0.5)) / run_seconds(labels)
    rows = [
        ["Scoring a pandas frame of 10 rows", "making its dicts first", small_frame / by_hand],
        ["The same", "dicts that are ready", small_frame / its_dicts],
        ["A file with half its labels missing", "the file with all of them", scattered],
    ]
    rows = [[case, baseline, f"{ratio:.2f}"] for case, baseline, ratio in rows]
    report(PAGE, "overheads", ["case", "beside", "time ratio"], rows)


def peak_megabytes(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as child:
        process, peak = psutil.Process(child.pid), 0
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    assert child.returncode == 0
    return f"{peak / 1e6:.0f}"


def memory(folder):
    x, coin = np.random.default_rng(0).random((2, 100_000))
    labels = (x > 0.4) ^ (coin < 0.1)
    block = "".join(map("{:.6f},{:d}\n".format, x.tolist(), labels.tolist()))
    path, rows = folder / "long.csv", []
    for copies in (1, 10, 100):
        with path.open("w") as file:
            file.writelines(["x,label\n", *[block] * copies])
        options = ["--space", "thresholds", "--history", "10000", "--classes", "0,1"]
        ours = peak_megabytes("-m", "stochad", "run", str(path), *options)
        theirs = peak_megabytes("-c", f"import pandas; pandas.read_csv({str(path)!r})")
        rows.append([f"{copies * len(x):,}", ours, theirs])
    report(PAGE, "memory", ["rows", "`stochad run`, MB", "`pandas.read_csv`, MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        speed(Path(name))
        overheads(Path(name))
        memory(Path(name))
