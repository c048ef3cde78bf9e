"""The options that say how a plot looks."""

from dataclasses import dataclass
from inspect import signature
from typing import Annotated, Any

import fastpsr
from fastpsr.cli.options import flag, text
from fastpsr.errors import InputError

_PANEL = "The picture"


@dataclass
class Picture:
    """Each field is a keyword of `fastpsr.plots`, and suits the plots that have that keyword."""

    title: Annotated[str | None, text("TEXT", "The plot's title.", _PANEL)] = None
    xlim: Annotated[
        str | None,
        text(
            "LOW,HIGH",
            "The limits of the x axis: rates in per cent, logs in the plot's base. "
            "Either may be blank.",
            _PANEL,
        ),
    ] = None
    ylim: Annotated[str | None, text("LOW,HIGH", "The same for the y axis.", _PANEL)] = None
    width: Annotated[
        float | None,
        text(
            "INCHES",
            "The figure's width. Try 3.5 for a journal's column. Default: about 5.",
            _PANEL,
        ),
    ] = None
    base: Annotated[
        str | None,
        text(
            "e|10", "The base of the logarithms. Default: 10 for tippett and ece, else e.", _PANEL
        ),
    ] = None
    target_name: Annotated[
        str | None, text("TEXT", "tippett, distributions: what to call the targets.", _PANEL)
    ] = None
    non_target_name: Annotated[
        str | None, text("TEXT", "The same for the non-targets.", _PANEL)
    ] = None
    crossing: Annotated[
        bool,
        flag("--crossing", "tippett: let the targets' curve rise, to cross the other.", _PANEL),
    ] = False
    log_density: Annotated[
        bool, flag("--log-density", "distributions: a log scale, to show the tails.", _PANEL)
    ] = False
    marks: Annotated[
        str | None,
        text("yes|no", "det: mark the operating points. Default: for up to three curves.", _PANEL),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        given = {k: v for k, v in vars(self).items() if v is not None and v is not False}
        for name in given.keys() & {"xlim", "ylim"}:
            given[name] = limits(given[name], f"--{name}")
        if self.marks is not None:
            if self.marks not in ("yes", "no"):
                raise InputError(f"--marks takes yes or no, not {self.marks!r}.")
            given["marks"] = self.marks == "yes"
        return given

    def check(self, kind: str) -> None:
        """Refuse what does not suit that kind of plot, before any scores are read."""
        from fastpsr.plots.canvas import checked_width
        from fastpsr.plots.scales import log_base

        for name in self.options:
            if not _takes(kind, name):
                kinds = [other for other in fastpsr.plots.__all__ if _takes(other, name)]
                raise InputError(
                    f"`plot {kind}` takes no --{name.replace('_', '-')}, which is for "
                    f"{', '.join(kinds)}. Leave that out."
                )
        log_base(self.options.get("base", "e"))
        if self.width is not None:
            checked_width(self.width)


def _takes(kind: str, keyword: str) -> bool:
    return keyword in signature(getattr(fastpsr.plots, kind)).parameters


def limits(given: str, flag: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in given.split(","))
    except ValueError:
        raise InputError(
            f"{flag} takes two numbers, such as 0.1,20, or one and a blank, such as ,20; "
            f"not {given!r}."
        ) from None
    return low, high
