"""What a fit tells the user while it runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from hedgerow.grow.growth import grow_tree
from hedgerow.runtime.bundle import address_of

QUIET_SECONDS = 2.0
COMPILING = "hedgerow: compiling for this machine. It takes a few seconds, once; the result is kept on disk."


class _Notice(event.Listener):
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            print(COMPILING, file=sys.stderr)

    def on_end(self, _: Any) -> None:
        """Nothing to add."""


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(verbose: Any, total: int | None) -> Iterator[Callable[[], Any]]:
    """Yields a function to call after each round."""
    if not grow_tree.overloads and verbose not in (False, 0):  # type: ignore[attr-defined]
        with event.install_listener("numba:compile", _Notice()):
            address_of(grow_tree)
    if not (_is_watched() if verbose == "auto" else verbose):
        yield lambda: None
        return
    from tqdm import tqdm

    delay = QUIET_SECONDS if verbose == "auto" else 0
    quiet_bar = type("Bar", (tqdm,), {"monitor_interval": 0})  # tqdm's monitor thread would outlive the fit.
    with quiet_bar(total=total, unit="round", desc="fitting", delay=delay, leave=verbose != "auto") as bar:
        yield bar.update
