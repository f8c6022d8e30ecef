"""What a model knows of the scale that it learned on: how counts are normalised, and which queries cannot be."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array, diags_array

from hastcw.data.expression import LOG_BASES, Scale, has_many_zeros, is_mixed, linear, scale_of, usual_total
from hastcw.data.matrix import Block, Matrix, blocks, without_gaps
from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.terminal import say

_FEWEST_GENES, _FEWEST_IN_A_TABLE = 100, 500


class Expression(BaseModel):
    scale: Scale | None = None
    """Of the training values, if they are an AnnData's genes or are many enough to tell."""
    total: float | None = None
    """To which a row's counts are normalised, if they are."""
    scaled_rows: int | None = None
    """Their number, if they were an AnnData's genes and had been scaled."""

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray | Matrix) -> Self:
        """By some of their rows. An AnnData's values need only look like counts, and a table's must prove to be."""
        width = rows.shape[1]
        if not samples.feature_names or not (samples.are_genes or width >= _FEWEST_IN_A_TABLE):
            return cls()
        scale, is_proven = scale_of(rows)
        if width < _FEWEST_GENES:
            return cls(scale=scale)
        if scale == "scaled values" and samples.are_genes:
            say(
                f"{samples.origin} is scaled gene by gene, so the model can answer only cells that were scaled with "
                "these. For other studies, train on counts or their logs, such as with --columns x=raw."
            )
            return cls(scale=scale, scaled_rows=len(samples))
        if scale == "scaled values" or not (samples.are_genes or is_proven) or not has_many_zeros(rows):
            return cls(scale=scale)
        _check_unmixed(rows)
        say(f"The values are {scale}. Each row becomes log(1 + counts per {(total := usual_total(rows, scale)):,.0f}).")
        return cls(scale=scale, total=total)

    def shares(self, rows: np.ndarray | Matrix) -> np.ndarray:
        """(width,) Each gene's mean share of a row's counts."""
        if not self.total:
            return np.ones(rows.shape[1])
        parts = (without_gaps(_normalised(block, self.scale, np.arange(rows.shape[1]), 1)) for block in blocks(rows))
        sums = np.sum([part.sum(0) for part in parts], axis=0, dtype=float)
        return sums / sums.sum()

    def prepared(self, block: Block, scale: Scale | None, counted: np.ndarray, share: float = 1) -> Block:
        """Logs of normalised counts, if it normalises. The `counted` columns usually hold that `share` of a row."""
        return _normalised(block, scale or self.scale, counted, self.total * share).log1p() if self.total else block

    def scale_of(self, rows: np.ndarray | Matrix, moved_floors: Callable[[], np.ndarray]) -> Scale | None:
        """That of a query, unless it cannot be brought to ours. `moved_floors` gives its `floors` less training's."""
        if (ours := self.scale) is None:
            return None
        theirs, is_proven = scale_of(rows)
        if self.total:
            _check_unmixed(rows)
            if theirs != "scaled values":
                return theirs
            fault = f"The model learned from {ours}, but these values can be negative. Give counts, or their logs."
        elif ours == "scaled values" and theirs != ours and rows.shape[1] >= _FEWEST_GENES and has_many_zeros(rows):
            fault = f"The model learned from scaled values, but these are {theirs}. Train it on counts or their logs."
        elif is_proven and (ours == "scaled values" or (ours in LOG_BASES) != (theirs in LOG_BASES)):
            fault = f"The model learned from {ours} as they were, but these are {theirs}. Give them on that scale."
        elif self.scaled_rows and self._is_scaled_apart(rows, moved_floors()):
            fault = (
                "These cells were scaled by their own means, and not with the training cells, so the answers would "
                "depend on each set's mix of types. Train on counts or their logs, and give those."
            )
        else:
            return theirs
        raise HastcwError(f"{fault} In an AnnData, --columns x=raw or x=LAYER chooses another matrix.")

    def _is_scaled_apart(self, rows: np.ndarray | Matrix, moves: np.ndarray) -> bool:
        """By where each gene's zeros went, or if other steps have blurred that, by means that are too near 0."""
        if len(moves := moves[~np.isnan(moves)]) > 10:
            return bool(np.median(np.abs(moves)) > 1e-3)
        if len(rows) <= 10 or len(rows) == self.scaled_rows:
            return False
        sums = np.sum([[part.sum(0), part.power(2).sum(0)] for part in map(without_gaps, blocks(rows))], axis=0)
        totals, squares = sums[:, sums[1] > 0]
        return bool(np.median(np.abs(totals) / np.sqrt(squares)) < 0.1)  # and about 0.67 in a sample of a centred set


def floors(values: np.ndarray) -> np.ndarray:
    """(width,) Each gene's least value, if several cells have it, or else NaN. After scaling, that is where 0 went."""
    least = values.min(0)
    return np.where((values == least).sum(0) > 2, least, np.nan)


def _check_unmixed(rows: np.ndarray | Matrix) -> None:
    if is_mixed(rows):
        raise HastcwError("Some rows are counts, and others are normalised or logs. Give all of them on one scale.")


def _normalised(block: Block, scale: Scale | None, counted: np.ndarray, total: float) -> csr_array:
    """Counts, such that those in the `counted` columns of each row add up to the total."""
    assert scale is not None
    counts = linear(block, scale)
    if (counts.data < 0).any():
        raise HastcwError(f"Most of the rows are {scale}, but some hold negative values. Give all on one scale.")
    whole = without_gaps(counts) if np.isnan(counts.data).any() else counts
    sums = whole @ np.bincount(counted, minlength=counts.shape[1]).astype(np.float32)
    return diags_array(np.float32(total) / np.where(sums > 0, sums, 1)) @ counts
