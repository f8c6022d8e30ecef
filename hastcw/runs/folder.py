"""The files of a run folder. `run.json` is written last and vouches for the others, so a run is whole or refused."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import Field, ValidationError
from safetensors.numpy import save

from hastcw.data.cache import file_digest
from hastcw.data.files import is_utf8
from hastcw.data.samples import Kind
from hastcw.encoders.encoder import kind_of
from hastcw.errors import HastcwError, listing, refuse
from hastcw.outputs import RUN_CHECKPOINT, RUN_LOCK, RUN_RECORD, RUN_TREE, note_inputs, noted_inputs, replacing
from hastcw.runs import private
from hastcw.runs.versions import CALIBRATION_2, FORMAT, seal, upgraded
from hastcw.training.progress import Summary

if TYPE_CHECKING:
    from hastcw.model.fitted import Fitted

RECORD = RUN_RECORD
TREE = RUN_TREE
WEIGHTS = "model.safetensors"
LATENTS = "latents.npz"
CALIBRATION = "calibration.npz"
SHALLOWER = "shallower-layers.npz"
CHECKPOINT = RUN_CHECKPOINT
OWN_FILES = RECORD, TREE, WEIGHTS, LATENTS, CALIBRATION, SHALLOWER, CHECKPOINT


class Record(Summary):
    """What `run.json` holds."""

    format: int = FORMAT
    version: str
    """Of the hastcw that trained the run."""
    backbone: dict[str, Any] | None
    """The recipe from which its architecture is built again. None in a run on arrays."""
    feature_names: tuple[str, ...] | None = None
    images: Path | None = None
    """The folder under which the photos lie, if that is known. It is stored only as a short way from the run."""
    sources: tuple[Path, ...] = ()
    """The files that training read, which no command on the run replaces. They are stored privately."""
    ontology: tuple[Path, ...] = ()
    """Those that its tree came from."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each of the other files."""
    seal: str = ""
    """A digest of the parts from which the model is rebuilt."""

    @property
    def takes(self) -> Kind:
        return kind_of(self.backbone)


def check_free(folder: Path, *, overwrite: bool = False) -> None:
    """Refuse a folder in which a new run would replace anything: with `overwrite`, anything but an earlier run."""
    if folder.exists() and not folder.is_dir():
        raise HastcwError(f"{folder} is a file. --out names the folder that the run is saved in.")
    ours = _written_here(folder)
    if foreign := [name for name in OWN_FILES if (folder / name).exists() and name not in ours]:
        raise HastcwError(
            f"{folder} already holds {listing(foreign)}, of no run by hastcw, and a run would replace that. "
            "Choose another --out."
        )
    if CHECKPOINT in ours and not overwrite:
        raise HastcwError(f"{folder} holds an unfinished run. Go on with --resume, or start again with --overwrite.")
    if ours and not overwrite:
        raise HastcwError(
            f"{folder} already holds a finished run. Choose another --out, or replace it with --overwrite."
        )


def _written_here(folder: Path) -> set[str]:
    """The files that hastcw wrote, by their content. A checkpoint that is cut short still has its header."""
    names = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / RECORD).read_bytes())
        if {"format", "config", "inputs"} <= set(stored):
            names = {RECORD, *stored["files"]} & {*OWN_FILES, CALIBRATION_2}
    with suppress(OSError), (folder / CHECKPOINT).open("rb") as file:
        if b'"progress":"{\\"format\\"' in file.read(2**24):
            names.add(CHECKPOINT)
    return names


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other trainings out of the folder. The system drops the lock if the process is killed."""
    made = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / RUN_LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise HastcwError(f"Another training is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        with suppress(OSError):  # Left empty among the photos, a folder would pass for a class.
            for one in made:
                one.rmdir()


def save_model(model: Fitted, folder: Path, *, overwrite: bool) -> None:
    with claimed(folder):
        check_free(folder, overwrite=overwrite)
        write_model(model, folder)


def write_model(model: Fitted, folder: Path) -> None:
    """Write a run into a claimed folder, in place of any earlier one. Other files are left alone."""
    latents, images = model.portable_latents()
    if latents is None:
        raise HastcwError("This model was pickled without its held-out answers, which a run needs. Fit it again.")
    recipes = {"config": model.summary.config.model_dump(mode="json"), "backbone": model.encoder.recipe}
    record = Record(
        **{name: getattr(model.summary, name) for name in Summary.model_fields} | private.without_paths(recipes),
        version=version("hastcw"),
        feature_names=model.encoder.names,
        images=images and private.nearby(images, folder),
    )
    writers: dict[str, Callable[[Path], object]] = {
        TREE: lambda path: path.write_text(model.tree.to_json(), encoding="utf-8"),
        WEIGHTS: lambda path: path.write_bytes(save(_contiguous(model.weights()))),
        LATENTS: latents.save,
    }
    for name, arrays in {
        CALIBRATION: model.calibration and model.calibration.arrays(),
        SHALLOWER: model.shallower,
    }.items():
        if arrays:
            writers[name] = partial(_save_arrays, arrays)
    earlier = _written_here(folder)
    try:
        _write_files(folder, record, writers)
    except OSError as fault:
        remedy = (
            "Its training is kept. Mend this, then run the same command with --resume." if CHECKPOINT in earlier else ""
        )
        raise HastcwError(f"The run cannot be saved in {folder}: {fault.strerror}.\n{remedy}".strip()) from None
    for name in earlier - {RECORD, *writers}:
        (folder / name).unlink(missing_ok=True)
    for name in OWN_FILES:
        for leftover in folder.glob(f".{Path(name).stem}.*.partial*"):  # of a process that was killed
            leftover.unlink()
    sources, ontology = ([*filter(is_utf8, paths)] for paths in (noted_inputs(), model.ontology))
    places = private.Places(images=images, sources=sources, ontology=ontology)
    private.save_private(record.files, places, model.training_data)


def _save_arrays(arrays: dict[str, Any], path: Path) -> None:
    np.savez(path, allow_pickle=False, **arrays)


def _contiguous(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """safetensors would store a transposed array's memory as it lies."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def _write_files(folder: Path, record: Record, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write each file and a record that vouches for them, and only then let them replace the earlier ones."""
    with ExitStack() as files:
        scratch = {name: files.enter_context(replacing(folder / name)) for name in (RECORD, *writers)}
        for name, write in writers.items():
            write(scratch[name])
        record.files = {name: file_digest(scratch[name]) for name in writers}
        record.seal = seal(record.model_dump(mode="json"))
        scratch[RECORD].write_text(record.model_dump_json(indent=1, exclude={"sources", "ontology"}), encoding="utf-8")


def read_record(folder: Path) -> Record:
    """The record of a finished run whose files are all as they were written."""
    if not (folder / RECORD).is_file():
        if CHECKPOINT in _written_here(folder):
            raise HastcwError(f"The run in {folder} is unfinished. Run its train command again with --resume.")
        why = f"it has no {RECORD}" if folder.is_dir() else "it is a file" if folder.exists() else "it does not exist"
        raise HastcwError(f"{folder} is not a run folder: {why}. Give the folder that `hastcw train --out` wrote.")
    try:
        record = Record.model_validate(stored := upgraded((folder / RECORD).read_bytes(), folder / RECORD))
    except ValidationError as invalid:
        faults = [": ".join([RECORD, *map(str, error["loc"]), error["msg"]]) for error in invalid.errors()]
    else:
        faults = [
            f"{name} {'has been changed or cut short' if (folder / name).exists() else 'is missing'}"
            for name in dict.fromkeys([TREE, WEIGHTS, LATENTS, *record.files])
            if not (folder / name).is_file() or file_digest(folder / name) != record.files.get(name)
        ]
    remedy = "Finish it with --resume." if (folder / CHECKPOINT).exists() else "Copy it again, or train it again."
    refuse(f"The run in {folder} is damaged", faults, remedy)
    if record.seal != seal(stored):
        raise HastcwError(
            f"{folder / RECORD} has been edited, and no longer describes the weights beside it.\n"
            "Put its config, method and backbone back as they were. Other settings need a new training."
        )
    places = private.load_places(record.files)
    beside = record.images and Path(os.path.normpath(folder.resolve() / record.images))
    is_there = beside and beside.is_dir() and not (places.images and places.images.is_dir())
    record.images = beside if is_there or not places.images else places.images
    record.sources += tuple(places.sources)
    record.ontology = tuple(places.ontology)
    note_inputs(*record.sources)
    return record
