"""The files of a run folder. `run.json` is written last and vouches for the others, so a run is whole or refused."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hastcw.data.cache import file_digest
from hastcw.errors import HastcwError, listing, refuse
from hastcw.outputs import RUN_CHECKPOINT, RUN_LOCK, RUN_RECORD, RUN_TREE, note_inputs, replacing
from hastcw.runs.versions import FORMAT, seal, upgraded
from hastcw.training.config import Config
from hastcw.training.methods import Method
from hastcw.training.progress import Epoch

RECORD = RUN_RECORD
TREE = RUN_TREE
WEIGHTS = "model.safetensors"
LATENTS = "latents.npz"
LIMITS = "limits.npz"
SHALLOWER = "shallower-layers.npz"
CHECKPOINT = RUN_CHECKPOINT
OWN_FILES = RECORD, TREE, WEIGHTS, LATENTS, LIMITS, SHALLOWER, CHECKPOINT


class Record(BaseModel):
    """What `run.json` holds."""

    format: int = FORMAT
    version: str
    """Of the hastcw that trained the run."""
    config: Config
    method: Method
    """What `config.method` stood for. The model is rebuilt from this, since a later release may tune the method."""
    backbone: dict[str, Any] | None
    """The recipe from which its architecture is built again. None in a run on arrays."""
    inputs: str
    """A digest of the tree, the samples and the backbone's first weights."""
    images: Path | None
    """The folder under which the images lay. None in a run on arrays."""
    sources: list[Path] = []
    """The tables, arrays, trees, settings and weights that training read. No command on the run replaces them."""
    nesting: Any
    """How the training folders named their classes."""
    skipped: list[str]
    """The classes that matched no concept."""
    sizes: dict[str, int]
    """The number of samples in each split."""
    device: str
    precision: str
    processes: int
    history: list[Epoch]
    kept_epoch: int
    """The epoch whose weights were saved, counted from 1."""
    files: dict[str, str] = {}
    """The SHA-256 of each of the other files."""
    seal: str = ""
    """A digest of the parts from which the model is rebuilt."""


def check_free(folder: Path) -> None:
    """Refuse a folder in which a new run would replace anything."""
    if (folder / CHECKPOINT).exists():
        raise HastcwError(f"{folder} holds an unfinished run. Go on with --resume, or start again with --overwrite.")
    if taken := [name for name in OWN_FILES if (folder / name).exists()]:
        what = "a finished run" if RECORD in taken else listing(taken)
        raise HastcwError(f"{folder} already holds {what}. Choose another --out, or replace it with --overwrite.")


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


def write_files(folder: Path, record: Record, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write each file and a record that vouches for them, and only then let them replace the earlier ones."""
    with ExitStack() as files:
        scratch = {name: files.enter_context(replacing(folder / name)) for name in (RECORD, *writers)}
        for name, write in writers.items():
            write(scratch[name])
        record.format, record.files = FORMAT, record.files | {name: file_digest(scratch[name]) for name in writers}
        record.seal = seal(record.model_dump(mode="json"))
        scratch[RECORD].write_text(record.model_dump_json(indent=1), encoding="utf-8")


def write_folder(folder: Path, record: Record, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write a new run in place of any earlier one. Other files are left alone."""
    try:
        write_files(folder, record, writers)
    except OSError as fault:
        raise HastcwError(
            f"The run cannot be saved in {folder}: {fault.strerror}.\n"
            "Its training is kept. Mend this, then run the same command with --resume."
        ) from None
    for name in OWN_FILES:
        for leftover in folder.glob(f".{Path(name).stem}.*.partial*"):  # of a process that was killed
            leftover.unlink()
        if name not in (RECORD, *writers):
            (folder / name).unlink(missing_ok=True)


def read_record(folder: Path) -> Record:
    """The record of a finished run whose files are all as they were written."""
    if not (folder / RECORD).is_file():
        if (folder / CHECKPOINT).is_file():
            raise HastcwError(f"The run in {folder} is unfinished. Run its train command again with --resume.")
        why = f"it has no {RECORD}" if folder.is_dir() else "it is a file" if folder.exists() else "it does not exist"
        raise HastcwError(f"{folder} is not a run folder: {why}. Give the folder that `hastcw train --out` wrote.")
    text = (folder / RECORD).read_bytes()
    try:
        record = Record.model_validate(stored := upgraded(text, folder / RECORD))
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
    note_inputs(*record.sources)
    return record
