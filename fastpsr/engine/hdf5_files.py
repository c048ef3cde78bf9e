"""Opening HDF5 files, and refusing datasets for which HDF5 would make up values."""

import errno
import math
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from fastpsr.engine.files import File, Hole
from fastpsr.errors import InputError

# By the numbers under which they are registered with The HDF Group.
_PLUGINS = {307: "bzip2", 32001: "Blosc", 32004: "LZ4", 32015: "Zstd", 32026: "Blosc2"}


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn HDF5's complaints about a file into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        if isinstance(error, BlockingIOError):
            problem = "is open for writing in another program. Let that finish, then try again."
        elif "truncated" in str(error):
            problem = f"is truncated. Copy or write it again. HDF5 says: {error}"
        else:
            problem = f"is damaged or unreadable. Copy or write it again. HDF5 says: {error}"
        raise InputError(f"{name} {problem}") from error


def open_hdf5(path: Path, **options: Any) -> h5py.File:
    """Open for reading, without a lock on a file system that has none."""
    try:
        return h5py.File(path, "r", **options)
    except OSError as error:
        if "lock" not in str(error) or error.errno == errno.EAGAIN:
            raise
        return h5py.File(path, "r", locking=False, **options)


def is_being_written(item: h5py.HLObject) -> bool:
    """Whether this process has its file open for writing. HDF5 then shares that handle with us."""
    return bool(item.file.mode != "r")


def flush(path: Path) -> None:
    """Put on the disk whatever this process has written to a file that it still has open."""
    with open_hdf5(path) as file:
        if is_being_written(file):
            for dataset in h5py.h5f.get_obj_ids(file.id, h5py.h5f.OBJ_DATASET):
                dataset.flush()


def load_filters(dataset: h5py.Dataset, title: str) -> None:
    """Have HDF5 ready to undo the dataset's filters."""
    layout = dataset.id.get_create_plist()
    for position in range(layout.get_nfilters()):
        code = layout.get_filter(position)[0]
        if not h5py.h5z.filter_avail(code):
            with suppress(ImportError):
                import hdf5plugin  # noqa: F401  # which registers its filters
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{title} is compressed with {_PLUGINS.get(code, f'filter {code}')}, "
                "for which HDF5 needs a plugin. The usual ones come with `pip install hdf5plugin`. "
                "Or write the file with gzip."
            )


def parts_of(dataset: h5py.Dataset) -> list[str]:
    """The other files that a virtual or an external dataset reads."""
    sources = dataset.virtual_sources() if dataset.is_virtual else ()
    names = dict.fromkeys(part.file_name for part in sources if part.file_name != ".")
    paths = [str(_source_path(dataset, name)) for name in names]
    return list(dict.fromkeys([*paths, *(name for name, _, _ in dataset.external or ())]))


def _source_path(dataset: h5py.Dataset, name: str) -> Path:
    """The file in which HDF5 finds a virtual source: the first of these places that has one."""
    here, source = Path(dataset.file.filename), Path(name)
    if name == ".":
        return here
    if source.is_absolute():
        if source.exists():
            return source
        source = Path(source.name)
    prefixes = [
        *os.environ.get("HDF5_VDS_PREFIX", "").split(os.pathsep),
        os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix()),
    ]
    folders = [*map(Path, filter(None, prefixes)), here.parent, Path.cwd(), here.resolve().parent]
    paths = (folder / source for folder in folders)
    return next(filter(Path.exists, paths), here.parent / source)


def check_readable(dataset: h5py.Dataset, title: str) -> None:
    """Refuse storage that was never written: it reads as zeros, which look like scores."""
    if not dataset.size:
        return
    load_filters(dataset, title)
    if dataset.is_virtual:
        _check_virtual(dataset, title)
    elif dataset.external:
        if sum(min(size, _size(name) - at) for name, at, size in dataset.external) < dataset.nbytes:
            raise _unwritten(title, "its external files are missing or too short")
    elif dataset.chunks:
        needed = math.prod(-(-n // c) for n, c in zip(dataset.shape, dataset.chunks, strict=True))
        if (stored := dataset.id.get_num_chunks()) < needed:
            raise _unwritten(title, f"only {stored:,} of its {needed:,} chunks are stored")
    elif not dataset.id.get_storage_size():
        raise _unwritten(title, "none of it is stored")


def _check_virtual(dataset: h5py.Dataset, title: str) -> None:
    parts = [part for part in dataset.virtual_sources() if _cells(part.vspace) != 0]
    if any(_cells(part.vspace) is None for part in parts):
        raise InputError(
            f"{title} is a virtual dataset that grows with its sources, "
            "so its gaps cannot be found. Give the sources themselves, as shards."
        )
    if _covered(dataset, [part.vspace for part in parts]) < dataset.size:
        raise _unwritten(title, "its virtual sources do not cover it")
    for part in parts:
        try:
            with open_hdf5(_source_path(dataset, part.file_name)) as other:
                source = other[part.dset_name]
                check_readable(source, f"{title}: its source {part.file_name}")
                if not _holds(source, part):
                    raise _unwritten(title, f"its source {part.file_name} is too short")
        except (OSError, KeyError):
            raise _unwritten(title, f"its source {part.file_name} is missing or damaged") from None


def _cells(selection: h5py.h5s.SpaceID) -> int | None:
    """How many are selected, or None if the selection has no end."""
    if selection.get_select_type() == h5py.h5s.SEL_HYPERSLABS and selection.is_regular_hyperslab():
        _, _, count, block = selection.get_regular_hyperslab()
        if h5py.h5s.UNLIMITED in (*count, *block):
            return None
    return int(selection.get_select_npoints())


def _covered(dataset: h5py.Dataset, selections: list[h5py.h5s.SpaceID]) -> int:
    """How many of the dataset's cells are in some selection. Selections may overlap."""
    union = h5py.h5s.create_simple(dataset.shape)
    union.select_none()
    for selection in selections:
        if selection.get_select_type() == h5py.h5s.SEL_ALL:
            return int(selection.get_select_npoints())
        if selection.is_regular_hyperslab():
            start, stride, count, block = selection.get_regular_hyperslab()
            union.select_hyperslab(start, count, stride, block, h5py.h5s.SELECT_OR)
            continue
        for first, last in selection.get_select_hyper_blocklist():
            union.select_hyperslab(tuple(first), tuple(last - first + 1), op=h5py.h5s.SELECT_OR)
    return int(union.get_select_npoints())


def _holds(source: h5py.Dataset, part: Any) -> bool:
    """Whether a virtual source has every cell that is mapped from it."""
    if part.src_space.get_select_type() == h5py.h5s.SEL_ALL:
        return bool(source.size >= part.vspace.get_select_npoints())
    _, corner = part.src_space.get_select_bounds()
    return len(corner) == source.ndim and all(map(operator.lt, corner, source.shape))


def check_extent(file: File, title: str, end: int) -> None:
    if end > _size(file.path):
        raise InputError(f"{title} is truncated. Copy or write the file again.")


def check_no_hole(file: File, title: str, offset: int, size: int) -> None:
    """Refuse a contiguous dataset that was written only in part.

    HDF5 allocates all of it at the first write, so only a hole in the file shows what is missing.
    """
    with file.open() as stream:
        try:
            hole = os.lseek(stream.fileno(), offset, os.SEEK_HOLE)
        except (AttributeError, OSError):  # this system cannot tell
            return
    if hole < offset + size:
        raise Hole(title, hole - offset)


def _size(path: str | Path) -> int:
    return Path(path).stat().st_size if Path(path).exists() else 0


def _unwritten(title: str, evidence: str) -> InputError:
    return InputError(
        f"{title} was not written in full: {evidence}. The rest would read as zeros. "
        "Write the file again."
    )
