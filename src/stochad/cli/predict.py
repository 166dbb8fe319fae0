"""`stochad predict`: score rows with a saved model, which learns nothing from them."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any

from stochad.cli import options
from stochad.cli.files.predictions import PredictionsFile, likeliest, shown
from stochad.cli.files.reader import FileError, ReadOptions
from stochad.cli.models import Model
from stochad.cli.source import Source, open_source
from stochad.cli.tasks import choices
from stochad.cli.terminal import check_outputs, progress_bar
from stochad.data.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved learner, or a frozen model")
    add("--predictions", default="-", metavar="FILE", help="default: standard output")
    options.add_reading(parser)


def main(args: argparse.Namespace) -> int:
    model = Model(args.model)
    learner = model.learner
    if model.kind == "Recommender":
        raise FileError(args.model, "a recommender needs offers, so call it from Python")
    with ExitStack() as stack:
        source = open_source(args.file, options.record_of(ReadOptions, args), learner.schema)
        reader = stack.enter_context(closing(source)).reader
        check_outputs({"--predictions": args.predictions}, [args.model, *reader.files()])
        source.choose_features({})
        learner.schema = source.schema
        advance = stack.enter_context(progress_bar(reader, "scoring", args.predictions != "-"))
        out = stack.enter_context(PredictionsFile(args.predictions, _header(learner)))
        scored = 0
        for block in source.blocks():
            with source.locating(block):
                out.write([block.lines, *_score(learner, source, source.inputs(block))])
            scored += len(block.lines)
            advance()
    if not scored:
        raise reader.error("it has a header but no rows")
    source.note_passed_over()
    return 0


def _header(learner: Any) -> list[str]:
    if hasattr(learner, "actions"):
        return ["line", "prediction", "probability"]
    if hasattr(learner, "classes"):
        each = [f"p({label})" for label in learner.classes]
        return ["line", "prediction", "likeliest", "probability", *each]
    return ["line", "prediction"]


def _score(learner: Any, source: Source, X: Table) -> list[Iterable[Any]]:
    if hasattr(learner, "actions"):
        return [*choices(learner, source.rows(learner, X, learning=False))]
    if not hasattr(learner, "classes"):
        return [learner.predict_many(X).tolist()]
    table = learner.predict_proba_many(X)
    return [shown(learner.predict_many(X)), *likeliest(table, learner.classes), *table.T.tolist()]
