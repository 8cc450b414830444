"""Send orders to the shards in as few round trips as possible, and keep those that new shards would need."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from hedgerow.grow.dask.shard import Order
from hedgerow.runtime.views import Array

Result = TypeVar("Result")
MOST_LOSSES = 3  # Of workers, with no step finished in between: the step itself is then the likely cause.


class WorkerLostError(ConnectionError):
    """A shard is gone, and with it the use of the others."""


class Shards(Protocol):
    def obey(self, orders: Sequence[Order]) -> list[Array]:
        """One round trip, whose answers are summed over the shards. After a loss, it goes to new shards."""


class Orders:
    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self.journal: dict[object, Order] = {}
        self.unsent: list[Order] = []
        self.answers: dict[Order, Array] = {}

    def post(self, *order: object, only_latest: bool = False) -> None:
        """An order with a lasting effect. It goes out with the next question."""
        entry = order[0] if only_latest else object()
        self.journal.pop(entry, None)
        self.journal[entry] = order
        self.unsent.append(order)
        self.answers.clear()

    def ask(self, *questions: Order, first: Order | None = None) -> list[Array]:
        """`first` is a step of the tree in hand, which has no answer."""
        orders, self.unsent = [*self.unsent, *filter(None, [first]), *questions], []
        return self.shards.obey(orders)

    def ask_ahead(self, *questions: Order, first: Order | None = None) -> None:
        self.answers.update(zip(questions, self.ask(*questions, first=first), strict=True))

    def despite_losses(self, step: Callable[[], Result]) -> Result:
        """Run a step. If a worker is lost, run it again on new shards, which first replay the journal."""
        for _ in range(MOST_LOSSES):
            try:
                return step()
            except WorkerLostError:
                self.unsent, self.answers = list(self.journal.values()), {}
        return step()
