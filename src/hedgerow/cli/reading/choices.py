"""What the user settles about a file, and what the reader tells the user in return."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

LINE = "\0line"  # The column that holds each row's place in its file. No name in a file has a NUL left in it.
EXAMPLES = 3
INVISIBLE = str.maketrans("\xa0", " ", "\0\ufeff")


@dataclass(frozen=True)
class Choices:
    encoding: str | None = None
    separator: str | None = None
    no_quotes: bool = False
    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Expected:
    """What is known of a file before it is opened. It breaks ties; what the file itself shows comes first."""

    names: Sequence[str] = ()
    has_header: bool = True
    encoding: str | None = None
    separator: str | None = None


@dataclass
class Remarks:
    """Each thing worth saying once, with the first few places where it happened."""

    unit: str = "line"
    found: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def add(self, remark: str) -> None:
        self.found.setdefault(remark, (0, []))

    def add_at(self, remark: str, lines: Sequence[int] | pl.Series) -> None:
        if len(lines):
            count, first = self.found.get(remark, (0, []))
            self.found[remark] = count + len(lines), [*first, *lines[:EXAMPLES]][:EXAMPLES]

    def sentences(self) -> list[str]:
        return [remark + self._where(*places) for remark, places in self.found.items()]

    def _where(self, count: int, first: list[int]) -> str:
        if not count:
            return ""
        more = f" and {count - len(first):,} more" if count > len(first) else ""
        return f" ({self.unit}{'s' * (count > 1)} {', '.join(map(str, first))}{more})"


def tidy_text(text: str) -> str:
    """One spelling for what looks the same: no padding, plain spaces and composed accents."""
    return unicodedata.normalize("NFC", text).translate(INVISIBLE).strip()


def column_name(text: str) -> str:
    """polars takes "*" and "^...$" for patterns wherever they are names, so those go in brackets."""
    name = tidy_text(text)
    return f"[{name}]" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def name_key(name: str) -> str:
    return " ".join(column_name(name).casefold().split())


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    """The one name that differs from `wanted` in nothing but case and padding."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name == tidy_text(wanted)]
    alike = alike or [name for name in names if name_key(name) == name_key(wanted)]
    return alike[0] if len(alike) == 1 else None


def nearest(wanted: str, names: Sequence[str]) -> str | None:
    keys = {name_key(name): name for name in names}
    near = difflib.get_close_matches(name_key(wanted), keys, 1) or [key for key in keys if name_key(wanted) in key]
    return keys[near[0]] if near else None


def suggest(wanted: str, names: Sequence[str]) -> str:
    near = nearest(wanted, names)
    return f"did you mean {near!r}?" if near else f"it has {listed(names)}"


def listed(values: Sequence[object], most: int = 8) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + more


def shown(value: object) -> str:
    return repr(value[:57] + "..." if isinstance(value, str) and len(value) > 60 else value)
