"""XGBoost's two encodings of one document: JSON and UBJSON."""

import json
import struct
from typing import Any

import numpy as np
import ubjson

ITEM_MARKS = {"float32": b"d", "int8": b"i", "uint8": b"U", "int16": b"I", "int32": b"l", "int64": b"L"}


def decode(content: bytes) -> Any:
    try:
        return ubjson.loadb(content) if content.startswith(b"{L") else json.loads(content)
    except (ValueError, RecursionError, MemoryError):
        raise ValueError("it is damaged, or not an XGBoost model in JSON or UBJSON") from None


def encode(document: dict[str, Any], encoding: str) -> bytes:
    if encoding not in ("json", "ubj"):
        raise ValueError(f'raw_format must be "json" or "ubj", not {encoding!r}')
    return json.dumps(document, default=np.ndarray.tolist).encode() if encoding == "json" else _to_ubjson(document)


def _long(number: int) -> bytes:
    return struct.pack(">cq", b"L", number)


def _text(text: str) -> bytes:
    return _long(len(text.encode())) + text.encode()


def _to_ubjson(value: Any) -> bytes:
    """XGBoost reads only 8-byte lengths, and the library always writes the shortest."""
    if isinstance(value, dict):
        return b"{" + b"".join(_text(key) + _to_ubjson(item) for key, item in value.items()) + b"}"
    if isinstance(value, list):
        return b"[#" + _long(len(value)) + b"".join(map(_to_ubjson, value))
    if isinstance(value, np.ndarray):
        items = value.astype(value.dtype.newbyteorder(">")).tobytes()
        return b"[$" + ITEM_MARKS[value.dtype.name] + b"#" + _long(len(value)) + items
    return b"S" + _text(value) if isinstance(value, str) else _long(value)
