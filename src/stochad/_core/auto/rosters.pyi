from stochad._core.auto.stacking import ClassStack, TargetStack
from stochad._core.base.extras import ExtrasCursor

def class_stack(
    width: int,
    extras: ExtrasCursor,
    outputs: int,
    history: int,
    seed: int,
    params: dict[str, float],
    widest: int = 8,
) -> ClassStack: ...
def target_stack(
    width: int,
    extras: ExtrasCursor,
    robust: bool,
    history: int,
    seed: int,
    params: dict[str, float],
    widest: int = 8,
) -> TargetStack: ...
def action_stack(
    width: int,
    extras: ExtrasCursor,
    actions: int,
    history: int,
    seed: int,
    params: dict[str, float],
) -> TargetStack: ...
