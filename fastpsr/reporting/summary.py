"""The opening of a report: what was measured, for a reader who is not in the field."""

import math
from collections.abc import Callable, Sequence

from fastpsr.display.figures import group_title
from fastpsr.display.numbers import asked_rate
from fastpsr.display.phrases import joined
from fastpsr.errors import counted
from fastpsr.evaluation.printing import unweighted
from fastpsr.evaluation.results import Evaluation
from fastpsr.notes.terms import capital
from fastpsr.reporting.systems import Reported, eer_key
from fastpsr.reporting.tables import threshold_asked
from fastpsr.reporting.wording import Wording, cost, rate, ratio
from fastpsr.scores.scores import provenance_of
from fastpsr.trials.provenance import Action

Systems = Sequence[Reported]

_EER_NAMES = {
    "sasv_eer": "the SASV equal error rate",
    "spf_eer": "the equal error rate against spoofs",
    "asvspoof_eer": "ASVspoof's equal error rate",
}
_ROUGH = "There are few errors at that threshold, so that is a rough guide."


def summary(systems: Systems, words: Wording, n_warnings: int) -> list[str]:
    """The summary's paragraphs: the trials, and then what the reader's field asks first."""
    of_errors = [
        *(_at_fixed_point(systems, n, words) for n in range(len(systems[0].result.fixed_points))),
        _equal_errors(systems, words) + _groups(systems),
    ]
    of_ratios = [_ratios(systems, words), _calibration(systems, words), _clipping(systems, words)]
    is_forensic = words.terms.name == "forensic"
    paragraphs = [
        _trials(systems, words),
        *(of_ratios + of_errors if is_forensic else of_errors + of_ratios),
    ]
    if len(systems) > 1:
        paragraphs.append(["No difference between the systems was tested for significance."])
    if n_warnings:
        count = "warning" if n_warnings == 1 else counted(n_warnings, "warning")
        paragraphs.append([f"Read these figures with the {count} below."])
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _trials(systems: Systems, words: Wording) -> list[str]:
    say, terms = words.terms.say, words.terms
    what = "a system tells" if len(systems) == 1 else f"{len(systems)} systems tell"
    sentences = [f"This report measures how well {what} {say('{targets} from {non_targets}')}."]
    sizes = {(each.result.n_tar, each.result.n_non, each.speakers.get(None)) for each in systems}
    if len(sizes) == 1:
        n_tar, n_non, speakers = sizes.pop()
        subject = "It" if len(systems) == 1 else "Each"
        sentences.append(
            f"{subject} was tested on {words.classes(n_tar, n_non)}, whose true answers are known."
        )
        if speakers:
            found = f", {terms.from_ids}" * systems[0].are_speakers_linked
            sentences.append(f"They come from {terms.counted(speakers, 'speaker')}{found}.")
    else:
        sentences.append(
            say("They were tested on different {trials}, whose numbers are given below.")
        )
    if weighted := [each for each in systems if each.result.weighted]:
        text = say("the {trials} are weighted, and so is every rate.")
        if labels := unweighted(weighted[0].result):
            text = (
                say("the protocol weights the {trials}, for every figure but the ")
                + f"{joined(labels)}."
            )
        sentences += _of(weighted, systems, text)
    text = "these scores are simulated. They say nothing of any real system."
    sentences += _of([each for each in systems if each.result.simulated], systems, text)
    text = say(
        "the calibration was trained on these same {trials}. So this is no independent test of it, "
        "and Cllr and the other costs of its LRs look better than they would on new ones."
    )
    return sentences + _of(
        [each for each in systems if each.result.on_training_trials], systems, text
    )


def _equal_errors(systems: Systems, words: Wording) -> list[str]:
    eer = _each(systems, systems, lambda result: _figure(result, eer_key(result), rate))
    sentences = [
        f"{capital(_eer_name(systems))} is {eer}. That is the error rate at the threshold where "
        f"both kinds of {words.terms.trial} are misjudged equally often."
    ]
    what = "With a fixed speaker system, the countermeasure's least cost (the minimum t-DCF"
    sentences += _under_spoofing(systems, "min_t_dcf", what, "min_t_dcf_few_errors")
    what = "The whole system's least cost under spoofing (the minimum a-DCF"
    sentences += _under_spoofing(systems, "min_a_dcf", what, "min_primary_few_errors")
    if having := [each for each in systems if "t_eer" in each.result.metrics]:
        t_eer = _each(having, systems, lambda result: _figure(result, "t_eer", rate))
        sentences.append(f"The two subsystems' tandem equal error rate (t-EER) is {t_eer}.")
    return sentences


def _at_fixed_point(systems: Systems, number: int, words: Wording) -> list[str]:
    say, at = words.terms.say, systems[0].result.fixed_points[number]
    having = [each for each in systems if not each.result.fixed_points[number].lowest_rate]
    if not having:
        return []  # a warning says why

    def share(key: str) -> str:
        return _each(having, systems, lambda result: _figure(result, key, rate, number))

    rejected = say("of {targets} rejected ({p_miss}) is ") + share("p_miss")
    accepted = say("of {non_targets} accepted ({p_fa}) is ") + share("p_fa")
    is_small = 0 < at.value < 1e-4
    limit = (
        f"If at most {f'1 in {1 / at.value:,.0f}' if is_small else asked_rate(at.value)} of the "
    )
    if at.asked == "p_fa":
        text = limit + say("{non_targets} may be accepted ({p_fa})") + f", the share {rejected}."
    elif at.asked == "p_miss":
        text = limit + say("{targets} may be rejected ({p_miss})") + f", the share {accepted}."
    else:
        place = threshold_asked(at.value, systems, words)
        text = (
            say("If {trials} are accepted at ") + f"{place}, the share {rejected}; that {accepted}."
        )
    points = [each.result.fixed_points[number] for each in having]
    sentences = [text]
    if at.asked == "p_fa" and any(own.p_fa > at.value for own in points):
        sentences.append(f"But no threshold keeps to that limit: the share {accepted}.")
    if any(own.few_errors for own in points):
        sentences.append(_ROUGH)
    for each in having:
        sentences += _of([each], systems, _gaps(each.result, number, words))
    return sentences


def _gaps(result: Evaluation, number: int, words: Wording) -> str:
    """How far the groups lie apart at the whole set's threshold."""
    whole = result.fixed_points[number]
    if whole.apcer is not None:
        worst = group_title(whole.worst_attack)
        return f"the worst attack there is {worst}, at {rate(whole.apcer)} (APCER)."
    points = {
        group_title(value): group.result.at_pooled_thresholds[number]
        for value, group in result.groups.items()
        if group.result
    }
    if len(points) < 2:
        return ""
    spans, is_rough = [], False
    for key in ("p_fa",) if result.against else ("p_miss", "p_fa"):
        rates = {name: getattr(at, key) for name, at in points.items()}
        is_rough |= any(at._rests_on_few(key) for at in points.values())
        low, high = min(rates.values()), max(rates.values())
        factor = f", or {high / low:.1f} times as high" if 0 < 1.2 * low <= high else ""
        span = f"runs {_span(rates)}{factor}" if low < high else f"is {rate(low)} in every group"
        spans.append(f"{getattr(words.terms, key)} {span}")
    text = f"by {joined(result.by)}, at that same threshold, {'; and '.join(spans)}."
    if is_rough:
        text += " Some groups have few errors, so such a gap can be due to chance."
    return text


def _under_spoofing(systems: Systems, key: str, what: str, few_errors: str) -> list[str]:
    having = [each for each in systems if key in each.result.metrics]
    if not having:
        return []
    least = _each(having, systems, lambda result: _figure(result, key, cost))
    text = f"{what}, where 0 is perfect) is {least}."
    if any(getattr(each.result, few_errors) for each in having):
        return [text, "It rests on few errors, so that is a rough guide."]
    return [text]


def _groups(systems: Systems) -> list[str]:
    def eers(result: Evaluation) -> dict[str, float]:
        groups = ((group_title(value), group.result) for value, group in result.groups.items())
        return {name: own.metrics[eer_key(result, of_groups=True)] for name, own in groups if own}

    divided = [each for each in systems if len(eers(each.result)) > 1]
    if not divided:
        return []
    spans = _each(divided, systems, lambda result: _span(eers(result)))
    name = _eer_name(divided, of_groups=True)
    return [f"Taken by {joined(divided[0].result.by)}, {name} runs {spans}."]


def _span(rates: dict[str, float]) -> str:
    best, *_, worst = sorted(rates, key=rates.__getitem__)
    return f"from {rate(rates[best])} ({best}) to {rate(rates[worst])} ({worst})"


def _ratios(systems: Systems, words: Wording) -> list[str]:
    sentences = []
    if calibrated := [each for each in systems if not each.is_raw]:

        def each_of(key: str, written: Callable[[float], str]) -> str:
            return _each(calibrated, systems, lambda result: _figure(result, key, written))

        tar, non = words.terms.words["targets"], words.terms.words["non_targets"]
        sentences += [
            "A likelihood ratio (LR) states how strongly the evidence favours one answer over the "
            f"other. The overall cost of the LRs (Cllr) is {each_of('cllr', cost)}, on a scale "
            "where 0 is perfect and 1 is the cost of giving no evidence at all.",
            *_losses(calibrated, systems),
            f"The LR pointed the wrong way in {each_of('misleading_tar', rate)} of the {tar}, and "
            f"in {each_of('misleading_non', rate)} of the {non}.",
        ]
        if len(calibrated) == 1 and not (own := calibrated[0].result).weighted:
            wrong = round(own.misleading_tar * own.n_tar), round(own.misleading_non * own.n_non)
            sentences.append(
                f"Those are {wrong[0]:,} of {own.n_tar:,}, and {wrong[1]:,} of {own.n_non:,}."
            )
        for each in calibrated:
            low, high = each.curves._pav.low[0], each.curves._pav.high[-1]
            sentences += _of([each], systems, f"the LRs run from {ratio(low)} to {ratio(high)}.")
    text = (
        "the scores do not behave as likelihood ratios, so this report says only how well they "
        f"separate the two kinds of {words.terms.trial}, and nothing of the strength of their "
        "evidence."
    )
    return sentences + _of([each for each in systems if each.is_raw], systems, text)


def _losses(some: Systems, systems: Systems) -> list[str]:
    """Split each finite Cllr into its minimum and its calibration loss."""
    sentences = []
    for each in some:
        result = each.result
        is_bounded = bool(result.elub or (result.method and result.method.elub))
        text = (
            f"the best calibration would give {cost(result.min_cllr)}, and the other "
            f"{cost(result.cllr - result.min_cllr)} comes from imperfect calibration"
            + " or from the bounds on the LRs"
            * is_bounded
        )
        sentences += _of([each], systems, f"{text}.") if math.isfinite(result.cllr) else []
    return sentences


def _calibration(systems: Systems, words: Wording) -> list[str]:
    say, ways = words.terms.say, dict[str, list[Reported]]()
    for each in systems:
        if not (method := each.result.method):
            continue
        text = f"the LRs come from {method.in_words(words.terms)}."
        if method.held_out == "trials":
            text += say(
                " Each {trial}'s LR is from a calibration that had not seen that {trial}, though "
                "it may have seen the same {speakers}."
            )
        elif method.held_out:
            text += say(
                " Each {trial}'s LR is from a calibration that had not seen that {trial}'s "
                "{speakers}."
            )
        if method.held_out and method.elub:
            text += say(
                " Each of those calibrations has bounds of its own. They are widest where a "
                "misleading {trial} was left out, so the most extreme LRs can be misleading ones."
            )
        ways.setdefault(text, []).append(each)
    return [line for text, some in ways.items() for line in _of(some, systems, text)]


def _clipping(systems: Systems, words: Wording) -> list[str]:
    say, sentences = words.terms.say, []
    for each in systems:
        result = each.result
        if result.elub and each.unclipped_cllr is not None:
            data = say("the model's training {trials}" if each.model else "these same {trials}")
            text = (
                f"the LRs were clipped to the ELUB, the range that {data} can support: "
                f"{words.bounds(result.elub)}. That changed {result.n_clipped:,} of the "
                f"{result.n_tar + result.n_non:,}. Cllr is {cost(result.cllr)} with the clipping "
                f"and {cost(each.unclipped_cllr)} without it; all other figures use the clipped "
                "LRs."
            )
            if not each.model:
                text += say(
                    " The bounds come from the tested {trials}, so the clipped Cllr is optimistic."
                )
            sentences += _of([each], systems, text)
        steps = provenance_of(each.scores).steps
        if any(step.action is Action.CLIP for step in steps) and not result.method:
            text = (
                "the LRs had been clipped to an ELUB before they were read, so their Cllr "
                "without that clipping is not known."
            )
            sentences += _of([each], systems, text)
    return sentences


def _each(some: Systems, systems: Systems, text: Callable[[Evaluation], str]) -> str:
    """One figure of some systems, with their names if the report has several."""
    if len(systems) == 1:
        return text(some[0].result)
    return joined(f"{text(each.result)} for {each.name}" for each in some)


def _of(some: Systems, systems: Systems, text: str) -> list[str]:
    """Any statement, which names the systems that it is about unless it is about all."""
    if not (some and text):
        return []
    if len(some) == len(systems):
        return [capital(text)]
    return [f"For {joined(each.name for each in some)}, {text}"]


def _eer_name(systems: Systems, *, of_groups: bool = False) -> str:
    return _EER_NAMES.get(eer_key(systems[0].result, of_groups=of_groups), "the equal error rate")


def _figure(
    result: Evaluation, key: str, written: Callable[[float], str], point: int | None = None
) -> str:
    """One figure of the whole set or of a fixed point, as text with any interval."""
    holder = result if point is None else result.fixed_points[point]
    text = written(getattr(holder, key))
    if not (result.bootstrap and key in holder.intervals):
        return text
    low, high = map(written, holder.intervals[key])
    return f"{text} ({100 * result.bootstrap.confidence:g} % interval: {low} to {high})"
