"""`hedgerow export`."""

import click

import hedgerow
from hedgerow.cli.options import MODEL, OUTPUT
from hedgerow.cli.output import check_output
from hedgerow.cli.printing import note
from hedgerow.cli.problem import NOTES_KEY


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL)
@click.argument("out", metavar="OUT.onnx", type=OUTPUT)
def export(model_file: str, out: str) -> None:
    """Write a saved model as an ONNX graph.

    The graph takes typed columns: it does not read units, decimal commas or dates from text.
    """
    check_output(out, "OUT", [model_file])
    model = hedgerow.load(model_file)
    hedgerow.to_onnx(model, out)
    if exposure := model.model_.notes.get(NOTES_KEY, {}).get("exposure"):
        note(f"the graph's offset is the natural log of {exposure!r}")
    click.echo(f"Saved {click.format_filename(out)}.")
