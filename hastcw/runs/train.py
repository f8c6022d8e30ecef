"""From samples and a tree to a run folder. Each input is checked as early as it can be."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from hastcw.data.columns import ColumnSpecs
from hastcw.data.files import is_utf8
from hastcw.data.label_map import Labels
from hastcw.data.reading import checked, read_samples
from hastcw.data.samples import SPLITS, Samples
from hastcw.data.splitting import only_for_training
from hastcw.data.trees import Columns, Pins, Sources, all_labels, tree_for_classes
from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.parents import Parents
from hastcw.graph.tree import ConceptTree
from hastcw.outputs import note_outputs, noted_inputs, sparing_inputs
from hastcw.runs import folder
from hastcw.runs.checkpoint import load_checkpoint, save_checkpoint
from hastcw.runs.embedding import embed
from hastcw.runs.limits import Limits
from hastcw.runs.run import Run
from hastcw.terminal import say, silence
from hastcw.training.assembly import new_model, trained_part
from hastcw.training.coarse import narrowed_labels
from hastcw.training.config import Config
from hastcw.training.feeds import Feeder
from hastcw.training.loop import Checkpoint, Trainer, storable
from hastcw.training.networks import ConceptModel
from hastcw.training.processes import choose_device, joined, process_count, rank, wait_for_all
from hastcw.training.progress import Progress


@sparing_inputs()
def train(
    images: Any,
    tree: Sources | None = None,
    *,
    out: str | Path,
    columns: ColumnSpecs | None = None,
    labels: Labels | None = None,
    root: str | None = None,
    keep: Iterable[str] | None = None,
    pin: Pins | None = None,
    parents: Parents | None = None,
    tree_columns: Columns | None = None,
    reason: bool = False,
    skip_unmatched: bool = False,
    skip_unreadable: bool = False,
    config: str | Path | None = None,
    device: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Run:
    """Train a model whose latent axes are the tree's concepts, save it in the folder `out`, and return the run.

    Args:
        images: The data: a folder of class folders, a table of photos, an `.npz` file, a mapping with its keys
            (`x`, `labels`, and perhaps `split`, `groups` and `ids`), or `(x, labels)`.
        columns: Which columns of a table hold what, as in docs/data.md.
        tree: A ConceptTree, or one or more sources as `load_tree` takes them. By default, the folders' nesting.
        labels, root, keep, pin, parents, tree_columns, reason, skip_unmatched: As in `load_tree`.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        config: A TOML, YAML or JSON file of settings.
        resume: Go on from the last checkpoint in `out`, with the settings saved there. A run that has
            finished is returned as it is, unless `overwrite` is set too.
        overwrite: Replace the run in `out`. It stays whole until the new one has finished.
        settings: `method`, `backbone`, `layers`, `epochs`, `image_size`, `seed` and the others in docs/training.md.
            They win over those in `config`.
    """
    out = Path(out).expanduser()
    asked = Config.given(config, settings)
    if labels is not None and not isinstance(images, str | os.PathLike | tuple | Mapping):
        images, labels = (images, labels), None  # beside a bare array, these can only be its rows' labels
    earlier = _earlier_work(out, resume=resume, overwrite=overwrite)
    if not isinstance(earlier, folder.Record):
        note_outputs(*(out / name for name in folder.OWN_FILES))
    began = earlier.progress if isinstance(earlier, Checkpoint) else earlier
    if began:
        asked = _same_settings(asked, began.config, out)

    found = read_samples(images, seed=asked.seed, columns=columns, skip_unmatched=skip_unmatched)
    if found.has_features and not began:
        asked = asked.for_arrays()
    sources = found.graph() if tree is None else tree
    tree = tree_for_classes(
        sources,
        found.label_names,
        asked.coarse_labels,
        labels=labels,
        root=root,
        keep=keep,
        pin=pin,
        parents=parents,
        tree_columns=tree_columns,
        reason=reason,
        skip_unmatched=skip_unmatched,
    )
    asked.check(len(tree.axes))
    place = choose_device(device)
    with joined(place):
        feeder = Feeder.of(asked, place, began.backbone if began else None)
        ids = all_labels(tree)
        samples = checked(only_for_training(found.only(ids), tree.coarse_labels), skip_unreadable, tree.coarse_labels)
        seen = {own for own, split in zip(samples.labels, samples.splits, strict=True) if split != "test"}
        tree = tree.with_combinations([ids[label] for label in own] for own in seen)
        inputs = feeder.digest(tree.to_json(), samples)
        if began and began.inputs != inputs:
            raise HastcwError(
                f"The samples, the tree or the backbone's weights are not those with which the run in {out} began.\n"
                "Give the same ones, or start again with --overwrite alone."
            )
        if isinstance(earlier, folder.Record):
            say(f"The run in {out} has finished already.")
            return Run(out, earlier, device)

        settled = feeder.config.settle(samples.splits.count("train"), tree, samples.width)
        method = settled.method_for(len(tree.axes))
        recipe = None if feeder.backbone is None else feeder.backbone.recipe
        checkpoint = earlier or Checkpoint(Progress(config=settled, method=method, backbone=recipe, inputs=inputs))
        _check_sizes(samples.splits.count("train"), settled)
        with folder.claimed(out) if rank() == 0 else nullcontext():
            if rank() == 0 and not (earlier or overwrite):
                folder.check_free(out)  # again, since another training may have finished meanwhile
            if rank() == 0 and not earlier:
                (out / folder.CHECKPOINT).unlink(missing_ok=True)  # or --resume might finish the replaced training
            skipped = [label for label in found.label_names if label not in ids]
            record = _fit_and_save(samples, tree, feeder, checkpoint, out, skipped)
        wait_for_all()
    return Run(out, record, device)


def _fit_and_save(
    samples: Samples, tree: ConceptTree, feeder: Feeder, start: Checkpoint, out: Path, skipped: list[str]
) -> folder.Record:
    progress, config, backbone = start.progress, start.progress.config, feeder.backbone
    splits = {name: samples.split(name) for name in SPLITS}
    sizes = {name: len(split) for name, split in splits.items()}
    _announce(sizes, tree, progress, feeder.device)
    feeds = {name: feeder.feed(split, varied=name == "train") for name, split in splits.items() if split}
    ids = all_labels(tree)
    truth = {name: [[ids[label] for label in own] for own in splits[name].labels] for name in feeds}
    for name in feeds.keys() - {"test"}:
        feeds[name].labels = tree.index(truth[name])
    if tree.coarse_labels:
        feeds["train"].labels = narrowed_labels(feeder.features(splits["train"]), feeds["train"].labels, tree)
    if config.fine_tune:
        model = _with_trained_head(splits["train"], feeds["train"].labels, tree, feeder, progress)
    else:
        model = new_model(backbone, tree, progress.method, config, feeds["train"])
    trained = trained_part(model, config)
    trainer = Trainer(trained, tree, feeds["train"], feeds.get("val"), start)
    trainer.fit(partial(save_checkpoint, out / folder.CHECKPOINT))

    limits = Limits.measure(trained, tree, feeder, samples)
    tested = limits if splits["val"] else None  # what was calibrated on the test split cannot be scored on it
    latents, shallower = embed(trained, feeds["test"], tree, splits["test"], truth["test"], tested)
    record = folder.Record(
        version=version("hastcw"),
        config=config,
        method=progress.method,
        backbone=None if backbone is None else backbone.recipe,
        inputs=progress.inputs,
        images=None if backbone is None else samples.root,
        sources=[path for path in noted_inputs() if is_utf8(path)],
        nesting=samples.nesting,
        skipped=skipped,
        sizes=sizes,
        device=feeder.device.type,
        precision="bfloat16" if trainer.step.mixed else "float32",
        processes=process_count(),
        history=progress.history,
        kept_epoch=progress.best_epoch or config.epochs,
    )
    writers = {
        folder.TREE: lambda path: path.write_text(tree.to_json(), encoding="utf-8"),
        folder.WEIGHTS: lambda path: path.write_bytes(save(storable(model.state_dict()))),
        folder.LATENTS: latents.save,
        folder.LIMITS: limits.save,
        **({folder.SHALLOWER: lambda path: np.savez(path, allow_pickle=False, **shallower)} if shallower else {}),
    }
    if rank() == 0:
        folder.write_folder(out, record, writers)
    return record


def _with_trained_head(
    samples: Samples, labels: Tensor, tree: ConceptTree, feeder: Feeder, progress: Progress
) -> ConceptModel:
    """Where fine-tuning starts. The gradients of an untrained head would undo what the backbone knows."""
    config = progress.config.before_fine_tuning(len(samples), tree)
    features = feeder.frozen_feed(samples, varied=True)
    features.labels = labels
    model = new_model(feeder.backbone, tree, progress.method, config, features)
    if not progress.history:  # else the checkpoint replaces it
        say("Training the head on the frozen backbone first")
        start = Checkpoint(Progress(config=config, method=progress.method))
        with silence():
            Trainer(trained_part(model, config), tree, features, None, start).fit()
    return model


def _earlier_work(out: Path, *, resume: bool, overwrite: bool) -> Checkpoint | folder.Record | None:
    """What `resume` finds in the folder: a checkpoint, a finished run, or nothing."""
    if out.exists() and not out.is_dir():
        raise HastcwError(f"{out} is a file. --out names the folder that the run is saved in.")
    if resume and (out / folder.CHECKPOINT).exists():
        return load_checkpoint(out / folder.CHECKPOINT)
    if overwrite:
        return None
    if resume and (out / folder.RECORD).exists():
        return folder.read_record(out)
    folder.check_free(out)
    return None


def _same_settings(asked: Config, saved: Config, out: Path) -> Config:
    """The saved settings, unless any that were given differ from them."""
    was, now = saved.model_dump(mode="json"), asked.model_dump(mode="json", exclude_unset=True)
    refuse(
        f"The run in {out} began with other settings",
        [f"{name} was {was[name]!r}, and is now {now[name]!r}" for name in now if now[name] != was[name]],
        "Leave these out to resume it, or start again with --overwrite alone.",
    )
    return saved


def _check_sizes(samples: int, config: Config) -> None:
    """Batch statistics need two samples in each process, and an even batch may be half as large as the setting."""
    least = 2 * process_count()
    if samples < least:
        raise HastcwError(f"Training needs at least {least} samples, and there is only {samples}.")
    if config.batch_size < 2 * least:
        raise HastcwError(f"{process_count()} processes need a batch size of at least {2 * least}.")


def _announce(sizes: dict[str, int], tree: ConceptTree, progress: Progress, device: torch.device) -> None:
    config = progress.config
    counts = "{train:,} train, {val:,} val and {test:,} test samples".format_map(sizes)
    place = f"in a head on the {'fine-tuned' if config.fine_tune else 'frozen'} {config.backbone}"
    if config.layers or config.backbone is None:
        place = f"at {listing(config.layers)} of {config.backbone}" if config.layers else "in a head on the features"
    processes = f" in {process_count()} processes" * (process_count() > 1)
    say(f"{counts}; {len(tree.classes):,} classes, {len(tree):,} concepts")
    if tree.coarse_labels:
        say(f"Each of these labels stands for some class under it: {listing(tree.coarse_labels)}")
    elif not tree.combinations and (
        inner := [label for label, id_ in tree.labels.items() if id_ in tree.inner_classes]
    ):
        say(f"These labels are classes of their own, beside those under them: {listing(inner)}")
        say('If they mean "one of those, we don\'t know which", give --coarse-labels.')
    say(f"Method {config.method} {place}, for {config.epochs} epochs on {device.type}{processes}")
    if progress.history:
        say(f"Resuming after epoch {len(progress.history)}")
