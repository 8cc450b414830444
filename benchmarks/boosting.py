"""Gradient boosting beside its peers at equal settings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from libraries import BOOSTERS, Shape
from measure import held_out_loss, in_turns, predictor, summarise
from tables import Split, real, synthetic

REAL = ["covertype_binary", "fremtpl2", "adult", "credit_default", "mnist_5k", "letter", "california_housing"]
WITH_TEXT = ["amazon_access", "usa_real_estate"]


def cases(data: Path | None) -> dict[str, tuple[Callable[[], Split], Shape]]:
    found = {
        f"{rows}x{width}": (partial(synthetic, rows, width), Shape(trees, depth))
        for rows, width, depth, trees in [
            (1_000, 20, 6, 200),
            (10_000, 20, 6, 200),
            (100_000, 8, 4, 1000),
            (100_000, 200, 6, 50),
            (200_000, 28, 8, 100),
            (1_000_000, 28, 6, 100),
        ]
    }
    found["missing"] = partial(synthetic, 200_000, 28, missing=0.2), Shape()
    found["leaf-wise"] = partial(synthetic, 200_000, 28), Shape(depth=None, leaves=31)
    for name in REAL + WITH_TEXT if data else []:
        found[name] = partial(real, data, name, categories=name in WITH_TEXT), Shape()
    return found


def main(data: Path | None, only: list[str]) -> None:
    fits, predictions, losses = {}, {}, {}
    for case, (load, shape) in cases(data).items():
        if only and case not in only:
            continue
        split = load()
        rows, rivals = split.rows_to_predict(), {name: make for name, make in BOOSTERS.items() if make(shape, split)}
        predictor(BOOSTERS["hedgerow"](Shape(1, shape.depth, shape.leaves), split).fit(split.X, split.y), split)(rows)
        fit = in_turns({name: lambda m=make: m(shape, split).fit(split.X, split.y) for name, make in rivals.items()})  # noqa: B023
        predict = in_turns({name: partial(predictor(fit[name].result, split), rows) for name in rivals}, repeats=2)
        loss = {name: held_out_loss(fit[name].result, split) for name in rivals}
        print(f"{case}: {len(split.X):,} x {split.X.shape[1]}, {shape}; predicting {len(rows):,} rows")
        for name in rivals:
            times = f"fit {fit[name].best:7.3f} s {fit[name].megabytes:5.0f} MB  predict {predict[name].best:6.3f} s"
            print(f"  {name:10} {times}  loss {loss[name]:.5g}", flush=True)
        fits[case] = min(fit[name].best for name in rivals if name != "hedgerow") / fit["hedgerow"].best
        predictions[case] = predict["xgboost"].best / predict["hedgerow"].best
        losses[case] = loss["hedgerow"] / loss["xgboost"]
    summarise("fit, times as fast as the fastest peer", fits)
    summarise("predict, times as fast as XGBoost", predictions)
    summarise("loss, over XGBoost's", losses)
