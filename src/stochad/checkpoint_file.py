"""The checkpoint format: a header, JSON, raw arrays and a checksum. It never holds code."""

import hashlib
import json
import math
import os
import secrets
import stat
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stochad._types import State

MAGIC = b"\x89stochad"
VERSION = 1
HEADER = struct.Struct("<8sIQ")  # magic, version, bytes of JSON
CHECKSUM_BYTES = 32
ARRAY_TYPES = {"|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8"}


def encode(state: State) -> Iterator[bytes]:
    arrays: list[Any] = []

    def stand_in(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a checkpoint cannot hold {value!r}")
        array = value.astype(value.dtype.newbyteorder("<"), copy=False)
        if array.dtype.str not in ARRAY_TYPES:
            raise TypeError(f"a checkpoint cannot hold an array of {value.dtype}")
        arrays.append(array)
        return {"$array": array.dtype.str, "shape": array.shape}

    text = json.dumps(state, default=stand_in, separators=(",", ":")).encode()
    checksum = hashlib.sha256()
    for part in (HEADER.pack(MAGIC, VERSION, len(text)), text, *arrays):
        content = part if isinstance(part, bytes) else part.tobytes()
        checksum.update(content)
        yield content
    yield checksum.digest()


def decode(content: bytes) -> State:
    _check_header(content)
    body = memoryview(content)[:-CHECKSUM_BYTES]
    if len(body) < HEADER.size or hashlib.sha256(body).digest() != content[-CHECKSUM_BYTES:]:
        raise ValueError("it is damaged or cut short: the checksum does not match")
    offset = end_of_text = HEADER.size + HEADER.unpack_from(body)[2]

    def with_arrays(value: dict[str, Any]) -> Any:
        nonlocal offset
        if "$array" not in value:
            return value
        if value["$array"] not in ARRAY_TYPES or min(value["shape"], default=0) < 0:
            raise ValueError("it holds an array of an unknown kind")
        array = np.frombuffer(body, value["$array"], math.prod(value["shape"]), offset)
        offset += array.nbytes
        return array.astype(array.dtype.newbyteorder("=")).reshape(value["shape"])

    state: State = json.loads(bytes(body[HEADER.size : end_of_text]), object_hook=with_arrays)
    return state


def _check_header(start: bytes) -> None:
    if len(start) < HEADER.size or not start.startswith(MAGIC):
        raise ValueError("it is not a stochad checkpoint, or its start is damaged")
    version = HEADER.unpack_from(start)[1]
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this stochad reads up to {VERSION}; "
            "upgrade stochad"
        )


def read(path: Path) -> State:
    with path.open("rb") as file:
        start = file.read(HEADER.size)
        _check_header(start)  # before a large file of another kind is read whole
        return decode(start + file.read())


def write(path: Path, state: State) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the old file whole."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {path}: it is not a regular file")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.writelines(encode(state))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
