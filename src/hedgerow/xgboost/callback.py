"""Callbacks that are told of each round of `train`, `cv` or `fit`."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Log = dict[str, dict[str, list[Any]]]  # By set and metric. Under `cv`, each entry is a mean and a deviation.
MAXIMISED = ("auc", "pre", "map", "ndcg")


class TrainingCallback:
    """`epoch` counts from 0 in each call of `train`. A true result from an iteration method ends the training."""

    EvalsLog = Log

    def before_training(self, model: Any) -> Any:
        return model

    def after_training(self, model: Any) -> Any:
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        return False


class LearningRateScheduler(TrainingCallback):
    """As in XGBoost, the rate for an epoch is set after it, and so applies to the next."""

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        self.learning_rates = learning_rates

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        rates = self.learning_rates
        model.set_param("learning_rate", rates(epoch) if callable(rates) else rates[epoch])
        return False


def _pick(choices: dict[str, Any], name: str | None, argument: str) -> tuple[str, Any]:
    """The named entry, or else the last."""
    if not choices:
        raise ValueError("early stopping needs at least one evaluation set and one metric")
    name = name or list(choices)[-1]
    if name not in choices:
        raise ValueError(f"{argument} is {name!r}, but there is only {', '.join(choices)}")
    return name, choices[name]


class EarlyStopping(TrainingCallback):
    def __init__(
        self,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        if min_delta < 0:
            raise ValueError("min_delta cannot be negative")
        self.rounds, self.metric_name, self.data_name = rounds, metric_name, data_name
        self.maximize, self.save_best, self.min_delta = maximize, save_best, min_delta

    def before_training(self, model: Any) -> Any:
        self.starting_round, self.current_rounds = model.num_boosted_rounds(), 0
        self.best: float | None = None
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        name, scores = _pick(_pick(evals_log, self.data_name, "data_name")[1], self.metric_name, "metric_name")
        score = scores[-1][0] if isinstance(scores[-1], tuple) else scores[-1]
        maximize = (name.startswith(MAXIMISED) and name != "mape") if self.maximize is None else self.maximize
        self.current_rounds += 1
        if self.best is None or (score - self.best if maximize else self.best - score) > self.min_delta:
            self.best, self.current_rounds = score, 0
            model.set_attr(best_score=score, best_iteration=self.starting_round + epoch)
        return self.current_rounds >= self.rounds

    def after_training(self, model: Any) -> Any:
        if not self.save_best or self.best is None:
            return model
        best = model[: model.best_iteration + 1]
        best.set_attr(best_score=model.best_score, best_iteration=model.best_iteration)
        return best


class EvaluationMonitor(TrainingCallback):
    """Prints every `period`-th round, and the last."""

    def __init__(self, period: int = 1, show_stdv: bool = False, logger: Callable[[str], Any] = print) -> None:
        if period < 1:
            raise ValueError("period must be 1 or more")
        self.period, self.show_stdv, self.logger, self._unprinted = period, show_stdv, logger, ""

    def _show(self, score: Any) -> str:
        parts = score[: 1 + self.show_stdv] if isinstance(score, tuple) else [score]
        return "+".join(f"{part:.5f}" for part in parts)

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        parts = [
            f"\t{data}-{metric}:{self._show(scores[-1])}"
            for data, metrics in evals_log.items()
            for metric, scores in metrics.items()
        ]
        self._unprinted = f"[{epoch}]{''.join(parts)}" if parts else ""
        if not epoch % self.period:
            self.after_training(model)
        return False

    def after_training(self, model: Any) -> Any:
        if self._unprinted:
            self.logger(self._unprinted)
        self._unprinted = ""
        return model


class TrainingCheckPoint(TrainingCallback):
    """Saves the model as `{name}_{round}` every `interval` rounds."""

    default_format = "ubj"

    def __init__(self, directory: Any, name: str = "model", as_pickle: bool = False, interval: int = 100) -> None:
        self.directory, self.name, self.as_pickle, self.interval = directory, name, as_pickle, interval

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        if epoch and not epoch % self.interval:
            stem = Path(self.directory, f"{self.name}_{model.num_boosted_rounds() - 1}")
            if self.as_pickle:
                Path(f"{stem}.pkl").write_bytes(pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False


def gather(
    callbacks: Any, verbose_eval: Any, early_stopping_rounds: int | None, maximize: bool | None, show_stdv: bool = False
) -> list[TrainingCallback]:
    """The user's callbacks, and those that the shorthand arguments stand for."""
    found = list(callbacks or ())
    if not all(isinstance(each, TrainingCallback) for each in found):
        raise TypeError("callbacks must be instances of hedgerow.xgboost.callback.TrainingCallback")
    if verbose_eval:
        found.append(EvaluationMonitor(int(verbose_eval), show_stdv))
    if early_stopping_rounds:
        found.append(EarlyStopping(early_stopping_rounds, maximize=maximize))
    return found
