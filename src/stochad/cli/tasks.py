"""What `stochad run` does with a block of rows, for each kind of feedback."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import stochad
from stochad._base import draws
from stochad._base.limits import MAX_CLASSES
from stochad._base.text import as_text, quote
from stochad._base.types import Floats, State
from stochad.cli.answers import likeliest, shown
from stochad.cli.doubts import is_single_quoted
from stochad.cli.feedback import LabelColumn, NumberColumn, weight_column
from stochad.cli.files.reader import Block, FileError
from stochad.cli.ids import id_column
from stochad.cli.job import Job
from stochad.cli.source import Source
from stochad.cli.terminal import UsageError, say
from stochad.data.encoding import encode
from stochad.data.table import Table
from stochad.learners import internals
from stochad.learners.delay import Delay
from stochad.learners.results import quantile_names
from stochad.reports.scores import ClassScores, Summary, TargetScores

_SKIPPING = "; --skip-unlabelled predicts such rows without learning them"


class Played(NamedTuple):
    """A block's losses, and its columns in the predictions file, made only if they are wanted."""

    losses: Floats
    expected_losses: Floats
    columns: Iterable[Iterable[Any]]


class Task(ABC):
    """Reads the feedback from some `columns`, of which the first is the label's."""

    header: tuple[str, ...]
    scores: ClassScores | TargetScores
    learner: Any

    def __init__(self, source: Source, job: Job, columns: list[Any], weight: str | None) -> None:
        self.source = source
        self.job = job
        self.columns = columns
        self.delay: int | Delay = Delay(job.delay) if job.delay else 0
        self.unlabelled = 0
        self._stand_in: Any = None  # a label that has been learned, for rows that have none
        if weight is not None:
            self.columns.append(weight_column(source, weight))

    def begin(self, learner: Any = None) -> None:
        """Go on with `learner`, or make one, which may read the whole input for its classes."""
        self.learner = self._new_learner() if learner is None else learner
        internals.set_schema(self.learner, self.source.schema)

    @abstractmethod
    def _new_learner(self) -> Any: ...

    @abstractmethod
    def _learn(self, X: Table, known: Any, *feedback: Any) -> Played:
        """`known` indexes the rows that have labels. The others hold a stand-in."""

    def _guess(self, X: Table) -> list[Iterable[Any]]:
        """The predictions file's columns for rows that come before any label."""
        raise NotImplementedError

    def labels_apart(self) -> Any:
        """A reader of a block's labels that leaves the task as it is, or None."""
        column = copy.copy(self.columns[0])
        if isinstance(column, LabelColumn):
            column = column.apart()
        return column.read

    def play(self, block: Block) -> Iterator[tuple[Sequence[int], Played]]:
        """Learn a block, in one or two parts. Each comes with its lines."""
        labels, *others = self._feedback(block)
        gaps = np.equal(labels, None) if labels.dtype == object else np.isnan(labels)  # type: ignore[call-overload]
        self.unlabelled += int(gaps.sum())
        if self._stand_in is None:
            start = len(gaps) if gaps.all() else int(gaps.argmin())
            if start:
                early = block.part(0, start)
                with self.source.locating(early):
                    columns = self._guess(self.source.inputs(early))
                yield early.lines, Played(np.empty(0), np.empty(0), columns)
                if start == len(gaps):
                    return
                block = block.part(start, len(gaps))
                gaps, labels, *others = (values[start:] for values in (gaps, labels, *others))
            self._stand_in = labels[0]
        X = self.source.inputs(block)
        known: Any = slice(None)
        if gaps.any():
            X.unlabelled = gaps
            known = ~gaps
            labels = labels.copy()
            labels[gaps] = self._stand_in
        with self.source.locating(block):
            losses, expected, made = self._learn(X, known, labels, *others)
        yield block.lines, Played(losses[known], expected[known], self._blanked(made, gaps))

    def _feedback(self, block: Block) -> list[Any]:
        try:
            return [column.read(block) for column in self.columns]
        except FileError as error:
            # A fault on an earlier line, in any column, is to be reported first.
            earlier = block.before(error.line)
            if earlier.lines and earlier.lines[-1] < block.lines[-1]:
                self._feedback(earlier)
                schema = internals.schema_of(self.learner)
                with self.source.locating(earlier):
                    encode(schema, self.source.inputs(earlier), learning=True)
            raise

    def _blanked(
        self, columns: Iterable[Iterable[Any]], gaps: NDArray[np.bool_]
    ) -> Iterator[Iterable[Any]]:
        for title, cells in zip(self.header, columns, strict=True):
            if title in ("label", "loss") and gaps.any():
                cells = [
                    None if gap else cell for cell, gap in zip(cells, gaps.tolist(), strict=True)
                ]
            yield cells

    def summary(self) -> Summary:
        """How well it did."""
        return self.scores.summary() if self.scores else ({}, {})

    def state(self) -> State:
        """What `summary` needs of the rows so far."""
        return self.scores.state() | {"unlabelled": self.unlabelled}

    def restore(self, state: State) -> None:
        self.scores.restore(state)
        self.unlabelled = int(state["unlabelled"])

    def finish(self) -> None:
        """Learn the rows that --delay still holds."""
        if isinstance(self.delay, Delay):
            internals.finish_delay(self.learner, self.delay)

    def _build(self, kind: Any, *outputs: Any, **options: Any) -> Any:
        job = self.job

        def given(*names: str) -> dict[str, Any]:
            return {name: getattr(job, name) for name in names if getattr(job, name) is not None}

        options |= given("seed", "threads", "eta", "max_experts", "history")
        if job.warm:
            options["warm"] = True
        try:
            space = getattr(stochad, job.space.title())(**given("k", "method"))
            learner = (kind.paper if job.paper else kind)(space, *outputs, **options)
        except ValueError as error:
            raise UsageError(str(error)) from None
        draws.note_seed(learner, job.is_seeded)
        return learner


class WithClasses(Task):
    @property
    def labels(self) -> LabelColumn:
        return self.columns[0]

    def begin(self, learner: Any = None) -> None:
        super().begin(learner)
        if self.job.task == "bandit":
            self._fix(self.learner.actions)
        elif not internals.discovers_classes(self.learner):
            self._fix(self.learner.classes)
        else:
            self.labels.declare(self.learner.classes)

    def _fix(self, classes: Sequence[Any]) -> None:
        listed = ", ".join(map(quote, classes[:10])) + (", ..." if len(classes) > 10 else "")
        self.labels.declare(classes, f"expected {listed}; name them all in --classes")

    def _classes(self) -> list[Any]:
        """Those of --classes, or else all that the input holds."""
        reader = self.source.reader
        if self.job.classes:
            return list(map(self.labels.parse, self.job.classes))
        if reader.is_pipe:
            # A pipe may never end, so one that starts with 0 and 1 is trusted to keep to them.
            first = map(str, reader.first_cells(self.labels.name))
            if all(self.labels.parse(cell) in (0, 1) for cell in first):
                return [0, 1]
            say(
                f"note: reading all of {reader.name} to find the classes; --classes avoids the wait"
            )
        found = all_labels(self.source, self.labels.apart())
        if all(label in (0, 1) and not isinstance(label, bool) for label in found):
            return [0, 1]
        if len(found) == 1:
            raise reader.error(f"only {quote(found[0])} occurs; name the others in --classes")
        return sorted(found, key=lambda label: (isinstance(label, str), label))


class Classify(WithClasses):
    header: tuple[str, ...] = ("label", "prediction", "loss", "likeliest", "probability")
    scores: ClassScores

    def __init__(self, source: Source, job: Job, roles: Mapping[str, str]) -> None:
        required = "" if job.skip_unlabelled else f"every row needs its label{_SKIPPING}"
        labels = LabelColumn(source, roles["label"], required)
        super().__init__(source, job, [labels], roles.get("weight"))
        self.scores = ClassScores()

    def begin(self, learner: Any = None) -> None:
        self._check_first_labels()
        super().begin(learner)
        reader = self.source.reader
        name = self.labels.name
        is_guessed = self.job.label is None and name not in ("label", *self.source.former_roles)
        cells = reader.first_cells(name)
        if self.job.origin and is_guessed and not any(map(self.labels.knows, cells)):
            cause = f"{reader.describe(name)} holds none of the model's classes"
            raise reader.error(f"{cause}; give the label's column with --label")

    def summary(self) -> Summary:
        if self.scores.is_sorted_by_class():
            say("note: the rows are sorted by class, which flatters the error; see --order")
        return super().summary()

    def _check_first_labels(self) -> None:
        reader = self.source.reader
        name = self.labels.name
        cells = [str(cell) for cell in reader.first_cells(name) if cell not in (None, "")]
        distinct = set(cells)
        if cells and all(map(is_single_quoted, distinct)):
            say(f"note: the labels' single quotes are read as part of them: {quote(cells[0])}")
        if self.job.classes or name in self.source.text or len(distinct) <= 20:
            return
        fractions = any(isinstance(self.labels.parse(cell), float) for cell in distinct)
        many = len(distinct) > len(cells) / 2
        cause = (
            f"the label, {reader.describe(name)}, has {len(distinct)} values in its "
            f"first {len(cells)} rows (the limit is {MAX_CLASSES:,} classes)"
        )
        if many and fractions:
            raise reader.error(f"{cause}; for a quantity give --task regress, or see --label")
        if many or fractions:
            say(f"note: {cause}; see --label and --task regress")

    def _new_learner(self) -> Any:
        costs: Any = self.job.costs
        if self.job.space == "auto" and not self.job.classes and not costs:
            return self._build(stochad.EStochAd)
        classes = self._classes()
        size = len(classes)
        if costs and len(costs) != size**2:
            raise UsageError(f"--costs needs {size**2} numbers for {size} classes")
        costs = np.reshape(costs, (size, size)) if costs else None
        return self._build(stochad.EStochAd, classes, costs=costs)

    def _guess(self, X: Table) -> list[Iterable[Any]]:
        blank = [None] * X.count
        if not self.learner.classes:
            return [blank] * len(self.header)
        predictions, forecasts = internals.guess_many(self.learner, X)
        assert forecasts is not None
        return [blank, shown(predictions), blank, *likeliest(forecasts, self.learner.classes)]

    def _learn(self, X: Table, known: Any, labels: Any, weights: Any = None) -> Played:
        run = self.learner.run(X, labels, delay=self.delay, weights=weights, progress=False)
        self.scores.add_forecasts(labels[known].tolist(), run.classes, run.probabilities[known])

        def columns() -> Iterator[Iterable[Any]]:
            yield from map(shown, [labels, run.predictions, run.losses])
            yield from likeliest(run.probabilities, run.classes)

        return Played(run.losses, run.expected_losses, columns())


class LabelledBandit(Classify):
    """Each class is an action, and the learner is told only whether its choice was right."""

    header = ("label", "prediction", "loss", "probability")

    def _new_learner(self) -> Any:
        return self._build(stochad.BanditEStochAd, self._classes())

    def _guess(self, X: Table) -> list[Iterable[Any]]:
        actions, chances = choices(self.learner, self.source.rows(self.learner, X, learning=False))
        return [[None] * X.count, actions, [None] * X.count, chances]

    def _learn(self, X: Table, known: Any, labels: Any) -> Played:  # type: ignore[override]
        places = {action: place for place, action in enumerate(self.learner.actions)}
        losses = np.ones((len(labels), len(places)))
        losses[np.arange(len(labels)), list(map(places.__getitem__, labels))] = 0
        run = self.learner.run(X, losses, delay=self.delay, progress=False)
        self.scores.add(labels[known].tolist(), run.losses[known], None)
        columns = [labels, run.predictions, run.losses, run.probabilities]
        return Played(run.losses, run.expected_losses, map(shown, columns))


class Regress(Task):
    header: tuple[str, ...] = ("label", "prediction", "loss")
    scores: TargetScores

    def __init__(self, source: Source, job: Job, roles: Mapping[str, str]) -> None:
        required = "" if job.skip_unlabelled else f"every row needs its target{_SKIPPING}"
        target = NumberColumn(source, roles["label"], required)
        target.field = source.schema.target
        if job.target_range:
            low, high = job.target_range
            target.bounds = (low, high, f"--target-range is {low:g} to {high:g}")
        super().__init__(source, job, [target], roles.get("weight"))
        self.scores = TargetScores()

    def begin(self, learner: Any = None) -> None:
        super().begin(learner)
        self.header = (*Regress.header, *quantile_names(self.learner.quantiles))

    def _new_learner(self) -> Any:
        job = self.job
        options: dict[str, Any] = {"loss": job.loss or "absolute"}
        if job.target_range:
            options["target_range"] = tuple(job.target_range)
        if job.quantile is not None:
            options["quantile"] = job.quantile
        if job.quantiles:
            options["quantiles"] = job.quantiles
        return self._build(stochad.EStochAdRegressor, **options)

    def _guess(self, X: Table) -> list[Iterable[Any]]:
        predictions, quantiles = internals.guess_many(self.learner, X)
        bands = [] if quantiles is None else quantiles.T.tolist()
        return [[None] * X.count, predictions.tolist(), [None] * X.count, *bands]

    def _learn(self, X: Table, known: Any, targets: Any, weights: Any = None) -> Played:
        learner = self.learner
        field = self.columns[0].field
        if field != internals.schema_of(learner).target:
            internals.set_schema(learner, replace(internals.schema_of(learner), target=field))
        run = learner.run(X, targets, delay=self.delay, weights=weights, progress=False)
        self.scores.add(targets[known], run.predictions[known])
        columns = [targets, run.predictions, run.losses]
        if run.quantiles is not None:
            columns.extend(run.quantiles.T)
        return Played(run.losses, run.expected_losses, map(shown, columns))


def label_roles(source: Source, job: Job) -> dict[str, str]:
    """The columns of the label and, if there is one, of the weight."""
    reader = source.reader
    known = source.schema.roles
    roles = {}
    if job.weight is not None:
        roles["weight"] = source.column(job.weight, "--weight")
    elif "weight" in known:
        roles["weight"] = source.as_trained(known["weight"]) or source.column(
            known["weight"], "the model's weights"
        )
    taken = [*roles.values(), id_column(source, job.id)]
    spare = [name for name in source.spare_columns() if name not in taken]
    own = source.as_trained(known.get("label"))
    if job.label is not None:
        label = source.column(job.label, "--label")
    elif own:
        label = own
    elif source.find("label") in spare:
        label = str(source.find("label"))
    elif "label" in known and reader.has_header and source.schema.file.has_header:
        cause = f"it has no column {quote(known['label'])}, the model's label"
        raise reader.error(f"{cause}; give --label, or see `stochad predict`")
    elif not spare:
        raise reader.error("no column is left to be the label; see --label and `stochad predict`")
    else:
        label = spare[-1]
    if label in taken:
        raise UsageError("one column cannot have two roles")
    return roles | {"label": label}


def all_labels(source: Source, labels: LabelColumn) -> list[Any]:
    """Read the whole input for the values of one column."""
    for block in source.reader.ahead():
        labels.read(block)
    return list(labels.classes)


def choices(bandit: Any, rows: list[Any]) -> tuple[list[Any], list[float]]:
    """Two columns: each row's action and its probability."""
    draws = list(map(bandit.choose, rows))
    return [as_text(action) for action, _ in draws], [chance for _, chance in draws]
