"""How a result shows itself in a notebook or on a page. Whatever text it is given stays text."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from html import escape
from typing import TYPE_CHECKING

from svgpcr import __version__

if TYPE_CHECKING:
    import pandas as pd

PAGE_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; margin: 2em; }
img { max-width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 0.6em; border-bottom: 1px solid #d9dee5; text-align: right; }
th:first-child, td:first-child { text-align: left; }
footer { margin-top: 2em; color: #5a6675; }
"""


def notebook_html(
    title: str, rows: Sequence[Sequence[object]] = (), notes: Iterable[str] = (), png: bytes = b""
) -> str:
    """For `_repr_html_`: a title, a picture, a table whose first row is its header, and notes."""
    parts = [f"<p><strong>{escape(title)}</strong></p>"] if title else []
    if png:
        parts.append(picture_html(png, title))
    if rows:
        head, body = _row("th", rows[0]), "".join(_row("td", row) for row in rows[1:])
        parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
    parts += [f"<p>{escape(note)}</p>" for note in notes]
    # Without these classes, Jupyter takes what lies between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def picture_html(content: bytes, description: str, kind: str = "png") -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{escape(description)}">'


def html_page(title: str, body_html: str, style: str = "") -> str:
    """One file that needs no other. A server may show it on its own origin, so it runs nothing."""
    style = PAGE_STYLE + style
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{style_hash}'"
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{style}</style>'
        f"</head><body><h1>{escape(title)}</h1>{body_html}"
        f"<footer>Made by svgpcr {__version__}, for research use only.</footer></body></html>\n"
    )


def significant(number: float, digits: int = 3) -> str:
    """Never with an exponent, as the format `g` gives from 1,000 on."""
    return f"{Decimal(f'{number:.{digits}g}'):,f}"


def data_frame(header: Sequence[str], rows: Iterable[Sequence[object]]) -> "pd.DataFrame":
    """Pandas is imported only here, so that no command waits for it."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(header))


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"
