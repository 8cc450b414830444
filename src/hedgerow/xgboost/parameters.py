"""XGBoost's parameters: their names, defaults and ranges, and the ones that are refused."""

import difflib
import json
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hedgerow.formats.xgboost_learner import objective_named

Reader = Callable[[Any], Any]


def _number(low: float, high: float = math.inf, *, whole: bool = False, above: bool = False) -> Reader:
    def read(given: Any) -> float:
        value = float(given)
        if not (low <= value <= high and math.isfinite(value)) or (above and value == low) or (whole and value % 1):
            limits = f"{'above' if above else 'from'} {low:g}" + (f" up to {high:g}" if high < math.inf else "")
            raise ValueError(f"it must be a {'whole ' * whole}number {limits}")
        return int(value) if whole else value

    return read


def _only(*choices: Any) -> Reader:
    def read(given: Any) -> Any:
        if str(given) not in map(str, choices):
            raise ValueError(f"hedgerow supports only {' or '.join(map(repr, choices))}")
        return given

    return read


def _flag(given: Any) -> bool:
    return bool(json.loads(str(given).lower()))


def _listed(given: Any) -> Any:
    """XGBoost also takes a list written out as text, with either kind of brackets."""
    if not isinstance(given, str):
        return given
    return json.loads(given.replace("(", "[").replace(",)", "]").replace(")", "]") or "[]")


def _numbers(given: Any) -> tuple[float, ...]:
    return tuple(np.array(_listed(given), np.float64).ravel().tolist())


def _quantiles(given: Any) -> tuple[float, ...]:
    levels = tuple(map(_number(0, 1), _numbers(given)))
    if not levels or list(levels) != sorted(levels):
        raise ValueError("it must be one level, or several in ascending order")
    return levels


def _metrics(given: Any) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(name, str) for name in names):
        raise ValueError("it must hold names; pass a function as custom_metric")
    return names


def _seed(given: Any) -> int:
    if isinstance(given, np.random.RandomState | np.random.Generator):
        return int(given.choice(2**31))
    return int(given) % 2**63


def _device(given: str) -> str:
    if _only("cpu", "cuda", "gpu")(str(given).partition(":")[0]) != "cpu":
        warnings.warn(f"device={given!r}: hedgerow.xgboost trains on the CPU", stacklevel=2)
    return "cpu"


NOT_NEGATIVE, FRACTION, COUNT = _number(0), _number(0, 1, above=True), _number(0, whole=True)
PARAMETERS: dict[str, tuple[Any, Reader]] = {
    "objective": ("reg:squarederror", objective_named),
    "learning_rate": (0.3, NOT_NEGATIVE),
    "max_depth": (6, COUNT),
    "max_leaves": (0, COUNT),
    "grow_policy": ("depthwise", _only("depthwise", "lossguide")),
    "max_bin": (256, _number(2, 65_535, whole=True)),
    "min_child_weight": (1.0, NOT_NEGATIVE),
    "gamma": (0.0, NOT_NEGATIVE),
    "reg_lambda": (1.0, NOT_NEGATIVE),
    "reg_alpha": (0.0, NOT_NEGATIVE),
    "max_delta_step": (0.0, NOT_NEGATIVE),
    "monotone_constraints": (None, _listed),
    "interaction_constraints": (None, _listed),
    "subsample": (1.0, FRACTION),
    "colsample_bytree": (1.0, FRACTION),
    "colsample_bylevel": (1.0, FRACTION),
    "colsample_bynode": (1.0, FRACTION),
    "random_state": (0, _seed),
    "n_jobs": (0, _number(-1024, 1024, whole=True)),
    "base_score": (None, _numbers),
    "scale_pos_weight": (1.0, NOT_NEGATIVE),
    "eval_metric": ((), _metrics),
    "max_cat_to_onehot": (4, _number(1, whole=True)),
    "max_cat_threshold": (None, _number(1, whole=True)),
    "num_class": (0, COUNT),
    "num_target": (None, COUNT),
    "quantile_alpha": (None, _quantiles),
    "huber_slope": (1.0, _number(0, above=True)),
    "tweedie_variance_power": (1.5, _number(1, math.nextafter(2, 1))),
    "ndcg_exp_gain": (True, _flag),
    "disable_default_eval_metric": (False, _flag),
    # These are accepted only with values that ask for what hedgerow does anyway.
    "verbosity": (1, _number(0, 3, whole=True)),
    "validate_parameters": (True, _flag),
    "booster": ("gbtree", _only("gbtree")),
    "tree_method": ("hist", _only("auto", "hist", "approx", "exact")),
    "device": ("cpu", _device),
    "num_parallel_tree": (1, _only(1)),
    "sampling_method": ("uniform", _only("uniform")),
    "multi_strategy": ("one_output_per_tree", _only("one_output_per_tree")),
    "lambdarank_pair_method": ("topk", _only("topk")),
}
ALIASES = {
    "eta": "learning_rate",
    "min_split_loss": "gamma",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "seed": "random_state",
    "nthread": "n_jobs",
}
OBSOLETE = ("silent", "use_label_encoder", "predictor")


def check_name(name: str, also: Any = ()) -> None:
    known = [*PARAMETERS, *ALIASES, *OBSOLETE, *also]
    if name not in known:
        hints = [f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1, 0.8)]
        raise ValueError(f"the parameter {name!r} is unknown or not supported{''.join(hints)}")


def read_parameters(given: Any) -> dict[str, Any]:
    """The given parameters under their main names, checked. A list of pairs may repeat `eval_metric`."""
    found: dict[str, Any] = {}
    spelt: dict[str, str] = {}
    for spelling, value in given.items() if isinstance(given, Mapping) else given or ():
        check_name(spelling)
        if value is None:
            continue
        if spelling in OBSOLETE:
            warnings.warn(f"the parameter {spelling!r} is obsolete and has no effect", stacklevel=3)
            continue
        name = str(ALIASES.get(spelling, spelling))
        try:
            read = PARAMETERS[name][1](value)
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot use {spelling}={value!r}: {error}") from None
        if spelt.setdefault(name, spelling) != spelling and found[name] != read:
            raise ValueError(f"{spelt[name]}={found[name]!r} and {spelling}={value!r} are two values for one parameter")
        found[name] = found.get(name, ()) + read if name == "eval_metric" else read
    return found


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    chosen = {name: default for name, (default, _) in PARAMETERS.items()}
    if given.get("num_class", 0) > 1:
        chosen["objective"] = "multi:softmax"
    if given.get("objective") == "count:poisson":
        chosen["max_delta_step"] = 0.7
    return chosen | given
