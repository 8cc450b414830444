"""A disk cache for compiled kernels.

Numba's own misses an edit to a callee in another file, fails at import where no folder is writable,
and trusts a damaged file. With this one, the worst outcome is compiling again.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from hedgerow.runtime.atomic_file import replacing

PACKAGE = Path(__file__).parents[1]
STAMP_BYTES = hashlib.sha256().digest_size


@functools.cache
def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "hedgerow"]
    return [PACKAGE / "__pycache__" / "kernels", platformdirs.user_cache_path("hedgerow")]


@functools.cache
def _source_digest(path: Path) -> bytes:
    """A hash of a source file and of all in the package that it imports, directly or not."""
    source = path.read_bytes()
    modules = re.findall(r"^from hedgerow\.([\w.]+) import", source.decode(), re.MULTILINE)
    imported = [PACKAGE / f"{module.replace('.', '/')}.py" for module in modules]
    return hashlib.sha256(source + b"".join(_source_digest(file) for file in imported if file.exists())).digest()


class KernelCache(caching.NullCache):
    """One file for each signature and processor, stamped with a hash of its sources and its contents."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _file_name(self, signature: Any, context: Any) -> str:
        setting = (signature, context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, sys.version_info[:2])
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        return f"{name}.{hashlib.sha256(repr(setting).encode()).hexdigest()[:16]}"

    def _stamp(self, payload: bytes) -> bytes:
        sources = _source_digest(Path(sys.modules[self.function.__module__].__file__ or ""))
        return hashlib.sha256(sources + numba.__version__.encode() + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._file_name(signature, context)).read_bytes()
                if stored[:STAMP_BYTES] == self._stamp(stored[STAMP_BYTES:]):
                    return compiler.CompileResult._rebuild(context, *pickle.loads(stored[STAMP_BYTES:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = serialize.dumps(result._reduce())
        for folder in _folders():
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                with replacing(folder / self._file_name(signature, result.target_context)) as file:
                    file.write(self._stamp(payload) + payload)
                return
