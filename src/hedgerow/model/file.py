"""The model file: a signature, a version, a checksum and a zip archive of plain data."""

import hashlib
import io
import json
import os
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.model.plain import FORMAT_VERSION, check_version
from hedgerow.runtime.atomic_file import replacing
from hedgerow.runtime.views import Array

SIGNATURE = b"hedgerow"
PREAMBLE = struct.Struct("<8sI32s")
HEADER = "header.json"
MAX_UNPACKED_BYTES = 2**35


def _checksum(version: int, archive: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(struct.pack("<I", version))
    digest.update(archive)
    return digest.digest()


class _TooLarge(ValueError):
    pass


def _check_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise _TooLarge(f"the model takes {size:,} bytes once unpacked, and the limit is {MAX_UNPACKED_BYTES:,}")


def write_file(path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Array]) -> None:
    _check_size(sum(array.nbytes for array in arrays.values()))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(HEADER, "w", force_zip64=True) as member:
            member.write(json.dumps(header).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asfortranarray(array), allow_pickle=False)
    with replacing(path) as file:
        file.write(PREAMBLE.pack(SIGNATURE, FORMAT_VERSION, _checksum(FORMAT_VERSION, packed.getbuffer())))
        file.write(packed.getbuffer())


def read_file(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    with Path(path).open("rb") as file:
        preamble = file.read(PREAMBLE.size)
        if len(preamble) < PREAMBLE.size or not preamble.startswith(SIGNATURE):
            raise ValueError("it is damaged, or not a hedgerow model")
        packed = file.read()
    _, version, checksum = PREAMBLE.unpack(preamble)
    check_version(version)
    if checksum != _checksum(version, packed):
        raise ValueError("it is damaged (its checksum does not match)")
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name != HEADER
            }
            return json.loads(archive.read(HEADER)), arrays
    except _TooLarge:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"it is damaged ({error})") from None
