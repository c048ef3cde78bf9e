"""Outputs that appear whole or not at all, and never replace an input or another kind of file."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

from fastpsr.errors import OutputError
from fastpsr.support.pipes import PathLike as PathLike, appending, check_pipe, is_pipe

DRAFT = r"\..*\.[0-9a-f]{8}\.partial"  # the name of an output that is still being written
_END = 1 << 16  # the bytes at each end of a file by which its kind is known


class Kind(Enum):
    """Outputs that may overwrite only their own kind. A value is a regex that recognises one."""

    MODEL = rb'\A\s*\{\s*"format":\s*"fastpsr-model"'
    BACKEND = rb'\A\{"format": "fastpsr-backend"'
    STORE = rb"(?s)\x89HDF.*fastpsr(-store| checksums)"
    PLOT = rb"Matplotlib"
    REPORT = rb"This report was made by fastpsr"


def is_store_name(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".hdf")


def check_output(
    path: PathLike, inputs: Iterable[PathLike] = (), size: int = 0, kind: Kind | None = None
) -> Path:
    """The file that `path` leads to, if `size` bytes can safely be written there."""
    if is_pipe(path):
        raise OutputError(
            f"cannot write to {os.fspath(path)!r}: this output is always a whole file. "
            "Give it a name. "
            "Only `apply` writes to a pipe, and for HDF5 it needs --format text or parquet."
        )
    inputs = list(inputs)
    with _as_output_error(path):
        target = Path(os.path.realpath(path))
        with suppress(FileNotFoundError):
            if not S_ISREG(target.stat().st_mode):
                raise OutputError(f"cannot write {path}: it is not a plain file. Give a file name.")
        for source in inputs:
            with suppress(OSError):  # its reader will say what is wrong with it
                if target.samefile(source):
                    raise OutputError(
                        f"the output {path} would replace the input {source}. Choose another name."
                    )
        if any(_would_join(target, source) for source in inputs):
            raise OutputError(
                f"the output {path} would be read as one more shard of the input. "
                "Choose another place."
            )
        if kind and (ends := _ends_of(target)) and not re.search(kind.value, ends):
            noun = "back end" if kind is Kind.BACKEND else kind.name.lower()
            raise OutputError(
                f"{path} exists, and is not a {noun} that fastpsr wrote. "
                "Choose another name, or delete that file first."
            )
        if not target.parent.is_dir():
            raise OutputError(f"cannot write {path}: there is no folder {target.parent}.")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise OutputError(f"cannot write {path}: permission denied. Choose another place.")
        if size > (free := shutil.disk_usage(target.parent).free):
            raise OutputError(
                f"cannot write {path}: it needs {size / 1e6:,.0f} MB and the disk has "
                f"{free / 1e6:,.0f} MB free. Make room, or choose another place."
            )
    return target


def check_output_or_pipe(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    if is_pipe(path):
        check_pipe(path, inputs)
    else:
        check_output(path, inputs)


@contextmanager
def writing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[BinaryIO]:
    """A stream for a writer that never seeks: into the pipe, or to a draft of the file."""
    if is_pipe(path):
        with appending(path, inputs) as stream:
            yield stream
    else:
        with replacing(path, inputs) as draft, draft.open("wb") as stream:
            yield stream


@contextmanager
def replacing(
    path: PathLike, inputs: Iterable[PathLike] = (), size: int = 0, kind: Kind | None = None
) -> Iterator[Path]:
    """A hidden sibling to write, which takes the place of `path` once it is safely on disk."""
    target = check_output(path, inputs, size, kind)
    # Fifty characters of four bytes each leave room for the rest in a name's 255.
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with _as_output_error(path):
            draft.touch(exist_ok=False)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _ends_of(path: Path) -> bytes:
    """The first and the last bytes of a file, or none if it does not exist."""
    with suppress(FileNotFoundError), path.open("rb") as stream:
        start = stream.read(_END)
        stream.seek(max(path.stat().st_size - _END, len(start)))
        return start + stream.read()
    return b""


def _would_join(target: Path, source: PathLike) -> bool:
    """Whether a folder or a glob of shards would take in the target."""
    shards = Path(os.path.realpath(source))
    if shards == target.parent and shards.is_dir():
        return is_store_name(target) or not any(map(is_store_name, shards.iterdir()))
    return not os.path.lexists(shards) and target != shards and target.match(str(shards))


@contextmanager
def _as_output_error(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"cannot write {path}: {cause}. Nothing was replaced.") from error
