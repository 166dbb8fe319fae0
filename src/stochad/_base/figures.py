"""What every figure shares. Users' text in one is never read as mathematics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stochad._base.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ImportError("plots need matplotlib: pip install 'stochad[plot]'") from None


def canvas(ax: Axes | None, title: str) -> tuple[Any, Axes]:
    require_matplotlib()
    from matplotlib.figure import Figure

    if ax is None:
        ax = Figure(figsize=(6.4, 4.8), layout="constrained").subplots()
    if title:
        ax.set_title(printable(title), parse_math=False, usetex=False)
    ax.grid(True, color="0.9")
    ax.set_axisbelow(True)
    return ax.figure.figure, ax  # the whole of it, if `ax` lies in a subfigure


def add_legend(ax: Axes, entries: list[tuple[Any, Any]]) -> None:
    """It keeps the entries of an earlier one."""
    earlier = ax.get_legend()
    if earlier is not None:
        names = [text.get_text() for text in earlier.get_texts()]
        entries = [*zip(earlier.legend_handles, names, strict=True), *entries]
    place: dict[str, Any] = {}
    # Below the axes it covers nothing, but only a figure with a layout makes room for it there.
    figure = ax.figure.figure
    if figure.get_layout_engine() is None and figure.axes == [ax] and not figure.subfigs:
        figure.set_layout_engine("constrained")
    if figure.get_layout_engine() is not None:
        longest = max(len(str(name)) for _, name in entries)
        columns = min(max(1, 70 // (longest + 6)), 5)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": columns}
    # Names are set afterwards, or matplotlib would drop one that starts with "_" and parse "$".
    artists = [artist for artist, _ in entries]
    legend = ax.legend(artists, ["x"] * len(entries), fontsize="small", frameon=False, **place)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=printable(str(name)), parse_math=False, usetex=False)
