"""A text file as pieces of UTF-8 that end at a line's end, however it was saved."""

import codecs
import gzip
import io
import math
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastpsr.engine.files import File, read_ahead, reading
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, damaged
from fastpsr.kernels import plain
from fastpsr.support import progress

PIECE_BYTES = 2 << 20
LONGEST_LINE = 1 << 20

_SAMPLE_LINES = 100  # one line of Latin-1 can be valid UTF-8 by chance
_NARROW = ["utf_8", "latin_1"]
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_ENCODING = "--encoding (in Python, load's encoding=)"
_NOT_TEXT = {
    **{
        b"BZh%d1AY" % level: "a bzip2 file. Decompress it, or pipe it in with bzcat"
        for level in range(1, 10)
    },
    b"\xfd7zXZ": "an xz file. Decompress it, or pipe it in with xzcat",
    b"\x28\xb5\x2f\xfd": "a Zstandard file. Decompress it, or pipe it in with zstdcat",
    b"\x89HDF": "HDF5, which cannot be piped or gzipped. Give the file itself",
    b"PAR1": "Parquet, which cannot be piped or gzipped. Give the file itself",
    b"\x93NUMPY": "a NumPy array, which cannot be piped or gzipped. Give the file itself",
    b"MATLAB 5.0": "a MATLAB file that is piped, gzipped or cut short. Give the file itself",
    b"PK\x03\x04": "a workbook or an archive, which cannot be piped or gzipped. Give the file",
}


class Piece(NamedTuple):
    """Whole lines, and how to turn them back into the file's own bytes."""

    data: bytes
    first_line: int
    lines: int
    encoding: str
    newline: bytes = b"\n"
    is_large: bool = False  # it is worth compiling the kernels that only save time
    completed: bool = False  # its last newline is not in the file
    ending: bytes = b""  # what the file has in place of that

    def restore(self, lines: bytes | memoryview) -> bytes | memoryview:
        """New lines for this piece, in the file's own encoding and line ends."""
        if not self.completed and (self.encoding, self.newline) == ("utf-8", b"\n"):
            return lines
        data = bytes(lines)
        if self.completed:
            data = data.removesuffix(b"\n")
        data = data.replace(b"\n", self.newline) + self.ending
        return data if self.encoding == "utf-8" else data.decode().encode(self.encoding)


class _Captured(io.RawIOBase):
    """Reads what a spool holds."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._at = 0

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
    """Text that can be read many times. What comes down a pipe is captured first.

    A file has one encoding. UTF-16 and UTF-32 show at its start, by their zero bytes. ASCII reads
    the same in UTF-8 and Latin-1, so the choice between those waits for lines that are not ASCII.
    """

    def __init__(self, name: str, origin: File | Spool, encoding: str | None) -> None:
        self.name = name
        self._origin = origin
        with self.open() as (stream, _):
            self.start = start = stream.read(4096)
        for magic, what in _NOT_TEXT.items():
            if start.startswith(magic):
                raise InputError(f"{name} is {what}.")
        if not encoding and 0 in start:
            from charset_normalizer.utils import identify_sig_or_bom

            encoding = identify_sig_or_bom(start)[0] or _detect(name, start, _WIDE)
        self._encoding = _codec(encoding, start) if encoding else None
        mark = "\ufeff".encode(self._encoding or "utf-8", "ignore")
        self.mark = mark if start.startswith(mark) else b""  # the file's byte-order mark, if any

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is neither blank nor a comment, with its number."""
        for piece in self.pieces():
            for number, line in enumerate(piece.data.decode().split("\n"), piece.first_line):
                if line.strip() and not line.lstrip().startswith(("# ", "#\t", "##")):
                    yield number, line.rstrip()

    def pieces(self) -> Iterator[Piece]:
        rest = b""
        line = 1
        newline = b""
        for data, decodes in self._utf8():
            data = rest + data
            if not newline and (b"\n" in data or b"\r" in data[:-1]):
                newline = b"\n" if b"\n" in data else b"\r"
            if newline == b"\r":
                data = data.replace(b"\r", b"\n")
            if not decodes:
                raise self._undecodable(line + data.count(b"\n"))
            end = data.rfind(b"\n") + 1
            whole, rest = data[:end], data[end:]
            if whole:
                piece = self.piece(whole, line, newline)
                yield piece
                line += piece.lines
            if len(rest) > LONGEST_LINE:
                raise self.too_long(line)
        if rest:
            yield self.piece(rest + b"\n", line, newline or b"\n")._replace(completed=True)

    def parts(self) -> Iterator[bytes]:
        """The text in UTF-8, cut anywhere, for a file whose one line may be of any length."""
        line = 1
        for data, decodes in self._utf8():
            yield data
            line += data.count(b"\n")
            if not decodes:
                raise self._undecodable(line)

    def too_long(self, line: int) -> InputError:
        return InputError(
            f"line {line} of {self.name} is longer than the limit of {LONGEST_LINE:,} bytes. The "
            "file must have one trial on each line."
        )

    def _undecodable(self, line: int) -> InputError:
        return InputError(
            f"line {line} of {self.name} has a byte that is not {self._encoding}. Correct it, or "
            f"name the file's encoding with {_ENCODING}."
        )

    def piece(self, data: bytes, line: int, newline: bytes) -> Piece:
        if (at := data.find(0)) >= 0:
            line += data.count(b"\n", 0, at)
            raise InputError(f"line {line} of {self.name} holds a zero byte: the file is damaged.")
        is_large = 2 * len(data) > PIECE_BYTES
        lines = plain.count_ends(np.frombuffer(data, np.uint8)) if is_large else data.count(b"\n")
        return Piece(data, line, lines, self._encoding or "utf-8", newline, is_large)

    def _utf8(self) -> Iterator[tuple[bytes, bool]]:
        """The text in parts, each with whether it decoded. If not, it ends before the bad byte."""
        decoder = None
        try:
            for data in self._bytes():
                if self._encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                    data = decoder.decode(data).encode()
                yield data, True
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            before = error.object[: error.start]
            yield before.decode(self._encoding or "utf-8", "replace").encode(), False

    def _bytes(self) -> Iterator[bytes]:
        size = self._origin.shape[0] if isinstance(self._origin, Spool) else self._origin.size
        with self.open() as (stream, raw):
            stream.read(len(self.mark))
            while data := _lines(stream):
                if isinstance(self._origin, File):
                    read_ahead(raw.fileno(), raw.tell() + 16 * PIECE_BYTES, len(data))
                progress.report(f"reading {self.name}", raw.tell() / size)
                if not self._encoding and np.frombuffer(data, np.uint8).max() > 127:
                    lines = (line for line in data.splitlines() if not line.isascii())
                    sample = b"\n".join(islice(lines, _SAMPLE_LINES))
                    self._encoding = _codec(_detect(self.name, sample, _NARROW), data)
                yield data

    @contextmanager
    def open(self) -> Iterator[tuple[Any, Any]]:
        """The bytes, unpacked if they are gzipped, and the raw stream that shows the progress."""
        origin = self._origin
        with _Captured(origin) if isinstance(origin, Spool) else origin.open() as raw:
            stream: Any = io.BufferedReader(raw)
            try:
                packed = stream.peek(2).startswith(b"\x1f\x8b")
                yield gzip.GzipFile(fileobj=stream) if packed else stream, raw
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise damaged(self.name, error) from None
            finally:
                stream.detach()


def capture(path: str) -> tuple[str, Spool]:
    """The name and the bytes of standard input, for '-', or of a named pipe."""
    name = "standard input" if path == "-" else path
    spool = Spool()
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("'-' means standard input, and nothing is piped into it.")
    with reading(name), sys.stdin.buffer if path == "-" else Path(path).open("rb") as stream:
        while data := stream.read(PIECE_BYTES):
            spool.append(np.frombuffer(data, np.uint8))
    return name, spool


def _lines(stream: Any) -> bytes:
    """Read about PIECE_BYTES, up to a line's end, so that no line or character is cut in two."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():  # look ahead, to save a copy
        start = stream.tell()
        stream.seek(start + PIECE_BYTES)
        size = PIECE_BYTES + len(stream.readline(LONGEST_LINE))
        stream.seek(start)
        return stream.read(size)
    return bytes(stream.read(PIECE_BYTES) + stream.readline(LONGEST_LINE))


def _detect(name: str, sample: bytes, candidates: list[str]) -> str:
    from charset_normalizer import from_bytes

    # Its measure of mess is made for prose. By that, ids and numbers may be too messy for any
    # encoding, and a few symbols in valid UTF-8 may look better as Latin-1.
    matches = from_bytes(
        sample, threshold=math.inf, cp_isolation=candidates, preemptive_behaviour=False
    )
    match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
    # Nearly any bytes decode as UTF-16, but then not as lines.
    if not match or (candidates is _WIDE and not re.search("[\r\n]", str(match))):
        raise InputError(
            f"{name} is not text, JSON Lines, HDF5, Parquet, or a NumPy, MATLAB or Excel file, or "
            f"it is damaged. If it is text, name its encoding with {_ENCODING}. Give a Kaldi "
            "archive with --embeddings."
        )
    return match.encoding


def _codec(encoding: str, start: bytes) -> str:
    """The codec that keeps the file's byte order, and neither drops nor adds a mark."""
    try:
        "0".encode(encoding)  # which also refuses codecs that are not for text
    except (LookupError, ValueError):
        raise InputError(f"--encoding takes a name such as cp1252, not {encoding!r}.") from None
    codec = codecs.lookup(encoding).name.removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        return codec + ("-be" if start.startswith((b"\0", codecs.BOM_UTF16_BE)) else "-le")
    return codec
