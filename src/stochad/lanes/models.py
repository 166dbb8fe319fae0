"""How each kind of user's model is asked and trained: a function, River's or scikit-learn's."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stochad.data.given import GivenRow
from stochad.data.labels import Labels
from stochad.data.table import BLOCK_ROWS


class Expert:
    """A function of a row: a dict if the columns have names, else an array.

    Attributes:
        learns: Whether it is trained, by `learn`.
        needs_classes: Whether it must be told all the classes before its first round.
    """

    learns = False
    needs_classes = False

    def __init__(self, model: Any, number: int) -> None:
        self.model = model
        self.name = f"expert {number} ({getattr(model, '__name__', type(model).__name__)})"

    def predict(self, row: GivenRow, labels: Labels | None) -> Any:
        """A label or a number, a dict of probabilities, or None for no opinion.

        In regression there are no `labels`.
        """
        return self.model(row.as_array() if row.schema.names is None else row.as_dict())

    def learn(self, row: GivenRow, y: Any, labels: Labels | None) -> None:
        """Follows `predict` on the same row."""


class RiverExpert(Expert):
    """A binary model knows only False and True, so any other two labels are translated."""

    def __init__(self, model: Any, number: int) -> None:
        super().__init__(model, number)
        self.learns = hasattr(model, "learn_one")
        self._translates = False

    def predict(self, row: GivenRow, labels: Labels | None) -> Any:
        answer = self._answer(_present(row), labels is not None)
        self._translates = labels is not None and self._is_binary(answer, labels)
        if labels is None or not self._translates:
            return answer
        pair = self._false_and_true(labels)
        if pair is None:
            return None
        if isinstance(answer, Mapping):
            return {pair[key]: chance for key, chance in answer.items()}
        return pair[answer]

    def _answer(self, x: dict[Hashable, Any], probabilities: bool) -> Any:
        if probabilities and hasattr(self.model, "predict_proba_one"):
            try:
                return self.model.predict_proba_one(x)
            except NotImplementedError:
                pass  # River's base class has the method even where a model has no probabilities.
        return self.model.predict_one(x)

    def _is_binary(self, answer: Any, labels: Labels) -> bool:
        """Whether it speaks of False and True, where the labels are something else."""
        if getattr(self.model, "_multiclass", True) or labels.index.keys() <= {False, True}:
            return False
        said = list(answer) if isinstance(answer, Mapping) else [answer]
        return bool(said) and all(isinstance(label, bool | np.bool_) for label in said)

    def _false_and_true(self, labels: Labels) -> dict[bool, Hashable] | None:
        """True is the label equal to 1 or, failing that, the second."""
        if len(labels) > 2:
            message = f"{self.name} is a binary model, but there are {len(labels):,} classes"
            if not labels.growing:
                raise ValueError(message)
            warnings.warn(f"{message}; it now has no opinion", stacklevel=1)
        if len(labels) != 2:
            return None
        first, second = labels.shown()
        return {False: second, True: first} if first == 1 else {False: first, True: second}

    def learn(self, row: GivenRow, y: Any, labels: Labels | None) -> None:
        if labels is not None and self._translates:
            pair = self._false_and_true(labels)
            if pair is None:
                return
            y = y == pair[True]
        self.model.learn_one(_present(row), y)


class SklearnExpert(Expert):
    """It learns if it has a `partial_fit` that works and is not frozen. Else it must be fitted."""

    def __init__(self, model: Any, number: int) -> None:
        super().__init__(model, number)
        self._fitted = _is_fitted(model)
        self.learns = trains_in_place(model)
        if not self._fitted and not self.learns:
            raise ValueError(f"{self.name} is not fitted and has no partial_fit; fit it first")
        self.needs_classes = not self._fitted
        self._untried = self._fitted
        self._batch: Any = None
        self._answers: dict[int, Any] = {}

    def predict(self, row: GivenRow, labels: Labels | None) -> Any:
        if not self._fitted:
            return None
        if self.learns or row.index < 0:
            return self._ask(row, 1)[0]
        # A forest takes about as long for a thousand rows as for one.
        if row.source is not self._batch or row.index not in self._answers:
            answers = self._ask(row, min(BLOCK_ROWS, row.source.count - row.index))
            self._answers = dict(enumerate(answers, row.index))
        answer = self._answers.pop(row.index)
        self._batch = row.source if self._answers else None
        return answer

    def _ask(self, row: GivenRow, count: int) -> list[Any]:
        table = self._table(row, count)
        if not hasattr(self.model, "predict_proba"):
            return list(self.model.predict(table))
        # Naive Bayes gives NaN until it has seen some spread.
        return [
            None if np.isnan(line).any() else dict(zip(self.model.classes_, line, strict=True))
            for line in self.model.predict_proba(table)
        ]

    def _table(self, row: GivenRow, count: int) -> Any:
        """`count` rows from this one on: a frame if the model was fitted on one, else an array."""
        wanted = getattr(self.model, "feature_names_in_", None)
        known = row.schema.names
        frame = None if row.index < 0 else row.source.frame(row.index, row.index + count)
        sparse = row.sparse(count)
        if sparse is not None:
            return sparse
        if wanted is None:
            if frame is not None and known is not None and set(known) <= set(frame.columns):
                return frame[list(known)].to_numpy()
            return np.array([row.as_array(ahead) for ahead in range(count)])
        if frame is not None and known is not None:
            columns = _as_given(wanted, list(frame.columns))
            if set(columns) & set(known):
                self._check_names(columns, list(frame.columns), may_come_later=False)
                return frame[columns]
        import pandas as pd

        rows = pd.DataFrame([row.as_dict(ahead) for ahead in range(count)])
        if known is None:
            return rows.set_axis(wanted, axis=1)
        columns = _as_given(wanted, list(rows.columns))
        self._check_names(columns, list(rows.columns), may_come_later=row.schema.grows)
        return rows.reindex(columns=columns)

    def _check_names(
        self, wanted: Sequence[Hashable], given: list[Hashable], may_come_later: bool
    ) -> None:
        absent = [name for name in wanted if name not in given]
        if absent and given and (len(absent) == len(wanted) or not may_come_later):
            raise ValueError(f"{self.name} was fitted on a column {absent[0]!r}, which X lacks")

    def learn(self, row: GivenRow, y: Any, labels: Labels | None) -> None:
        table = self._table(row, 1)
        if self._untried:
            # Some settings rule `partial_fit` out, and only a call shows which.
            try:
                copy.deepcopy(self.model).partial_fit(table, [y])
            except (TypeError, ValueError) as error:
                warnings.warn(f"{self.name} is used but not trained: {error}", stacklevel=1)
                self.learns = False
                return
            self._untried = False
        first = {} if self._fitted or labels is None else {"classes": labels.values}
        self.model.partial_fit(table, [y], **first)
        self._fitted = True


def as_expert(model: Any, number: int) -> Expert:
    if isinstance(model, type):
        raise ValueError(f"expert {number} is a class; pass {model.__name__}() instead")
    if hasattr(model, "predict_one"):
        return RiverExpert(model, number)
    if hasattr(model, "predict") and hasattr(model, "fit"):
        return SklearnExpert(model, number)
    if callable(model):
        return Expert(model, number)
    raise ValueError(
        f"expert {number} is {model!r}, not a function or a River or scikit-learn model"
    )


def trains_in_place(model: Any) -> bool:
    """For scikit-learn's models. A `FrozenEstimator` passes `partial_fit` on to what it holds."""
    frozen = any(kind.__name__ == "FrozenEstimator" for kind in type(model).__mro__)
    return hasattr(model, "partial_fit") and not frozen


def _as_given(wanted: Sequence[Hashable], given: list[Hashable]) -> list[Hashable]:
    """The table's own names for a model's columns. LightGBM lists a space as an underscore."""
    names: dict[Hashable, Hashable] = {str(name).replace(" ", "_"): name for name in given}
    names |= {name: name for name in given}
    return [names.get(name, name) for name in wanted]


def _present(row: GivenRow) -> dict[Hashable, Any]:
    return {name: cell for name, cell in row.as_dict().items() if cell == cell}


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
