"""Outputs that are written as they are made: standard output, an open descriptor or a pipe.

Such an output has no name that a finished draft could take. `/dev/stdout` only looks like one: it
leads to whatever file the shell opened, whose earlier content must stay.
"""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISCHR, S_ISFIFO, S_ISREG
from typing import Any, BinaryIO

from fastpsr.errors import OutputError

PathLike = str | os.PathLike[str]

_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<n>[0-9]{1,9})")
_MOST_LINKS = 40  # that Linux follows


def is_pipe(path: PathLike) -> bool:
    """Whether `path` is '-', an open descriptor, a named pipe or a device such as a terminal."""
    if os.fspath(path) == "-" or _descriptor_behind(path):
        return True
    try:
        mode = Path(path).stat().st_mode
    except (OSError, ValueError):
        return False
    return S_ISFIFO(mode) or S_ISCHR(mode)


def check_pipe(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a pipe that is not open for writing, or that leads into an input."""
    with _sending(path):
        if (descriptor := _own_descriptor(path)) is None:
            status = Path(path).stat()
        else:
            os.write(descriptor, b"")
            status = os.fstat(descriptor)
    if not S_ISREG(status.st_mode) and not S_ISFIFO(status.st_mode):
        return  # a terminal is both read and written
    for source in inputs:
        with suppress(OSError):  # its reader will say what is wrong with it
            if os.path.samestat(status, Path(source).stat()):
                raise OutputError(
                    f"the output {path} leads into the input {source}. Send it elsewhere."
                )


@contextmanager
def appending(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[BinaryIO]:
    """A stream that adds to whatever `path` has received so far."""
    check_pipe(path, inputs)
    descriptor = _own_descriptor(path)
    with _sending(path):
        if descriptor is None:
            file = io.FileIO(path, "a")
        else:
            # Opening it afresh would lose its position, which it shares with the shell.
            file = io.FileIO(descriptor, "w", closefd=False)
        if descriptor == 1:
            sys.stdout.flush()
        with file, io.BufferedWriter(_Forward(file)) as stream:
            yield stream


class _Forward(io.RawIOBase):
    """A stream that cannot seek. In a file opened by `>>`, every write would land at the end."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int | None:
        return self._file.write(data)

    def fileno(self) -> int:
        return self._file.fileno()


def _own_descriptor(path: PathLike) -> int | None:
    if os.fspath(path) == "-":
        return 1
    found = _descriptor_behind(path)
    if found and found["process"] in (None, str(os.getpid())):
        return int(found["n"])
    return None


def _descriptor_behind(path: PathLike) -> re.Match[str] | None:
    """Follow links one at a time, as the last of them would lead on to the descriptor's file."""
    link = Path(path)
    with suppress(OSError, ValueError):  # it is no link
        for _ in range(_MOST_LINKS):
            link = Path(os.path.realpath(link.parent), link.name)
            if found := _DESCRIPTOR.fullmatch(str(link)):
                return found
            link = link.parent / link.readlink()
    return None


@contextmanager
def _sending(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) and _own_descriptor(path) == 1:
            raise  # as after `| head`, which is no fault to report
        raise OutputError(
            f"cannot write to {path}: {error.strerror or error}. "
            "Anything that it received is incomplete."
        ) from error
