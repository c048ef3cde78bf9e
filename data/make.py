"""Remake the simulated samples in this folder: python data/make.py"""

import tempfile
from pathlib import Path

import h5py
import numpy as np

import fastpsr

TRIALS = 3000

for seed, name in enumerate(["dev", "eval"]):
    with tempfile.TemporaryDirectory() as folder:
        fastpsr.simulate(Path(folder, "scores.h5"), TRIALS, target_fraction=0.2, seed=seed)
        with h5py.File(Path(folder, "scores.h5")) as store:
            tar, non = store["tar"][:], store["non"][:]
    rng = np.random.default_rng(seed)
    scores, key = [], []
    for number, trial in enumerate(rng.permutation(TRIALS)):
        model, is_target = number % 50, trial < len(tar)
        gender = "fm"[model % 2]
        score = (tar[trial] if is_target else non[trial - len(tar)]) + 6 * (gender == "m")
        ids = f"m{model:02}", f"t{number:04}"
        scores.append(f"{' '.join(ids)} {score:.3f}\n")
        other = model if is_target else (model + 2 * rng.integers(1, 25)) % 50  # of the same gender
        label, speakers = (
            "target" if is_target else "nontarget",
            (f"{name[0]}{n:02}" for n in (model, other)),
        )
        key.append("\t".join([*ids, label, gender, *speakers]) + "\n")
    header = "model\tsegment\tlabel\tgender\tenrol_speaker\ttest_speaker\n"
    here = Path(__file__).parent
    (here / f"{name}_scores.txt").write_text("".join(scores))
    (here / f"{name}_key.txt").write_text(header + "".join(sorted(key)))
