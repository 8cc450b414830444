"""`Booster`: a model with its parameters and attributes."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hedgerow.explain.shap import contributions
from hedgerow.formats.xgboost_estimator import estimator_from
from hedgerow.formats.xgboost_file import as_text, describe, read_learner, write_learner
from hedgerow.formats.xgboost_learner import Learner
from hedgerow.formats.xgboost_trees import node_ids
from hedgerow.model.model import Model
from hedgerow.model.trees import GAIN, HESSIAN
from hedgerow.runtime.atomic_file import replacing
from hedgerow.runtime.views import Array
from hedgerow.xgboost import dumps
from hedgerow.xgboost.engine import Fit, margin_offset, table_for, threads_of
from hedgerow.xgboost.evaluation import Judge, for_user, predictions
from hedgerow.xgboost.matrix import BorrowedMatrix, DMatrix, checked_names
from hedgerow.xgboost.parameters import read_parameters, with_defaults

IMPORTANCES = {"weight": GAIN, "gain": GAIN, "cover": HESSIAN, "total_gain": GAIN, "total_cover": HESSIAN}
BEST = ("best_iteration", "best_score")


class Booster:
    """A trained model. `cache` is harmless: a matrix is given its bins when it is trained on."""

    def __init__(self, params: Any = None, cache: Any = None, model_file: Any = None) -> None:
        self.given: dict[str, Any] = {}
        self.learner: Learner | None = None
        self._attributes: dict[str, str] = {}
        self._latest: tuple[Any, Model] | None = None
        if isinstance(model_file, Booster):
            self.__dict__.update(vars(model_file.copy()))
        elif model_file is not None:
            self.load_model(model_file)
        self.set_param(params)

    def set_param(self, params: Any, value: Any = None) -> None:
        self.given = self.given | read_parameters({params: value} if isinstance(params, str) else params)

    @property
    def chosen(self) -> dict[str, Any]:
        """Every parameter's value."""
        return with_defaults(self.given)

    @property
    def fitted(self) -> Learner:
        if self.learner is None:
            raise ValueError("this Booster holds no model yet; train it or call load_model")
        return self.learner

    def _model(self, iteration_range: Any) -> Model:
        """The latest is kept, because a model lays out its trees for prediction on first use."""
        learner, (first, last) = self.fitted, iteration_range or (0, 0)
        last = last or len(learner.rounds)
        if not 0 <= first <= last <= len(learner.rounds):
            raise ValueError(f"iteration_range {tuple(iteration_range)} is outside the {len(learner.rounds)} rounds")
        latest = self._latest
        if latest is None or latest[0] != (learner, first, last):
            latest = self._latest = (learner, first, last), learner.model(first, last)
        return latest[1]

    def _margins(self, data: DMatrix, iteration_range: Any = None, validate_features: bool = True) -> Array:
        model, table = self._model(iteration_range), table_for(data, self.fitted.features, validate_features)
        return model.raw(table, threads_of(self.chosen), margin_offset(data, model.base))

    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: Any = (0, 0),
        strict_shape: bool = False,
    ) -> Array:
        """From all rounds unless `iteration_range` says otherwise. `training` matters only to dropout."""
        if approx_contribs or pred_interactions:
            raise ValueError(f"{'approx_contribs' if approx_contribs else 'pred_interactions'} is not supported")
        if pred_leaf and pred_contribs:
            raise ValueError("choose one of pred_leaf and pred_contribs")
        if not pred_leaf and not pred_contribs:
            margins = self._margins(data, iteration_range, validate_features)
            found = margins if output_margin else predictions(margins, self.fitted.objective)
            return found.astype(np.float32) if strict_shape else for_user(found)
        model, table = self._model(iteration_range), table_for(data, self.fitted.features, validate_features)
        threads, outputs = threads_of(self.chosen), len(model.base)
        if pred_leaf:
            ends = model.leaves(table, range(len(model.trees)), threads)
            ids = np.array([node_ids(tree)[end] for tree, end in zip(model.trees, ends, strict=True)], np.float32).T
            return ids.reshape(len(ids), model.trees.n_rounds, outputs, -1) if strict_shape else for_user(ids)
        values, bias = contributions(model, table, threads, HESSIAN)
        found = np.empty((table.n_rows, outputs, table.n_columns + 1), np.float32)
        offset = margin_offset(data, model.base)
        found[:, :, :-1], found[:, :, -1] = values.transpose(0, 2, 1), bias if offset is None else bias + offset
        return found if strict_shape or outputs > 1 else found[:, 0]

    def inplace_predict(
        self,
        data: Any,
        iteration_range: Any = (0, 0),
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> Array:
        """Like `predict`, for an array or a frame."""
        if predict_type not in ("value", "margin"):
            raise ValueError(f'predict_type must be "value" or "margin", not {predict_type!r}')
        matrix = BorrowedMatrix(data, base_margin=base_margin, missing=missing)
        return self.predict(
            matrix,
            output_margin=predict_type == "margin",
            validate_features=validate_features and matrix.feature_names is not None,
            iteration_range=iteration_range,
            strict_shape=strict_shape,
        )

    def update(self, dtrain: DMatrix, iteration: int, fobj: Any = None) -> None:
        """Add one round. Each call bins the rows again, so `train` is much faster for many."""
        with Fit(self.chosen, dtrain, self.learner, fobj is not None).opened(()) as fit:
            if fobj is not None:
                fit.supply(*fobj(for_user(fit.margins(dtrain)), dtrain))
            fit.rows.rate = fit.chosen["learning_rate"]
            fit.run(1, lambda: True)
        self.learner = fit.learner

    def boost(self, dtrain: DMatrix, iteration: int, grad: Any, hess: Any) -> None:
        self.update(dtrain, iteration, lambda *_: (grad, hess))

    def eval_set(self, evals: Any, iteration: int = 0, feval: Any = None, output_margin: bool = True) -> str:
        judge = Judge(self.chosen, feval, output_margin)
        found = [(name, *result) for data, name in evals for result in judge(self._margins(data), data).items()]
        return f"[{iteration}]" + "".join(f"\t{name}-{metric}:{value}" for name, metric, value in found)

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    def _names(self, fmap: Any) -> list[str]:
        """Each line of a feature map holds a number, a name and a type."""
        if not fmap:
            return self.fitted.features.shown_names
        lines = [line.split() for line in Path(fmap).read_text("utf-8").strip().splitlines()]
        if {len(line) for line in lines} != {3} or len(lines) < self.num_features():
            raise ValueError(f"{fmap} needs a line 'number name type' for each of {self.num_features()} features")
        return [name for _, name, _ in lines]

    def get_score(self, fmap: Any = "", importance_type: str = "weight") -> dict[str, float]:
        """The importance of each feature that some split uses."""
        if importance_type not in IMPORTANCES:
            raise ValueError(f"importance_type must be one of {', '.join(IMPORTANCES)}, not {importance_type!r}")
        trees, names = self._model(None).trees, self._names(fmap)
        inner = trees.nodes["column"] >= 0
        columns = trees.nodes["column"][inner]
        counts, totals = np.bincount(columns), np.bincount(columns, trees.stats[inner, IMPORTANCES[importance_type]])
        if importance_type in ("gain", "cover"):
            totals = totals / counts.clip(1)
        scores = counts if importance_type == "weight" else totals
        return {names[index]: float(scores[index]) for index in np.flatnonzero(counts)}

    def get_fscore(self, fmap: Any = "") -> dict[str, float]:
        return self.get_score(fmap)

    def get_dump(self, fmap: Any = "", with_stats: bool = False, dump_format: str = "text") -> list[str]:
        if dump_format not in ("text", "json"):
            raise ValueError(f'dump_format must be "text" or "json", not {dump_format!r}')
        show, names = dumps.as_text if dump_format == "text" else dumps.as_json, self._names(fmap)
        return [show(dumps.list_nodes(tree, names), with_stats) for tree in self.fitted.trees]

    def dump_model(self, fout: Any, fmap: Any = "", with_stats: bool = False, dump_format: str = "text") -> None:
        trees = self.get_dump(fmap, with_stats, dump_format)
        numbered = (f"booster[{number}]:\n{tree}" for number, tree in enumerate(trees))
        text = "".join(numbered) if dump_format == "text" else f"[{','.join(trees)}]"
        if hasattr(fout, "write"):
            fout.write(text)
        else:
            Path(fout).write_text(text, "utf-8")

    def trees_to_dataframe(self, fmap: Any = "") -> Any:
        names, placed = self._names(fmap), (each for trees in self.fitted.rounds for each in trees)
        return dumps.as_frame([(output, dumps.list_nodes(tree, names)) for output, tree in placed])

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        return bytearray(write_learner(self.fitted, self._attributes, raw_format))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """JSON if the name ends in .json, and otherwise UBJSON. XGBoost reads both."""
        suffix = Path(fname).suffix.lower()
        if suffix not in (".json", ".ubj"):
            warnings.warn(f"saving {os.fspath(fname)} as UBJSON, as it ends in neither .json nor .ubj", stacklevel=2)
        with replacing(fname) as file:
            file.write(self.save_raw("json" if suffix == ".json" else "ubj"))

    def load_model(self, fname: Any) -> None:
        in_memory = isinstance(fname, bytes | bytearray)
        try:
            learner, attributes = read_learner(bytes(fname) if in_memory else Path(fname).read_bytes())
            self.set_param({"objective": learner.objective} | learner.parameters)
        except ValueError as error:
            raise ValueError(f"cannot load {'the model' if in_memory else os.fspath(fname)}: {error}") from None
        self.learner, self._attributes = learner, attributes

    def save_config(self) -> str:
        given = json.loads(json.dumps(self.given, default=lambda values: np.asarray(values).tolist()))
        trees = {name: as_text(value) for name, value in self.chosen.items() if isinstance(value, int | float)}
        learner = describe(self.fitted) | {"gradient_booster": {"name": "gbtree", "tree_train_param": trees}}
        return json.dumps({"learner": learner, "hedgerow": given})

    def load_config(self, config: str) -> None:
        if not isinstance(given := json.loads(config).get("hedgerow"), Mapping):
            raise ValueError("load_config reads only what hedgerow's save_config wrote; use set_param")
        self.set_param(given)

    def to_hedgerow(self) -> Any:
        """The same model as one of hedgerow's own estimators."""
        return estimator_from(bytes(self.save_raw())).set_params(n_jobs=self.chosen["n_jobs"] or None)

    def attr(self, key: str) -> str | None:
        return self._attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(self._attributes)

    def set_attr(self, **attributes: Any) -> None:
        merged = self._attributes | attributes
        self._attributes = {key: str(value) for key, value in merged.items() if value is not None}

    def _best(self, name: str) -> str:
        if name not in self._attributes:
            raise AttributeError(f"{name} is only defined when early stopping is used")
        return self._attributes[name]

    @property
    def best_iteration(self) -> int:
        return int(self._best("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._best("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    @property
    def feature_names(self) -> list[str] | None:
        return self.fitted.features.names

    @feature_names.setter
    def feature_names(self, names: Any) -> None:
        self.fitted.features = replace(self.fitted.features, names=checked_names(names, self.num_features()))

    @property
    def feature_types(self) -> list[str] | None:
        return self.fitted.features.types

    def num_features(self) -> int:
        return len(self.fitted.features.level_counts)

    def num_boosted_rounds(self) -> int:
        return 0 if self.learner is None else len(self.learner.rounds)

    def __getitem__(self, rounds: int | slice) -> Self:
        part, every = self.copy(), self.fitted.rounds
        part.fitted.rounds = every[rounds] if isinstance(rounds, slice) else [every[rounds]]
        if not part.fitted.rounds:
            raise IndexError(f"{rounds} holds none of the {len(every)} rounds")
        part.set_attr(**dict.fromkeys(BEST))
        return part

    def __iter__(self) -> Iterator[Self]:
        return (self[number] for number in range(self.num_boosted_rounds()))

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), _latest=None)
        twin.learner = self.learner and replace(self.learner, rounds=list(self.learner.rounds))
        return twin

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"learner": self.learner and bytes(self.save_raw()), "_latest": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, learner=state["learner"] and read_learner(state["learner"])[0])
