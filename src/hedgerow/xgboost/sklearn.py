"""`XGBRegressor`, `XGBClassifier` and `XGBRanker`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from hedgerow.runtime.views import Array
from hedgerow.xgboost.estimator_base import XGBModel
from hedgerow.xgboost.evaluation import Judge
from hedgerow.xgboost.matrix import DMatrix


class XGBRegressor(RegressorMixin, XGBModel):
    """XGBoost's regressor. A `y` with several columns gives as many outputs."""


class XGBClassifier(ClassifierMixin, XGBModel):
    """XGBoost's classifier, for the labels 0 to K - 1, or for several columns of 0 and 1."""

    _default_objective, _kind = "binary:logistic", "classifier"

    def _task_parameters(self, data: DMatrix, params: dict[str, Any]) -> dict[str, Any]:
        labels, by_class = np.unique(data.targets), params["objective"].startswith("multi:")
        if not np.array_equal(labels, np.arange(len(labels))):
            raise ValueError(
                f"Invalid classes in y: they must be 0 to {len(labels) - 1}, but are {labels[:20].tolist()}. "
                "Encode them, for example with LabelEncoder"
            )
        if len(labels) <= 2 and not by_class:
            return params
        count = max(2, len(labels), int(params.get("num_class") or 0))
        return params | {"num_class": count} | ({} if by_class else {"objective": "multi:softprob"})

    @property
    def n_classes_(self) -> int:
        learner = self.get_booster().fitted
        return len(learner.base_score) if learner.link == "softmax" else 2

    @property
    def classes_(self) -> Array:
        return np.arange(self.n_classes_)

    def _answers(self, predicted: Array) -> Array:
        objective = self.get_booster().fitted.objective
        if objective == "multi:softmax":
            return predicted.astype(np.int32)
        return np.asarray(predicted.argmax(axis=1) if objective == "multi:softprob" else predicted > 0.5, np.int64)

    def predict_proba(
        self, X: Any, validate_features: bool = True, base_margin: Any = None, iteration_range: Any = None
    ) -> Array:
        """(rows, classes), or with several labels for each row the chance of each."""
        from_margin = self.get_booster().fitted.objective == "multi:softmax"
        found = self._predict(X, iteration_range, base_margin, validate_features, output_margin=from_margin)
        if from_margin:
            return np.asarray(softmax(found, axis=1))
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found


class XGBRanker(XGBModel):
    """XGBoost's ranker. Rows are sorted by query, and a weight belongs to a whole query."""

    _default_objective, _kind = "rank:ndcg", "ranker"

    def _matrix(self, X: Any, **more: Any) -> DMatrix:
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame) and "qid" in frame.columns:
            if more.get("qid") is not None:
                raise ValueError("qid is given both as an argument and as a column of X")
            X = frame.drop("qid").to_native()
            more |= {"qid": frame["qid"].to_numpy()} if "label" in more else {}
        if "label" in more and (more.get("qid") is None) == (more.get("group") is None):
            raise ValueError("ranking needs either qid or group for X, and eval_qid or eval_group for eval_set")
        return super()._matrix(X, **more)

    def _measure(self, function: Callable[..., Any], predicted: Array, data: DMatrix) -> float:
        label, ends = data.get_label(), pairwise(data.get_uint_info("group_ptr").tolist())
        scores = [function(label[None, a:b], predicted[None, a:b]) if b - a > 1 else 1.0 for a, b in ends]
        return float(np.average(scores, weights=data.get_weight() if data.get_weight().size else None))

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        group: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_group: Any = None,
        eval_qid: Any = None,
        verbose: bool | int | None = False,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        feature_weights: Any = None,
    ) -> Self:
        """The queries come from `group` (their sizes), `qid`, or a column of X named qid."""
        if callable(self.objective):
            raise ValueError("XGBRanker takes no custom objective; use train(obj=...)")
        names = ("group", "qid", "weight", "base_margin")
        extras = dict(zip(names, (group, qid, sample_weight, base_margin), strict=True))
        of_sets = dict(zip(names, (eval_group, eval_qid, sample_weight_eval_set, base_margin_eval_set), strict=True))
        return self._fit(X, y, extras | {"feature_weights": feature_weights}, eval_set, of_sets, verbose, xgb_model)

    def score(self, X: Any, y: Any) -> float:
        """The last `eval_metric`. X needs a column named qid."""
        data, margins = self._matrix(X, label=y), self.predict(X, output_margin=True)
        if callable(self.eval_metric):
            return self._measure(self.eval_metric, margins, data)
        return list(Judge(self.get_booster().chosen, None, False)(margins[:, None], data).values())[-1]
