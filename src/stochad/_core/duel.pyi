from stochad._core.learner import Learner
from stochad._types import Floats, Indices

REACT: int

def react(policy: Floats, confidence: float) -> int: ...
def duel(
    learner: Learner, X: Floats, labels: Indices, confidence: float, losses_by_label: Floats
) -> tuple[Indices, Floats]: ...
def prepare(learner: Learner, X: Floats) -> int: ...
