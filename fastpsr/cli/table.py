"""Which test sets `table` reads."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import fastpsr
from fastpsr.cli.inputs import WeightedInputs
from fastpsr.cli.options import Points, text
from fastpsr.cli.reading import FOR_EACH_SYSTEM
from fastpsr.cli.rows import named_rows, short_names
from fastpsr.errors import InputError, counted, listed
from fastpsr.notes.note import gathering, once, warn

PANEL = "The table"
_SET = "{set}"


@dataclass
class TableInputs:
    """The files of each test set. This `key` takes the place of the option that `inputs` has."""

    inputs: WeightedInputs
    points: Points
    key: Annotated[
        list[str] | None,
        text(
            "FILE",
            "The file with each trial's label and conditions. Give one for each test set.",
            PANEL,
        ),
    ] = None
    set: Annotated[
        list[str] | None,
        text("NAMES", "The test sets' names, which replace {set} in file names.", PANEL),
    ] = None
    model: Annotated[
        list[str] | None, text("FILE", "A system's model, or a fusion. Repeatable.", PANEL)
    ] = None

    @property
    def protected(self) -> list[str]:
        """All the files that the options name."""
        paths = [*(self.model or ())]
        for inputs, points in self._sets().values():
            paths += [*inputs.files.protected, *points.under.files]
        return [path for path in paths if path]

    def load(self) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The first argument of `table`, its keywords for the points, and the files read."""
        from fastpsr.scores.scores import meanings_in, provenance_of

        sets = self._sets()
        models = [fastpsr.load_model(path) for path in self.model or ()]
        systems: dict[str, Any] = {}
        paths: list[str] = []
        orders: set[tuple[str, ...]] = set()  # of the systems' names, in each test set
        for name, (inputs, points) in sets.items():
            with gathering() as notes:
                scores = inputs.unnamed().under(points.under).load(*models)
            if len(sets) > 1 and inputs.files.inputs == self.inputs.files.inputs:
                # Each key is then meant to name only some of the scores.
                notes = [note for note in notes if note.kind != "unnamed_scores"]
                scores._provenance = replace(provenance_of(scores), warnings=once(*notes))
            warn(*notes)
            paths += provenance_of(scores).paths
            orders.add(tuple(each.name for each in meanings_in(scores) if each.is_named))
            rows = named_rows(self.inputs.files, scores, models, self.model or (), each_system=True)
            for label, system in rows:
                if name is None:
                    systems[label] = system
                else:
                    systems.setdefault(label, {})[name] = system
        are_shuffled = len(orders) > 1 and len({frozenset(order) for order in orders}) == 1
        if self.inputs.files.name and are_shuffled:
            raise InputError(
                "the test sets have their systems in different orders, so --name would mix them "
                "up. Leave it out."
            )
        each = {name: points for name, (_, points) in sets.items()}
        keywords = next(iter(each.values())).worded
        if len(each) > 1 and keywords["asv"]:
            keywords["asv"] = {name: points.options["asv"] for name, points in each.items()}
        return systems, keywords, paths

    def _sets(self) -> dict[str | None, tuple[WeightedInputs, Points]]:
        """Each test set's options, by its name. A lone set has no name."""
        keys: list[str | None] = [*self.key] if self.key else [None]
        names = [name.strip() for given in self.set or () for name in given.split(",")]
        files = replace(self.inputs.files, key=None)
        scores = [*files.files, *files.vector_files, *filter(None, keys)]
        has_placeholder = any(_SET in path for path in scores)
        if has_placeholder and not names:
            raise InputError(f"{_SET} in a file's name stands for each --set. Add --set dev,eval.")
        if len(keys) == 1 and not names:
            return {None: self._set(_SET, keys[0])}
        names = names or short_names([key or "" for key in keys])
        if len(keys) == 1 and (has_placeholder or len(names) == 1):
            keys *= len(names)
        if len(keys) != len(names):
            raise InputError(
                f"--set has {counted(len(names), 'name')}. Give a --key for each, or put {_SET} in "
                "the names of the files that differ."
            )
        if len({*names}) < len(names) or not all(names):
            raise InputError(f"the test sets are {listed(names)}. Give each its own name or key.")
        if len(names) > 1 and any(path == "-" or Path(path).is_fifo() for path in files.files):
            raise InputError("a pipe cannot be read for each test set. Give the scores as a file.")
        return {name: self._set(name, key) for name, key in zip(names, keys, strict=True)}

    def _set(self, name: str, key: str | None) -> tuple[WeightedInputs, Points]:
        """The options with this key, and with `name` for each {set} in a file's name."""

        def filled(options: Any, *fields: str) -> Any:
            changes = {}
            for field in fields:
                if isinstance(value := getattr(options, field), list):
                    changes[field] = [path.replace(_SET, name) for path in value]
                elif value:
                    changes[field] = value.replace(_SET, name)
            return replace(options, **changes)

        paths = "inputs", "key", "tar", "non", "meta", "row_speakers", "column_speakers"
        vectors = *FOR_EACH_SYSTEM, "enrolments", "speakers", "ids"
        files = filled(replace(self.inputs.files, key=key), *paths, *vectors)
        under = filled(self.points.under, "asv", "asv_key")
        return replace(self.inputs, files=files), replace(self.points, under=under)
