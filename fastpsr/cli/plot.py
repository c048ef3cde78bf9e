"""The work behind `fastpsr plot`: which options suit each kind, and what to draw."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.inputs import WeightedInputs
from fastpsr.cli.options import argument, text
from fastpsr.cli.picture import Picture
from fastpsr.cli.rows import EachSystem, shown_systems
from fastpsr.cli.terminal import say
from fastpsr.engine.cluster import Client
from fastpsr.errors import InputError, MissingTrials
from fastpsr.notes.note import Note, warn
from fastpsr.support.atomic import check_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("det", "roc", "bayes", "ece", "tippett", "distributions", "pav", "omega", "sweep")
_MOST_VALUES = 30  # of --by: no legend holds more


@dataclass(kw_only=True)
class Plot:
    """The options of `plot`. They are checked as they are gathered, before any work."""

    kind: Annotated[str, argument("KIND", ", ".join(KINDS) + ".")]
    inputs: WeightedInputs
    output: options.Output
    drop_invalid: options.DropInvalid = False
    points: options.Points
    model: Annotated[list[str] | None, text("FILE", "Plot this model's LLRs. Repeatable.")] = None
    each_system: EachSystem = False
    by: Annotated[str | None, text("COLS", "Draw a curve for each value.")] = None
    against: options.Against = None
    elub: options.ClipToElub = None
    name: Annotated[
        list[str] | None, text("TEXT", "Each curve's name in the legend. Repeatable.")
    ] = None
    picture: Picture
    grid: options.Grid
    csv: Annotated[str | None, text("FILE", "Write the plotted points too.")] = None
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
            raise InputError("-o and --csv name the same file.")

    def draw(self, executor: Client) -> "Axes":
        from fastpsr.calibration.llrs import is_clipped
        from fastpsr.display.parts import bounds_in_words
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
        keywords = self.points.options
        keywords["drop_invalid"] = self.drop_invalid
        keywords["elub"] = False  # unless it is given below
        curves = []
        for label, (system, model) in systems:
            curves_of = partial(fastpsr.curves, model=model, executor=executor, **keywords)
            if is_clipped(model, self.elub):
                # As in `evaluate`, the values of --by share the bounds of all the trials.
                whole = curves_of(scores=system, label=label, elub=True)
                assert whole._bounds
                say("note", f"clipped {label} to the ELUB: {bounds_in_words(whole._bounds)}")
                curves_of = partial(curves_of, elub=whole._bounds)
            if self.by or self.against:
                named = f"{label}: " if len(systems) > 1 or self.name else ""
                curves += self._by_value(system, named, curves_of, in_place=bool(executor))
            elif is_clipped(model, self.elub):
                curves.append(whole)
            else:
                curves.append(curves_of(scores=system, label=label))
        return plot(*curves)

    def _by_value(
        self,
        scores: "fastpsr.Scores",
        prefix: str,
        curves_of: "Callable[..., fastpsr.Curves]",
        *,
        in_place: bool,
    ) -> "list[fastpsr.Curves]":
        """The curves of each value that has both classes."""
        from fastpsr.evaluation.grouping import count_ungrouped, grouped
        from fastpsr.protocols.plans import Planner
        from fastpsr.scores.scores import source_of
        from fastpsr.trials.conditions import MIXED, as_names, census, mixed_in_words, partitions
        from fastpsr.trials.provenance import Action, Step

        source, by, against = source_of(scores), as_names(self.by), as_names(self.against)
        title = ",".join(by + against)
        values = len(census(source, partitions(source, by + against)).keys() - {MIXED})
        if values > _MOST_VALUES:
            raise InputError(
                f"{title} has {values:,} values, and a plot can show {_MOST_VALUES}. Choose some "
                "with --where."
            )
        common = Planner.of(**self.points.under.options).in_every_group
        steps = [Step(Action.WHERE, name) for name in by + against]  # which narrow --asv too
        curves, notes = [], []
        for value, tables in grouped(source, by, against, common, in_place=in_place):
            try:
                group = scores._with(tables, *steps)
                curves.append(curves_of(group, label=f"{prefix}{title} = {value}"))
            except MissingTrials as error:
                notes.append(Note("no_curve", f"for {title} = {value!r}", why=str(error)))
        if mixed := count_ungrouped(source, by, against, common):
            notes.append(
                Note("mixed_in_no_curve", mixed=mixed_in_words(mixed, source, by + against))
            )
        if not curves:
            raise InputError(
                f"no value of {title} has a curve. For one, {notes[0]} To set each value's "
                f"non-targets against all the targets, use --against {title}."
            )
        warn(*notes)
        return curves

    def _refuse_unused(self) -> None:
        given = _given(self) - {"kind", "output", "csv", "threads"} - _given(self.picture)
        if self.kind == "omega":
            unused = given - {"rule", "tau"}
        elif self.kind == "sweep":
            unused = given - {"inputs"}
        else:
            unused = given & {"rule", "tau"}
        if unused:
            name = min(unused)
            what = "scores" if name == "inputs" else "--" + name.replace("_", "-")
            raise InputError(f"`plot {self.kind}` takes no {what}. Leave that out.")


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
