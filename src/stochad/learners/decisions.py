"""What was served for a row, kept until its label comes."""

from __future__ import annotations

import struct
import zlib
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stochad._base.checks import whole_number
from stochad._base.types import Floats
from stochad._core.base.lane import Memo
from stochad.checkpoint.migrations import decisions as older
from stochad.lanes.lineup import Lineup

_MAGIC = b"sdd2"
_HEADER = struct.Struct("<4sIIqii")  # magic, the two marks of an Identity, rounds, choice, outputs
_CHECKSUM = struct.Struct("<I")


@dataclass(frozen=True, eq=False)
class Decision:
    """What `decide` served. Pass it, or `bytes(decision)`, to `learn` with the row's label.

    Attributes:
        prediction: A draw, as from `predict`.
        probabilities: The forecast of the label, as from `predict_proba`. None in regression.
        policy: The distribution that the prediction was drawn from. None in regression.
        classes: The class of each entry of those two.
    """

    prediction: Any
    probabilities: Floats | None
    policy: Floats | None
    classes: tuple[Hashable, ...]
    _content: bytes = field(repr=False)

    def __bytes__(self) -> bytes:
        return self._content


class Identity(NamedTuple):
    """What a learner and its saved copies share: hashes of its settings and of its first row."""

    settings: int
    origin: int  # 0 until it has learned a row


def packed(memo: Memo, owner: Identity) -> bytes:
    forecast = memo.forecast
    numbers = forecast + memo.values
    body = _HEADER.pack(_MAGIC, *owner, memo.rounds, memo.choice, len(forecast))
    body += struct.pack(f"<{len(numbers)}d", *numbers)
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpacked(decision: Any, owner: Identity, lineup: Lineup | None) -> Memo:
    if not isinstance(decision, Decision | bytes | bytearray | memoryview):
        kind = type(decision).__name__
        raise ValueError(f"decision must be what decide returned, or its bytes, not a {kind}")
    content = bytes(decision)
    body, checksum = content[: -_CHECKSUM.size], content[-_CHECKSUM.size :]
    count, spare = divmod(len(body) - _HEADER.size, 8)
    is_sound = count >= 0 and not spare and checksum == _CHECKSUM.pack(zlib.crc32(body))
    if not is_sound or body[:4] not in (_MAGIC, older.MAGIC):
        raise ValueError("the decision is damaged or cut short")
    magic, settings, origin, rounds, choice, outputs = _HEADER.unpack_from(body)
    if settings != owner.settings or origin not in (0, owner.origin):
        raise ValueError("the decision was made by another learner")
    numbers = struct.unpack_from(f"<{count}d", body, _HEADER.size)
    forecast, values = numbers[:outputs], numbers[outputs:]
    if magic == older.MAGIC and lineup is not None and lineup.kind == "classify":
        space, lanes = type(lineup.settings.space).__name__, len(lineup.members)
        values = older.upgraded(values, forecast, space, lanes)
    return Memo(rounds, choice, forecast, values)


class Backlog:
    """Holds each row's lesson back until `delay` more rows have been served."""

    def __init__(self, delay: int) -> None:
        self.delay = whole_number("delay", delay, 0)
        self._lessons: deque[Callable[[], None]] = deque()

    def add(self, lesson: Callable[[], None]) -> None:
        self._lessons.append(lesson)
        if len(self._lessons) > self.delay:
            self._lessons.popleft()()

    def flush(self) -> None:
        while self._lessons:
            self._lessons.popleft()()


def is_late(delay: int | Backlog) -> bool:
    return isinstance(delay, Backlog) or whole_number("delay", delay, 0) > 0


@contextmanager
def backlog_for(delay: int | Backlog) -> Iterator[Backlog]:
    """One that is emptied at the end, or the command line's own, which outlasts its batches."""
    if isinstance(delay, Backlog):
        yield delay
    else:
        backlog = Backlog(delay)
        yield backlog
        backlog.flush()
