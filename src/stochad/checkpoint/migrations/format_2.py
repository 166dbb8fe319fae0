"""From format 2, which 0.2.0 wrote, to format 3.

A source or a lane that is new comes in as None, which means empty, and has no weight.
"""

import math

import numpy as np

from stochad._base.types import State
from stochad.checkpoint import file as checkpoint_file
from stochad.checkpoint.migrations import converted, stacks
from stochad.checkpoint.migrations.parts import (
    BANDIT,
    CLASSIFIER,
    REGRESSOR,
    WITH_LANES,
    main_lane,
    space_name,
)
from stochad.checkpoint.migrations.schemas import add_schema, empty_schema

# In format 2 these kept a learner from format 1 to its old rules. None of its answers rests on one.
OLD_RULES = [
    *("reads_anything", "hinge_prior", "additive_levels", "word_weights", "neighbour_rows"),
    *("thin_direction", "wild_spans", "first_full", "steady_prior", "full_prior"),
]
FAR_BEHIND = 45  # temperatures; a lane with this lag has under 1e-19 of the weight
LEAST_TRUST = 1e-100
NEW_PARTS: dict[str, State] = {REGRESSOR: {"bands": None}, BANDIT: {"record": None}}


def upgrade(file: State) -> None:
    kind = file["kind"]
    learner = file["learner"]
    run = (file["extra"] or {}).get("run")
    if kind == "FrozenModel":
        model = checkpoint_file.unpacked(learner["model"])
        _add_fills(model)
        if model["kind"] in WITH_LANES:
            _upgrade_frozen(model, run)
        else:
            model["learner"]["schema"] = empty_schema("plain")
            _upgrade_reward_model(model["learner"])
        learner["model"] = checkpoint_file.packed(model)
    elif kind in WITH_LANES:
        _add_fills(learner)
        if learner["lane"] is not None:
            learner["lane"] = _upgraded_lane(kind, learner, learner["lane"])
        _upgrade_learner(learner, run)
        loop = _loop_out_of(learner) | NEW_PARTS.get(kind, {})
        file["learner"] = {"predictor": learner, "loop": loop, "is_seeded": True}
    elif kind == "Recommender":
        learner["schema"] = empty_schema("plain")
        stacks.count_as_common(learner["model"]["table"])
        _upgrade_reward_model(learner)
        file["learner"] = {"predictor": learner, "is_seeded": True}
    elif kind == "Exp4":
        learner["is_seeded"] = True
    if run is not None:
        _upgrade_run(run)


def _add_fills(state: object) -> None:
    """Every frame of affine functions in it read a gap as 0, and does so until its epoch ends."""
    if isinstance(state, dict):
        if "offsets" in state and "basis" in state:
            state["fills"] = np.zeros(len(state["offsets"]))
        state = list(state.values())
    if isinstance(state, list):
        for part in state:
            _add_fills(part)


def _upgrade_reward_model(recommender: State) -> None:
    """It goes on with the declared range as its frame, and hopes as much of every item."""
    model = recommender["model"]
    model.update(doubts=None, weights=None, stretches=None, offset=np.array(0.0))
    model.update(dispersion=np.full(2, model["noise"]), frame=np.array([0, 1, 0.5]))
    model["optimism"] = np.full(2, recommender["parameters"]["optimism"], float)


def _loop_out_of(learner: State) -> State:
    if learner["redundancy"] is not None:
        learner["redundancy"]["runs"] = np.zeros(2)
    names = "key", "draw_key", "rounds", "draws", "loss", "weights", "redundancy", "tallies", "lane"
    return {name: learner.pop(name) for name in names} | {"pending": None, "journal": None}


def _upgrade_run(run: State) -> None:
    """What it said of columns is now in the schema."""
    del run["kinds"], run["layout"]["kinds"], run["layout"]["decimal"]
    run["settings"]["date_order"] = None
    if "sums" in run["scores"] and "running" in run["scores"]:  # it learned from a log
        run["scores"]["sums"]["untried"] = None
    run["files"] = [[0, converted.MARK + digest] for digest in run["files"]]
    run["position"]["digest"] = converted.MARK + run["position"]["digest"]


def _upgrade_frozen(model: State, run: State | None) -> None:
    kind = model["kind"]
    learner = model["learner"]
    lane = model["lane"]
    member = None
    if space_name(learner) == "Auto":
        _upgrade_auto(kind, learner, lane)
        member = 1
    elif _is_gaussian(learner, lane):
        member = 1
    elif "lanes" in lane:
        lane = _upgraded_lane(kind, learner, lane)
    else:
        _upgrade_cold(lane)
        member = 0
    model["lane"] = {"member": member, "state": lane, "record": None}
    _upgrade_learner(learner, run)
    loop = _loop_out_of(learner)
    learner.update(key=loop["key"], draws=loop["draws"])


def _is_gaussian(learner: State, lane: State) -> bool:
    """Whether `lane` is an ensemble of Gaussian pools."""
    return space_name(learner) == "Halfspaces" and "current" in lane


def _upgrade_learner(learner: State, run: State | None) -> None:
    """All but the lanes, which must be upgraded first."""
    settings = learner["settings"]
    parameters = settings["parameters"]
    settings["needs_grid"] = space_name(learner) == "Halfspaces" and not parameters
    settings["tracking"] = False
    tally = learner.pop("tally")
    learner["tallies"] = {} if tally is None else {"stumps": tally}
    add_schema(learner, run)
    learner["background"] = None
    if "targets" in learner:
        learner["levels"] = []
    if space_name(learner) == "Auto":
        parameters["action_cuts"] = 2**30  # each action had its own
        parameters["spread_recent_trees"] = parameters.get("recent_trees", 3)
        retired = [name for name in parameters if name.startswith("boosted_")]
        for name in [*OLD_RULES, *retired]:
            parameters.pop(name, None)


def _upgraded_lane(kind: str, learner: State, lane: State) -> State:
    """What the learner plays: a lone lane, or a mix."""
    lanes = lane.get("lanes", [lane])
    _upgrade_cold(lanes[0])
    if space_name(learner) == "Auto":
        _upgrade_auto(kind, learner, main_lane(kind, lane))
        _upgrade_mix(kind, lane, main_prior=30)
        if kind == CLASSIFIER and learner["settings"]["parameters"]["hinge_prior"] == 0:
            _add_lanes(lane, place=3, count=1)  # the half-hinge lane
        if kind != REGRESSOR:
            _join_recipe(kind, lane, recipe_lanes=4, count=2)  # the cooling lane and the cells
    elif len(lanes) > 1 and _is_gaussian(learner, lanes[1]):
        _upgrade_mix(kind, lane, main_prior=4)
        _join_recipe(kind, lane, recipe_lanes=8, count=1)  # the cooling lane
    else:
        if len(lanes) > 1:
            _upgrade_mix(kind, lane, main_prior=1)
        outputs = _classes_in_the_plane(kind, learner)
        if outputs:
            lane = lane if len(lanes) > 1 else _mix_of_one(kind, lane, learner["rounds"], outputs)
            _add_lanes(lane, place=1, count=8 if kind == CLASSIFIER else 1)
    return lane


def _join_recipe(kind: str, mix: State, recipe_lanes: int, count: int) -> None:
    """New lanes follow a classifier's `recipe_lanes`, and share a bandit's main lane's place."""
    if kind == CLASSIFIER:
        _add_lanes(mix, recipe_lanes, count)
    else:
        inner = _mix_of_one(kind, mix["lanes"][1], mix["rounds"], 0)
        _add_lanes(inner, 1, count)
        mix["lanes"][1] = inner


def _upgrade_cold(cold: State) -> None:
    weights = {name: cold.pop(name, None) for name in ("epoch", "width", "grid", "pool")}
    cold["weights"] = None if weights["epoch"] is None else weights
    cold.update(elder=None, calibration=None)


def _classes_in_the_plane(kind: str, learner: State) -> int:
    """Their number, if this is a default Halfspaces whose grid is now one of several lanes."""
    if space_name(learner) != "Halfspaces" or not learner["settings"]["parameters"]:
        return 0
    width = learner["width"]
    outputs = len(learner["classes" if kind == CLASSIFIER else "actions"])
    return outputs if width == 2 or (width == 1 and outputs > 2) else 0


def _mix_of_one(kind: str, lane: State, rounds: int, outputs: int) -> State:
    """A mix that plays and forecasts as `lane` alone did."""
    # The new lanes start sqrt(rounds) behind, so that no short run of luck can unseat it.
    temperature = np.array(math.sqrt(rounds) / FAR_BEHIND)
    mix = {"lanes": [lane], "rounds": rounds, "temperature": temperature, "lags": np.zeros(1)}
    if kind == BANDIT:
        mix["costs"] = np.array([0.5, 0.25])
    if kind == CLASSIFIER:
        mix.update(trust=np.ones(1), dilution=np.zeros(1), seen=np.zeros(outputs))
        mix.update(labels=np.array([0.0, 1.0]), resting=np.zeros(0, np.int32), spell=1)
    return mix


def _upgrade_mix(kind: str, mix: State, main_prior: int) -> None:
    """Its gap becomes a temperature, so that its weights do not depend on how many lanes it has."""
    if kind == REGRESSOR:
        others = mix["lanes"][1]
        priors = main_prior + len(others["lanes"]) - 1
        _set_temperature(others, priors)
        _set_temperature(mix, 1 + priors)
        mix["signs"] = others["signs"] = 3  # either may have come
    else:
        _set_temperature(mix, main_prior + len(mix["lanes"]) - 1)
    if kind == BANDIT:
        mix["costs"] = np.array([0.5, 0.25])
    if kind == CLASSIFIER:
        mix["resting"] = np.array([0] if mix["resting"] else [], np.int32)  # the lanes' places


def _set_temperature(mix: State, priors: int) -> None:
    """`priors` is the sum of the lanes' first weights, of which the least is 1."""
    mix["temperature"] = np.array(mix.pop("gap") / math.log(max(priors, 2)))


def _add_lanes(mix: State, place: int, count: int) -> None:
    # At a temperature of 0, any lag at all leaves a lane without weight.
    lag = FAR_BEHIND * mix["temperature"] + 1e-9
    mix["lanes"][place:place] = [None] * count
    mix["lags"] = np.insert(mix["lags"], place, [lag] * count)
    if "trust" in mix:
        mix["trust"] = np.insert(mix["trust"], place, [LEAST_TRUST] * count)
        mix["dilution"] = np.insert(mix["dilution"], place, [0.1] * count)


def _signs_in(low: float, high: float) -> int:
    return int(low < 0) + 2 * int(high > 0)


def _quantile_lane(main: State, parameters: State) -> State:
    """It goes on with the multiple of the spread that had cost least, until it has errors."""
    steps = sorted(range(-24, 25), key=abs)
    step = steps[int(main["records"].argmin())]
    # The first format did not save these two.
    scale = parameters.get("offset_scale", 0.3)
    per_unit = parameters.get("offset_steps", 5.5)
    multiple = scale * np.sinh(np.array([step]) / per_unit)
    rounds = int(main["model"]["seen"])
    return dict.fromkeys(("errors", "atom", "local")) | {
        "spreads": stacks.of_trees(main.pop("spreads")),
        "miss": main["model"]["misses"][0],
        "shifts": np.zeros(1),
        "given": multiple,
        "counts": [rounds, rounds],
        "signs": main["signs"],
    }


def _upgrade_auto(kind: str, learner: State, main: State) -> None:
    """Put the main lane's sources in stacks."""
    main.update(gaps=None, passes=None)
    if kind == CLASSIFIER:
        main["stack"] = stacks.of_classes(main)
    elif kind == BANDIT:
        models = [stacks.of_targets(model, 12) for model in main["models"]]
        main["models"] = [model if model["seen"] else None for model in models]
        main.setdefault("lateness", np.array(0.0))  # a frozen one had none
        optimism = learner["settings"]["parameters"].get("optimism", 2.5)
        main.update(optimism=np.array([optimism, 0.0]), untried_hope=np.array(1.0))
        tries = sum(model["seen"] for model in models)
        errors = sum(model["seen"] * model["misses"][0, 0] for model in models)
        noise = np.array(max(errors / max(tries, 1), 1e-12))
        main.update(doubts=None, noise=noise, lead=np.array(0.0))
    else:
        main["model"] = stacks.of_targets(main["model"], 13)
        main.update(bias=np.array(0.0), signs=_signs_in(*main["range"]))
        main["around"] = _quantile_lane(main, learner["settings"]["parameters"])
        if learner["settings"]["parameters"]["wild_spans"] == 0:
            low, high = main["range"]
            main["lately"] = np.array([low, high]) / 2**24 if low <= high else np.zeros(2)
