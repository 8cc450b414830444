"""`hedgerow demo`."""

import tempfile
from contextlib import chdir

import click
import polars as pl
from sklearn.datasets import load_breast_cancer

from hedgerow.cli.predict import predict
from hedgerow.cli.train import train

SHOWN_ROWS = [0, 19, 40, 81, 135]


def _run(command: click.Command, *arguments: str) -> None:
    click.secho(f"\n$ hedgerow {command.name} {' '.join(arguments)}", fg="cyan")
    command.main(arguments, standalone_mode=False)


@click.command()
def demo() -> None:
    """Train on a small real table, with nothing to download."""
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
