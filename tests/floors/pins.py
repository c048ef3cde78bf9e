"""Print a requirement for the lowest version that pyproject.toml allows of each dependency."""

import re
import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[2] / "pyproject.toml"


def pin(requirement):
    """The requirement that only its floor meets.

    >>> pin("numpy>=2.0")
    'numpy==2.0'
    """
    if not re.match(r"[\w.-]+>=[\d.]+($|[,;])", requirement):
        raise SystemExit(f"{PROJECT.name}: give {requirement!r} a floor, as NAME>=VERSION.")
    return requirement.replace(">=", "==", 1)


if __name__ == "__main__":
    for requirement in tomllib.loads(PROJECT.read_text())["project"]["dependencies"]:
        print(pin(requirement))
