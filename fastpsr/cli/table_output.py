"""Where a command writes its tables, and in which format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from fastpsr.cli.options import Json, text
from fastpsr.cli.terminal import Result
from fastpsr.display.shown import FORMATS, Shown, format_of
from fastpsr.errors import InputError
from fastpsr.support.atomic import check_output

_PANEL = "The file to write"


@dataclass
class TableOutput:
    """The options for writing tables to a file. By default, tables are only printed."""

    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the tables to a .csv, .md, .tex or .xlsx file.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    format: Annotated[
        str | None,
        text("FORMAT", "csv, markdown, latex or xlsx. Default: by the output's name.", _PANEL),
    ] = None
    as_json: Json = False

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse a bad format or output file before any work is done."""
        if self.format not in (None, *FORMATS.values()):
            raise InputError(f"--format must be csv, markdown, latex or xlsx, not {self.format!r}.")
        if self._file:
            check_output(self._file, inputs)
            self.format = self.format or format_of(self._file)
        elif self.format == "xlsx":
            raise InputError("a workbook cannot be printed. Add -o FILE.xlsx.")
        elif self.format and self.as_json:
            raise InputError("--format and --json would both print. Add -o FILE.")

    def result(self, shown: Shown, inputs: Sequence[str]) -> Result:
        document, parts = shown.to_dict(), shown._page().parts
        if not self.format:
            return Result(document, parts)
        if not self._file:
            return Result(document, shown._as(self.format).splitlines())
        shown._write(self._file, self.format, inputs)
        return Result(document | {"output": self._file}, [*parts, f"Wrote {self._file}"])

    @property
    def _file(self) -> str | None:
        return None if self.output == "-" else self.output
