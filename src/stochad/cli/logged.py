"""Another policy's log: its columns, and `stochad run --task bandit` on it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import stochad
from stochad._base.saved import saved_array
from stochad._base.types import Floats, State
from stochad.cli.answers import shown
from stochad.cli.feedback import LabelColumn, NumberColumn
from stochad.cli.job import Job
from stochad.cli.options import LOG_ROLES
from stochad.cli.source import Source
from stochad.cli.tasks import Played, WithClasses
from stochad.cli.terminal import UsageError, say
from stochad.data.table import Table
from stochad.guarantees.estimates import Estimate, LogSums, importance_weights
from stochad.reports.scores import Summary

_NEEDS = "--action-column, --probability-column, and --loss-column or --reward-column"


class Log:
    """The three columns of a log. `noun` says whether its outcomes are losses or rewards."""

    def __init__(self, source: Source, roles: Mapping[str, str], span: Any) -> None:
        low, high = span or (0.0, 1.0)
        self.range = low, high
        if not low < high:
            raise UsageError("a range needs LOW below HIGH")
        self.noun = noun = "reward" if "reward" in roles else "loss"
        self.actions = LabelColumn(source, roles["action"], "every row needs its action", "action")
        outcomes = NumberColumn(source, roles[noun], f"every row needs its {noun}")
        outcomes.bounds = (low, high, f"a {noun} must lie in [{low:g}, {high:g}]; see --loss-range")
        chances = NumberColumn(source, roles["probability"], "every row needs its probability")
        chances.bounds = (math.ulp(0), 1, "a probability must lie in (0, 1]")
        self.columns: list[Any] = [self.actions, outcomes, chances]

    def as_losses(self, outcomes: Any) -> Any:
        low, high = self.range
        return np.clip(low + (high - outcomes), low, high) if self.noun == "reward" else outcomes

    def summary(self, estimate: Estimate) -> Summary:
        """The estimate, as facts and as a section of text. A caveat also becomes a note."""
        if estimate.caveat:
            say(f"note: {estimate.caveat}")
        facts = {"of": self.noun, **dataclasses.asdict(estimate)}
        return facts, {f"estimated {self.noun}": [str(estimate)]}


class LoggedBandit(WithClasses):
    """Learns from the log, and estimates what it would have lost while it learned."""

    header = ("action", "prediction", "loss", "probability")

    def __init__(self, source: Source, job: Job, roles: Mapping[str, str]) -> None:
        self._roles = roles
        self._running = np.zeros(3)  # the sums of 1, of the weights and of weight times loss
        super().__init__(source, job, [], None)

    def begin(self, learner: Any = None) -> None:
        span = self.job.loss_range or (learner and learner.loss_range)
        self._log = Log(self.source, self._roles, span)
        self._sums = LogSums(*self._log.range)
        self.columns = self._log.columns
        super().begin(learner)

    def labels_apart(self) -> None:
        return None  # runs of one action are the logger's own doing

    def _new_learner(self) -> Any:
        return self._build(stochad.BanditEStochAd, self._classes(), loss_range=self._log.range)

    def _learn(self, X: Table, known: Any, *columns: Any) -> Played:
        actions, outcomes, chances = columns
        learner = self.learner
        losses = self._log.as_losses(outcomes)
        places = {action: place for place, action in enumerate(learner.actions)}
        rows = self.source.rows(learner, X, learning=True)
        choices = []
        own = []
        for x, *feedback in zip(rows, actions, losses.tolist(), chances.tolist(), strict=True):
            choices.append(learner.choose(x)[0])
            own.append(learner.policy(x)[places[feedback[0]]])
            learner.learn(x, *feedback)
        self._sums.add(np.array(own), chances, outcomes)
        shares = self._shares(importance_weights(np.array(own), chances), losses)
        shown_columns = map(shown, [actions, np.array(choices, object), shares, np.array(own)])
        return Played(shares, shares, shown_columns)

    def _shares(self, weights: Floats, losses: Floats) -> Floats:
        """What each row adds, so that their mean at any round is the self-normalised estimate."""
        terms = np.column_stack([np.ones(len(losses)), weights, weights * losses])
        sums = np.vstack([self._running, terms]).cumsum(axis=0)
        self._running = sums[-1]
        middle = np.full(len(sums), np.mean(self._log.range))
        return np.diff(sums[:, 0] * np.divide(sums[:, 2], sums[:, 1], middle, where=sums[:, 1] > 0))

    def summary(self) -> Summary:
        if not self._sums.rows:
            return {}, {}
        facts, sections = self._log.summary(self._sums.estimate(self.job.alpha))
        mean = float(self._log.as_losses(facts["value"]))
        return {"estimate": facts, "mean_loss": mean, "mean_expected_loss": mean}, sections

    def state(self) -> State:
        return {"sums": self._sums.state(), "running": self._running}

    def restore(self, state: State) -> None:
        self._sums.restore(state["sums"])
        self._running = saved_array(state, "running", 3)


def log_roles(source: Source, options: Any, required: bool) -> dict[str, str]:
    """The column for each role in a log. Unless one is `required`, a labelled file gives none."""
    given = {
        role: source.column(name, f"--{role}-column")
        for role in LOG_ROLES
        if (name := getattr(options, f"{role}_column")) is not None
    }
    if not required and options.label is not None:
        if given:
            raise UsageError("logged bandit data has no --label")
        return {}
    trained = {role: source.as_trained(source.schema.roles.get(role)) for role in LOG_ROLES}
    if not (required or given) and source.as_trained(source.schema.roles.get("label")):
        return {}
    names = {role: name for role in LOG_ROLES if (name := source.find(role)) is not None}
    for better in ({role: name for role, name in trained.items() if name}, given):
        if "loss" in better or "reward" in better:
            names = {role: name for role, name in names.items() if role not in ("loss", "reward")}
        names |= better
    if len(set(names.values())) < len(names):
        raise UsageError("one column cannot have two roles")
    if "loss" in names and "reward" in names:
        raise UsageError("give one of --loss-column and --reward-column")
    if len(names) == 3:
        return names
    if required or given:
        raise UsageError(f"logged bandit data needs {_NEEDS}")
    if len(names) == 2:
        found = " and ".join(names)
        raise UsageError(
            f"with {found} this looks like a log, which needs {_NEEDS}; if not, give --label"
        )
    return {}
