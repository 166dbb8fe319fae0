"""Figures. They need matplotlib: `pip install 'stochad[plot]'`.

Each function draws on `ax`, or on a new figure that pyplot does not manage, and returns the figure.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.arrays import number_table
from stochad._base.checks import number_range, whole_number
from stochad._base.figures import add_legend, canvas
from stochad._base.text import printable
from stochad.data.labels import Labels
from stochad.sim.players import Player, declared_classes
from stochad.sim.study import EXACT, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DASHES = ("--", ":", "-.")
_MARKERS = "osD^v"
_MEASURES = {"expected_regret": "expected regret", "regret": "realised regret"}
_GUIDE = "slope of sqrt(n)"


def plot_regret(
    study: Study,
    bounds: Mapping[str, Callable[[int], float]] | None = None,
    *,
    column: str = "expected_regret",
    confidence: float = 0.95,
    log: bool = True,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw mean regret against n, with bands, each learner's exponent and a sqrt(n) guide.

    Args:
        study: The result of `simulate`.
        bounds: Curves to draw beside them: for each name, a function of the number of rounds.
        column: "expected_regret", "regret" or a metric.
        confidence: That of the band around each mean.
        log: Whether the axes are logarithmic. Regret's is linear near 0 if a mean is not above 0.
        title: Shown as plain text.
        ax: Where to draw.

    Returns:
        The figure.
    """
    figure, ax = canvas(ax, title)
    summary = study.summary(column, confidence)
    entries = []
    for index, name in enumerate(study.learner_names()):
        own = summary["learner"] == name
        rounds, mean, low, high = (summary[key][own] for key in ("round", "mean", "low", "high"))
        (line,) = ax.plot(rounds, mean, marker=_MARKERS[index % len(_MARKERS)], markersize=3)
        ax.fill_between(rounds, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        slope = study.exponent(name, column)
        margin = study.exponent_interval(name, column, None, confidence)[1] - slope
        fit = f"{slope:.2f}" + ("" if math.isnan(margin) else f" \u00b1 {margin:.2f}")
        entries.append((line, name if math.isnan(slope) else f"{name} (exponent {fit})"))
    rounds = np.unique(summary["round"])
    for index, (name, bound) in enumerate((bounds or {}).items()):
        values = [bound(n) for n in rounds.tolist()]
        (line,) = ax.plot(rounds, values, _DASHES[index % len(_DASHES)], color="0.35")
        entries.append((line, name))
    ends = summary["mean"][summary["round"] == rounds[-1]]
    if (ends > 0).any() and not any(line.get_gid() == _GUIDE for line in ax.lines):
        guide = 0.6 * ends[ends > 0].min() * np.sqrt(rounds / rounds[-1])
        entries.append((ax.plot(rounds, guide, color="0.7", linewidth=1, gid=_GUIDE)[0], _GUIDE))
    ax.set_autoscaley_on(True)  # an earlier study on these axes may have turned it off
    if log:
        ax.set_xscale("log")
        curves = [line for line in ax.lines if line.get_marker() != "None"]
        least = min(np.min(line.get_ydata()) for line in curves)
        if least > 0:
            ax.set_yscale("log")
            ax.autoscale_view()
            ax.set_ylim(bottom=max(ax.get_ylim()[0], least / 2))
        else:
            ax.set_yscale("symlog", linthresh=1)
    measure = _MEASURES.get(column, column)
    if column in _MEASURES and study.comparator != EXACT:
        measure += f" to the {study.comparator}"
    ax.set_xlabel("rounds")
    ax.set_ylabel(printable(measure), parse_math=False)
    add_legend(ax, entries)
    return figure


def plot_surface(
    learner: Any,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    limits: Any = None,
    resolution: int = 80,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """A learner's policy over two features. Each class has a colour, paler where it is less sure.

    Args:
        learner: Any learner that a study accepts.
        X: Inputs to draw on top.
        y: Their labels.
        limits: ((left, right), (bottom, top)). By default the box around `X`, or the unit square.
        resolution: Cells along each side. Each costs one call of `policy`.
        title: Shown as plain text.
        ax: Where to draw.

    Returns:
        The figure.
    """
    figure, ax = canvas(ax, title)
    from matplotlib import colormaps

    points = number_table("X", [] if X is None else X, 2)
    resolution = whole_number("resolution", resolution, 2, 2000)
    if limits is None and len(points):
        margins = 0.03 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
        limits = np.transpose([points.min(axis=0) - margins, points.max(axis=0) + margins]).tolist()
    if limits is not None and np.shape(limits) != (2, 2):
        raise ValueError(f"limits must be ((left, right), (bottom, top)), not {limits!r}")
    box = [number_range("limits", side) for side in ([(0, 1)] * 2 if limits is None else limits)]
    across, up = (np.linspace(*side, 2 * resolution + 1)[1::2] for side in box)
    classes = declared_classes(learner) or Labels((0, 1), "label")
    player = Player(learner, classes, np.random.default_rng(0))
    policies = np.array([[player.policy(np.array([a, b])) for a in across] for b in up])

    colours = colormaps["tab10"](np.arange(len(classes)) % 10)[:, :3]
    sureness = (policies.max(axis=2, keepdims=True) * len(classes) - 1) / (len(classes) - 1)
    image = 1 - 0.6 * sureness * (1 - colours[policies.argmax(axis=2)])
    ax.imshow(image.clip(0, 1), extent=(*box[0], *box[1]), origin="lower", aspect="auto")
    ax.grid(False)
    labels = np.full(len(points), -1) if y is None else classes.indices(y, len(points))[0]
    dots: dict[str, Any] = {"s": 12, "edgecolors": "black", "linewidths": 0.3}
    ax.scatter(*points[labels < 0].T, color="white", **dots)
    add_legend(
        ax,
        [
            (ax.scatter(*points[labels == index].T, color=colours[index], **dots), str(label))
            for index, label in enumerate(classes.values[:10])
        ],
    )
    ax.scatter(*points[labels >= 10].T, color=colours[labels[labels >= 10]], **dots)
    ax.set(xlim=box[0], ylim=box[1])
    columns = getattr(learner, "columns", None) or ("feature 0", "feature 1")
    ax.set_xlabel(printable(str(columns[0])), parse_math=False)
    ax.set_ylabel(printable(str(columns[1])), parse_math=False)
    return figure


def plot_gap(results: Any, *, title: str = "", ax: Axes | None = None) -> Figure:
    """The duality gap against the round, for a result of `stochad.games` or a dict of them.

    Args:
        results: A `Match`, or a dict of them by name.
        title: Shown as plain text.
        ax: Where to draw.

    Returns:
        The figure.
    """
    figure, ax = canvas(ax, title)
    named = results if isinstance(results, Mapping) else {"": results}
    entries = [(ax.plot(result.rounds, result.gaps)[0], name) for name, result in named.items()]
    ax.set(xscale="log", xlabel="rounds", ylabel="duality gap")
    if any(np.max(result.gaps, initial=0) > 0 for result in named.values()):
        ax.set_yscale("log")
    if named is results:
        add_legend(ax, entries)
    return figure
