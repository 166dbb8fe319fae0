"""What was served for a row, in a form that can wait outside the learner."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats
from stochad._core.base.lane import Memo
from stochad.checkpoint.migrations import decisions as older
from stochad.lanes.lineup import Lineup

_MAGIC = b"sdd2"
# After the magic: an Identity, the row's reading and fingerprint, and the memo's rounds, serial
# number, choice, outputs and size of bands. Its forecast, policy, values and bands follow.
_HEADER = struct.Struct("<4sIIIIQqqiii")
_CHECKSUM = struct.Struct("<I")
_DAMAGED = "the decision is damaged or cut short"
_LARGEST_VIEW = 1e9  # of a class, in log odds


@dataclass(frozen=True, eq=False)
class Decision:
    """What `decide` served. Pass it, or `bytes(decision)`, to `learn` with the row's label.

    Attributes:
        prediction: A draw, as from `predict`.
        probabilities: The forecast of the label, as from `predict_proba`. None in regression.
        policy: The distribution that the prediction was drawn from. None in regression.
        classes: The class of each entry of those two.
        quantiles: One for each level, from a regressor that has `quantiles=`. Else None.
    """

    prediction: Any
    probabilities: Floats | None
    policy: Floats | None
    classes: tuple[Hashable, ...]
    _content: bytes = field(repr=False)
    quantiles: Floats | None = None

    def __bytes__(self) -> bytes:
        return self._content


class Identity(NamedTuple):
    """Hashes of what a learner shares with its saved copies and its frozen models."""

    settings: int
    origin: int  # its first row; 0 until it has learned one
    purpose: int  # its classes or its loss


@dataclass(frozen=True, eq=False)
class Served(Sequence[Decision]):
    """What `decide_many` served. `served[i]` is the `Decision` for row i.

    Attributes:
        predictions: With shape (rows,), as from `predict_many`.
        probabilities: With shape (rows, classes), as from `predict_proba_many`. None in regression.
        policies: The distributions that the predictions were drawn from. None in regression.
        classes: The class of each column of those two.
        quantiles: With shape (rows, levels), for a regressor that has `quantiles=`. Else None.
        expired: How many older rows were dropped to make room for these.
    """

    predictions: NDArray[Any]
    probabilities: Floats | None
    policies: Floats | None
    classes: tuple[Hashable, ...]
    quantiles: Floats | None
    expired: int
    _memos: list[Memo] = field(repr=False)
    _fingerprints: list[int] = field(repr=False)
    _owner: Identity = field(repr=False)
    _reading: int = field(repr=False)

    def __len__(self) -> int:
        return len(self._memos)

    @overload
    def __getitem__(self, row: int) -> Decision: ...
    @overload
    def __getitem__(self, row: slice) -> list[Decision]: ...
    def __getitem__(self, row: int | slice) -> Decision | list[Decision]:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        content = packed(self._memos[row], self._fingerprints[row], self._owner, self._reading)
        forecast = None if self.probabilities is None else self.probabilities[row]
        policy = None if self.policies is None else self.policies[row]
        quantiles = None if self.quantiles is None else self.quantiles[row]
        prediction = self.predictions.item(row)
        return Decision(prediction, forecast, policy, self.classes, content, quantiles)


class Outcomes(NamedTuple):
    """What became of the outcomes given to `learn_outcomes`.

    Attributes:
        learned: Those that were learned.
        repeated: Those whose id had been learned, earlier or in the same call.
        unknown: Those whose id was never served, or had expired.
    """

    learned: int
    repeated: int
    unknown: int


class Ticket(NamedTuple):
    """A decision as the loop takes it, and the hash of the schema that its row was read by."""

    memo: Memo
    reading: int

    def is_for_another_row(self, fingerprint: int, reading: int) -> bool:
        """A row that is read by other rules may well come out otherwise, so nothing is known."""
        return reading == self.reading and self.memo.fingerprint not in (0, fingerprint)


def packed(memo: Memo, fingerprint: int, owner: Identity, reading: int) -> bytes:
    forecast = memo.forecast
    numbers = forecast + memo.policy + memo.values + memo.bands
    counts = memo.rounds, memo.serial, memo.choice, len(forecast), len(memo.bands)
    body = _HEADER.pack(_MAGIC, *owner, reading, fingerprint, *counts)
    body += struct.pack(f"<{len(numbers)}d", *numbers)
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpacked(decision: Any, owner: Identity, lineup: Lineup | None, is_regression: bool) -> Ticket:
    if not isinstance(decision, Decision | bytes | bytearray | memoryview):
        kind = type(decision).__name__
        raise ValueError(f"decision must be what decide returned, or its bytes, not a {kind}")
    content = bytes(decision)
    body = content[: -_CHECKSUM.size]
    checksum = content[-_CHECKSUM.size :]
    if checksum != _CHECKSUM.pack(zlib.crc32(body)):
        raise ValueError(_DAMAGED)
    try:
        if body.startswith(older.MAGIC):
            body = _upgraded(body, owner, lineup)
        *start, rounds, serial, choice, outputs, bands = _HEADER.unpack_from(body)
        magic, *marks, reading, fingerprint = start
        numbers = np.frombuffer(body, "<f8", offset=_HEADER.size)
    except (struct.error, ValueError):
        raise ValueError(_DAMAGED) from None
    if magic != _MAGIC or rounds < 0 or not _is_sound(numbers, outputs, rounds, is_regression):
        raise ValueError(_DAMAGED)
    if Identity(*marks) not in (owner, owner._replace(origin=0)):
        raise ValueError("the decision was made by another learner")
    edges = [outputs, 2 * outputs, max(2 * outputs, len(numbers) - bands)]
    forecast, policy, values, quantiles = (part.tolist() for part in np.split(numbers, edges))
    memo = Memo(rounds, choice, forecast, policy, values, serial, fingerprint, quantiles)
    return Ticket(memo, reading)


def _is_sound(numbers: Floats, outputs: int, rounds: int, is_regression: bool) -> bool:
    if not 0 <= 2 * outputs <= len(numbers):
        return False
    if is_regression:
        abstains = np.isnan(numbers) & (rounds == 0)  # as a lane does until it has a target
        is_finite = (np.isfinite(numbers) | abstains).all() and not abstains[:2].any()
        return outputs == 1 and bool(is_finite)
    is_bounded = np.abs(numbers).max(initial=0) < _LARGEST_VIEW
    return bool(is_bounded and np.abs(numbers[: 2 * outputs] - 0.5).max(initial=0) < 0.501)


def _upgraded(body: bytes, owner: Identity, lineup: Lineup | None) -> bytes:
    """A decision of format 1 said nothing of its row or its policy."""
    _, settings, origin, rounds, choice, outputs = older.HEADER.unpack_from(body)
    numbers = np.frombuffer(body, "<f8", offset=older.HEADER.size).tolist()
    forecast = numbers[:outputs]
    values = numbers[outputs:]
    if lineup is not None:
        space = type(lineup.settings.space).__name__
        lanes = len(lineup.members)
        if lineup.kind == "classify":
            values = older.of_classes(values, forecast, space, lanes)
        else:
            values = older.of_targets(values, space, lanes)
    memo = Memo(rounds, choice, forecast, forecast, values)
    return packed(memo, 0, Identity(settings, origin, owner.purpose), 0)[: -_CHECKSUM.size]
