"""The one reader of TOML, for protocols and for `--config`."""

import re
import tomllib
from pathlib import Path
from typing import Any

from fastpsr.errors import InputError
from fastpsr.support.pipes import PathLike

_MOST_BYTES = 1 << 20
_MOST_PARTS = 12  # of a dotted key, since the parser's time grows with the square of their number
_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_PART})[ \t]*+){{{_MOST_PARTS}}}")


def read_toml(path: PathLike) -> dict[str, Any]:
    """The file's entries. A file beyond the limits is refused before it is parsed."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError("it is over 1 MB long")
        text = content.decode("utf-8-sig")
        if _LONG_KEY.search(text):
            raise ValueError(f"it has a dotted name of more than {_MOST_PARTS} parts")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(
            f"cannot read {path} as TOML: {cause}. Correct it, or check that it is the right file."
        ) from None
