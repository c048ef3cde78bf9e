"""What a user can say about how to read files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypedDict

from fastpsr.errors import InputError
from fastpsr.trials.conditions import as_names
from fastpsr.trials.labels import Vocabulary

Columns = str | int | Sequence[str | int] | None


class ReadOptions(TypedDict, total=False):
    """The keywords of `load`, which `apply` shares."""

    key: Any
    tar: Any
    non: Any
    score: Columns
    label: Columns
    ids: Columns
    key_ids: Columns
    target: Columns
    non_target: Columns
    decimal: Literal["point", "comma"] | None
    speakers: Columns
    speaker_pattern: str | None
    where: Mapping[str, object] | None
    allow_missing: bool
    threads: int | None


@dataclass(frozen=True)
class Options:
    """The same, checked and in one shape. `ids` of None leaves them to be worked out."""

    key: Any = None
    tar: tuple[Any, ...] = ()
    non: tuple[Any, ...] = ()
    score: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    ids: tuple[str, ...] | None = None
    key_ids: tuple[str, ...] | None = None
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    decimal: str | None = None
    where: Mapping[str, object] = field(default_factory=dict)
    allow_missing: bool = False
    speakers: tuple[str, ...] = ()
    speaker_pattern: str | None = None

    @classmethod
    def of(cls, given: ReadOptions) -> Self:
        if unknown := set(given) - set(ReadOptions.__annotations__):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if given.get("decimal") not in (None, "point", "comma"):
            raise InputError(f"--decimal must be point or comma, not {given['decimal']!r}.")
        if not isinstance(given.get("where") or {}, Mapping):
            raise InputError('where must map names to values, as in {"gender": "f"}.')
        return cls(
            given.get("key"),
            _several(given.get("tar")),
            _several(given.get("non")),
            _names(given.get("score")) or (),
            _names(given.get("label")) or (),
            _names(given.get("ids")),
            _names(given.get("key_ids")),
            Vocabulary.of(_names(given.get("target")) or (), _names(given.get("non_target")) or ()),
            given.get("decimal"),
            given.get("where") or {},
            given.get("allow_missing", False),
            _names(given.get("speakers")) or (),
            given.get("speaker_pattern"),
        )


def _names(columns: Columns) -> tuple[str, ...] | None:
    if columns is None:
        return None
    names = as_names(
        [str(c) for c in columns] if isinstance(columns, list | tuple) else str(columns)
    )
    return tuple(name for name in names if name)


def _several(files: Any) -> tuple[Any, ...]:
    return () if files is None else tuple(files) if isinstance(files, list | tuple) else (files,)
