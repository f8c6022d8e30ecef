"""From a run and a reviewed table to a new run, and to that table's accuracy."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hastcw.data.columns import Columns, ColumnSpecs
from hastcw.data.trees import Columns as TreeColumns
from hastcw.data.trees import Sources, load_tree
from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree
from hastcw.model.reviewed import Reviewed
from hastcw.outputs import note_inputs, sparing_inputs
from hastcw.runs import folder
from hastcw.runs.run import Run, load
from hastcw.terminal import silence

if TYPE_CHECKING:
    from hastcw.model.accuracy import Accuracy
    from hastcw.model.typed_labels import Ontology


@sparing_inputs()
def update(
    run: Run | str | Path,
    table: Any,
    *,
    out: str | Path,
    columns: ColumnSpecs | None = None,
    tree: Sources | None = None,
    tree_columns: TreeColumns | None = None,
    overwrite: bool = False,
) -> Run:
    """Learn from the rows of a table whose `label` is filled in, save the new model in `out`, and return that run.

    A label is a concept's id or name. One above some classes is coarse, and `PARENT > NAME` makes a new class.

    Args:
        run: It stays as it is.
        table: What `Run.table` gave, as it is, as a data frame or as a file. Any table of inputs and labels will do.
        columns: Which columns hold what, as in docs/data.md.
        tree, tree_columns: The ontology, for labels that the run's tree lacks. By default, the one of training.
        overwrite: Replace the run in `out`.
    """
    from hastcw.model.updating import check_updatable, updated

    run, out = run if isinstance(run, Run) else load(run), Path(out).expanduser()
    if out.exists() and out.samefile(run.folder):
        raise HastcwError(f"{out} is the run that is being updated, which stays as it is. Choose another --out.")
    folder.check_free(out, overwrite=overwrite)
    check_updatable(run.record, run.training_data)
    note_inputs(*run.record.sources)
    reviewed = _reviewed(run, table, columns)
    with folder.claimed(out):
        folder.check_free(out, overwrite=overwrite)
        model = replace(run.fitted, training_data=run.training_data, latents=run.latents)
        model.root, model.ontology = run.record.images, run.record.ontology
        folder.write_model(updated(model, reviewed, ontology_of(run, tree, tree_columns)), out)
    return load(out, device=run.device)


def accuracy(
    run: Run | str | Path,
    table: Any,
    *,
    columns: ColumnSpecs | None = None,
    tree: Sources | None = None,
    tree_columns: TreeColumns | None = None,
) -> Accuracy:
    """The accuracy of a table that the run wrote, once the rows that are marked in `check` have their labels.

    The arguments are those of `update`. `str` of the result is a statement for a paper.
    """
    from hastcw.model.accuracy import table_accuracy

    run = run if isinstance(run, Run) else load(run)
    return table_accuracy(_reviewed(run, table, columns), run.tree, ontology_of(run, tree, tree_columns))


def _reviewed(run: Run, table: Any, columns: ColumnSpecs | None) -> Reviewed:
    return Reviewed.of(table, run.record.takes, replace(Columns.of(columns), features=run.record.feature_names))


def ontology_of(run: Run, sources: Sources | None, columns: TreeColumns | None) -> Ontology:
    """It may be large, so it is read only once a label needs it."""

    def read() -> ConceptTree | None:
        if sources is not None:
            return load_tree(sources, tree_columns=columns)
        with suppress(HastcwError), silence():  # It may have been moved since.
            return load_tree(run.record.ontology, tree_columns=columns)
        return None

    return read
