"""`stochad evaluate`: what a saved policy would have earned on a log."""

from __future__ import annotations

import argparse
import sys
from contextlib import closing
from typing import Any

import numpy as np

from stochad.cli import logged, options
from stochad.cli.files.reader import FileError, ReadOptions
from stochad.cli.models import Model
from stochad.cli.source import open_source
from stochad.cli.summary import show
from stochad.cli.tasks import all_labels
from stochad.cli.terminal import UsageError, progress_bar
from stochad.learners import internals
from stochad.learners.evaluation import View, estimate_unlearned, view_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved bandit or recommender, frozen or not")
    add("--alpha", type=float, default=0.05, help="the interval's risk (default: 0.05)")
    add("--json", action="store_true", help="print one JSON object")
    options.add_log(parser, "the log")
    options.add_reading(parser, "LOG")


def main(args: argparse.Namespace) -> int:
    if not 0 < args.alpha < 1:
        raise UsageError("--alpha must lie strictly between 0 and 1")
    model = Model(args.model)
    learner = model.learner
    if model.kind not in ("BanditEStochAd", "Recommender"):
        raise FileError(args.model, "it holds no bandit or recommender")
    is_recommender = model.kind == "Recommender"
    span = args.loss_range or (learner.reward_range if is_recommender else learner.loss_range)
    reading = options.record_of(ReadOptions, args)
    with closing(open_source(args.file, reading, internals.schema_of(learner))) as source:
        roles = logged.log_roles(source, args, required=True)
        source.choose_features(roles)
        internals.set_schema(learner, source.schema)
        log = logged.Log(source, roles, span)
        offer = None
        if is_recommender:
            offer = all_labels(source, log.actions)
        else:
            log.actions.declare(learner.actions)
        parts = []
        with progress_bar(source.reader, "evaluating") as advance:
            for block in source.blocks():
                actions, outcomes, chances = (column.read(block) for column in log.columns)
                X: Any = source.inputs(block)
                if is_recommender and not source.features:
                    X = None
                with source.locating(block):
                    view = view_of(learner, X, [[action] for action in actions.tolist()], offer)
                parts.append([*view, chances[:, np.newaxis], outcomes[:, np.newaxis]])
                advance()
    if not parts:
        raise source.reader.error("it has a header but no rows")
    source.note_passed_over()
    own, contexts, marks, chances, outcomes = map(np.concatenate, zip(*parts, strict=True))
    try:
        view = View(own, contexts, marks)
        estimate = estimate_unlearned(learner, view, chances, outcomes, log.range, args.alpha)
    except ValueError as error:
        raise source.reader.error(str(error)) from None
    facts, sections = log.summary(estimate)
    facts = {"rows": len(own), **facts} if args.json else {}
    show(facts, {"rows": [f"{len(own):,}"], **sections}, sys.stdout)
    return 0
