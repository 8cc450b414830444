"""The options that several commands share."""

import codecs
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Record = TypeVar("Record")

TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True)
MODEL = click.Path(exists=True, dir_okay=False)
OUTPUT = click.Path(dir_okay=False)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def take(record: type[Record], options: dict[str, Any]) -> Record:
    """Move the options that are the fields of a dataclass into one."""
    return record(**{field.name: options.pop(field.name) for field in fields(record) if field.name in options})  # type: ignore[arg-type]


def _encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try utf-8, cp1252 or utf-16") from None
    return name and codecs.lookup(name).name


def _separator(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text.encode()) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one ASCII character, or the word tab or space")
    return text


def _columns(name: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(name, multiple=True, metavar="COLUMN", help=f"{meaning} May be repeated.")


file_options = together(
    click.option("--encoding", metavar="NAME", callback=_encoding, help="The encoding of a text file, such as cp1252."),
    click.option("--separator", metavar="CHAR", callback=_separator, help="What separates cells, or tab or space."),
    click.option("--no-quotes", is_flag=True, help="Read quotation marks as ordinary text."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--header", type=click.IntRange(0), metavar="LINE", help="The line of the names; 0 if there is none."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read dates like 01/02/03."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means missing. May be repeated."),
)

role_options = together(
    click.option(
        "--target", required=True, metavar="COLUMN", help="The column to predict: a name, a position or last."
    ),
    click.option("--task", type=click.Choice(["regression", "classification"]), help="By default, from the target."),
    _columns("--drop", "Leave a column out."),
    click.option("--weight", metavar="COLUMN", help="How much each row counts."),
    click.option("--group", metavar="COLUMN", help="Rows that share this value are held out together."),
    _columns("--text", "Read a column as categories, whatever it holds."),
    _columns("--number", "Read a column as numbers, and anything else in it as missing."),
)
