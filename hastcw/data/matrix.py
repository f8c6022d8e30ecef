"""Rows of numbers that are sparse or lie on disk. They are only ever read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from hastcw.errors import HastcwError

MOST_DENSE = 2**25
"""So many numbers may be held as a dense array, in 128 MB."""
_BLOCK, _FEWEST_ROWS = 2**22, 512

Block: TypeAlias = Any
"""An array or a `csr_array`, of float32."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some rows of the source. Taking fewer copies nothing."""

    source: Any
    """Anything with a shape that gives rows for a slice, and for their numbers in order."""
    rows: np.ndarray
    name: str = "`x`"

    @classmethod
    def of(cls, source: Any, name: str = "`x`") -> Self:
        if issparse(source):
            source = _sound(source, name).tocsr()
        return cls(source, np.arange(source.shape[0]), name)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.source.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=self.rows[rows])

    def read(self) -> csr_array:
        """With its indices in order, and no zero stored."""
        rows, order = np.unique(self.rows, return_inverse=True)
        first, span = int(rows[0]), int(np.ptp(rows)) + 1
        try:
            # One read of the whole span is quicker than one for each row, unless it is far longer.
            is_close = span <= 8 * len(rows) and not issparse(self.source)
            found = self.source[first : first + span] if is_close else self.source[rows]
            block = csr_array(_sound(found, self.name) if issparse(found) else np.asarray(found, np.float32))
        except HastcwError:
            raise
        except (OSError, ValueError, IndexError, TypeError) as fault:
            raise HastcwError(f"{self.name} is damaged ({fault}). Save it again.") from None
        with np.errstate(over="ignore"):
            block = block[self.rows - first if is_close else order].astype(np.float32)
        block.sum_duplicates()
        block.eliminate_zeros()
        if np.isinf(block.data).any():
            raise HastcwError(f"{self.name} holds infinity, or a number beyond 3e38. Mend those values.")
        return block


def blocks(rows: np.ndarray | Matrix) -> Iterator[Block]:
    size = max(_BLOCK // rows.shape[1], _FEWEST_ROWS)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        yield part.read() if isinstance(part, Matrix) else part


def dense(rows: Block | Matrix) -> np.ndarray:
    if isinstance(rows, Matrix):
        return rows.read().toarray() if len(rows) else np.empty(rows.shape, np.float32)
    return rows.toarray() if issparse(rows) else rows


def without_gaps(block: Block) -> csr_array:
    """With 0 for what is missing."""
    block = csr_array(block, copy=True)
    block.data[np.isnan(block.data)] = 0
    block.eliminate_zeros()
    return block


def spaced(rows: Any, most: int) -> Any:
    """At most so many, from all over."""
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]


def row_digests(block: Block) -> list[str]:
    """The same whether the rows are dense or sparse."""
    rows = csr_array(block).sorted_indices()
    cells = np.column_stack([rows.indices.astype(np.int32), rows.data.view(np.int32)])
    return [sha256(row.tobytes()).hexdigest() for row in np.split(cells, rows.indptr[1:-1])]


def _sound(matrix: Any, name: str) -> Any:
    """SciPy trusts a matrix's indices, and would read outside its memory by damaged ones."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise HastcwError(f"{name} must have a row of real numbers for each sample, but its shape is {matrix.shape}.")
    try:
        if matrix.format in ("csr", "csc"):
            matrix.check_format()
    except ValueError as fault:
        raise HastcwError(f"{name} is damaged ({fault}). Save it again.") from None
    return matrix
