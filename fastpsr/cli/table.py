"""The options of `table`: which test sets to read, which rows they give, and how to write them."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fastpsr
from fastpsr import display
from fastpsr.cli.inputs import WeightedInputs, as_models_know, label_of
from fastpsr.cli.options import Points, text
from fastpsr.cli.terminal import Result
from fastpsr.errors import FastpsrWarning, InputError, counted, listed
from fastpsr.support.atomic import check_output, replacing

if TYPE_CHECKING:
    from fastpsr.evaluation.systems import System

_SET = "{set}"
_TABLE = "The table"
_ENDINGS = {".csv": "csv", ".md": "markdown", ".markdown": "markdown", ".tex": "latex"}


@dataclass
class TableOutput:
    """Where the table goes, and in which format."""

    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="A .csv, .md or .tex.", rich_help_panel=_TABLE
        ),
    ] = None
    format: Annotated[
        str | None, text("FORMAT", "csv, markdown or latex. Default: by the output's name.", _TABLE)
    ] = None

    def check(self, inputs: Sequence[str]) -> None:
        if self.format not in (None, *_ENDINGS.values()):
            raise InputError(f"--format must be csv, markdown or latex, not {self.format!r}.")
        if self._file:
            check_output(self._file, inputs)
            if not self._kind:
                raise InputError(
                    f"the name {self._file} does not tell a format. End it in .csv, .md or .tex, "
                    "or add --format."
                )

    def result(self, table: "fastpsr.Tabulation", inputs: Sequence[str]) -> Result:
        document = table.to_dict()
        parts = display.typeset.terminal(table._laid_out())
        if not self._kind:
            return Result(document, parts)
        writers = {"csv": table.to_csv, "markdown": table.to_markdown, "latex": table.to_latex}
        content = writers[self._kind]()
        if not self._file:
            return Result(document, content.splitlines())
        with replacing(self._file, inputs) as draft:
            draft.write_text(content, encoding="utf-8")
        return Result(document | {"output": self._file}, [*parts, f"Wrote {self._file}"])

    @property
    def prints_a_format(self) -> bool:
        return bool(self.format and not self._file)

    @property
    def _file(self) -> str | None:
        return None if self.output == "-" else self.output

    @property
    def _kind(self) -> str | None:
        return self.format or _ENDINGS.get(Path(self._file or "").suffix.lower())


@dataclass
class TableInputs:
    """The files of each test set. This `key` takes the place of the option that `inputs` has."""

    inputs: WeightedInputs
    points: Points
    key: Annotated[
        list[str] | None, text("FILE", "Labels and conditions. One for each test set.", _TABLE)
    ] = None
    set: Annotated[
        list[str] | None,
        text("NAMES", "The test sets' names, which replace {set} in file names.", _TABLE),
    ] = None
    model: Annotated[
        list[str] | None, text("FILE", "A system's model, or a fusion. Repeatable.", _TABLE)
    ] = None

    @property
    def protected(self) -> list[str]:
        """All the files that the options name."""
        paths: list[str | None] = [*(self.model or ())]
        for inputs, points in self._sets().values():
            paths += [*inputs.files.protected, points.under.protocol]
            paths += [points.under.asv, points.under.asv_key]
        return [path for path in paths if path]

    def load(self) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The first argument of `table`, its keywords for the points, and the files read."""
        from fastpsr.trials.scores import meanings_in, provenance_of

        sets = self._sets()
        models = [fastpsr.load_model(path) for path in self.model or ()]
        systems = dict[str, Any]()
        paths, orders = list[str](), set[tuple[str, ...]]()
        for name, (inputs, points) in sets.items():
            with warnings.catch_warnings():
                if len(sets) > 1 and inputs.files.inputs == self.inputs.files.inputs:
                    # Each key is then meant to name only some of the scores.
                    warnings.filterwarnings("ignore", "left out .* does not name", FastpsrWarning)
                scores = inputs.unnamed().under(points.under).load(*models)
            paths += provenance_of(scores).paths
            orders.add(tuple(each.name for each in meanings_in(scores) if each.is_named))
            for label, system in self._rows(scores, models).items():
                if name is None:
                    systems[label] = system
                else:
                    systems.setdefault(label, {})[name] = system
        if self.inputs.files.name and len(orders) > 1 and len({*map(frozenset, orders)}) == 1:
            raise InputError(
                "the test sets have their systems in different orders, so --name would mix them "
                "up. Leave it out."
            )
        each = {name: points for name, (_, points) in sets.items()}
        keywords = next(iter(each.values())).options
        if len(each) > 1 and keywords["asv"]:
            keywords["asv"] = {name: points.options["asv"] for name, points in each.items()}
        return systems, keywords, paths

    def _sets(self) -> dict[str | None, tuple[WeightedInputs, Points]]:
        keys: list[str | None] = [*self.key] if self.key else [None]
        names = [name.strip() for given in self.set or () for name in given.split(",")]
        files = replace(self.inputs.files, key=None)
        scores = [*files.files, *filter(None, keys)]
        has_blank = any(_SET in path for path in scores)
        if has_blank and not names:
            raise InputError(f"{_SET} in a file's name stands for each --set. Add --set dev,eval.")
        if len(keys) == 1 and not names:
            return {None: self._set(_SET, keys[0])}
        names = names or _short_names([key or "" for key in keys])
        if len(keys) == 1 and (has_blank or len(names) == 1):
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
        def filled(options: Any, *fields: str) -> Any:
            changes = {}
            for field in fields:
                if isinstance(value := getattr(options, field), list):
                    changes[field] = [path.replace(_SET, name) for path in value]
                elif value:
                    changes[field] = value.replace(_SET, name)
            return replace(options, **changes)

        paths = "inputs", "key", "tar", "non", "meta", "row_speakers", "column_speakers"
        files = filled(replace(self.inputs.files, key=key), *paths)
        under = filled(self.points.under, "asv", "asv_key")
        return replace(self.inputs, files=files), replace(self.points, under=under)

    def _rows(self, scores: "fastpsr.Scores", models: "list[fastpsr.Model]") -> "dict[str, System]":
        """Each system, through its own models if it has any, and then each fusion."""
        from fastpsr.evaluation.systems import places_for, systems_at

        count, names = scores.n_systems, self.inputs.files.name or []
        renamed = as_models_know(scores, names[:count], models)
        scores = renamed or scores
        called = self._system_names(scores)
        if len(names) >= count and not renamed:
            called = names[:count]
        found = list(zip(places_for(scores, models), models, self.model or (), strict=True))
        wanted: list[tuple[list[int], fastpsr.Model | None]] = []
        labels = []
        for place, name in enumerate(called):
            own = [(model, path) for places, model, path in found if places == [place]]
            wanted += [([place], model) for model, _ in own] or [([place], None)]
            if len(own) < 2:
                labels.append(name)
            else:
                labels += [f"{name} by {path}" if count > 1 else path for _, path in own]
        fusions = [each for each in found if len(each[0]) > 1]
        wanted += [(places, model) for places, model, _ in fusions]
        if len(names) == len(wanted) and not (renamed and count > 1):
            labels = names
        elif len(names) == count + len(fusions):
            labels += names[count:] or [path for _, _, path in fusions]
        elif len(names) in (0, count):
            labels += [path for _, _, path in fusions]
        else:
            raise InputError(
                f"--name has {listed(names)} for {counted(count, 'system')} in "
                f"{counted(len(wanted), 'row')}. Give one for each system, then each fusion."
            )
        if twice := [label for label, times in Counter(labels).items() if times > 1]:
            raise InputError(f"two rows are called {listed(twice)}. Give each a --name of its own.")
        return dict(zip(labels, systems_at(scores, wanted), strict=True))

    def _system_names(self, scores: "fastpsr.Scores") -> list[str]:
        """A file's name as it was typed is the same for every test set."""
        from fastpsr.trials.scores import meanings_in

        files = self.inputs.files
        typed = [] if files.shards else files.inputs or files.tar or []
        return [
            _short_names(typed)[i]
            if len(typed) == scores.n_systems and not system.is_named
            else label_of(scores.system(i), i + 1)
            for i, system in enumerate(meanings_in(scores))
        ]


def _short_names(paths: Sequence[str]) -> list[str]:
    """The files' own names, if those tell them apart."""
    names = [Path(path).name or path for path in paths]
    return names if len(set(names)) == len(names) else list(paths)
