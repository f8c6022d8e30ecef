"""`hastcw accuracy`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path

import hastcw


def accuracy(
    run: Path,
    table: Path,
    /,
    *,
    columns: list[str] | None = None,
    tree: list[str] | None = None,
    tree_columns: list[str] | None = None,
    json: bool = False,
) -> None:
    """State a finished table's accuracy with a 95% interval, from its rows that were drawn for checking.

    Args:
        run: The run folder that wrote the table.
        table: What predict --csv wrote, with a label in each row whose check is 1.
        columns: Which column holds the labels: label=NAME.
        tree: The ontology, for labels that the run's tree lacks. By default, the one of training.
        tree_columns: How to read that, as in train.
        json: Print the figures and the statement as a JSON object.
    """
    found = hastcw.accuracy(run, table, columns=columns, tree=tree, tree_columns=tree_columns)
    print(dumps(asdict(found) | {"statement": str(found)}) if json else found)
