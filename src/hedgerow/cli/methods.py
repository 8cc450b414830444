"""Choose an estimator, and offer its declared parameters as options."""

import ast
import re
from collections.abc import Callable
from typing import Any

import click

import hedgerow
from hedgerow.cli.options import together
from hedgerow.estimators.parameters import describe

METHODS = {"boosting": "GradientBoosting", "adaboost": "AdaBoost", "forest": "RandomForest"}
TASKS = {"regression": "Regressor", "classification": "Classifier"}
# These need Python objects or an earlier model, or have an option of their own.
NOT_OFFERED = {"callback", "warm_start", "categorical_features"}
LOG_LOSSES = ("poisson", "gamma", "tweedie")
WORDS = {"none": None, "true": True, "false": False}


def estimator_class(method: str, task: str) -> Any:
    return getattr(hedgerow, METHODS[method] + TASKS[task])


def _option_name(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _declared() -> dict[str, dict[tuple[str, str], dict[str, Any]]]:
    """For each parameter, its description in each method and task that has it."""
    found: dict[str, dict[tuple[str, str], dict[str, Any]]] = {}
    for method in METHODS:
        for task in TASKS:
            for name, about in describe(estimator_class(method, task)).items():
                if name not in NOT_OFFERED:
                    found.setdefault(name, {})[method, task] = about
    return found


def _help(uses: dict[tuple[str, str], dict[str, Any]]) -> str:
    methods_of: dict[str, dict[str, None]] = {}
    for (method, _), about in uses.items():
        methods_of.setdefault(about["meaning"].replace("`", ""), {})[method] = None
    return " ".join(
        meaning if len(methods) == len(METHODS) else f"[{', '.join(methods)}] {meaning}"
        for meaning, methods in methods_of.items()
    )


def parameter_options(shared_only: bool) -> Callable[[Any], Any]:
    """With `shared_only`, just the parameters that every method has."""
    return together(
        *(
            click.option(_option_name(name), metavar="VALUE", help=_help(uses))
            for name, uses in _declared().items()
            if not shared_only or {method for method, _ in uses} == set(METHODS)
        )
    )


def _value(text: str) -> Any:
    """A number, a word, or a list or dictionary as Python writes it."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return list(value) if isinstance(value, tuple) else value


def with_log_link(method: str, options: dict[str, str | None]) -> dict[str, str | None]:
    """The options for a model whose prediction grows in step with an exposure."""
    loss = options["loss"] or LOG_LOSSES[0]
    if method != "boosting" or loss not in LOG_LOSSES:
        raise ValueError(f"--exposure needs --method boosting and a --loss with a log link: {', '.join(LOG_LOSSES)}")
    return options | {"loss": loss}


def make_estimator(method: str, task: str, options: dict[str, str | None]) -> Any:
    kind = estimator_class(method, task)
    parameters = {name: _value(text) for name, text in options.items() if text is not None}
    if foreign := [name for name in parameters if name not in describe(kind)]:
        raise ValueError(f"{_option_name(foreign[0])} does not apply to {task} with --method {method}")
    estimator = kind(**parameters)
    try:
        estimator._validate_params()
    except ValueError as error:
        raise ValueError(re.sub(r"The '(\w+)' parameter of \w+", lambda m: _option_name(m[1]), str(error))) from None
    return estimator
