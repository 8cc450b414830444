"""Which rows each member of an automatic fit trains and validates on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedgerow.methods.holdout import Units, hold_out
from hedgerow.runtime.views import Array

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Split:
    units: Units
    train: Array
    held: Array
    seed: int

    @classmethod
    def holding(cls, units: Units, held: Array, seed: int) -> "Split":
        return cls(units, np.flatnonzero(~held), np.flatnonzero(held), seed)

    @cached_property
    def inner_folds(self) -> Array:
        """A fold for each training row, for statistics of the target. Each member has its own."""
        places = self.units.places(self.seed + 1)[self.train]
        return np.where(np.isfinite(places), places * INNER_FOLDS, 0).astype(np.int64)

    def thinned(self, most_rows: int) -> "Split":
        """A random part of the same shape, for a quick trial."""
        random, share = np.random.default_rng(self.seed), most_rows / len(self.train)
        held_share = max(share, most_rows / 4 / max(1, len(self.held)))
        kept = random.random(len(self.units.sizes))[self.units.of_row]
        train, held = self.train[kept[self.train] < share], self.held[kept[self.held] < held_share]
        return Split(self.units, train, held, self.seed) if len(train) and len(held) else self


def folds(units: Units, members: int, fraction: float, seed: int) -> list[Split]:
    """Up to `members` splits, which each hold out another `fraction` of the rows; none if no row can be spared."""
    places = units.places(seed)
    masks = [(places >= number * fraction) & (places < (number + 1) * fraction) for number in range(members)]
    masks = [held for held in masks if 0 < held.sum() < len(held)] or [hold_out(places, fraction)]
    return [Split.holding(units, held, seed + number) for number, held in enumerate(masks) if held.any()]
