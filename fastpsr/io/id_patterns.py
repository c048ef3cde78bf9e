"""`--id-pattern`: the part of each id on which files are joined, and a pattern to suggest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from fastpsr.errors import InputError, listed
from fastpsr.io.options import ReadOptions

_EXTENSION = re.compile(r"\.([A-Za-z][A-Za-z0-9]{0,4})$")
_MOST_EXTENSIONS = 4  # more are not kinds of file
_LOOKED_AT = 1000  # of a column's ids, for their folders and extensions

Ids = Sequence[Sequence[str]]  # the distinct values of each id column of a file


@dataclass(frozen=True)
class IdPattern:
    """An id stands for the pattern's first group in it or, without one, for the match."""

    regex: re.Pattern[str]
    glued: bool = False  # an id is 'enrol*test', and the pattern is for each half

    @classmethod
    def of(cls, options: ReadOptions) -> Self | None:
        if (pattern := options.get("id_pattern")) is None:
            return None
        try:
            regex = re.compile(pattern)
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"--id-pattern is no regular expression: {error}.") from None
        if not isinstance(regex.pattern, str):
            raise InputError("id_pattern must be a str, not bytes.")
        return cls(regex)

    def find(self, id_: str) -> str:
        """An id's part, or an empty text."""
        if not self.glued:
            return self._search(id_)
        halves = [self._search(half) for half in id_.split("*")]
        return "*".join(halves) if all(halves) else ""

    def parts(self, ids: Sequence[str], file: str) -> list[str]:
        """The part of each. Every id must have one, and different ids different ones."""
        parts = list(map(self.find, ids))
        if "" in parts:
            raise InputError(
                f"--id-pattern '{self.regex.pattern}' finds nothing in the id "
                f"{listed([ids[parts.index('')]])} of {file}. It must match every id of every "
                "file, so make optional what only some have, as in '(.+?)(?:\\.wav)?$'."
            )
        if len(set(parts)) < len(parts):
            first: dict[str, str] = {}
            for id_, part in zip(ids, parts, strict=True):
                if first.setdefault(part, id_) != id_:
                    raise self.merges(first[part], id_, file)
        return parts

    def merges(self, one: str, other: str, file: str) -> InputError:
        return InputError(
            f"--id-pattern '{self.regex.pattern}' makes the ids {listed([one])} and "
            f"{listed([other])} of {file} equal: both are {listed([self.find(one)])}. Give a "
            "pattern that keeps what tells them apart."
        )

    def _search(self, text: str) -> str:
        found = self.regex.search(text)
        if not found:
            return ""
        return found[1 if self.regex.groups else 0] or ""  # an optional group may be None


def joined_on(pattern: IdPattern | None, ids: list[str], file: str) -> list[str]:
    """What a join sees of some ids."""
    return pattern.parts(ids, file) if pattern else ids


def pattern_advice(ours: Ids, theirs: Ids) -> str | None:
    """A sentence with a pattern that joins two files whose ids differ in folder or extension."""
    if len(ours) != len(theirs):
        return None
    columns = list(zip(ours, theirs, strict=True))
    apart = [(one, other) for one, other in columns if set(one).isdisjoint(other)]
    for difference, text in _candidates(apart):
        pattern = IdPattern(re.compile(text))
        try:
            if all(set(pattern.parts(a, "")) & set(pattern.parts(b, "")) for a, b in columns):
                return f"They differ by {difference}: add --id-pattern '{text}'"
        except InputError:
            continue
    return None


def _candidates(columns: list[tuple[Sequence[str], Sequence[str]]]) -> Iterator[tuple[str, str]]:
    """What each pattern takes off an id, and the pattern. Those that take off least come first."""
    samples = [ids[:: len(ids) // _LOOKED_AT + 1] for pair in columns for ids in pair if ids]
    extensions = set()
    for sample in samples:
        matches = [_EXTENSION.search(id_) for id_ in sample]
        found = {match[1] for match in matches if match}
        if all(matches) and len(found) <= _MOST_EXTENSIONS:
            extensions |= found
    endings = "|".join(rf"\.{extension}" for extension in sorted(extensions))
    if endings:
        yield "a file extension", f"(.+?)(?:{endings})?$"

    depths = [max(len(re.findall(r"[/\\]", id_)) for id_ in sample) for sample in samples]
    if not any(depths):
        return
    slash = r"/\\" if any("\\" in id_ for sample in samples for id_ in sample) else "/"
    for kept in range(min(depths), -1, -1):  # folders can be part of the id, as in VoxCeleb
        name = f"(?:[^{slash}]+[{slash}]){{0,{kept}}}[^{slash}]+" if kept else f"[^{slash}]+"
        yield "a folder", f"{name}$"
        if endings:
            yield "a folder and a file extension", f"({name}?)(?:{endings})?$"
