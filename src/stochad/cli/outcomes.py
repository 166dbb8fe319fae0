"""`stochad run --outcomes`: learn the labels of rows that wait in a model under their ids."""

from __future__ import annotations

import sys
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from stochad.cli import resume
from stochad.cli.feedback import LabelColumn, NumberColumn, weight_column
from stochad.cli.ids import IdColumn, id_column
from stochad.cli.job import Job
from stochad.cli.models import Model
from stochad.cli.outputs import Outputs, check_outputs, is_same_file, summarising
from stochad.cli.source import Source, open_source
from stochad.cli.summary import show
from stochad.cli.terminal import UsageError
from stochad.data.ids import hashed_ids
from stochad.learners import internals


def main(job: Job, model: Model, outputs: Outputs) -> None:
    learner = model.learner
    if job.task == "bandit":
        raise UsageError("--outcomes is for a classifier or a regressor; a bandit learns a log")
    outputs.claim("--save", job.save, lambda path: is_same_file(path, job.origin))
    schema = internals.schema_of(learner)
    if job.similar_labels != "refuse":
        schema = replace(schema, similar_labels=job.similar_labels)
    with closing(open_source(job.file, job.reading, schema, job.label)) as source:
        check_outputs({"--save": job.save}, source.reader.files())
        ids, labels, weights, unlabelled = _read(source, job, learner)
    counts = learner.learn_outcomes(ids, labels, weights)
    if job.save is not None:
        outputs.save(learner, job.save, resume.extra_of(model.saved))
    facts = counts._asdict() | {"unlabelled": unlabelled, "pending": learner.pending}
    facts |= {"expired": learner.expired, "learner_rounds": learner.rounds}
    sections = {
        "outcomes": [
            f"{counts.learned:,} learned, {counts.repeated:,} already learned, "
            f"{counts.unknown:,} with an unknown id, {unlabelled:,} with no label"
        ],
        "waiting": [f"{learner.pending:,} rows; {learner.expired:,} have expired"],
    }
    if counts.learned:
        report = learner.report()
        facts["report"] = asdict(report)
        sections["report"] = report.sentences()
    with summarising():
        show(facts if job.json else {}, sections, sys.stdout)
        source.note_passed_over()


def _read(source: Source, job: Job, learner: Any) -> tuple[list[Any], list[Any], Any, int]:
    """The ids, labels and weights of the rows that have a label, and the number that have none."""
    identity, label, weight = _columns(source, job)
    identities = IdColumn(source, identity)
    outcomes = _outcome_column(source, label, job, learner)
    weighing = None if weight is None else weight_column(source, weight)
    ids = []
    labels = []
    weights = []
    rows = 0
    for block in source.blocks():
        found = outcomes.read(block).tolist()
        cells = identities.read(block)
        with source.locating(block):
            hashed_ids(cells, len(cells), distinct=False)
        shares = np.ones(len(cells)) if weighing is None else weighing.read(block)
        rows += len(cells)
        for cell, outcome, share in zip(cells, found, shares.tolist(), strict=True):
            if outcome is not None and outcome == outcome:
                ids.append(cell)
                labels.append(outcome)
                weights.append(share)
    return ids, labels, None if weighing is None else weights, rows - len(ids)


def _columns(source: Source, job: Job) -> tuple[str, str, str | None]:
    """Those of the id, the label and any weight."""
    reader = source.reader
    known = source.schema.roles
    identity = id_column(source, job.id)
    if identity is None:
        raise UsageError("--outcomes needs --id, with the column that holds each row's id")
    weight = source.find(known["weight"]) if "weight" in known else None
    if job.weight is not None:
        weight = source.column(job.weight, "--weight")
    spare = [name for name in reader.label_choices if name not in (identity, weight)]
    own = source.find(known.get("label", "label")) or source.find("label")
    if job.label is not None:
        label = source.column(job.label, "--label")
    elif own:
        label = own
    elif len(spare) == 1:
        label = spare[0]
    else:
        raise reader.error("it has no column with the name of the model's label; give --label")
    if label in (identity, weight):
        raise UsageError("one column cannot have two roles")
    return identity, label, weight


def _outcome_column(source: Source, name: str, job: Job, learner: Any) -> Any:
    if job.task == "regress":
        targets = NumberColumn(source, name, required="")
        targets.field = source.schema.target
        return targets
    labels = LabelColumn(source, name, required="")
    unknown = "" if internals.discovers_classes(learner) else "it is none of the model's classes"
    labels.declare(learner.classes, unknown)
    return labels
