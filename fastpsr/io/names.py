"""What headers call their columns."""

import re

SCORE = re.compile(r"sc|(.*_)?(scores?|llrs?)(_?[0-9]+)?|(score|llr)_.*")
LABEL = re.compile(r"(.*_)?labels?|lab|key|class|truth|(is_?)?target|target_?type")

# A trial's ids, in the order in which every format lists them. One name is taken from each.
IDS = (
    re.compile(r"(model|enrol|enroll|enrolment|enrollment|train)(_?id)?|bio_ref_reference_id"),
    re.compile(r"(segment|seg|test|probe)(_?id)?|filename|utt(erance)?(_?id)?|probe_reference_id"),
    re.compile(r"side"),
)
TRIAL_ID = re.compile(r"(trial|file)(_?id)?|id")

SUBJECTS = ("bio_ref_subject_id", "probe_subject_id")  # bob.bio: equal ones mean target


def canonical(name: str) -> str:
    return re.sub(r"[-\s.]+", "_", re.sub(r" \([0-9]+\)$", "", name).strip().lower())


def matching(pattern: re.Pattern[str], names: list[str]) -> tuple[str, ...]:
    return tuple(name for name in names if pattern.fullmatch(canonical(name)))


def is_known(name: str) -> bool:
    """Whether a cell is, by itself, evidence of a header."""
    patterns = (SCORE, LABEL, *IDS, TRIAL_ID)
    return canonical(name) in SUBJECTS or any(matching(pattern, [name]) for pattern in patterns)


def is_index(name: str) -> bool:
    """The row numbers that pandas and R save. A sheet calls a nameless first column '1'."""
    return canonical(name) in ("1", "unnamed:_0", "index", "__index_level_0__")


def ids_among(names: list[str]) -> tuple[str, ...]:
    """The columns that name a trial. An enrolment id alone does not."""
    enrol, test, side = (matching(pattern, names)[:1] for pattern in IDS)
    return (*enrol, *test, *side) if test else matching(TRIAL_ID, names)[:1]
