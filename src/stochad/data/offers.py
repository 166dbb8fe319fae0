"""A context and the items on offer, checked and encoded."""

from collections.abc import Hashable, Mapping
from typing import Any

from stochad._base.checks import is_missing, plain
from stochad._base.limits import MOST_ENTRIES
from stochad._core.auto.recommender import Rows
from stochad._core.base.rows import Reading
from stochad.data.columns import cells_of, fault_of
from stochad.data.frames import column_cells, frame_names, is_frame, is_sparse, sparse_rows

MOST_OFFERED = 10_000


def offered_ids(items: Any) -> list[Hashable]:
    """The ids of `items`, which is a sequence of them or a dict from each to its features."""
    if isinstance(items, str | bytes | set | frozenset) or not hasattr(items, "__len__"):
        raise ValueError(f"items must be a list of ids or a dict of features, not {items!r}")
    if not 0 < len(items) <= MOST_OFFERED:
        raise ValueError(f"an offer needs 1 to {MOST_OFFERED:,} items, not {len(items):,}")
    ids = list(items if isinstance(items, Mapping | range) else column_cells(items))
    try:
        distinct = set(ids)
    except TypeError:
        raise ValueError("an id must be hashable; give features as {id: features}") from None
    if len(distinct) < len(ids):
        twice = next(item for item in ids if ids.count(item) > 1)
        raise ValueError(f"the item {plain(twice)!r} is offered twice")
    if not {int, str}.issuperset(map(type, ids)):
        ids = [plain(item) for item in ids]
        if any(is_missing(item) or item != item for item in ids):
            raise ValueError("an item's id is a missing value")
    return ids


def encoded(x: Any, ids: list[Hashable], items: Any) -> Rows:
    """The context, and these of the items."""
    features = (
        [_row(items[item]) for item in ids] if isinstance(items, Mapping) else [None] * len(ids)
    )
    rows, context = Rows(), _row(x)
    if fault := rows.read(context, list(map(_spelling, ids)), features):
        place, name = fault
        row: Any = features[place - 1] if place else context
        cause = fault_of(row[name], Reading.ANYTHING)
        owner = f"the item {ids[place - 1]!r}" if place else "the context"
        raise ValueError(f"feature {name!r} of {owner} is {cause}")
    return rows


def _spelling(item: Hashable) -> str:
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def _row(row: Any) -> Any:
    """A dict, a list or None."""
    if row is not None and type(row) not in (dict, list):
        if (is_frame(row) or is_sparse(row)) and len(row.shape) > 1 and row.shape[0] != 1:
            raise ValueError(f"features must be one row, not {row.shape[0]}")
        if is_frame(row):
            row = {name: column_cells(row[name])[0] for name in frame_names(row)}
        elif is_sparse(row):
            row = sparse_rows(row.reshape(1, -1))[0]
        elif hasattr(row, "_asdict"):
            row = row._asdict()
        else:
            row = dict(row.items()) if hasattr(row, "items") else cells_of(row)
    if row is not None and len(row) > MOST_ENTRIES:
        raise ValueError(f"a row has {len(row):,} features; the limit is {MOST_ENTRIES:,}")
    return row
