"""The summary of a run, as one JSON object or as text."""

from __future__ import annotations

import json
import math
from typing import Any, TextIO

from stochad._base.views import as_page
from stochad.cli.order import FAULTS, REVERSED, SHUFFLED
from stochad.cli.tasks import Task
from stochad.cli.terminal import counted
from stochad.reports.totals import Totals
from stochad.spaces.base import LOST_RATE

_ORDERS = {SHUFFLED: "shuffled", REVERSED: "oldest first"}


def summarise(
    task: Task, totals: Totals, resumed_at: int, order: str, seconds: float, out: TextIO
) -> None:
    job = task.job
    learner = task.learner
    try:
        certificate = learner.certificate(job.alpha)
        refusal = ""
    except ValueError as error:
        certificate = None
        refusal = f"None: {error}."
    facts = {
        "rounds": totals.rounds,
        "mean_loss": totals.loss / totals.rounds,
        "mean_expected_loss": totals.expected_loss / totals.rounds,
        "task": job.task,
        "space": job.space,
        "seed": job.seed,
        "label": task.columns[0].name,
        "features": list(task.source.features),
        "classes": getattr(learner, "actions" if job.task == "bandit" else "classes", None),
        "resumed_at": resumed_at,
        "unlabelled": task.unlabelled,
        "order": order,
        "passed_over": dict(task.source.reader.passed_over),
        "learner_rounds": learner.rounds,
        "seconds": seconds,
        "rounds_per_second": (totals.rounds - resumed_at) / max(seconds, 1e-9),
        "guarantee": learner.guarantee(),
        "certificate": certificate and vars(certificate) | {"space": str(certificate.space)},
        "leaders": [{"weight": weight, "description": text} for weight, text in learner.leaders()],
    }
    own_facts, own_sections = task.summary()
    claim = refusal or _claim(certificate)
    if job.space != "auto" and LOST_RATE in facts["guarantee"]:
        claim += f" A budget {LOST_RATE}."
    sections = {
        **own_sections,
        "rounds": [_rounds(task, facts)],
        "data": [_data(task, facts)],
        "order": [f"Learned {_ORDERS[order]}, as {FAULTS[order]}."] if order in FAULTS else [],
        "leaders": [f"{one['weight']:<6.1%}  {one['description']}" for one in facts["leaders"][:3]],
        "theory": [f"Its random draws lost {facts['mean_loss']:#.4g} a round. {claim}"],
    }
    show(facts | own_facts if job.json else {}, sections, out)


def show(facts: dict[str, Any], sections: dict[str, list[str]], out: TextIO) -> None:
    """Print the facts as JSON or, if there are none, the sections."""
    if facts:
        print(json.dumps(_finite(facts), default=str), file=out)
        return
    print(as_page(sections), file=out)


def _rounds(task: Task, facts: dict[str, Any]) -> str:
    text = f"{facts['rounds']:,}"
    if facts["resumed_at"]:
        text += f", resumed after {facts['resumed_at']:,}"
    if facts["rounds"] > facts["resumed_at"]:
        text += f", at {facts['rounds_per_second']:,.0f} a second"
    else:
        text += "; no new rows"
    if task.unlabelled:
        text += f"; {task.unlabelled:,} more had no label"
    if facts["learner_rounds"] > facts["rounds"]:
        text += f"; {facts['learner_rounds']:,} in all"
    if facts["passed_over"]:
        text += f"; {task.source.passed_over()}"
    return text


def _claim(certificate: Any) -> str:
    """The certificate in words. Its assumptions are too long for a summary."""
    claim = str(certificate).removesuffix(certificate.assumptions).strip()
    if certificate.informative and not certificate.sure:
        return claim.removesuffix(".") + ", on the assumptions that --json gives."
    return claim


def _data(task: Task, facts: dict[str, Any]) -> str:
    count = len(task.source.features)
    reader = task.source.reader
    text = f"{counted(count, 'feature')}; {task.header[0]} in "
    text += reader.describe(task.columns[0].name)
    classes = facts["classes"]
    if classes and len(classes) > 10:
        text += f", {len(classes):,} classes"
    elif classes:
        text += f": {', '.join(map(str, classes))}"
    return text if reader.has_header else f"{text}; no header"


def _finite(value: Any) -> Any:
    """`value` with null for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
