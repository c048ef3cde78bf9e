"""Remake the simulated samples in this folder: python data/make.py"""

import struct
import tempfile
from pathlib import Path

import h5py
import numpy as np

import fastpsr

HERE = Path(__file__).parent
TRIALS = 3000


def write(name, rows):
    (HERE / name).write_text("".join(f"{row}\n" for row in rows))


def speakers(name, seed):
    with tempfile.TemporaryDirectory() as folder:
        fastpsr.simulate(Path(folder, "scores.h5"), TRIALS, target_fraction=0.2, seed=seed)
        with h5py.File(Path(folder, "scores.h5")) as store:
            tar, non = store["tar"][:], store["non"][:]
    rng, noise = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    scores, cosines, key = [], [], []
    for number, trial in enumerate(rng.permutation(TRIALS)):
        model, is_target = number % 50, trial < len(tar)
        gender = "fm"[model % 2]
        score = (tar[trial] if is_target else non[trial - len(tar)]) + 6 * (gender == "m")
        ids = f"m{model:02}", f"t{number:04}"
        scores.append(f"{' '.join(ids)} {score:.3f}")
        cosines.append(f"{' '.join(ids)} {noise.normal(0.1 + 0.36 * is_target, 0.12):.4f}")
        other = model if is_target else (model + 2 * rng.integers(1, 25)) % 50  # of the same gender
        label = "target" if is_target else "nontarget"
        key.append("\t".join([*ids, label, gender, *(f"{name[0]}{n:02}" for n in (model, other))]))
    write(f"{name}_scores.txt", scores)
    write(f"{name}_cosines.txt", cosines)
    header = "model\tsegment\tlabel\tgender\tenrol_speaker\ttest_speaker"
    write(f"{name}_key.txt", [header, *sorted(key)])


def spoofing():
    rng = np.random.default_rng(2)
    attacks = rng.choice(["-", "A01", "A02", "A03"], 2000, p=[0.4, 0.2, 0.2, 0.2])
    for name, means in (("a", (4, -7, -4, -1)), ("b", (4, -3, -3, -3))):
        mean = dict(zip(["-", "A01", "A02", "A03"], means, strict=True))
        rows = (
            f"u{i:04} {attack} {'bonafide' if attack == '-' else 'spoof'} "
            f"{rng.normal(mean[attack], 2.6):.3f}"
            for i, attack in enumerate(attacks)
        )
        write(f"cm_{name}.txt", rows)
    kinds = {"bonafide target": 6, "bonafide nontarget": -6}
    kinds |= {"A01 spoof": 5, "A02 spoof": 2, "A03 spoof": 0}
    rows = (f"{kind} {x:.3f}" for kind, mean in kinds.items() for x in rng.normal(mean, 3.5, 400))
    write("asv.txt", rows)


def tandem():
    """The speaker system is deceived by spoofs, and the countermeasure cannot tell speakers."""
    rng = np.random.default_rng(5)
    kinds = [  # each with its mean ASV score and its mean CM score
        ("bonafide target", 0.65, 4),
        ("bonafide nontarget", 0.2, 4),
        ("A01 spoof", 0.62, -7),
        ("A02 spoof", 0.5, -4),
        ("A03 spoof", 0.35, -1.5),
    ]
    for name in ("dev", "eval"):
        asv, cm, key = ["spk\tfilename\tasv-score"], ["spk\tfilename\tcm-score"], []
        for number, kind in enumerate(rng.choice(5, 2000, p=[0.3, 0.25, 0.15, 0.15, 0.15])):
            ids, (words, *means) = f"{name[0]}{number % 40:02}\tu{number:04}", kinds[kind]
            asv.append(f"{ids}\t{rng.normal(means[0], 0.13):.4f}")
            cm.append(f"{ids}\t{rng.normal(means[1], 2.4):.3f}")
            key.append(" ".join([*ids.split(), words]))
        write(f"{name}_asv.tsv", asv)
        write(f"{name}_cm.tsv", cm)
        write(f"{name}_sasv_key.txt", key)


def faces():
    rng = np.random.default_rng(3)
    for name in ("dev", "eval"):
        rows = ["reference,probe,distance,label"]
        for number in range(2500):
            reference, is_mated = number % 100, rng.random() < 0.25
            probe = reference if is_mated else (reference + 2 * rng.integers(1, 50)) % 100
            distance = rng.normal(0.45 if is_mated else 1 - 0.07 * (reference % 2), 0.13)
            label = "mated" if is_mated else "non-mated"
            ids = f"{name[0]}{reference:02}/0,{name[0]}{probe:02}/{1 + number // 100}"
            rows.append(f"{ids},{abs(distance):.4f},{label}")
        write(f"{name}_faces.csv", dict.fromkeys(rows))
    people = (f"{name}{n:02},{'AB'[n % 2]}" for name in "de" for n in range(100))
    write("subjects.csv", ["subject,group", *people])


def embeddings():
    """Short recordings are noisier, and every vector has an offset that tells nothing."""
    rng = np.random.default_rng(4)
    offset = rng.normal(0, 0.6, 32)
    speakers, durations = [], []
    for name, people, each in (("dev", 40, 6), ("eval", 40, 6), ("cohort", 200, 1)):
        with (HERE / f"{name}_vectors.ark").open("wb") as archive:
            for person, voice in enumerate(rng.normal(size=(people, 32))):
                for number, seconds in enumerate(np.exp(rng.uniform(0.7, 3.4, each))):
                    vector = offset + voice + rng.normal(0, np.sqrt(0.3 + 3 / seconds), 32)
                    speaker = f"{name[0]}{person:03}"
                    archive.write(f"{speaker}-{number} \0BFV \4".encode())
                    archive.write(struct.pack("<i32f", 32, *vector))
                    if name != "cohort":
                        speakers.append(f"{speaker}-{number} {speaker}")
                        durations.append(f"{speaker}-{number} {seconds:.2f}")
    write("utt2spk", speakers)
    write("utt2dur", durations)


def backends():
    """Short recordings are noisier, and so are some dimensions, which cosines cannot know."""
    rng = np.random.default_rng(0)
    noise, speakers, durations = rng.uniform(0.3, 2, 24), [], []
    for name, count in (("train", 120), ("dev", 60), ("eval", 30)):
        people = [f"{name}{number}" for number in range(count)]
        ids = [f"{person}-{take}" for person in people for take in range(6)]
        seconds = rng.uniform(2, 30, (len(ids), 1))
        x = 1 + rng.normal(size=(count, 24)).repeat(6, axis=0)
        x += rng.normal(size=x.shape) * noise * np.sqrt(1 + 10 / seconds)
        np.savez_compressed(HERE / f"backends/{name}.npz", ids=ids, x=x.astype(np.float16))
        if name != "train":
            write(f"backends/{name}_models.txt", [f"{p} {p}-0 {p}-1" for p in people])
            durations += [f"{id_} {s:.1f}" for id_, s in zip(ids, seconds[:, 0], strict=True)]
        speakers += [f"{id_} {id_[:-2]}" for id_ in ids]
    write("backends/utt2spk", speakers)
    write("backends/utt2dur", durations)
    trials = [f"{model}\t{test}-2" for model in people for test in people]
    write("backends/eval_trials.tsv", ["modelid\tsegmentid", *trials])


def gallery():
    """One picture of each subject e00 to e99, and three probes each of them and of d00 to d99."""
    rng = np.random.default_rng(5)
    people = [f"{name}{n:02}" for name in "ed" for n in range(100)]
    looks = rng.normal(size=(200, 24))
    looks[1::2] += 0.5  # group B
    for name, count, numbers in (("gallery", 100, [0]), ("probes", 200, [1, 2, 3])):
        ids = [f"{person}/{number}" for person in people[:count] for number in numbers]
        vectors = looks[:count].repeat(len(numbers), axis=0) + rng.normal(0, 0.7, (len(ids), 24))
        np.savez(HERE / f"{name}.npz", ids=ids, vectors=vectors.astype(np.float16))


speakers("dev", 0)
speakers("eval", 1)
spoofing()
tandem()
faces()
embeddings()
backends()
gallery()
