"""What an automatic fit has chosen so far, and the booster that carries it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hedgerow.methods.booster import Booster
from hedgerow.methods.recipe.design import Design

COARSE_ROWS, COARSE_BINS = 20_000, 64  # Where cuts are drawn, a smaller table gains nothing from more bins.


@dataclass(frozen=True, eq=False)
class Plan:
    make_booster: Callable[[dict[str, Any]], Booster]  # Whatever the user set wins over the choices that it is given.
    free: set[str]  # The parameters that the user left to the recipe.
    design: Design
    choices: dict[str, Any]  # Parameters by name, and the `cuts` of `TreeSettings`.

    def but(self, **changes: Any) -> "Plan":
        return replace(self, choices=self.choices | changes)

    def on(self, design: Design) -> "Plan":
        return replace(self, design=design)

    def booster(self, rounds: int) -> Booster:
        parameters = dict(self.choices)
        if (cuts := parameters.pop("cuts")) and self.design.data.table.n_rows < COARSE_ROWS:
            parameters["max_bins"] = COARSE_BINS
        booster = self.make_booster(parameters)
        settings = replace(booster.settings, cuts=cuts)
        if booster.loss.name == "tweedie" and "min_samples_leaf" in self.free:
            # Its hessians are about 1, and histograms that count rows take twice as long.
            settings = replace(settings, min_rows=1, min_hessian=max(settings.min_hessian, settings.min_rows / 2))
        return replace(booster, settings=settings, schedule=replace(booster.schedule, rounds=rounds))
