"""One small set of trials, written as each toolkit would write it."""

from pathlib import Path

import numpy as np

import fastpsr
from fastpsr.engine.tables import Rows
from tests.conftest import trials

SCORES, LABELS = trials(n=240)
SCORES = SCORES.round(4)
ROWS = [
    {
        "e": f"spk{i % 12}",
        "t": f"seg{i // 12:03}",
        "u": f"LA_E_{i:05}",
        "s": f"{score:.4f}",
        "word": "target" if label else "nontarget",
        "cm": "bonafide" if label else "spoof",
        "bit": int(label),
        "sign": 1 if label else -1,
        "bool": str(label).upper(),
        "true": f"spk{(i + (not label)) % 12}",
        "attack": "-" if label else f"A{i % 5:02}",
        "sex": "fm"[i % 2],
        "side": "AB"[i % 2],
        "q": f"{1 + i % 7 / 4:.2f}",
        "i": i,
    }
    for i, (score, label) in enumerate(zip(SCORES, LABELS.tolist(), strict=True))
]


def text(template, rows=ROWS, *, shuffled=False):
    """A line for each trial. Any lines before the template's last are written once, above."""
    *above, line = template.split("\n")
    if shuffled:
        rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    return "\n".join([*above, *(line.format(**row) for row in rows)]) + "\n"


def write(name, template, rows=ROWS, *, shuffled=False):
    Path(name).write_text(text(template, rows, shuffled=shuffled), encoding="utf-8")
    return name


def contents(scores):
    """The (label, score, ...) of each trial that counts, sorted."""
    found = []
    for table in scores._source:
        for block in Rows(table, 0, table.scores.shape[0]).blocks():
            found += [(block.target, *row) for row in block.scores.tolist()]
    return sorted(found)


def expected(scores=SCORES, labels=LABELS):
    return sorted(
        zip(labels.tolist(), *np.reshape(scores, (len(labels), -1)).T.tolist(), strict=True)
    )


def check(*files, **options):
    scores = fastpsr.load(*files, **options)
    assert contents(scores) == expected()
    return scores


def in_bands(monkeypatch):
    """Leave room for so few cells that any grid of ids is joined in bands."""
    monkeypatch.setattr("fastpsr.loading.grids.MOST_BYTES", 240)
    monkeypatch.setattr("fastpsr.loading.grids._SPARSEST", 1000)
