from collections.abc import Hashable
from enum import IntEnum
from typing import Any, final

from typing_extensions import disjoint_base

from stochad._base.types import Floats

class Reading(IntEnum):
    NUMBERS = 0
    CATEGORIES = 1
    ANYTHING = 2

@final
class Extras:
    def close(self, rows: int) -> None: ...

@final
class ExtrasCursor: ...

@final
class RowReader:
    @property
    def width(self) -> int: ...
    def __init__(
        self, readings: list[int], names: tuple[Hashable, ...] | None, full: bool, sparse: bool
    ) -> None: ...
    def read_rows(self, rows: list[Any], out: Floats, extras: Extras) -> int: ...

@disjoint_base
class RowCursor:
    source: Any
    index: int

def read_column(
    cells: list[Any], out: Floats, column: int, reading: int, extras: Extras
) -> int: ...
