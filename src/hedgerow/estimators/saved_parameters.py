"""An estimator's parameters as JSON, and back."""

from typing import Any

import numpy as np

from hedgerow.estimators.parameters import describe


class Unsaved:
    """Stands for a parameter that was code, which a model file never holds. Fitting again refuses it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name}: not saved with the model>"


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _encode(value.item())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {"pairs": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | set | frozenset | range) or hasattr(value, "__array__"):
        return [_encode(item) for item in value]
    return {"unsaved": value.name if isinstance(value, Unsaved) else getattr(value, "__name__", type(value).__name__)}


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decode(item) for key, item in value["pairs"]} if "pairs" in value else Unsaved(value["unsaved"])
    return [_decode(item) for item in value] if isinstance(value, list) else value


def parameters_to_plain(estimator: Any, known: type) -> dict[str, Any]:
    """Only the parameters of `known`, the class that the file will load as."""
    return {name: _encode(getattr(estimator, name)) for name in describe(known)}


def parameters_from_plain(plain: dict[str, Any]) -> dict[str, Any]:
    return {name: _decode(value) for name, value in plain.items()}
