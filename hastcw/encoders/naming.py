"""Match a query's columns to a model's features by their names, and say why they do not match."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from hastcw.errors import HastcwError, listing
from hastcw.graph.names import fold

ABSENT = -1
_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{11})(\.\d+)?")


def columns_of(features: Sequence[str], columns: Sequence[str], *, are_genes: bool = False) -> np.ndarray:
    """Each feature's place among the columns, or ABSENT.

    An Ensembl id's version does not count. Letter case and separators count only among genes, where case tells
    species apart.
    """
    if features == columns:
        return np.arange(len(features))
    wanted, counts = Counter(features), Counter(columns)
    if repeated := [name for name in wanted if counts[name] and wanted[name] + counts[name] > 2]:
        raise HastcwError(
            f"The columns differ from those in training, and these names are repeated: {listing(repeated)}. Give each "
            "a name of its own, in training too, as `var_names_make_unique` does in an AnnData."
        )
    places = _by_key(features, columns, str)
    for key in [_without_version] if are_genes else [_without_version, fold]:
        places = np.where(places == ABSENT, _by_key(features, columns, key), places)
    return places


def why_unmatched(features: Sequence[str], columns: Sequence[str]) -> str:
    """A sentence on the likely cause, where few names match."""
    ours, theirs = (
        2 * sum(bool(_ENSEMBL.fullmatch(name)) for name in names) > len(names) for names in (features, columns)
    )
    examples = f"{listing(features, 3)} in the model, and {listing(columns, 3)} here"
    if ours != theirs:
        return (
            f"One side has Ensembl ids and the other gene symbols: {examples}. Give the model's kind. In an AnnData, "
            "--columns names=NAME takes them from a column of `var`."
        )
    if 2 * len(
        {*map(str.casefold, features)} & {*map(str.casefold, columns)} - {*map(str.casefold, {*features} & {*columns})}
    ) > len(features):
        return f"The names differ in letter case, as those of mouse and human genes do: {examples}. Rename them."
    return f"The names are {examples}. Give the same features, or train on those that both have."


def _by_key(features: Sequence[str], columns: Sequence[str], key: Callable[[str], str]) -> np.ndarray:
    """Only where the key leaves no doubt on either side."""
    ours, theirs = [*map(key, features)], [*map(key, columns)]
    counts, place = Counter(ours) + Counter(theirs), {name: at for at, name in enumerate(theirs)}
    return np.array([place.get(name, ABSENT) if counts[name] == 2 else ABSENT for name in ours])


def _without_version(name: str) -> str:
    return found[1] if (found := _ENSEMBL.fullmatch(name)) else name
