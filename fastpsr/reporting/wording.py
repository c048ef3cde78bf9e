"""The words and the base that a report keeps to, and how it writes a number."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

from fastpsr.display import numbers
from fastpsr.errors import InputError
from fastpsr.notes.terms import Terms
from fastpsr.plots.canvas import text_of
from fastpsr.plots.scales import Base, log_base
from fastpsr.roc.elub import Bounds


@dataclass(frozen=True)
class Wording:
    """The terms of the reader's field, with any names of the user's own, and the base."""

    terms: Terms
    base: Base

    @classmethod
    def of(
        cls,
        terms: Terms,
        target: str | None,
        non_target: str | None,
        sources: str | None,
        base: Base,
    ) -> Self:
        log_base(base)
        names = {"target": target, "non_target": non_target}
        for key, name in names.items():
            flag = f"--{key.replace('_', '-')}-name"
            if name is not None and (not text_of(name, flag).strip() or target == non_target):
                raise InputError("--target-name and --non-target-name must be two different names.")
        own: dict[str, Any] = {k: f"“{name}” {terms.trial}" for k, name in names.items() if name}
        if sources is not None:
            own["speaker"], own["speakers"] = _singular_and_plural(text_of(sources, "--sources"))
        return cls(terms._replace(**own), base)

    @property
    def tar(self) -> str:
        """The answer that a target has. Quotation marks let any name of the user's stand there."""
        return self.terms.target.removesuffix(f" {self.terms.trial}")

    @property
    def non(self) -> str:
        return self.terms.non_target.removesuffix(f" {self.terms.trial}")

    @property
    def unit(self) -> float:
        """One unit of the base, in natural logs."""
        return log_base(self.base).unit

    @property
    def log(self) -> str:
        return "ln" if self.base == "e" else "log10"

    def in_base(self, natural: float, digits: int = 4) -> str:
        return f"{natural / self.unit + 0.0:.{digits}g}"

    def bounds(self, bounds: Bounds) -> str:
        low, high = bounds
        logs = f"{self.log} LR {low / self.unit + 0.0:.3f} to {high / self.unit:.3f}"
        return f"LRs from {ratio(low)} to {ratio(high)} ({logs})"

    def classes(self, n_tar: int, n_non: int) -> str:
        return (
            f"{self.terms.counted(n_tar, 'target')} and {self.terms.counted(n_non, 'non_target')}"
        )


def rate(value: float) -> str:
    return numbers.rate(value, 2)


def cost(value: float) -> str:
    return "infinite" if math.isinf(value) else numbers.cost(value, 4)


def ratio(llr: float) -> str:
    """The LR itself."""
    if math.isinf(llr):
        return "infinity" if llr > 0 else "0"
    if abs(llr) > math.log(1e9):
        return f"about 10 to the power {llr / math.log(10):.0f}"
    size = math.exp(abs(llr))
    text = f"{size:,.0f}" if size >= 100 else f"{size:.3g}"
    return f"1/{text}" if llr < 0 else text


def _singular_and_plural(sources: str) -> tuple[str, str]:
    words = [word.strip() for word in sources.split(",")]
    if len(words) == 2 and all(words):
        return words[0], words[1]
    if len(words) == 1 and words[0] and not re.search(r"(s|x|z|ch|sh|[^aeiou]y)$", words[0]):
        return words[0], words[0] + "s"
    raise InputError(
        f"cannot tell the plural of --sources {sources!r}. Give a singular that takes an s, as in "
        "firearm, or both forms, as in iris,irises."
    )
