"""The check that a tandem fit was given the speaker system first."""

from collections.abc import Sequence

import numpy as np

from fastpsr.calibration.subsystems import roles_of
from fastpsr.calibration.training.summary import sample
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError
from fastpsr.protocols.spoofs import of_kind
from fastpsr.sheets.names import SUBSYSTEMS
from fastpsr.trials.meaning import Meaning

_LEAST_TRIALS = 20  # of targets and of non-targets, to judge by
_CLEAR_LEAD = 0.1  # in the AUC of the targets against the non-targets


def check_order(source: Source, executor: Executor, systems: Sequence[Meaning]) -> None:
    """Refuse a wrong order, judged by the systems' names and, if labels allow, by their scores."""
    asv, cm = SUBSYSTEMS
    first, *others = roles_of(systems)
    if first != asv and asv in others:
        raise _wrong_order(f"system {others.index(asv) + 2} is the one called asv")
    if first == cm and others != [cm] * len(others):
        raise _wrong_order("system 1 is called cm")
    if not (others and all("label" in table.fields for table in source)):
        return
    speakers = [table.filtered(of_kind(table, "nontarget")) for table in source]
    if min(counts := count_trials(speakers)) < _LEAST_TRIALS:
        return
    non, tar = (side.scores for side in sample(speakers, executor, counts, 1 << 10).classes)
    leads = [abs(np.sign(tar[:, j, None] - non[:, j]).mean()) / 2 for j in range(len(systems))]
    if max(leads) > leads[0] + _CLEAR_LEAD:
        best = int(np.argmax(leads)) + 1
        raise _wrong_order(f"system {best} tells targets from non-targets far better than system 1")


def _wrong_order(sign: str) -> InputError:
    return InputError(
        f"--shape tandem takes the speaker system's scores first, but {sign}. Give the speaker "
        "system first, and then the countermeasure."
    )
