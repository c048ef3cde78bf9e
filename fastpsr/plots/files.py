"""A plot, or its numbers, in a file."""

import io
from itertools import zip_longest
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes

from fastpsr.errors import InputError
from fastpsr.plots.lines import lines_on
from fastpsr.support.atomic import Kind, replacing
from fastpsr.support.documents import to_csv
from fastpsr.support.pipes import PathLike

# Without a date, the same plot is the same file.
_METADATA = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def picture_format(path: PathLike) -> str:
    suffix = Path(path).suffix[1:].lower()
    if suffix not in _METADATA:
        raise InputError(
            f"cannot tell what to write to {path}. End its name in .png, .svg or .pdf."
        )
    return suffix


def render(ax: Axes, suffix: str) -> bytes:
    picture = io.BytesIO()
    # Publishers refuse the default Type 3 fonts. These settings have no argument of their own.
    with rc_context({"pdf.fonttype": 42, "svg.hashsalt": "fastpsr"}):
        ax.figure.figure.savefig(picture, format=suffix, dpi=300, metadata=_METADATA[suffix])
    return picture.getvalue()


def save(ax: Axes, path: PathLike) -> None:
    """Write a plot's figure to a file, whole or not at all. The same plot gives the same bytes.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        What a plot returned.
    path : str or path-like
        Its ending, .png, .svg or .pdf, chooses the format. A PNG has 300 dots per inch.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "omega.pdf")
    ...     fastpsr.plots.save(fastpsr.plots.omega(), path)
    ...     path.read_bytes()[:4]
    b'%PDF'
    """
    picture = render(ax, picture_format(path))
    with replacing(path, kind=Kind.PLOT) as draft:
        draft.write_bytes(picture)


def export(ax: Axes, path: PathLike) -> None:
    """Write every plotted point as a row of CSV, with what its axes are.

    Rates are fractions, though the plots show per cent. A mark that is drawn at the edge has its
    true place here, and so has one that the picture leaves out.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        What a plot returned.
    path : str or path-like
        The file to write.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "omega.csv")
    ...     fastpsr.plots.export(fastpsr.plots.omega(), path)
    ...     path.read_text(encoding="utf-8").splitlines()[0]
    'system,curve,detail,x,y,x_is,y_is'
    """
    axes = [label.replace("(%)", "(fraction)") for label in (ax.get_xlabel(), ax.get_ylabel())]
    rows = [
        [line.system, line.kind, detail, *point, *axes]
        for line in lines_on(ax)
        for point, detail in zip_longest(line.points.tolist(), line.details)
    ]
    header = ["system", "curve", "detail", "x", "y", "x_is", "y_is"]
    with replacing(path) as draft:
        draft.write_text(to_csv([header, *rows]), encoding="utf-8")
