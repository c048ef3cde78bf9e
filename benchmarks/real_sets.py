"""The public score sets of the studies, each as one system's plain scores, split into halves."""

import gzip
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np


class RealSet(NamedTuple):
    scores: np.ndarray  # as in the file, but that higher means target
    labels: np.ndarray
    speakers: np.ndarray | None = None  # a row for each side

    def taken(self, rows: np.ndarray) -> "RealSet":
        speakers = None if self.speakers is None else self.speakers[:, rows]
        return RealSet(self.scores[rows], self.labels[rows], speakers)

    def halves(self, run: int) -> tuple["RealSet", "RealSet"]:
        """A random half of the speakers or, without any, of the trials; and the other half.

        An odd run has the halves of the run before it, the other way round.
        """
        rng = np.random.default_rng(run // 2)
        speakers = np.arange(len(self.labels))[None] if self.speakers is None else self.speakers
        is_first = (rng.permutation(speakers.max() + 1) % 2 == run % 2)[speakers]
        return self.taken(is_first.all(axis=0)), self.taken(~is_first.any(axis=0))


def _columns(path: Path, delimiter: str | None = None, skip: int = 0) -> np.ndarray:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        return np.loadtxt(stream, str, delimiter=delimiter, skiprows=skip, quotechar='"', ndmin=2).T


def _coded(*sides: np.ndarray) -> np.ndarray:
    return np.unique(sides, return_inverse=True)[1].reshape(len(sides), -1)


def _voxceleb(folder: Path) -> RealSet:
    scores, *ids = _columns(folder / "voxceleb1_o/scores.txt.gz")
    enrol, test = (np.char.partition(side, "/")[:, 0] for side in ids)
    return RealSet(scores.astype(float), enrol == test, _coded(enrol, test))


def _evalita(folder: Path) -> RealSet:
    """The file names each trial's model. A test's speaker is known only from a target trial."""
    columns = _columns(folder / "evalita2009/ru.2009.table.gz", "\t", 1)
    model, test, labels = columns[1], columns[2], columns[10] == "TRUE"
    owners = dict(zip(test[labels], model[labels], strict=True))
    speakers = np.array([owners.get(segment, segment) for segment in test])
    return RealSet(columns[8].astype(float), labels, _coded(model, speakers))


def _countermeasure(name: str, sign: int = 1) -> Callable[[Path], RealSet]:
    def read(folder: Path) -> RealSet:
        *_, labels, scores = _columns(folder / f"asvspoof2019/{name}_eval.txt.gz")
        return RealSet(sign * scores.astype(float), labels == "bonafide")

    return read


def _asv(part: str) -> Callable[[Path], RealSet]:
    def read(folder: Path) -> RealSet:
        _, labels, scores = _columns(folder / f"asvspoof2019/asv_{part}.txt.gz")
        return RealSet(scores.astype(float), labels == "target").taken(labels != "spoof")

    return read


def _sasv(part: str, system: str) -> Callable[[Path], RealSet]:
    """The speaker system is set against non-targets and spoofs, the other against spoofs."""

    def read(folder: Path) -> RealSet:
        if part == "dev":
            asv, cm, codes = _columns(folder / "sasv2022/dev_scores_label.csv.gz", ",", 1)
            labels = np.array(["spoof", "target", "nontarget"])[codes.astype(float).astype(int)]
        else:
            asv, cm = _columns(folder / "sasv2022/eval_scores.csv.gz", ",", 1)
            labels = _columns(folder / "asvspoof2019/asv_eval.txt.gz")[1]
        if system == "asv":
            return RealSet(asv.astype(float), labels == "target")
        # An utterance is in several trials, always with one score, and must not be in both halves.
        once = np.sort(np.unique(cm, return_index=True)[1])
        return RealSet(cm.astype(float), labels != "spoof").taken(once)

    return read


def _forensic_voice(folder: Path) -> RealSet:
    non, tar = np.load(folder / "forensic_voice/scores.npy").astype(float).T
    return RealSet(tar - non, np.load(folder / "forensic_voice/targets.npy") == 1)


def _by_class(*names: str) -> Callable[[Path], RealSet]:
    def read(folder: Path) -> RealSet:
        tar, non = (_columns(folder / name)[-1].astype(float) for name in names)
        return RealSet(np.r_[tar, non], np.arange(len(tar) + len(non)) < len(tar))

    return read


def _bob_labelled(folder: Path) -> RealSet:
    labels, scores = _columns(folder / "bob/dev-1.txt").astype(float)
    return RealSet(scores, labels == 1).taken(np.isfinite(scores))


def _bob_ids(folder: Path) -> RealSet:
    claimed, real, _, scores = _columns(folder / "bob/dev-4col.txt")
    return RealSet(scores.astype(float), claimed == real)


READERS = {
    "VoxCeleb1-O": _voxceleb,
    "ASVspoof 2019, OC-Softmax": _countermeasure("air_ocsoftmax", -1),
    "SASV dev, speaker system": _sasv("dev", "asv"),
    "PyEER": _by_class("pyeer/exp3_true.txt", "pyeer/exp3_false.txt"),
    "Cartridge cases": _by_class("cartridge_cases/LLR_KM.csv", "cartridge_cases/LLR_KNM.csv"),
    "EVALITA 2009": _evalita,
    "ASVspoof 2019, RawGAT": _countermeasure("rawgat_mul"),
    "ASVspoof 2019, Softmax": _countermeasure("air_softmax"),
    "ASVspoof 2019 dev, speaker system": _asv("dev"),
    "ASVspoof 2019 eval, speaker system": _asv("eval"),
    "SASV dev, countermeasure": _sasv("dev", "cm"),
    "SASV eval, speaker system": _sasv("eval", "asv"),
    "SASV eval, countermeasure": _sasv("eval", "cm"),
    "Forensic voice": _forensic_voice,
    "Bob, labelled": _bob_labelled,
    "Bob, four columns": _bob_ids,
}
# The sets that were looked at while the methods were chosen.
SETTLED_ON = (*tuple(READERS)[:5], "SASV eval, countermeasure", "Bob, labelled")


@cache
def real_set(folder: Path, name: str) -> RealSet:
    return READERS[name](folder)


def title(name: str) -> str:
    return f"{name} †" if name in SETTLED_ON else name
