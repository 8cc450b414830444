"""A page: one HTML file that carries its own styles, scripts and numbers."""

import base64
import functools
import gzip
import html
import json
import math
import os
from dataclasses import dataclass, field
from typing import Any

import jinja2
import numpy as np

from hedgerow.pages.wording import number, percent
from hedgerow.runtime.atomic_file import replacing
from hedgerow.runtime.views import Array


@dataclass(frozen=True)
class Page:
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to one file that works offline. A failure leaves any old file as it was."""
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and scripts cannot meet the notebook's.
        style = "width: 100%; height: 860px; border: 0"
        return f'<iframe title="hedgerow" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def rounded(values: Any, digits: int = 5) -> Array:
    """Keep this many digits of the values' range: more than a chart can show, in far fewer bytes."""
    values = np.asarray(values, np.float64)
    finite = values[np.isfinite(values)]
    spread = float(finite.max()) - float(finite.min()) if finite.size else 0.0
    return values.round(digits - math.floor(math.log10(spread))) if 1e-200 < spread < 1e200 else values


def _plain(array: Array) -> Any:
    return (np.where(np.isfinite(array), array, None) if array.dtype.kind == "f" else array).tolist()  # type: ignore[call-overload]


def _packed(data: Any) -> str:
    """Compressed JSON in base 64, in which no text of the user's can end the script that holds it."""
    text = json.dumps(data, default=_plain, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hedgerow.pages", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(packed=_packed, number=number, percent=percent)
    templates.globals["source"] = lambda name: templates.loader.get_source(templates, name)[0]  # type: ignore[union-attr]
    return templates


def render(template: str, **content: Any) -> Page:
    return Page(_templates().get_template(f"templates/{template}.html").render(content))
