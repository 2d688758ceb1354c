"""HTML for objects that show themselves in a notebook."""

import base64
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

from echobench.errors import InputError

MOST_ROWS = 50


def lines(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    head = "".join(f"<th>{escape(key)}</th>" for key in keys)
    cells = ("".join(f"<td>{escape(str(row.get(key, '')))}</td>" for key in keys) for row in rows)
    shown = "".join(f"<tr>{row}</tr>" for row in [head, *cells][: MOST_ROWS + 1])
    more = lines(f"The first {MOST_ROWS} of {len(rows):,}.") if len(rows) > MOST_ROWS else ""
    return f"<table>{shown}</table>{more}"


def picture(draw: Callable[[], bytes]) -> str:
    try:
        png = base64.b64encode(draw()).decode()
    except InputError as error:
        return lines(f"No picture: {error}")
    return f'<img src="data:image/png;base64,{png}" style="max-width: 560px">'
