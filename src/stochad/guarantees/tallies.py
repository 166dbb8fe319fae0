"""Which tallies a classifier keeps for a sure certificate, and what they prove."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stochad._base.limits import MOST_ROUNDS
from stochad._core.base.stump_tally import StumpTally
from stochad._core.base.tally import Tally
from stochad._core.categories.tally import MOST_CATEGORIES, CategoryTally
from stochad.guarantees import ledger
from stochad.lanes.settings import Settings
from stochad.spaces.auto import Auto
from stochad.spaces.halfspaces import Halfspaces
from stochad.spaces.stumps import Stumps
from stochad.spaces.thresholds import Thresholds

MARGIN = "It covers the planes with a relative margin of 1e-9 on the rows."
NAMES_SHOWN = 5


class SureBound(NamedTuple):
    """No rule loses less than `least`. `remarks` say which rules that covers."""

    least: float
    remarks: list[str]
    is_whole: bool = True  # False if some rounds were not kept, and count for nothing


def new_tallies(settings: Settings, width: int, classes: int, mistake: float) -> dict[str, Tally]:
    """By the names that a checkpoint holds them under. `mistake` is a wrong class's loss."""
    kind = type(settings.space)
    shape = (width, classes, mistake)
    if kind is Auto:
        return {"stumps": StumpTally(*shape), "categories": CategoryTally(*shape)}
    if kind in (Stumps, Thresholds):
        return {"stumps": StumpTally(*shape)}
    if kind is Halfspaces and width <= ledger.MOST_FEATURES:
        rows = settings.history or MOST_ROUNDS
        if rows == "auto":
            rows = ledger.DEFAULT_CELLS // (width + classes)
        return {"planes": ledger.HalfspaceLedger(*shape, rows)}
    return {}


def sure_bound(
    tallies: Mapping[str, Any], space: Any, rounds: int, columns: Sequence[str]
) -> SureBound:
    """`columns` are the titles of the learner's."""
    if "planes" in tallies:
        least = tallies["planes"].least_loss()
        lost = rounds - tallies["planes"].rows_kept()
        if not lost:
            return SureBound(least, [MARGIN])
        remark = f"The history had no room for {lost:,} rows; asking more often makes room."
        return SureBound(least, [MARGIN, remark], is_whole=False)
    least = tallies["stumps"].least_loss(isinstance(space, Thresholds) and space.oriented)
    if not isinstance(space, Auto):
        return SureBound(least, [])
    if "categories" not in tallies:
        return SureBound(least, ["It compares with cuts on numbers only, and not with categories."])
    categories = tallies["categories"]
    remarks = []
    if categories.covered():
        remarks.append("It also covers every rule that gives a class to each category of a column.")
    left_out = categories.left_out()
    if left_out:
        names = ", ".join(repr(columns[column]) for column in left_out[:NAMES_SHOWN])
        if len(left_out) > NAMES_SHOWN:
            names += f" and {len(left_out) - NAMES_SHOWN:,} more"
        remarks.append(f"It leaves out {names}: it keeps {MOST_CATEGORIES:,} categories at most.")
    return SureBound(min(least, categories.least_loss()), remarks)
