"""A back end's file, which docs/guides/backends.md sets out.

It is HDF5 after a header of 512 bytes, which HDF5 calls a user block. The header is a line of JSON
with the format, its version and the SHA-256 of all that follows. So HDF5 never sees a damaged byte.
"""

import hashlib
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr._version import __version__
from fastpsr.engine.files import check_name, reading
from fastpsr.errors import InputError, damaged
from fastpsr.support.atomic import Kind, replacing
from fastpsr.support.checks import check_version
from fastpsr.support.documents import to_json
from fastpsr.support.pipes import PathLike

FORMAT, VERSION = "fastpsr-backend", 1
_HEADER = 512


def write(
    path: PathLike, record: dict[str, Any], arrays: Mapping[str, Array], inputs: Iterable[PathLike]
) -> None:
    import h5py

    with h5py.File(content := io.BytesIO(), "w", userblock_size=_HEADER) as file:
        file.attrs["record"] = to_json(record | {"written_by": f"fastpsr {__version__}"})
        for name, values in arrays.items():
            file.create_dataset(name, data=values, track_times=False)
    body = content.getvalue()[_HEADER:]
    with replacing(path, inputs, _HEADER + len(body), Kind.BACKEND) as draft:
        draft.write_bytes(_header(VERSION, body) + body)


def read(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """The record and the arrays."""
    check_name(name := str(path))
    with reading(name), Path(path).open("rb") as stream:
        header = stream.read(_HEADER)
        if FORMAT.encode() not in header[:64]:
            raise InputError(
                f"{name} is not a fastpsr back end, which `fastpsr backend -o FILE` writes. A "
                "calibration from `fastpsr fit` goes to --model."
            )
        body = stream.read()
    try:
        version = json.loads(header)["version"]
    except (ValueError, KeyError, TypeError):
        raise damaged(name, "its header cannot be read") from None
    check_version(name, "back end", version, VERSION)
    if header != _header(version, body):
        raise damaged(name, "it does not match its checksum")
    return _parsed(header + body, name)


def _header(version: int, body: bytes) -> bytes:
    entries = {"format": FORMAT, "version": version, "sha256": hashlib.sha256(body).hexdigest()}
    return json.dumps(entries).encode().ljust(_HEADER - 1) + b"\n"


def _parsed(content: bytes, name: str) -> tuple[dict[str, Any], dict[str, Array]]:
    import h5py

    from fastpsr.engine.hdf5_files import decoding

    with decoding(name), h5py.File(io.BytesIO(content), "r") as file:
        return json.loads(file.attrs["record"]), {key: np.asarray(file[key][()]) for key in file}
