"""The costliest trials and speakers, as tables and as CSV."""

from dataclasses import astuple, fields

from fastpsr.display.parts import Part, TextTable, cost, protocol_line, trials
from fastpsr.errors import counted
from fastpsr.evaluation.worst_results import Worst, WorstSpeaker
from fastpsr.support.documents import to_csv

NO_SPEAKERS = "To list speakers, name them with --speakers or --speaker-pattern."


def tables(worst: Worst) -> list[Part]:
    what = f"Objective of the {worst.rule} rule at prior {worst.prior:g}"
    if worst.measure == "cllr":
        what = "Cllr"
    parts: list[Part] = [
        f"{what}: {cost(worst.total)}, of {trials(worst)}",
        *protocol_line(worst.protocol),
        f"At LLR {worst.threshold:.4g}: misses {worst.misses:,}, false alarms "
        f"{worst.false_alarms:,}",
        "",
        _trials_title(worst),
        _trials(worst),
        "",
    ]
    if not worst.speakers_by:
        return [*parts, NO_SPEAKERS]
    if worst.speakers_by == "speaker":
        title = f"{counted(worst.n_speakers, 'speaker')}. A trial counts in full for each side"
    else:
        title = f"{counted(worst.n_speakers, 'enrolment id')}, as no speakers are named"
    return [*parts, f"The worst {len(worst.speakers):,} of {title}", _speakers(worst)]


def trials_csv(worst: Worst) -> str:
    ids = _id_names(worst)
    header = [*ids, "place", "label", *_score_names(worst), "llr", "weight", "cost", "share"]
    rows = [
        [
            *(each.ids.get(name, "") for name in ids),
            each.place,
            "target" if each.target else "nontarget",
            *each.scores,
            each.llr,
            each.weight,
            each.cost,
            each.share,
        ]
        for each in worst.trials
    ]
    return to_csv([header, *rows])


def speakers_csv(worst: Worst) -> str:
    header = [field.name for field in fields(WorstSpeaker)]
    return to_csv([header, *(list(astuple(each)) for each in worst.speakers)])


def _trials_title(worst: Worst) -> str:
    title = f"The worst {counted(len(worst.trials), 'trial')}"
    shares = [each.share for each in worst.trials if each.share is not None]
    if len(shares) < len(worst.trials):
        return title
    return f"{title}, with {_share(sum(shares))} of the cost"


def _trials(worst: Worst) -> TextTable:
    ids = _id_names(worst)
    rows = [[*ids, "place", "class", *_score_names(worst), "LLR", "cost", "share"]]
    rows += [
        [
            *(each.ids.get(name, "") for name in ids),
            each.place,
            "target" if each.target else "non-target",
            *(f"{score:.6g}" for score in each.scores),
            f"{each.llr:.6g}",
            f"{each.cost:.3e}",
            _share(each.share),
        ]
        for each in worst.trials
    ]
    return TextTable(rows, left=len(ids) + 2)


def _speakers(worst: Worst) -> TextTable:
    counts = "targets", "misses", "non-targets", "false alarms"
    rows = [[worst.speakers_by or "", *counts, "cost", "share"]]
    rows += [
        [
            each.speaker,
            *(f"{n:,}" for n in (each.n_tar, each.misses, each.n_non, each.false_alarms)),
            f"{each.cost:.3e}",
            _share(each.share),
        ]
        for each in worst.speakers
    ]
    return TextTable(rows)


def _id_names(worst: Worst) -> list[str]:
    return list(dict.fromkeys(name for each in worst.trials for name in each.ids))


def _score_names(worst: Worst) -> list[str]:
    if len(worst.systems) == 1:
        return ["score"]
    return [name or f"score {number}" for number, name in enumerate(worst.systems, 1)]


def _share(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{100 * share:.2f} %" if share == 0 or share >= 1e-3 else f"{100 * share:.2g} %"
