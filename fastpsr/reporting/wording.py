"""The words and the base that a report keeps to, and how it writes a number."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fastpsr.display import parts
from fastpsr.errors import InputError
from fastpsr.plots.canvas import text_of
from fastpsr.plots.scales import Base, log_base
from fastpsr.roc.elub import Bounds
from fastpsr.roc.metrics import Metric

TARGETS, NON_TARGETS = "targets", "non-targets"

# A quotation or a flag's columns, which are the user's; or one of our words, unless it is in a flag
# or a file's name.
_QUOTED_OR_OURS = re.compile(
    r"""(?<!\w)(['"`]).*?\1|--(by|against|equalize|weight|where) \S+"""
    r"""|(?<![\w/.=-])(non-targets?|targets?|speakers?)(?![\w/=-]|\.\w)""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Wording:
    """The names of the two classes and of the sources, and the base of every logarithm."""

    target_name: str
    non_target_name: str
    source: str
    sources: str
    base: Base

    @classmethod
    def of(cls, target_name: str, non_target_name: str, sources: str, base: Base) -> Self:
        log_base(base)
        names = text_of(target_name, "--target-name"), text_of(non_target_name, "--non-target-name")
        if names[0] == names[1] or not all(map(str.strip, names)):
            raise InputError("--target-name and --non-target-name must be two different names.")
        return cls(*names, *_singular_and_plural(text_of(sources, "--sources")), base)

    @property
    def tar(self) -> str:
        """To go before "trials". Quotation marks let any name stand there."""
        return "target" if self.target_name == TARGETS else f"“{self.target_name}”"

    @property
    def non(self) -> str:
        return "non-target" if self.non_target_name == NON_TARGETS else f"“{self.non_target_name}”"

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
        return f"LRs from {_ratio(low)} to {_ratio(high)} ({logs})"

    def classes(self, n_tar: int, n_non: int) -> str:
        return f"{n_tar:,} {self.tar} and {n_non:,} {self.non} trials"

    def reworded(self, message: str) -> str:
        """One of the package's own messages or labels, with the reader's names in it."""
        words = {"speaker": self.source, "speakers": self.sources}
        if self.target_name != TARGETS:
            words |= {"target": self.tar, "targets": f"{self.tar} trials"}
        if self.non_target_name != NON_TARGETS:
            words |= {"non-target": self.non, "non-targets": f"{self.non} trials"}
        # "Without firearms" would say something else.
        message = re.sub("^without speakers,", "as the speakers are not identified,", message)
        message = message.replace("Give speakers with", "Identify them with")
        return _QUOTED_OR_OURS.sub(lambda found: words.get(found[0].lower(), found[0]), message)


def figure(metric: Metric, value: float) -> str:
    return rate(value) if metric.is_rate else cost(value)


def rate(value: float) -> str:
    """In per cent, to two places or, if it is small, two digits. The space does not break."""
    if 0 < value < 0.001:
        return f"{100 * value:.{1 - math.floor(math.log10(100 * value))}f}\u202f%"
    return f"{100 * value:.2f}\u202f%"


def cost(value: float) -> str:
    return "infinite" if math.isinf(value) else parts.cost(value, 4)


def joined(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _ratio(llr: float) -> str:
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
