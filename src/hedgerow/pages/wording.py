"""Numbers and the values of columns, as people read them."""

import math
from typing import Any

import numpy as np

from hedgerow.table.schema import Column

LONGEST_TEXT, LAST_SECOND = 80, 1e12


def number(value: float, digits: int = 4) -> str:
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.{0 if digits < 6 else 1}f}".removesuffix(".0")
    return f"{value + 0.0:,.{digits}g}" if not math.isnan(value) else "n/a"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 0 < share < 0.001 else f"{share:.1%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def clipped(text: Any) -> str:
    return str(text) if len(str(text)) <= LONGEST_TEXT else f"{str(text)[: LONGEST_TEXT - 1]}…"


def column_name(column: Column) -> str:
    return clipped(column.name) if isinstance(column.name, str) else f"column {column.name}"


def value_text(column: Column, value: float) -> str:
    """One of the engine's floats in the column's own terms."""
    if math.isnan(value):
        return "missing"
    if column.kind == "category":
        return clipped(column.levels[int(value)])
    if column.kind.endswith("time") and abs(value) < LAST_SECOND:
        text = str(np.datetime64(math.floor(value), "s")).removesuffix(":00").removesuffix("T00:00").replace("T", " ")
        return f"{text} UTC" if column.kind == "zoned time" else text
    return number(float(value), 6) + (" s" if column.kind == "duration" else "")
