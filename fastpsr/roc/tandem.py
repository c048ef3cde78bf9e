"""The tandem detection cost (t-DCF) of a spoofing countermeasure in front of a speaker system.

The speaker (ASV) system stays at one threshold. The countermeasure's cost is then a line in its own
two error rates, C0 + C1·Pmiss + C2·Pfa, so its minimum is an ordinary minimum DCF, rescaled.
"""

from dataclasses import dataclass
from typing import Literal, Self

from fastpsr.errors import MissingTrials
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application, best_point

Form = Literal["2019", "2021"]

# Each class's prior times the cost of its error, as ASVspoof 2019, 2021 and 5 all have them.
_TARGET, _NON_TARGET, _SPOOF = 0.9405 * 1, 0.0095 * 10, 0.05 * 10
OWN_COSTS = "priors 0.9405, 0.0095 and 0.05, costs 1, 10 and 10"
ALONE = Application(0.95, 1, 10)  # the same for a countermeasure with no ASV system behind it


@dataclass(frozen=True)
class Tandem:
    """The speaker (ASV) system behind a t-DCF, and the form of that cost.

    Attributes
    ----------
    form : {"2019", "2021"}
        The 2019 form leaves out C0, and is about a third of the 2021 form on the same scores.
    threshold : float or None
        The ASV system's, at its EER. None where the protocol fixes the rates.
    p_miss, p_fa, p_fa_spoof : float
        The shares of targets that it rejects, and of non-targets and of spoofs that it accepts.
    c0, c1, c2 : float
        The cost of the ASV system's own errors, and the weights of the countermeasure's misses
        and false alarms. If it accepts no spoof then `c2` is 0, and there is no t-DCF.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> tandem = evaluate(Scores([-1, 2, 4], [-2, 1]), protocol="asvspoof5").tandem
    >>> tandem.form, round(tandem.c2, 4)
    ('2021', 0.2304)
    """

    form: Form
    threshold: float | None
    p_miss: float
    p_fa: float
    p_fa_spoof: float
    c0: float
    c1: float
    c2: float

    @classmethod
    def _of(
        cls, form: Form, threshold: float | None, p_miss: float, p_fa: float, p_fa_spoof: float
    ) -> Self:
        c0 = _TARGET * p_miss + _NON_TARGET * p_fa
        c1, c2 = _TARGET - c0, _SPOOF * p_fa_spoof
        if c1 <= 0:
            raise MissingTrials(
                "the ASV system does worse than rejecting every trial, so there is no t-DCF. "
                "Check that its higher scores mean target."
            )
        return cls(form, threshold, p_miss, p_fa, p_fa_spoof, c0, c1, c2)


def operating_point(tandem: Tandem) -> Application:
    """Where the countermeasure's DCF is the t-DCF's 2019 form."""
    return Application(tandem.c1 / (tandem.c1 + tandem.c2))


def min_t_dcf(roc: Roc, tandem: Tandem) -> float:
    least = best_point(operating_point(tandem), *roc.hull.rates).dcf
    if tandem.form == "2019":
        return least
    default = min(tandem.c1, tandem.c2)  # the cost of accepting all or rejecting all
    return (tandem.c0 + default * least) / (tandem.c0 + default)
