"""Puts lanes together into one."""

from dataclasses import dataclass

from stochad._core.class_mixer import ClassMixer
from stochad._core.explorer import Explorer
from stochad._core.lane import Lane
from stochad._core.mixer import BanditMixer, Mixer, TargetMixer
from stochad._core.pool_lane import PoolLane
from stochad._core.predictor import Echo, Predictor
from stochad._core.target_loss import TargetLoss
from stochad._core.voter import Coin, Voter
from stochad._types import Floats

# The prior weights of Auto's own lanes. Every other lane has weight 1.
_PRIORS = {"classify": (30, 1), "bandit": (31,), "regress": (30, 1)}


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
    """One lane that does about as well as the best of `lanes` and, with `auto`, of Auto's own."""
    prior = [1.0] * len(lanes)
    if auto:
        own = _own_lanes(task, history, seed)
        cold, *others = lanes.items()
        lanes = dict([cold, *own.items(), *others])
        prior[1:1] = _PRIORS[task.kind]
    if task.kind == "regress":
        return TargetMixer(task.width, lanes, prior, task.loss or TargetLoss(), seed)
    if task.kind == "bandit":
        return BanditMixer(task.width, task.outputs, lanes, prior)
    # A warm lane follows the cold lane's epochs, so beside one the cold lane cannot rest.
    may_rest = auto and sum(isinstance(lane, PoolLane) for lane in lanes.values()) == 1
    return ClassMixer(task.width, task.outputs, lanes, prior, may_rest)


def _own_lanes(task: Task, history: int, seed: int) -> dict[str, Lane]:
    if task.kind == "classify":
        voter = Voter(task.width, task.outputs, task.costs, history, seed)
        return {"": voter, "a blind guess": Coin(voter)}
    if task.kind == "bandit":
        return {"": Explorer(task.width, task.outputs, history, seed)}
    return {
        "": Predictor(task.width, task.loss or TargetLoss(), history, seed),
        "the last target": Echo(task.width),
    }


def overhead(kind: str, lanes: int, *, auto: bool) -> str:
    """The most that `mix`, given this many lanes, loses against the best of them in n rounds."""
    size = lanes + auto * sum(_PRIORS[kind])
    if kind == "bandit":
        return (
            f"sqrt(m n) + 2 sqrt(n (1 + m ln {size})) in expectation, for m actions, "
            "if each of its own draws gets feedback before the next"
        )
    bound = f"sqrt(n ln {size}) + (4/3) ln {size} + {3 if auto and kind == 'classify' else 2}"
    if kind == "regress":
        return f"{bound} times the largest loss of a lane, in expectation"
    return f"{bound} in expected loss"
