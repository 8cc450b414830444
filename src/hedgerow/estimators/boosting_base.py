"""What the gradient boosting estimators share: their parameters, and the way from `fit` to the method."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils._param_validation import HasMethods

from hedgerow.estimators.base import Training, TreeEnsemble
from hedgerow.estimators.constraints import interaction_groups, monotone_directions
from hedgerow.estimators.parameters import (
    AUTO,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    PROPER_FRACTION,
    at_least,
    one_of,
    parameter,
    with_parameters,
)
from hedgerow.estimators.progress import progress
from hedgerow.estimators.scoring import make_judge
from hedgerow.estimators.targets import read_groups, read_offset, recode_labels
from hedgerow.losses.base import Loss
from hedgerow.methods.booster import Booster, Member
from hedgerow.methods.boosting import History, Schedule, Watched
from hedgerow.methods.holdout import NOTHING_HELD, held_rows, spread_rows
from hedgerow.methods.intervals import MOST_ROWS, with_intervals
from hedgerow.methods.recipe.recipe import Recipe
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.columns import is_dask
from hedgerow.table.dataset import Dataset
from hedgerow.table.weights import read_weights

CUSTOM_LOSS = HasMethods(["value", "gradient"])
TEXTBOOK: dict[str, Any] = {
    "learning_rate": 0.1,
    "max_depth": 6,
    "min_samples_leaf": 1,
    "l2_regularization": 1.0,
    "max_features": 1.0,
    "max_bins": 255,
    "multi_strategy": "per_output",
    "n_iter_no_change": 30,
}
VALIDATION_FRACTION = 0.2
STRATIFIED = ("logit", "softmax")


def _or_auto(name: str, valid: list[Any], meaning: str) -> Any:
    return parameter("auto", [*valid, AUTO], f'{meaning} With a number of rounds, "auto" is {TEXTBOOK[name]!r}.')


@with_parameters
class GradientBoosting(TreeEnsemble):
    n_estimators: int | str = parameter(
        "auto",
        [at_least(1), AUTO],
        'The rounds of the textbook model. With "auto" the library chooses them, and every other "auto" setting.',
    )
    learning_rate: float | str = _or_auto("learning_rate", [POSITIVE], "The factor on each tree.")
    max_depth: int | str | None = _or_auto(
        "max_depth",
        [at_least(1), None],
        'The most splits on a path. None is no limit, as is "auto" with `max_leaf_nodes`.',
    )
    min_samples_leaf: int | str = _or_auto("min_samples_leaf", [at_least(1)], "The fewest rows in a leaf.")
    min_child_weight: float = 1e-3
    max_features: float | str | None = _or_auto(
        "max_features",
        [at_least(1), FRACTION, one_of("sqrt", "log2"), None],
        'The columns drawn for each split: a count, a fraction, "sqrt" or "log2".',
    )
    max_bins: int | str = _or_auto("max_bins", [at_least(2, 65_535)], "The most bins for a numeric column's values.")
    l1_regularization: float = parameter(0.0, [NOT_NEGATIVE], "Subtracted from the size of a leaf's sum of gradients.")
    l2_regularization: float | str = _or_auto("l2_regularization", [NOT_NEGATIVE], "Added to a leaf's hessian.")
    subsample: float = parameter(1.0, [FRACTION], "The chance of each row to take part in a round.")
    multi_strategy: str = _or_auto(
        "multi_strategy",
        [one_of("per_output", "vector")],
        'With several outputs, each round grows a tree "per_output", or one tree with a "vector" in each leaf.',
    )
    monotonic_cst: Any = parameter(
        None, [dict, "array-like", None], "1 or -1 by column: the prediction may only rise, or only fall, with it."
    )
    interaction_cst: Any = parameter(
        None, [list, tuple, None], "Groups of columns; a path stays within one. Unnamed columns form one more group."
    )
    early_stopping: Any = parameter(
        "auto",
        [one_of("auto", "validation", "oob"), "boolean"],
        'Stop on "validation" rows (`X_val`, or else an internal split), on out-of-bag rows ("oob"), or not (False). '
        '"auto" validates if `n_estimators` is "auto", or `X_val` or `n_iter_no_change` is given.',
    )
    n_iter_no_change: int | None = parameter(
        None, [at_least(1), None], "Stop after this many rounds without a better result; 30 with a number of rounds."
    )
    validation_fraction: float | None = parameter(
        None, [PROPER_FRACTION, None], "Validate on one internal split of this share of the rows; 0.2 by default."
    )
    scoring: Any = parameter(
        None,
        [str, callable, None],
        "Stop on this instead of the loss: a scikit-learn scorer or its name, or a function `(y, predicted)`.",
    )
    callback: Any = parameter(
        None, [callable, None], "Called after each round with the history so far; a true result ends the fit."
    )
    warm_start: bool = parameter(False, ["boolean"], "Keep the fitted rounds, and add more up to `n_estimators`.")

    _takes_offset = True
    _fits_on_cluster = False

    def _loss(self, training: Training, chosen: dict[str, Any]) -> Loss:
        raise NotImplementedError

    def _complete(self, model: Model, data: Dataset) -> Model:
        """Add whatever else the estimator learns from its training rows."""
        return model

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        offset: Any = None,
        sample_weight_val: Any = None,
        groups_val: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Rows that share an id in `groups` stay on one side of a split. `offset` is added to the raw score.

        A Dask data frame or array stays on its cluster: see docs/scale.md.
        """
        if is_dask(X) and self._fits_on_cluster:
            from hedgerow.estimators.cluster.fit import fit_on_cluster

            others = {"groups": groups, "offset": offset, "groups_val": groups_val, "offset_val": offset_val}
            self.model_: Model = fit_on_cluster(self, (X, y, sample_weight), (X_val, y_val, sample_weight_val), others)
            return self
        earlier = self.model_ if self.warm_start and "model_" in vars(self) else None
        training = self._read_training(X, y, sample_weight, earlier.schema if earlier else None)
        make_booster = partial(self._booster, training, self._watched(X_val is not None), self._seed())
        booster = make_booster({})
        data = self._with_extras(training.data, groups, offset, booster.loss, "", (training.n_given, training.kept))
        validation = self._read_validation(
            training, X_val, y_val, sample_weight_val, groups_val, offset_val, booster.loss
        )
        if validation is not None and (offset is None) != (offset_val is None):
            raise ValueError("offset and offset_val must be given together, or the two losses cannot be compared")
        first = self._check_warm_start(earlier, booster, data) if earlier else 0
        with progress(self.verbose, None if booster.schedule.stop_on else booster.schedule.rounds - first) as tick:
            if self.n_estimators == "auto":
                free = {name for name in (*TEXTBOOK, "loss") if getattr(self, name, 0) in self._unset(name)}
                recipe = Recipe(make_booster, free, self.validation_fraction, tick, self._after_round(tick))
                model = recipe.fit(data, validation)
            else:
                member = self._member(data, validation, booster)
                model = replace(booster, after_round=self._after_round(tick)).fit([member], earlier)
                if (held := member.validation) is not None and training.classes is None:
                    held = held.take(spread_rows(held.table.n_rows, MOST_ROWS))
                    raw = model.raw(held.table, self._threads, held.offset)
                    model = with_intervals(model, booster, held, raw, data, adaptive=False)
        self.model_ = self._complete(model, data)
        return self

    def _unset(self, name: str) -> tuple[Any, ...]:
        return (
            (None,)
            if name in ("n_iter_no_change", "max_leaf_nodes")
            else ()
            if name == "max_depth" and self.max_leaf_nodes
            else ("auto",)
        )

    def _booster(self, training: Training, watched: Watched | None, seed: int, choices: dict[str, Any]) -> Booster:
        """What the user set wins over `choices`, and those win over the textbook."""
        defaults: dict[str, Any] = TEXTBOOK | choices | ({"max_depth": None} if self.max_leaf_nodes else {})
        unset = [name for name in defaults if getattr(self, name, "auto") in ("auto", *self._unset(name))]
        chosen, schema = vars(self) | {name: defaults[name] for name in unset}, training.data.schema
        loss, monotone = self._loss(training, chosen), monotone_directions(self.monotonic_cst, schema)
        vector_leaves = chosen["multi_strategy"] == "vector" and loss.outputs(training.data.target) > 1
        if monotone is not None and (loss.link == "softmax" or vector_leaves):
            raise ValueError("monotonic_cst cannot hold for a multiclass model, nor with vector leaves")
        return Booster(
            loss=loss,
            settings=self._tree_settings(
                len(schema.columns),
                chosen,
                l1=self.l1_regularization,
                l2=chosen["l2_regularization"],
                monotone=monotone,
                interactions=interaction_groups(self.interaction_cst, schema),
            ),
            schedule=Schedule(
                rounds=0 if chosen["n_estimators"] == "auto" else int(chosen["n_estimators"]),
                rate=chosen["learning_rate"],
                subsample=self.subsample,
                seed=seed,
                stop_on=watched,
                patience=chosen["n_iter_no_change"],
            ),
            max_bins=chosen["max_bins"],
            vector_leaves=vector_leaves,
            classes=training.classes,
            make_judge=self.scoring and partial(make_judge, self.scoring, loss.link, training.classes),
            threads=self._threads,
        )

    def _after_round(self, tick: Callable[[], Any]) -> Callable[[History], bool]:
        def after_round(history: History) -> bool:
            tick()
            return bool(self.callback and self.callback(history))

        return after_round

    def _member(self, data: Dataset, validation: Dataset | None, booster: Booster) -> Member:
        if validation is not None or booster.schedule.stop_on in (None, "oob_loss"):
            return Member(data, validation)
        stratify, fraction = booster.loss.link in STRATIFIED, self.validation_fraction or VALIDATION_FRACTION
        if not (held := held_rows(data, stratify, fraction, booster.schedule.seed)).any() or held.all():
            raise ValueError(NOTHING_HELD)
        return Member(data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held)))

    def _watched(self, has_validation: bool) -> Watched | None:
        """What early stopping watches. Settings that could have no effect are refused here."""
        automatic, wanted = self.n_estimators == "auto", self.early_stopping
        if automatic and (not wanted or self.warm_start):
            setting = "warm_start" if self.warm_start else "early_stopping=False"
            raise ValueError(f'n_estimators="auto" cannot be used with {setting}; give a number of rounds')
        if wanted == "auto":
            wanted = automatic or has_validation or self.n_iter_no_change is not None
        if wanted == "oob" and self.subsample == 1:
            raise ValueError('early_stopping="oob" needs subsample below 1, so that each round leaves some rows out')
        if not wanted and self.n_iter_no_change is not None:
            raise ValueError("n_iter_no_change has no effect with early_stopping=False")
        validates = wanted and wanted != "oob"
        if self.validation_fraction is not None and (not validates or has_validation):
            raise ValueError('validation_fraction has no effect unless early_stopping="validation" splits X itself')
        if self.scoring is not None and not (validates or has_validation):
            raise ValueError('scoring has no effect without X_val or early_stopping="validation"')
        return (
            ("validation_score" if self.scoring else "validation_loss") if validates else "oob_loss" if wanted else None
        )

    def _with_extras(
        self, data: Dataset, groups: Any, offset: Any, loss: Loss, suffix: str, rows: tuple[int, Any]
    ) -> Dataset:
        """`rows` is the number that were given, and which of them `data` kept."""
        loss.check(data.target, f"y{suffix}")
        if groups is None and loss.needs_groups:
            raise ValueError(f"ranking needs groups{suffix}: the query id of each row")
        if offset is not None:
            offset = read_offset(offset, f"offset{suffix}", rows[0], loss.outputs(data.target))[rows[1]]
        groups = None if groups is None else read_groups(groups, f"groups{suffix}", rows[0])[rows[1]]
        return replace(data, groups=groups, offset=offset)

    def _read_validation(
        self, training: Training, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any, loss: Loss
    ) -> Dataset | None:
        if X is None:
            if any(given is not None for given in (y, sample_weight, groups, offset)):
                raise ValueError("y_val and the other validation arguments need X_val")
            return None
        try:
            table = training.data.schema.read(X, type(self).__name__)
        except ValueError as error:
            raise ValueError(f"X_val: {error}") from None
        target, labels = self._read_target(y, "y_val", table.n_rows)
        if not table.n_rows or len(target) != len(training.data.target):
            raise ValueError(f"y_val has the shape {target.T.shape}, but needs rows, and as many targets as y")
        target = np.ascontiguousarray(recode_labels(target, labels, training.classes, "y_val"))
        weight = self._weigh_classes(
            target, training.classes, read_weights(sample_weight, table.n_rows, "sample_weight_val")
        )
        data = Dataset(training.data.schema, table, target, weight)
        data = self._with_extras(data, groups, offset, loss, "_val", (table.n_rows, slice(None)))
        return data if weight is None else data.take(np.flatnonzero(weight))

    def _check_warm_start(self, earlier: Model, booster: Booster, data: Dataset) -> int:
        if booster.schedule.rounds < earlier.trees.n_rounds:
            raise ValueError(f"with warm_start, n_estimators cannot fall below the {earlier.trees.n_rounds} fitted")
        outputs = booster.loss.outputs(data.target)
        now = (booster.loss.link, outputs, outputs if booster.vector_leaves else 1, data.offset is not None)
        before = (earlier.link, len(earlier.base), earlier.trees.values.shape[1], earlier.notes["offset"])
        if (
            "recipe" in earlier.notes
            or now != before
            or np.asarray(earlier.classes).tolist() != np.asarray(booster.classes).tolist()
        ):
            raise ValueError(
                "warm_start continues only a fit with a number of rounds, and with the same classes or targets, "
                "link, multi_strategy and use of offset"
            )
        return earlier.trees.n_rounds

    @property
    def recipe_(self) -> str:
        """What the fit chose, in plain words."""
        return str(self._model.notes.get("recipe", f"The textbook model, with {self.n_estimators_} rounds."))

    @property
    def train_loss_(self) -> Array:
        """The mean loss on the training rows after each round, including the rounds that early stopping dropped."""
        return self._extra("train_loss")

    @property
    def validation_loss_(self) -> Array:
        """The same on the validation rows; empty if there were none."""
        return self._extra("validation_loss")

    @property
    def validation_score_(self) -> Array:
        """The result of `scoring` after each round, negated if lower is better; empty without it."""
        return self._extra("validation_score")

    @property
    def oob_loss_(self) -> Array:
        """The starting loss plus each round's change on the rows that it left out; empty if `subsample` is 1."""
        return self._extra("oob_loss")
