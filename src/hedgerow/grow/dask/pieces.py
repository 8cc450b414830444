"""Binned rows on their way from the partitions to the workers that keep them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow.losses.scores import CHUNK
from hedgerow.runtime.views import Array, round_up
from hedgerow.table.bins import Binning, bin_table, binning_from
from hedgerow.table.dataset import Dataset


@dataclass(frozen=True)
class BinPlan:
    """A `Binning` as plain data, which can travel."""

    numeric_edges: list[Array]
    level_counts: Array
    missing_counts: Array
    n_rows: int

    def binning(self) -> Binning:
        missing = self.missing_counts
        binning = binning_from(self.numeric_edges, self.level_counts, lambda column: 0 < missing[column] < self.n_rows)
        binning.columns["has_missing"] = missing[binning.columns["source"]] > 0
        return binning


class Piece(NamedTuple):
    """Consecutive rows, along the last axis of each array."""

    narrow: Array
    wide: Array
    target: Array
    weight: Array | None

    @classmethod
    def of(cls, data: Dataset, binning: Binning) -> "Piece":
        bins = bin_table(data.table, binning, 1, for_training=False)
        # Copies, because a view would keep the raw partition alive.
        return cls(bins.narrow, bins.wide, data.target.copy(), None if data.weight is None else data.weight.copy())

    def cut(self, start: int, stop: int) -> "Piece":
        return Piece(*(each if each is None else each[..., start:stop] for each in self))  # type: ignore[arg-type]


class Span(NamedTuple):
    partition: int
    start: int
    stop: int
    number: int  # Of its first row, in the whole table.


def whole_chunks(sizes: Sequence[int]) -> list[list[Span]]:
    """For each partition, the chunks of rows that begin in it. The last of them ends in the partitions after it.

    Losses are summed by chunk, so a chunk must lie on one machine.
    """
    firsts, found = np.cumsum([0, *sizes]).tolist(), list[list[Span]]()
    for own in range(len(sizes)):
        row, end = (min(round_up(first, CHUNK), firsts[-1]) for first in firsts[own : own + 2])
        found.append([])
        partition = own
        while row < end:
            if row < (stop := min(end, firsts[partition + 1])):
                found[-1].append(Span(partition, row - firsts[partition], stop - firsts[partition], row))
            row, partition = stop, partition + 1
    return found


def chunk_numbers(spans: Sequence[Span]) -> Array:
    """The number of the first row of each chunk."""
    ranges = [(round_up(span.number, CHUNK), span.number + span.stop - span.start) for span in spans]
    return np.concatenate([np.empty(0, np.int64), *(np.arange(*ends, CHUNK, dtype=np.int64) for ends in ranges)])


def share_out(sizes: Sequence[int], homes: Sequence[str | None], workers: Sequence[str]) -> dict[str, list[int]]:
    """The partitions of each worker. One stays where it is, unless moving it shortens the longest wait."""
    loads, owners = dict.fromkeys(workers, 0), {}
    fair = sum(sizes) / len(workers)
    for partition, (size, home) in enumerate(zip(sizes, homes, strict=True)):
        if home in loads and loads[home] + size / 2 <= fair:
            owners[partition], loads[home] = home, loads[home] + size
    for partition in sorted(set(range(len(sizes))) - owners.keys(), key=lambda each: -sizes[each]):
        owner = owners[partition] = min(workers, key=lambda worker: (loads[worker], worker != homes[partition]))
        loads[owner] += sizes[partition]
    return {worker: sorted(each for each in owners if owners[each] == worker) for worker in workers if loads[worker]}
