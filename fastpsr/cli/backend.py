"""The work behind `fastpsr backend`: its options, and what it prints."""

from dataclasses import dataclass
from typing import Annotated, Any

import fastpsr
from fastpsr.cli.options import flag, text
from fastpsr.cli.terminal import Result
from fastpsr.errors import counted
from fastpsr.support.atomic import Kind, check_output

_FILES = "Files"


@dataclass
class Recipe:
    """The fields are keywords of `fit_backend`."""

    speakers: Annotated[
        str | None, text("COL|FILE", "Each vector's speaker: a file such as utt2spk, or a column.")
    ] = None
    kind: Annotated[
        str, text("KIND", "plda (the default), lda, or cosine, which subtracts the mean first.")
    ] = "plda"
    dimensions: Annotated[
        int | None, text("N", "PLDA's components or LDA's directions. Default: chosen for you.")
    ] = None
    length_norm: Annotated[
        bool | None,
        flag(
            "--length-norm/--no-length-norm",
            "Scale the vectors to length 1 before PLDA. Default: chosen for you.",
        ),
    ] = None
    adapt: Annotated[
        str | None, text("FILE", "Centre on the mean of these unlabelled vectors of a new domain.")
    ] = None
    adapt_covariances: Annotated[
        bool, flag("--adapt-covariances", "With --adapt: widen PLDA's covariances too.")
    ] = False
    cohort: Annotated[
        str | None,
        text("speakers|FILE", "Impostors for S-norm: the training speakers' means, or vectors."),
    ] = None
    cohort_speakers: Annotated[
        str | None, text("COL|FILE", "Average the cohort's vectors by these speakers.")
    ] = None
    cohort_top: Annotated[
        int | None, text("N", "Use only the N nearest of the cohort (AS-norm). Try 300.")
    ] = None
    ids: Annotated[
        str | None, text("COL|FILE", "The ids of --embeddings; '' for none.", _FILES)
    ] = None
    id_pattern: Annotated[
        str | None, text("REGEX", "Join on the part of each id that this matches.", _FILES)
    ] = None
    speaker_pattern: Annotated[
        str | None, text("REGEX", "Finds the speaker in each id: '^[^/]+' for VoxCeleb.", _FILES)
    ] = None
    allow_missing: Annotated[
        bool, flag("--allow-missing", "Leave out the vectors that have no speaker.", _FILES)
    ] = False
    drop_invalid: Annotated[
        bool,
        flag(
            "--drop-invalid",
            "Leave out vectors that are zero, not finite or extreme outliers.",
            _FILES,
        ),
    ] = False
    decimal: Annotated[str | None, text("point|comma", "The decimal mark.", _FILES)] = None
    encoding: Annotated[
        str | None,
        text("NAME", "The encoding of text files, such as cp1252. Default: detected.", _FILES),
    ] = None


def train(embeddings: list[str], recipe: Recipe, output: str) -> Result:
    named = [*embeddings, recipe.speakers, recipe.adapt, recipe.cohort, recipe.cohort_speakers]
    check_output(output, filter(None, [*named, recipe.ids]), kind=Kind.BACKEND)
    keywords: dict[str, Any] = dict(vars(recipe))
    keywords["top"] = keywords.pop("cohort_top")
    trained = fastpsr.fit_backend(embeddings, **keywords)
    trained.save(output)
    document = trained.to_dict()
    return Result(document | {"output": output}, [*_in_words(document), f"Wrote {output}"])


def _in_words(facts: dict[str, Any]) -> list[str]:
    def how(name: str) -> str:
        is_chosen = len({each[name] for each in facts["tried"]}) > 1
        return ", chosen on held-out speakers" * is_chosen

    speakers = f" of {counted(facts['n_speakers'], 'speaker')}" if facts["n_speakers"] else ""
    rows = {
        "Back end": f"{facts['kind']} {facts['checksum']}",
        "Trained on": counted(facts["n_vectors"], "vector") + speakers,
        "Dimensions": "{dimensions:,} of {input_dimensions:,}".format(**facts) + how("dimensions"),
        "Length norm": ("yes" if facts["length_norm"] else "no") + how("length_norm"),
    }
    if facts["tried"]:
        rows["Held-out minCllr"] = f"{min(each['min_cllr'] for each in facts['tried']):.4f}"
    if facts["n_adapted"]:
        what = "mean and covariances" if facts["adapt_covariances"] else "mean"
        rows["Adapted"] = f"the {what}, to {counted(facts['n_adapted'], 'vector')}"
    if facts["n_cohort"]:
        method = f"AS-norm on the top {facts['top']:,} of" if facts["top"] else "S-norm on"
        rows["Cohort"] = f"{method} {counted(facts['n_cohort'], 'vector')}"
    return [f"{title:<{max(map(len, rows))}}  {value}" for title, value in rows.items()]
