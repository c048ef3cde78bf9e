"""The work behind `fastpsr report`: its own options, and one system or several."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import fastpsr
from fastpsr.cli.inputs import WeightedInputs, load_model
from fastpsr.cli.options import flag, text
from fastpsr.cli.picture import Picture, limits
from fastpsr.cli.rows import shown_systems
from fastpsr.errors import InputError, listed

if TYPE_CHECKING:
    from fastpsr.reporting.report import Named

_PANEL, _PLOTS = "The page", "Its plots"
_MOST_BYTES = 1 << 20


@dataclass
class Page:
    """How the report is worded. Each field is a keyword of `fastpsr.report`."""

    title: Annotated[str | None, text("TEXT", "The report's title.", _PANEL)] = None
    base: Annotated[
        str | None, text("e|10", "The base of its logarithms. Default: 10.", _PANEL)
    ] = None
    target_name: Annotated[
        str | None, text("TEXT", "What to call the targets, as in 'same firearm'.", _PANEL)
    ] = None
    non_target_name: Annotated[
        str | None, text("TEXT", "The same for the non-targets.", _PANEL)
    ] = None
    sources: Annotated[
        str | None,
        text("NOUN[,PLURAL]", "What to call a speaker, as in firearm or person,people.", _PANEL),
    ] = None
    notes: Annotated[
        str | None,
        text("FILE", "Your own text, such as the propositions and the conclusion.", _PANEL),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | ({"notes": _text_of(self.notes)} if self.notes is not None else {})


@dataclass
class Plots:
    """The options of `plot` that also apply to a report's plots."""

    xlim: Annotated[
        list[str] | None,
        text(
            "[KIND=]LOW,HIGH",
            "The limits of a plot's x axis, such as tippett=-4,4. KIND is det by default.",
            _PLOTS,
        ),
    ] = None
    ylim: Annotated[
        list[str] | None,
        text("[KIND=]LOW,HIGH", "The same for the y axis. Both are repeatable.", _PLOTS),
    ] = None
    crossing: Annotated[
        bool,
        flag(
            "--crossing", "In the Tippett plot, draw the share of targets below each LLR.", _PLOTS
        ),
    ] = False
    log_density: Annotated[
        bool, flag("--log-density", "Give the distributions a log scale.", _PLOTS)
    ] = False
    marks: Annotated[str | None, text("yes|no", "Mark the DET's operating points.", _PLOTS)] = None

    @property
    def options(self) -> dict[str, Any]:
        kinds = {
            "det": Picture(marks=self.marks).options,
            "tippett": Picture(crossing=self.crossing).options,
            "distributions": Picture(log_density=self.log_density).options,
        }
        for name, values in (("xlim", self.xlim), ("ylim", self.ylim)):
            for value in values or ():
                kind, _, ends = value.rpartition("=")
                kinds.setdefault(kind or "det", {})[name] = limits(ends, f"--{name}")
        return {"plots": kinds}


def _text_of(path: str) -> str:
    from fastpsr.engine.files import reading

    with reading(path), Path(path).open("rb") as stream:
        content = stream.read(_MOST_BYTES + 1)
    try:
        if len(content) <= _MOST_BYTES and b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise InputError(
        f"--notes takes plain text in UTF-8, of at most 1 MB. Save {path} again in that encoding."
    )


def to_report(
    inputs: WeightedInputs, paths: list[str], *, each_system: bool
) -> "tuple[fastpsr.Scores | Named, fastpsr.Model | None]":
    """The scores and the model to give `fastpsr.report`. A lone model takes all the inputs."""
    if len(paths) == 1 and not each_system:
        model = load_model(paths[0])
        return inputs.load(model), model
    _, systems = shown_systems(inputs, paths, each_system=each_system)
    if len(systems) == 1:
        return systems[0][1]
    names = [name for name, _ in systems]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(
            f"two systems are called {listed(sorted(repeated))}. Give each its own --name."
        )
    return dict(systems), None


def document_of(result: "fastpsr.Evaluation | fastpsr.Tabulation") -> dict[str, Any]:
    """The JSON document, as `table` prints it. A single system also has `evaluate`'s keys."""
    if isinstance(result, fastpsr.Tabulation):
        return result.to_dict()
    row = fastpsr.TabulationRow("", None, result, None, {})
    return result.to_dict() | {"rows": [row.to_dict()], "baseline": None}
