"""The options of `errors`, and its CSV files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import fastpsr
from fastpsr.cli.options import ClipToElub, DropInvalid, Tau, text
from fastpsr.cli.terminal import Result
from fastpsr.display.shown import rows_of, write_rows
from fastpsr.errors import InputError
from fastpsr.notes.terms import Terms
from fastpsr.support.atomic import check_output
from fastpsr.support.documents import to_csv

_NO_SPEAKERS = "To list speakers, name them with --speakers or --speaker-pattern."


@dataclass
class Listing:
    """What to list, by which cost, and where."""

    top: Annotated[int, text("N", "How many trials and speakers to list. Default: 20.")] = 20
    rule: Annotated[
        str,
        text(
            "RULE",
            "Rank by this rule's cost: log (the default), brier, asymmetric, boosting or "
            "ALPHA,BETA.",
        ),
    ] = "log"
    prior: Annotated[
        float | None, text("P", "The target prior of the cost and the threshold. Default: 0.5.")
    ] = None
    tau: Tau = None
    elub: ClipToElub = None
    drop_invalid: DropInvalid = False
    csv: Annotated[
        str | None, text("FILE", "Write the trials as CSV or .xlsx; '-' prints them.")
    ] = None
    speakers_csv: Annotated[str | None, text("FILE", "The same for the speakers.")] = None

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("csv")}

    def check(self, inputs: Sequence[str], *, as_json: bool) -> None:
        """Refuse, before any work, a file that cannot be written."""
        paths = [path for path in (self.csv, self.speakers_csv) if path]
        if len(set(map(os.path.realpath, paths))) < len(paths):
            raise InputError("--csv and --speakers-csv name the same file. Give each its own file.")
        if "-" in paths and as_json:
            raise InputError("the CSV and --json would both print. Give the CSV a file.")
        for path in paths:
            if path != "-":
                check_output(path, inputs)

    def result(self, worst: "fastpsr.Worst", scores: "fastpsr.Scores", terms: Terms) -> Result:
        """Write the files. A CSV that is printed takes the place of the tables."""
        from fastpsr.scores.scores import provenance_of

        if self.speakers_csv and not worst.speakers_by:
            raise InputError(f"--speakers-csv has nothing to list. {_NO_SPEAKERS}")
        parts = worst._page(terms).parts + ([] if worst.speakers_by else ["", _NO_SPEAKERS])
        speakers = rows_of([each.to_dict() for each in worst.speakers])
        for path, rows in ((self.csv, worst._rows()), (self.speakers_csv, speakers)):
            if path == "-":
                parts = [*to_csv(rows).splitlines()]
            elif path:
                write_rows(path, rows, provenance_of(scores).paths)
        return Result(worst.to_dict(), parts)
