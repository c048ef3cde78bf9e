"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastpsr.errors import OutputError

PathLike = str | os.PathLike[str]
DRAFT = r"\..*\.[0-9a-f]{8}\.partial"  # the name of an output that is still being written


def is_store_name(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".hdf")


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), size: int = 0) -> Path:
    """The file that `path` leads to, if `size` bytes can safely be written there."""
    if os.fspath(path) == "-":
        raise OutputError("cannot write to '-': an output is always a whole file. Give it a name.")
    inputs = list(inputs)
    with _writing(path):
        target = Path(path).resolve()
        if Path(path).exists():
            if not target.is_file():
                raise OutputError(f"cannot write {path}: it is not a plain file. Give a file name.")
            for source in inputs:
                if Path(source).exists() and target.samefile(source):
                    raise OutputError(
                        f"the output {path} would replace the input {source}. Choose another name."
                    )
        if any(_would_join(target, source) for source in inputs):
            raise OutputError(
                f"the output {path} would pass for one more shard of the input. "
                "Choose another place."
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


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = (), size: int = 0) -> Iterator[Path]:
    """A hidden sibling to write, which takes the place of `path` once it is safely on disk."""
    target = check_output(path, inputs, size)
    draft = target.with_name(f".{target.name[:60]}.{secrets.token_hex(4)}.partial")
    try:
        with _writing(path):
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


def _would_join(target: Path, source: PathLike) -> bool:
    """Whether a folder or a glob of shards would take in the target."""
    shards = Path(source).resolve()
    if shards.is_dir():
        is_read = is_store_name(target) or not any(map(is_store_name, shards.iterdir()))
        return target.parent == shards and is_read
    return not shards.exists() and target != shards and target.match(str(shards))


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"cannot write {path}: {cause}. Nothing was replaced.") from error
