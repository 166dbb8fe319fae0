from collections.abc import Hashable, Iterable
from typing import Any, final

from typing_extensions import disjoint_base

from stochad._base.types import Floats
from stochad._core.base.fields import FieldReader, Findings

@final
class RowReader:
    @property
    def width(self) -> int: ...
    def __init__(
        self,
        fields: list[FieldReader],
        names: list[Hashable],
        by_place: list[int],
        expected: list[int],
        unused: Iterable[Hashable],
        may_lack: bool,
        hashed: FieldReader | None,
    ) -> None: ...
    def read_dicts(self, rows: list[Any], start: int, out: Floats, found: Findings) -> int: ...
    def read_lines(
        self,
        lines: Iterable[Any],
        places: list[int],
        columns: list[int],
        start: int,
        out: Floats,
        found: Findings,
    ) -> int: ...

@disjoint_base
class RowCursor:
    source: Any
    index: int
