"""The checkpoint format: a header, JSON, raw arrays and a checksum. It never holds code."""

import hashlib
import json
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import State

MAGIC = b"\x89stochad"
VERSION = 3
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
    version_of(content)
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


def packed(state: State) -> NDArray[np.uint8]:
    """`state` as one compressed array, for another state to hold."""
    return np.frombuffer(zlib.compress(b"".join(encode(state))), np.uint8)


def unpacked(array: NDArray[np.uint8]) -> State:
    try:
        return decode(zlib.decompress(array.tobytes()))
    except zlib.error as error:
        raise ValueError(f"its model is damaged: {error}") from None


def version_of(start: bytes) -> int:
    """The format version in a header, if it is one that can be read."""
    if len(start) < HEADER.size or not start.startswith(MAGIC):
        raise ValueError("it is not a stochad checkpoint, or its start is damaged")
    version: int = HEADER.unpack_from(start)[1]
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this stochad reads up to {VERSION}; "
            "upgrade stochad"
        )
    return version


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(HEADER.size)
        version_of(start)  # before a large file of another kind is read whole
        return start + file.read()
