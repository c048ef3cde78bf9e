"""Files with many columns are scanned a few times, and not once for each column."""

import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr.sheets.frames import FrameSheet
from fastpsr.sheets.text.sheet import TextSheet
from tests.samples import LABELS, SCORES, check

pytestmark = pytest.mark.usefixtures("here", "small_blocks")


@pytest.fixture
def scans(monkeypatch):
    """The name of the sheet, for each scan."""
    names = []
    for kind in (TextSheet, FrameSheet):

        def scan(sheet, work, original=kind.scan):
            names.append(sheet.name)
            return original(sheet, work)

        monkeypatch.setattr(kind, "scan", scan)
    return names


@pytest.mark.parametrize("name", ["s.csv", "s.parquet"])
def test_a_wide_file_is_read_and_imported_in_a_few_scans(name, scans):
    rows = np.arange(len(SCORES))
    columns = {"score": SCORES, "label": LABELS.astype(int)}
    for i in range(10):
        columns[f"measure{i}"] = (rows + i) / 8 + 1 / 16
        columns[f"count{i}"] = rows % (i + 2)
        columns[f"room{i}"] = pd.Categorical([f"r{row % (i + 3)}" for row in rows])
    frame = pd.DataFrame(columns)
    (frame.to_csv if name == "s.csv" else frame.to_parquet)(name, index=False)
    scores = check(name)
    assert len(scans) <= 3
    fastpsr.save(scores, "out.csv")
    assert len(scans) <= 8
    assert pd.read_csv("out.csv").filter(regex="[0-9]").to_dict() == frame.iloc[:, 2:].to_dict()
