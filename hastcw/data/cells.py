"""AnnData, in memory or as an `.h5ad` file. Of a file only the tables are loaded, and the matrix stays on disk."""

import math
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.data.arrays import as_text, feature_names, read_arrays
from hastcw.data.columns import Columns
from hastcw.data.matrix import MOST_DENSE, Matrix
from hastcw.data.measurements import described, frame_columns
from hastcw.data.samples import Samples
from hastcw.errors import HastcwError, listing
from hastcw.formats.table import Table
from hastcw.outputs import note_inputs, replacing

SUFFIX = ".h5ad"
KEY = "hastcw"
"""What the names of the answers in an AnnData start with."""


def are_cells(data: Any) -> bool:
    """anndata is slow to import, and whoever gives its object has done so."""
    return data.suffix.lower() == SUFFIX if isinstance(data, Path) else hasattr(data, "obs_names")


@dataclass(frozen=True)
class _Parts:
    obs: Any
    matrices: Mapping[str, Callable[[], Any]]
    """`X`, `raw`, `layers/NAME` and `obsm/NAME`."""
    var: Callable[[str], Any]
    """The table of one of those's genes."""


def read_cells(data: Any, columns: Columns, labelled: bool | None = True) -> Samples:
    """`labelled` is as in `read_arrays`."""
    source = data if isinstance(data, Path) else Path("The AnnData")
    with _reading(source):
        parts = _parts_in(data) if isinstance(data, Path) else _parts_of(data)
        origin = _origin(parts, columns, source)
        matrix = parts.matrices[origin]()
        names = feature_names(matrix) if origin.startswith("obsm/") else _gene_names(parts.var(origin), columns, source)
        x = _rows(matrix, f"{origin} of {source}", is_embedding=origin.startswith("obsm/"))
    found = frame_columns(parts.obs)
    roles = replace(columns, names={role: some for role, some in columns.names.items() if role not in ("x", "names")})
    roles = replace(roles, features=None).by_heading(_preview(parts.obs, source))
    given = described(found, range(len(parts.obs)), source, roles, labelled)[0]
    ids = next((one.cells for one in found if one.heading in roles.names.get("id", ())), parts.obs.index)
    given |= {"x": x, "ids": list(ids), "feature_names": names}
    samples = read_arrays(given, labelled=labelled, columns=Columns({"keep": columns.keep}), source=source)
    return replace(
        samples,
        origin=origin,
        named_by=next(iter(columns.names.get("names", ())), None),
        root=samples.root if isinstance(data, Path) else None,
    )


def check_room(cells: Any, key: str) -> None:
    """Refuse what cannot take the answers, or holds something else under their names."""
    if cells.is_view and cells.isbacked:
        raise HastcwError("A part of a backed AnnData cannot be written to. Give `.to_memory()` of it.")
    taken = [*_earlier(cells.obs.columns, key), *({f"X_{key}"} & {*cells.obsm}), *({key} & {*cells.uns})]
    is_ours = key == KEY or (isinstance(note := cells.uns.get(key), Mapping) and list(note) == ["axes"])
    if taken and not is_ours:
        raise HastcwError(f"The AnnData already has {listing(taken)}, which would be replaced. Choose another key.")


def add_to_cells(cells: Any, key: str, answers: Any, z: np.ndarray, axes: list[str]) -> None:
    """The answers into `obs`, the latents into `obsm` and their axes' names into `uns`, in place of earlier ones."""
    obs = cells.obs.drop(columns=_earlier(cells.obs.columns, key))
    cells.obs = obs.assign(**{f"{key}_{name}": values.array for name, values in answers.items()})
    cells.obsm[f"X_{key}"], cells.uns[key] = z, {"axes": np.array(axes, object)}


def write_cells(source: Path, out: Path, key: str, answers: Any, z: np.ndarray, axes: list[str]) -> None:
    """A copy of the file, with what `add_to_cells` adds."""
    import anndata
    import h5py

    with h5py.File(source) as file:
        is_current = "encoding-type" in file.attrs
    with replacing(out) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
        if not is_current:
            with _reading(source):
                cells = anndata.read_h5ad(source)
            add_to_cells(cells, key, answers, z, axes)
            cells.write_h5ad(scratch)
            return
        shutil.copyfile(source, scratch)
        with h5py.File(scratch, "r+") as file:
            order = list(file["obs"].attrs["column-order"])
            for name in (earlier := _earlier(order, key)):
                del file["obs"][name]
            added = {f"{key}_{name}": values.values for name, values in answers.items()}
            file["obs"].attrs["column-order"] = [*(name for name in order if name not in earlier), *added]
            new = {"obs": added, "obsm": {f"X_{key}": z}, "uns": {key: {"axes": np.array(axes, object)}}}
            for group, elements in new.items():
                if group not in file:
                    anndata.io.write_elem(file, group, {})
                for name, element in elements.items():
                    anndata.io.write_elem(file[group], name, element)


def _earlier(headings: Any, key: str) -> list[str]:
    """The columns that a model wrote. Another model may have had more levels."""
    own = re.compile(
        rf"{re.escape(key)}_(name|predicted|probability|familiarity|unfamiliar|unseen|novelty|new_under|level_\d+)"
    )
    return [name for name in headings if own.fullmatch(str(name))]


@contextmanager
def _reading(source: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="anndata")  # of older layouts, which it reads all the same
            yield
    except HastcwError:
        raise
    except Exception as fault:  # What h5py and anndata raise depends on which part was hit.
        raise HastcwError(f"{source} is damaged or is no AnnData ({fault}). Write it with `write_h5ad`.") from None


def _parts_of(cells: Any) -> _Parts:
    whole = {"X": cells.X, "raw": cells.raw and cells.raw.X}
    matrices: dict[str, Callable[[], Any]] = {
        name: partial(whole.get, name) for name, matrix in whole.items() if matrix is not None
    }
    for group in "layers", "obsm":
        matrices |= {
            f"{group}/{name}": partial(getattr(cells, group).get, name) for name in getattr(cells, group) if name
        }
    return _Parts(cells.obs, matrices, lambda origin: (cells.raw if origin == "raw" else cells).var)


def _parts_in(path: Path) -> _Parts:
    """The file closes once nothing refers to it."""
    import anndata
    import h5py

    note_inputs(path)
    file = h5py.File(path)
    if "encoding-type" not in file.attrs:  # as anndata wrote them before 0.8
        return _parts_of(anndata.read_h5ad(path))

    def matrix(place: str) -> Any:
        kind = file[place].attrs.get("encoding-type")
        if kind == "csr_matrix":
            return anndata.io.sparse_dataset(file[place])
        return file[place] if kind == "array" else anndata.io.read_elem(file[place])

    places = {"X": "X", "raw": "raw/X"}
    places |= {f"{group}/{name}": f"{group}/{name}" for group in ("layers", "obsm") for name in file.get(group, ())}
    return _Parts(
        anndata.io.read_elem(file["obs"]),
        {name: partial(matrix, place) for name, place in places.items() if place in file},
        lambda origin: anndata.io.read_elem(file["raw/var" if origin == "raw" else "var"]),
    )


def _origin(parts: _Parts, columns: Columns, source: Path) -> str:
    """The matrix that is named, or else the one that the model learned from, or else X."""
    learned = columns.origin or "X"
    asked, *more = columns.names.get("x") or [learned if learned in parts.matrices or "obsm/" in learned else "X"]
    found = [name for name in parts.matrices if asked in (name, name.partition("/")[2])]
    if more or (len(found) != 1 and asked not in found):
        raise HastcwError(
            f"{source} has no single matrix {listing([asked, *more])}. It has {listing(parts.matrices, 20) or 'none'}. "
            "Name one with --columns x=NAME."
        )
    return asked if asked in found else found[0]


def _gene_names(var: Any, columns: Columns, source: Path) -> list[str] | None:
    if not (named := columns.names.get("names") or [name for name in var if name == columns.named_by]):
        return [*map(as_text, var.index)]
    table = _preview(var, Path(f"var of {source}"))
    return [*map(as_text, var.iloc[:, table.place(named[0], "--columns names=")])]


def _preview(frame: Any, source: Path) -> Table:
    rows = [(0, [*map(as_text, row)]) for row in frame.head().itertuples(index=False)]
    return Table(source, [*map(as_text, frame.columns)], rows)


def _rows(matrix: Any, name: str, *, is_embedding: bool) -> Any:
    """An array, unless the matrix is sparse or large."""
    if getattr(matrix, "format", None) == "csc" and hasattr(matrix, "to_memory"):  # whose rows lie all over the file
        matrix = matrix.to_memory()
    if hasattr(matrix, "format") and not hasattr(matrix, "iloc"):
        return Matrix.of(matrix, name)
    return np.asarray(matrix) if is_embedding or math.prod(matrix.shape) <= MOST_DENSE else Matrix.of(matrix, name)
