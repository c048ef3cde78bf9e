"""The trials and the scores that some metrics take in place of a plan's own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.subsystems import subsystems_of
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import count_trials, find_marked
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.notes.note import Note
from fastpsr.protocols.plans import Plan
from fastpsr.protocols.spoofs import as_cascade
from fastpsr.roc.metrics import Measurement, Questions, View
from fastpsr.roc.pav import Ranking, rank
from fastpsr.roc.tandem_eer import Cascade, TandemRates, tandem_rates
from fastpsr.trials.converted import Converted
from fastpsr.trials.rosters import with_links

_NEAR_CHANCE = 0.35


class Views(NamedTuple):
    plan: Plan  # which asks for no figure that these trials cannot give
    sets: dict[View, Converted]  # each with one score and two classes
    cascade: Cascade | None = None

    def measure(
        self, asked: Questions, planned: Ranking, executor: Executor
    ) -> tuple[dict[str, float], dict[View, Ranking], list[Note]]:
        """Every metric of the whole set, the rankings behind them, and any warnings."""
        rankings: dict[View, Ranking] = {"planned": planned}
        for view, trials in self.sets.items():
            with trials.watching() as source:
                rankings[view] = rank(source, executor)
        rates, notes = None, []
        if self.cascade and any(each.view == "cascade" for each in asked.metrics):
            rates = tandem_rates(self.cascade, executor)
            notes = _t_eer_notes(rates, self.cascade)
        metrics = {
            each.key: each.measure(rates, asked)
            if each.view == "cascade"
            else asked.answer(Measurement(each), rankings[asked.view_of(each)].roc)
            for each in asked.metrics
        }
        return metrics, rankings, notes


def views_of(plan: Plan, llrs: Llrs, *, to_resample: bool = False) -> Views:
    """With the subsystems' own scores, if the plan has a use for those and the trials have them."""
    sets: dict[View, Converted] = {
        view: replace(llrs, raw=trials) for view, trials in plan.views.items()
    }
    if not plan.with_subsystems:
        return Views(plan, sets)
    fuller, trials = plan.with_subsystems
    # Ids are linked by the true targets, before the non-targets count as bona fide.
    pairs = subsystems_of(replace(llrs, raw=with_links(trials) if to_resample else trials))
    if pairs is None:
        return Views(plan, sets)
    if lacking := _count_lacking(pairs):
        if lacking < sum(count_trials(pairs)):
            plan = replace(plan, notes=(*plan.notes, Note("subsystems_lacking", n=lacking)))
        return Views(plan, sets)
    cascade = as_cascade(pairs)
    if fuller.tandem:
        sets["countermeasure"] = Converted(cascade.countermeasure)
    return Views(fuller, sets, cascade)


def _t_eer_notes(rates: TandemRates, cascade: Cascade) -> list[Note]:
    if max(rates) > _NEAR_CHANCE:
        return [Note("t_eer_near_chance")]
    others, non_targets = count_trials(cascade.non_targets)
    spoofs = count_trials(cascade.spoofs)[1]
    steps = 3 / max(min(others - spoofs, non_targets, spoofs), 1)  # a gap possible without ties
    is_unequal = max(rates) - min(rates) > steps + 0.2 * rates.spoofs_accepted
    return [Note("t_eer_unequal", **rates._asdict())] if is_unequal else []


def _count_lacking(pairs: Source) -> int:
    return sum(find_marked(table, Computed(_has_nan, (table.scores,)))[0] for table in pairs)


def _has_nan(pairs: Array) -> Mask:
    return np.asarray(np.isnan(pairs[:, 0]) | np.isnan(pairs[:, 1]))
