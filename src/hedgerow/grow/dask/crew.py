"""The shards as Dask actors: one on each worker, made from the binned partitions that lie there."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, KilledWorker, wait

from hedgerow.grow.dask.orders import WorkerLostError
from hedgerow.grow.dask.pieces import Piece, Span, chunk_numbers, share_out, whole_chunks
from hedgerow.grow.dask.shard import Order, Shard, Terms
from hedgerow.losses.scores import CHUNK
from hedgerow.runtime.views import Array

PATIENCE = 0.25  # Seconds between looks at whether a worker that has not answered is still there.
LOST = "a worker was lost again and again at the same step; it may have too little memory for its rows"

Binned = Sequence[Piece | None]
"""One partition's training rows and validation rows."""


def _heads(binned: Binned) -> Binned:
    """The rows that a chunk which begins in an earlier partition may need."""
    return [piece and piece.cut(0, CHUNK - 1) for piece in binned]


def _missing_counts(binned: Binned) -> Array | int:
    if binned[0] is None:
        return 0
    return np.array([len(column) - np.count_nonzero(column) for column in (*binned[0].narrow, *binned[0].wide)], int)


class _Keeper:
    """The actor."""

    def __init__(
        self, terms: Terms, spans: list[list[Span]], threads: int, partitions: list[int], *binned: Any
    ) -> None:
        at_hand = dict(zip(partitions, binned, strict=True))
        train, held = (
            [at_hand[span.partition][side].cut(span.start, span.stop) for span in spans[side]] for side in range(2)
        )
        self.shard, self.trips = Shard(terms, train, held, chunk_numbers(spans[0]), threads), 0

    def obey(self, message: bytes) -> bytes:
        trip, orders = pickle.loads(message)
        if trip != self.trips:  # Dask has made this actor anew, on a worker that came back at the same address.
            raise WorkerLostError(LOST)
        self.trips += 1
        # One message of bytes passes through Dask's serializer far quicker than its parts would.
        return pickle.dumps(self.shard.obey(orders), pickle.HIGHEST_PROTOCOL)


class Crew:
    terms: Terms

    def __init__(self, client: Client, binned: list[Any], sizes: Array, n_jobs: int | None) -> None:
        """`binned` has a delayed `Binned` for each partition, and `sizes`, (partitions, 2), the rows of its sides."""
        self.client, self.binned, self.sizes, self.n_jobs = client, binned, sizes, n_jobs
        self.passing: list[Any] = []  # The futures that the actors are made from.
        self.futures: list[Any] = []
        self.actors: list[Any] = []

    def _bin(self) -> list[Any]:
        self.passing = self.passing or self.client.compute(self.binned)
        return self.passing[: len(self.binned)]

    def missing_counts(self) -> Array:
        """For each binned column, over the training rows."""
        pieces = self._bin()
        self.passing += (counts := self.client.map(_missing_counts, pieces, pure=False))
        return np.asarray(sum(self.client.gather(counts)))

    def _hire(self) -> None:
        client, pieces = self.client, self._bin()
        self.passing += (heads := client.map(_heads, pieces, pure=False))
        wait(heads)
        client.gather([head for head in heads if head.status != "finished"])  # Raises what went wrong.
        homes, cores = client.who_has(pieces), client.nthreads()
        if not cores:
            raise WorkerLostError(LOST)
        shares = share_out(
            self.sizes.sum(axis=1).tolist(), [next(iter(homes.get(each.key, ())), None) for each in pieces], list(cores)
        )
        chunks = [whole_chunks(side) for side in self.sizes.T.tolist()]
        for worker, own in shares.items():
            spans = [[span for partition in own for span in side[partition]] for side in chunks]
            needed = sorted({span.partition for side in spans for span in side})
            threads = self.n_jobs or -1
            threads = threads if threads > 0 else max(1, cores[worker] + 1 + threads)
            given = [pieces[partition] if partition in own else heads[partition] for partition in needed]
            make = partial(_Keeper, self.terms, spans, threads, needed)
            self.futures.append(client.submit(make, *given, actor=True, workers=[worker], pure=False))
        self.actors, self.trips = [self._actor(*pair) for pair in zip(self.futures, shares, strict=True)], 0
        for future in self.passing:
            future.release()
        self.passing = []

    def _actor(self, future: Any, worker: str) -> Any:
        while True:
            try:
                return future.result(PATIENCE)
            except TimeoutError:  # Dask would wait for ever for a worker that has gone.
                if worker not in self.client.nthreads():
                    raise WorkerLostError(LOST) from None
            except (RuntimeError, KilledWorker) as error:
                raise WorkerLostError(LOST) from error

    def _check(self) -> None:
        if any(future.status != "finished" for future in self.futures):
            raise WorkerLostError(LOST)

    def _answer(self, call: Any) -> bytes:
        while True:
            try:
                return bytes(call.result(PATIENCE))
            except TimeoutError:
                self._check()
            except OSError as error:
                raise WorkerLostError(LOST) from error

    def exchange(self, message: bytes) -> Iterator[bytes]:
        try:
            calls = [actor.obey(message) for actor in self.actors]
        except RuntimeError:  # An actor's own way of saying that it is lost.
            self._check()
            raise
        return map(self._answer, calls)

    def obey(self, orders: Sequence[Order]) -> list[Array]:
        try:
            if not self.actors:
                self._hire()
            answers = map(pickle.loads, self.exchange(pickle.dumps((self.trips, orders), pickle.HIGHEST_PROTOCOL)))
            totals: list[Array] = next(answers)
            for answer in answers:
                for total, part in zip(totals, answer, strict=True):
                    total += part
        except WorkerLostError:
            self.dismiss()
            raise
        self.trips += 1
        return totals

    def dismiss(self) -> None:
        self.client.cancel(self.futures + self.passing)
        self.passing, self.futures, self.actors = [], [], []


@contextmanager
def crew_of(client: Client, binned: list[Any], sizes: Array, n_jobs: int | None) -> Iterator[Crew]:
    """However the block ends, the workers are left holding nothing."""
    crew, chosen = Crew(client, binned, sizes, n_jobs), client.direct_to_workers
    client.direct_to_workers = chosen is not False  # By default, Dask sends an actor's calls through the scheduler.
    try:
        yield crew
    finally:
        client.direct_to_workers = chosen
        crew.dismiss()
