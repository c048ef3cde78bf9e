"""A protocol is a TOML file, the user's or the package's."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.protocols.definitions import NAMED, read_protocol
from tests import oracle
from tests.conftest import ROOT, trials

pytestmark = pytest.mark.usefixtures("here")

S, LABELS = trials(n=4000)
_RNG = np.random.default_rng(1)
COLUMNS = {
    "gender": _RNG.choice(["male", "female"], 4000, p=[0.7, 0.3]),
    "num_enroll_segs": _RNG.choice([1, 3], 4000),
    "source_type": _RNG.choice(["pstn", "voip"], 4000),
    "phone_num_match": _RNG.choice(["Y", "N"], 4000),
    "data_source": _RNG.choice(["cmn2", "vast"], 4000, p=[0.9, 0.1]),
    "source_type_match": _RNG.choice(["Y", "N"], 4000),
    "language_match": _RNG.choice(["Y", "N"], 4000),
}
SCORES = Scores.from_labels(S, LABELS, conditions=COLUMNS)


def equalised(rows, names):
    cells = list(zip(LABELS, *(COLUMNS[name] for name in names), strict=True))
    kept = [cell for cell, row in zip(cells, rows, strict=True) if row]
    sizes = {cell: kept.count(cell) for cell in set(kept)}
    return S[rows], LABELS[rows], np.array([1 / sizes[cell] for cell in kept])


def mean_dcf(s, labels, weights, priors, *costs):
    return np.mean(
        [oracle.act_dcf(s, labels, prior, *(costs or (1, 1)), weights) for prior in priors]
    )


def test_sre19_is_sre18_on_the_telephone_rows_alone():
    rows = (COLUMNS["data_source"] == "cmn2") & (LABELS | (COLUMNS["phone_num_match"] == "N"))
    trials = equalised(rows, ["gender", "num_enroll_segs", "source_type", "phone_num_match"])
    result = fastpsr.evaluate(SCORES, protocol="sre19-cts")
    assert (result.c_primary, result.groups) == (
        pytest.approx(mean_dcf(*trials, [0.01, 0.005])),
        {},
    )


def test_sre18_says_that_the_pooled_figures_lack_the_vast_rows():
    result = fastpsr.evaluate(SCORES, protocol="sre18-cts")
    assert result.n_tar == np.sum(LABELS & (COLUMNS["data_source"] == "cmn2"))
    assert "vast rows are scored apart, and are in no pooled figure" in result.protocol.statement


OWN = """
priors = [0.1, 0.3]
cost_miss = 2
equalize = ["gender"]
[where]
source_type = "PSTN"
num_enroll_segs = { ">" = 2 }
"""


def test_a_users_file_gives_priors_costs_partitions_and_filters(cli):
    Path("own.toml").write_text(OWN, encoding="utf-8-sig")
    fastpsr.save(SCORES, "s.h5")
    rows = (COLUMNS["source_type"] == "pstn") & (COLUMNS["num_enroll_segs"] == 3)
    trials = equalised(rows, ["gender"])
    result = cli("evaluate", "s.h5", "--protocol", "own.toml", "--json").json
    assert result["c_primary"] == pytest.approx(mean_dcf(*trials, [0.1, 0.3], 2, 1))
    assert result["protocol"]["name"] == "own"

    model = cli("fit", "s.h5", "--protocol", "own.toml", "-o", "m", "--json").json
    tau = np.mean(np.log([2 * 0.1 / 0.9, 2 * 0.3 / 0.7]))
    expected = fastpsr.fit(Scores.from_labels(*trials), tau=tau)
    assert [*model["weights"], model["offset"]] == pytest.approx(
        [*expected.weights, expected.offset]
    )
    assert model["steps"] == ["--protocol own"]
    assert "replace the input" in cli("fit", "s.h5", "--protocol", "own.toml", "-o", "own.toml").err


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("priors = [0.1", "own.toml"),
        ("prior = 0.1", "The keys are"),
        ("cost_fa = 2", "needs priors"),
        ("priors = [5]", "its priors .*between 0 and 1"),
        ("priors = [0.1]\ncost_fa = -1", "its cost_fa"),
        ("priors = [0.1, 0.1, 0.5]", "a prior twice"),
        ("priors = 'a'", "priors cannot be"),
        ("priors = [0.1]\nequalize = ['sex']", "sex"),
        ("priors = [0.1]\nwhere.gender = 'woman'", "no trial has gender = 'woman'"),
        ("priors = [0.1]\nwhere_non_target.gender.'!=' = 'woman'", "no trial has gender"),
        ("priors = [0.1]\nmetrics = ['auc']", "its metrics can be"),
        ("priors = [0.1]\nshares = {spoof = 1}\nequalize = 'gender'", "Keep one"),
        ("priors = [0.1]\nshares = {spoof = 1}", "no share"),
        ("priors = [0.1]\nshares = {spoof = 1, Spoof = 2}", "in two ways"),
        ("priors = [0.1]\nmetrics = ['min_a_dcf']", "a-DCF needs the shares"),
        ("priors = [0.1]\napart = {column = 'gender'}", "apart is for the named"),
        ("t_dcf = 2019\nasv = {p_miss = 0.1, p_fa = 0.1}", "just the keys"),
        (
            "t_dcf = 2019\nasv = {p_miss = 0.1, p_fa = 0.1, p_fa_spoof = 0.1, c = 1}",
            "just the keys",
        ),
        ("t_dcf = 2020", "2019"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, named):
    Path("own.toml").write_text(text)
    with pytest.raises(InputError, match=named):
        fastpsr.evaluate(SCORES, protocol="own.toml")


def test_the_docs_list_every_named_protocol_and_their_files_work(cli):
    page = (ROOT / "docs/guides/protocols.md").read_text()
    help = re.sub(r"\W", "", cli("evaluate", "--help").out)
    for name in NAMED:
        assert f"`{read_protocol(name).name}`" in page
        assert re.sub(r"\W", "", name) in help
    sre21, sre24, *_ = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    partitions = ["gender", "source_type_match", "language_match"]
    for text, priors, more in (
        (sre21, [0.01, 0.05], ["phone_num_match"]),
        (sre24, [0.01, 0.005], []),
    ):
        Path("own.toml").write_text(text)
        expected = mean_dcf(*equalised(np.ones(4000, bool), partitions + more), priors)
        assert fastpsr.evaluate(SCORES, protocol="own.toml").c_primary == pytest.approx(expected)


@pytest.mark.parametrize("key", ["where", "where_non_target"])
def test_equalised_scores_are_equalised_again_after_a_protocols_filter(key):
    chosen = np.arange(4000) % np.where(COLUMNS["gender"] == "male", 2, 9) == 0
    scores = Scores.from_labels(S, LABELS, conditions=COLUMNS | {"chosen": chosen.astype(int)})
    Path("own.toml").write_text(f"priors = [0.3]\n{key}.chosen = 1")
    rows = chosen if key == "where" else chosen | LABELS
    result = fastpsr.evaluate(scores.equalize("gender"), protocol="own.toml")
    assert result.c_primary == pytest.approx(mean_dcf(*equalised(rows, ["gender"]), [0.3]))


def test_the_cost_of_a_protocol_with_one_point_is_printed_once_as_a_dcf(cli):
    fastpsr.save(Scores.from_labels(np.c_[S, S / 2], LABELS), "two.h5")
    fastpsr.save(SCORES, "one.h5")
    options = "--protocol", "voxsrc", "--bootstrap", 20
    compared, evaluated = cli("compare", "two.h5", *options), cli("evaluate", "one.h5", *options)
    assert "Cprimary" not in compared.out + evaluated.out
    assert (compared.out.count("DCF(0.05)"), evaluated.out.count("prior 0.05")) == (2, 2)


def test_the_end_of_a_long_file_is_not_ignored():
    Path("own.toml").write_text(f"priors = [0.1]\n{'#' * 2**20}\ncost_fa = 10")
    with pytest.raises(InputError, match="over 1 MB"):
        read_protocol("own.toml")
