"""From the files that a command names to weighted scores and models."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.options import Weighting
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import say
from fastpsr.errors import NoLabels

if TYPE_CHECKING:
    from fastpsr.loading.gather import Trials


@dataclass
class WeightedInputs:
    """One set of scores, as most commands take it."""

    files: Inputs
    weighting: Weighting

    def under(self, protocol: options.Protocol) -> "WeightedInputs":
        return replace(self, files=self.files.under(protocol))

    def unnamed(self) -> "WeightedInputs":
        return replace(self, files=replace(self.files, name=None))

    def load(
        self, *models: "fastpsr.Model | None", wanted: tuple[str, ...] = ()
    ) -> "fastpsr.Scores":
        return self.weighting(self.files.load(*models, wanted=wanted))


def any_trials(files: Inputs, weighting: Weighting) -> "Trials":
    """Read trials with labels or, failing that, without. A pipe cannot be read a second time."""
    from fastpsr.loading.gather import gather
    from fastpsr.loading.options import Options
    from fastpsr.scores.scores import provenance_of, source_of

    options = Options.parse(files.systems, files.options)
    try:
        trials = gather(options, labelled=True)
        scores = fastpsr.Scores._gathered(trials)
        say("read", scores.description)
        scores = weighting(scores)
        return replace(trials, tables=list(source_of(scores)), provenance=provenance_of(scores))
    except NoLabels:
        has_pipe = any(name == "-" or Path(name).is_fifo() for name in files.files)
        if has_pipe or files.label or weighting != Weighting():
            raise
    trials = gather(options, labelled=False)
    say("read", trials.provenance.description)
    return trials


def load_model(path: str | None) -> "fastpsr.Model | None":
    return None if path is None else fastpsr.load_model(path)
