"""How a result shows itself in a notebook. Whatever text it is given stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def notebook_html(
    title: str, rows: Sequence[Sequence[object]] = (), notes: Iterable[str] = (), png: bytes = b""
) -> str:
    """For `_repr_html_`: a title, a picture, a table whose first row is its header, and notes."""
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    if png:
        source = "data:image/png;base64," + base64.b64encode(png).decode()
        parts.append(f'<img src="{source}" alt="{escape(title)}" style="max-height: 40em">')
    if rows:
        head, body = _row("th", rows[0]), "".join(_row("td", row) for row in rows[1:])
        parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
    parts += [f"<p>{escape(note)}</p>" for note in notes]
    # Without these classes, Jupyter takes what lies between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def data_frame(header: Sequence[str], rows: Iterable[Sequence[object]]) -> "pd.DataFrame":
    """Pandas is imported only here, so that no command waits for it."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(header))


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"
