"""Small files for the commands whose files the docs only name, and the figures that they imply.

Each of 12 models meets each of 36 segments. A model is of one speaker, who has three segments.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from tests import oracle

SHAPE = 12, 36
MODEL, SEGMENT = np.indices(SHAPE).reshape(2, -1)
SPEAKER = SEGMENT // 3
LABELS = MODEL == SPEAKER
A, B = (np.random.default_rng(0).normal(np.where(LABELS, 1, -1), 1.4, (2, len(LABELS)))).round(4)
FEMALE = MODEL % 2 == 0
SECONDS = 2 + SEGMENT % 10
ATTACK = np.where(LABELS, "-", np.where(SEGMENT % 2, "A07", "A08"))
TRIALS = pd.DataFrame(
    {
        "e": [f"id{model:02}/m" for model in MODEL],
        "t": [f"id{segment // 3:02}/{segment:02}" for segment in SEGMENT],
        "u": [f"LA_E_{number:04}" for number in range(len(LABELS))],
        "claimed": [f"id{model:02}" for model in MODEL],
        "real": [f"id{speaker:02}" for speaker in SPEAKER],
        "a": A,
        "b": B,
        "minus": -A,
        "log10": A / math.log(10),
        "lr": np.exp(A),
        "p": oracle.sigmoid(A),
        "word": np.where(LABELS, "target", "nontarget"),
        "cm": np.where(LABELS, "bonafide", "spoof"),
        "bit": LABELS.astype(int),
        "sign": np.where(LABELS, 1, -1),
        "gender": np.where(FEMALE, "f", "m"),
        "dur": SECONDS,
        "attack": ATTACK,
    }
)


def write(name, template, keep=slice(None), encoding="utf-8"):
    """A line for each trial that is kept. Any lines before the template's last stand above."""
    *above, line = template.split("\n")
    rows = [line.format(**row) for row in TRIALS.iloc[keep].to_dict("records")]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([*above, *rows, ""]), encoding=encoding)


def write_map(name, keys, values, header=""):
    """A line for each distinct key, as in Kaldi's utt2spk."""
    lines = [f"{key} {value}\n" for key, value in dict(zip(keys, values, strict=True)).items()]
    Path(name).write_text(header + "".join(lines))


def write_usual_files():
    """Two systems as lists, their key in another order, and all of that as one table."""
    write("a.txt", "{e} {t} {a}")
    write("b.txt", "{e} {t} {b}")
    write(
        "key.tsv",
        "enrol\ttest\tlabel\tgender\tenrol_speaker\ttest_speaker\n"
        "{e}\t{t}\t{word}\t{gender}\t{claimed}\t{real}",
        slice(None, None, -1),
    )
    write(
        "all.csv",
        "enrol,test,score,label,gender,dur,attack,enrol_speaker,test_speaker\n"
        "{e},{t},{a},{word},{gender},{dur},{attack},{claimed},{real}",
    )


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def fitted(expected):
    """As close as the plain optimiser of `line` comes."""
    return pytest.approx(expected, abs=1e-5)


def figures(llrs=A, labels=LABELS, keep=slice(None), weights=None):
    """The oracle's figures, to compare with `figures_of` a result."""
    llrs, labels = llrs[keep], labels[keep]
    weights = None if weights is None else weights[keep]
    metrics = oracle.Ranking(llrs, labels, weights).metrics()
    cllr = oracle.objective(llrs, labels, weights=weights) / math.log(2)
    return close([labels.sum(), (~labels).sum(), cllr, metrics["min_cllr"], metrics["eer"]])


def figures_of(result):
    result = result if isinstance(result, dict) else result.to_dict()
    return [result[name] for name in ("n_tar", "n_non", "cllr", "min_cllr", "eer")]


def line(*columns, keep=slice(None), rule="log", tau=0.0):
    """The weights, and then the offset, that minimise the oracle's objective."""
    inputs = np.c_[*columns, np.ones(len(LABELS))][keep]

    def cost(theta):
        return oracle.objective(inputs @ theta, LABELS[keep], rule, tau)

    return minimize(cost, np.zeros(inputs.shape[1]), jac="3-point", options={"gtol": 1e-10}).x


def line_of(model):
    model = model if isinstance(model, dict) else model.to_dict()
    return [*model["weights"], model["offset"]]
