"""Numbers as people write them: either decimal mark, grouped thousands, a unit, a minus sign in several forms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

MARKERS = frozenset(
    {"?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "\\n"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
FLAGS = {"true": 1.0, "false": 0.0}
PLAIN_NUMBER = re.compile(r"(?i)[-+]?([0-9]+(\.[0-9]*)?|inf|infinity)|true|false")
CURRENCY = r"[A-Z]{0,2}[$\xa2-\xa5\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|JPY|INR|Rs\.?)(?= )"
UNIT_LETTER = r"(?:[^\W\d_]|[$\xa2-\xa5\u20a0-\u20c0%\u2030\xb0\"'])"
AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    rf" ?(?P<after>{UNIT_LETTER}(?:{UNIT_LETTER}|[/.]){{0,11}}[23]?)?(?P<end>[-)]?)"
)
DIGITS = {
    decimal: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|(?:[' ]\d{{3}})+))"
        rf"(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
PLAIN_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class Amount(NamedTuple):
    negative: bool
    digits: str
    unit: str

    def value(self, decimal: str) -> float | None:
        if not DIGITS[decimal].fullmatch(self.digits):
            return None
        size = float(self.digits.translate(TO_PLAIN[decimal]))
        return -size if self.negative else size


def read_amount(cell: str) -> Amount | None:
    match = AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell).translate(PLAIN_SIGNS))
    if not match or (signs := match["sign"] + match["inner"] + match["end"]) not in ("", "+", "-", "()"):
        return None
    return Amount(signs in ("-", "()"), match["digits"], (match["before"] or "") + (match["after"] or ""))


def read_amounts(cells: Iterable[str]) -> list[Amount]:
    return [amount for amount in map(read_amount, cells) if amount]


def is_marker(cell: str) -> bool:
    """Whether the cell is a usual way to write that a number or a date is missing."""
    return cell.lower() in MARKERS


def is_number(cell: str) -> bool:
    if PLAIN_NUMBER.fullmatch(cell):
        return True
    amount = read_amount(cell)
    return amount is not None and any(amount.value(mark) is not None for mark in DIGITS)


def shown_decimal(amounts: Iterable[Amount]) -> str | None:
    """The decimal mark that the amounts prove, as 1,5 and 1,234.5 do and 1,234 does not."""
    fitting = ([mark for mark in DIGITS if DIGITS[mark].fullmatch(amount.digits)] for amount in amounts)
    votes = Counter(marks[0] for marks in fitting if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None


def _read_number(cell: str, decimal: str, unit: str) -> float | None:
    amount = read_amount(cell)
    if amount is None:
        return FLAGS.get(cell.lower())
    return amount.value(decimal) if amount.unit in ("", unit) else None


def to_numbers(cells: pl.Series, decimal: str, unit: str) -> pl.Series:
    """Null for a cell that is no number, or has another unit."""
    plain = cells
    if decimal == ",":
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    others = cells.filter(numbers.is_null()).drop_nulls().unique()
    values = pl.Series([_read_number(cell, decimal, unit) for cell in others], dtype=pl.Float64)
    return numbers.fill_null(cells.replace_strict(others, values, default=None, return_dtype=pl.Float64))
