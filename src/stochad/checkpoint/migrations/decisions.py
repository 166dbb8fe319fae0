"""Rewrites what a decision from 0.2.0 holds of its lanes, for a migrated learner.

For classes, a mix's values are each lane's forecast, each lane's share, and then each lane's
policy. After the second lane's policy come some values of that lane's own.
"""

import struct
from collections.abc import Sequence

import numpy as np

MAGIC = b"sdd1"
HEADER = struct.Struct("<4sIIqii")  # magic, two marks of the learner, rounds, choice and outputs

# In format 3: the lanes up to the recipe's last, and the second one's own values for each class.
LAYOUTS = {"Auto": (6, 15), "Halfspaces": (9, 4)}
TARGET_VALUES = 15  # a mean, an anchor and the views


def of_classes(
    values: Sequence[float], forecast: Sequence[float], space: str, lanes: int
) -> list[float]:
    """The values for a mix that now has `lanes`. `Auto`'s three blends all said `forecast`."""
    upgraded = list(_with_new_lanes(values, forecast, space, lanes))
    if space == "Auto" and values:
        place = lanes * (len(forecast) + 1) + (2 + LAYOUTS[space][1]) * len(forecast)
        upgraded[place:place] = list(forecast) * 3
    return upgraded


def of_targets(values: Sequence[float], space: str, lanes: int) -> list[float]:
    """Both of `Auto`'s blends said its mean. That follows the values of two nested mixes."""
    upgraded = list(values)
    mean = 5 + 1 + (lanes - 1) + 1
    if space == "Auto" and len(values) > mean:
        # Then come a centre, a spread and a count of rounds that are not known, and a quantile.
        place = mean + TARGET_VALUES
        upgraded[place:place] = [values[mean]] * 2 + [values[mean], 0, 0, values[mean]]
    return upgraded


def _with_new_lanes(
    values: Sequence[float], forecast: Sequence[float], space: str, lanes: int
) -> tuple[float, ...]:
    """The values for a mix that now has `lanes`. New ones had no share, and said `forecast`."""
    known = len(forecast)
    recipe_lanes, own = LAYOUTS.get(space, (0, 0))
    if not values or not 0 < recipe_lanes <= lanes or len(values) == lanes * (2 * known + 1):
        return tuple(values)
    # A learner that played only grids in the plane had no second lane of the recipe's.
    had_own = len(values) != (1 + lanes - recipe_lanes) * (2 * known + 1)
    own_stop = (2 + own * had_own) * known
    count = (len(values) - own * had_own * known) // (2 * known + 1)
    added = lanes - count
    place = recipe_lanes - added  # the new lanes are the recipe's last
    if not 0 < place < recipe_lanes:
        raise ValueError("the decision does not fit the learner's lanes")

    forecasts, shares, rest = np.split(np.array(values), [count * known, count * (known + 1)])
    own_values = rest[2 * known : own_stop] if had_own else np.tile(forecast, own)
    said = np.tile(forecast, added)
    policies = np.insert(np.delete(rest, np.s_[2 * known : own_stop]), place * known, said)
    parts = (
        np.insert(forecasts, place * known, said),
        np.insert(shares, place, np.zeros(added)),
        np.insert(policies, 2 * known, own_values),
    )
    return tuple(np.concatenate(parts).tolist())
