import bz2
import gzip
import lzma
from pathlib import Path

import pytest

from fastpsr import InputError, load

pytestmark = pytest.mark.usefixtures("here")
VERSIONS = b"\0\0\0\3\0\4\3\1\0\3\5\0"  # of the format, of R, and of the oldest R that reads it


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize(
    "start",
    [b"RDX3\nX\n" + VERSIONS, b"RDA2\nA\n2\n", b"X\n" + VERSIONS, b"A\n3\n262913\n197888\n"],
    ids=["rda", "ASCII rda", "rds", "ASCII rds"],
)
def test_r_data_is_refused_with_the_way_to_save_it_as_csv(start, pack):
    Path("scores").write_bytes(pack(start + bytes(100)))
    with pytest.raises(InputError, match=r"scores is R data.*write\.csv"):
        load("scores")


def test_a_column_called_x_is_not_r_data():
    Path("tar").write_text("X\n3\n2\n")
    Path("non").write_text("X\n1.5\n")
    assert load(tar="tar", non="non", header=True).n_tar == 2
