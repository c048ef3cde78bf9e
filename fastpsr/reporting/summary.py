"""The opening of a report: what was measured, for a reader who is not in the field."""

import re
from collections.abc import Callable

from fastpsr.display.marks import group_title
from fastpsr.display.measurements import unweighted
from fastpsr.errors import counted
from fastpsr.evaluation.results import Evaluation
from fastpsr.reporting.cells import threshold_asked
from fastpsr.reporting.systems import Reported, eer_key
from fastpsr.reporting.wording import Wording, cost, joined, rate, sentence
from fastpsr.scores.scores import provenance_of
from fastpsr.trials.provenance import Action

_CROSS_VALIDATED = re.compile(
    r"LLRs cross-validated .* its own (speakers|trial)(, in \d+ folds)?( \(.*\))?"
)
_EER_NAMES = {
    "sasv_eer": "the SASV equal error rate",
    "asvspoof_eer": "ASVspoof's equal error rate",
}


def summary(systems: list[Reported], words: Wording, n_warnings: int) -> list[str]:
    """Its paragraphs."""
    paragraphs = [
        _trials(systems, words),
        _errors(systems, words),
        _groups(systems),
        _ratios(systems, words),
        _cross_validation(systems, words) + _clipping(systems, words),
    ]
    if n_warnings:
        paragraphs.append([f"Read these figures with the {_warnings(n_warnings)} below."])
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _trials(systems: list[Reported], words: Wording) -> list[str]:
    what = "a system tells" if len(systems) == 1 else f"{len(systems)} systems tell"
    sentences = [f"This report measures how well {what} {words.tar} from {words.non} trials."]
    sizes = [words.classes(each.result.n_tar, each.result.n_non) for each in systems]
    if len(set(sizes)) == 1:
        subject = "It" if len(systems) == 1 else "Each"
        sentences.append(f"{subject} was tested on {sizes[0]}, whose true answers are known.")
    else:
        sentences.append("They were tested on different numbers of trials, which Table 1 gives.")
    if weighted := [each for each in systems if each.result.weighted]:
        text = "the trials are weighted, and so is every rate."
        if labels := unweighted(weighted[0].result):
            text = f"the protocol weights the trials, for every figure but the {joined(labels)}."
        sentences += _of(weighted, systems, text)
    if simulated := [each for each in systems if each.result.simulated]:
        text = "these scores are simulated. They say nothing of any real system."
        sentences += _of(simulated, systems, text)
    return sentences


def _errors(systems: list[Reported], words: Wording) -> list[str]:
    def eer(result: Evaluation) -> str:
        return rate(_eer(result)) + _interval(result, eer_key(result), rate)

    sentences = [
        "With the threshold set so that both kinds of trial are misjudged equally often, the "
        f"share that is misjudged ({_eer_name(systems)}) is {_each(systems, systems, eer)}."
    ]
    for number in range(len(systems[0].result.fixed_points)):
        sentences += _at_fixed_point(systems, number, words)
    sentences += _under_spoofing(systems, "min_t_dcf", "t-DCF", "min_t_dcf_few_errors")
    sentences += _under_spoofing(systems, "min_a_dcf", "a-DCF", "min_primary_few_errors")
    if len(systems) > 1:
        sentences.append("No difference between the systems was tested for significance.")
    return sentences


def _at_fixed_point(systems: list[Reported], number: int, words: Wording) -> list[str]:
    at = systems[0].result.fixed_points[number]
    having = [each for each in systems if not each.result.fixed_points[number].lowest_rate]
    if not having:
        kind, fate = (words.non, "accepted") if at.asked == "p_fa" else (words.tar, "rejected")
        share = f"{100 * at.value:.6g}\u202f%"
        return [f"There are too few trials to measure where {share} of {kind} trials are {fate}."]
    p_miss = _each(having, systems, lambda result: rate(result.fixed_points[number].p_miss))
    p_fa = _each(having, systems, lambda result: rate(result.fixed_points[number].p_fa))
    rejected = f"of {words.tar} trials rejected is {p_miss}"
    accepted = f"of {words.non} trials accepted is {p_fa}"
    limit = f"at most {100 * at.value:.6g}\u202f%"
    if at.asked == "p_fa":
        text = f"If {limit} of {words.non} trials may be accepted, the share {rejected}."
    elif at.asked == "p_miss":
        text = f"If {limit} of {words.tar} trials may be rejected, the share {accepted}."
    else:
        place = threshold_asked(at.value, systems, words)
        text = f"If trials are accepted at {place}, the share {rejected}; that {accepted}."
    if at.asked == "p_fa" and any(x.result.fixed_points[number].p_fa > at.value for x in having):
        text += f" But no threshold keeps to that limit: the share {accepted}."
    if any(each.result.fixed_points[number].few_errors for each in having):
        return [text, "There are few errors at that threshold, so that is a rough guide."]
    return [text]


def _under_spoofing(systems: list[Reported], key: str, name: str, few_errors: str) -> list[str]:
    having = [each for each in systems if key in each.result.metrics]
    if not having:
        return []
    least = _each(having, systems, lambda result: cost(result.metrics[key]))
    text = (
        f"The least cost of errors under spoofing (the minimum {name}, where 0 is perfect) is "
        f"{least}."
    )
    if any(getattr(each.result, few_errors) for each in having):
        return [text, "It rests on few errors, so that is a rough guide."]
    return [text]


def _groups(systems: list[Reported]) -> list[str]:
    def eers(result: Evaluation) -> dict[str, float]:
        return {value: _eer(own.result) for value, own in result.groups.items() if own.result}

    def span(result: Evaluation) -> str:
        ranked = sorted(eers(result).items(), key=lambda item: item[1])
        (best, low), (worst, high) = ranked[0], ranked[-1]
        return f"from {rate(low)} ({group_title(best)}) to {rate(high)} ({group_title(worst)})"

    divided = [each for each in systems if len(eers(each.result)) > 1]
    if not divided:
        return []
    by = joined(divided[0].result.by)
    return [f"Taken by {by}, {_eer_name(systems)} runs {_each(divided, systems, span)}."]


def _ratios(systems: list[Reported], words: Wording) -> list[str]:
    def cllr(result: Evaluation) -> str:
        return cost(result.cllr) + _interval(result, "cllr", cost)

    sentences = []
    if calibrated := [each for each in systems if not each.is_raw]:
        tar = _each(calibrated, systems, lambda result: rate(result.misleading_tar))
        non = _each(calibrated, systems, lambda result: rate(result.misleading_non))
        sentences += [
            "A likelihood ratio (LR) states how strongly the evidence favours one answer over "
            f"the other. The share of {words.tar} trials whose LR pointed the wrong way is "
            f"{tar}; that of {words.non} trials is {non}.",
            f"The overall cost of the LRs (Cllr) is {_each(calibrated, systems, cllr)}, on a "
            "scale where 0 is perfect and 1 is the cost of giving no evidence at all.",
        ]
    if raw := [each for each in systems if each.is_raw]:
        text = (
            "the scores do not behave as likelihood ratios, so this report says only how well "
            "they separate the two kinds of trial, and nothing of the strength of their evidence."
        )
        sentences += _of(raw, systems, text)
    return sentences


def _cross_validation(systems: list[Reported], words: Wording) -> list[str]:
    ways: dict[str, list[Reported]] = {}
    for each in systems:
        for step in provenance_of(each.scores).steps:
            if found := _CROSS_VALIDATED.fullmatch(step.argument):
                unit, folds, how = found.groups("")
                unseen = f"that trial's {words.sources}{words.reworded(how)}"
                if unit == "trial":
                    unseen = f"that trial, though it may have seen the same {words.sources}"
                text = (
                    f"the LRs were cross-validated{folds}: each trial's LR comes from a "
                    f"calibration that had not seen {unseen}."
                )
                ways.setdefault(text, []).append(each)
    return [line for text, some in ways.items() for line in _of(some, systems, text)]


def _clipping(systems: list[Reported], words: Wording) -> list[str]:
    sentences = []
    for each in systems:
        result = each.result
        if result.elub and each.unclipped_cllr is not None:
            data = "the model's training trials" if each.model else "these same trials"
            text = (
                f"the LRs were clipped to the ELUB, the range that {data} can support: "
                f"{words.bounds(result.elub)}. That changed {result.n_clipped:,} of the "
                f"{result.n_tar + result.n_non:,}. Cllr is {cost(result.cllr)} with the clipping "
                f"and {cost(each.unclipped_cllr)} without it; all other figures are with it."
            )
            if not each.model:
                text += " Bounds that come from the tested trials flatter the clipped Cllr."
            sentences += _of([each], systems, text)
        if any(step.action is Action.CLIP for step in provenance_of(each.scores).steps):
            text = (
                "the LRs had been clipped to an ELUB before they were read, so their Cllr "
                "without that clipping is not known."
            )
            sentences += _of([each], systems, text)
    return sentences


def _each(some: list[Reported], systems: list[Reported], text: Callable[[Evaluation], str]) -> str:
    """One figure of some systems, with their names if the report has several."""
    if len(systems) == 1:
        return text(some[0].result)
    return joined(f"{text(each.result)} for {each.name}" for each in some)


def _of(some: list[Reported], systems: list[Reported], text: str) -> list[str]:
    """A statement, which names the systems that it is about unless it is about all."""
    if len(some) == len(systems):
        return [sentence(text)]
    return [f"For {joined(each.name for each in some)}, {text}"]


def _eer(result: Evaluation) -> float:
    return result.metrics[eer_key(result)]


def _eer_name(systems: list[Reported]) -> str:
    return _EER_NAMES.get(eer_key(systems[0].result), "the equal error rate")


def _interval(result: Evaluation, key: str, written: Callable[[float], str]) -> str:
    if not result.bootstrap:
        return ""
    low, high = map(written, result.intervals[key])
    return f" ({100 * result.bootstrap.confidence:g}\u202f% interval: {low} to {high})"


def _warnings(count: int) -> str:
    return "warning" if count == 1 else counted(count, "warning")
