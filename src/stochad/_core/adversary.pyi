from stochad._base.types import Floats, Indices
from stochad._core.loop import Loop

REACT: int

def react(policy: Floats, label: int, turn: int, confidence: float) -> int: ...
def play_adaptive(
    loop: Loop,
    X: Floats,
    labels: Indices,
    turns: Indices,
    confidence: float,
    losses_by_label: Floats,
) -> tuple[Indices, Floats]: ...
