"""Hand XGBoost's parameters and matrices to the engine's boosting loop."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.formats.xgboost_learner import OBJECTIVES, Features, Learner
from hedgerow.grow.backend import LocalBackend
from hedgerow.grow.grower import team_size
from hedgerow.losses.base import Loss
from hedgerow.methods.boosting import History, Schedule, boost
from hedgerow.model.model import INVERSE_LINKS, Model
from hedgerow.model.trees import Tree
from hedgerow.runtime.team import team_of
from hedgerow.runtime.threads import thread_count
from hedgerow.runtime.views import Array
from hedgerow.table.dataset import Dataset
from hedgerow.table.table import Table
from hedgerow.xgboost.categories import Regrouping
from hedgerow.xgboost.columns import describe_features, encode
from hedgerow.xgboost.losses import Supplied, newton_start
from hedgerow.xgboost.matrix import DMatrix
from hedgerow.xgboost.objectives import TASKS, Chosen, count_outputs, engine_target
from hedgerow.xgboost.parameters import PARAMETERS
from hedgerow.xgboost.tree_settings import tree_settings

UNESTIMATED_BASE = 0.5
METRIC_READERS = {"huber_slope": "mphe", "quantile_alpha": "quantile"}


def threads_of(chosen: Chosen) -> int:
    return thread_count(chosen["n_jobs"] or None)


def table_for(data: DMatrix, features: Features, validate_features: bool = True) -> Table:
    if not isinstance(data, DMatrix):
        raise TypeError(f"a DMatrix is needed, not {type(data).__name__}; wrap the data in DMatrix(...)")
    if validate_features and features.names and data.feature_names != features.names:
        raise ValueError(f"feature_names mismatch: the model has {features.names}, and the data {data.feature_names}")
    return encode(data.raw, features)


def margin_offset(data: DMatrix, base: Array) -> Array | None:
    """What to add to the base, since `base_margin` replaces it."""
    if data.base_margin is not None and data.base_margin.shape[1] != len(base):
        raise ValueError(f"base_margin has {data.base_margin.shape[1]} columns, but the model {len(base)} outputs")
    return None if data.base_margin is None else data.base_margin - base


def _weights(data: DMatrix, chosen: Chosen) -> Array | None:
    weight, scale = data.row_weights, chosen["scale_pos_weight"]
    if scale == 1 or "scale_pos_weight" not in OBJECTIVES[chosen["objective"]].parameters:
        return weight
    if len(data.targets) > 1:
        raise ValueError("scale_pos_weight is not supported with several labels for each row")
    return np.where(data.targets[0] == 1, scale, 1.0) * (1.0 if weight is None else weight)


def _warn_of_unused(chosen: Chosen, custom: bool) -> None:
    used = () if custom else OBJECTIVES[chosen["objective"]].parameters
    for name in ("scale_pos_weight", "tweedie_variance_power", *METRIC_READERS):
        measured = METRIC_READERS.get(name) in chosen["eval_metric"]
        if chosen[name] != PARAMETERS[name][0] and name not in used and not measured:
            objective = "a custom objective" if custom else chosen["objective"]
            warnings.warn(f"{name} has no effect with {objective}", stacklevel=2)


class _Rows(LocalBackend):
    """Skips the losses that XGBoost does not report, and lets the rate change between rounds."""

    rate: float

    def validate(self) -> dict[str, float]:
        return {}

    def keep_row_losses(self) -> None:
        pass

    def left_out_loss(self) -> float:
        return 0.0

    def add_tree(self, key: int, rate: float, output: int) -> Tree:
        return super().add_tree(key, self.rate, output)

    def _refit_leaves(self, tree: Tree, rate: float, first_output: int) -> None:
        """A file holds float32 leaves. Rounding them now makes a saved or resumed model equal the live one."""
        tree.values[:] = self.grower.leaves.values[: len(tree.values)] = tree.values.astype(np.float32)


class Fit:
    """One fit in progress. `learner` gains its rounds, and the margins of the given matrices stay current."""

    def __init__(self, chosen: Chosen, train: DMatrix, earlier: Learner | None, custom: bool) -> None:
        if not isinstance(train, DMatrix) or not train.num_row() or not train.num_col():
            raise ValueError("training needs a DMatrix with at least one row and one column")
        if train.max_bin not in (None, chosen["max_bin"]):
            raise ValueError(f"max_bin is {chosen['max_bin']}, but the QuantileDMatrix has {train.max_bin}")
        _warn_of_unused(chosen, custom)
        self.chosen, self.train, self.earlier, self.custom = chosen, train, earlier, custom
        self.outputs = count_outputs(chosen, len(train.targets), custom)
        self.features = describe_features(train.raw, train.feature_names, train.feature_types)
        if earlier is not None:
            table_for(train, earlier.features)
            if len(earlier.base_score) != self.outputs:
                raise ValueError(f"xgb_model has {len(earlier.base_score)} outputs, but this fit {self.outputs}")
            counts = earlier.features.level_counts
            wider = np.where(counts < 0, counts, np.maximum(counts, self.features.level_counts))
            self.features = replace(earlier.features, level_counts=wider)
        self.table = table_for(train, self.features)
        self.regrouping = Regrouping(self.features, self.table, chosen)

    def _dataset(self, loss: Loss) -> tuple[Dataset, Array | None]:
        """The rows that the grower gets, and which they are if not all in their order."""
        train, table = self.train, self.regrouping.table(self.table)
        if self.custom:
            return Dataset(self.regrouping.schema, table, train.targets), None
        target, weight = engine_target(train.targets, self.chosen), _weights(train, self.chosen)
        queries = train.queries if loss.needs_groups else None
        data = Dataset(self.regrouping.schema, table, target, weight, groups=queries)
        rows = loss.row_order(target, data.groups)
        if weight is not None and not weight.all():
            rows = np.flatnonzero(weight) if rows is None else rows[weight[rows] > 0]
        return (data, None) if rows is None else (data.take(rows), rows)

    def _learner(self, rows: _Rows) -> Learner:
        chosen, about = self.chosen, OBJECTIVES[self.chosen["objective"]]
        start = rows.start()
        if chosen["scale_pos_weight"] != 1 and "scale_pos_weight" in about.parameters and not self.custom:
            start = newton_start(rows.loss, rows.scores, rows.team)
        score = INVERSE_LINKS[about.link](start) if about.link in ("logit", "log") else start
        if self.earlier is not None:
            score = self.earlier.base_score
        elif chosen["base_score"] is not None or self.custom:
            score = np.array(chosen["base_score"] or [UNESTIMATED_BASE])
            if len(score) not in (1, self.outputs):
                raise ValueError(f"base_score has {len(score)} values, but the model {self.outputs} outputs")
        parameters = {name: chosen[name] for name in about.parameters}
        base_score, rounds = np.resize(score, self.outputs).astype(np.float32), self.earlier and self.earlier.rounds
        return Learner(self.features, chosen["objective"], parameters, base_score, list(rounds or ()))

    @contextmanager
    def opened(self, watched: Sequence[DMatrix]) -> Iterator["Fit"]:
        chosen, threads = self.chosen, threads_of(self.chosen)
        loss = Supplied(self.outputs) if self.custom else TASKS[chosen["objective"]].loss(chosen)
        loss.newton_leaves = False  # Sends each tree through `_refit_leaves`.
        data, kept = self._dataset(loss)
        settings = tree_settings(chosen, self.features, self.regrouping.sources)
        bins = data.binned(chosen["max_bin"], threads)
        with team_of(team_size(bins, threads)) as team:
            self.rows = rows = _Rows(bins, data, loss, settings, team)
            self.learner = self._learner(rows)
            self._start_scores(data, kept, watched)
            yield self

    def _start_scores(self, data: Dataset, kept: Array | None, watched: Sequence[DMatrix]) -> None:
        """Give the training rows and each watched matrix their margins so far, and note where each is kept."""
        rows, model = self.rows, self.learner.model()
        margins = self._first_margins(model, self.train, self.table)
        raws = [margins if kept is None else margins[kept]]
        self.places = {id(self.train): 0} if kept is None else {}
        for each in watched:
            if id(each) in self.places:
                continue
            table, self.places[id(each)] = table_for(each, self.features), len(raws)
            if not table.n_rows or len(each.targets) != len(data.target):
                raise ValueError("each evaluation set needs rows, and as many labels a row as the training set")
            unread, queries = np.ones_like(each.targets), each.queries if rows.loss.needs_groups else None
            seen_by_grower = Dataset(data.schema, self.regrouping.table(table), unread, groups=queries)
            rows.watch(seen_by_grower, None, threads_of(self.chosen))
            raws.append(self._first_margins(model, each, table))
        rows.resume(raws)

    def _first_margins(self, model: Model, data: DMatrix, table: Table) -> Array:
        offset = margin_offset(data, model.base)
        if self.learner.rounds:
            return model.raw(table, threads_of(self.chosen), offset)
        return np.broadcast_to(model.base if offset is None else model.base + offset, (table.n_rows, self.outputs))

    def margins(self, data: DMatrix) -> Array:
        return self.rows.updates[self.places[id(data)]].scores.raw.T

    def supply(self, gradient: Any, hessian: Any) -> None:
        """Take the derivatives that a custom objective returned."""
        scores = self.rows.scores
        for name, given, room in (("gradient", gradient, scores.gradient), ("hessian", hessian, scores.hessian)):
            values = np.asarray(given, np.float64)
            if values.size != room.size or len(values) not in (room.size, room.shape[1]):
                raise ValueError(f"the objective returned a {name} of shape {values.shape}, not {room.T.shape}")
            if not np.isfinite(values).all():
                raise ValueError(f"the objective returned a {name} that is not finite")
            room[:] = values.reshape(room.T.shape).T
        np.maximum(scores.hessian, 0.0, out=scores.hessian)

    def run(self, rounds: int, after_round: Callable[[], bool]) -> None:
        """Add up to `rounds` rounds."""

        def keep(history: History) -> bool:
            self.learner.rounds.append([(k, self.regrouping.restore(tree)) for _, k, tree in history.trees[-1]])
            return after_round()

        first, chosen = len(self.learner.rounds), self.chosen
        schedule = Schedule(
            rounds=first + rounds, rate=self.rows.rate, subsample=chosen["subsample"], seed=chosen["random_state"]
        )
        boost([self.rows], schedule, keep, first)
