"""Puts the sources of an `Auto` of format 2 into stacks. One that it lacked comes in as None."""

import numpy as np

from stochad._base.types import State

COMMON = 100  # rows


def of_classes(main: State) -> State:
    """Takes the stack's parts out of the main lane's state."""
    blend = main.pop("blend")
    sources = {name: main.pop(name, None) for name in ("linear", "additive", "words", "neighbours")}
    count_as_common(sources["additive"])
    sources["forest"] = of_trees(main.pop("forest"))
    sources["boosted"] = _retired(main.pop("boosted", None), is_regression=False)
    sources["frequencies"] = {"seen": main.pop("seen")}
    sources["last"] = {"label": main.pop("last")}
    return _stack(sources) | blend


def of_targets(model: State, views: int) -> State:
    """A bandit's stacks have one view fewer, as they never had boosted trees."""
    origin, last_target = model["targets"]
    misses = model["misses"]
    steady = model["steady"]
    sources = {name: model.get(name) for name in ("additive", "words")}
    count_as_common(sources["additive"])
    sources["forest"] = of_trees(model["forest"])
    sources["boosted"] = _retired(model.get("boosted"), is_regression=True)
    sources["level"] = {"model": model["level"], "origin": np.array(origin), "miss": misses[2]}
    sources["change"] = {
        "model": model["change"],
        "origin": np.array(last_target),
        "miss": misses[3],
        "last_row": model["last_row"],
    }
    return _stack(sources) | {
        "weights": np.array([steady["blend"], model["blend"]])[:, :views],
        "covariance": np.array([steady["covariance"], model["covariance"]])[:, :views, :views],
        "steady": steady["plays"],
        "misses": misses[:2],
        "lateness": np.array(0.0),
        "lead": np.array(0.0),
    }


def of_trees(forest: State) -> State:
    """Its rows all had a weight of 1."""
    for part in (forest["window"], *forest["trees"]):
        part["weights"] = None
    return forest | {"bare": 0}


def count_as_common(model: State | None) -> None:
    """Its rows were not counted, and a frozen model would drop all that seemed rare."""
    if model is not None:
        model["count"] = np.full_like(model["count"], COMMON)
    if model is not None and "votes" in model:
        model["votes"] = np.where(model["votes"] == 5, COMMON, model["votes"]).astype(np.int32)


def _stack(sources: State) -> State:
    seen = np.array(sources["forest"]["window"]["seen"], float)
    return {"sources": sources, "seen": seen, "trials": None}


def _retired(boosted: State | None, is_regression: bool) -> State | None:
    if boosted is None or not len(boosted["roots"]):
        return None
    trees = {name: boosted[name] for name in ("roots", "cuts", "columns", "children", "values")}
    trees["scale"] = boosted["scale"] if is_regression else np.array([0.0, 1.0])
    return {"retired": trees, "own": None}
