"""What a recipe's table of parameters is made of."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from stochad._base.checks import finite_number, whole_number


class Unit(NamedTuple):
    """What a parameter counts or measures, and so the values that a saved one may have."""

    name: str
    least: float
    most: float


CELLS = Unit("cells", 1, 2**30)
COLUMNS = Unit("columns", 1, 1000)
LANES = Unit("lanes", 1, 10**6)
ROUNDS = Unit("rounds", 1, 2**22)
ROWS = Unit("rows", 1, 2**22)
TREES = Unit("trees", 1, 125)
LEAVES = Unit("leaves", 2, 256)
LEVELS = Unit("levels", 1, 10)
WEIGHTS = Unit("weights", 1, 2**24)
DEVIATIONS = Unit("standard deviations", 1e-3, 1e3)
ERRORS = Unit("typical errors", 1e-3, 1e6)
RATIO = Unit("a ratio", 1e-3, 1e3)
SHARE = Unit("a share", 1e-12, 0.999)
VARIANCE = Unit("a variance, over that of the noise", 1e-12, 1e3)

DERIVED = "follows from a formula or from other parameters"
TUNED = "chosen by trial on generated and public streams"

# Name, default, unit and origin. A default that is an int marks a count.
ParameterTable: TypeAlias = list[tuple[str, float, Unit, str]]


def checked_parameters(table: ParameterTable, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The whole table, with the values in `saved` in place of the defaults."""
    parameters = {}
    for name, default, unit, _ in table:
        title = f"the parameter {name}"
        value = saved.get(name, default)
        value = (
            whole_number(title, value, 0)
            if isinstance(default, int)
            else finite_number(title, value)
        )
        if not unit.least <= value <= unit.most:
            raise ValueError(f"{title} is out of range for {unit.name}: {value!r}")
        parameters[name] = value
    unknown = saved.keys() - parameters.keys()
    if unknown:
        raise ValueError(f"there is no parameter {min(unknown)!r}")
    return parameters
