"""Finds the parts of a learner's state in formats 1 and 2."""

from stochad._base.types import State

# The learners that are made of lanes.
CLASSIFIER = "EStochAd"
BANDIT = "BanditEStochAd"
REGRESSOR = "EStochAdRegressor"
WITH_LANES = (CLASSIFIER, BANDIT, REGRESSOR)


def space_name(learner: State) -> str | None:
    """None stands for a space of the user's own."""
    space = learner["settings"]["space"]
    return None if space is None else space["name"]


def main_lane(kind: str, mix: State) -> State:
    """Auto's stacked models."""
    if kind == REGRESSOR:
        return mix["lanes"][1]["lanes"][0]
    return mix["lanes"][1]


def target_models(kind: str, main: State) -> list[State]:
    """The models of a number in Auto's main lane: one for each action, or one for the target."""
    if kind == BANDIT:
        return main["models"]
    return [main["model"]] if kind == REGRESSOR else []
