"""The options of `identify` and `accuracy`, and their calls into Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.inputs import WeightedInputs, load_model
from fastpsr.cli.options import GENERAL, text
from fastpsr.cli.parsing import placed
from fastpsr.cli.reading import Inputs
from fastpsr.cli.table_output import TableOutput
from fastpsr.cli.terminal import Result
from fastpsr.display.shown import Shown
from fastpsr.errors import InputError
from fastpsr.notes.terms import terms_named

_PANEL = "Searches"


@dataclass
class Searching:
    """What a search is. The fields are keywords of `identify`, for `plot` too."""

    probes: Annotated[
        str | None,
        text(
            "SIDE",
            "Which ids are the probes. test: the second id, or the columns (the default). "
            "enrol: the first id, or the rows. both: every id, for a set compared with itself.",
            _PANEL,
        ),
    ] = None
    fnir_rank: Annotated[
        int, text("R", "Count a mate as missed if it is not in the top R. Default: 1.", _PANEL)
    ] = 1


@dataclass
class Rates:
    """What `identify` measures."""

    searching: Searching
    rank: Annotated[
        list[str] | None,
        text("R", "The share of mates found by this rank. Repeatable. Default: 1,5,10.", _PANEL),
    ] = None
    at_fpir: Annotated[
        list[str] | None, text("RATE", "The FNIR at this FPIR: 0.01 or 1%. Repeatable.", _PANEL)
    ] = None
    threshold: Annotated[
        list[str] | None,
        text(
            "T",
            "FPIR and FNIR at this score, or with --model this LLR. With --reverse, negate it. "
            "Repeatable.",
            _PANEL,
        ),
    ] = None
    by: Annotated[
        str | None, text("COLS", "Also measure each group of probes, as in --by gender.")
    ] = None
    bootstrap: Annotated[
        int, text("N", "Add confidence intervals, from N resamplings. Try 1000.")
    ] = 0
    seed: options.Seed = 0
    confidence: options.Confidence = 0.95

    @property
    def options(self) -> dict[str, Any]:
        keywords = {name: getattr(self, name) for name in ("by", "bootstrap", "seed", "confidence")}
        keywords["at_fpir"] = placed(self.at_fpir, "--at-fpir", are_rates=True)
        keywords["thresholds"] = placed(self.threshold, "--threshold")
        if self.rank:
            keywords["ranks"] = [_rank(item) for each in self.rank for item in each.split(",")]
        return keywords | vars(self.searching)


@dataclass
class Measuring:
    """The options that `identify` and `accuracy` share."""

    failures: options.Failures
    written: TableOutput
    model: options.ModelFile = None
    terms: Annotated[
        str | None,
        text("FIELD", "Use a field's terminology: biometrics, spoofing or forensic.", GENERAL),
    ] = None

    def result(
        self, measure: Callable[..., Shown], inputs: Inputs | WeightedInputs, **keywords: Any
    ) -> Result:
        files = inputs if isinstance(inputs, Inputs) else inputs.files
        self.written.check([*files.protected, *filter(None, [self.model])])
        if self.terms is not None:
            terms_named(self.terms)
        keywords |= self.failures.options | {"terms": self.terms}
        model = load_model(self.model)
        scores: fastpsr.Scores = inputs.load(model)
        return self.written.result(measure(scores, model, **keywords), scores._provenance.paths)


def _rank(item: str) -> int:
    try:
        return int(item)
    except ValueError:
        raise InputError(
            f"--rank takes whole numbers, such as 1 or 1,5,10, not {item!r}."
        ) from None
