"""What headers call their columns."""

import re
from collections.abc import Sequence

from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.meaning import TITLES

# A column of the tables that fastpsr writes, which means the same when it is read back.
WEIGHTS = "trial_weight"
POSTERIORS = "probability_at_prior_"  # and then the prior

SCORE = re.compile(rf"sc|(cm_|asv_)?(scores?|llrs?)|{TITLES['log10']}|{POSTERIORS}[0-9_]+")
LABEL = re.compile(
    r"(cm_|asv_|sasv_)?labels?|lab|key|class|y(_true)?|(ground_)?truth|(is_?)?target|target_?type"
)

CM_LABEL = re.compile("cm_label")
SUBSYSTEMS = "asv_score", "cm_score"  # ASVspoof 5's speaker system and countermeasure

# Names that state a unit. "LLR" states none: in forensic work it is often in base 10.
_UNITS: dict[ScoreType, str] = {
    "llr": r"(.*_)?ln_?\(?lr\)?",
    "log10": r".*log_?10([_(]*(l?lrs?|bf|bayes.*|likelihood.*|odds|scores?|values?)\)?(_.*)?|\)?)"
    r"|llr_?10|lg_?\(?lr\)?",
    "lr": r"lrs?(_values?)?|likelihood_?ratios?|bayes_?factors?",
    "probability": r"(?!.*(log|ln_))(.*_)?(prob|proba|probs|probabilit(y|ies)|posteriors?)(_.*)?",
}

UNIT = re.compile("|".join(_UNITS.values()))
NO_LLR = re.compile(r"odds|likelihoods?|log_?2_?.*|p_.*|dist(ances?)?")  # surely not LLRs
DISTANCE = re.compile(r"(.*[_/])?(dist|distances?|dissimilarit(y|ies))(_.*)?")

# These settle a role only if no other column could have it: think of pred_label, quality_score.
LIKE_SCORE = re.compile(r"(.*_)?(scores?|llrs?)(_?[0-9]+)?|(score|llr)_.*")
LIKE_LABEL = re.compile(r"(?!pred|dec).*_labels?")

# A trial's ids, in the order in which every format lists them. One name is taken from each.
IDS = (
    re.compile(r"(model|enroll?(ment)?|train|reference|gallery)(_?ids?)?|bio_ref_reference_id"),
    re.compile(
        r"(segment|seg|test|probe|query|utt|utterance)(_?ids?)?|filename|probe_reference_id"
    ),
    re.compile(r"side"),
)
PROBE = re.compile(r"(probe|query)(_?ids?)?")
TRIAL_ID = re.compile(r"(trial|file)(_?ids?)?|ids?")

# What the header of a small table calls people and recordings, less any ending such as "_id".
SPEAKER_WORDS = "speaker|spkr?|subject"
RECORDING_WORDS = "utt|utterance|seg|segment"

ROW_ID = re.compile(rf"ids?|keys?|({RECORDING_WORDS})(s|_?(id|name|key)s?)?")
_LIKE_ROW_ID = re.compile(r"names?|paths?|(file|wav|image|model)(s|_?(id|name|path)s?)?")
SPEAKER = re.compile(rf"({SPEAKER_WORDS})(s|_?(id|name|label)s?)?")
CLASS = re.compile(r"(class|label|identity|person)(e?s|_?ids?)?")  # which may be the speakers
MODEL = re.compile(r"(model|template|enroll?(ment)?)(s|_?ids?)?")
SUBJECTS = ("bio_ref_subject_id", "probe_subject_id")  # bob.bio: equal ones mean target
ATTACK_TYPE = re.compile(r"(probe_)?attack_type")  # bob.bio: a value here marks a spoof


def canonical(name: str) -> str:
    """A name as the patterns here spell it: 'Target type (2)' is 'target_type'."""
    unnumbered = re.sub(r" \([0-9]+\)$", "", name)
    return re.sub(r"[-\s.]+", "_", unnumbered.strip().lower().replace("₁₀", "10"))


def of_file(name: str, file: str) -> str:
    """What a column is called where several files of one set may each have their own."""
    return f"{name} of {file}"


def shape_of(text: str) -> str:
    """What numbered names have in common: 'spk12' and 'spk3' are both 'spk#'."""
    return re.sub("[0-9]+", "#", text)


def matching(pattern: re.Pattern[str], names: list[str]) -> tuple[str, ...]:
    return tuple(name for name in names if pattern.fullmatch(canonical(name)))


def is_known(name: str) -> bool:
    """Whether a cell is, by itself, evidence of a header."""
    patterns = (SCORE, LABEL, LIKE_SCORE, LIKE_LABEL, UNIT, *IDS, TRIAL_ID)
    return canonical(name) in SUBJECTS or any(matching(pattern, [name]) for pattern in patterns)


def unit_named(header: str) -> ScoreType | None:
    text = canonical(header.rpartition("/")[2])
    return next((unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, text)), None)


def is_index(name: str) -> bool:
    """The row numbers that pandas and R save. A sheet calls a nameless first column '1'."""
    return canonical(name) in ("1", "unnamed:_0", "index", "__index_level_0__")


def ids_among(names: list[str]) -> tuple[str, ...]:
    """The columns that name a trial. An enrolment id alone does not."""
    enrol, test, side = (matching(pattern, names)[:1] for pattern in IDS)
    return (*enrol, *test, *side) if test else matching(TRIAL_ID, names)[:1]


def prior_named(column: str) -> float | None:
    found = re.search(rf"{POSTERIORS}(0\.[0-9]+)", column.casefold())
    return float(found[1]) if found else None


def is_table_name(name: str) -> bool:
    """Whether a cell is evidence of a header, in a table of ids."""
    return any(matching(each, [name]) for each in (ROW_ID, _LIKE_ROW_ID, SPEAKER, CLASS, MODEL))


def ids_of_rows(names: list[str], index: Sequence[str]) -> tuple[str, ...]:
    """The columns that say which recording a row is of. `index` has those of a pandas index."""
    sure = tuple(name for name in names if name in index or matching(ROW_ID, [name]))
    return sure or matching(_LIKE_ROW_ID, names)
