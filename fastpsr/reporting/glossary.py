"""The terms of the field, of which a report defines those that it uses."""

import re
from collections.abc import Iterable

from fastpsr.notes.terms import capital
from fastpsr.reporting.markup import Definitions, Element, prose
from fastpsr.reporting.wording import Wording


def glossary(elements: Iterable[Element], words: Wording) -> list[Element]:
    """The terms in some elements, and those in their definitions."""
    text = "\n".join(prose(elements))
    terms = _terms(words)
    used: set[str] = set()
    while new := [term for term in terms if term[0] not in used and re.search(term[1], text)]:
        used |= {name for name, _, _ in new}
        text = "\n".join(meaning for _, _, meaning in new)
    return [Definitions([(name, meaning) for name, _, meaning in terms if name in used])]


def _terms(words: Wording) -> list[tuple[str, str, str]]:
    """Each term's name, the pattern that finds it, and its meaning. The basic ones come first."""
    terms, tar, non = words.terms, words.tar, words.non
    trial, trials, targets, non_targets = (
        terms.words[key] for key in ("trial", "trials", "targets", "non_targets")
    )
    p_miss, p_fa = terms.p_miss, terms.p_fa
    base = "natural logarithm (ln)" if words.base == "e" else "base-10 logarithm (log10)"
    one_test = f"One test of the system, whose true answer is known to be either {tar} or {non}."
    if tar in ("target", "mated", "same-source"):
        one_test += f" In a {terms.target}, both samples are of the same {terms.speaker}."
    return [
        (capital(trial), trial, one_test),
        ("Score", "[Ss]core", f"The number that a system gives for a {trial}."),
        ("logit", r"logit\(", "The natural log odds of a probability p: ln(p / (1 - p))."),
        (
            "Threshold",
            "[Tt]hreshold",
            f"The value at which a {trial} starts to be accepted, that is, judged to be {tar}.",
        ),
        (
            terms.say("{Misses}, {p_miss}"),
            f"{terms.misses}|{p_miss}|DET",
            f"The {targets} that are rejected. Their share of the {targets} is the "
            f"{terms.miss_rate}.",
        ),
        (
            terms.say("{False_alarms}, {p_fa}"),
            f"{terms.false_alarms}|{p_fa}|DET",
            f"The {non_targets} that are accepted. Their share of the {non_targets} is the "
            f"{terms.fa_rate}.",
        ),
        ("Pooled", r"\(pooled\)", f"Of all the {trials} together, whatever their group."),
        ("HTER", "HTER", f"The half total error rate: the mean of {p_miss} and {p_fa}."),
        (
            "Equal error rate (EER)",
            "EER|equal error rate",
            f"The rate at which {p_miss} equals {p_fa}. Lower is better, and 50 % is chance. The "
            "interpolated EER joins the measured rates by straight lines. The convex hull's "
            "uses only the best thresholds, so it is never higher.",
        ),
        (
            "ASVspoof's EER",
            "EER, ASVspoof",
            f"The mean of {p_miss} and {p_fa} where they are nearest, as that challenge "
            "computes it.",
        ),
        (
            "SASV-, SV-, SPF-EER",
            "SASV-EER",
            f"The EER of the {targets} against impostors and spoofs together (SASV), impostors "
            "alone (SV), and spoofs alone (SPF).",
        ),
        (
            "AUC",
            "AUC",
            f"The chance that one of the {targets} ranks above one of the {non_targets}, when "
            "both are drawn at random. 1 is perfect, and 0.5 is chance.",
        ),
        (
            "DET curve",
            "DET",
            f"Detection error trade-off: {p_miss} against {p_fa}, at every threshold.",
        ),
        (
            "Likelihood ratio (LR)",
            r"\bLRs?\b|likelihood ratio",
            f"How many times more probable the evidence is if the answer is {tar} than if it is "
            f"{non}. Above 1 it supports the first, and below 1 the second. It is not the "
            "probability that either answer is true.",
        ),
        ("LLR", "LLR", f"The {base} of an LR. An LLR of 0 favours neither answer."),
        (
            "Calibration",
            "[Cc]alibrat",
            f"Turning scores into LRs, by a formula that is fitted to {trials} with known answers. "
            "LRs are well calibrated if they neither overstate nor understate the evidence.",
        ),
        (
            "Cllr",
            "Cllr",
            "The mean penalty of the LRs, in bits. An LR costs more the more strongly it points "
            "the wrong way. Perfect LRs give 0. A method that always reports an LR of 1 gives 1.",
        ),
        (
            "Calibration loss",
            "calibration loss",
            "Cllr minus its minimum: the part that a better calibration could remove. The minimum "
            "is the part that is due to the overlap of the scores.",
        ),
        (
            "Minimum",
            "minim",
            "The least that a cost could be under the best calibration for these very "
            f"{trials}. It depends only on the order of the scores. "
            "New data would probably cost more.",
        ),
        (
            "PAV",
            "PAV",
            "Pool adjacent violators: the method that finds the best calibration for a set of "
            f"{trials}, among those that keep the order of the scores.",
        ),
        (
            "Prior",
            "[Pp]rior|Ptar",
            f"The probability that the answer is {tar}, before the evidence is seen. For a "
            f"prior p, the log odds are {words.log}(p / (1 - p)). The prior of a fit only says how "
            "much each kind of error counts in training. It presumes nothing about a case.",
        ),
        (
            "Operating point",
            "operating point|Cmiss|Ptar",
            "A prior (Ptar), with the cost of a miss (Cmiss) and of a false alarm (Cfa). Its "
            "Bayes threshold is the one that these imply for LRs. Its best threshold is the one "
            f"that costs least on these {trials}.",
        ),
        (
            "DCF",
            "DCF",
            "The detection cost at an operating point: the errors, weighted by the prior and "
            "their costs. 0 is perfect, and 1 is the cost of ignoring the system. The actual DCF "
            "is at the Bayes threshold, and the minimum at the best.",
        ),
        (
            "Cprimary",
            "Cprimary",
            "The mean DCF at a protocol's operating points or, with no protocol, at the priors "
            "0.01 and 0.001 with equal costs.",
        ),
        (
            "t-DCF",
            "t-DCF",
            "The tandem detection cost: the DCF of a detector of spoofs, together with the "
            "verification (ASV) system that it guards.",
        ),
        (
            "t-EER",
            "t-EER",
            "The tandem EER: the rate at which a verification system and a detector of spoofs, "
            "each at its own threshold, reject targets, accept impostors and accept spoofs "
            "equally often.",
        ),
        ("a-DCF", "a-DCF", "The DCF of one system that must reject both impostors and spoofs."),
        (
            "APCER, BPCER, ACER",
            "APCER",
            f"The share accepted of the worst kind of attack, the share of {targets} rejected, "
            "and the mean of the two.",
        ),
        ("Spoof", r"\bspoof", "A forged sample, made to be accepted as genuine."),
        (
            "Rule",
            r"\b[Rr]ule\b",
            "The penalty for poor LRs that the fit minimises (a proper scoring rule).",
        ),
        (
            "Logistic regression",
            "logistic regression",
            "The usual calibration: a straight line from scores to LLRs, fitted so that a cost "
            "like Cllr is least.",
        ),
        ("Spline", "spline", "A rising curve from scores to LLRs, made of straight pieces."),
        (
            "Cross-validation",
            "cross-validated",
            f"Fitting a calibration many times, each time without some {trials}, which then get "
            f"their LRs from it. No {trial} has a part in its own calibration.",
        ),
        (
            "ELUB, clipping",
            "ELUB",
            f"The empirical lower and upper bounds: the most extreme LRs that a set of {trials} "
            "can support. Clipping replaces an LR beyond a bound with that bound.",
        ),
        (
            "Interval",
            "interval",
            "The range that a figure takes in random resamples of these data (the bootstrap). "
            "It shows chance variation. It does not show how well these "
            f"{trials} stand for others.",
        ),
    ]
