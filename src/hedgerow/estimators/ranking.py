"""Gradient boosting that orders the rows of each query."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hedgerow.estimators.base import Training
from hedgerow.estimators.boosting_base import GradientBoosting
from hedgerow.estimators.parameters import with_parameters
from hedgerow.estimators.targets import read_groups, read_numbers
from hedgerow.losses.base import Loss
from hedgerow.losses.ranking import LambdaRank
from hedgerow.losses.scores import Scores
from hedgerow.runtime.team import solo
from hedgerow.runtime.views import Array


class RawScorer(GradientBoosting):
    """An estimator whose prediction is its raw score, and whose loss compares rows with each other."""

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """A score for each row, in the order of X: higher for a better rank, or for a greater risk."""
        return self._raw(X, offset)[:, 0]

    def predict_row(self, row: Mapping[Any, Any], *, offset: Any = None) -> float:
        return float(self._raw_of_row(row, offset)[0, 0])

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        return (raw[:, 0] for raw in self._staged_raw(X, offset))

    def _validate_params(self) -> None:
        super()._validate_params()
        if self.early_stopping == "oob":
            raise ValueError(f'early_stopping="oob" needs a loss for each row, which {type(self).__name__} lacks')


@with_parameters
class GradientBoostingRanker(RawScorer):
    """LambdaMART. `y` holds relevance grades, and `groups` the query id of each row, in any order."""

    def _read_target(self, y: Any, argument: str, n_rows: int) -> tuple[Array, None]:
        return read_numbers(y, argument, n_rows), None

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        return LambdaRank()

    def score(self, X: Any, y: Any, groups: Any, *, offset: Any = None) -> float:
        """The mean NDCG@10, with gains of 2**y - 1, over the queries that have a relevant row."""
        raw, loss = self.predict(X, offset=offset), LambdaRank()
        target, queries = read_numbers(y, "y", len(raw)), read_groups(groups, "groups", len(raw))
        loss.check(target, "y")
        order = loss.row_order(target, queries)
        scores = Scores(np.ascontiguousarray(target[:, order]), None, 1, 1)
        scores.raw[0] = raw[order]
        loss.prepare(scores, queries[order])
        return 1 - loss.evaluate(scores, solo())
