"""Users' own models as lanes of a mix."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stochad._checks import as_number
from stochad._core.advised_lane import AdvisedLane
from stochad._types import Floats, State
from stochad.columns import Batch, Columns
from stochad.labels import Labels, plain

ROWS_AHEAD = 1024


class Expert:
    """A function of a row: a dict if the columns have names, else an array. It does not learn."""

    def __init__(self, model: Any, number: int) -> None:
        self.model = model
        self.name = f"expert {number} ({getattr(model, '__name__', type(model).__name__)})"

    def foresee(self, batch: Batch, row: int, columns: Columns) -> None:
        """Called before `predict` at each row of a batch."""

    def predict(self, cells: list[Any], columns: Columns, probabilities: bool) -> Any:
        """A label or a number, a dict of probabilities, or None for no opinion."""
        if columns.names is None:
            return self.model(_array(cells))
        return self.model(dict(zip(columns.names, cells, strict=False)))

    def learn(self, cells: list[Any], columns: Columns, y: Any, classes: Labels | None) -> None:
        return

    def quantity(self, cells: list[Any], columns: Columns) -> float | None:
        answer = _single(self.predict(cells, columns, probabilities=False))
        number = as_number(answer)
        if answer is not None and (number is None or not np.isfinite(number)):
            raise ValueError(f"{self.name} predicted {answer!r}, not a finite number")
        return number

    def advice(
        self, cells: list[Any], columns: Columns, labels: Labels, costs: Floats | None
    ) -> tuple[Floats, Floats]:
        """Its vote, by expected cost, and its probabilities."""
        answer = _single(self.predict(cells, columns, probabilities=True))
        stated = isinstance(answer, Mapping)
        chances = np.zeros(len(labels))
        for label, chance in answer.items() if stated else [(answer, 1.0)] * (answer is not None):
            if (number := as_number(chance)) is None or not 0 <= number <= 1 + 1e-6:
                raise ValueError(f"{self.name} gave the probability {chance!r}")
            if (index := labels.find(label)) >= 0:
                chances[index] += number
            elif not labels.growing:
                raise ValueError(f"{self.name} predicted an {labels.refusal(label)}")
        if not chances.any():
            chances[:] = 1 / len(labels)
            return chances, chances
        chances /= chances.sum()
        risks = -chances if costs is None or not stated else chances @ costs
        votes = risks == risks.min()
        return votes / votes.sum(), chances


class RiverExpert(Expert):
    def predict(self, cells: list[Any], columns: Columns, probabilities: bool) -> Any:
        x = _without_gaps(cells, columns)
        if probabilities and hasattr(self.model, "predict_proba_one"):
            try:
                return self.model.predict_proba_one(x)
            except NotImplementedError:
                pass  # River's base class has the method even where a model has no probabilities.
        return self.model.predict_one(x)

    def learn(self, cells: list[Any], columns: Columns, y: Any, classes: Labels | None) -> None:
        if hasattr(self.model, "learn_one"):
            self.model.learn_one(_without_gaps(cells, columns), y)


class SklearnExpert(Expert):
    """It learns if it has `partial_fit`. Otherwise it must come fitted."""

    def __init__(self, model: Any, number: int) -> None:
        super().__init__(model, number)
        self.fitted = _is_fitted(model)
        self.learns = hasattr(model, "partial_fit")
        if not self.fitted and not self.learns:
            raise ValueError(f"{self.name} is not fitted and has no partial_fit; fit it first")
        self._batch: Batch | None = None
        self._answers: dict[int, Any] = {}
        self._answer: Any = None

    def foresee(self, batch: Batch, row: int, columns: Columns) -> None:
        # A forest takes about as long for a thousand rows as for one.
        if batch is not self._batch or row not in self._answers:
            stop = row + 1 if self.learns else min(row + ROWS_AHEAD, len(batch.table))
            rows = range(row, min([stop, *(new for new in batch.arrivals if new > row)]))
            answers = self._ask([batch.given_row(ahead, columns) for ahead in rows], columns)
            self._answers = dict(zip(rows, answers, strict=True))
        self._answer = self._answers.pop(row)
        self._batch = batch if self._answers else None

    def _ask(self, rows: list[list[Any]], columns: Columns) -> list[Any]:
        if not self.fitted:
            return [None] * len(rows)
        table = self._table(rows, columns)
        if not hasattr(self.model, "predict_proba"):
            return list(self.model.predict(table))
        # Naive Bayes gives NaN until it has seen some spread.
        return [
            None if np.isnan(line).any() else dict(zip(self.model.classes_, line, strict=True))
            for line in self.model.predict_proba(table)
        ]

    def _table(self, rows: list[list[Any]], columns: Columns) -> Any:
        names = getattr(self.model, "feature_names_in_", None)
        if names is None:
            return np.array([_array(cells) for cells in rows])
        import pandas as pd

        if columns.names is None:
            return pd.DataFrame(rows, columns=names)
        return pd.DataFrame(rows, columns=columns.names).reindex(columns=names)

    def predict(self, cells: list[Any], columns: Columns, probabilities: bool) -> Any:
        return self._answer

    def learn(self, cells: list[Any], columns: Columns, y: Any, classes: Labels | None) -> None:
        if self.learns:
            first = {} if self.fitted or classes is None else {"classes": classes.values}
            self.model.partial_fit(self._table([cells], columns), [y], **first)
            self.fitted = True


class ExpertLane(AdvisedLane):
    def leaders(
        self, count: int, columns: Sequence[str], classes: Sequence[Hashable]
    ) -> list[tuple[float, str]]:
        return [(1.0, "your model")]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        return


def as_experts(models: Any) -> list[Expert]:
    if not isinstance(models, list | tuple):
        raise ValueError(f"experts must be a list of models, not {models!r}")
    experts: list[Expert] = []
    for number, model in enumerate(models):
        if isinstance(model, type):
            raise ValueError(f"expert {number} is a class; pass {model.__name__}() instead")
        if hasattr(model, "predict_one"):
            experts.append(RiverExpert(model, number))
        elif hasattr(model, "predict") and hasattr(model, "fit"):
            experts.append(SklearnExpert(model, number))
        elif callable(model):
            experts.append(Expert(model, number))
        else:
            raise ValueError(
                f"expert {number} is {model!r}, not a function or a River or scikit-learn model"
            )
    return experts


def _is_fitted(model: Any) -> bool:
    if not hasattr(model, "__sklearn_tags__"):
        return True
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _array(cells: list[Any]) -> Any:
    return np.array(cells, dtype=object if any(isinstance(c, str) for c in cells) else np.float64)


def _without_gaps(cells: list[Any], columns: Columns) -> dict[Hashable, Any]:
    names = range(len(cells)) if columns.names is None else columns.names
    return {name: cell for name, cell in zip(names, cells, strict=False) if cell == cell}


def _single(answer: Any) -> Any:
    return answer.item() if isinstance(answer, np.ndarray) and answer.size == 1 else plain(answer)
