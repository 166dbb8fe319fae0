"""`stochad predict`: score rows with a saved model, which learns nothing from them."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

from stochad._base import draws
from stochad._base.seeds import key_from
from stochad._base.text import as_text
from stochad.cli import options, resume
from stochad.cli.answers import likeliest, shown
from stochad.cli.files.predictions import PredictionsFile
from stochad.cli.files.reader import FileError, ReadOptions
from stochad.cli.ids import IdColumn, id_column
from stochad.cli.models import Model
from stochad.cli.outputs import Outputs, check_outputs, holds_scores, is_same_file
from stochad.cli.source import Source, open_source
from stochad.cli.tasks import choices
from stochad.cli.terminal import UsageError, progress_bar, say
from stochad.data.table import Table
from stochad.learners import internals
from stochad.learners.results import probability_names, quantile_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved learner, or a frozen model")
    add("--predictions", default="-", metavar="FILE", help="default: standard output")
    add("--id", metavar="COLUMN", help="copy this column into the scores")
    add("--explain", type=options.count, default=0, metavar="N", help="add the top N reasons")
    add("--save", metavar="MODEL", help="save the learner with these rows, to wait for outcomes")
    add("--seed", type=options.count, metavar="N", help="default: the model's, or else new draws")
    options.add_overwrite(add)
    options.add_reading(parser)


def main(args: argparse.Namespace) -> int:
    if args.save == "-":
        raise UsageError("--save needs the name of a file")
    paths = {"--predictions": args.predictions, "--save": args.save}
    check_outputs(paths, [])
    with Outputs(args.overwrite) as outputs:
        outputs.lock(args.save)
        model = _opened(args)
        learner = model.learner
        reading = options.record_of(ReadOptions, args)
        with closing(open_source(args.file, reading, internals.schema_of(learner))) as source:
            check_outputs({"--predictions": args.predictions}, [args.model])
            check_outputs(paths, source.reader.files())
            outputs.claim("--predictions", args.predictions, holds_scores)
            outputs.claim("--save", args.save, lambda path: is_same_file(path, args.model))
            expired = _score_all(model, source, outputs, args)
        source.note_passed_over()
        if expired:
            say(f"note: {expired:,} older rows no longer wait, as the learner's limit is reached")
        if args.save is not None:
            outputs.save(learner, args.save, resume.extra_of(model.saved))
    return 0


def _opened(args: argparse.Namespace) -> Model:
    model = Model(args.model)
    if model.kind == "Recommender":
        raise FileError(args.model, "a recommender needs offers, so call it from Python")
    if args.save is not None and (model.is_frozen or model.kind == "BanditEStochAd"):
        raise UsageError("--save is for a classifier or a regressor that still learns")
    if args.explain and model.kind == "BanditEStochAd":
        raise UsageError("--explain is for a classifier or a regressor")
    if args.save is None and not model.is_frozen:
        internals.forget_what_is_served(model.learner)
    draws.renew(model.learner)
    if args.seed is not None:
        draws.fix(model.learner, key_from(args.seed))
    return model


def _score_all(model: Model, source: Source, outputs: Outputs, args: argparse.Namespace) -> int:
    """Write the scores. Returns how many older rows expired."""
    learner = model.learner
    reader = source.reader
    name = id_column(source, args.id)
    ids = None if name is None else IdColumn(source, name)
    source.choose_features({}, identity=name)
    # Today's file has no label, and its form says nothing of the next that is learned.
    internals.set_schema(learner, replace(source.schema, file=internals.schema_of(learner).file))
    header = ["line", *([] if name is None else [as_text(name)]), *_header(model)]
    reasons = min(args.explain, len(internals.schema_of(learner).fields))
    for rank in range(1, reasons + 1):
        header += [f"reason_{rank}", f"contribution_{rank}"]
    draft = None if reader.is_pipe else outputs.draft
    scored = expired = 0
    with (
        progress_bar(reader, "scoring", args.predictions != "-") as advance,
        PredictionsFile(args.predictions, header, new_draft=draft) as out,
    ):
        for block in source.blocks():
            columns: list[Iterable[Any]] = [block.lines]
            waiting = None
            if ids is not None:
                columns.append(map(as_text, ids.read(block)))
                waiting = ids.read_distinct(block) if args.save else None
            with source.locating(block):
                X = source.inputs(block)
                scores, dropped = _score(model, source, X, waiting)
                if reasons:
                    scores += _reasons(learner, source.rows(learner, X, learning=False), reasons)
            out.write(columns + scores)
            scored += len(block.lines)
            expired += dropped
            advance()
    if not scored:
        raise reader.error("it has a header but no rows")
    return expired


def _header(model: Model) -> list[str]:
    if model.kind == "BanditEStochAd":
        return ["prediction", "probability"]
    if model.kind == "EStochAd":
        each = probability_names(model.learner.classes)
        return ["prediction", "likeliest", "probability", *each]
    return ["prediction", *quantile_names(model.learner.quantiles)]


def _score(
    model: Model, source: Source, X: Table, ids: list[Any] | None
) -> tuple[list[Iterable[Any]], int]:
    learner = model.learner
    if model.kind == "BanditEStochAd":
        return [*choices(learner, source.rows(learner, X, learning=False))], 0
    served = learner.decide_many(X) if ids is None else learner.decide_many(X, ids)
    columns = [shown(served.predictions)]
    if served.probabilities is not None:
        columns += likeliest(served.probabilities, served.classes)
        columns += served.probabilities.T.tolist()
    if served.quantiles is not None:
        columns += served.quantiles.T.tolist()
    return columns, served.expired


def _reasons(learner: Any, rows: list[Any], count: int) -> list[Iterable[Any]]:
    """For each rank, a column of names and one of contributions."""
    lines = []
    for row in rows:
        largest = list(learner.explain(row).contributions.items())[:count]
        lines.append([cell for name, part in largest for cell in (as_text(name), part)])
    return list(zip(*lines, strict=True))
