"""A report's plots, with their captions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastpsr import plots
from fastpsr.evaluation.curves import Curves
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.plots.lines import COLOURS, FEW_SYSTEMS
from fastpsr.reporting.cells import evenly
from fastpsr.reporting.markup import Element, Figure, Figures
from fastpsr.reporting.systems import MOST_GROUPS, Reported, eer_key
from fastpsr.reporting.wording import Wording, joined

_WIDTH = 3.5  # inches: half of A4's text, so that the type prints at its own size
_LOWER_LEFT = "Lower left is better."


def overall(systems: list[Reported], words: Wording) -> list[Element]:
    """Those of all the trials. Raw scores are left out of the plots that are about LLRs."""
    # Colours go by position, so the systems that are in every plot come first.
    ordered = sorted(systems, key=lambda each: not each.has_llrs)
    curves = [_labelled(each.curves, each.name, each) for each in ordered]
    caption = (
        f"The two error rates, as the threshold moves. {_LOWER_LEFT} A diamond marks the equal "
        "error rate."
    )
    if eer_key(systems[0].result) == "sasv_eer" and systems[0].result.weighted:
        caption += " It is that of the weighted trials, and so not the SASV-EER."
    if len(systems) <= FEW_SYSTEMS:
        caption += " Beyond a cross, the curve rests on few errors."
    if len(systems) <= FEW_SYSTEMS and systems[0].has_points:
        caption += " A circle marks the best threshold for an operating point"
        has_squares = any(each.has_llrs for each in systems)
        caption += ", and a square the Bayes threshold." if has_squares else "."
    figures = [Figure.of(plots.det(*curves, width=_WIDTH), "DET curve", caption)]
    if llrs := [each for each in curves if not each._raw]:
        figures += _of_llrs(llrs, words)
    for each in curves[len(llrs) :]:  # each has a scale of its own
        ax = plots.distributions(each, width=_WIDTH, **_names(words))
        title = f"Scores of {each.label}" if len(systems) > 1 else "Scores"
        figures.append(Figure.of(ax, title, "The less the two overlap, the better."))
    return [Figures(figures)]


def groups(systems: list[Reported], words: Wording) -> list[Element]:
    """One system's groups share plots. Several systems share a plot for each group."""
    divided = sorted(
        (each for each in systems if each.result.groups), key=lambda each: not each.has_llrs
    )
    if not divided:
        return []
    if any(len(each.result.groups) > MOST_GROUPS and not each.group_curves for each in divided):
        return [f"There are more than {MOST_GROUPS} groups, so they are not drawn."]
    by = joined(divided[0].result.by)
    values = list(dict.fromkeys(value for each in divided for value in each.group_curves))
    figures = []
    if len(systems) > 1:
        for value in values:
            having = [each for each in divided if value in each.group_curves]
            curves = [_labelled(each.group_curves[value], each.name, each) for each in having]
            ax = plots.det(*curves, marks=False, width=_WIDTH)
            figures.append(Figure.of(ax, f"DET, {by} {value}", _LOWER_LEFT))
        return [Figures(figures)]
    (system,) = divided
    for some in evenly(values, len(COLOURS)):
        curves = [_labelled(system.group_curves[value], value, system) for value in some]
        ax = plots.det(*curves, marks=False, width=_WIDTH)
        figures.append(Figure.of(ax, f"DET curves by {by}", _LOWER_LEFT))
        if system.has_llrs:
            figures.append(_tippett(curves, f"Tippett plot by {by}", words))
    return [Figures(figures)]


def sweep(result: Sweep, words: Wording) -> list[Element]:
    document = result.to_dict()
    document["cells"] = [cell | {"tau": cell["tau"] / words.unit} for cell in document["cells"]]
    ax = plots.sweep(document, width=_WIDTH)
    ax.xaxis.label.set_text(f"Prior log odds in training ({words.log})")
    ax.yaxis.label.set_text("Mean DCF (simulated)" if result.simulated else "Mean DCF")
    caption = "Lower is better. A gap is a fit that found no answer."
    return [Figures([Figure.of(ax, "The cost of each rule", caption)])]


def _of_llrs(curves: Sequence[Curves], words: Wording) -> list[Figure]:
    shape: dict[str, Any] = {"base": words.base, "width": _WIDTH}
    return [
        Figure.of(
            plots.pav(*curves, **shape),
            "Calibration",
            "Each LLR against the one that these trials would justify, as PAV finds it. "
            "Well-calibrated LLRs follow the diagonal.",
        ),
        _tippett(curves, "Tippett plot", words),
        Figure.of(
            plots.distributions(*curves, **shape, **_names(words)),
            "Distributions of the LLRs",
            "Each kind of trial is scaled to the same area. The less they overlap, the better.",
        ),
        Figure.of(
            plots.ece(*curves, **shape),
            "Cross-entropy",
            "The doubt that the LRs leave at each prior; at log odds 0 it is Cllr. Above the "
            "dotted line, they are worse than no evidence.",
        ),
        Figure.of(
            plots.bayes(*curves, **shape),
            "Bayes error",
            "The errors of deciding by the LRs at each prior, where 1 is that of ignoring them. "
            "The gap down to the minimum is the cost of poor calibration.",
        ),
    ]


def _tippett(curves: Sequence[Curves], title: str, words: Wording) -> Figure:
    ax = plots.tippett(*curves, base=words.base, width=_WIDTH, **_names(words))
    caption = (
        "The share of each kind of trial whose LLR is at least x. The further apart the two "
        "kinds lie, the stronger the evidence."
    )
    return Figure.of(ax, title, caption)


def _labelled(curves: Curves, label: str, system: Reported) -> Curves:
    """A picture may be copied out of the report, so it says by itself that it is simulated."""
    if system.result.simulated and "simulated" not in label:
        label = f"{label} (simulated)" if label else "simulated"
    return replace(curves, label=label)


def _names(words: Wording) -> dict[str, Any]:
    return {"target_name": words.target_name, "non_target_name": words.non_target_name}
