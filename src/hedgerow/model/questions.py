"""Answer each distinct question that a model's nodes ask, for a block of rows, with one bit a row.

Questions read planes of bytes. A numeric plane holds the rank among up to 254 thresholds of a column, with
missing values at one end; a category plane holds one bit for each of 8 sets of levels.
"""

from typing import Annotated

import numpy as np

from hedgerow.model.trees import LEVELS, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline
from hedgerow.runtime.lanes import convert, load, store, to_bits, where
from hedgerow.runtime.views import Array, Bytes, Ints, Longs, View, on_stack
from hedgerow.table.ladder import Ladders, find_bins, level_bin
from hedgerow.table.table import Table, read_values

ROWS, WORDS, PAGE = 512, 8, 254
PLANE = np.dtype([(name, "i8") for name in ("column", "ladder", "start", "missing")])
"""For numbers, `start` is the bin of rank 0. For categories `ladder` is -1 and `start` points into `sets`."""


def _numeric_planes(nodes: Array) -> tuple[Array, list[Array], Array]:
    """Also gives each node's plane times 256, plus the rank above which a row goes right."""
    order = np.argsort(nodes["threshold"])
    order = order[
        np.argsort(nodes["column"][order].astype(np.min_scalar_type(nodes["column"].max(initial=0))), kind="stable")
    ]
    column, threshold = nodes["column"][order], nodes["threshold"][order]
    new_column = np.diff(column, prepend=-1) != 0
    distinct = new_column | (threshold != np.roll(threshold, 1))
    ladder, number = new_column.cumsum() - 1, distinct.cumsum() - 1
    page, above = np.divmod(number - number[new_column][ladder], PAGE)
    keys = ((ladder << 24) + page) * 2 + nodes["missing_left"][order]
    _, first, plane = np.unique(keys, return_index=True, return_inverse=True)
    planes, codes = np.zeros(len(first), PLANE), np.empty(len(nodes), np.int64)
    planes["column"], planes["ladder"], planes["start"] = column[first], ladder[first], 1 + PAGE * page[first]
    planes["missing"], codes[order] = np.where(keys[first] & 1, 0, 255), 256 * plane + above
    return planes, np.split(threshold[distinct], number[new_column][1:]), codes


def _category_planes(nodes: Array, levels: Array, level_counts: Array) -> tuple[Array, Array, Array]:
    """Also gives each node's plane times 256, plus its bit. `level_set` must count from the start of `levels`."""
    planes: list[tuple[int, ...]] = []
    tables, size, codes = [np.empty(0, np.uint8)], 0, np.empty(len(nodes), np.int64)
    for column in np.unique(nodes["column"]).tolist():
        sets: dict[tuple[bytes, int], int] = {}
        mine = np.flatnonzero(nodes["column"] == column)
        starts, sides = nodes["level_set"][mine], nodes["missing_left"][mine].tolist()
        spans = zip(starts.tolist(), (starts + 1 + levels[starts]).tolist(), sides, strict=True)
        bits = np.array([sets.setdefault((levels[a + 1 : b].tobytes(), side), len(sets)) for a, b, side in spans])
        codes[mine] = 256 * (len(planes) + bits // 8) + (1 << bits % 8)
        table = np.full((-(-len(sets) // 8), level_counts[column] + 1), 255, np.uint8)
        for bit in range(8):
            chosen = list(sets)[bit::8]
            left = np.frombuffer(b"".join(members for members, _ in chosen), np.int32)
            table[np.repeat(np.arange(len(chosen)), [len(members) // 4 for members, _ in chosen]), left + 1] ^= 1 << bit
            table[np.flatnonzero([side for _, side in chosen]), 0] ^= 1 << bit
        planes += [(column, -1, size + start, 0) for start in range(0, table.size, table.shape[1])]
        tables.append(table.ravel())
        size += table.size
    return np.array(planes, PLANE), np.concatenate(tables), codes


class Questions(Bundle):
    planes: Annotated[Array, View(PLANE)]
    ladders: Ladders
    sets: Bytes
    operands: Bytes  # For each question, its rank or its bit,
    starts: Longs  # and for each plane, its first question.
    of_node: Ints  # The question of each node that is no leaf.

    def __init__(self, trees: Trees, level_counts: Array) -> None:
        inner = trees.nodes["column"] >= 0
        nodes, by_set = trees.nodes[inner], trees.nodes["level_set"][inner] >= 0
        nodes["level_set"] += np.repeat(trees.starts[:-1, LEVELS], np.diff(trees.starts[:, NODES]))[inner]
        codes = np.empty(len(nodes), np.int64)
        numeric, thresholds, codes[~by_set] = _numeric_planes(nodes[~by_set])
        categorical, sets, codes[by_set] = _category_planes(nodes[by_set], trees.levels, level_counts)
        codes[by_set] += 256 * len(numeric)
        planes = np.concatenate([numeric, categorical])
        asked = np.zeros((len(planes), 256), bool)
        asked.ravel()[codes] = True
        super().__init__(
            planes=planes,
            ladders=Ladders(thresholds),
            sets=sets,
            operands=np.nonzero(asked)[1].astype(np.uint8),
            starts=np.append(0, asked.sum(axis=1).cumsum()),
            of_node=asked.cumsum(dtype=np.int32)[codes] - 1,
        )


@inline
def _ask(questions: Questions, plane: int, found: Bytes, answers: Longs, by_set: bool) -> None:
    for question in range(questions.starts[plane], questions.starts[plane + 1]):
        operand = questions.operands[question]
        for word in range(WORDS):
            part = load(found, 64 * word, 64)
            answers[question * WORDS + word] = to_bits((part & operand) != 0 if by_set else part > operand)


@helper
def answer(questions: Questions, table: Table, start: int, count: int, answers: Longs) -> None:
    """For each question, set WORDS of `answers` to the rows from `start` on that go right."""
    values, bins, found = on_stack(np.float64, ROWS)[:count], on_stack(np.int32, ROWS), on_stack(np.uint8, ROWS)
    for p in range(len(questions.planes)):
        plane = questions.planes[p]
        first, missing = plane.start, plane.missing
        if p == 0 or questions.planes[p - 1].column != plane.column:
            read_values(table, plane.column, start, values)
            if plane.ladder >= 0:
                find_bins(questions.ladders, plane.ladder, values, bins)
            for i in range(count if plane.ladder < 0 else 0):
                bins[i] = level_bin(values[i])
        if plane.ladder >= 0:
            for at in range(0, count, 16):
                rank = load(bins, at, 16) - first
                rank = where(load(bins, at, 16) == 0, missing, where(rank < 0, 0, where(rank > PAGE, PAGE, rank)))
                store(found, at, convert(rank, np.uint8))
            _ask(questions, p, found, answers, False)
        else:
            for i in range(count):
                found[i] = questions.sets[first + bins[i]]
            _ask(questions, p, found, answers, True)
