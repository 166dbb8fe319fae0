"""`stochad report`: say whether a saved learner is still working."""

from __future__ import annotations

import argparse
import sys
from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np

from stochad._base.limits import MOST_REPORTED
from stochad.cli import options
from stochad.cli.files.reader import Block, FileError, ReadOptions
from stochad.cli.models import Model
from stochad.cli.source import Source, open_source
from stochad.cli.summary import show
from stochad.cli.terminal import UsageError
from stochad.data.table import Records
from stochad.learners import internals

SAMPLED_ROWS = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved classifier or regressor")
    add("--last", type=options.count, default=1000, metavar="N",
        help="the rounds that count as lately (default: 1000)")  # fmt: skip
    add("--json", action="store_true", help="print one JSON object")
    options.add_reading(parser, nargs="?")


def main(args: argparse.Namespace) -> int:
    if not 1 <= args.last <= MOST_REPORTED:
        raise UsageError(f"--last must be from 1 to {MOST_REPORTED:,}")
    model = Model(args.model)
    learner = model.learner
    if model.is_frozen or model.kind not in ("EStochAd", "EStochAdRegressor"):
        raise FileError(args.model, "a report needs a classifier or a regressor that still learns")
    if args.file is None:
        report = learner.report(last=args.last)
    else:
        reading = options.record_of(ReadOptions, args)
        with closing(open_source(args.file, reading, internals.schema_of(learner))) as source:
            source.choose_features({})
            internals.set_schema(learner, source.schema)
            block = _sample(source)
            with source.locating(block):
                report = learner.report(source.inputs(block), args.last)
    facts = asdict(report) | {"pending": learner.pending, "expired": learner.expired}
    verdict, calibration, *columns = report.sentences()
    sections = {"working?": [verdict], "forecasts": [calibration], "columns": columns}
    if learner.pending or learner.expired:
        sections["waiting"] = [f"{learner.pending:,} rows; {learner.expired:,} have expired"]
    show(facts if args.json else {}, sections, sys.stdout)
    return 0


def _sample(source: Source) -> Block:
    """Rows from all over the file, in flat memory."""
    rng = np.random.default_rng(0)
    kept: list[tuple[float, int, Any]] = []
    for block in source.blocks():
        limit = kept[-1][0] if len(kept) == SAMPLED_ROWS else 1
        keys = rng.random(len(block.lines))
        for row in np.flatnonzero(keys < limit).tolist():
            kept.append((keys[row], block.lines[row], block.table.row(row)))
        kept = sorted(kept, key=lambda entry: entry[0])[:SAMPLED_ROWS]
    if not kept:
        raise source.reader.error("it has a header but no rows")
    return Block([line for _, line, _ in kept], Records([row for _, _, row in kept]))
