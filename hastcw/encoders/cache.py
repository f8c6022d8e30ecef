"""A frozen encoder's features, computed once for each input and then read from disk.

The cache has a folder for each encoder and preprocessing. A shard in it holds the content digests of a few hundred
inputs and their rows of features, and is named by its own digest, so that damage shows.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from hastcw.data.cache import cache_path, file_digest, note_use
from hastcw.errors import HastcwError, warn
from hastcw.outputs import replacing

T = TypeVar("T")
SHARD = 512


class Features:
    """A table (inputs, width) whose rows stay in memory-mapped shards until they are asked for."""

    def __init__(self, shards: Sequence[np.ndarray], places: np.ndarray) -> None:
        """`places` (inputs, 2) gives each input's shard, and its row there."""
        self._shards, self._places = shards, places
        self.width: int = shards[0].shape[1] if shards else 0

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: np.ndarray | Sequence[int] | slice) -> np.ndarray:
        """The chosen rows, as float32 (chosen, width)."""
        shard, row = self._places[index].T
        chosen = np.empty((len(row), self.width), np.float32)
        for number in np.unique(shard):
            here = shard == number
            chosen[here] = self._shards[number][row[here]]
        return chosen


def cached_rows(
    inputs: Mapping[bytes, T],
    digests: Sequence[bytes],
    extract: Callable[[list[T]], Iterator[Tensor]],
    key: Sequence[object],
    *,
    shared: bool = False,
) -> Features:
    """The features of the inputs with these digests. Only those not in the cache are extracted, batch by batch.

    `key` must change whenever the answers of `extract` would. If the work is `shared`, every process makes this call,
    and they divide it.
    """
    shards = _Shards(cache_path("features", *key), inputs)

    def compute(wanted: list[bytes]) -> None:
        rows, saved = [], 0
        for batch in extract([inputs[digest] for digest in wanted]) if wanted else ():
            rows.append(batch)
            if (done := saved + sum(map(len, rows))) - saved >= SHARD or done == len(wanted):
                shards.write(wanted[saved:done], torch.cat(rows).cpu())
                rows, saved = [], done

    if shared:
        # Shares go by digest, so the processes need not agree on what is missing.
        rank, processes = dist.get_rank(), dist.get_world_size()
        compute([digest for digest in shards.missing() if int.from_bytes(digest) % processes == rank])
        dist.barrier()
    # After a divided extraction, this leaves work only to machines that do not share a cache.
    compute(shards.missing())
    if shards.missing():
        raise HastcwError(f"{shards.folder} was emptied while features were being saved there. Run the command again.")
    return Features(shards.rows, np.array([shards.places[digest] for digest in digests], np.int64).reshape(-1, 2))


class _Shards:
    """The shards in one folder that hold any of the wanted inputs."""

    def __init__(self, folder: Path, wanted: Collection[bytes]) -> None:
        self.folder, self._wanted = folder, wanted
        self.rows: list[np.ndarray] = []
        self.places: dict[bytes, tuple[int, int]] = {}
        self._seen: set[Path] = set()

    def missing(self) -> list[bytes]:
        """Take in the shards that have appeared, and list the inputs that none holds."""
        for file in sorted(set(self.folder.glob("[!.]*.safetensors")) - self._seen):
            if self._take_in(file):
                self._seen.add(file)
            else:
                warn(f"{file} is damaged, so its features will be computed again.")
                file.unlink(missing_ok=True)
        return [digest for digest in self._wanted if digest not in self.places]

    def write(self, digests: list[bytes], rows: Tensor) -> None:
        keys = torch.frombuffer(bytearray().join(digests), dtype=torch.uint8).view(len(digests), -1)
        content = save({"digests": keys, "rows": rows.contiguous()})
        try:
            with replacing(self.folder / f"{hashlib.sha256(content).hexdigest()}.safetensors") as scratch:
                scratch.write_bytes(content)
        except OSError as fault:
            raise HastcwError(
                f"Features cannot be saved in {self.folder}: {fault.strerror}.\n"
                "Make room there, or set HASTCW_CACHE to another folder. Those already saved are kept."
            ) from None

    def _take_in(self, file: Path) -> bool:
        """Map the shard into memory if it is of use, and say whether it is sound."""
        try:
            shard = load_file(file)
            digests = [digest.tobytes() for digest in shard["digests"].numpy()]
            useful = {d: row for row, d in enumerate(digests) if d in self._wanted and d not in self.places}
            if useful and file_digest(file) != file.stem:
                return False
        except (SafetensorError, KeyError, FileNotFoundError):
            return False
        if useful:
            note_use(file)
            self.places |= {digest: (len(self.rows), row) for digest, row in useful.items()}
            self.rows.append(shard["rows"].numpy())
        return True
