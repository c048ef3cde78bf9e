"""`apply --value`: the LR of one trial, whose scores are typed on the command line."""

import math
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import TYPE_CHECKING, Annotated, Any

import fastpsr
from fastpsr.cli.options import Writing, text
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import Result
from fastpsr.display.grids import Grid, Part
from fastpsr.errors import InputError, counted, listed

if TYPE_CHECKING:
    from fastpsr._types import Floats

_PANEL = "One trial, in place of INPUT and -o"
_NEARLY_1 = "above 0.999999"


@dataclass
class OneTrial:
    """A trial's scores and conditions."""

    value: Annotated[
        list[str] | None,
        text("SCORE", "Print this score's LR. For a fusion, one for each system: 2.3,-1.", _PANEL),
    ] = None
    condition: Annotated[
        list[str] | None,
        text(
            "NAME=VALUE",
            "The trial's value of a --by or --quality column of the model. Repeatable.",
            _PANEL,
        ),
    ] = None

    def check(self, files: Inputs, output: str, writing: Writing) -> None:
        """Refuse a mixture of the two ways to use `apply`, so that no option is ignored."""
        if not self.value:
            if self.condition:
                raise InputError("--condition goes with --value. A file has its own columns.")
            if not output:
                raise InputError(
                    "give -o FILE (--output) for the LLRs, or -o - to print them. For the LR of "
                    "one score, use --value SCORE."
                )
            return
        writes = output or writing.format or writing.order or writing.keep_nan
        if writes or files != Inputs(threads=files.threads):
            raise InputError(
                "--value takes a score in the unit of the model's training scores, and no "
                "file. With it, give only --condition, --no-elub, --posterior and --json, and a "
                "fusion's scores with commas: --value 2.3,-1."
            )

    def result(self, model: "fastpsr.Model", writing: Writing) -> Result:
        import numpy as np

        from fastpsr.calibration.llrs import bounds_of, is_clipped
        from fastpsr.calibration.posteriors import checked_prior, to_posteriors

        scores, conditions = self._scores(model), self._conditions(model)
        prior = checked_prior(writing.posterior, log10=False)  # both bases are printed anyway
        low, high = bounds_of(model) if is_clipped(model, writing.elub) else (-math.inf, math.inf)
        columns = {name: [value] for name, value in conditions.items()}
        unclipped, counts = model._apply([scores], columns, elub=False)

        def figures(llrs: "Floats") -> dict[str, Any]:
            llr = float(llrs[0])
            return {
                "lr": float(_exp(llr)),
                "log10_lr": llr / math.log(10),
                "llr": llr,
                "probability": float(to_posteriors(prior, llrs)[0]) if prior else None,
            }

        bound = "at least" if unclipped[0] > high else "at most" if unclipped[0] < low else None
        document = {
            "scores": scores,
            "conditions": conditions,
            "prior": prior,
            **figures(np.clip(unclipped, low, high)),
            "outside": bool(counts.n_outside),
            "clipped": bound is not None,
            "bound": bound,
            "unclipped": figures(unclipped) if bound else None,
            "fallback": bool(counts.n_fallback),
        }
        return Result(document, _in_words(document, model))

    def _scores(self, model: "fastpsr.Model") -> list[float]:
        from fastpsr.engine.fields import to_number

        texts = [part for each in self.value or () for part in each.split(",")]
        scores = [to_number(each.replace("\N{MINUS SIGN}", "-")) for each in texts]
        if any(map(math.isnan, scores)):
            raise InputError(f"--value takes numbers, such as -2.3, not {listed(texts)}.")
        if len(scores) != model.n_systems:
            names = [each.name for each in model._trained_on]
            order = f", of {listed(names)} in that order" if all(names) and len(names) > 1 else ""
            raise InputError(
                f"the model takes {counted(model.n_systems, 'score')}{order}, and --value has "
                f"{len(scores)}. A comma separates scores, so write decimals with a point."
            )
        for score in scores:
            _check_range(model, score)
        return scores

    def _conditions(self, model: "fastpsr.Model") -> dict[str, str]:
        from fastpsr.engine.fields import find_name

        by = model.by if isinstance(model, fastpsr.ConditionalModel) else ()
        wanted = list(dict.fromkeys([*by, *model.quality]))
        needs = " ".join(f"--condition {name}=VALUE" for name in wanted) or "no --condition"
        given = {}
        for each in self.condition or ():
            typed, equals, value = each.partition("=")
            name = find_name(wanted, typed)
            if not (name and equals) or name in given:
                raise InputError(f"cannot use --condition {each!r}: the model takes {needs}.")
            given[name] = value
        if missing := [name for name in wanted if name not in given]:
            raise InputError(f"the model needs this trial's {listed(missing)}. Give it {needs}.")
        return given


def _check_range(model: "fastpsr.Model", score: float) -> None:
    import numpy as np

    if fault := model._conversion.fault(np.array([score])):
        raise InputError(f"--value is {fault}. Give the score in the unit of the training scores.")


def _in_words(document: dict[str, Any], model: "fastpsr.Model") -> list[Part]:
    rows = []
    if model.n_systems > 1:  # to show which system each number was taken for
        for place, system in enumerate(model._trained_on):
            rows.append([system.name or f"system {place + 1}", f"{document['scores'][place]:g}"])
    shown = _shown(document, document["prior"])
    if bound := document["bound"]:
        unclipped = _shown(document["unclipped"], document["prior"])
        for title, value in shown.items():
            limit = f"{bound} {value}" if value != _NEARLY_1 else value
            shown[title] = f"{limit} (unclipped: {unclipped[title]})"
    return [Grid.of((), [*rows, *shown.items()], left=2)]


def _shown(figures: dict[str, Any], prior: float | None) -> dict[str, str]:
    """One LLR in each of its forms, by their titles."""
    fits_a_float = 1e-300 < figures["lr"] < 1e300
    shown = {
        "LR": f"{figures['lr'] if fits_a_float else _exp(figures['llr']):.6g}",
        "log10 LR": f"{figures['log10_lr']:.6g}",
        "ln LR": f"{figures['llr']:.6g}",
    }
    if prior:
        shown[f"P(target) at prior {prior:g}"] = _probability(figures["probability"])
    return shown


def _exp(llr: float) -> Decimal:
    """The LR, which may be past the range of a float."""
    return Context(Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[]).exp(Decimal(llr))


def _probability(value: float) -> str:
    """Rounding must not turn a high probability into a certainty."""
    rounded = f"{value:.6g}"
    return _NEARLY_1 if rounded == "1" else rounded
