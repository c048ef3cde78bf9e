"""The lines of a small text file, however it was saved."""

from collections.abc import Iterator

from fastpsr.io.formats.text.streams import TextStream


def lines_of(stream: TextStream) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, with its number."""
    for piece in stream.pieces():
        for number, line in enumerate(piece.data.decode().split("\n"), piece.first_line):
            if line.strip() and not line.lstrip().startswith(("# ", "#\t", "##")):
                yield number, line.rstrip()
