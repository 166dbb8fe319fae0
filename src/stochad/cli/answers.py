"""A learner's answers, as the cells of a file of predictions."""

from collections.abc import Iterable, Sequence
from typing import Any

from stochad._base.text import as_text
from stochad._base.types import Floats


def likeliest(probabilities: Floats, classes: Sequence[Any]) -> list[list[Any]]:
    """Two columns: each row's likeliest class and its probability, empty while none is known."""
    names = [as_text(label) for label in classes]
    places = probabilities.argmax(axis=1).tolist()
    tops = probabilities.max(axis=1).tolist()
    labels = [names[place] if top else None for place, top in zip(places, tops, strict=True)]
    return [labels, [top or None for top in tops]]


def shown(values: Any) -> Iterable[Any]:
    """An array of predictions as a column, in which text stays text."""
    return map(as_text, values.tolist()) if values.dtype.kind in "OU" else values.tolist()
