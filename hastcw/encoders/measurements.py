"""Features that have names, or that are many and sparse: matched, brought to one scale, filled in and reduced."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array

from hastcw.data.columns import Columns, ColumnSpecs
from hastcw.data.expression import Scale
from hastcw.data.matrix import MOST_DENSE, Matrix, blocks, dense, row_digests, spaced, without_gaps
from hastcw.data.samples import Samples
from hastcw.encoders.encoder import ArrayEncoder, Encoder, Rows
from hastcw.encoders.expression import Expression, floors
from hastcw.encoders.factors import Factors
from hastcw.encoders.naming import ABSENT, columns_of, why_unmatched
from hastcw.encoders.selection import most_variable, room_for
from hastcw.errors import HastcwError, listing, plural, refuse, warn
from hastcw.terminal import say

LEAST_OVERLAP = 1 / 3
_FEW_BLANKS = 0.02
_FACTORS, _COMPONENTS = 64, 256
_MOST_ROWS = 2**15
_NOISE = 2
"""The squared z-score below which a class's mean in a feature is taken for noise."""
_ARRAYS = "kept", "shares", "projection", "floors"


class Recipe(BaseModel):
    library: str = "measurements"
    origin: str | None
    named_by: str | None
    units: dict[str, str]
    expression: Expression
    filled: float = 1
    """The share of the training values that were not missing."""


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
        return bool(samples and (samples.feature_names or samples.origin or _is_large(samples.rows)))

    @classmethod
    def fitted(cls, samples: Samples, seed: int) -> Self:
        """To the samples outside the test split. It looks at no label."""
        if repeated := [name for name, times in Counter(samples.feature_names).items() if times > 1]:
            warn(f"These features' names are repeated, so a query must have the very same columns: {listing(repeated)}")
        count, width = samples.rows.shape
        rows = spaced(samples.rows[np.flatnonzero(np.not_equal(samples.splits, "test"))], _MOST_ROWS)
        expression, kept = Expression.of(samples, rows), np.arange(width)
        shares, is_large = expression.shares(rows), _is_large(samples.rows)
        if is_large and (room := room_for(count)) < width:
            kept = most_variable((without_gaps(expression.prepared(one, None, kept)) for one in blocks(rows)), room)
            say(f"Of {width:,} features, the {room:,} that vary most are kept.")
        if not (projects := is_large and len(kept) > max(MOST_DENSE // count, _COMPONENTS)):
            rows = spaced(rows, max(MOST_DENSE // len(kept), 1000))

        parts = (dense(expression.prepared(block, None, np.arange(width))[:, kept]) for block in blocks(rows))
        values = _stacked(parts, len(rows), len(kept))
        if (gaps := float(np.isnan(values).mean())) > 0:
            say(f"{gaps:.1%} of the values are missing. Each is filled in from the rest of its row.")
        least, one_unit = floors(values), bool(expression.total) or isinstance(rows, Matrix)
        factors = Factors.fitted(values, _COMPONENTS if projects else _FACTORS, seed, one_unit=one_unit)
        known = {"origin": samples.origin, "named_by": samples.named_by, "units": samples.units}
        return cls(
            width,
            samples.feature_names,
            settings=Recipe.model_validate(known | {"expression": expression, "filled": 1 - gaps}),
            kept=kept,
            shares=shares,
            factors=factors,
            projection=factors.directions[:, : None if projects else 0],
            floors=least if expression.scaled_rows else least[:0],
        )

    def towards(self, samples: Samples, targets: csr_array, seed: int) -> Self:
        """With a projection onto these samples' principal components and class means. The first miss a rare class.

        `targets` is (samples, classes). None of these samples may be held out, as its label is now in its features.
        """
        factors = Factors.fitted(self._some_values(samples, _MOST_ROWS), _COMPONENTS, seed, one_unit=True)
        sums, done = np.zeros((targets.shape[1], len(self.kept))), 0
        for values in self._values(samples.rows, np.arange(self.width), None):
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
    def expression(self) -> Expression:
        return self.settings.expression

    @property
    def gives_genes(self) -> bool:
        return bool(self.expression.total or self.expression.scaled_rows) and not self.projects

    @property
    def projects(self) -> bool:
        return self.projection.size > 0

    @property
    def changes_rows(self) -> bool:
        """Whether even a whole row's features are other than the row."""
        return bool(self.expression.total) or self.projects or len(self.kept) < self.width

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
        scale = self.expression.scale_of(samples.rows, lambda: floors(self._some_values(samples, 1000)) - self.floors)
        return replace(samples, scale=scale)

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
        features = _Features(self, samples.rows, self._places(samples), samples.scale)
        return features[:] if cached else features

    def values(self, samples: Samples) -> np.ndarray:
        """(N, kept) With NaN for what is missing."""
        parts = self._values(samples.rows, self._places(samples), samples.scale)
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
            are_genes = bool(self.expression.total or self.settings.origin)
            return columns_of(self.names, samples.feature_names, are_genes=are_genes)
        if self.names and samples.are_genes:
            raise HastcwError(f"The AnnData's genes have no names. Set `var_names`, such as {listing(self.names, 3)}.")
        return super()._places(samples)

    def _values(self, rows: np.ndarray | Matrix, places: np.ndarray, scale: Scale | None) -> Iterator[np.ndarray]:
        present, columns = places != ABSENT, places[self.kept]
        for block in blocks(rows):
            prepared = self.expression.prepared(block, scale, places[present], self.shares[present].sum())
            values = dense(prepared[:, columns.clip(0)]).astype(np.float32, "C", copy=False)
            values[:, columns == ABSENT] = np.nan
            yield values

    def _some_values(self, samples: Samples, most: int) -> np.ndarray:
        return self.values(replace(samples, inputs=spaced(samples.rows, most)))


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


def _is_large(rows: np.ndarray | Matrix) -> bool:
    return isinstance(rows, Matrix) and len(rows) * rows.shape[1] > MOST_DENSE


def _stacked(parts: Iterator[np.ndarray], rows: int, width: int) -> np.ndarray:
    """Without a second copy, which `np.vstack` would need."""
    stacked, done = np.empty((rows, width), np.float32), 0
    for part in parts:
        stacked[done : (done := done + len(part))] = part
    return stacked
