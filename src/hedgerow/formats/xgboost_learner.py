"""A model as XGBoost thinks of it: an objective, a base score, features and rounds of trees."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from hedgerow.model.model import Model
from hedgerow.model.trees import NODE, Tree, Trees
from hedgerow.runtime.views import Array
from hedgerow.table.columns import Level
from hedgerow.table.schema import Column, Schema


class Objective(NamedTuple):
    link: str
    block: str = ""  # Where a file keeps the objective's parameters,
    parameters: tuple[str, ...] = ()  # and their names.


WEIGHED = ("reg_loss_param", ("scale_pos_weight",))
OBJECTIVES = {
    "reg:squarederror": Objective("identity", *WEIGHED),
    "reg:squaredlogerror": Objective("identity"),
    "reg:pseudohubererror": Objective("identity", "pseudo_huber_param", ("huber_slope",)),
    "reg:absoluteerror": Objective("identity"),
    "reg:quantileerror": Objective("ordered", "quantile_loss_param", ("quantile_alpha",)),
    "reg:logistic": Objective("logit", *WEIGHED),
    "reg:gamma": Objective("log", *WEIGHED),
    "reg:tweedie": Objective("log", "tweedie_regression_param", ("tweedie_variance_power",)),
    "count:poisson": Objective("log", "poisson_regression_param", ("max_delta_step",)),
    "binary:logistic": Objective("logit", *WEIGHED),
    "binary:logitraw": Objective("identity", *WEIGHED),
    "multi:softprob": Objective("softmax", "softmax_multiclass_param", ("num_class",)),
    "multi:softmax": Objective("softmax", "softmax_multiclass_param", ("num_class",)),
    "rank:ndcg": Objective("identity", "lambdarank_param", ("ndcg_exp_gain",)),
    "rank:map": Objective("identity", "lambdarank_param"),
    "rank:pairwise": Objective("identity", "lambdarank_param"),
}
ZERO_TREE = Tree(np.array([(0.0, -1, 0, -1, 0)], NODE), np.zeros((1, 3)), np.zeros((1, 1)), np.empty(0, np.int32))


def objective_named(name: Any) -> str:
    name = "reg:squarederror" if name == "reg:linear" else name
    if not isinstance(name, str) or name not in OBJECTIVES:
        raise ValueError(f"the objective {name!r} is not supported; choose from {', '.join(OBJECTIVES)}")
    return name


@dataclass(frozen=True, eq=False)
class Features:
    names: list[str] | None
    types: list[str] | None
    level_counts: Array  # -1 for numbers. A category's last code is in no split, and stands for all unseen ones.
    labels: dict[int, tuple[Level, ...]]  # By column, if from a frame. Integers keep their type; XGBoost checks it.

    @property
    def shown_names(self) -> list[str]:
        return self.names or [f"f{index}" for index in range(len(self.level_counts))]

    @cached_property
    def schema(self) -> Schema:
        """For tables whose categories are already codes."""
        columns = (
            Column(index, "number") if count < 0 else Column(index, "category", tuple(range(count)))
            for index, count in enumerate(self.level_counts.tolist())
        )
        return Schema(tuple(columns), named=False, absent_is_missing=True)


@dataclass(eq=False)
class Learner:
    features: Features
    objective: str
    parameters: dict[str, Any]  # The objective's.
    base_score: Array  # One float32 for each output: a chance for a logit link, a mean for a log link.
    rounds: list[list[tuple[int, Tree]]] = field(default_factory=list)  # Each tree with its output.

    @property
    def link(self) -> str:
        return OBJECTIVES[self.objective].link

    @property
    def base(self) -> Array:
        score = self.base_score.astype(np.float64)
        with np.errstate(all="ignore"):
            base = logit(score) if self.link == "logit" else np.log(score) if self.link == "log" else score
        if not np.isfinite(base).all():
            raise ValueError(f"base_score {self.base_score.tolist()} is outside the range of {self.objective}")
        return np.asarray(base)

    @property
    def trees(self) -> list[Tree]:
        return [tree for of_round in self.rounds for _, tree in of_round]

    def model(self, first: int = 0, last: int | None = None) -> Model:
        rounds = self.rounds[first:last] or [[(0, ZERO_TREE)]]
        roles = [(number, 0, output, 1.0) for number, of_round in enumerate(rounds) for output, _ in of_round]
        trees = Trees.join([tree for of_round in rounds for _, tree in of_round], roles)
        return Model(self.features.schema, trees, self.base, self.link)
