"""Notes, numbers and tables for the terminal."""

import math
from collections.abc import Sequence

import click


def note(text: str) -> None:
    click.echo(f"note: {text}", err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def figure(value: float) -> str:
    """Four significant digits, without an exponent at everyday sizes."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"


def printable(text: str) -> str:
    """A file's text must not move the cursor or change the colours."""
    return text if text.isprintable() else repr(text)[1:-1]


def print_table(title: str, rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """The columns after the first `text_columns` hold numbers, and are aligned to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.secho(f"\n{printable(title)}", bold=True)
    for row in rows:
        cells = [cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        click.echo(("  " + "  ".join(cells)).rstrip())
