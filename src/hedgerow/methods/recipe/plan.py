"""What an automatic fit has chosen so far, and the booster that carries it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hedgerow.methods.booster import Booster
from hedgerow.methods.recipe.design import Design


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
        cuts, booster = parameters.pop("cuts"), self.make_booster(parameters)
        settings, schedule = replace(booster.settings, cuts=cuts), replace(booster.schedule, rounds=rounds)
        return replace(booster, settings=settings, schedule=schedule)
