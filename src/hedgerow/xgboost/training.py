"""`train`: boost, and report each round to the callbacks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hedgerow.runtime.views import Array
from hedgerow.xgboost.booster import BEST, Booster
from hedgerow.xgboost.callback import Log, TrainingCallback, gather
from hedgerow.xgboost.engine import Fit
from hedgerow.xgboost.evaluation import CustomMetric, Judge, for_user
from hedgerow.xgboost.matrix import DMatrix

CustomObjective = Callable[[Array, DMatrix], Any]


class Run:
    """A booster in training, with the sets that it is measured on."""

    def __init__(
        self,
        booster: Booster,
        dtrain: DMatrix,
        evals: Sequence[tuple[DMatrix, str]],
        obj: CustomObjective | None,
        custom_metric: CustomMetric | None,
    ) -> None:
        if not all(isinstance(data, DMatrix) and isinstance(name, str) for data, name in evals):
            raise TypeError("evals must be a list of pairs (DMatrix, name)")
        self.booster, self.evals, self.obj, self._given = booster, evals, obj, booster.given
        self.fit = Fit(booster.chosen, dtrain, booster.learner, obj is not None)
        self.judge = Judge(booster.chosen, custom_metric, obj is not None)

    @contextmanager
    def opened(self) -> Iterator["Run"]:
        with self.fit.opened([data for data, _ in self.evals]) as fit:
            self.booster.learner, fit.rows.rate = fit.learner, fit.chosen["learning_rate"]
            yield self

    def prepare_round(self) -> None:
        fit, given = self.fit, self.booster.given
        if given is not self._given:
            for name in given.keys() - {"learning_rate"}:
                if given[name] is not fit.chosen[name] and given[name] != fit.chosen[name]:
                    raise ValueError(f"a callback changed {name}, but only learning_rate may change during training")
            fit.rows.rate = self.booster.chosen["learning_rate"]
        if self.obj is not None:
            fit.supply(*self.obj(for_user(fit.margins(fit.train)), fit.train))

    def measure(self) -> dict[tuple[str, str], float]:
        return {
            (name, metric): value
            for data, name in self.evals
            for metric, value in self.judge(self.fit.margins(data), data).items()
        }


def record(log: Log, results: dict[tuple[str, str], Any]) -> None:
    for (name, metric), value in results.items():
        log.setdefault(name, {}).setdefault(metric, []).append(value)


def through(hook: str, callbacks: list[TrainingCallback], model: Any) -> Any:
    for each in callbacks:
        if (model := getattr(each, hook)(model)) is None:
            raise TypeError(f"{type(each).__name__}.{hook} must return the model")
    return model


def train(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Sequence[tuple[DMatrix, str]] | None = None,
    obj: CustomObjective | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: Log | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Any = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: CustomMetric | None = None,
) -> Booster:
    """Add `num_boost_round` rounds to `xgb_model`, or to nothing. Rounds after the best one are kept."""
    if num_boost_round < 0:
        raise ValueError(f"the number of rounds (num_boost_round, n_estimators) is negative: {num_boost_round}")
    hooks, log, epoch = gather(callbacks, verbose_eval, early_stopping_rounds, maximize), Log(), 0
    booster = Booster(params, model_file=xgb_model)
    booster.set_attr(**dict.fromkeys(BEST))  # An earlier fit's best round would hide the new rounds from `predict`.
    booster = through("before_training", hooks, booster)
    run = Run(booster, dtrain, list(evals or ()), obj, custom_metric)

    def goes_on() -> bool:
        if epoch == num_boost_round or any(each.before_iteration(booster, epoch, log) for each in hooks):
            return False
        run.prepare_round()
        return True

    def after_round() -> bool:
        nonlocal epoch
        record(log, run.measure())
        stop = any(each.after_iteration(booster, epoch, log) for each in hooks)
        epoch += 1
        return stop or not goes_on()

    with run.opened():
        if goes_on():
            run.fit.run(num_boost_round, after_round)
    if evals_result is not None:
        evals_result.update(log)
    return through("after_training", hooks, booster)
