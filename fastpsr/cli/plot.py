"""The work behind `fastpsr plot`: which options suit each kind, and what to draw."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.identify import Searching
from fastpsr.cli.inputs import WeightedInputs
from fastpsr.cli.options import argument, text
from fastpsr.cli.picture import Picture
from fastpsr.cli.rows import EachSystem, shown_systems
from fastpsr.cli.terminal import say
from fastpsr.display.phrases import bounds_in_words
from fastpsr.engine.cluster import Client
from fastpsr.errors import InputError
from fastpsr.support.atomic import check_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastpsr.evaluation.systems import System

_OF_SCORES = "det", "roc", "bayes", "ece", "tippett", "distributions", "pav"
_OF_SEARCHES = "cmc", "fnir"
KINDS = (*_OF_SCORES, *_OF_SEARCHES, "omega", "sweep")
_MOST_VALUES = 30  # of --by: no legend holds more


@dataclass(kw_only=True)
class Plot:
    """The options of `plot`. They are checked on construction, before any work."""

    kind: Annotated[str, argument("KIND", ", ".join(KINDS) + ".")]
    inputs: WeightedInputs
    output: options.Output
    failures: options.Failures
    points: options.Points
    model: Annotated[list[str] | None, text("FILE", "Plot this model's LLRs. Repeatable.")] = None
    each_system: EachSystem = False
    by: Annotated[str | None, text("COLS", "Draw a curve for each value of these columns.")] = None
    against: options.Against = None
    elub: options.ClipToElub = None
    name: Annotated[
        list[str] | None, text("TEXT", "Each curve's name in the legend. Repeatable.")
    ] = None
    searching: Searching
    picture: Picture
    grid: options.Grid
    csv: Annotated[str | None, text("FILE", "Also write the plotted points, as CSV.")] = None
    scheduler: options.Scheduler = None

    def __post_init__(self) -> None:
        from fastpsr.plots.files import picture_format

        if self.kind not in KINDS:
            raise InputError(f"KIND must be one of {', '.join(KINDS)}, not {self.kind!r}.")
        self._refuse_unused()
        self.picture.check(self.kind)
        picture_format(self.output)
        read = [*self.inputs.files.protected, *(self.model or ()), *self.points.under.files]
        self._targets = {check_output(path, read) for path in (self.output, self.csv) if path}
        if self.csv and len(self._targets) == 1:
            raise InputError("-o and --csv name the same file. Give each its own.")

    def draw(self, executor: Client) -> "Axes":
        from fastpsr.scores.scores import provenance_of

        plot: Callable[..., Axes] = partial(
            getattr(fastpsr.plots, self.kind), **self.picture.options
        )
        if self.kind == "omega":
            return plot(**self.grid.options)
        if self.kind == "sweep":
            return plot(_sweep_document(self.inputs.files.files))
        inputs = self.inputs.under(self.points.under)
        scores, systems = shown_systems(inputs, self.model or [], each_system=self.each_system)
        for path in self._targets:
            check_output(path, provenance_of(scores).paths)
        if self.kind in _OF_SEARCHES:
            return plot(*self._identifications(systems, executor))
        self._check_few_groups(scores)
        keywords: dict[str, Any] = self.points.worded | self.failures.options | {"elub": self.elub}
        keywords |= {"by": self.by, "against": self.against, "executor": executor}
        is_named = len(systems) > 1 or self.name or not (self.by or self.against)
        curves = []
        for label, (own, model) in systems:
            found = fastpsr.curves(own, model, label=label if is_named else "", **keywords)
            curves += found if isinstance(found, list) else [found]
            if bounds := curves[-1]._bounds:
                say("note", f"clipped {label} to the ELUB: {bounds_in_words(*bounds)}")
        return plot(*curves)

    def _identifications(
        self, systems: "Sequence[tuple[str, System]]", executor: Client
    ) -> "Iterator[fastpsr.Identification]":
        keywords: dict[str, Any] = vars(self.searching) | self.failures.options
        keywords |= {"by": self.by, "terms": self.points.under.terms, "executor": executor}
        is_named = len(systems) > 1 or self.name or not self.by
        for label, (scores, model) in systems:
            result = fastpsr.identify(scores, model, label=label if is_named else "", **keywords)
            _check_few(result.by, len(result.groups))
            yield result

    def _check_few_groups(self, scores: "fastpsr.Scores") -> None:
        from fastpsr.scores.scores import source_of
        from fastpsr.trials.conditions import MIXED, as_names, census, partitions

        source, names = source_of(scores), as_names(self.by) + as_names(self.against)
        if names:
            _check_few(names, len(census(source, partitions(source, names)).keys() - {MIXED}))

    def _refuse_unused(self) -> None:
        given = _given(self) - {"kind", "output", "csv", "threads"} - _given(self.picture)
        if self.kind == "omega":
            unused = given - {"rule", "tau"}
        elif self.kind == "sweep":
            unused = given - {"inputs"}
        elif self.kind in _OF_SEARCHES:
            of_trials = _given(self.points) | _given(self.inputs.weighting) | {"against", "elub"}
            unused = given & (of_trials - {"terms", "target", "non_target", "spoof"})
            unused |= given & {"rule", "tau", "fnir_rank" if self.kind == "cmc" else ""}
        else:
            unused = given & {"rule", "tau", *vars(self.searching)}
        if unused:
            name = min(unused)
            what = "scores" if name == "inputs" else "--" + name.replace("_", "-")
            raise InputError(f"`plot {self.kind}` takes no {what}. Leave that out.")


def _check_few(names: Sequence[str], values: int) -> None:
    if values > _MOST_VALUES:
        raise InputError(
            f"{','.join(names)} has {values:,} values, and a plot can show {_MOST_VALUES}. "
            "Choose some with --where."
        )


def _given(group: Any) -> set[str]:
    """The options in a group, and in the groups inside it, that differ from their defaults."""
    names: set[str] = set()
    for field in fields(group):
        value = getattr(group, field.name)
        if is_dataclass(value):
            names |= _given(value)
        elif value != field.default:
            names.add(field.name)
    return names


def _sweep_document(files: list[str]) -> Any:
    try:
        (path,) = files
        return json.loads(sys.stdin.read() if path == "-" else Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"`plot sweep` takes one file, which holds what `sweep --json` printed ({error})."
        ) from None
