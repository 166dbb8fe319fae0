"""scikit-learn estimators. They need `pip install 'stochad[sklearn]'`."""

from __future__ import annotations

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import stochad
from stochad._base.checks import RowError
from stochad._base.types import Floats
from stochad.compat import needing
from stochad.data.frames import as_frame, unmasked
from stochad.data.order import Runs, Trend, shuffler
from stochad.data.table import Frame, Sparse, Table, as_table
from stochad.lanes.settings import SAVED_SPACES
from stochad.learners import internals

with needing("sklearn", "scikit-learn 1.6 or later"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import (
        _check_sample_weight,
        check_is_fitted,
        check_X_y,
        validate_data,
    )

__all__ = ["Classifier", "Regressor"]


class _Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = self._is_auto()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, and with `deep` those of a named space too, such as `space__k`.

        Args:
            deep: Whether to include the space's own.

        Returns:
            The settings, by name.
        """
        params = super().get_params(deep)
        return params | {
            f"space__{name}": value for name, value in self._space_fields().items() if deep
        }

    def set_params(self, **params: Any) -> Self:
        """Change settings. Spaces are frozen, so `space__k=2` makes a new one.

        Args:
            **params: The new values, by name.

        Returns:
            The estimator.

        Raises:
            ValueError: An argument is not valid.
        """
        nested = {name: params.pop(name) for name in list(params) if name.startswith("space__")}
        super().set_params(**params)
        fields = {name.removeprefix("space__"): value for name, value in nested.items()}
        if fields and fields.keys() <= self._space_fields().keys():
            self.space: Any = dataclasses.replace(self.space, **fields)
        elif hasattr(self.space, "set_params"):
            super().set_params(**nested)
        elif fields:
            unknown = min(fields.keys() - self._space_fields().keys())
            raise ValueError(f"the space {self.space!r} has no parameter {unknown!r}")
        return self

    def _space_fields(self) -> dict[str, Any]:
        return dataclasses.asdict(self.space) if type(self.space) in SAVED_SPACES.values() else {}

    def _is_auto(self) -> bool:
        return self.space is None or isinstance(self.space, stochad.Auto)

    def _forget(self) -> None:
        if self.__sklearn_is_fitted__():
            del self.learner_

    def _options(self) -> dict[str, Any]:
        options = self.get_params(deep=False)
        if options["max_experts"] is None:
            del options["max_experts"]
        options.pop("class_weight", None)
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return options | {"seed": seed}

    def _validate(self, X: Any, y: Any = "no_validation", **checks: Any) -> Any:
        reset = not self.__sklearn_is_fitted__()
        if not self._is_auto():
            return validate_data(self, X, y, reset=reset, dtype=np.float64, **checks)
        if as_frame(X) is None:
            checks |= {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
            return validate_data(self, _as_array(X), y, reset=reset, dtype=None, **checks)
        # Its checks would turn the columns into one type, so they see only the names.
        validate_data(self, X, y, skip_check_array=True, reset=reset)
        if isinstance(y, str):
            return X
        return X, check_X_y(np.zeros((len(X), 1)), y, **checks)[1]

    def _named(self, X: Any) -> Table:
        """`X` under the names that the learner knows. scikit-learn matches columns by place."""
        _refuse_dicts(X)
        table = as_table(X)
        names: Any = None
        if hasattr(self, "feature_names_in_"):
            names = self.feature_names_in_.tolist()
        elif not isinstance(table, Frame):
            return table
        elif self._takes_places_as_names():
            names = range(table.width)
        if isinstance(table, Sparse):
            table = as_table(table.matrix.toarray())
        return table.picked(table.names or range(table.width), names)

    def _takes_places_as_names(self) -> bool:
        """It does if it was first given a frame, whose cells may hold nested objects."""
        if not self.__sklearn_is_fitted__():
            return True
        schema = internals.schema_of(self.learner_)
        return schema.is_named and not schema.extent

    def _run(self, learner: Any, X: Any, y: Any, weights: Floats | None, shuffled: bool) -> None:
        if not shuffled:
            learner.run(self._named(X), y, weights=weights, progress=False)
            return
        order = shuffler(self._options()["seed"]).random(len(y)).argsort(kind="stable")
        frame = as_frame(X)
        X = X[order] if frame is None else frame[order].to_native()
        try:
            weights = None if weights is None else weights[order]
            learner.run(self._named(X), y[order], weights=weights, progress=False)
        except RowError as error:
            raise RowError(int(order[error.row]), error.cause) from None

    def _weights(self, sample_weight: Any, X: Any) -> Floats | None:
        if sample_weight is None:
            return None
        return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._named(self._validate(X))


def _as_array(X: Any) -> Any:
    """`X` in a form that scikit-learn's checks leave alone: they drop masks, and merge types."""
    if isinstance(X, np.ndarray):
        return unmasked(X) if np.ma.isMaskedArray(X) else X
    is_table = isinstance(X, list | tuple) and all(isinstance(row, list | tuple) for row in X)
    if not is_table or len(set(map(len, X))) != 1:
        return X
    cells = [cell for row in X for cell in row]
    if all(isinstance(cell, float) for cell in cells):
        return X
    return np.fromiter(cells, object, len(cells)).reshape(len(X), -1)


def _refuse_dicts(X: Any) -> None:
    """scikit-learn expects its usual TypeError for a dict in an array."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "O":
        for cell in X.flat:
            if isinstance(cell, dict):
                float(cell)  # type: ignore[arg-type]


class Classifier(ClassifierMixin, _Estimator):
    """`stochad.EStochAd` as a scikit-learn classifier. `fit` is one pass over the rows.

    As scikit-learn demands, `predict` gives the likeliest class. **The regret guarantee is for
    the draw**, which `draw` gives.

    Args:
        space: The hypotheses to compete with. By default `stochad.Auto()`.
        random_state: Fixes every random choice.
        eta: As for `stochad.EStochAd`.
        max_experts: As for `stochad.EStochAd`, whose default None keeps.
        warm: As for `stochad.EStochAd`.
        history: As for `stochad.EStochAd`.
        threads: As for `stochad.EStochAd`.
        costs: `costs[true][predicted]`, in the order of `classes_`. `predict` then gives the
            class that the learner plays most, which is the one of least expected cost.
        class_weight: A dict from class to weight, or "balanced", which `partial_fit` refuses.

    Attributes:
        classes_: The sorted labels, in the order of the columns of `predict_proba`.
        learner_: The `stochad.EStochAd` inside, with `certificate()` and `leaders()`.

    Examples:
        >>> X = np.random.default_rng(0).random((500, 2))
        >>> model = Classifier(random_state=0).fit(X, X[:, 0] > X[:, 1])
        >>> model.predict([[0.9, 0.1], [0.1, 0.9]]).tolist()
        [True, False]
    """

    # For a pickle that is older than these settings.
    costs: Any = None
    class_weight: Any = None

    def __init__(
        self,
        space: Any = None,
        *,
        random_state: Any = None,
        eta: float | None = None,
        max_experts: int | None = None,
        warm: bool = False,
        history: Any = "auto",
        threads: int = 1,
        costs: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.space = space
        self.random_state = random_state
        self.costs = costs
        self.class_weight = class_weight
        self.eta = eta
        self.max_experts = max_experts
        self.warm = warm
        self.history = history
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = not self._is_auto()
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start again, and learn each row in turn. Rows that are sorted by label are shuffled.

        Args:
            X: A table of shape (rows, features).
            y: The labels or targets, with shape (rows,).
            sample_weight: How much each row counts, with shape (rows,).

        Returns:
            The estimator.

        Raises:
            ValueError: An argument is not valid.
        """
        self._forget()
        X, y = self._validate(X, y)
        check_classification_targets(y)
        runs = Runs()
        runs.add(y.tolist())
        return self._learn(X, y, unique_labels(y), sample_weight, shuffled=runs.is_sorted)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call needs all the `classes` that will occur.

        Args:
            X: A table of shape (rows, features).
            y: The labels or targets, with shape (rows,).
            classes: All the labels that will occur.
            sample_weight: How much each row counts, with shape (rows,).

        Returns:
            The estimator.

        Raises:
            ValueError: An argument is not valid.
        """
        fitted = self.__sklearn_is_fitted__()
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the labels; use fit or a dict")
        if classes is None and not fitted:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        X, y = self._validate(X, y)
        check_classification_targets(y)
        classes = self.classes_ if classes is None else unique_labels(classes)
        if fitted and not np.array_equal(classes, self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as before, {self.classes_!r}")
        return self._learn(X, y, classes, sample_weight, shuffled=False)

    def _learn(
        self, X: Any, y: NDArray[Any], classes: NDArray[Any], sample_weight: Any, shuffled: bool
    ) -> Self:
        if len(classes) < 2:
            raise ValueError("there is only one class; at least two are needed")
        fitted = self.__sklearn_is_fitted__()
        learner = self.learner_ if fitted else stochad.EStochAd(classes=classes, **self._options())
        weights = self._weights(sample_weight, X)
        if self.class_weight is not None:
            places = np.searchsorted(classes, y)
            weights = np.ones(len(y)) if weights is None else weights
            if self.class_weight == "balanced":
                totals = np.bincount(places, weights, len(classes))
                by_class = totals.mean() / np.where(totals > 0, totals, 1)
            else:
                by_class = compute_class_weight(self.class_weight, classes=classes, y=y)
            weights = by_class[places] * weights
        self._run(learner, X, y, weights, shuffled)
        self.classes_: NDArray[Any] = classes
        self.learner_: Any = learner
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The forecast of each row's label, one column a class.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows, classes).

        Raises:
            ValueError: An argument is not valid.
        """
        rows = self._rows(X)
        _, forecasts, _ = internals.fitted_classes(self.learner_, rows)
        return forecasts

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class or, with `costs`, its cheapest.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,).

        Raises:
            ValueError: An argument is not valid.
        """
        if self.costs is None:
            scores = self.predict_proba(X)
        else:
            rows = self._rows(X)
            _, _, scores = internals.fitted_classes(self.learner_, rows)
        return self.classes_[scores.argmax(axis=1)]

    def draw(self, X: Any) -> NDArray[Any]:
        """A fresh draw from the policy for each row: the prediction that the guarantee is about.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,).

        Raises:
            ValueError: An argument is not valid.
        """
        rows = self._rows(X)
        draws, _, _ = internals.fitted_classes(self.learner_, rows, drawing=True)
        return draws.astype(self.classes_.dtype)


class Regressor(RegressorMixin, _Estimator):
    """`stochad.EStochAdRegressor` as a scikit-learn regressor. `fit` is one pass over the rows.

    Args:
        space: The functions to compete with. By default `stochad.Auto()`.
        random_state: Fixes every random choice.
        target_range: As for `stochad.EStochAdRegressor`.
        loss: "absolute", "squared" or "pinball".
        quantile: For the pinball loss.
        eta: As for `stochad.EStochAdRegressor`.
        max_experts: As for `stochad.EStochAdRegressor`, whose default None keeps.
        warm: As for `stochad.EStochAdRegressor`.
        history: As for `stochad.EStochAdRegressor`.
        threads: As for `stochad.EStochAdRegressor`.

    Attributes:
        learner_: The `stochad.EStochAdRegressor` inside.

    Examples:
        >>> X = np.random.default_rng(0).random((500, 2))
        >>> model = Regressor(random_state=0).fit(X, 10 * X[:, 0])
        >>> model.predict([[0.3, 0.5]]).round().tolist()
        [3.0]
    """

    def __init__(
        self,
        space: Any = None,
        *,
        random_state: Any = None,
        target_range: tuple[float, float] | None = None,
        loss: str = "absolute",
        quantile: float = 0.5,
        eta: float | None = None,
        max_experts: int | None = None,
        warm: bool = False,
        history: Any = "auto",
        threads: int = 1,
    ) -> None:
        self.space = space
        self.random_state = random_state
        self.target_range = target_range
        self.loss = loss
        self.quantile = quantile
        self.eta = eta
        self.max_experts = max_experts
        self.warm = warm
        self.history = history
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = not self._is_auto()
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start again, and learn each row in turn. Rows that are sorted by label are shuffled.

        Args:
            X: A table of shape (rows, features).
            y: The labels or targets, with shape (rows,).
            sample_weight: How much each row counts, with shape (rows,).

        Returns:
            The estimator.

        Raises:
            ValueError: An argument is not valid.
        """
        self._forget()
        X, y = self._validate(X, y, y_numeric=True)
        trend = Trend()
        trend.add(y.astype(np.float64))
        return self._learn(X, y, sample_weight, shuffled=trend.is_sorted)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn more rows.

        Args:
            X: A table of shape (rows, features).
            y: The labels or targets, with shape (rows,).
            sample_weight: How much each row counts, with shape (rows,).

        Returns:
            The estimator.

        Raises:
            ValueError: An argument is not valid.
        """
        X, y = self._validate(X, y, y_numeric=True)
        return self._learn(X, y, sample_weight, shuffled=False)

    def _learn(self, X: Any, y: NDArray[Any], sample_weight: Any, shuffled: bool) -> Self:
        fitted = self.__sklearn_is_fitted__()
        learner = self.learner_ if fitted else stochad.EStochAdRegressor(**self._options())
        self._run(learner, X, y, self._weights(sample_weight, X), shuffled)
        self.learner_: Any = learner
        return self

    def predict(self, X: Any) -> Floats:
        """The learner's prediction for each row.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,).

        Raises:
            ValueError: An argument is not valid.
        """
        rows = self._rows(X)
        return internals.fitted_targets(self.learner_, rows)
