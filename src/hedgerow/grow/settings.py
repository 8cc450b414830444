"""What a method may ask of the grower."""

from dataclasses import dataclass, replace

import numpy as np

from hedgerow.grow.sapling import UNSEEN
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.views import Array, Bytes2, Longs


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    max_depth: int | None = None
    max_leaves: int | None = None  # With a limit, the leaf with the greatest gain is split first.
    by_level: bool = False  # Under `max_leaves`, split the shallowest leaf first instead.
    min_rows: int = 1
    min_hessian: float = 0.0
    min_gain: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    max_step: float = np.inf
    columns_per_tree: float = 1.0  # Each fraction is taken of the columns that the one before it left.
    columns_per_level: float = 1.0
    columns_per_node: float = 1.0
    cuts: int = 0  # Drawn for each numeric column of a node, at most 14; 0 tries them all.
    until_pure: bool = False  # Split any node whose rows want different steps, drawing more columns if need be.
    missing_left: bool | None = None  # The side for missing values never seen; None for the heavier child.
    monotone: Array | None = None  # For each column of the table: 1, 0 or -1.
    interactions: Array | None = None  # (groups, columns): a path may only use the columns of one group.

    def for_width(self, n_columns: int) -> "TreeSettings":
        """For a table with further, unconstrained columns at its end."""
        if self.monotone is None:
            return self
        return replace(self, monotone=np.pad(self.monotone, (0, n_columns - len(self.monotone))))


class Rules(Bundle):
    """The settings as compiled code reads them, for the columns that were binned."""

    max_depth: int
    max_leaves: int
    by_gain: bool
    by_level: bool
    min_rows: int
    min_hessian: float
    min_gain: float
    l1: float
    l2: float
    max_step: float
    per_tree: int
    per_level: int
    per_node: int
    draws: bool  # Whether nodes differ in their columns or in the order of them.
    cuts: int
    until_pure: bool
    missing_left: int
    monotone: Longs
    interactions: Bytes2

    def __init__(self, settings: TreeSettings, sources: Array, n_rows: int) -> None:
        per_tree = _part(len(sources), settings.columns_per_tree)
        per_level = _part(per_tree, settings.columns_per_level)
        per_node = _part(per_level, settings.columns_per_node)
        max_depth = min(settings.max_depth or n_rows, n_rows)
        monotone = np.zeros(len(sources)) if settings.monotone is None else settings.monotone[sources]
        groups = np.empty((0, 0)) if settings.interactions is None else settings.interactions[:, sources]
        super().__init__(
            max_depth=max_depth,
            max_leaves=max(1, min(settings.max_leaves or n_rows, n_rows // settings.min_rows, 2 ** min(max_depth, 40))),
            by_gain=settings.max_leaves is not None and not settings.by_level,
            by_level=settings.max_leaves is not None and settings.by_level,
            min_rows=min(settings.min_rows, n_rows + 1),
            min_hessian=settings.min_hessian,
            min_gain=-np.inf if settings.until_pure and not settings.min_gain else settings.min_gain,
            l1=settings.l1,
            l2=settings.l2,
            max_step=settings.max_step,
            per_tree=per_tree,
            per_level=per_level,
            per_node=per_node,
            draws=per_node < len(sources) or settings.until_pure or len(groups) > 0,
            cuts=settings.cuts,
            until_pure=settings.until_pure,
            missing_left=UNSEEN if settings.missing_left is None else int(settings.missing_left),
            monotone=np.array(monotone, np.int64),
            interactions=np.array(groups, np.uint8, order="C"),
        )
        self.constrained = bool(settings.l1 or settings.max_step < np.inf or monotone.any())


def _part(count: int, fraction: float) -> int:
    return min(count, max(1, int(count * fraction + 1e-9)))
