"""River estimators. They need `pip install 'stochad[river]'`."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from types import MappingProxyType
from typing import Any

import stochad
from stochad.checkpoint.migrations.pickled import Pending
from stochad.compat import needing
from stochad.data.table import as_table
from stochad.lanes.models import trains_in_place

with needing("river", "River"):
    from river import base

__all__ = ["Classifier", "Regressor"]


class _Rows:
    """Makes the learner's order of columns independent of the order of a dict's keys.

    An expert may read its columns by place, so beside one they keep the order that they came in.
    """

    _sorts = True

    def __init__(self, features: Sequence[Hashable] | None, space: Any, experts: Any) -> None:
        if isinstance(features, str):
            raise ValueError(f"features must be a sequence of names, not {features!r}")
        self._features = None if features is None else tuple(features)
        self._absent = None if isinstance(space, stochad.Auto) else 0.0
        self._sorts = not experts

    def read(self, x: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        if self._features is not None:
            return {name: x.get(name, self._absent) for name in self._features}
        if not self._sorts:
            return dict(x)
        try:
            names = sorted(x)  # type: ignore[type-var]
        except TypeError:
            names = sorted(x, key=repr)
        return {name: x[name] for name in names}


class _Estimator:
    """The learner trains its experts in place, and a clone must not inherit that."""

    options: dict[str, Any]
    _untrained: Mapping[int, Any] = MappingProxyType({})
    _pending: Pending | None = None  # only in a pickle of format 2

    def _set_up(self, features: Sequence[Hashable] | None, learner: Any) -> None:
        experts = self.options.get("experts", ())
        self.learner = learner
        self._rows = _Rows(features, learner.space, experts)
        self._untrained = {
            place: copy.deepcopy(model)
            for place, model in enumerate(experts)
            if trains_in_place(model)
        }

    def learn_one(self, x: Mapping[Hashable, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row of weight `w`. If it was predicted earlier, that prediction is scored.

        Args:
            x: One row, as a dict.
            y: Its label or target.
            w: The weight, from 0 up.

        Raises:
            ValueError: An argument is not valid.
        """
        row = self._rows.read(x)
        stored = self._pending.queue_for(row) if self._pending else []
        self.learner.learn(row, y, decision=stored[0][1] if stored else None, weight=w)
        if stored:
            stored.pop(0)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn each row of the frame `X`. `w` is one weight, or one for each row.

        Args:
            X: A pandas, Polars or Arrow table.
            y: The labels or targets, with shape (rows,).
            w: None, one weight, or one for each row.

        Raises:
            ValueError: An argument is not valid.
        """
        self.learner.run(self._table(X), y, weights=[w] * len(X) if isinstance(w, Real) else w)

    def _table(self, X: Any) -> list[dict[Hashable, Any]]:
        return [self._rows.read(x) for x in as_table(X).rows()]

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        """A copy that has seen no rows. River's experts are cloned, and others are as given.

        Args:
            new_params: Settings to change.
            include_attributes: Whether to copy what was learned too.

        Returns:
            The new estimator.
        """
        if "experts" in self.options and not include_attributes:
            experts = [
                model.clone() if isinstance(model, base.Base) else self._untrained.get(place, model)
                for place, model in enumerate(self.options["experts"])
            ]
            new_params = {"experts": experts} | (new_params or {})
        return super().clone(new_params, include_attributes)  # type: ignore[misc]


class Classifier(_Estimator, base.Classifier):
    """`stochad.EStochAd` as a River classifier.

    As everywhere in River, `predict_one` gives the likeliest class. **The regret guarantee is for
    the draw**, which `draw_one` gives, and `predict_one` too with `draw=True`.

    Args:
        space: The hypotheses to compete with. By default `stochad.Auto()`.
        classes: The labels. `Auto` discovers them; other spaces default to (False, True).
        seed: Fixes every random choice.
        draw: Make `predict_one` a draw from the policy.
        features: The only keys to use. For a named space an absent one then counts as 0.
        **options: Other arguments of `stochad.EStochAd`, such as `warm` or `costs`.

    Attributes:
        learner: The `stochad.EStochAd` inside, with `certificate()` and `leaders()`.

    Examples:
        >>> model = Classifier(seed=0)
        >>> for length in range(200):
        ...     model.learn_one({"length": length % 10}, "long" if length % 10 > 4 else "short")
        >>> model.predict_one({"length": 8})
        'long'
    """

    def __init__(
        self,
        space: Any = None,
        classes: Any = None,
        *,
        seed: int | None = None,
        draw: bool = False,
        features: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> None:
        self.space = space
        self.classes = classes
        self.seed = seed
        self.draw = draw
        self.features = features
        self.options = options
        named = space is not None and not isinstance(space, stochad.Auto)
        if named and classes is None and options.get("costs") is None:
            classes = (False, True)
        self._set_up(features, stochad.EStochAd(space, classes, seed=seed, **options))

    @property
    def _multiclass(self) -> bool:
        discovers = self.classes is None and isinstance(self.learner.space, stochad.Auto)
        return discovers or set(self.learner.classes) != {False, True}

    def predict_proba_one(self, x: Mapping[Hashable, Any]) -> dict[Hashable, float]:
        """The forecast of the label. It is empty while no class is known.

        Args:
            x: One row, as a dict.

        Returns:
            A probability for each label.

        Raises:
            ValueError: The row is not valid.
        """
        forecast = self.learner.predict_proba(self._rows.read(x))
        return dict(zip(self.learner.classes, forecast.tolist(), strict=True))

    def predict_one(self, x: Mapping[Hashable, Any]) -> Any:
        """The likeliest class, or with `draw=True` a draw.

        Args:
            x: One row, as a dict.

        Returns:
            A label, or None while none is known.

        Raises:
            ValueError: The row is not valid.
        """
        return self.draw_one(x) if self.draw else super().predict_one(x)

    def draw_one(self, x: Mapping[Hashable, Any]) -> Any:
        """A fresh draw from the policy: the prediction that the guarantee is about.

        Args:
            x: One row, as a dict.

        Returns:
            A label.

        Raises:
            ValueError: The row is not valid.
        """
        return self.learner.predict(self._rows.read(x))


class Regressor(_Estimator, base.Regressor):
    """`stochad.EStochAdRegressor` as a River regressor.

    Args:
        space: The functions to compete with. By default `stochad.Auto()`.
        seed: Fixes every random choice.
        features: The only keys to use. For a named space an absent one then counts as 0.
        **options: Other arguments of `stochad.EStochAdRegressor`, such as `loss`.

    Attributes:
        learner: The `stochad.EStochAdRegressor` inside.

    Examples:
        >>> model = Regressor(seed=0)
        >>> for step in range(200):
        ...     model.learn_one({"hours": step % 10}, 3.0 * (step % 10))
        >>> round(model.predict_one({"hours": 4}))
        12
    """

    def __init__(
        self,
        space: Any = None,
        *,
        seed: int | None = None,
        features: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> None:
        self.space = space
        self.seed = seed
        self.features = features
        self.options = options
        self._set_up(features, stochad.EStochAdRegressor(space, seed=seed, **options))

    def predict_one(self, x: Mapping[Hashable, Any]) -> float:
        """The learner's prediction.

        Args:
            x: One row, as a dict.

        Returns:
            A number.

        Raises:
            ValueError: The row is not valid.
        """
        return float(self.learner.predict(self._rows.read(x)))
