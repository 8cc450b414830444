"""The part that the user's options give to each column."""

from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.cli.reading.table_file import TableFile


@dataclass(frozen=True)
class Roles:
    target: str
    task: str | None = None
    drop: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    exposure: str | None = None
    text: Sequence[str] = ()
    number: Sequence[str] = ()


def assign_roles(file: TableFile, roles: Roles) -> dict[str, str]:
    """The option that names each column."""
    named = [(file.find(roles.target, "--target"), "target")]
    for role in ("weight", "group", "exposure"):
        if name := getattr(roles, role):
            named.append((file.find(name, f"--{role}"), role))
    named += [(name, "drop") for name in file.find_all(roles.drop, "--drop")]
    assigned: dict[str, str] = {}
    for name, role in named:
        if assigned.setdefault(name, role) != role and (assigned[name], role) != ("group", "drop"):
            raise ValueError(f"{name!r} is given to both --{assigned[name]} and --{role}")
    return assigned


def forced_kinds(file: TableFile, roles: Roles, assigned: dict[str, str]) -> dict[str, str]:
    """The columns that the user has declared to be text or numbers."""
    kinds: dict[str, str] = {}
    for kind in ("text", "number"):
        for name in file.find_all(getattr(roles, kind), f"--{kind}"):
            other = kinds.get(name) or assigned.get(name)
            if other and (other, kind) != ("target", "number"):
                raise ValueError(f"{name!r} is given to both --{other} and --{kind}")
            kinds[name] = kind
    return kinds
