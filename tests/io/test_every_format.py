"""One set of trials gives the same figures in every layout, in every format and in any order."""

import json
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fastpsr
from fastpsr import formats
from fastpsr.formats.opening import known_formats
from tests import oracle
from tests.conftest import uncalibrated
from tests.io.embeddings.scoring import matrix, voices
from tests.io.embeddings.writers import write_ark

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]


def arrays_of(frame):
    """A table's columns as named arrays, with numbered columns as one matrix."""
    numbered = frame.filter(regex=r"^e\d+$")
    arrays = {name: np.array(frame[name].tolist()) for name in frame if name not in numbered}
    return arrays | ({"vectors": numbered.to_numpy()} if len(numbered.columns) else {})


def to_hdf5(arrays, path):
    with h5py.File(path, "w", track_order=True) as file:
        for name, values in arrays.items():
            file[name] = values.astype("S") if values.dtype.kind == "U" else values


def to_json(frame, path):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))


TABLES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolons": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "blanks": lambda frame, path: frame.to_csv(path, sep=" ", index=False),
    "indexed": lambda frame, path: frame.to_csv(path),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": to_json,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "npz": lambda frame, path: np.savez(path, **arrays_of(frame)),
    "h5": lambda frame, path: to_hdf5(arrays_of(frame), path),
    "mat": lambda frame, path: savemat(path, arrays_of(frame)),
}
# These have no ids, or have them in another form. Each writes a frame whose index has the ids.
VECTORS = {
    "ark": lambda frame, path: write_ark(path, frame.index, frame.to_numpy()),
    "each.npz": lambda frame, path: np.savez(
        path, **dict(zip(frame.index, frame.to_numpy(), strict=True))
    ),
    "lists.parquet": lambda frame, path: pd.DataFrame(
        {"v": list(frame.to_numpy())}, frame.index
    ).to_parquet(path),
    "npy": lambda frame, path: np.save(path, frame.to_numpy()),
}


def bosaris(frame, name):
    ids = {"ID/row_ids": np.array(list(frame.index)), "ID/column_ids": np.array(list(frame))}
    return ids | {name: frame.to_numpy()}


MATRICES = {
    "csv": lambda frame, path, _: frame.to_csv(path),
    "semicolons": lambda frame, path, _: frame.to_csv(path, sep=";", decimal=","),
    "xlsx": lambda frame, path, _: frame.to_excel(path),
    "parquet": lambda frame, path, _: frame.to_parquet(path),
    "h5": lambda frame, path, name: to_hdf5(bosaris(frame, name), path),
    "npy": lambda frame, path, _: np.save(path, frame.to_numpy()),
}


class Case:
    """Some enrolments against some tests. Each file gets an order and a format of its own."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        x, _, who = voices(seed, n=26, speakers=4)
        people = pd.DataFrame({"utt": [f"u{i}" for i in range(26)], "speaker": who})
        self.people = people.assign(room=self.rng.choice(["hall", "cell"], 26))
        self.vectors = pd.DataFrame(x.astype(float), people.utt.tolist()).add_prefix("e")
        ids = people.utt[:11].tolist(), people.utt[11:].tolist()
        self.scores = pd.DataFrame(matrix(x[:11], x[11:]), *ids)
        self.signs = pd.DataFrame(np.where(np.equal.outer(who[:11], who[11:]), 1, -1), *ids)
        trials = self.scores.stack().rename_axis(["enrol", "test"]).reset_index(name="score")
        self.trials = trials.assign(label=(self.signs.to_numpy().ravel() > 0) * 1)
        self.used = []

    def expected(self):
        rooms = self.people.set_index("utt").room
        kept = self.trials[self.trials.test.map(rooms) == "hall"]
        return oracle.Ranking(kept.score.to_numpy(), kept.label.to_numpy() == 1).metrics()

    def _write(self, name, writers, kind, frame, *more):
        kind = kind or self.rng.choice(list(writers))
        self.used.append(f"{name}.{kind}")
        writers[kind](frame.sample(frac=1, random_state=self.rng), self.used[-1], *more)
        return self.used[-1]

    def table(self, name, frame, kind=None):
        return self._write(name, TABLES, kind, frame)

    def matrix(self, name, frame, kind=None):
        return self._write(
            name, MATRICES, kind, frame.sample(frac=1, axis=1, random_state=self.rng), name
        )

    def set_of_vectors(self, name, rows, kind=None):
        kind = kind or self.rng.choice([*TABLES, *VECTORS])
        if kind in VECTORS:
            return self._write(name, VECTORS, kind, self.vectors[rows])
        return self.table(name, self.vectors[rows].rename_axis("id").reset_index(), kind)

    def inputs(self, layout, kind):
        options = {"meta": self.table("meta", self.people[["utt", "room"]])}
        labels = self.rng.choice(["list", "speakers", "matrix"][: 1 if layout == "list" else 3])
        if labels == "list":
            options["key"] = self.table("key", self.trials[["enrol", "test", "label"]])
        elif labels == "matrix":
            options |= {"key": self.matrix("trial_mask", self.signs, "h5")}
        else:
            options["speakers"] = self.table("speakers", self.people[["utt", "speaker"]])
        if layout == "list":
            return [self.table("scores", self.trials[["enrol", "test", "score"]], kind)], options
        if layout == "matrix":
            return [self.matrix("scores", self.scores, kind)], options | {"matrix": True}
        options["embeddings"] = self.set_of_vectors("enrol", slice(11), kind)
        return [], options | {"test_embeddings": self.set_of_vectors("test", slice(11, None))}


LAYOUTS = {"list": TABLES, "matrix": MATRICES, "embeddings": TABLES | VECTORS}


@pytest.mark.parametrize(
    ("layout", "kind"), [(layout, kind) for layout in LAYOUTS for kind in LAYOUTS[layout]]
)
def test_the_figures_are_the_same_or_the_files_are_refused(layout, kind):
    """Only a shuffled array, which has no ids, may be refused, and it must be."""
    for seed in range(4):
        case = Case([seed, *f"{layout}{kind}".encode()])
        files, options = case.inputs(layout, kind)
        has_bare_array = any(name.endswith("npy") for name in case.used)
        is_by_position = files == ["scores.npy"] and options.get("key") == "trial_mask.h5"
        if has_bare_array and not is_by_position:
            with pytest.raises(fastpsr.InputError, match="--ids"):
                fastpsr.load(*files, **options)
        elif not has_bare_array:
            scores = fastpsr.load(*files, **options).where(test_room="hall")
            found = fastpsr.evaluate(scores).metrics
            for name, value in case.expected().items():
                assert found[name] == pytest.approx(value, abs=1e-6), (name, case.used)


THROWAWAY = '''
"""A line that says COLUMNS, and then a line for each column: its name and its values."""

from fastpsr.formats.base import Format
from fastpsr.sheets.frames import sheet_of_texts


def _open(request):
    _, *lines = (line.split() for _, line in request.text().lines())
    return sheet_of_texts(request.name, "columns", {line[0]: line[1:] for line in lines})


FORMAT = Format(lambda request: request.start.startswith(b"COLUMNS"), _open, is_text=True)
'''


def test_a_format_added_in_one_file_serves_for_everything(here, monkeypatch, request):
    def write(frame, path):
        lines = [" ".join([name, *map(str, frame[name])]) for name in frame]
        Path(path).write_text("\n".join(["COLUMNS", *lines]))

    (here / "by_columns.py").write_text(THROWAWAY)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(here)])
    monkeypatch.setitem(TABLES, "columns", write)
    known_formats.cache_clear()
    request.addfinalizer(known_formats.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop("fastpsr.formats.by_columns"))

    case = Case(0)
    scores = case.table("scores", case.trials[["enrol", "test", "score"]], "columns")
    key = case.table("key", case.trials[["enrol", "test", "label"]], "columns")
    meta = case.table("meta", case.people[["utt", "room"]], "columns")
    speakers = case.table("speakers", case.people[["utt", "speaker"]], "columns")
    enrol, test = (
        case.set_of_vectors(n, rows, "columns")
        for n, rows in (("a", slice(11)), ("b", slice(11, None)))
    )
    for loaded in (
        fastpsr.load(scores, key=key, meta=meta),
        fastpsr.load(embeddings=enrol, test_embeddings=test, speakers=speakers, meta=meta),
    ):
        found = fastpsr.evaluate(loaded.where(test_room="hall")).metrics
        assert {name: found[name] for name in case.expected()} == pytest.approx(case.expected())
