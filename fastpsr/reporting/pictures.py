"""A report's plots, with their captions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastpsr import plots
from fastpsr._types import Floats
from fastpsr.display.phrases import joined
from fastpsr.errors import InputError
from fastpsr.evaluation.curve_sets import named
from fastpsr.evaluation.curves import Curves
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.plots.lines import COLOURS, FEW_SYSTEMS
from fastpsr.plots.scales import FAR
from fastpsr.reporting.markup import Element, Picture, Pictures
from fastpsr.reporting.systems import MOST_GROUPS, Reported
from fastpsr.reporting.wording import Wording

_WIDTH = 3.5  # inches: half of A4's text, so that the type prints at its own size
_LOWER_LEFT = "Lower left is better."
_KINDS = "det", "tippett", "distributions", "pav", "ece", "bayes"
_FIXED = "systems", "ax", "width", "base", "target_name", "non_target_name"  # by the report

OfEachKind = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Painter:
    """Draws each kind of plot in the report's words, with the user's options for that kind."""

    words: Wording
    options: OfEachKind

    def __post_init__(self) -> None:
        if not isinstance(self.options, Mapping):
            raise InputError("plots must map kinds of plot to their options, as in {'det': {...}}.")
        for kind, own in self.options.items():
            if kind not in _KINDS:
                raise InputError(f"a report has the plots {', '.join(_KINDS)}, and no {kind!r}.")
            known = [key for key in signature(getattr(plots, kind)).parameters if key not in _FIXED]
            if not isinstance(own, Mapping) or set(own) - set(known):
                raise InputError(f"the options of a report's {kind} plot are {', '.join(known)}.")

    def leading(self, systems: Sequence[Reported]) -> list[Element]:
        """The plots that a forensic reader wants beside the summary."""
        if self.words.terms.name != "forensic" or not (llrs := self._of_llrs(systems)):
            return []
        return [Pictures([self._tippett(llrs, "Tippett plot"), self._pav(llrs)])]

    def overall(self, systems: Sequence[Reported]) -> list[Element]:
        """The plots of all the trials. Raw scores are left out of those that are about LLRs."""
        # Colours go by position, so the systems that are in every plot come first.
        ordered = sorted(systems, key=lambda each: not each.has_llrs)
        curves = [self._labelled(each.curves, each.name, each) for each in ordered]
        caption = (
            f"The two error rates, as the threshold moves. {_LOWER_LEFT} A diamond marks the equal "
            "error rate."
        )
        has_marks = self.options.get("det", {}).get("marks", len(systems) <= FEW_SYSTEMS)
        if has_marks:
            caption += " From a cross to its nearer end, a curve rests on under 30 errors."
        if has_marks and curves[0]._points and not curves[0]._tradeoff:
            caption += " A circle marks the best threshold for an operating point"
            caption += ", and a square the Bayes threshold." if ordered[0].has_llrs else "."
        pictures = [Picture.of(self._det(curves, systems), "DET curve", caption)]
        if llrs := self._of_llrs(systems):
            if self.words.terms.name != "forensic":
                pictures += [self._pav(llrs), self._tippett(llrs, "Tippett plot")]
            pictures += self._of_costs(llrs)
        for each in curves[len(llrs) :]:  # each has a scale of its own
            title = f"Scores of {each.label}" if len(systems) > 1 else "Scores"
            ax = self._drawn("distributions", [each], base="e")
            pictures.append(Picture.of(ax, title, "The less the two overlap, the better."))
        return [Pictures(pictures)]

    def groups(self, systems: Sequence[Reported]) -> list[Element]:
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
        pictures = []
        for value in values if len(systems) > 1 else ():
            having = [each for each in divided if value in each.group_curves]
            curves = [self._labelled(each.group_curves[value], each.name, each) for each in having]
            ax = self._det(curves, systems, marks=False)
            pictures.append(Picture.of(ax, f"DET, {by} {value}", _LOWER_LEFT))
        plots_needed = math.ceil(len(values) / len(COLOURS)) if len(systems) == 1 else 0
        for number in range(plots_needed):
            some = values[
                number * len(values) // plots_needed : (number + 1) * len(values) // plots_needed
            ]
            curves = [self._labelled(systems[0].group_curves[x], x, systems[0]) for x in some]
            ax = self._det(curves, systems, marks=False)
            pictures.append(Picture.of(ax, f"DET curves by {by}", _LOWER_LEFT))
            if systems[0].has_llrs:
                pictures.append(self._tippett(curves, f"Tippett plot by {by}"))
        return [Pictures(pictures)]

    def sweep(self, result: Sweep) -> list[Element]:
        document, words = result.to_dict(), self.words
        document["cells"] = [cell | {"tau": cell["tau"] / words.unit} for cell in document["cells"]]
        ax = plots.sweep(document, width=_WIDTH)
        ax.xaxis.label.set_text(f"Prior log odds in training ({words.log})")
        ax.yaxis.label.set_text("Mean DCF (simulated)" if result.simulated else "Mean DCF")
        caption = "Lower is better. A gap is a fit that found no answer."
        return [Pictures([Picture.of(ax, "The cost of each rule", caption)])]

    def _of_llrs(self, systems: Sequence[Reported]) -> list[Curves]:
        return [self._labelled(each.curves, each.name, each) for each in systems if each.has_llrs]

    def _det(self, curves: Sequence[Curves], systems: Sequence[Reported], **usual: Any) -> Axes:
        """Each axis starts at the rate of one error, and takes in any fixed points."""
        eer = min((each._eer for each in curves if each._eer), default=1.0)  # it is to be in view
        n_non, n_tar = (max(count, 1 / eer) for count in _most_trials(curves))
        points = [at for each in systems for at in each.result.fixed_points if at.misses]
        if (most := max((at.p_miss for at in points), default=0)) > 0.4:
            usual["ylim"] = None, 100 * min(most + (1 - most) / 3, 0.995)
        ax = self._drawn("det", curves, **usual)
        own = self.options.get("det", {})
        if "xlim" not in own:
            ax.set_xlim(left=max(ax.get_xlim()[0], min(1 / n_non, ax.get_xlim()[1] / 5) / 1.2))
        if "ylim" not in own:
            ax.set_ylim(bottom=max(ax.get_ylim()[0], min(1 / n_tar, ax.get_ylim()[1] / 5) / 1.2))
        return ax

    def _pav(self, curves: Sequence[Curves]) -> Picture:
        caption = self.words.terms.say(
            "The x axis shows each reported LLR, and the y axis the LLR that best fits the known "
            "answers (PAV). Well-calibrated LLRs follow the diagonal."
        )
        return Picture.of(self._drawn("pav", curves), "Calibration", caption)

    def _tippett(self, curves: Sequence[Curves], title: str) -> Picture:
        """A Tippett plot whose axis runs from the lowest LLR to the highest."""
        llrs = np.concatenate([each.thresholds for each in curves]) / self.words.unit
        ends = np.r_[0, llrs[np.abs(llrs) < FAR / 2]]
        margin = np.ptp(ends) / 25 or 1
        ax = self._drawn("tippett", curves, xlim=(ends.min() - margin, ends.max() + margin))
        what = "For each LLR x, the share of each kind of {trial} whose LLR is at least x."
        if self.options.get("tippett", {}).get("crossing"):
            what = (
                "The share of {targets} whose LLR is below x, and of {non_targets} whose LLR "
                "is at least x."
            )
        caption = " The further apart the two kinds lie, the stronger the evidence."
        return Picture.of(ax, title, self.words.terms.say(what) + caption)

    def _of_costs(self, curves: Sequence[Curves]) -> list[Picture]:
        """The priors end where a single error would outweigh all the trials of the other kind."""
        n_non, n_tar = _most_trials(curves)

        def over_priors(kind: str, log_odds: Floats) -> Axes:
            low, high = (
                max(log_odds[0], -math.log(n_non + 1)),
                min(log_odds[-1], math.log(n_tar + 1)),
            )
            return self._drawn(kind, curves, xlim=(low / self.words.unit, high / self.words.unit))

        return [
            Picture.of(
                self._drawn("distributions", curves),
                "Distributions of the LLRs",
                f"Each kind of {self.words.terms.trial} is scaled to the same area. The less they "
                "overlap, the better.",
            ),
            Picture.of(
                over_priors("ece", curves[0]._ece[0]),
                "Cross-entropy",
                "The uncertainty that is left after using the LRs, at each prior. At even odds "
                "it is Cllr. Where it is above the dotted line, they are worse than no evidence.",
            ),
            Picture.of(
                over_priors("bayes", curves[0]._bayes[0]),
                "Bayes error",
                "The error rate of deciding by the LRs, divided by that of deciding by the "
                "prior alone. The gap down to the minimum is the cost of poor calibration.",
            ),
        ]

    def _drawn(self, kind: str, curves: Sequence[Curves], **usual: Any) -> Axes:
        draw = getattr(plots, kind)
        names = {
            "target_name": self.words.tar.strip("“”"),
            "non_target_name": self.words.non.strip("“”"),
        }
        shared = {"base": self.words.base, "width": _WIDTH, **names}
        taken = {key: value for key, value in shared.items() if key in signature(draw).parameters}
        ax: Axes = draw(*curves, **taken | usual | dict(self.options.get(kind, {})))
        return ax

    def _labelled(self, curves: Curves, label: str, system: Reported) -> Curves:
        return replace(curves, label=named(label, system.scores), _terms=self.words.terms)


def _most_trials(curves: Sequence[Curves]) -> tuple[int, int]:
    """The largest numbers of (non-targets, targets) among them."""
    non, tar = np.max([(each._pav.n_non.sum(), each._pav.n_tar.sum()) for each in curves], axis=0)
    return int(non), int(tar)
