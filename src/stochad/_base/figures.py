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
    return ax.figure, ax


def add_legend(ax: Axes, entries: list[tuple[Any, Any]]) -> None:
    """Below the axes, where it covers nothing. It keeps the entries of an earlier one."""
    if (earlier := ax.get_legend()) is not None:
        names = [text.get_text() for text in earlier.get_texts()]
        entries = [*zip(earlier.legend_handles, names, strict=True), *entries]
    if ax.figure.get_layout_engine() is None:
        ax.figure.set_layout_engine("constrained")  # type: ignore[union-attr]
    longest = max(len(str(name)) for _, name in entries)
    # Names are set afterwards, or matplotlib would drop one that starts with "_" and parse "$".
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["x"] * len(entries),
        fontsize="small",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.17),
        ncols=min(max(1, 70 // (longest + 6)), 5),
        frameon=False,
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=printable(str(name)), parse_math=False, usetex=False)
