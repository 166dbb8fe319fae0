"""Is it learning? A run's errors beside those of simple guesses, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from stochad._base.saved import saved_array
from stochad._base.text import aligned, quote
from stochad._base.types import Floats, State

Summary: TypeAlias = tuple[dict[str, Any], dict[str, list[str]]]  # facts, and sections of text

LATELY = 1000  # rows, or a quarter of a shorter run
AUC_BINS = 4096
LEAST_CHANCE = 1e-6
ODDS_SPAN = 28  # of the log odds that chances within those limits can have


class Sums:
    """Four figures a row: their totals, added in order, and the latest rows."""

    def __init__(self) -> None:
        self.rows = 0
        self.totals = np.zeros(4)
        self._latest = np.empty((0, 4))

    def add(self, *columns: Any) -> None:
        table = np.column_stack(columns).astype(np.float64)
        self.rows += len(table)
        self.totals = np.vstack([self.totals, table]).cumsum(axis=0)[-1]
        self._latest = np.vstack([self._latest, table])[-LATELY:]

    def lately(self) -> Floats:
        return self._latest[-min(LATELY, math.ceil(self.rows / 4)) :]

    def state(self) -> State:
        return {"rows": self.rows, "totals": self.totals, "latest": self._latest}

    def restore(self, state: State) -> None:
        self.rows = int(state["rows"])
        self.totals = saved_array(state, "totals", 4)
        self._latest = saved_array(state, "latest", None, 4)


class ClassScores:
    """Classes are numbered in the order that they first come."""

    def __init__(self) -> None:
        self._sums = Sums()  # of an error, a log loss, a change of label, and the class's number
        self._numbers: dict[str, int] = {}
        self._counts = np.zeros(0)
        self._last = -1
        self._ranks = np.zeros((2, AUC_BINS))  # by class, and by the log odds given to the second

    def add_forecasts(
        self, labels: list[Hashable], classes: Sequence[Hashable], forecasts: Floats
    ) -> None:
        """`forecasts` has a column for each of `classes`."""
        if not labels:
            return
        places = {label: place for place, label in enumerate(classes)}
        truth = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
        chances = forecasts[np.arange(len(truth)), truth]
        self.add(labels, (forecasts.argmax(axis=1) != truth) | (chances == 0), chances)

    def add(self, labels: list[Hashable], wrong: Any, chances: Floats | None) -> None:
        """`chances` are those that were given to the true labels."""
        if not labels:
            return
        known = len(self._numbers)
        for label in dict.fromkeys(labels):
            self._numbers.setdefault(str(label), len(self._numbers))
        numbers = np.array([self._numbers[str(label)] for label in labels])
        is_first = numbers > np.maximum.accumulate(np.r_[known - 1, numbers[:-1]])
        losses = np.zeros(len(labels))
        if chances is not None:
            chances = chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
            losses = np.where(is_first, 0, -np.log(chances))
            odds = np.log(chances / (1 - chances)) * (2 * numbers - 1)
            kept = (numbers < 2) & ~is_first
            bins = ((odds / ODDS_SPAN + 0.5) * AUC_BINS).astype(np.intp)
            np.add.at(self._ranks, (numbers[kept], bins[kept]), 1)
        self._sums.add(wrong, losses, numbers != np.r_[self._last, numbers[:-1]], numbers)
        counts = np.bincount(numbers, minlength=len(self._numbers)).astype(np.float64)
        counts[:known] += self._counts
        self._counts = counts
        self._last = int(numbers[-1])

    def summary(self) -> Summary:
        rows = self._sums.rows
        lately = self._sums.lately()
        top = int(self._counts.argmax())
        error, loss, changes = (self._sums.totals[:3] / rows).tolist()
        shares = self._counts / rows
        numbers = lately[:, 3].astype(np.intp)
        means = lately.mean(axis=0)
        scores = {
            "learner": {"error": error, "error_lately": means[0]},
            "commonest": {"error": 1 - shares[top], "error_lately": (numbers != top).mean()},
            "last": {"error": changes, "error_lately": means[2]},
        }
        if loss:
            scored = rows - len(shares)
            scores["learner"] |= {"log_loss": loss * rows / scored, "log_loss_lately": means[1]}
            entropy = -shares @ np.log(shares)
            entropy_lately = -np.log(shares[numbers]).mean()
            scores["commonest"] |= {"log_loss": entropy, "log_loss_lately": entropy_lately}
        commonest = f"always guessing {quote(list(self._numbers)[top])}"
        guesses = {"commonest": commonest, "last": "repeating the last label"}
        facts, sections = _compared(scores, guesses, "error", len(lately))
        if len(shares) == 2 and self._ranks.any(axis=1).all():
            below = self._ranks[0].cumsum() - self._ranks[0] / 2
            facts["scores"]["auc"] = auc = below @ self._ranks[1] / self._ranks.sum(axis=1).prod()
            sections["AUC"] = [f"{auc:.3f}"]
        return facts, sections

    def is_sorted_by_class(self) -> bool:
        classes = len(self._counts)
        changes = self._sums.totals[2]
        return bool(classes > 1 and changes <= classes <= self._sums.rows / 20)

    def state(self) -> State:
        own = {"classes": list(self._numbers), "last": self._last}
        return self._sums.state() | own | {"counts": self._counts, "ranks": self._ranks.copy()}

    def restore(self, state: State) -> None:
        self._sums.restore(state)
        self._numbers = {label: number for number, label in enumerate(state["classes"])}
        self._counts = saved_array(state, "counts", len(self._numbers))
        self._last = state["last"]
        self._ranks = saved_array(state, "ranks", 2, AUC_BINS)

    def __bool__(self) -> bool:
        return self._sums.rows > 0


class TargetScores:
    def __init__(self) -> None:
        self._sums = Sums()  # of the errors of the learner, the mean and the last, and the target
        self._squares = Sums()

    def add(self, targets: Floats, predictions: Floats) -> None:
        if not len(targets):
            return
        before = np.r_[self._sums.totals[3], targets[:-1]].cumsum()
        means = before / np.maximum(self._sums.rows + np.arange(len(targets)), 1)
        last = self._sums.lately()[-1, 3] if self else 0
        errors = [
            np.abs(targets - guess) for guess in (predictions, means, np.r_[last, targets[:-1]])
        ]
        self._sums.add(*errors, targets)
        self._squares.add(*np.square(errors), targets)

    def summary(self) -> Summary:
        figures = {
            "absolute_error": self._sums.totals / self._sums.rows,
            "absolute_error_lately": self._sums.lately().mean(axis=0),
            "rms_error": np.sqrt(np.abs(self._squares.totals) / self._sums.rows),
            "rms_error_lately": np.sqrt(np.abs(self._squares.lately().mean(axis=0))),
        }
        scores = {
            name: {measure: values[place] for measure, values in figures.items()}
            for place, name in enumerate(("learner", "mean", "last"))
        }
        guesses = {"mean": "guessing the mean so far", "last": "repeating the last target"}
        return _compared(scores, guesses, "absolute_error", len(self._sums.lately()))

    def state(self) -> State:
        return {"sizes": self._sums.state(), "squares": self._squares.state()}

    def restore(self, state: State) -> None:
        self._sums.restore(state["sizes"])
        self._squares.restore(state["squares"])

    def __bool__(self) -> bool:
        return self._sums.rows > 0


def _compared(
    scores: dict[str, dict[str, Any]], guesses: dict[str, str], measure: str, lately: int
) -> Summary:
    own = scores["learner"]
    words = measure.replace("_", " ")

    def is_beaten(name: str, key: str) -> bool:
        # By about a standard error, so that noise seldom passes for learning.
        return bool(own[key] < scores[name].get(key, 0) * (1 - 1 / math.sqrt(lately)))

    unbeaten = [guesses[name] for name in guesses if not is_beaten(name, f"{measure}_lately")]
    doubt = f"Its {words} lately is not well below that of {' or '.join(unbeaten)}."
    if not unbeaten:
        verdict = f"Yes. Its {words} lately is below that of both simple guesses."
    elif "log_loss" in own and is_beaten("commonest", "log_loss_lately"):
        verdict = f"In part: its forecasts beat the class rates. {doubt}"
    else:
        verdict = f"Not clearly. {doubt}"
    facts = {"scores": {"verdict": verdict, "rows_lately": lately, **scores}}
    return facts, {"learning?": [verdict], "scores": _table(scores, guesses, lately)}


def _table(scores: dict[str, dict[str, Any]], guesses: dict[str, str], lately: int) -> list[str]:
    keys = scores["learner"]
    titles = [
        f"last {lately:,}" if key.endswith("lately") else key.replace("_", " ") for key in keys
    ]
    rows = [["", *titles]]
    for name, row in scores.items():
        figures = [f"{row[key]:#.4g}" if key in row else "-" for key in keys]
        rows.append([guesses.get(name, "this learner"), *figures])
    return aligned(rows)
