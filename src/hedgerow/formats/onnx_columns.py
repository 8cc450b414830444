"""A graph's inputs, one for each raw column, and the features that the trees read from them."""

from collections import Counter
from functools import cache

import numpy as np

from hedgerow.formats.onnx_derived import derive
from hedgerow.formats.onnx_graph import ROWS, Graph, Value
from hedgerow.formats.onnx_words import GAP, word_pattern
from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.schema import Column, Schema

MISSING_TEXTS = ("", "<missing>")
NUMBERS = {
    "number": "A number",
    "category": "A category's number",
    "time": "Seconds since 1970-01-01 00:00 on the column's own clock",
    "zoned time": "Seconds since 1970-01-01 00:00 UTC",
    "duration": "Seconds",
}


def input_names(schema: Schema) -> list[str]:
    return [str(name) if schema.named else f"x{index}" for index, name in enumerate(schema.names)]


def _holds_text(column: Column) -> bool:
    return column.kind == "category" and (not column.levels or any(isinstance(each, str) for each in column.levels))


def _missing_texts(column: Column) -> list[str]:
    if texts := [text for text in MISSING_TEXTS if text not in column.codes]:
        return texts
    raise ValueError(
        f"column {column.name!r} has both '' and '<missing>' as levels, which leaves an ONNX graph "
        "no text for a missing value; rename one of them"
    )


def _declare(graph: Graph, name: str, column: Column) -> Value:
    if _holds_text(column):
        return graph.input(name, object, [ROWS], f"Text, or {_missing_texts(column)[0]!r} if missing.")
    return graph.input(name, np.float64, [ROWS], f"{NUMBERS[column.kind]}, or NaN if missing.")


def _encode(raw: Value, column: Column) -> Value:
    if column.kind != "category":
        return raw
    text = _holds_text(column)
    keys = [str(level) if text else float(level) for level in column.levels]
    if alike := [key for key, count in Counter(keys).items() if count > 1]:
        raise ValueError(f"column {column.name!r} has several levels that an ONNX graph would read as {alike[0]!r}")
    places = raw.place_among(np.array(keys or [""], object if text else np.float64))
    return places.then("Less", np.array(len(keys))).where(places.cast(np.float64), np.nan)


def read_features(graph: Graph, model: Model, wanted: Array) -> Value:
    """Declare every input, and give the `wanted` features, whose numbers ascend, as (rows, features)."""
    schema = model.schema
    raw = [_declare(graph, *pair) for pair in zip(input_names(schema), schema.columns, strict=True)]

    @cache
    def padded_text(source: int) -> tuple[Value, Value]:
        """The text between two gaps, and whether it is missing."""
        column, gap = schema.columns[source], np.array(GAP, object)
        if not _holds_text(column):
            raise ValueError(f"an ONNX graph cannot look for words in column {column.name!r}, which holds numbers")
        texts = np.array(_missing_texts(column), object)
        missing = raw[source].place_among(texts).then("Less", np.array(len(texts)))
        return graph.apply("StringConcat", gap, raw[source]).then("StringConcat", gap), missing

    @cache
    def feature(index: int) -> Value:
        if index < len(raw):
            return _encode(raw[index], schema.columns[index])
        source, word = schema.words[index - len(raw)]
        text, missing = padded_text(source)
        return missing.where(np.nan, text.then("RegexFullMatch", pattern=word_pattern(word)).cast(np.float64))

    first = len(raw) + len(schema.words)
    blocks = [feature(index).as_column() for index in wanted[wanted < first].tolist()]
    for derived in model.derived:
        if len(own := wanted[(first <= wanted) & (wanted < first + len(derived.names))]):
            blocks.append(derive(derived, list(map(feature, derived.sources))).then("Gather", own - first, axis=1))
        first += len(derived.names)
    return graph.apply("Concat", *blocks, axis=1)
