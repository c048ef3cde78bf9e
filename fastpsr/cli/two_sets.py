"""The two sets that `sweep` reads: one to train on, and one to measure on."""

import os
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Argument

import fastpsr
from fastpsr.cli.options import Protocol, Weighting, text
from fastpsr.cli.reading import FOR_EACH_SYSTEM, Reading
from fastpsr.errors import InputError


@dataclass(kw_only=True)
class TwoSets:
    """Both are read with the same options, apart from their keys and their embeddings."""

    dev: Annotated[str | None, Argument(metavar="DEV", help="Scores to train on.")] = None
    test: Annotated[
        str | None,
        Argument(
            metavar="TEST",
            help="Scores to measure on. In place of both, give --embeddings for each, or once with "
            "two keys. --speakers and --ids then take a file for each: dev.txt,test.txt.",
        ),
    ] = None
    reading: Reading
    weighting: Weighting
    dev_key: Annotated[str | None, text("FILE", "The labels of DEV.")] = None
    test_key: Annotated[str | None, text("FILE", "The labels of TEST.")] = None

    def __post_init__(self) -> None:
        embeddings = len(self.reading.embeddings or ())
        has_scores = self.dev is not None and self.test is not None
        has_vectors = embeddings == 2 or (embeddings == 1 and self.dev_key and self.test_key)
        if embeddings > 2 or not (has_scores or (has_vectors and self.dev is None)):
            raise InputError(
                "sweep needs two sets. Give DEV and TEST; or --embeddings twice, for each in that "
                "order; or --embeddings once, with --dev-key and --test-key."
            )

    @property
    def protected(self) -> list[str]:
        named = [self.dev, self.test, self.dev_key, self.test_key]
        return [*filter(None, named), *self.reading.protected]

    def load(self, protocol: Protocol, wanted: tuple[str, ...]) -> "list[fastpsr.Scores]":
        dev, test = (self._reading_of(half).under(protocol) for half in range(2))
        sets = []
        for reading, path, key in (dev, self.dev, self.dev_key), (test, self.test, self.test_key):
            paths = [] if path is None else [path]
            sets.append(self.weighting(reading.read(*paths, key=key, wanted=wanted)))
        self._check_shared(sets, dev.speakers, test.speakers)
        return sets

    @property
    def _has_vectors_for_each(self) -> bool:
        sides = self.reading.embeddings, self.reading.test_embeddings
        return any(len(files or ()) == 2 for files in sides)

    @property
    def _file_for_each(self) -> str:
        if self.reading.test_embeddings:
            return "two files for DEV and two for TEST: dev_enrol,dev_test,test_enrol,test_test"
        return "a file for DEV and one for TEST: dev.txt,test.txt"

    def _reading_of(self, half: int) -> Reading:
        """The options for DEV (0) or TEST (1). An option with files for both lists DEV's first."""
        reading = self.reading
        own: dict[str, Any] = {}
        for name in FOR_EACH_SYSTEM:
            if len(files := getattr(reading, name) or ()) == 2:
                own[name] = [files[half]]
        if self._has_vectors_for_each:
            sides = 2 if reading.test_embeddings else 1
            files_per_set = {"speakers": sides, "enrolments": 1}
            if self.dev is None:  # or else --ids names the columns of DEV and TEST
                files_per_set["ids"] = sides
            for name, each in files_per_set.items():
                files = (getattr(reading, name) or "").split(",")
                if len(files) == 2 * each and all(map(_is_file, files)):
                    own[name] = ",".join(files[half * each :][:each])
            if reading.ids and "ids" in files_per_set and "ids" not in own:
                raise InputError(f"--ids needs {self._file_for_each}.")
        return replace(reading, **own)

    def _check_shared(self, sets: "list[fastpsr.Scores]", *speakers: str | None) -> None:
        """Refuse a list that is matched by row number to different arrays in DEV and TEST."""
        from fastpsr.formats.shards import identity
        from fastpsr.scores.scores import provenance_of

        is_split = speakers[0] != self.reading.speakers
        own = {name for each in speakers if is_split for name in (each or "").split(",")}
        dev, test = (provenance_of(each).by_row for each in sets)
        for table in {name for name, _ in dev} & {name for name, _ in test} - own:
            arrays = [
                {rows and identity(rows) for name, rows in s if name == table} for s in (dev, test)
            ]
            if arrays[0] != arrays[1]:
                raise InputError(
                    f"{table} has no ids but the rows' numbers, so it cannot serve both DEV and "
                    f"TEST. Save the vectors with ids, or give --speakers or --ids "
                    f"{self._file_for_each}. If its rows are speakers, "
                    "name its first column 'speaker'."
                )


def _is_file(name: str) -> bool:
    """Whether the name is a file, or an array in one (FILE:NAME), and not a column."""
    from fastpsr.formats.opening import split_path

    return os.path.lexists(split_path(name)[0])
