"""A text file as pieces of UTF-8 that end at a line's end, however it was saved."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastpsr.engine.files import File, read_ahead, reading
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError
from fastpsr.support import progress

PIECE_BYTES = 1 << 20
LONGEST_LINE = 1 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"BZh9": "a bzip2 file. Decompress it, or pipe it in with bzcat",
    b"\xfd7zXZ": "an xz file. Decompress it, or pipe it in with xzcat",
    b"\x28\xb5\x2f\xfd": "a Zstandard file. Decompress it, or pipe it in with zstdcat",
    b"\x89HDF": "HDF5, which cannot be piped or gzipped. Give the file itself",
    b"PAR1": "Parquet, which cannot be piped or gzipped. Give the file itself",
    b"\x93NUMPY": "a NumPy array, which cannot be piped or gzipped. Give the file itself",
    b"MATLAB 5": "an old MATLAB file. Save it with -v7.3, or as text",
}


class Piece(NamedTuple):
    """Whole lines, and how to turn them back into the file's own bytes."""

    data: bytes
    first_line: int
    encoding: str
    newline: bytes = b"\n"
    completed: bool = False  # its last newline is not in the file

    def restore(self, data: bytes) -> bytes:
        data = (data.removesuffix(b"\n") if self.completed else data).replace(b"\n", self.newline)
        return data if self.encoding == "utf-8" else data.decode().encode(self.encoding)


class _Captured(io.RawIOBase):
    """Reads what a spool holds."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._at = spool, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._spool.shape[0] - self._at)
        if size:
            buffer[:size] = self._spool.read(self._at, self._at + size).data
        self._at += size
        return size


class TextStream:
    """Text that can be read many times. What comes down a pipe is captured first."""

    def __init__(self, name: str, origin: File | Spool) -> None:
        self.name, self._origin = name, origin
        with self._open() as (stream, _):
            start = stream.read(4096)
        self.mark = next((mark for mark in _MARKS if start.startswith(mark)), b"")
        self._encoding = _MARKS.get(self.mark) or _unmarked_encoding(name, start)

    @classmethod
    def capture(cls, path: str) -> Self:
        """Standard input, for '-', or a named pipe."""
        name, spool = "standard input" if path == "-" else path, Spool()
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("'-' means standard input, and nothing is piped into it.")
        with reading(name), sys.stdin.buffer if path == "-" else Path(path).open("rb") as stream:
            while data := stream.read(PIECE_BYTES):
                spool.append(np.frombuffer(data, np.uint8))
        return cls(name, spool)

    def pieces(self) -> Iterator[Piece]:
        rest, line, newline = b"", 1, b""
        for data in self._utf8():
            data = rest + data
            if not newline and (b"\n" in data or b"\r" in data[:-1]):
                newline = b"\n" if b"\n" in data else b"\r"
            if newline == b"\r":
                data = data.replace(b"\r", b"\n")
            end = data.rfind(b"\n") + 1
            whole, rest = data[:end], data[end:]
            if whole:
                yield self._piece(whole, line, newline)
                line += int(np.count_nonzero(np.frombuffer(whole, np.uint8) == ord("\n")))
            if len(rest) > LONGEST_LINE:
                raise InputError(
                    f"line {line} of {self.name} is longer than the limit of {LONGEST_LINE:,} "
                    "bytes. The file must have one trial on each line."
                )
        if rest:
            yield self._piece(rest + b"\n", line, newline or b"\n")._replace(completed=True)

    def _piece(self, data: bytes, line: int, newline: bytes) -> Piece:
        if (at := data.find(0)) >= 0:
            line += data.count(b"\n", 0, at)
            raise InputError(f"line {line} of {self.name} holds a zero byte: the file is damaged.")
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError:
                return Piece(data.decode("latin-1").encode(), line, "latin-1", newline)
        return Piece(data, line, self._encoding, newline)

    def _utf8(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        size = self._origin.shape[0] if isinstance(self._origin, Spool) else self._origin.size
        with self._open() as (stream, raw):
            stream.read(len(self.mark))
            while data := stream.read(PIECE_BYTES):
                if isinstance(self._origin, File):
                    read_ahead(raw.fileno(), raw.tell() + 32 * PIECE_BYTES, PIECE_BYTES)
                progress.report(f"reading {self.name}", raw.tell() / size)
                yield data if self._encoding == "utf-8" else decoder.decode(data).encode()
            decoder.decode(b"", final=True)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        origin = self._origin
        with _Captured(origin) if isinstance(origin, Spool) else origin.open() as raw:
            stream: Any = io.BufferedReader(raw)
            try:
                packed = stream.peek(2).startswith(b"\x1f\x8b")
                yield gzip.GzipFile(fileobj=stream) if packed else stream, raw
            except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
                raise InputError(
                    f"{self.name} is damaged or cut short ({error}). Copy or write it again."
                ) from None
            finally:
                stream.detach()


def _unmarked_encoding(name: str, start: bytes) -> str:
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{name} is {what}.")
    if 0 not in start:
        return "utf-8"
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 10 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    raise InputError(f"{name} is not text, HDF5, Parquet or a NumPy file, or it is damaged.")
