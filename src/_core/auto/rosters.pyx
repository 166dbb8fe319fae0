"""Which sources each kind of stack has.

An entry is a source, the place of its first view, and those views' first weights. Sources are asked
in the order of the list. Saved weights and decisions follow the places, which run from the simplest
views to the most fleeting.
"""

from stochad._core.auto.boosting import Boosting
from stochad._core.auto.forest import Forest
from stochad._core.auto.forest_source import ForestSource
from stochad._core.auto.hashed_sources import Additive, Words
from stochad._core.auto.last import Frequencies, LastLabel
from stochad._core.auto.linear_sources import LinearChange, LinearClasses, LinearTarget
from stochad._core.auto.neighbours import Neighbours
from stochad._core.auto.source import Scene
from stochad._core.auto.stacking import ClassStack, TargetStack


def class_stack(width, extras, outputs, history, seed, params, widest=8):
    scene = Scene(outputs, False, False, params)
    forest = Forest(width, outputs, False, params["class_trees"], history, seed, params)
    trees = ForestSource(scene, forest)
    frequencies = Frequencies(scene)
    linear = LinearClasses(scene, width)
    words = Words(scene, extras, params["word_weights"], params)
    roster = [
        (frequencies, 1, []),
        (trees, 6, [params["first_fine"], params["first_medium"]]),
        (linear, 0, [params["first_linear"]]),
        (Additive(scene, width, params["additive_weights"], params), 2, [params["first_additive"]]),
        (words, 3, [params["first_words"], params["first_counts"]]),
        (Boosting(scene, forest, trees, widest), 5, [params["first_boosted"]]),
        (LastLabel(scene), 13, []),
        (Neighbours(scene, forest, trees), 14, [params["first_neighbours"]]),
    ]
    return ClassStack(scene, roster, [(linear, 0, [1]), (frequencies, 1, [])])


def target_stack(width, extras, robust, history, seed, params, widest=8):
    """For regression."""
    scene = Scene(1, True, robust, params)
    forest = Forest(width, 1, True, params["target_trees"], history, seed, params)
    boosted = (Boosting(scene, forest, None, widest), 12, [params["first_by_boosting"]])
    roster = [*of_targets(scene, forest, width, extras, 1, params), boosted]
    # Under the squared loss, to cut off the rare large errors would be to aim too low.
    return TargetStack(scene, roster, True, params["outlier" if robust else "squared_correction"])


def action_stack(width, extras, actions, history, seed, params):
    """For one of a bandit's actions, which share their budgets. Boosting gains them nothing."""
    levels = max(2, (params["action_cuts"] // actions).bit_length() - 1)
    params = params | {"additive_levels": min(params["additive_levels"], levels)}
    scene = Scene(1, True, False, params)
    forest = Forest(width, 1, True, params["action_trees"], history // actions, seed, params)
    roster = of_targets(scene, forest, width, extras, actions, params)
    return TargetStack(scene, roster, False, params["squared_correction"])


cdef list of_targets(scene, forest, width, extras, siblings, params):
    additive = Additive(scene, width, params["additive_weights"] // siblings, params)
    words = Words(scene, extras, params["word_weights"] // siblings, params)
    return [
        (ForestSource(scene, forest), 0, []),
        (LinearTarget(scene, width), 7, [params["first_linear"]]),
        (LinearChange(scene, width), 8, []),
        (additive, 10, [params["first_added"]]),
        (words, 11, [params["first_by_words"]]),
    ]
