"""The scales on which counts of molecules come, and how to tell them apart by their values alone."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from hastcw.data.matrix import Block, Matrix, spaced, without_gaps

Scale: TypeAlias = Literal["counts", "normalised counts", "logs", "logs to base 2", "logs to base 10", "scaled values"]
"""A log is that of 1 + a count, normalised or not. Scaled values are any that can be negative."""

LOG_BASES: dict[Scale, float] = {"logs": math.e, "logs to base 2": 2, "logs to base 10": 10}
_ROWS = 100
_LARGEST_LOG, _LARGEST_TOTAL = 20, 10_000
_LEAST_ZEROS = 0.2
_MISFIT = 0.02


def scale_of(rows: np.ndarray | Matrix) -> tuple[Scale, bool]:
    """The likeliest scale, and whether the values prove that they come from counts."""
    block = _some(rows)
    if (values := block.data).min(initial=0) < 0 or (isinstance(rows, np.ndarray) and (rows < 0).any()):
        return "scaled values", False
    is_large = values.max(initial=0) > _LARGEST_LOG
    if (values == values.round()).all():
        return "counts", bool(is_large)
    scales: list[Scale] = ["normalised counts", *([] if is_large else LOG_BASES)]
    misfits = {scale: _misfit(linear(block.astype(float), scale)) for scale in scales}
    if misfits[best := min(scales, key=misfits.__getitem__)] < _MISFIT:
        return best, True
    return "normalised counts" if is_large else "logs", False


def is_mixed(rows: np.ndarray | Matrix) -> bool:
    """Whether many rows are whole numbers, and many others are not."""
    block = _some(rows)
    whole = [(row == row.round()).all() for row in np.split(block.data, block.indptr[1:-1]) if len(row) > 10]
    return bool(whole) and bool(0.1 < np.mean(whole) < 0.9)


def usual_total(rows: np.ndarray | Matrix, scale: Scale) -> float:
    """A row's median number of counts, if its least value is one count. A far larger total would blow up that 1."""
    block = linear(_some(rows).astype(float), scale)
    totals = [row.sum() / row.min() for row in np.split(block.data, block.indptr[1:-1]) if len(row)]
    return float(f"{min(np.median(totals or [1]), _LARGEST_TOTAL):.2g}")


def has_many_zeros(rows: np.ndarray | Matrix) -> bool:
    block = _some(rows)
    return block.nnz <= (1 - _LEAST_ZEROS) * math.prod(block.shape)


def _some(rows: np.ndarray | Matrix) -> csr_array:
    some = spaced(rows, _ROWS)
    return without_gaps(some.read() if isinstance(some, Matrix) else some)


def linear(block: Block, scale: Scale) -> csr_array:
    """In proportion to the counts."""
    block = csr_array(block)
    return (block * math.log(LOG_BASES[scale])).expm1() if scale in LOG_BASES else block


def _misfit(block: csr_array) -> float:
    """How far the rows are from having one total, or else from holding whole multiples of their least value."""
    rows = [row for row in np.split(block.data, block.indptr[1:-1]) if len(row)]
    multiples = np.hstack([row / row.min() for row in rows])
    multiples = multiples[(multiples > 1.001) & (multiples < 6)]
    misfit = np.abs(multiples - multiples.round().clip(2)).mean() if len(multiples) > 10 else 1
    totals = np.array([row.sum() for row in rows])
    differ = len({row.max() for row in rows}) > 4
    return float(min(misfit, totals.std() / totals.mean() if differ else 1))
