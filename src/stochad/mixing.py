"""Puts lanes together into one."""

from dataclasses import dataclass

from stochad._core.class_mixer import ClassMixer
from stochad._core.explorer import Explorer
from stochad._core.lane import Lane
from stochad._core.mixer import BanditMixer, Mixer
from stochad._core.pool_lane import PoolLane
from stochad._core.predictor import Echo, Predictor
from stochad._core.target_loss import TargetLoss
from stochad._core.target_mixer import TargetMixer
from stochad._core.voter import Coin, Voter
from stochad._types import Floats

# Auto's main lane has no name, and starts with this many times the weight of any other.
_MAIN_PRIOR = 30
_OTHER_AUTO_LANES = {"classify": 1, "bandit": 0, "regress": 1}


@dataclass(frozen=True)
class Task:
    """What a mix is for.

    Attributes:
        kind: "classify", "bandit" or "regress".
        width: The entries in a row.
        outputs: The classes or actions; 1 in regression.
        costs: `costs[true, predicted]`, scaled to [0, 1]. None is the 0/1 loss.
        loss: The loss in regression.
    """

    kind: str
    width: int
    outputs: int
    costs: Floats | None = None
    loss: TargetLoss | None = None


def mix(task: Task, lanes: dict[str, Lane], *, auto: bool, history: int, seed: int) -> Mixer:
    """One lane that does about as well as the best of `lanes` and, with `auto`, of Auto's own.

    The first of `lanes` is the cold one.
    """
    cold, *others = lanes.items()
    rest = (_auto_lanes(task, history, seed) if auto else {}) | dict(others)
    prior = [1 if name else _MAIN_PRIOR for name in rest]
    if task.kind == "regress":
        # The cold lane's errors may be as wide as the targets' range. In a mix of their own, the
        # other lanes are told apart at their own scale.
        loss = task.loss or TargetLoss()
        inner = TargetMixer(task.width, rest, prior, loss, seed ^ 1)
        return TargetMixer(task.width, dict([cold, ("", inner)]), [1, sum(prior)], loss, seed)
    lanes = dict([cold]) | rest
    if task.kind == "bandit":
        return BanditMixer(task.width, task.outputs, lanes, [1, *prior])
    # A warm lane follows the cold lane's epochs, so beside one the cold lane cannot rest.
    may_rest = auto and not any(isinstance(lane, PoolLane) for lane in rest.values())
    return ClassMixer(task.width, task.outputs, lanes, [1, *prior], may_rest)


def _auto_lanes(task: Task, history: int, seed: int) -> dict[str, Lane]:
    if task.kind == "classify":
        voter = Voter(task.width, task.outputs, task.costs, history, seed)
        return {"": voter, "a blind guess": Coin(voter)}
    if task.kind == "bandit":
        return {"": Explorer(task.width, task.outputs, history, seed)}
    predictor = Predictor(task.width, task.loss or TargetLoss(), history, seed)
    return {"": predictor, "the last target": Echo(task.width)}


def overhead(kind: str, lanes: int, *, auto: bool) -> str:
    """What `mix`, given this many lanes, can add in n rounds to the cold lane's regret bound."""
    size = lanes + auto * (_MAIN_PRIOR + _OTHER_AUTO_LANES[kind])
    if kind == "classify":
        return f"sqrt(n ln {size}) + (4/3) ln {size} + {3 if auto else 2} in expectation"
    if kind == "regress":
        return (
            f"sqrt(n log2(2n) ln {size}) + ((4/3) ln {size} + 2) log2(2n) times a lane's largest "
            "loss, in expectation"
        )
    return (
        f"sqrt(m n) + 2 sqrt(n (4 + 3 m ln {size})) + 3 m eta n in expectation, for m actions and "
        "the cold lane's mean rate eta, if each draw gets its feedback before the next"
    )
