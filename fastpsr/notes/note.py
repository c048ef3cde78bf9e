"""A note: its kind, its fields and its wording, and how it reaches the user exactly once."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from string import Formatter
from types import FrameType
from typing import Any, Self, TypeVar

from fastpsr.errors import FastpsrWarning, listed
from fastpsr.notes.kinds import KINDS
from fastpsr.notes.terms import DETECTION, Terms

T = TypeVar("T")

_MOST_ALIKE = 4

_gathered: ContextVar[list["Note"] | None] = ContextVar("gathered", default=None)


class Note(str):
    """One of a result's `warnings`. It is a string, the message, with the data behind it.

    Attributes
    ----------
    kind : str
        What it is about, such as "few_speakers". Test this, since the wording may change.
    fields : dict
        The numbers and names that the message quotes.
    where : str
        The group, system or step that it holds for, or an empty text if it holds for all.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     (note,) = evaluate(Scores([-2, 1], [-1, 2])).warnings
    >>> note.kind, note.fields
    ('reversed', {'auc': 0.25})
    """

    kind: str
    fields: dict[str, Any]
    where: str
    _is_said: bool

    def __new__(cls, kind: str, where: str = "", /, **fields: Any) -> Self:
        """`kind` is a key of `KINDS`, whose wording takes the `fields`."""
        fields = {name: _plain(value) for name, value in fields.items()}
        note = super().__new__(cls, _worded(KINDS[kind], where, fields, DETECTION))
        note.kind, note.fields, note.where, note._is_said = kind, fields, where, False
        return note

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.kind, self.where), self.fields

    def _in(self, terms: Terms) -> str:
        return _worded(KINDS[self.kind], self.where, self.fields, terms)

    def _fact(self, terms: Terms) -> str:
        """What was found, without the advice to whoever ran the command: for a report's reader."""
        return _worded(KINDS[self.kind][:1], self.where, self.fields, terms)

    def _within(self, where: str) -> "Note":
        """The same note, of a part of something larger."""
        return self._with(", ".join(filter(None, [where, self.where])), self.fields)

    def _rewritten(self, rewrite: Callable[[str], str]) -> "Note":
        """With each text that it quotes rewritten, as to take the folders off files' names."""

        def each(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(each, value))
            return rewrite(value) if isinstance(value, str) else value

        return self._with(self.where, {name: each(value) for name, value in self.fields.items()})

    def _with(self, where: str, fields: dict[str, Any]) -> "Note":
        note = Note(self.kind, where, **fields)
        note._is_said = self._is_said
        return note


def as_note(text: str) -> Note:
    """A warning that was kept as bare text, as by an older model file, becomes a note too."""
    return text if isinstance(text, Note) else Note("other", text=text)


def as_entries(notes: Iterable[str]) -> list[dict[str, Any]]:
    """What JSON has under `notes`, beside the same notes in words under `warnings`."""
    return [{"kind": n.kind, "where": n.where, "fields": n.fields} for n in map(as_note, notes)]


def from_entries(texts: Sequence[str], entries: object) -> tuple[Note, ...]:
    """The reverse of `as_entries`. A note whose wording has changed keeps its stored words."""

    def one(text: str, own: Any) -> Note:
        try:
            note = Note(own["kind"], own["where"], **own["fields"])
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            note = None
        note = note if note is not None and note == text else as_note(text)
        note._is_said = True
        return note

    if not (isinstance(entries, list) and len(entries) == len(texts)):
        entries = [None] * len(texts)
    return tuple(map(one, texts, entries))


def once(*notes: Note) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(notes))


def merged(parts: Mapping[T, Iterable[Note]], title: Callable[[list[T]], str]) -> list[Note]:
    """Each of some parts' notes once, led by the `title` of the parts that have it."""
    having: dict[Note, list[T]] = {}
    for part, notes in parts.items():
        for note in dict.fromkeys(notes):
            having.setdefault(note, []).append(part)
    return [note._within(title(some)) for note, some in having.items()]


def of_groups(by: Sequence[str], notes: Mapping[str, Iterable[Note]]) -> list[Note]:
    """Like `merged`, for the groups that the values of some conditions make.

    Where many have a note of one kind, each with its own figures, the first stands for the rest.
    """

    def title(values: Iterable[str]) -> str:
        return f"for {','.join(by)} = {listed(values)}" if by else ""

    kinds: dict[str, dict[str, list[Note]]] = {}
    for value, own in notes.items():
        for note in own:
            kinds.setdefault(note.kind, {}).setdefault(value, []).append(note)
    found = []
    for having in kinds.values():
        first, *rest = having
        if len(alike := merged(having, title)) > _MOST_ALIKE and len(rest) >= _MOST_ALIKE:
            where = f"{title([first])} (and likewise {listed(rest)})"
            alike = [note._within(where) for note in once(*having[first])]
        found += alike
    return found


def hush(notes: Iterable[Note], kind: str) -> None:
    """Keep `warn` from issuing the notes of a kind, where the result shows that by itself."""
    for note in notes:
        note._is_said |= note.kind == kind


def warn(*notes: Note) -> None:
    """Issue a FastpsrWarning for each note, unless an earlier step did that already.

    The warning's one argument is the note, and it points at the first caller outside the package.
    """
    if (gathered := _gathered.get()) is not None:
        gathered += notes
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastpsr":
        level += 1
        frame = frame.f_back
    for note in once(*(note for note in notes if not note._is_said)):
        warnings.warn(FastpsrWarning(note), stacklevel=level)
    for note in notes:
        note._is_said = True


@contextmanager
def gathering() -> Iterator[list[Note]]:
    """Collect the notes of some work in place of warning of them, so that a result keeps them."""
    notes: list[Note] = []
    token = _gathered.set(notes)
    try:
        yield notes
    finally:
        _gathered.reset(token)


class _Wording(Formatter):
    """Beside Python's own formats, `{n:#trial}` counts a noun, and `{names:list3}` quotes texts."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return self._terms.counted(value, format_spec[1:])
        if format_spec.startswith("list"):
            texts = [value] if isinstance(value, str) else value
            return listed(texts, int(format_spec.removeprefix("list") or 12))
        return format(value, format_spec)


def _worded(sentences: Sequence[str], where: str, fields: dict[str, Any], terms: Terms) -> str:
    text = _Wording(terms).vformat(" ".join(sentences), (), terms.words | fields)
    return f"{where}, {text}" if where else text


def _plain(value: Any) -> Any:
    """The value as plain lists and numbers, as JSON would hold it."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
