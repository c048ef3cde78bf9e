"""File names without their folders, for reports. A folder's name may reveal a case or person."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from fastpsr.errors import counted

_MOST_PARTS = 8
_MOST_CHECKSUMS = 50


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each file, as little of its path as tells them all apart."""
    parts = {path: Path(os.path.abspath(path)).parts for path in paths}  # noqa: PTH100
    files = set(parts.values())
    depths = range(1, _MOST_PARTS + 1)
    depth = next((n for n in depths if len({each[-n:] for each in files}) == len(files)), 1)
    return {path: "/".join(own[-depth:]) for path, own in parts.items()}


def without_folders(paths: Iterable[str]) -> Callable[[str], str]:
    """A function that replaces each of these paths in a text with its short name."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(Path(path).name, []).append(path)
    short: dict[str, str] = {}
    for alike in by_name.values():
        for path, name in short_paths(alike).items():
            relative = os.path.relpath(path)
            spellings = path, str(Path(path).absolute()), relative, f".{os.sep}{relative}"
            short |= dict.fromkeys((each for each in spellings if os.sep in each), name)

    def rewrite(text: str) -> str:
        found = sorted((each for each in short if each in text), key=len, reverse=True)
        # A path starts a word, or follows the flag in `-oPATH`.
        pattern = (
            rf"(?:(?<![\w./-])|(?<= -o)|(?<= '-o))({'|'.join(map(re.escape, found))})(?![\w/])"
        )
        return re.sub(pattern, lambda match: short[match[0]], text) if found else text

    return rewrite


def checksums(files: Iterable[str]) -> list[str]:
    """A line for each file, as `sha256sum` prints it. Pipes cannot be reread, and are skipped."""

    def line(path: str) -> str:
        with Path(path).open("rb") as stream:
            return f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {path}"

    plain = [path for path in dict.fromkeys(files) if Path(path).is_file()]
    rest = len(plain) - _MOST_CHECKSUMS
    more = [f"and {counted(rest, 'more file')}"] if rest > 0 else []
    return [*map(line, plain[:_MOST_CHECKSUMS]), *more]
