import numpy as np
import pandas as pd
import pytest

from fastpsr import InputError, Scores, identify, plots
from tests.identification import oracle
from tests.identification.test_identify import loaded, sparse

pytestmark = pytest.mark.usefixtures("here")


def height(line, x):
    xs, ys = line.get_xydata().T
    return ys[np.searchsorted(xs, x, "right") - 1]


@pytest.mark.parametrize("seed", range(4))
def test_every_step_is_the_figure_at_that_rank_or_rate(seed):
    frame, rank = sparse(seed), 1 + seed % 2
    mated, non_mated = oracle.searches(frame.test, frame.score, frame.label)
    result = identify(loaded(frame), fnir_rank=rank)
    cmc, fnir = plots.cmc(result).lines[0], plots.fnir(result).lines[0]
    assert [height(cmc, r) for r in range(1, 30)] == [oracle.cmc(mated, r) for r in range(1, 30)]
    assert fnir.get_xdata()[0] == 1 / len(non_mated)
    for rate in (np.arange(1, len(non_mated)) + 0.5) / len(non_mated):
        assert height(fnir, rate) == oracle.at_fpir(mated, non_mated, rate, rank)[2] / len(mated)


@pytest.mark.parametrize("kind", ["cmc", "fnir"])
def test_the_command_draws_each_system_and_group(kind, cli):
    sparse(1).assign(other=lambda own: own.score.round()).to_csv("trials.csv", index=False)
    flags = "--score score,other --by site --width 3.5 -o p.svg --csv p.csv"
    assert cli("plot", kind, "trials.csv", *flags.split()).code == 0
    expected = [f"{name}: site = {site}" for name in ("score", "other") for site in range(3)]
    assert list(pd.read_csv("p.csv").system.unique()) == expected


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("cmc --prior 0.1", "takes no --prior"),
        ("cmc --fnir-rank 2", "takes no --fnir-rank"),
        ("fnir --weight test_site", "takes no --weight"),
        ("fnir --base 10", "takes no --base"),
        ("fnir --probes enrol", "no FPIR"),
        ("fnir --by test_speaker", "both kinds"),
        ("cmc --by test", "a plot can show"),
        ("det --probes enrol", "takes no --probes"),
    ],
)
def test_bad_usage_names_the_cause(arguments, named, cli):
    sparse(0, 1).to_csv("trials.csv", index=False)
    kind, *flags = arguments.split()
    outcome = cli("plot", kind, "trials.csv", *flags, "-o", "p.png")
    assert outcome.code == 2
    assert named in outcome.err


def test_a_flawless_system_and_a_wrong_argument():
    scores = Scores.from_matrix([[9, 0, 1], [0, 9, 2]], speakers=([*"ab"], [*"abc"]))
    result = identify(scores, label="best")
    for plot, words in ((plots.cmc, "100.00 %"), (plots.fnir, "FNIR of 0")):
        plots.save(ax := plot(result), "p.svg")
        assert words in " ".join(text.get_text() for text in ax.get_legend().get_texts())
        with pytest.raises(InputError, match=r"fastpsr\.identify"):
            plot(scores)
