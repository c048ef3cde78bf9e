"""What every result can do: print, show in a notebook, become a data frame, and be saved."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastpsr.display.grids import Page
from fastpsr.display.html import as_html
from fastpsr.display.latex import as_latex
from fastpsr.display.markdown import as_markdown
from fastpsr.display.text import as_text
from fastpsr.errors import InputError
from fastpsr.notes.note import Note
from fastpsr.notes.terms import Terms
from fastpsr.support.atomic import replacing
from fastpsr.support.documents import Record, to_csv
from fastpsr.support.paths import without_folders
from fastpsr.support.pipes import PathLike

FORMATS = {
    ".csv": "csv",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".xlsx": "xlsx",
}


class Shown(Record, ABC):
    """The base class of results. A subclass gives `_rows` and `_page`, and gains every format."""

    warnings: tuple[Note, ...]

    @abstractmethod
    def _rows(self) -> list[list[Any]]:
        """A header, and its rows of data."""

    @abstractmethod
    def _page(self, terms: Terms | None = None) -> Page:
        """What a person reads, apart from the warnings: in those terms, or else in its own."""

    def to_frame(self) -> Any:
        """The result as a data frame, at full precision. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            The rows and columns of `to_csv`. Its `attrs["warnings"]` has the result's warnings.

        Examples
        --------
        >>> from fastpsr import Scores, evaluate
        >>> frame = evaluate(Scores([-1, 4], [-4, 1])).to_frame()
        >>> frame.set_index("metric").value["auc"].item()
        0.75
        """
        try:
            import pandas as pd  # type: ignore[import-untyped]
        except ImportError:
            raise InputError("to_frame needs pandas: pip install pandas. Or use to_csv.") from None
        names, *rows = self._rows()
        frame = pd.DataFrame(rows, columns=names)
        frame.attrs["warnings"] = list(map(str, self.warnings))
        return frame

    def to_csv(self) -> str:
        """The result as CSV, at full precision and with rates as fractions.

        Returns
        -------
        str
            A header, and the result's rows of data.

        Examples
        --------
        >>> from fastpsr import Scores, evaluate
        >>> evaluate(Scores([-1, 4], [-4, 1])).to_csv().split(",")[:3]
        ['metric', 'point', 'value']
        """
        return to_csv(self._rows())

    def to_markdown(self) -> str:
        """The result's tables in Markdown.

        Returns
        -------
        str
            The tables, followed by what was measured and any warnings.

        Examples
        --------
        >>> from fastpsr import Scores, table
        >>> print(table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_markdown().strip())
        | System |    AUC |
        | :----- | -----: |
        | a      | 0.7500 |
        <BLANKLINE>
        2 targets and 2 non-targets.
        """
        return as_markdown(self._page_to_send())

    def to_latex(self) -> str:
        """The result's tables in LaTeX, for the package booktabs.

        Returns
        -------
        str
            A tabular for each table. What was measured, and any warnings, are in comments.

        Examples
        --------
        >>> from fastpsr import Scores, table
        >>> "a & 0.7500" in table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_latex()
        True
        """
        return as_latex(self._page_to_send())

    def save(self, path: PathLike) -> None:
        """Write the result's tables to a file, whole or not at all.

        Parameters
        ----------
        path : str or path-like
            Its ending gives the format: .csv, .md, .tex or .xlsx. A workbook has the tables on one
            sheet, and the rows of `to_csv` on another.

        Examples
        --------
        >>> import tempfile
        >>> from fastpsr import Scores, evaluate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     evaluate(Scores([-1, 4], [-4, 1])).save(f"{folder}/results.xlsx")
        """
        self._write(path, format_of(path))

    def _write(self, path: PathLike, format: str, inputs: Iterable[PathLike] = ()) -> None:
        with replacing(path, inputs) as draft:
            if format == "xlsx":
                from fastpsr.display.workbook import write_workbook

                write_workbook(draft, self._page_to_send(), self._rows())
            else:
                draft.write_text(self._as(format), encoding="utf-8")

    def _as(self, format: str) -> str:
        return {"csv": self.to_csv, "markdown": self.to_markdown, "latex": self.to_latex}[format]()

    def _page_to_send(self) -> Page:
        page = self._page()
        return page._replace(warnings=for_a_reader(self.warnings, page.terms))

    def _page_to_read(self) -> Page:
        page = self._page()
        return page._replace(warnings=[note._in(page.terms) for note in self.warnings])

    def _repr_html_(self) -> str:
        return as_html(self._page_to_read().parts)

    def __repr__(self) -> str:
        return as_text(self._page_to_read().parts)


def for_a_reader(notes: Iterable[Note], terms: Terms) -> list[str]:
    """The warnings for a document that others will read: no advice, and no folders in paths."""
    notes = list(notes)
    files = [note.fields[name] for note in notes for name in ("file", "key") if name in note.fields]
    rewrite = without_folders(files)
    return list(dict.fromkeys(note._rewritten(rewrite)._fact(terms) for note in notes))


def format_of(path: PathLike) -> str:
    if not (format := FORMATS.get(Path(path).suffix.lower())):
        raise InputError(
            f"the name {path} does not tell a format. End it in .csv, .md, .tex or .xlsx."
        )
    return format


def rows_of(records: Sequence[dict[str, Any]]) -> list[list[Any]]:
    """A header and the rows. The fullest record sets the order of the columns."""
    fullest = sorted(records, key=len, reverse=True)
    names = list(dict.fromkeys(name for record in fullest for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def write_rows(path: PathLike, rows: list[list[Any]], inputs: Iterable[PathLike]) -> None:
    """Write rows as CSV or, if the name ends in .xlsx, as a workbook."""
    with replacing(path, inputs) as draft:
        if Path(path).suffix.lower() == ".xlsx":
            from fastpsr.display.workbook import write_workbook

            write_workbook(draft, None, rows)
        else:
            draft.write_text(to_csv(rows), encoding="utf-8")
