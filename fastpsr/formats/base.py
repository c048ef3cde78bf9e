"""What a format provides, and what it is given."""

import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fastpsr.engine.files import File
from fastpsr.engine.spool import Spool
from fastpsr.errors import damaged
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.streams import TextStream

_START_BYTES = 4096
_GZIP = 16 + zlib.MAX_WBITS  # tells zlib to expect a gzip header


@dataclass(frozen=True)
class Request:
    """A file to open, with what the user said of it."""

    name: str
    origin: File | Spool  # a spool holds what came down a pipe
    chosen: str  # the NAME of FILE:NAME, if any
    hints: Hints

    @property
    def file(self) -> File:
        assert isinstance(self.origin, File)
        return self.origin

    @cached_property
    def start(self) -> bytes:
        """The first bytes."""
        if isinstance(self.origin, Spool):
            return self.origin.read(0, min(self.origin.shape[0], _START_BYTES)).tobytes()
        with self.origin.open() as stream:
            return stream.read(_START_BYTES)

    @cached_property
    def unpacked_start(self) -> bytes:
        """The first bytes, decompressed if the file is gzipped."""
        with suppress(zlib.error):
            return zlib.decompressobj(_GZIP).decompress(self.start, _START_BYTES)
        return self.start

    @cached_property
    def zip_members(self) -> list[str]:
        """The names in a zip archive, which tell zip-based formats such as .npz and .xlsx apart."""
        if not self.start.startswith(b"PK\x03\x04"):
            return []
        with self.file.open() as stream:
            try:
                return zipfile.ZipFile(stream).namelist()
            except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
                raise damaged(self.name, error) from None

    def text(self) -> TextStream:
        return TextStream(self.name, self.origin, self.hints.encoding)


class Format(NamedTuple):
    """A kind of file. Its sheet serves for scores, keys, metadata, speakers and vectors alike."""

    recognises: Callable[[Request], bool]  # by its content, and never by its name
    open: Callable[[Request], Sheet]
    is_text: bool = False  # it can come down a pipe
    is_general: bool = False  # it is tried last, as other formats are built on it
    takes_name: bool = False  # it gives FILE:NAME a meaning of its own, such as a worksheet
