"""SHAP values beside XGBoost's `pred_contribs`, on trees of the same depth and about the same size."""

from functools import partial
from pathlib import Path

import xgboost

import hedgerow
from libraries import BOOSTERS, Shape
from measure import in_turns, summarise
from tables import synthetic


def main(data: Path | None, only: list[str]) -> None:
    split, ratios = synthetic(100_000, 28), {}
    for depth in (4, 6, 8):
        if only and f"depth-{depth}" not in only:
            continue
        ours, theirs = (BOOSTERS[name](Shape(100, depth), split) for name in ("hedgerow", "xgboost"))
        ours.fit(split.X, split.y)
        booster = theirs.fit(split.X, split.y).get_booster()
        nodes = sum(tree.count("\n") for tree in booster.get_dump())
        print(f"depth-{depth}: 100 trees; hedgerow has {len(ours.model_.trees.nodes):,} nodes and XGBoost {nodes:,}")
        hedgerow.shap_values(ours, split.X_test[:1])
        for count in (100, 20_000):
            rows = split.X_test[:count]
            times = in_turns(
                {
                    "hedgerow": partial(hedgerow.shap_values, ours, rows),
                    "xgboost": partial(booster.predict, xgboost.DMatrix(rows), pred_contribs=True),
                }
            )
            ratios[f"depth {depth}, {count:,} rows"] = times["xgboost"].best / times["hedgerow"].best
            print(f"  {count:6,} rows", *(f" {name} {time.best:8.4f} s" for name, time in times.items()), flush=True)
    summarise("SHAP, times as fast as XGBoost", ratios)
