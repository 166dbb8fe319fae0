"""What a terminal or a notebook shows for a result."""

import textwrap
from collections.abc import Sequence
from html import escape

from stochad._base.text import printable


class Page(str):
    """Lines of text, which a prompt or a notebook shows as they would be printed."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(self)}</pre>'


def as_page(sections: dict[str, list[str]]) -> Page:
    """Each title stands in the margin, beside its paragraphs."""
    margin = max(map(len, sections)) + 2
    wrapper = textwrap.TextWrapper(100 - margin, break_on_hyphens=False, break_long_words=False)
    page = []
    for title, paragraphs in sections.items():
        wrapper.subsequent_indent = " " * 8 if title == "leaders" else ""
        lines = list(map(printable, paragraphs))
        if title != "scores":  # which are a table
            lines = [line for text in lines for line in wrapper.wrap(text)]
        for number, line in enumerate(lines):
            page.append(("" if number else title).ljust(margin) + line)
    return Page("\n".join(page))


def as_html(paragraphs: Sequence[str], table: Sequence[Sequence[str]] = ()) -> str:
    """All of it is escaped. The table's first row is its header."""
    parts = [f"<p>{_escaped(text)}</p>" for text in paragraphs]
    if table:
        header, *rows = table
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        parts.append(f"<table>{''.join(lines)}</table>")
    # The classes keep a notebook from reading users' dollars as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(tag: str, cells: Sequence[str]) -> str:
    name, *numbers = map(_escaped, cells)
    first = f'<{tag} style="text-align:left">{name}</{tag}>'
    return f"<tr>{first}{''.join(f'<{tag}>{cell}</{tag}>' for cell in numbers)}</tr>"


def _escaped(text: str) -> str:
    return escape(printable(text))
