"""The tour: boosting from five rows worked by hand to a report on a real table."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes

from hedgerow.estimators.adaboost import AdaBoostClassifier
from hedgerow.estimators.boosting import GradientBoostingRegressor
from hedgerow.estimators.forest import RandomForestRegressor
from hedgerow.pages.learning import thinned
from hedgerow.pages.page import Page, render, rounded
from hedgerow.pages.report import findings
from hedgerow.pages.step_through import steps
from hedgerow.pages.subject import Subject
from hedgerow.runtime.views import Array

RATES, DEPTHS, TREES, FRAMES = (1.0, 0.3, 0.1, 0.03), (1, 2, 4), 1_000, 70
TRAINING_ROWS, NEW_ROWS, NOISE, WIDTH, CELLS = 200, 2_000, 0.35, 10.0, 250
DIABETES_COLUMNS = [
    *("age", "sex", "body mass index", "blood pressure", "cholesterol"),
    *("LDL", "HDL", "cholesterol / HDL", "log triglycerides", "blood sugar"),
]


def tour() -> Page:
    """Fit a few small models, and show them on one page."""
    return render("tour", houses=_houses(), jobs=_jobs(), curve=_noisy_curve(), findings=_diabetes())


def _houses() -> dict[str, Any]:
    X, y = pl.DataFrame({"size": [1000, 1500, 2000, 2500, 3000]}), pl.Series("price", [2.0, 3.0, 4.5, 5.5, 7.0])
    model = GradientBoostingRegressor(n_estimators=20, learning_rate=0.5, max_depth=1, l2_regularization=0.0)
    return steps(model.fit(X, y), X, y)


def _jobs() -> dict[str, Any]:
    X = pl.DataFrame({"courses": [2, 4, 5, 6, 7, 8, 10], "projects": [0, 0, 1, 0, 0, 0, 0]})
    y = pl.Series("outcome", ["no offer", "no offer", "offer", "no offer", "no offer", "offer", "offer"])
    return steps(AdaBoostClassifier(n_estimators=6).fit(X, y), X, y)


def _truth(x: Array) -> Array:
    return np.asarray(np.sin(x) + 0.6 * np.sin(2.3 * x) + 0.15 * x)


def _noisy_curve() -> dict[str, Any]:
    random, rounds = np.random.default_rng(3), thinned(TREES, FRAMES)
    x, new_x = (random.uniform(0, WIDTH, count) for count in (TRAINING_ROWS, NEW_ROWS))
    y, new_y = (_truth(each) + random.normal(0, NOISE, len(each)) for each in (x, new_x))
    grid = (np.arange(CELLS) + 0.5) * WIDTH / CELLS

    def follow(model: Any) -> dict[str, Array]:
        new = Subject.read(model.fit(x[:, None], y), new_x[:, None], new_y)
        return {
            "curves": rounded([curve[:, 0] for curve in new.dependence({0: grid}, rounds, 1)], 2),
            "errors": rounded([new.error(raw) for raw in new.stages.raw(new.table, rounds)]),
        }

    boosted = [
        [follow(GradientBoostingRegressor(n_estimators=TREES, learning_rate=rate, max_depth=depth)) for rate in RATES]
        for depth in DEPTHS
    ]
    return {
        "axis": {"name": "x", "domain": [0, WIDTH], "levels": [], "places": rounded(x)},
        "y": rounded(y),
        "truth": rounded(_truth(grid)),
        "floor": float(np.sqrt(np.mean((new_y - _truth(new_x)) ** 2))),
        "rounds": rounds,
        "rates": RATES,
        "depths": DEPTHS,
        "boosted": boosted,
        "forest": follow(RandomForestRegressor(n_estimators=TREES, min_samples_leaf=5)),
    }


def _diabetes() -> dict[str, Any]:
    values, progression = load_diabetes(return_X_y=True, scaled=False)
    X, y = pl.DataFrame(values, DIABETES_COLUMNS, orient="row"), pl.Series("progression", progression)
    unseen = pl.Series(np.arange(len(y)) % 3 == 0)
    model = GradientBoostingRegressor(categorical_features=["sex"]).fit(X.filter(~unseen), y.filter(~unseen))
    return findings(Subject.read(model, X.filter(unseen), y.filter(unseen)))
