"""The options that speak of embeddings, checked and sorted out before any vector is read."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastpsr.errors import InputError, counted
from fastpsr.io.embeddings.models import Enrolments
from fastpsr.io.embeddings.per_vector import Listing, listings
from fastpsr.io.embeddings.readers.enrolments import read_enrolments
from fastpsr.io.formats.registry import split_path
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.options import ReadOptions, inputs_in, wants_matrices
from fastpsr.support.checks import whole
from fastpsr.trials.scores import MOST_SYSTEMS
from fastpsr.trials.speakers import compiled_pattern

# The options that are given once for each system, and what a message calls their arrays.
VECTORS = {
    "embeddings": "the set of embeddings",
    "test_embeddings": "the test set",
    "centre": "the centre",
    "cohort": "the cohort",
}


class Known(NamedTuple):
    """What the user says of the vectors, which holds for every system."""

    ids: list[Listing]
    columns: dict[str, list[Listing]]
    enrolments: Enrolments | None
    speaker_pattern: re.Pattern[str] | None  # where the trials' own ids cannot tell the speakers

    @property
    def paths(self) -> list[str]:
        lists = [*self.ids, *(each for own in self.columns.values() for each in own)]
        return [each.path for each in (*lists, self.enrolments) if each and each.path]


def sources_of(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each system's vectors, by the option that gives them."""
    count = len(inputs_in(options.get("embeddings")))
    systems: list[dict[str, Any]] = [{} for _ in range(count)]
    for name in VECTORS:
        given, flag = inputs_in(options.get(name)), "--" + name.replace("_", "-")
        if given and not count:
            raise InputError(f"{flag} goes with --embeddings. Give those, or leave it out.")
        if len(given) not in (0, count):
            raise InputError(
                f"found {len(given)} of {flag} for {counted(count, 'system')} of --embeddings. "
                "Give one for each, in their order, as each extractor has its own."
            )
        for system, source in zip(systems, given, strict=False):
            if source is not None or name == "embeddings":
                system[name] = source
    return systems


def check_options(options: ReadOptions, systems: list[dict[str, Any]], *, are_alone: bool) -> None:
    """Embeddings `are_alone` if no other file lists the trials."""
    if options.get("cohort_top") is not None:
        whole(options["cohort_top"], "--cohort-top (of from_embeddings, top=)", 2)
        if not (systems and all("cohort" in system for system in systems)):
            raise InputError("--cohort-top (of from_embeddings, top=) needs a cohort. Give one.")
    if not systems:
        if options.get("enrolments") is not None:
            raise InputError("--enrolments goes with --embeddings. Give those, or leave it out.")
        return
    if len(systems) > MOST_SYSTEMS:
        raise InputError(
            f"a list of embeddings has one for each system, up to {MOST_SYSTEMS}. Give a list of "
            "vectors as one array."
        )
    if options.get("tar") or options.get("non"):
        raise InputError(
            "--tar and --non have no ids to find embeddings by. Give one or the other."
        )
    if options.get("reverse") or options.get("score_type") not in (None, "llr"):
        raise InputError(
            "cosines are raw scores, and higher means target. Leave out --score-type and --reverse."
        )
    if are_alone and wants_matrices(options):
        raise InputError(
            "--matrix, --mask and --row-speakers are for matrices of scores. One set of embeddings "
            "gives each pair once, and --speakers FILE has its speakers."
        )


def take_known(
    options: ReadOptions, conditions: Mapping[str, Any], *, has_scores: bool, are_alone: bool
) -> tuple[Known, ReadOptions]:
    """What is known of the vectors; and the options that are left, for the files of trials."""
    left, columns, ids, pattern = options.copy(), dict(conditions), [], None
    if not has_scores and options.get("ids") is not None:
        ids = listings(left.pop("ids"), "ids", options)
    if _lists_speakers(options.get("speakers"), are_alone=are_alone):
        columns[SPEAKER] = left.pop("speakers")
    enrolments = _enrolments(options)
    has_speakers = SPEAKER in columns or left.get("speakers") is not None
    if enrolments and not has_speakers and options.get("speaker_pattern") is not None:
        pattern = compiled_pattern(left.pop("speaker_pattern"))
    lists = {name: listings(given, name, options) for name, given in columns.items()}
    return Known(ids, lists, enrolments, pattern), left


def _lists_speakers(given: Any, *, are_alone: bool) -> bool:
    """Whether `speakers` has each vector's, and does not name columns of the trials."""
    if given is None:
        return False
    parts = given.split(",") if isinstance(given, str) and not os.path.lexists(given) else given
    names = inputs_in(parts)
    return are_alone or len(names) > 2 or not all(map(_names_a_column, names))


def _names_a_column(name: Any) -> bool:
    if isinstance(name, str):
        return os.sep not in name and not os.path.isfile(split_path(name)[0])  # noqa: PTH113
    return isinstance(name, int)


def _enrolments(options: ReadOptions) -> Enrolments | None:
    if (given := options.get("enrolments")) is None:
        return None
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    return Enrolments(read_enrolments(given, options.get("encoding")), path, IdPattern.of(options))
