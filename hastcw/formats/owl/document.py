"""One ontology file, opened within the limits."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from hastcw.errors import HastcwError
from hastcw.outputs import note_inputs

MOST_BYTES = 4 * 10**9
MOST_GZIP_RATIO = 200  # published ontologies shrink 10 to 50 times


@dataclass
class Document:
    path: Path
    file: IO[bytes]
    all_axioms: bool = False  # a reasoner needs them all; otherwise a syntax may skip those that give no edge
    prefixes: dict[str, str] = field(default_factory=dict)  # filled in as the file is read

    @property
    def base(self) -> str:
        """What relative IRIs resolve against, unless the file says otherwise."""
        return self.path.resolve().as_uri()

    def tail(self) -> bytes:
        """The last few bytes. Reading goes on from where it was."""
        place = self.file.tell()
        self.file.seek(max(0, self.file.seek(0, io.SEEK_END) - 512))
        tail = self.file.read()
        self.file.seek(place)
        return tail

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        text = io.TextIOWrapper(self.file, encoding="utf-8-sig")
        try:
            yield text
        finally:
            text.detach()  # or it would close the file


@contextmanager
def open_document(path: Path, *, all_axioms: bool = False) -> Iterator[Document]:
    """Open the file, unpacked if it is gzipped."""
    note_inputs(path)
    if (size := path.stat().st_size) > MOST_BYTES:
        raise HastcwError(
            f"{path} is too large: {size / 1e9:.1f} GB, and the limit for an ontology file is 4 GB. "
            "Cut out the branch that you need first, with `robot extract` for example."
        )
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield Document(path, file, all_axioms)
            return
        with tempfile.TemporaryFile() as unpacked:
            _unpack(path, unpacked, most=min(MOST_BYTES, MOST_GZIP_RATIO * size))
            yield Document(path, unpacked, all_axioms)


def _unpack(path: Path, unpacked: IO[bytes], most: int) -> None:
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(1 << 20):
                unpacked.write(chunk)
                if unpacked.tell() > most:
                    raise HastcwError(
                        f"{path} unpacks to more than the limit of 4 GB or {MOST_GZIP_RATIO} times its size. "
                        "If you trust it, unpack it yourself and give that file."
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise HastcwError(f"{path} is a truncated or damaged gzip file ({error}). Download it again.") from None
    unpacked.seek(0)
