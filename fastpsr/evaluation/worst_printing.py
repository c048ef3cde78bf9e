"""The costliest trials and speakers, as tables and as rows of data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastpsr.display.grids import Grid, Page
from fastpsr.display.numbers import cost
from fastpsr.display.phrases import protocol_line, trials
from fastpsr.notes.terms import Terms

if TYPE_CHECKING:
    from fastpsr.evaluation.worst_results import Worst


def page_of(worst: "Worst", terms: Terms) -> Page:
    what = f"Objective of the {worst.rule} rule at prior {worst.prior:g}"
    if worst.measure == "cllr":
        what = "Cllr"
    errors = f"{terms.misses} {worst.misses:,}, {terms.false_alarms} {worst.false_alarms:,}"
    about = [
        f"{what}: {cost(worst.total)}, of {trials(worst, terms)}",
        *protocol_line(worst.protocol),
        f"At LLR {worst.threshold:.4g}: {errors}",
    ]
    speakers = [_speakers(worst, terms)] if worst.speakers_by else []
    return Page(about, [_trials(worst, terms), *speakers], terms)


def trial_rows(worst: "Worst") -> list[list[Any]]:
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
    return [header, *rows]


def _trials(worst: "Worst", terms: Terms) -> Grid:
    ids = _id_names(worst)
    head = [*ids, "place", "class", *_score_names(worst), "LLR", "cost", "share"]
    rows = [
        [
            *(each.ids.get(name, "") for name in ids),
            each.place,
            (terms.target if each.target else terms.non_target).removesuffix(f" {terms.trial}"),
            *(f"{score:.6g}" for score in each.scores),
            f"{each.llr:.6g}",
            f"{each.cost:.3e}",
            _share(each.share),
        ]
        for each in worst.trials
    ]
    title = f"The worst {terms.counted(len(worst.trials), 'trial')}"
    shares = [each.share for each in worst.trials if each.share is not None]
    if len(shares) == len(worst.trials):
        title += f", with {_share(sum(shares))} of the cost"
    grid = Grid.of(head, rows, len(ids) + 2, title)
    return replace(grid, attached=frozenset(range(grid.width)))


def _speakers(worst: "Worst", terms: Terms) -> Grid:
    counts = map(terms.say, ("{targets}", "{misses}", "{non_targets}", "{false_alarms}"))
    rows = [
        [
            each.speaker,
            *(f"{n:,}" for n in (each.n_tar, each.misses, each.n_non, each.false_alarms)),
            f"{each.cost:.3e}",
            _share(each.share),
        ]
        for each in worst.speakers
    ]
    corner, noun, why = terms.speaker, "speaker", ". A {trial} counts in full for each side"
    if worst.speakers_by != "speaker":
        corner, noun, why = worst.speakers_by or "", "enrolment id", ", as no {speakers} are named"
    title = f"The worst {len(rows):,} of {terms.counted(worst.n_speakers, noun)}{terms.say(why)}"
    return Grid.of([corner, *counts, "cost", "share"], rows, caption=title)


def _id_names(worst: "Worst") -> list[str]:
    return list(dict.fromkeys(name for each in worst.trials for name in each.ids))


def _score_names(worst: "Worst") -> list[str]:
    if len(worst.systems) == 1:
        return ["score"]
    return [name or f"score {number}" for number, name in enumerate(worst.systems, 1)]


def _share(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{100 * share:.2f} %" if share == 0 or share >= 1e-3 else f"{100 * share:.2g} %"
