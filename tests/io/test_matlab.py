from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import fastpsr
from fastpsr import InputError, load
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")
TAR, NON = SCORES[LABELS], SCORES[~LABELS]


def cell(texts):
    return np.array(list(texts), object)[:, None]


def save_default(name, variables):
    scipy.io.savemat(name, variables, do_compression=True)
    return name


def save_v73(name, variables):
    """As MATLAB lays it out: transposed, behind a header, with each class in an attribute."""

    def put(group, key, value):
        if isinstance(value, dict):
            struct = group.create_group(key)
            for field in value:
                put(struct, field, value[field])
            return struct
        kind, value = "double", np.asarray(value)
        if value.dtype == object:
            shared = group.file.require_group("#refs#")
            references = [put(shared, str(len(shared)), [text]).ref for text in value.flat]
            kind, value = "cell", np.array(references, h5py.ref_dtype).reshape(value.shape)
        elif value.dtype.kind == "U":
            width = max(map(len, value))
            kind, value = "char", np.uint16([list(map(ord, row.ljust(width))) for row in value])
        elif value.dtype == bool:
            kind, value = "logical", value.astype(np.uint8)
        if value.size:
            packing = {"compression": "gzip"} if kind == "double" else {}
            dataset = group.create_dataset(key, data=np.atleast_2d(value).T, **packing)
        else:
            dataset = group.create_dataset(key, data=np.zeros(2, np.uint64))
            dataset.attrs["MATLAB_empty"] = np.uint8(1)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(name, "w", userblock_size=512) as file:
        for key, value in variables.items():
            put(file, key, value)
    with Path(name).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return name


@pytest.fixture(params=[save_default, save_v73])
def save(request):
    return request.param


@pytest.mark.parametrize("shape", [(-1, 1), (1, -1)], ids=["columns", "rows"])
def test_vectors(save, shape):
    tar, non, scores, labels = (each.reshape(shape) for each in (TAR, NON, SCORES, LABELS))
    check(save("a.mat", {"tar": tar, "non": non, "prior": 0.5, "note": ["a run"]}))
    check(save("b.mat", {"scores": scores, "labels": labels}))
    check(save("c.mat", {"s": scores, "y": 2.0 * labels - 1}), score="s", label="y")
    check("c.mat:s", key="b.mat:labels")
    save("d.mat", {"same": tar, "different": non})
    check(tar="d.mat:same", non="d.mat:different")


def test_systems_may_be_rows_or_columns(save):
    both = np.c_[SCORES, -SCORES]
    for matrix in (both, both.T):
        scores = load(save("s.mat", {"scores": matrix, "labels": LABELS}))
        assert contents(scores) == expected(both)


def test_structs(save):
    check(save("a.mat", {"result": {"scores": SCORES, "labels": LABELS}}))
    save("b.mat", {"dev": {"tar": TAR, "non": NON}, "eval": {"tar": NON, "non": TAR}})
    check("b.mat:dev")
    check(tar="b.mat:eval.non", non="b.mat:eval/tar")


def test_texts_as_ids_labels_and_meta(save):
    ids = {"model": cell(row["e"] for row in ROWS), "test": cell(row["t"] for row in ROWS)}
    save("s.mat", ids | {"scores": SCORES})
    save("k.mat", ids | {"labels": [row["word"] for row in ROWS]})
    save("m.mat", {"id": cell(f"spk{i}" for i in range(12)), "sex": cell("fm" * 6), "year": 2024})
    check("s.mat", key=write("k", "{e} {t} {word}", shuffled=True))
    scores = check(write("s", "{e} {t} {s}", shuffled=True), key="k.mat", meta="m.mat")
    assert contents(scores.where(enrol_sex="f")) == expected(SCORES[::2], LABELS[::2])


def test_matrices_and_the_structs_of_bosaris(save):
    matrix, is_target = SCORES.reshape(20, 12).T, LABELS.reshape(20, 12).T
    models, segments = cell(f"spk{i}" for i in range(12)), cell(f"seg{i:03}" for i in range(20))
    scores = {"scoremat": matrix[::-1], "scoremask": np.ones((12, 20), bool)}
    save("s.mat", {"scr": {"modelset": models[::-1], "segset": segments, **scores}})
    save("k.mat", {"modelset": models, "segset": segments, "tar": is_target, "non": ~is_target})
    check("s.mat", key="k.mat")
    check("s.mat", key=write("k", "{e} {t} {word}"))
    for format in ("bosaris", "store", "text"):
        fastpsr.apply(fastpsr.AffineModel([1], 0), "s.mat", output=format, format=format)
        check(format, key="k.mat")
    np.save("k.npy", is_target)
    check(save("m.mat", {"m": matrix}), key="k.npy", matrix=True)


def test_an_empty_array_holds_no_scores(save):
    with pytest.raises(InputError, match="no targets"):
        fastpsr.evaluate(load(save("s.mat", {"tar": np.empty((0, 0)), "non": NON})))


@pytest.mark.parametrize("kept", [0.02, 0.1, 0.6, 0.99])
def test_a_truncated_file_is_refused_by_name(save, kept):
    content = Path(save("s.mat", {"tar": TAR, "non": NON})).read_bytes()
    Path("s.mat").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=r"s\.mat.*(truncated|damaged|cut short)"):
        load("s.mat")


def test_apply_writes_a_table_and_never_under_the_name_mat(save):
    model = fastpsr.AffineModel([2], 0)
    save("s.mat", {"tar": TAR[:, None], "non": NON[:, None]})
    for name in ("o.csv", "o", "o.parquet", "o.h5"):
        fastpsr.apply(model, "s.mat", output=name)
        assert contents(load(name)) == expected(2 * SCORES)
    with pytest.raises(InputError, match=r"\.mat files are not written.*\.csv"):
        fastpsr.apply(model, "s.mat", output="o.mat")
