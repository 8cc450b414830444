"""For each of XGBoost's objectives: its loss, its default metric and the labels that it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hedgerow.losses.base import Loss
from hedgerow.losses.ranking import MOST_RELEVANCE
from hedgerow.losses.regression import SquaredError
from hedgerow.runtime.views import Array
from hedgerow.xgboost import losses

Chosen = dict[str, Any]


class Labels(NamedTuple):
    wanted: str
    accepts: Callable[[Array, Chosen], Any]


ANY = Labels("numbers", lambda y, _: np.isfinite(y))
CHANCES = Labels("from 0 to 1", lambda y, _: (y >= 0) & (y <= 1))
COUNTS = Labels("of 0 or more", lambda y, _: y >= 0)
CLASSES = Labels("0, 1, ... below num_class", lambda y, p: (y >= 0) & (y < p["num_class"]) & (y == np.rint(y)))
GRADES = Labels(
    f"from 0 to {MOST_RELEVANCE}", lambda y, p: (y >= 0) & ((y <= MOST_RELEVANCE) | (not p["ndcg_exp_gain"]))
)


class Task(NamedTuple):
    loss: Callable[[Chosen], Loss]
    metric: str
    labels: Labels = ANY


def _tweedie(chosen: Chosen) -> Loss:
    power = chosen["tweedie_variance_power"]
    return losses.Tweedie(power) if power > 1 else losses.Poisson(0.0)


TASKS = {
    "reg:squarederror": Task(lambda _: SquaredError(), "rmse"),
    "reg:squaredlogerror": Task(lambda _: losses.SquaredLog(), "rmsle", Labels("above -1", lambda y, _: y > -1)),
    "reg:pseudohubererror": Task(lambda p: losses.PseudoHuber(p["huber_slope"]), "mphe"),
    "reg:absoluteerror": Task(lambda _: losses.AbsoluteError(), "mae"),
    "reg:quantileerror": Task(lambda p: losses.Quantile(np.array(p["quantile_alpha"])), "quantile"),
    "reg:logistic": Task(lambda _: losses.Logistic(), "rmse", CHANCES),
    "reg:gamma": Task(lambda _: losses.Gamma(), "gamma-deviance", Labels("above 0", lambda y, _: y > 0)),
    "reg:tweedie": Task(_tweedie, "tweedie-nloglik@{tweedie_variance_power:g}", COUNTS),
    "count:poisson": Task(lambda p: losses.Poisson(p["max_delta_step"]), "poisson-nloglik", COUNTS),
    "binary:logistic": Task(lambda _: losses.Logistic(), "logloss", CHANCES),
    "binary:logitraw": Task(lambda _: losses.RawLogistic(), "logloss", CHANCES),
    "multi:softprob": Task(lambda p: losses.Softmax(p["num_class"]), "mlogloss", CLASSES),
    "multi:softmax": Task(lambda p: losses.Softmax(p["num_class"]), "mlogloss", CLASSES),
    "rank:ndcg": Task(lambda _: losses.LambdaRank(), "ndcg@32", GRADES),
    "rank:map": Task(lambda _: losses.LambdaRank(), "map@32", Labels("0 or 1", lambda y, _: (y == 0) | (y == 1))),
    "rank:pairwise": Task(lambda _: losses.LambdaRank(), "ndcg@32"),
}


def count_outputs(chosen: Chosen, n_targets: int, custom: bool) -> int:
    objective = chosen["objective"]
    if objective.startswith("multi:"):
        if chosen["num_class"] < 2:
            raise ValueError(f"{objective} needs num_class, of 2 or more")
        outputs = chosen["num_class"]
    elif chosen["num_class"] > 1 and not custom:
        raise ValueError(f"num_class={chosen['num_class']} needs multi:softprob or multi:softmax, not {objective}")
    elif objective == "reg:quantileerror":
        if chosen["quantile_alpha"] is None:
            raise ValueError("reg:quantileerror needs quantile_alpha")
        outputs = len(chosen["quantile_alpha"])
    else:
        outputs = 1 if objective.startswith("rank:") else max(n_targets, chosen["num_class"])
    if n_targets > 1 and objective.startswith(("multi:", "rank:", "reg:quantile")):
        raise ValueError(f"{objective} takes one label for each row, but the label has {n_targets} columns")
    if chosen["num_target"] not in (None, n_targets):
        raise ValueError(f"num_target is {chosen['num_target']}, but the label has {n_targets} columns")
    return int(outputs)


def engine_target(label: Array, chosen: Chosen) -> Array:
    """Checked labels, (targets, rows)."""
    objective = chosen["objective"]
    labels = TASKS[objective].labels
    if not (valid := labels.accepts(label, chosen)).all():
        raise ValueError(f"{objective} needs labels {labels.wanted}, but one is {label[~valid][0]:g}")
    if objective == "rank:pairwise" or (objective == "rank:ndcg" and not chosen["ndcg_exp_gain"]):
        return np.asarray(np.log2(1 + label - min(0, label.min())))  # The engine's gain is 2**y - 1.
    return label
