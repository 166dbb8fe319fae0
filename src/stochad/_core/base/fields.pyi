from collections.abc import Hashable
from enum import IntEnum
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats
from stochad._core.base.extras import Extras

class Rule(IntEnum):
    GAPS = 1
    TEXT = 2
    TRIMS = 4
    VALUES = 8
    NOTATION = 16
    ZEROS = 32
    OWN_WORDS = 64
    TIDIES = 128

class Sign(IntEnum):
    POINT = 1
    COMMA = 2
    EITHER_POINT = 4
    EITHER_COMMA = 8
    DAY_FIRST = 16
    MONTH_FIRST = 32
    EITHER_ORDER = 64
    WORDS = 128
    UNIT = 256
    ABSENT = 512

@final
class Findings:
    quiet_row: int
    quiet_column: int
    def __init__(self, learning: bool, keeps_examples: bool) -> None: ...
    @property
    def extras(self) -> Extras: ...
    @property
    def learning(self) -> bool: ...
    @property
    def signs(self) -> list[int]: ...
    @property
    def balance(self) -> list[int]: ...
    @property
    def units(self) -> dict[int, str]: ...
    @property
    def examples(self) -> dict[tuple[int, int], tuple[int, Any]]: ...
    @property
    def has_news(self) -> bool: ...
    @property
    def name(self) -> Hashable: ...
    @property
    def cell(self) -> Any: ...
    @property
    def problem(self) -> str | None: ...
    def widen(self, width: int) -> None: ...

@final
class FieldReader:
    def __init__(
        self,
        rules: int,
        gap_codes: tuple[str, ...] = ...,
        decimal: str | None = None,
        date_order: str | None = None,
        unit: str | None = None,
        known: int = 0,
        length: int = 0,
        reach: int = 0,
    ) -> None: ...
    @property
    def takes_numbers_as_they_are(self) -> bool: ...
    def value_of(self, cell: object) -> tuple[float | None, int, str | None]: ...

def box_times(milliseconds: NDArray[np.int64], out: Floats) -> bool: ...
def moments(cells: Floats) -> Floats: ...
