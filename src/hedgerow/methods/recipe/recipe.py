"""Choose the settings of an automatic fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow.methods.booster import Booster, Member
from hedgerow.methods.boosting import History
from hedgerow.methods.holdout import hold_out, places
from hedgerow.model.model import Model
from hedgerow.table.dataset import Dataset


@dataclass(frozen=True)
class Recipe:
    make_booster: Callable[[dict[str, Any]], Booster]
    free: set[str]
    validation_fraction: float | None
    tick: Callable[[], Any]
    after_round: Callable[[History], bool]

    def fit(self, data: Dataset, validation: Dataset | None) -> Model:
        booster, member = self.make_booster({"n_estimators": 5000}), Member(data, validation)
        schedule = replace(booster.schedule, rounds=5000)
        if validation is None and schedule.stop_on != "oob_loss":
            place = places(data, data.groups, booster.loss.link in ("logit", "softmax"), schedule.seed)
            if (held := hold_out(place, self.validation_fraction or 0.15)).any():
                member = Member(data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held)))
            else:
                schedule = replace(schedule, rounds=100, stop_on=None)
        return replace(booster, schedule=schedule, after_round=self.after_round).fit([member])
