"""From format 1, which 0.1.0 wrote, to format 2."""

import numpy as np

from stochad._base.types import Floats, State
from stochad.checkpoint.migrations.parts import (
    BANDIT,
    CLASSIFIER,
    REGRESSOR,
    WITH_LANES,
    main_lane,
    space_name,
    target_models,
)

# Format 1 saved no parameters. These are Auto's that format 2 changed; a 0 left a part out.
AUTO_PARAMETERS = {
    "reads_anything": 0,
    "hinge_prior": 0,
    "wild_spans": 0,
    "window_cells": 2**21,
    "gamma_scale": 8.0,
    "optimism": 2.0,
    "class_trees": 8,
    "target_trees": 21,
    "spread_trees": 4,
}

# The places of format 1's ten sources, among fifteen for classes and thirteen for targets.
CLASS_PLACES = np.r_[0:2, 6:14]
TARGET_PLACES = np.arange(10)
NEW_VARIANCE = 0.05  # of a new source's weight


def upgrade(file: State) -> None:
    kind = file["kind"]
    learner = file["learner"]
    if kind == "Hedge":
        _upgrade_hedge(learner)
    elif kind in WITH_LANES:
        _upgrade_learner(kind, learner)
    if file["extra"] and "run" in file["extra"]:
        _upgrade_run(file["extra"]["run"])


def _upgrade_hedge(hedge: State) -> None:
    # The losses of an expert without weight were not kept, nor any under `share`.
    if hedge["share"]:
        losses = np.full(len(hedge["weights"]), np.nan)
    else:
        losses = np.where(hedge["totals"] == np.inf, np.nan, hedge["totals"])
    hedge.update(losses=losses, replicates=None)


def _upgrade_run(run: State) -> None:
    run["settings"] |= dict.fromkeys(["method", "costs", "weight", "delay", "from"])
    run["layout"]["row_names"] = False
    run.update(scores={}, files=[], fallback=None)


def _upgrade_learner(kind: str, learner: State) -> None:
    settings = learner["settings"]
    lane = learner["lane"]
    space = space_name(learner)
    learner.update(draw_key=learner["key"], origin=0, most_columns=10_000, extent=0)
    learner.update(tally=None, redundancy=None, weights=None)
    settings.update(growth=2, parameters={})
    if space == "Halfspaces":
        settings["space"]["fields"] = {"method": "grid"}
    if space == "Auto":
        settings["parameters"] = dict(AUTO_PARAMETERS)
    if kind == REGRESSOR:
        learner["targets"]["departures"] = 0
    if lane is None:
        return
    if kind == CLASSIFIER and "lanes" in lane:
        lane["labels"] = np.array([lane["seen"].sum(), 1.0])
    if space == "Auto":
        _upgrade_auto(kind, main_lane(kind, lane), learner["width"])


def _upgrade_auto(kind: str, main: State, width: int) -> None:
    main["origins"] = 4 * np.arange(width, dtype=np.int32)  # each column whole, with no parts
    unwidened = np.zeros(width, np.int32)
    if kind == CLASSIFIER:
        main["linear"]["widened"] = unwidened
        blend = main["blend"]
        blend["weights"] = _spread_weights(blend["weights"], CLASS_PLACES, 15)
        blend["covariance"] = _spread_covariance(blend["covariance"], CLASS_PLACES, 15)
    if kind == BANDIT:
        main["lateness"] = np.array(0.0)
    for model in target_models(kind, main):
        model["level"]["widened"] = model["change"]["widened"] = unwidened
        model["blend"] = _spread_weights(model["blend"], TARGET_PLACES, 13)
        model["covariance"] = _spread_covariance(model["covariance"], TARGET_PLACES, 13)
        model["steady"] = _first_steady_blend()


def _first_steady_blend() -> State:
    weights = np.zeros(13)
    weights[7] = 0.4  # the linear model's
    return {"plays": False, "blend": weights, "covariance": NEW_VARIANCE * np.eye(13)}


def _spread_weights(weights: Floats, places: np.ndarray, sources: int) -> Floats:
    spread = np.zeros((*weights.shape[:-1], sources))
    spread[..., places] = weights
    return spread


def _spread_covariance(covariance: Floats, places: np.ndarray, sources: int) -> Floats:
    spread = np.zeros((*covariance.shape[:-2], sources, sources)) + NEW_VARIANCE * np.eye(sources)
    spread[..., places[:, np.newaxis], places] = covariance
    return spread
