"""One file of embeddings, whose kind is told from its content."""

from functools import partial
from pathlib import Path

from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.io.embeddings.readers import arrays, frames, kaldi, scp
from fastpsr.io.embeddings.readers.lines import lines_of
from fastpsr.io.embeddings.vectors import SAVE_THEM, Vectors, checked
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.base import Request
from fastpsr.io.formats.foreign import is_foreign
from fastpsr.io.formats.frames import is_parquet
from fastpsr.io.formats.matlab import is_matlab
from fastpsr.io.formats.numpy_files import is_npy, is_npz
from fastpsr.io.formats.registry import split_path
from fastpsr.io.formats.text.streams import TextStream

_KINDS = "Embeddings are read from Kaldi's ark and scp files, .npy, .npz, HDF5 and Parquet"


def read_file(name: str, *, in_scp: bool = False) -> Vectors:
    """A path, or `FILE:NAME`. What an scp names cannot be another scp, which could be itself."""
    path, array = split_path(name)
    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        raise InputError(f"embeddings cannot be read from a pipe ({path}). Give the file itself.")
    request = Request(File.at(path), array, {}, alone=False)
    return checked(_read(request, name, in_scp))


def _read(request: Request, name: str, in_scp: bool) -> Vectors:
    if is_npy(request):
        return arrays.read_npy(request, name)
    if is_matlab(request):  # it may be HDF5 too, with each matrix transposed
        raise InputError(f"{name} is a MATLAB file. {_KINDS}: save them with {SAVE_THEM}.")
    if is_foreign(request):
        raise InputError(
            f"{name} is a pickle, a PyTorch file, a spreadsheet or a Feather file. None is read, "
            f"and loading a pickle can run code. Save the embeddings with {SAVE_THEM}."
        )
    if is_npz(request):
        return arrays.read_npz(request, name)
    if is_parquet(request):
        return frames.read_parquet(request, name)
    if request.is_hdf5:
        return arrays.read_hdf5(Request(hdf5.flushed(request.file), request.array, {}, False), name)
    if request.array:
        raise InputError(f"{request.file.name} has no named arrays. Give just the file.")
    return _read_kaldi(request.file, in_scp)


def _read_kaldi(file: File, in_scp: bool) -> Vectors:
    raw = TextStream(file.name, file, "latin-1")  # in which any bytes are text
    if kaldi.is_binary(raw.start):
        return kaldi.read_binary(raw, file.size)
    try:
        text = TextStream(file.name, file, None)
    except InputError:
        raise InputError(f"{file.name} is damaged, or of another kind. {_KINDS}.") from None
    _, line = next(lines_of(text), (0, ""))
    if not line or kaldi.is_text(line):
        return kaldi.read_text(text)
    if scp.is_scp(line) and not in_scp:
        return scp.read_scp(text, partial(read_file, in_scp=True))
    raise InputError(
        f"{file.name} holds no embeddings: it starts with {listed([line])}. {_KINDS}. As text, "
        "each line must be like `id [ 1 2 3 ]` or `id path:offset`."
    )
