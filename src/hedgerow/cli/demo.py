"""`hedgerow demo`."""

import os
import sys
import tempfile
import webbrowser
from contextlib import chdir
from pathlib import Path

import click
import polars as pl
from sklearn.datasets import load_breast_cancer

from hedgerow.cli.options import OUTPUT
from hedgerow.cli.output import check_output, unused_path
from hedgerow.cli.predict import predict
from hedgerow.cli.train import train
from hedgerow.pages.tour import tour

SHOWN_ROWS = [0, 19, 40, 81, 135]


def _run(command: click.Command, *arguments: str) -> None:
    click.secho(f"\n$ hedgerow {command.name} {' '.join(arguments)}", fg="cyan")
    command.main(arguments, standalone_mode=False)


def _has_a_screen() -> bool:
    """Without one, `webbrowser` may start a text browser, which cannot draw the page."""
    has_display = any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    is_desktop = has_display or sys.platform in ("win32", "darwin")
    return is_desktop and sys.stdout.isatty()


@click.command()
@click.option("--out", type=OUTPUT, metavar="PAGE", help="Where to write the tour; by default hedgerow-tour.html.")
@click.option(
    "--open/--no-open", "opens", default=None, help="Open the tour in a browser; by default, if there is one."
)
def demo(out: str | None, opens: bool | None) -> None:
    """Train on a small real table, with nothing to download, and write a tour of the methods as a web page."""
    out = out or unused_path("hedgerow-tour", ".html")
    check_output(out, "--out", [])
    click.echo("569 breast tumours (Wolberg, Street and Mangasarian), as they ship with scikit-learn.")
    source = load_breast_cancer()
    table = pl.DataFrame(source.data, list(map(str, source.feature_names)))
    table = table.with_columns(diagnosis=pl.Series(source.target_names[source.target]))
    is_new = pl.int_range(len(table)).is_in(SHOWN_ROWS)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table.filter(~is_new).write_csv("tumours.csv")
        table.filter(is_new).write_csv("new.csv")
        _run(train, "tumours.csv", "--target", "diagnosis", "--out", "tumours.hedgerow")
        _run(predict, "tumours.hedgerow", "new.csv", "--keep", "diagnosis")
    tour().save(out)
    click.echo(f"\nSaved {click.format_filename(out)}: a tour that shows the methods at work, round by round.")
    if opens or (opens is None and _has_a_screen()):
        webbrowser.open(Path(out).resolve().as_uri())
