"""A context and the items on offer, checked and encoded."""

from collections.abc import Hashable, Mapping, Set
from typing import Any

from stochad._base.checks import as_number, is_missing, plain
from stochad._base.limits import MOST_ENTRIES
from stochad._core.auto.offers import Rows
from stochad.data.frames import as_column, listed
from stochad.data.schema import Schema
from stochad.data.table import as_row

MOST_OFFERED = 10_000
MOST_ON_PAGE = 100


def offered_ids(items: Any) -> list[Hashable]:
    """The ids of `items`, which is a sequence of them or a dict from each to its features."""
    if isinstance(items, str | bytes | set | frozenset) or not hasattr(items, "__len__"):
        raise ValueError(f"items must be a list of ids or a dict of features, not {items!r}")
    if not 0 < len(items) <= MOST_OFFERED:
        raise ValueError(f"an offer needs 1 to {MOST_OFFERED:,} items, not {len(items):,}")
    ids = list(items if isinstance(items, Mapping | range) else listed(as_column(items)))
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


def check_page_size(size: int, offered: int) -> None:
    if size > offered:
        raise ValueError(f"a page of {size:,} needs that many items, but the offer has {offered:,}")
    if not 0 < size <= MOST_ON_PAGE:
        raise ValueError(f"a page holds 1 to {MOST_ON_PAGE} items, not {size:,}")


def by_position(name: str, values: Any, size: int | None = None) -> list[Any]:
    """A page, or what goes with it, as a list."""
    if type(values) is not list:
        if isinstance(values, str | bytes | Set | Mapping) or not hasattr(values, "__len__"):
            raise ValueError(f"{name} must be a list with one entry a position, not {values!r}")
        values = list(listed(as_column(values)))
    if size is not None and len(values) != size:
        raise ValueError(f"the page has {size} items, but {name} has {len(values)} entries")
    return values


def places_of(page: list[Any], ids: list[Hashable]) -> list[int]:
    """Where each item of a page is in its offer."""
    check_page_size(len(page), len(ids))
    places: list[int] = []
    for item in page:
        if not isinstance(item, Hashable) or item not in ids:
            raise ValueError(f"the item {plain(item)!r} was not among those offered")
        place = ids.index(item)
        if place in places:
            raise ValueError(f"the item {plain(item)!r} is on the page twice")
        places.append(place)
    return places


def scaled_reward(reward: Any, low: float, high: float) -> float:
    number = as_number(reward)
    if number is None or not low <= number <= high:
        raise ValueError(
            f"the reward is {plain(reward)!r}, not in [{low:g}, {high:g}]; see reward_range="
        )
    return (number - low) / (high - low)


def checked_probability(probability: Any) -> float:
    chance = as_number(probability)
    if chance is None or not 0 < chance <= 1:
        raise ValueError(f"the probability is {plain(probability)!r}; it must be in (0, 1]")
    return chance


def encoded(schema: Schema, x: Any, ids: list[Hashable], items: Any) -> Rows:
    """The context, and these of the items."""
    features: list[Any] = [None] * len(ids)
    if isinstance(items, Mapping):
        features = [_cells_of(items[item]) for item in ids]
    rows = Rows(schema.cell_reader)
    place = rows.read(_cells_of(x), list(map(_spelling, ids)), features)
    if place is not None:
        owner = f"the item {ids[place - 1]!r}" if place else "the context"
        raise ValueError(f"feature {rows.findings.name!r} of {owner} is {rows.findings.problem}")
    return rows


def _spelling(item: Hashable) -> str:
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def _cells_of(row: Any) -> Any:
    """A dict, a list or None."""
    if row is not None and type(row) not in (dict, list):
        row = as_row(row).row(0)
        row = row if isinstance(row, dict) else list(row)
    if row is not None and len(row) > MOST_ENTRIES:
        raise ValueError(f"a row has {len(row):,} features; the limit is {MOST_ENTRIES:,}")
    return row
