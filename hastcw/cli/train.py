"""`hastcw train`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import hastcw
from hastcw.cli.tree_options import TreeOptions
from hastcw.terminal import say
from hastcw.training.methods import MethodName

_FOLLOWED = "top1", "cpcc", "axis_auc"
"""The scores that the lines of progress name."""


def train(
    images: Path | None = None,
    /,
    *,
    out: Path,
    columns: list[str] | None = None,
    tree: list[Path] | None = None,
    options: TreeOptions | None = None,
    classes: Literal["labelled", "all"] | None = None,
    inputs: Literal["text", "photos"] | None = None,
    method: MethodName | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    layers: list[str] | None = None,
    fine_tune: bool = False,
    coarse_labels: bool = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    image_size: int | None = None,
    seed: int | None = None,
    config: Path | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    """Train a model whose latent axes are the tree's concepts.

    Args:
        images: A folder of class folders; a table of photos, texts or measurements; an .h5ad; or an .npz file.
        out: The folder to save the run in.
        columns: Which columns of a table or of obs hold what: path=NAME or text=NAME, label=NAME split=NAME
            group=NAME. ignore=NAME leaves a measurement out. For an .h5ad, x=NAME is raw, a layer or an embedding.
        tree: Ontologies or other hierarchies. By default, the nesting of the training folders.
        classes: With all, every leaf of the tree is a class, with or without samples. By default, those labelled.
        inputs: With no data, what the model will be given. It then learns from the concepts' words alone.
        method: prior (the default) takes the ontology as a prior, and is solved in seconds. The others train a
            network, and a flag that only those have, such as --epochs, selects tree. paper is HaST-CW as published,
            cw and hcw only name the axes, cpcc only shapes the distances, and plain is an ordinary classifier.
        backbone: The encoder: OWNER/NAME on the Hugging Face Hub, a folder, a timm name, torchvision:NAME, hog or
            small-cnn. By default google/siglip-base-patch16-224 for photos, resnet18.a1_in1k if it is trained, and
            sentence-transformers/all-MiniLM-L6-v2 for texts.
        weights: A file of weights for the backbone, in place of a download.
        layers: Put concept layers at these modules, such as layer4.1.bn1, and train the whole network: the paper's way.
        fine_tune: Train the whole backbone under the head. By default the backbone is frozen.
        coarse_labels: A label above other labels, such as Apple, means one of them, and is no class of its own.
        epochs: The passes over the data. By default 8 if the backbone is trained, and else 60 or more.
        batch_size: Samples a step, over all processes. By default 64 if the backbone is trained, and else 512.
        learning_rate: The peak. By default 0.001 if the backbone is trained, and else 0.003.
        image_size: The side of the crop, in pixels. By default, the backbone's own.
        seed: Fixes the folds or the split, the first weights and the batches. By default, 0.
        config: A TOML, YAML or JSON file of settings. Flags win over it.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        resume: Go on from the last checkpoint in --out.
        overwrite: Replace the run in --out, once the new one has finished.
    """
    from hastcw.metrics.catalogue import METRICS

    try:
        run = hastcw.train(
            images,
            tree,
            out=out,
            columns=columns,
            **asdict(options or TreeOptions()),
            classes=classes,
            inputs=inputs,
            method=method,
            backbone=backbone,
            weights=weights,
            layers=layers,
            fine_tune=fine_tune or None,
            coarse_labels=coarse_labels or None,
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
        say("Stopped. To go on from the last checkpoint, run the same command with --resume.")
        raise
    folder = shlex.quote(str(out))
    if kept := run.record.kept_epoch:
        say(f"{out} holds the model of epoch {kept}.")
        heading, scores = "On the validation split", run.history[kept - 1].validation
    else:
        say(f"{out} holds the model.")
        heading, scores = "Out of fold" if run.record.folds else "On the held-out samples", _held_out_scores(run)
    if shown := {key: value for key in _FOLLOWED if (value := scores.get(key)) is not None}:
        say(f"{heading}, where 1 is perfect:")
    for key, value in shown.items():
        say(f"  {key:<9}{value:6.3f}  {METRICS[key].meaning}")
    steps = [f"score {folder}", f"report {folder} --out report.html"] if len(run.latents.z) else []
    say("\n  hastcw ".join(["Next:", *steps, f"predict {folder} INPUT"]))


def _held_out_scores(run: "hastcw.Run") -> dict[str, float | None]:
    from hastcw.metrics.scoring import core_scores

    latents = run.latents
    if not len(latents.z):
        return {}
    return core_scores(latents.z, latents.labels, run.tree, predicted=latents.predicted, axes=latents.axes)
