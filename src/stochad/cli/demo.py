"""`stochad demo`: write a generated stream to a file, and give it to `stochad run`."""

from __future__ import annotations

import argparse
import os
import tempfile

import numpy as np

from stochad.cli import run
from stochad.cli.options import count
from stochad.cli.terminal import UsageError

NOISE = 0.1
RULE = "label = 1 if 2*x1 - x2 > 0.5, else 0"
BLOCK_ROWS = 2**16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rounds", type=count, default=60_000, metavar="N", help="default: 60000")
    add("--space", choices=["halfspaces", "stumps", "auto"], default="halfspaces")
    add("--seed", type=count, default=0, metavar="N", help="for the rows and the learner")
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", metavar="FILE", help="draw the mean loss against the round")
    add("--rows", metavar="FILE", help="keep the generated rows in this new CSV file")


def main(args: argparse.Namespace) -> int:
    if args.rounds == 0:
        raise UsageError("--rounds must be at least 1")
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    with tempfile.TemporaryDirectory() as folder:
        options = parser.parse_args(["-"], namespace=args)
        options.file = os.path.abspath(args.rows or os.path.join(folder, "demo.csv"))
        _write_rows(options.file, args.rounds, args.seed)
        if not args.json:
            print(f"A generated stream: {RULE}, with {NOISE:.0%} of the labels flipped.\n")
        return run.main(options)


def _write_rows(path: str, rounds: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with open(path, "x", encoding="ascii") as file:
        file.write("x1,x2,label\n")
        for start in range(0, rounds, BLOCK_ROWS):
            x1, x2, coin = rng.random((min(BLOCK_ROWS, rounds - start), 3)).T
            labels = (2 * x1 - x2 > 0.5) ^ (coin < NOISE)
            rows = map("{:.6f},{:.6f},{:d}\n".format, x1.tolist(), x2.tolist(), labels.tolist())
            file.writelines(rows)
