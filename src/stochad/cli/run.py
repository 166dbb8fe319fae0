"""`stochad run`: test, then train, on each row of a file."""

from __future__ import annotations

import argparse
import os
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from stochad.cli import logged, outcomes, resume
from stochad.cli.checkpoints import Checkpoints
from stochad.cli.doubts import note_doubts
from stochad.cli.files.layout import Layout
from stochad.cli.files.predictions import PredictionsFile
from stochad.cli.files.reader import ReadOptions
from stochad.cli.ids import id_column
from stochad.cli.job import Job, add_arguments
from stochad.cli.models import Model
from stochad.cli.options import record_of
from stochad.cli.order import FAULTS, FILE, OrderWatch, Reordered
from stochad.cli.outputs import (
    Outputs,
    check_outputs,
    holds_a_figure,
    holds_scores,
    is_same_file,
    summarising,
)
from stochad.cli.resume import Position, SavedRun
from stochad.cli.source import Source, open_source
from stochad.cli.summary import show, summarise
from stochad.cli.tasks import Classify, LabelledBandit, Regress, Task, label_roles
from stochad.cli.terminal import UsageError, progress_bar, say
from stochad.data.schema import Schema
from stochad.learners import internals
from stochad.reports.totals import Totals

__all__ = ["add_arguments", "main"]

_TASKS: dict[str, Any] = {"classify": Classify, "bandit": LabelledBandit, "regress": Regress}


def main(args: argparse.Namespace) -> int:
    reading = record_of(ReadOptions, args)
    job = record_of(Job, args, reading=reading, is_seeded=args.seed is not None)
    if job.origin is None:
        job = job.for_a_new_learner()
        job.check()
    check_outputs(_paths(job), [0 if job.file == "-" else job.file])
    with Outputs(job.overwrite) as outputs, ExitStack() as stack:
        outputs.lock(job.checkpoint)
        outputs.lock(job.save)
        model = None
        if job.origin is not None:
            model = Model(job.origin)
            job = job.for_a_learner_with(model.settings())
            job.check()
            check_outputs(_paths(job) | {"--save": None}, [model.path])
        if job.outcomes and model is not None:
            outcomes.main(job, model, outputs)
        else:
            _run(stack, job, model, outputs)
    return 0


def _paths(job: Job) -> dict[str, str | None]:
    return {
        "--checkpoint": job.checkpoint,
        "--predictions": job.predictions,
        "--plot": job.plot,
        "--save": job.save,
    }


def _run(stack: ExitStack, job: Job, model: Model | None, outputs: Outputs) -> None:
    began = time.perf_counter()
    if job.checkpoint is not None and os.path.exists(job.checkpoint):
        task, start = _resumed(stack, job, job.checkpoint)
    else:
        task = _task(stack, job, model and model.learner)
        start = Position()
    reader = task.source.reader
    files = model.saved.files_learned() if model and model.saved else []
    check_outputs(_paths(job), reader.files())
    outputs.claim("--predictions", job.predictions, holds_scores)
    outputs.claim("--plot", job.plot, holds_a_figure)
    rounds = model.learner.rounds if model else 0
    outputs.claim("--save", job.save, lambda path: _is_remade(path, task, files, rounds))
    known = [] if job.again else files
    if known and not reader.is_pipe:
        lines = resume.lines_learned(known, task.source)
        if lines:
            reader.skip_to(lines)
            start = Position(lines=lines)
    totals, order = _learn(task, start, outputs)
    seconds = time.perf_counter() - began
    if model is not None and (not totals.rounds or resume.is_among(known, reader)):
        _leave_as_it_was(job, model, outputs, reader.name)
        return
    if model is not None and start.lines:
        say(f"note: it had already learned the first {start.lines:,} lines of {reader.name}")
    if job.save is not None:
        position = Position(totals, reader.line, reader.digest())
        saved = SavedRun(job.settings(), reader.layout, position, task.state(), files)
        outputs.save(task.learner, job.save, resume.extra_of(saved))
    if job.plot is not None:
        title = f"{os.path.basename(reader.name)}, {job.space}"
        outputs.save_figure(totals.plot(title), job.plot)
    with summarising():
        out = sys.stderr if job.predictions == "-" else sys.stdout
        summarise(task, totals, start.totals.rounds, order, seconds, out)


def _is_remade(path: str, task: Task, files: list[tuple[int, str]], rounds: int) -> bool:
    """Whether this run learns all that the model at `path` has, beyond `rounds` of these files."""
    job = task.job
    source = task.source
    if is_same_file(path, job.origin):
        return True
    try:
        learner, saved = resume.load(path)
    except ValueError:
        return False
    if saved is None or source.reader.is_pipe or saved.settings != job.settings():
        return False
    if job.task != "bandit" and learner.pending:
        return False
    if saved.files != files or learner.rounds != rounds + saved.position.totals.rounds:
        return False
    with closing(source.twin()) as reader:
        return saved.position.reached(reader)


def _leave_as_it_was(job: Job, model: Model, outputs: Outputs, name: str) -> None:
    """For a file that the model has learned. From a pipe, that shows only at the end."""
    say(f"note: it has already learned {name}, and is left as it was; --again learns it again")
    learner, saved = resume.load(model.path)
    if job.save is not None and not is_same_file(job.save, model.path):
        outputs.save(learner, job.save, resume.extra_of(saved))
    if job.json:
        out = sys.stderr if job.predictions == "-" else sys.stdout
        show({"rounds": 0, "learner_rounds": learner.rounds}, {}, out)


def _source(stack: ExitStack, job: Job, learner: Any, layout: Layout | None = None) -> Source:
    if learner is not None:
        schema = internals.schema_of(learner)
    else:
        schema = Schema("auto", grows=True) if job.space == "auto" else Schema()
    if job.similar_labels != "refuse":
        schema = replace(schema, similar_labels=job.similar_labels)
    if job.order is not None:
        schema = replace(schema, file=schema.file._replace(order=job.order))
    source = open_source(job.file, job.reading, schema, job.label, layout)
    return stack.enter_context(closing(source))


def _task(stack: ExitStack, job: Job, learner: Any, source: Source | None = None) -> Task:
    source = source or _source(stack, job, learner)
    before = source.schema
    roles = {}
    if job.task == "bandit":
        roles = logged.log_roles(source, job, required=False)
    if roles and (job.delay or job.skip_unlabelled):
        raise UsageError("--delay and --skip-unlabelled are not for logged data")
    if not roles and job.loss_range:
        raise UsageError("--loss-range is for logged bandit data")
    kind = logged.LoggedBandit if roles else _TASKS[job.task]
    roles = roles or label_roles(source, job)
    source.choose_features(roles, job.features, id_column(source, job.id))
    if not source.features and kind is not logged.LoggedBandit:
        hint = "; see --delimiter" if len(source.reader.names) == 1 else ""
        raise source.reader.error(f"no column is left to be a feature{hint}")
    if learner is None:
        doubtful = [name for name in source.features if name not in source.text]
        note_doubts(source.reader, doubtful, source.schema)
    elif job.origin is not None:
        source.note_new_columns(before)
    task = kind(source, job, roles)
    task.begin(learner)
    return task


def _resumed(stack: ExitStack, job: Job, path: str) -> tuple[Task, Position]:
    """The checkpoint's run, with its reader at the next row."""
    learner, saved = resume.load(path)
    if saved is None:
        raise ValueError(f"{path} holds a learner, but no `stochad run` to resume")
    saved.check_settings(job.settings(), path)
    source = _source(stack, job, learner, saved.layout)
    source.reader.leave_out(internals.schema_of(learner).ignored)
    resumed, saved = resume.resumed(learner, saved, source.reader, path)
    if resumed is not learner:
        kept = source.schema
        source.schema = replace(
            internals.schema_of(resumed), missing=kept.missing, similar_labels=kept.similar_labels
        )
    task = _task(stack, job, resumed, source)
    if saved.scores:
        task.restore(saved.scores)
    return task, saved.position


def _learn(task: Task, start: Position, outputs: Outputs) -> tuple[Totals, str]:
    """Learn the remaining rows. Returns the totals, and the order in which they were learned."""
    job = task.job
    source = task.source
    totals = start.totals
    reader = source.reader
    order, watch = _order(task, start)
    with ExitStack() as stack:
        predictions = None
        if job.predictions is not None:
            header = ("line", *task.header)
            is_live = reader.is_pipe or job.checkpoint is not None
            new_draft = None if is_live else outputs.draft
            predictions = stack.enter_context(
                PredictionsFile(job.predictions, header, start.predictions, new_draft)
            )
        reordered = None
        if order != FILE:
            reordered = stack.enter_context(closing(Reordered(order, job.seed or 0)))
            for block in source.blocks():
                reordered.add(block)
        advance = stack.enter_context(progress_bar(reader, "learning", job.predictions != "-"))
        record = SavedRun(job.settings(), reader.layout, start, task.state(), [])
        checkpoints = stack.enter_context(
            Checkpoints(job.checkpoint, job.every, task.learner, record, predictions)
        )
        # The paper's learner checks a whole block against its budget, so a large one fails early.
        for block in source.blocks(start_large=job.paper, reader=reordered):
            checkpoints.begin_block(reader.took_unfinished_line())
            for lines, (losses, expected, columns) in task.play(block):
                totals = totals.plus(losses, expected)
                if predictions is not None:
                    (reordered or predictions).write([lines, *columns])
            if watch is not None:
                watch.add(block)
            if job.checkpoint is not None:
                checkpoints.end_block(Position(totals, reader.line, reader.digest()), task.state())
            advance()
        task.finish()
        if reordered is not None and predictions is not None:
            for columns in reordered.predictions():
                predictions.write(columns)
    if totals.rounds == 0 and not start.lines:
        raise reader.error(
            "no row has a label" if task.unlabelled else "it has a header but no rows"
        )
    if watch is not None and watch.order() != FILE:
        advice = "name the file, so that it can be reordered, or give --order file"
        raise reader.error(f"{FAULTS[watch.order()]}, which spoils the model; {advice}")
    return totals, order


def _order(task: Task, start: Position) -> tuple[str, OrderWatch | None]:
    """The order to learn in and, if only the end of a pipe can confirm it, what is to watch."""
    if task.source.schema.file.order == FILE or start.lines:
        return FILE, None
    watch = OrderWatch(task.source, task.labels_apart())
    if not watch.look_ahead():
        return FILE, watch
    order = watch.order()
    if order != FILE and task.job.checkpoint is not None:
        advice = "use --save in place of --checkpoint, which cannot reorder, or give --order file"
        raise task.source.reader.error(f"{FAULTS[order]}, which would spoil the model; {advice}")
    return order, None
