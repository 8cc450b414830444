"""Settle what a file's columns leave open: the decimal mark, and the order of day and month."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from hedgerow.cli.reading.choices import shown
from hedgerow.cli.reading.columns import FEW, Reading, is_text, sample_of
from hedgerow.cli.reading.dates import needing_order, shown_order
from hedgerow.cli.reading.numbers import Amount, read_amounts, shown_decimal
from hedgerow.cli.reading.table_file import TableFile

OTHER_MARK = {".": ",", ",": "."}


class Conventions:
    """The user's word counts first, then a column's own proof, then its neighbours'."""

    def __init__(self, file: TableFile, frame: pl.DataFrame) -> None:
        self.file = file
        self.text = {cells.name: cells.cast(pl.String) for cells in frame if is_text(cells)}
        self._amounts: dict[str, list[Amount]] = {}

    def _marked_amounts(self, name: str) -> list[Amount]:
        if name not in self._amounts:
            cells = self.text[name]
            self._amounts[name] = read_amounts(sample_of(cells.filter(cells.str.contains("[.,]")), FEW))
        return self._amounts[name]

    @cached_property
    def file_decimal(self) -> str | None:
        """The mark that the columns prove, if they agree."""
        marks = {shown_decimal(self._marked_amounts(name)) for name in self.text} - {None}
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _order(self) -> str | None:
        orders = {shown_order(needing_order(cells)) for cells in self.text.values()} - {None}
        return orders.pop() if len(orders) == 1 else None

    def settle(self, name: str, reading: Reading) -> Reading:
        """`reading` holds what an earlier file did, which counts only where this one proves nothing."""
        if name not in self.text or reading.kind not in ("number", "date"):
            return reading
        if reading.kind == "date":
            return replace(reading, order=self._order_of(name, reading.order))
        return replace(reading, decimal=self.file.choices.decimal or self._decimal_of(name, reading.decimal))

    def _decimal_of(self, name: str, before: str | None) -> str | None:
        amounts, separator = self._marked_amounts(name), self.file.separator
        unclear = [amount for amount in amounts if amount.value(".") is not None]
        if (proven := shown_decimal(amounts)) or not unclear:
            return proven or self.file_decimal or before
        example = unclear[0]
        point = "." if "." in example.digits else ","
        if self._has_thousands(name, point):
            mark, is_safe = OTHER_MARK[point], self.file_decimal == OTHER_MARK[point]
        elif point == ".":
            mark = self.file_decimal or (before if separator not in (None, ",") else None) or "."
            is_safe = (self.file_decimal or before or ("," if separator == ";" else ".")) == "."
        else:
            mark = self.file_decimal or before or ("," if separator == ";" and "$" not in example.unit else ".")
            is_safe = self.file_decimal is not None
        if not is_safe:
            value, other = abs(example.value(mark) or 0), OTHER_MARK[mark]
            self.file.remarks.add(f"{name!r}: read {example.digits} as {value:g}; if not, add --decimal {other}")
        return mark

    def _has_thousands(self, name: str, mark: str) -> bool:
        """What writes the decimals of 1.200 in full writes those of 950 too."""
        cells = self.text[name]
        return cells.str.contains(rf"\d[{mark}]\d\d0\b").any() and cells.str.contains(r"^\D*[1-9]\d\d\D*$").any()

    def _order_of(self, name: str, before: str | None) -> str | None:
        if self.file.choices.date_order or not (days := needing_order(self.text[name])):
            return self.file.choices.date_order or before
        if order := shown_order(days) or self._order or before:
            return order
        raise ValueError(
            f"{self.file.name}: in {name!r}, {shown(days[0])} could start with the day or the month; "
            "add --date-order dmy or --date-order mdy"
        )
