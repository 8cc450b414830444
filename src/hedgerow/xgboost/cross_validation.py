"""`cv`: train on several folds in step, and average their metrics."""

from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from hedgerow.xgboost.booster import Booster
from hedgerow.xgboost.callback import Log, TrainingCallback, gather
from hedgerow.xgboost.evaluation import CustomMetric
from hedgerow.xgboost.matrix import DMatrix
from hedgerow.xgboost.training import CustomObjective, Run, record, through


class Fold(NamedTuple):
    dtrain: DMatrix
    dtest: DMatrix
    bst: Booster


class FoldBoosters:
    """The model that a callback is given under `cv`."""

    def __init__(self, cvfolds: list[Fold]) -> None:
        self.cvfolds = cvfolds

    def set_param(self, params: Any, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)

    def set_attr(self, **attributes: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**attributes)

    def __getattr__(self, name: str) -> Any:
        if name not in ("attr", "best_iteration", "best_score", "num_boosted_rounds"):
            raise AttributeError(f"under cv the model has no {name}; its boosters are model.cvfolds[i].bst")
        return getattr(self.cvfolds[0].bst, name)


def _splits(data: DMatrix, nfold: int, stratified: bool, folds: Any, seed: int, shuffle: bool) -> list[Any]:
    """XGBoost's own folds for the same seed. A query stays on one side."""
    if folds is not None and not hasattr(folds, "split"):
        return list(folds)
    if folds is not None or stratified:
        splitter = folds or StratifiedKFold(nfold, shuffle=True, random_state=seed)
        return list(splitter.split(np.zeros(data.num_row()), data.targets[0]))
    units = np.arange(data.num_row()) if data.group_starts is None else data.queries
    if not 2 <= nfold <= (count := int(units[-1]) + 1):
        raise ValueError(f"nfold must be from 2 to the {count} rows or queries, but is {nfold}")
    order = np.random.RandomState(seed).permutation(count) if shuffle else np.arange(count)
    held = (np.isin(units, part) for part in np.array_split(order, nfold))
    return [(np.flatnonzero(~flags), np.flatnonzero(flags)) for flags in held]


def cv(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: Sequence[str] = (),
    obj: CustomObjective | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Any = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: CustomMetric | None = None,
) -> Any:
    """The columns `{train,test}-{metric}-{mean,std}`, with a row for each round up to the best if it stops early."""
    hooks, log, packs = gather(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv), Log(), []
    for split in _splits(dtrain, nfold, stratified, folds, seed, shuffle):
        train, test = (dtrain.slice(rows, allow_groups=True) for rows in split)
        train, test, own = fpreproc(train, test, dict(params)) if fpreproc else (train, test, params)
        packs.append(Fold(train, test, Booster(own)))
        packs[-1].bst.set_param("eval_metric", metrics or None)
    model, kept = through("before_training", hooks, FoldBoosters(packs)), None
    with ExitStack() as stack:
        runs = [
            stack.enter_context(Run(bst, train, [(train, "train"), (test, "test")], obj, custom_metric).opened())
            for train, test, bst in packs
        ]
        for epoch in range(num_boost_round):
            if any(each.before_iteration(model, epoch, log) for each in hooks):
                break
            for run in runs:
                run.prepare_round()
                run.fit.run(1, lambda: True)
            found = [run.measure() for run in runs]
            scores = {key: np.array([each[key] for each in found]) for key in found[0]}
            record(log, {key: (float(values.mean()), float(values.std())) for key, values in scores.items()})
            if any(each.after_iteration(model, epoch, log) for each in hooks):
                kept = getattr(model, "best_iteration", epoch) + 1
                break
    through("after_training", hooks, model)
    columns = {
        f"{name}-{metric}-{statistic}": [entry[part] for entry in entries[:kept]]
        for name, by_metric in log.items()
        for metric, entries in by_metric.items()
        for part, statistic in enumerate(("mean", "std"))
    }
    if as_pandas and find_spec("pandas"):
        import pandas

        return pandas.DataFrame(columns)
    return columns
