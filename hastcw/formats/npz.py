"""The arrays in an `.npz` file. Their headers are read first, so a pickle or a huge shape is never loaded."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from hastcw.errors import HastcwError, refuse
from hastcw.outputs import note_inputs

# In use, an array is copied about twice, as float32 or wider, and each row gets Python objects such as its labels.
_COPIES, _BYTES_FOR_A_ROW = 3, 500
_HOW_TO_SAVE = "Write it with numpy.savez, and text as numpy.array(labels, dtype=str), with several labels joined by |."


def read_npz(path: Path, wanted: Callable[[str], bool]) -> dict[str, np.ndarray | None]:
    """Every key of the file, with its array if it is wanted."""
    note_inputs(path)
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                return _arrays(archive, wanted, path)
        except HastcwError:
            raise
        except Exception as fault:  # What zipfile, zlib and numpy raise depends on which field was hit.
            raise HastcwError(f"{path} is damaged or is not an .npz file ({fault}).\n{_HOW_TO_SAVE}") from None


def _arrays(archive: ZipFile, wanted: Callable[[str], bool], path: Path) -> dict[str, np.ndarray | None]:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    chosen = list(filter(wanted, members))
    faults, shapes, size = [], {}, 0
    for key in chosen:
        with archive.open(members[key]) as stream:
            shape, dtype = _header(stream)
        shapes[key], count = shape, math.prod(shape)
        size += count * max(dtype.itemsize, 4)
        if dtype.hasobject:
            faults.append(f"{key} holds Python objects, which are unsafe to load")
        elif dtype.kind == "V":
            faults.append(f"{key} holds records, not plain numbers or text")
        elif count * dtype.itemsize > members[key].file_size:
            faults.append(f"{key} declares the shape {shape}, but has only {members[key].file_size:,} bytes")
    refuse(f"{path} cannot be read", faults, _HOW_TO_SAVE)
    need = _COPIES * size + _BYTES_FOR_A_ROW * max((shape[0] for shape in shapes.values() if shape), default=0)
    if need > (memory := _memory()):
        largest = max(shapes, key=lambda key: math.prod(shapes[key]))
        raise HastcwError(
            f"{path} is too large: with {largest} of shape {shapes[largest]} it needs about {need / 1e9:,.1f} GB, and "
            f"the limit here is {memory / 1e9:,.1f} GB of memory. Give fewer rows or columns, or use a larger machine."
        )
    arrays: dict[str, np.ndarray | None] = dict.fromkeys(members)
    for key in chosen:
        with archive.open(members[key]) as stream:
            arrays[key] = _values(stream)
    return arrays


def _values(stream: IO[bytes]) -> np.ndarray:
    array = npy.read_array(stream, allow_pickle=False)
    # numpy takes any four bytes for a character, and makes strings of them that Python cannot handle.
    codes = np.frombuffer(array.ravel("K"), f"{array.dtype.byteorder}u4") if array.dtype.kind == "U" else 0
    if np.max(codes, initial=0) > sys.maxunicode:
        raise ValueError("text that is not Unicode")
    return array


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {shape}")
    return shape, dtype


def _memory() -> float:
    """The machine's bytes, or the fewer that this process may have. Windows does not say, and has no limit here."""
    if os.name != "posix":
        return math.inf
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for limit in limits if limit > 0)])
