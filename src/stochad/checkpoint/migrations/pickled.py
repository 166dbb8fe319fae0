"""Classes that stored pickles name, and that only their holders read."""

from collections.abc import Hashable
from hashlib import blake2b


class Columns:
    """What came before a schema."""

    names: tuple[Hashable, ...]


class Pending:
    """The decisions that waited in a River adapter. Their rows are known only by a hash."""

    _queues: dict[bytes, list[tuple[int, bytes]]]

    def queue_for(self, row: object) -> list[tuple[int, bytes]]:
        """Pairs of a round and a decision, oldest first."""
        return self._queues.get(blake2b(repr(row).encode(), digest_size=8).digest(), [])
