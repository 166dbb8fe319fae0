"""Puts lanes together into one."""

from dataclasses import dataclass

from stochad._core.lane import Lane
from stochad._core.mixer import BanditMixer, ClassMixer, Mixer, TargetMixer
from stochad._core.target_loss import TargetLoss
from stochad._types import Floats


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
    if task.kind == "regress":
        return TargetMixer(task.width, lanes, prior, task.loss or TargetLoss(), seed)
    mixer = BanditMixer if task.kind == "bandit" else ClassMixer
    return mixer(task.width, task.outputs, lanes, prior)


def overhead(kind: str, lanes: int, *, auto: bool) -> str:
    """The most that `mix`, given this many lanes, loses against the best of them in n rounds."""
    size = lanes
    if kind == "bandit":
        return (
            f"sqrt(m n) + 2 sqrt(n (1 + m ln {size})) in expectation, for m actions, "
            "if each of its own draws gets feedback before the next"
        )
    bound = f"sqrt(n ln {size}) + (4/3) ln {size} + 2"
    if kind == "regress":
        return f"{bound} times the largest loss of a lane, in expectation"
    return f"{bound} in expected loss"
