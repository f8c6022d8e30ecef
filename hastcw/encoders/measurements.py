"""Features that have names, or that are many and sparse: matched, brought to one scale, filled in and reduced."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array, diags_array

from hastcw.data.columns import Columns, ColumnSpecs
from hastcw.data.expression import LOG_BASES, Scale, floors, has_many_zeros, is_mixed, linear, scale_of, usual_total
from hastcw.data.matrix import MOST_DENSE, Block, Matrix, blocks, dense, row_digests, spaced, without_gaps
from hastcw.data.samples import Samples
from hastcw.encoders.encoder import ArrayEncoder, Encoder, Rows
from hastcw.encoders.factors import Factors
from hastcw.encoders.naming import ABSENT, columns_of, why_unmatched
from hastcw.encoders.selection import most_variable, room_for
from hastcw.errors import HastcwError, listing, plural, refuse, warn
from hastcw.terminal import say

LEAST_OVERLAP = 1 / 3
_FEW_BLANKS = 0.02
_FEWEST_GENES, _FEWEST_IN_A_TABLE = 100, 500
_FACTORS, _COMPONENTS = 64, 256
_MOST_ROWS = 2**15
_NOISE = 2
"""The squared z-score below which a class's mean in a feature is taken for noise."""
_ARRAYS = "kept", "shares", "projection", "floors"


class Recipe(BaseModel):
    library: str = "measurements"
    origin: str | None
    named_by: str | None = None
    units: dict[str, str] = {}
    scale: Scale | None = None
    """Of the training values, if they are many enough to tell."""
    total: float | None = None
    """To which a row's counts are normalised, if they are."""
    filled: float = 1
    """The share of the training values that were not missing."""
    scaled_rows: int | None = None
    """Their number, if they were an AnnData's genes and had been scaled."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasurementEncoder(ArrayEncoder):
    """A row becomes its *values*, of the kept features, and those are the features unless they are projected."""

    settings: Recipe
    kept: np.ndarray
    shares: np.ndarray
    """(width,) Each gene's mean share of a row's counts, by which a query that lacks genes is normalised."""
    factors: Factors
    projection: np.ndarray
    """(kept, any) From standardised values to features. It has no columns if the values are the features."""
    floors: np.ndarray
    """(kept,) Of genes that were scaled. It is empty for any other features."""

    @staticmethod
    def suits(samples: Samples) -> bool:
        rows = samples.rows
        is_large = isinstance(rows, Matrix) and len(rows) * rows.shape[1] > MOST_DENSE
        return bool(len(rows) and (samples.feature_names or samples.origin or is_large))

    @classmethod
    def fitted(cls, samples: Samples, seed: int) -> Self:
        """To the samples outside the test split. It looks at no label."""
        if len(names := samples.feature_names or ()) > len(set(names)):
            repeated = sorted(
                {name for name, next_ in zip(sorted(names), sorted(names)[1:], strict=False) if name == next_}
            )
            warn(f"These features' names are repeated, so a query must have the very same columns: {listing(repeated)}")
        count, width = samples.rows.shape
        rows = spaced(samples.rows[np.flatnonzero(np.not_equal(samples.splits, "test"))], _MOST_ROWS)
        settings, everything, shares = _recipe(samples, rows), np.arange(width), np.full(width, 1 / width)
        if settings.total:
            shares = np.sum([_normalised(block, settings.scale, everything).sum(0) for block in blocks(rows)], axis=0)
            shares = shares.astype(float) / shares.sum(dtype=float)
            say(f"The values are {settings.scale}. Each row becomes log(1 + counts per {settings.total:,.0f}).")
        parts: dict[str, Any] = {
            "factors": Factors(*[np.empty(0)] * len(fields(Factors))),
            "projection": np.empty(0),
            "floors": np.empty(0),
        }
        encoder = cls(width, samples.feature_names, settings=settings, kept=everything, shares=shares, **parts)

        projects = False
        if isinstance(rows, Matrix) and count * width > MOST_DENSE:
            if (room := room_for(count)) < width:
                logs = (
                    _normalised(block, settings.scale, everything, settings.total or 1).log1p()
                    for block in blocks(rows)
                )
                kept = most_variable(logs if settings.total else map(without_gaps, blocks(rows)), room)
                encoder = replace(encoder, kept=kept)
                say(f"Of {width:,} features, the {room:,} that vary most are kept.")
            projects = len(encoder.kept) > max(MOST_DENSE // count, _COMPONENTS)
        if not projects:
            rows = spaced(rows, max(MOST_DENSE // len(encoder.kept), 1000))
        values = _stacked(encoder._values(rows, everything, settings.scale), len(rows), len(encoder.kept))
        if (gaps := np.isnan(values).mean()) > 0:
            say(f"{gaps:.1%} of the values are missing. Each is filled in from the rest of its row.")
        settings.filled, one_unit = 1 - float(gaps), bool(settings.total) or isinstance(rows, Matrix)
        encoder = replace(encoder, floors=floors(values)) if settings.scaled_rows else encoder
        factors = Factors.fitted(values, _COMPONENTS if projects else _FACTORS, seed, one_unit=one_unit)
        return replace(encoder, factors=factors, projection=factors.directions[:, : None if projects else 0])

    def towards(self, samples: Samples, targets: csr_array, seed: int) -> Self:
        """With a projection onto these samples' principal components and class means. The first miss a rare class.

        `targets` is (samples, classes). None of these samples may be held out, as its label is now in its features.
        """
        factors = Factors.fitted(
            self.values(replace(samples, inputs=spaced(samples.rows, _MOST_ROWS))), _COMPONENTS, seed, one_unit=True
        )
        sums, done = np.zeros((targets.shape[1], len(self.kept))), 0
        for values in self._values(samples.rows, np.arange(self.width), self.settings.scale):
            sums += targets[done : (done := done + len(values))].T @ np.nan_to_num(factors.standard(values))
        counts = targets.sum(0).clip(1)[:, None]
        means = sums / counts * (1 - _NOISE * counts / (sums**2 + 1e-12)).clip(0)  # each shrunk by its z-score
        means -= means @ factors.directions @ factors.directions.T
        _, sizes, directions = np.linalg.svd(means, full_matrices=False)
        added = directions[:_COMPONENTS][sizes[:_COMPONENTS] > 1e-3].T
        return replace(self, factors=factors, projection=np.hstack([factors.directions, added], dtype=np.float32))

    @classmethod
    def of(cls, recipe: Mapping[str, Any], names: tuple[str, ...] | None, arrays: Mapping[str, np.ndarray]) -> Self:
        factors = Factors(**{field.name: arrays[field.name] for field in fields(Factors)})
        own = {name: arrays[name] for name in _ARRAYS}
        return cls(len(own["shares"]), names, settings=Recipe(**recipe), factors=factors, **own)

    @property
    def recipe(self) -> dict[str, Any]:
        return self.settings.model_dump()

    @property
    def gives_genes(self) -> bool:
        return bool(self.settings.total or self.settings.scaled_rows) and not self.projects

    @property
    def projects(self) -> bool:
        return self.projection.size > 0

    @property
    def changes_rows(self) -> bool:
        """Whether even a whole row's features are other than the row."""
        return bool(self.settings.total) or self.projects or len(self.kept) < self.width

    def arrays(self) -> dict[str, np.ndarray]:
        return asdict(self.factors) | {name: getattr(self, name) for name in _ARRAYS}

    def columns(self, given: ColumnSpecs | None) -> Columns:
        return replace(super().columns(given), origin=self.settings.origin, named_by=self.settings.named_by)

    def conformed(self, samples: Samples) -> Samples:
        """With their scale noted. They are refused if too much is missing, or if they cannot be brought to ours."""
        absent = self._places(samples)[self.kept] == ABSENT
        if absent.any():
            assert self.names
            has = f"The data has {(~absent).sum():,} of the {plural(len(absent), 'feature')} that the model uses"
            if 1 - absent.mean() < LEAST_OVERLAP:
                cause = why_unmatched(self.names, samples.feature_names or ())
                raise HastcwError(f"{has}, and it needs a third of them.\n{cause}")
            lacking = listing((self.names[at] for at in self.kept[absent]), 5)
            warn(f"{has} ({1 - absent.mean():.0%}). It lacks {lacking}, which are filled in from the others.")
        if (blank := 1 - absent.mean() - self.overlap(samples)) > _FEW_BLANKS:
            warn(f"{blank:.0%} of the values are missing that the training data had. They are filled in from the rest.")
        units = self.settings.units.items()
        others = [
            f"{name} is in {samples.units[name]}, and was in {unit}"
            for name, unit in units
            if samples.units.get(name, unit) != unit
        ]
        refuse("These columns have other units than in training", others, "Convert them.")
        return replace(samples, scale=self._scale_of(samples))

    def overlap(self, samples: Samples) -> float:
        """Blank cells count against it too, as far as training had fewer."""
        places = self._places(samples)[self.kept]
        rows, present = samples.rows, places[places != ABSENT]
        blanks = np.isnan(rows[:, present]).mean() if isinstance(rows, np.ndarray) and np.isnan(rows).any() else 0
        return len(present) / len(places) * min(float(1 - blanks) / self.settings.filled, 1)

    def has_gaps(self, samples: Samples) -> bool:
        rows = samples.rows
        return ABSENT in self._places(samples)[self.kept] or (isinstance(rows, np.ndarray) and np.isnan(rows).any())

    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        """What is only asked about is encoded as it is asked for, so a query of any size takes little memory."""
        features = _Features(self, samples.rows, self._places(samples), samples.scale or self.settings.scale)
        return features[:] if cached else features

    def values(self, samples: Samples) -> np.ndarray:
        """(N, kept) With NaN for what is missing."""
        parts = self._values(samples.rows, self._places(samples), samples.scale or self.settings.scale)
        return _stacked(parts, len(samples.rows), len(self.kept))

    def features(self, values: np.ndarray) -> np.ndarray:
        values = self.factors.filled(values)
        return self.factors.standard(values) @ self.projection if self.projects else values

    def digests(self, samples: Samples) -> list[str]:
        """The same for a row whose columns come in another order."""
        places = self._places(samples)
        return [one for block in blocks(samples.rows) for one in row_digests(block[:, places[places != ABSENT]])]

    def digest(self, tree_json: str, samples: Samples) -> str:
        return Encoder.digest(self, tree_json, samples)

    def _places(self, samples: Samples) -> np.ndarray:
        if self.names and samples.feature_names:
            are_genes = bool(self.settings.total or self.settings.origin)
            return columns_of(self.names, samples.feature_names, are_genes=are_genes)
        if self.names and _is_of_genes(samples):
            raise HastcwError(f"The AnnData's genes have no names. Set `var_names`, such as {listing(self.names, 3)}.")
        return super()._places(samples)

    def _values(self, rows: np.ndarray | Matrix, places: np.ndarray, scale: Scale | None) -> Iterator[np.ndarray]:
        present, columns = places != ABSENT, places[self.kept]
        for block in blocks(rows):
            if total := self.settings.total:
                block = _normalised(block, scale, places[present], total * self.shares[present].sum(), keep_gaps=True)
                block = block[:, columns.clip(0)].log1p()
            else:
                block = block[:, columns.clip(0)]
            values = dense(block).astype(np.float32, "C", copy=False)
            values[:, columns == ABSENT] = np.nan
            yield values

    def _scale_of(self, samples: Samples) -> Scale | None:
        ours, rows = self.settings.scale, samples.rows
        if ours is None:
            return None
        theirs, is_proven = scale_of(rows)
        if self.settings.total:
            _check_unmixed(rows)
            if theirs != "scaled values" and not _has_negatives(rows):
                return theirs
            fault = f"The model learned from {ours}, but these values can be negative. Give counts, or their logs."
        elif ours == "scaled values" and theirs != ours and self.width >= _FEWEST_GENES and has_many_zeros(rows):
            fault = f"The model learned from scaled values, but these are {theirs}. Train it on counts or their logs."
        elif is_proven and (ours == "scaled values" or (ours in LOG_BASES) != (theirs in LOG_BASES)):
            fault = f"The model learned from {ours} as they were, but these are {theirs}. Give them on that scale."
        elif self.settings.scaled_rows and self._is_scaled_apart(samples):
            fault = (
                "These cells were scaled by their own means, and not with the training cells, so the answers would "
                "depend on each set's mix of types. Train on counts or their logs, and give those."
            )
        else:
            return theirs
        raise HastcwError(f"{fault} In an AnnData, --columns x=raw or x=LAYER chooses another matrix.")

    def _is_scaled_apart(self, samples: Samples) -> bool:
        """By where each gene's zeros went, or if other steps have blurred that, by means that are too near 0."""
        gaps = np.abs(floors(self.values(replace(samples, inputs=spaced(samples.rows, 1000)))) - self.floors)
        if len(gaps := gaps[~np.isnan(gaps)]) > 10:
            return bool(np.median(gaps) > 1e-3)
        return len(samples) != self.settings.scaled_rows and _is_centred(samples.rows)


@dataclass(frozen=True, eq=False)
class _Features:
    encoder: MeasurementEncoder
    rows: np.ndarray | Matrix
    places: np.ndarray
    scale: Scale | None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Any) -> np.ndarray:
        encoder, rows = self.encoder, self.rows[some]
        width = encoder.projection.shape[encoder.projects]
        return _stacked(map(encoder.features, encoder._values(rows, self.places, self.scale)), len(rows), width)


def _recipe(samples: Samples, rows: np.ndarray | Matrix) -> Recipe:
    """An AnnData's matrix is taken for expression if it looks like it, and a table only if its values prove it."""
    recipe = Recipe(origin=samples.origin, named_by=samples.named_by, units=dict(samples.units))
    is_of_genes, width = _is_of_genes(samples), rows.shape[1]
    if not samples.feature_names or not (is_of_genes or width >= _FEWEST_IN_A_TABLE):
        return recipe
    scale, is_proven = scale_of(rows)
    recipe.scale = "scaled values" if _has_negatives(rows) else scale
    if width < _FEWEST_GENES:
        return recipe
    if recipe.scale != "scaled values" and (is_of_genes or is_proven) and has_many_zeros(rows):
        _check_unmixed(rows)
        recipe.total = usual_total(rows, scale)
    if recipe.scale == "scaled values" and is_of_genes:
        recipe.scaled_rows = len(samples)
        say(
            f"{samples.origin} is scaled gene by gene, so the model can answer only cells that were scaled with these. "
            "For other studies, train on counts or their logs, such as with --columns x=raw."
        )
    return recipe


def _is_of_genes(samples: Samples) -> bool:
    return samples.origin is not None and not samples.origin.startswith("obsm/")


def _check_unmixed(rows: np.ndarray | Matrix) -> None:
    if is_mixed(rows):
        raise HastcwError("Some rows are counts, and others are normalised or logs. Give all of them on one scale.")


def _normalised(
    block: Block, scale: Scale | None, counted: np.ndarray, total: float = 1, *, keep_gaps: bool = False
) -> csr_array:
    """Counts, such that those in the `counted` columns of each row add up to the total."""
    assert scale is not None
    counts = linear(block, scale)
    if (counts.data < 0).any():
        raise HastcwError(f"Most of the rows are {scale}, but some hold negative values. Give all on one scale.")
    whole = without_gaps(counts) if np.isnan(counts.data).any() else counts
    sums = whole @ np.bincount(counted, minlength=counts.shape[1]).astype(np.float32)
    return diags_array(np.float32(total) / np.where(sums > 0, sums, 1)) @ (counts if keep_gaps else whole)


def _has_negatives(rows: np.ndarray | Matrix) -> bool:
    return isinstance(rows, np.ndarray) and bool((rows < 0).any())


def _is_centred(rows: np.ndarray | Matrix) -> bool:
    """Whether the columns' means are far nearer to 0 than those of a sample from a centred set would be."""
    sums = np.sum([[(one := without_gaps(block)).sum(0), one.power(2).sum(0)] for block in blocks(rows)], axis=0)
    totals, squares = sums[:, sums[1] > 0]
    return len(rows) > 10 and bool(np.median(np.abs(totals) / np.sqrt(squares)) < 0.1)


def _stacked(parts: Iterator[np.ndarray], rows: int, width: int) -> np.ndarray:
    """Without a second copy, which `np.vstack` would need."""
    stacked, done = np.empty((rows, width), np.float32), 0
    for part in parts:
        stacked[done : (done := done + len(part))] = part
    return stacked
