"""The best halfspace in hindsight.

Once the two classes are chosen, each row belongs on one side and costs a weight on the other. So
the search is for the plane that misplaces the least weight, for each pair that could win.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stochad._base.types import Floats, Indices
from stochad._core.geometry.arrangement import Walk
from stochad._core.geometry.separation import Separator
from stochad.spaces.base import Best, GridTooLarge
from stochad.spaces.halfspaces.frame import (
    cuts_between,
    frame,
    lifted,
    shuffle,
    spanning_columns,
    unit_rows,
    widened,
)
from stochad.spaces.halfspaces.grid import Halfspace
from stochad.spaces.halfspaces.local_search import good_plane

# By width. Fair coins, the hardest common case, take seconds, or minutes at the limit in the plane.
_REACH = {1: 2**62, 2: 1_000_000, 3: 3000, 4: 400, 5: 120}
_MOST_WALKED = 5  # a cell's corners double with each column
_MAX_RANK = 1000
# Work is counted, not timed, so that the answer does not depend on the machine.
_WORK_PER_SECOND = 4 * 10**8
_SECONDS_WITHIN_REACH = 900
_SECONDS_BEYOND_REACH = 2
_WORK_PER_ROW = 5000
_WORK_PER_CALL = 5000  # of a step in Python
_WORK_PER_GUESS = _WORK_PER_SECOND // 10
_MOST_BRANCHINGS = 100


def reach(width: int, classes: int) -> int:
    """The most rows for which an exact answer can be expected, whatever the labels."""
    if width > _MOST_WALKED:
        # Up to twice the width, most labellings are separable.
        return min(2 * width + 25, width + 60, _MAX_RANK)
    # Each pair of classes is one search, whose cost grows as rows^((width + 1) / 2).
    pairs = math.comb(classes, 2) if width > 1 else 1
    return int(_REACH[width] / pairs ** (2 / (width + 1)))


@dataclass
class _Split:
    """The state of a search for the plane that misplaces the least weight."""

    least: float
    budget: int
    plane: Floats | None = None
    proven: float = 0.0


def best_halfspace(rows: Floats, losses: Floats, interval: bool, quickly: bool = False) -> Best:
    """See `Space.best`. With `quickly`, it spends no time on a proof above two features."""
    # A power of two keeps the sums finite and exact. Each row's least loss is nobody's fault.
    unit = 2.0**64 if np.abs(losses).max(initial=0) > 2.0**900 else 1.0
    excess = losses / unit
    excess -= excess.min(axis=1, keepdims=True)
    distinct, excess = _merged(rows, excess)
    hypothesis, doubt = _search(distinct, excess, quickly)
    with np.errstate(over="ignore"):
        loss = float(losses[np.arange(len(rows)), hypothesis.predict(rows)].sum())
    if doubt and not interval:
        raise GridTooLarge(
            f"the best halfspace for these {len(distinct):,} distinct rows of {rows.shape[1]} "
            f"features is out of reach; {reach(rows.shape[1], losses.shape[1]):,} rows would fit, "
            "and interval=True gives proven bounds"
        )
    return Best(loss, hypothesis, loss - doubt * unit)


def _merged(rows: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """The distinct rows in dictionary order, and each one's total losses."""
    order = np.argsort(rows[:, 0])
    if (rows[order[1:], 0] != rows[order[:-1], 0]).all():
        return rows[order], losses[order]
    order = np.lexsort(rows.T[::-1])
    rows = rows[order]
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    return rows[starts], np.add.reduceat(losses[order], starts)


def _search(rows: Floats, losses: Floats, quickly: bool) -> tuple[Halfspace, float]:
    """The best halfspace found, and how much better another might be."""
    count, width = rows.shape
    totals = losses.sum(axis=0)
    constant = int(totals.argmin())
    best = Halfspace(np.zeros(width), np.ones(width), np.zeros(width + 1), constant, constant)
    least = float(totals[constant])
    if count < 2 or least == 0:
        return best, 0.0
    if width == 1:
        return _best_cut(rows, losses, 0), 0.0
    centre, scale = frame(rows)
    units = (rows - centre) / scale
    planar = width == 2 and units.any(axis=0).all()
    columns = np.arange(2) if planar else spanning_columns(units, _MOST_WALKED)
    if len(columns) == 1:
        return _best_cut(rows, losses, columns[0]), 0.0

    within = count <= reach(width if len(columns) > _MOST_WALKED else len(columns), len(totals))
    within = within and (len(columns) == 2 or not quickly)
    seconds = _SECONDS_WITHIN_REACH if within else _SECONDS_BEYOND_REACH
    budget = seconds * _WORK_PER_SECOND + _WORK_PER_ROW * count
    proven = math.inf
    order = shuffle(count)
    units = units[order]
    losses = losses[order]
    for floor, above, below in _class_pairs(losses):
        if floor >= least or budget <= 0:
            proven = min(proven, floor)
            break
        split = _Split(least - floor, budget)
        gains = losses[:, below] - losses[:, above]
        if not within:
            _guess(units, gains, split)
        if within or not quickly:
            _separate(units, columns, gains, split)
        if not within:
            split.budget -= _WORK_PER_GUESS
        if split.plane is not None:
            best = Halfspace(centre, scale, split.plane, above, below)
            least = floor + split.least
        if split.proven < split.least:
            proven = min(proven, floor + split.proven)
        budget = split.budget - 20 * _WORK_PER_CALL - 100 * count
    return best, max(0.0, least - proven)


def _best_cut(rows: Floats, losses: Floats, column: int) -> Halfspace:
    values, losses = _merged(rows[:, column, None], losses)
    below = np.cumsum(losses[:-1], axis=0)
    above = np.cumsum(losses[:0:-1], axis=0)[::-1]
    cut = (below.min(axis=1) + above.min(axis=1)).argmin()
    centre = np.zeros(rows.shape[1])
    plane = widened(cuts_between(values[cut : cut + 2, 0])[0], np.array([column]), len(centre))
    return Halfspace(centre, centre + 1, plane, int(above[cut].argmin()), int(below[cut].argmin()))


def _class_pairs(losses: Floats) -> Iterator[tuple[float, int, int]]:
    """Each pair of classes after its loss if every row got the better of the two, least first."""
    by_class = np.ascontiguousarray(losses.T)
    pairs = [
        (floor, above, below)
        for above in range(1, len(by_class))
        for below, floor in enumerate(np.minimum(by_class[:above], by_class[above]).sum(1).tolist())
    ]
    return iter(sorted(pairs))


def _guess(units: Floats, gains: Floats, split: _Split) -> None:
    """Start `split` from a good plane, in case the exact search runs out of time."""
    units = units[gains != 0]
    gains = gains[gains != 0]
    if not len(gains) or min(units.shape) > _MAX_RANK:
        return
    rows, basis = unit_rows(units)
    rows *= np.sign(gains)[:, None]
    v = good_plane(rows, np.abs(gains))
    cost = float(np.abs(gains)[rows @ v <= 0].sum())
    if cost < split.least:
        split.plane = v @ basis
        split.least = cost


def _separate(units: Floats, columns: Indices, gains: Floats, split: _Split) -> None:
    """Improve `split`, where a row with a positive gain belongs above."""
    units = units[gains != 0]
    gains = gains[gains != 0]
    if len(columns) > _MOST_WALKED:
        _branch_on_cores(units, gains, split)
        return
    rows = lifted(units[:, columns])
    guess = split.plane
    split.plane = None
    while split.least > 0:
        # Misplacing a row heavier than the best so far is out of the question, and capping such
        # weights keeps the precision for the rest.
        cap = 2 * split.least
        _branch_on_cells(rows, np.clip(gains, -cap, cap), split)
        if not 0 < split.least < cap * 2.0**-16:
            break
    split.plane = guess if split.plane is None else widened(split.plane, columns, units.shape[1])


def _branch_on_cells(rows: Floats, gains: Floats, split: _Split) -> None:
    """Branch and bound over the cells of the planes' space, with weights as 61-bit integers."""
    exponent = 61 - math.frexp(max(np.abs(gains).sum(), split.least))[1]
    scaled = np.ldexp(gains, exponent)
    # Rounding outwards, so that no row loses its whole weight.
    weights = np.copysign(np.ceil(np.abs(scaled)), gains).astype(np.int64)
    walk = Walk(rows, weights.view(np.uint64))
    least = int(math.ldexp(split.least, exponent))
    proven = 0
    # Coarse passes find a good plane early, and prove a bound in case the budget runs out. Below
    # the size of chance fluctuations they would cost as much as the exact pass.
    slack = least
    chance = 4 * float(np.linalg.norm(scaled))
    while proven < least and walk.work <= split.budget:
        slack //= 4 if rows.shape[1] == 3 else 2
        plane = walk.search(least, slack if slack > chance else 0, split.budget)
        least = walk.least
        proven = max(proven, walk.proven)
        if plane is not None:
            split.plane = plane
            split.least = float(np.abs(gains)[(rows @ plane > 0) != (gains > 0)].sum())
    split.proven = split.least if proven >= least else math.ldexp(proven, -exponent)
    split.budget -= walk.work


def _branch_on_cores(units: Floats, gains: Floats, split: _Split) -> None:
    """Branch and bound on small inseparable sets of rows, of which a plane must misplace one."""
    if min(units.shape) > _MAX_RANK:
        return
    rows, basis = unit_rows(units)
    rows *= np.sign(gains)[:, None]
    costs = np.abs(gains)
    separator = Separator(rows)
    weights = costs.copy()
    best = None
    visits = 0

    def consider(v: Floats) -> None:
        nonlocal best
        cost = float(costs[rows @ v <= 1e-13 * np.linalg.norm(v)].sum())
        if cost < split.least:
            best = v
            split.least = cost

    def branch(spent: float, depth: int) -> float:
        """Search with the rows of infinite weight fixed; return a bound on what was left out."""
        nonlocal visits
        visits += 1
        budget = split.budget - visits * (_WORK_PER_CALL + len(rows))
        floor, v, core = separator.pack(weights, split.least - spent, budget)
        if v is not None:
            consider(v)
        floor += spent
        if floor >= split.least:
            return math.inf
        if v is None or depth == _MOST_BRANCHINGS:
            return floor
        core.sort(key=lambda row: rows[row] @ v)
        unsearched = math.inf
        for row in core:
            weights[row] = math.inf
            if spent + costs[row] < split.least:
                separator.flip(row)
                unsearched = min(unsearched, branch(spent + costs[row], depth + 1))
                separator.flip(row)
        weights[core] = costs[core]
        return max(floor, unsearched)

    for v in _logistic_fits(rows, costs):
        consider(v)
    split.proven = min(branch(0.0, 0), split.least)
    split.budget -= separator.work + visits * (_WORK_PER_CALL + len(rows)) + 100 * rows.size
    if best is not None:
        split.plane = best @ basis


def _logistic_fits(rows: Floats, costs: Floats) -> Iterator[Floats]:
    """Newton steps towards a plane with all of `rows` above it, as first guesses."""
    v = np.zeros(rows.shape[1])
    weights = costs / costs.max()
    for _ in range(min(8, 10**10 // (rows.size * rows.shape[1]))):
        wrong = (1 - np.tanh(rows @ v / 2)) / 2
        curvature = (rows.T * (weights * wrong * (1 - wrong))) @ rows + 1e-6 * np.eye(len(v))
        v = v + np.linalg.solve(curvature, (weights * wrong) @ rows)
        yield v
