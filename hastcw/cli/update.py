"""`hastcw update`."""

from pathlib import Path

import hastcw
from hastcw.terminal import say


def update(
    run: Path,
    table: Path,
    /,
    *,
    out: Path,
    columns: list[str] | None = None,
    tree: list[str] | None = None,
    tree_columns: list[str] | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> None:
    """Learn from the rows of a table whose label is filled in, and save the new model as another run.

    Args:
        run: A run folder. It stays as it is.
        table: What predict --csv wrote, as CSV or .xlsx. A label is a concept's id or name, and may be coarse.
            'PARENT > NAME' makes a new class.
        out: The folder of the new run.
        columns: Which columns hold what: label=NAME, group=NAME, and path=NAME or text=NAME.
        tree: The ontology, for labels that the run's tree lacks. By default, the one of training.
        tree_columns: How to read that, as in train.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        overwrite: Replace the run in the folder of --out.
    """
    opened = hastcw.load(run, device=device)
    hastcw.update(opened, table, out=out, columns=columns, tree=tree, tree_columns=tree_columns, overwrite=overwrite)
    say(f"Saved the new run in {out}")
