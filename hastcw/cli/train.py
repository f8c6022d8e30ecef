"""`hastcw train`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hastcw
from hastcw.cli.tree_options import TreeOptions
from hastcw.terminal import say
from hastcw.training.methods import MethodName


def train(
    images: Path,
    /,
    *,
    out: Path,
    columns: list[str] | None = None,
    tree: list[Path] | None = None,
    options: TreeOptions | None = None,
    method: MethodName | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    layers: list[str] | None = None,
    fine_tune: Annotated[bool, Parameter(show_default=False)] = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    image_size: int | None = None,
    seed: int | None = None,
    config: Path | None = None,
    device: str | None = None,
    skip_unreadable: Annotated[bool, Parameter(show_default=False)] = False,
    resume: Annotated[bool, Parameter(show_default=False)] = False,
    overwrite: Annotated[bool, Parameter(show_default=False)] = False,
) -> None:
    """Train a model whose latent axes are the tree's concepts.

    Args:
        images: A folder of class folders, a table of photos, or an .npz file of x and labels.
        out: The folder to save the run in.
        columns: Which columns of the table hold what: path=NAME label=NAME split=NAME group=NAME.
        tree: Ontologies, YAML or CSV trees. By default, the nesting of the training folders.
        method: tree (the default) gives named axes and tree distances. paper is HaST-CW as published.
        backbone: A timm name, torchvision:NAME, hf:OWNER/NAME or small-cnn. By default, resnet18.a1_in1k.
        weights: A file of weights for the backbone, in place of a download.
        layers: Put concept layers at these modules, such as layer4.1.bn1, and train the whole network: the paper's way.
        fine_tune: Train the whole backbone under the head. By default the backbone is frozen.
        epochs: By default 8 if the backbone is trained, and else 60 or more.
        batch_size: By default 64 if the backbone is trained, and else 512. Several processes divide it.
        learning_rate: The peak. By default 0.001 if the backbone is trained, and else 0.003.
        image_size: The side of the crop, in pixels. By default, the backbone's own.
        seed: Fixes the split, the first weights and the batches. By default, 0.
        config: A TOML, YAML or JSON file of settings. Flags win over it.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        resume: Go on from the last checkpoint in --out.
        overwrite: Replace the run in --out, once the new one has finished.
    """
    try:
        run = hastcw.train(
            images,
            tree,
            out=out,
            columns=columns,
            **asdict(options or TreeOptions()),
            method=method,
            backbone=backbone,
            weights=weights,
            layers=layers,
            fine_tune=fine_tune or None,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            image_size=image_size,
            seed=seed,
            config=config,
            device=device,
            skip_unreadable=skip_unreadable,
            resume=resume,
            overwrite=overwrite,
        )
    except KeyboardInterrupt:
        say("Stopped. To go on from the last finished epoch, run the same command with --resume.")
        raise
    folder = shlex.quote(str(out))
    say(f"{out} holds the model of epoch {run.record.kept_epoch}. Next:")
    say(f"  hastcw score {folder}\n  hastcw report {folder} --out report.html")
