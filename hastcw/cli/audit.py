"""`hastcw audit`."""

from dataclasses import asdict, fields
from json import dumps
from pathlib import Path
from typing import Literal

import hastcw
from hastcw.cli.tree_options import TreeOptions
from hastcw.outputs import output_file, write_csv
from hastcw.terminal import printable, say
from hastcw.training.methods import MethodName

_SHOWN = 20


def audit(
    data: Path,
    /,
    *,
    columns: list[str] | None = None,
    tree: list[Path] | None = None,
    options: TreeOptions | None = None,
    classes: Literal["labelled", "all"] | None = None,
    folds: int = 5,
    method: MethodName | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    seed: int | None = None,
    config: Path | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    json: bool = False,
    csv: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Cross-validate on all the samples, and rank the labels, and the parents in the ontology, that may be wrong.

    Args:
        data: A folder of class folders; a table of photos, texts or measurements; an .h5ad; or an .npz file.
        columns: Which columns of a table or of obs hold what: path=NAME or text=NAME, label=NAME split=NAME
            group=NAME. ignore=NAME leaves a measurement out. For an .h5ad, x=NAME is raw, a layer or an embedding.
        tree: Ontologies or other hierarchies. By default, the nesting of the folders.
        classes: As in train.
        folds: Into how many parts the samples are divided. A group stays in one. By default, 5.
        method: As in train. By default, prior.
        backbone: The encoder, as in train.
        weights: A file of weights for the backbone, in place of a download.
        epochs: The passes of a trained method over the data in each fold. It selects the method tree.
        image_size: The side of the crop, in pixels. By default, the backbone's own.
        seed: Fixes the folds and the training. By default, 0.
        config: A TOML, YAML or JSON file of settings. Flags win over it.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        json: Print the scores, every suspect and every misplaced class as one JSON object.
        csv: Save every suspect in this CSV file.
        overwrite: Replace that file.
    """
    from hastcw.cli.score_table import print_scores
    from hastcw.runs.audit import Suspect

    options = options or TreeOptions()
    csv = csv and output_file(csv, [".csv"], overwrite=overwrite)
    settings = {"backbone": backbone, "weights": weights, "epochs": epochs, "image_size": image_size, "seed": seed}
    found = hastcw.audit(
        data,
        tree,
        columns=columns,
        folds=folds,
        config=config,
        device=device,
        skip_unreadable=skip_unreadable,
        **asdict(options) | settings | {"method": method, "classes": classes},
    )
    suspects = [asdict(suspect) for suspect in found.suspects]
    if csv:
        write_csv(csv, suspects, [field.name for field in fields(Suspect)])
        say(f"Saved {len(suspects):,} suspects in {csv}")
    if json:
        misplaced = [asdict(one) for one in found.misplaced]
        print(dumps({"scores": found.scores.flat(), "suspects": suspects, "misplaced": misplaced}, allow_nan=False))
        return
    print_scores(found.scores, every_figure=True, most_misplaced=_SHOWN)
    heading = f"\n{len(suspects):,} samples look like another class than their label says."
    print(f"{heading} The most suspect:" if suspects else heading)
    for one in found.suspects[:_SHOWN]:
        label, suggested = (printable(text) or "none of these" for text in (one.label, one.suggested))
        odds = f"labelled {label} {one.probability:.3f}, but {suggested} {one.suggested_probability:.3f}"
        print(f"  {printable(one.path)}: {odds}")
    if len(suspects) > _SHOWN and not csv:
        say("For all of them, give --csv FILE.csv or --json.")
