"""Where `table` writes its result, and in which format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

import fastpsr
from fastpsr import display
from fastpsr.cli.options import text
from fastpsr.cli.table import PANEL
from fastpsr.cli.terminal import Result
from fastpsr.errors import InputError
from fastpsr.support.atomic import check_output, replacing

_ENDINGS = {".csv": "csv", ".md": "markdown", ".markdown": "markdown", ".tex": "latex"}


@dataclass
class TableOutput:
    """Where the table goes, and in which format."""

    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="A .csv, .md or .tex.", rich_help_panel=PANEL
        ),
    ] = None
    format: Annotated[
        str | None, text("FORMAT", "csv, markdown or latex. Default: by the output's name.", PANEL)
    ] = None

    def check(self, inputs: Sequence[str]) -> None:
        if self.format not in (None, *_ENDINGS.values()):
            raise InputError(f"--format must be csv, markdown or latex, not {self.format!r}.")
        if self._file:
            check_output(self._file, inputs)
            if not self._kind:
                raise InputError(
                    f"the name {self._file} does not tell a format. End it in .csv, .md or .tex, "
                    "or add --format."
                )

    def result(self, table: "fastpsr.Tabulation", inputs: Sequence[str]) -> Result:
        document = table.to_dict()
        parts = display.typeset.terminal(table._laid_out())
        if not self._kind:
            return Result(document, parts)
        writers = {"csv": table.to_csv, "markdown": table.to_markdown, "latex": table.to_latex}
        content = writers[self._kind]()
        if not self._file:
            return Result(document, content.splitlines())
        with replacing(self._file, inputs) as draft:
            draft.write_text(content, encoding="utf-8")
        return Result(document | {"output": self._file}, [*parts, f"Wrote {self._file}"])

    @property
    def prints_a_format(self) -> bool:
        return bool(self.format and not self._file)

    @property
    def _file(self) -> str | None:
        return None if self.output == "-" else self.output

    @property
    def _kind(self) -> str | None:
        return self.format or _ENDINGS.get(Path(self._file or "").suffix.lower())
