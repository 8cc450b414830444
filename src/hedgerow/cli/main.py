"""Find the subcommand, run it, and turn any failure into one line."""

import atexit
import gc
import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from hedgerow.cli.printing import note

# Listed here so that `--help` need not import them.
COMMANDS = {
    "train": "Fit a model to a table, score it on held-out rows and save it.",
    "predict": "Apply a saved model to a table.",
    "compare": "Score boosting, AdaBoost and a random forest on one table.",
    "export": "Write a saved model as an ONNX graph.",
    "demo": "Train on a small real table, and write a tour of the methods.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> Any:
        return getattr(importlib.import_module(f"hedgerow.cli.{name}"), name) if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="hedgerow")
def hedgerow() -> None:
    """Gradient boosting, AdaBoost and random forests for tables."""


def _fail(message: str, status: int = 1) -> NoReturn:
    click.echo(f"error: {' '.join(line.strip() for line in message.splitlines())}", err=True)
    sys.exit(status)


def _collect_garbage_rarely() -> None:
    """Searching the libraries' objects for cycles, as they load and again at exit, is a third of a short command."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Without `arguments`, this is the whole process."""
    if arguments is None:
        _collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A column's name may be beyond the terminal's alphabet.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            hedgerow.main(arguments, "hedgerow", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        _fail("there is not enough memory for this table and these settings")
    except (ValueError, ImportError) as error:
        _fail(str(error))
    except Exception as error:
        _fail(f"{type(error).__name__}: {error}")
