"""Gradient boosting for times to an event that some rows have not had yet."""

from typing import Any

import numpy as np

from hedgerow.estimators.base import Training
from hedgerow.estimators.parameters import with_parameters
from hedgerow.estimators.ranking import RawScorer
from hedgerow.estimators.targets import read_numbers
from hedgerow.losses.base import Loss
from hedgerow.losses.survival import Cox, baseline_hazard, concordance
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.weights import read_weights

MOST_TIMES = 2_000  # Steps of the baseline curve that a model keeps.


@with_parameters
class GradientBoostingSurvival(RawScorer):
    """Cox's proportional hazards. `y` has two columns or fields: the time, and 1 for an event or 0 if censored."""

    def _read_target(self, y: Any, argument: str, n_rows: int) -> tuple[Array, None]:
        if fields := getattr(getattr(y, "dtype", None), "names", None):
            y = np.column_stack([y[field] for field in fields])
        target = read_numbers(y, argument, n_rows, several=True)
        flags = [np.isin(column, (0, 1)).all() for column in target]
        if len(target) != 2 or not any(flags):
            raise ValueError(f"{argument} needs two columns: the time, and 1 for an event or 0 for a censored time")
        return target if flags[1] else target[::-1], None

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        return Cox()

    def _complete(self, model: Model, data: Dataset) -> Model:
        times, hazard = baseline_hazard(
            data.target, model.raw(data.table, self._threads, data.offset)[:, 0], data.weight
        )
        kept = np.linspace(0, len(times) - 1, min(len(times), MOST_TIMES)).round().astype(np.intp)
        model.extras.update(event_times=times[kept], cumulative_hazard=hazard[kept])
        return model

    @property
    def event_times_(self) -> Array:
        """The times at which the survival curves step down: those of the events, thinned to at most 2,000."""
        return self._extra("event_times")

    def predict_survival_function(self, X: Any, times: Any = None, *, offset: Any = None) -> Array:
        """(rows, times): the chance of no event up to and including each time; by default at `event_times_`."""
        wanted = self.event_times_ if times is None else read_numbers(np.ravel(times), "times", np.size(times))[0]
        hazard = np.append(0.0, self._extra("cumulative_hazard"))[self.event_times_.searchsorted(wanted, "right")]
        return np.exp(-np.outer(np.exp(self.predict(X, offset=offset)), hazard))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Harrell's concordance index: 0.5 for chance, 1 for a perfect order."""
        risk = self.predict(X, offset=offset)
        return concordance(self._read_target(y, "y", len(risk))[0], risk, read_weights(sample_weight, len(risk)))
