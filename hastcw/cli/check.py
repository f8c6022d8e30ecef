"""`hastcw check`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rich.cells import cell_len, set_cell_size

import hastcw
from hastcw.cli.tree_options import TreeOptions
from hastcw.terminal import printable, say

if TYPE_CHECKING:
    from hastcw.data.checking import Findings

MOST_PAIRS = 20


def check(
    data: Path,
    /,
    *,
    columns: list[str] | None = None,
    tree: list[Path] | None = None,
    options: TreeOptions | None = None,
    classes: Literal["labelled", "all"] = "labelled",
    seed: int = 0,
    json: bool = False,
) -> None:
    """Show what train would see: the counts, unmatched labels, unreadable files and near-duplicates.

    Args:
        data: A folder of class folders; a table of photos, texts or measurements; an .h5ad; or an .npz file.
        columns: Which columns of a table or of obs hold what: path=NAME or text=NAME, label=NAME split=NAME
            group=NAME. ignore=NAME leaves a measurement out. For an .h5ad, x=NAME is raw, a layer or an embedding.
        tree: Ontologies or trees to match the labels against.
        classes: As in train.
        seed: Divides a set that has no splits, as train does for a trained method. By default, 0.
        json: Print every sample and every pair of near-duplicates as JSON.
    """
    found = hastcw.check(data, tree, columns=columns, classes=classes, seed=seed, **asdict(options or TreeOptions()))
    stops = [printable(line) for problem in found.problems for line in f"\ntrain would stop. {problem}".split("\n")]
    if json:
        print(dumps(found.as_dict(), indent=1))
        for line in stops:
            say(line)
    else:
        print("\n".join([*_counts(found), "", *_duplicates(found), *stops]))


def _counts(found: "Findings") -> Iterator[str]:
    splits = ("train", "val", "test")
    rows = [(printable(label) or "(none of these)", counts) for label, counts in found.counts.items()]
    rows.append(("all samples", Counter(entry.split for entry in found.samples)))
    if groups := {(entry.group, entry.split) for entry in found.samples if entry.group is not None}:
        rows.append(("groups", Counter(split for _, split in groups)))
    width = max(cell_len(name) for name, _ in rows)
    yield "label".ljust(width) + "".join(f"{split:>9}" for split in splits)
    for name, counts in rows:
        yield set_cell_size(name, width) + "".join(f"{counts[split]:>9,}" for split in splits)


def _duplicates(found: "Findings") -> Iterator[str]:
    entry_at = {entry.path: entry for entry in found.samples}
    yield f"Pairs of near-duplicates: {len(found.duplicates) or 'none'}"
    for pair in found.duplicates[:MOST_PAIRS]:
        entries = (entry_at[path] for path in pair)
        yield printable("  " + " = ".join(f"{one.path} ({one.split}, {'|'.join(one.labels)})" for one in entries))
    if len(found.duplicates) > MOST_PAIRS:
        yield "  --json lists the rest."
