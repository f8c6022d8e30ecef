"""From samples and a tree to a run folder: read, encode, fit and save. Each input is checked as early as it can be."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic_core import to_jsonable_python

from hastcw.data.columns import ColumnSpecs
from hastcw.data.label_map import Labels
from hastcw.data.reading import check_splits, read_unsplit, readable, warn_of_copies, without_untrained
from hastcw.data.samples import SPLITS, UNLABELLED, Kind, Samples
from hastcw.data.splitting import check_groups, only_for_training, with_copies_together, with_splits
from hastcw.data.trees import Columns, Pins, Sources, all_labels
from hastcw.encoders.encoder import Encoder
from hastcw.errors import HastcwError, listing, plural, refuse
from hastcw.graph.parents import Parents
from hastcw.graph.tree import ConceptTree
from hastcw.model.dataset import Dataset, matched_tree, takes_unseen
from hastcw.model.fitted import Fitted
from hastcw.model.fitting import FOLDS, fit
from hastcw.model.loading import new_encoder
from hastcw.model.ontology_tests import data_support
from hastcw.outputs import note_outputs, sparing_inputs
from hastcw.runs import folder
from hastcw.runs.private import without_paths
from hastcw.runs.run import Run, load
from hastcw.terminal import say
from hastcw.training.config import Config

if TYPE_CHECKING:
    from hastcw.training.loop import Checkpoint

_KINDS: dict[str | None, Kind] = {"text": "texts", "texts": "texts", "photos": "photos"}


@sparing_inputs()
def train(
    images: Any = None,
    tree: Sources | None = None,
    *,
    out: str | Path,
    inputs: Literal["text", "photos"] | None = None,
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
    """Fit a model whose latent axes are the tree's concepts, save it in the folder `out`, and return the run.

    Args:
        images: The data: a folder of class folders, a table of photos, texts or measurements, a data frame, an
            AnnData or its file, an `.npz` file, a mapping with its keys
            (`x`, `labels`, and perhaps `split`, `groups` and `ids`), or `(x, labels)`. x may be texts.
        inputs: With no data, what the model will be given. It then learns from the concepts' words alone.
        columns: Which columns of a table hold what, as in docs/data.md, or of an AnnData, as in docs/cells.md.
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
    out, asked = Path(out).expanduser(), Config.given(config, settings)
    if labels is not None and not isinstance(images, str | os.PathLike | tuple | Mapping):
        images, labels = (images, labels), None  # beside a bare array, these can only be its rows' labels
    checkpoint, finished = _earlier_work(out, resume=resume, overwrite=overwrite)
    if earlier := checkpoint.progress if checkpoint else finished:
        asked = _same_settings(asked, earlier.config, out)

    shaping = {"labels": labels, "root": root, "keep": keep, "pin": pin, "parents": parents, "reason": reason}
    if images is None:
        found = _no_samples(inputs, tree, asked, shaping)
    else:
        found = read_unsplit(images, columns=columns, needs_labels=not takes_unseen(asked, shaping))
        found = found if takes_unseen(asked, shaping) else without_untrained(found, skip_unmatched)
        if inputs and _KINDS.get(inputs) != found.kind:
            raise HastcwError(f"--inputs is {inputs}, but the data holds {found.kind}. Leave --inputs out.")
    asked = asked if earlier else asked.for_inputs(found.kind)
    found = _in_splits(found, asked)
    files = [one for one in (tree if isinstance(tree, list | tuple) else [tree]) if isinstance(one, str | os.PathLike)]
    tree = matched_tree(found, tree, asked, shaping | {"tree_columns": tree_columns, "skip_unmatched": skip_unmatched})
    with _processes(asked, device) as is_first:
        encoder, asked = new_encoder(found, asked, device, earlier.backbone if earlier else None)
        data = _dataset(found, tree, asked, encoder, skip_unreadable, earlier.inputs if earlier else None)
        digest = encoder.digest(data.tree.to_json(), data.samples)
        if earlier and earlier.inputs != digest:
            raise HastcwError(
                f"The samples, the tree or the backbone's weights are not those with which the run in {out} began.\n"
                "Give the same ones, or start again with --overwrite alone."
            )
        if finished:
            say(f"The run in {out} has finished already.")
            return Run(out, finished, device)

        with folder.claimed(out) if is_first else nullcontext():
            if is_first and not checkpoint:
                folder.check_free(out, overwrite=overwrite)  # again, since another training may have finished meanwhile
                (out / folder.CHECKPOINT).unlink(missing_ok=True)  # or --resume might finish the replaced training
            _announce(data, asked)
            model = (
                fit(data, encoder, asked)
                if asked.is_solved
                else _train(data, encoder, asked, device, checkpoint, digest, out)
            )
            model.summary.inputs, model.root = digest, found.root
            model.ontology = tuple(Path(file).expanduser().absolute() for file in files)
            model.summary.skipped = [label for label in found.label_names if label not in all_labels(tree)]
            if is_first:
                folder.write_model(model, out)
    return load(out, device=device)


def _no_samples(inputs: str | None, tree: Sources | None, config: Config, shaping: Mapping[str, Any]) -> Samples:
    faults = {
        "give the ontology as --tree": tree is None,
        "say what the model will be given, with --inputs text or --inputs photos": inputs not in _KINDS,
        "choose its classes, with --classes all or with --keep": not (
            takes_unseen(config, shaping) or shaping["labels"]
        ),
        f"use the method prior, and not {config.method}": not config.is_solved,
    }
    refuse(
        "There is no data. Give it before the flags, since --tree takes every word up to the next one. "
        "Or, to learn from the concepts' words alone",
        [fault for fault in faults if faults[fault]],
    )
    return Samples.none(_KINDS[inputs])


def _in_splits(samples: Samples, config: Config) -> Samples:
    """A solved method is quick enough to be cross-validated. A trained one needs splits of labelled samples."""
    if config.is_solved:
        check_groups(samples)
        return samples
    labelled = samples.take(row for row, split in enumerate(samples.splits) if split != UNLABELLED)
    if len(labelled) < len(samples):
        say(f"Only the method prior uses unlabelled samples, so {len(samples) - len(labelled):,} are left out.")
    return with_splits(labelled, config.seed)


def _dataset(
    found: Samples, tree: ConceptTree, config: Config, encoder: Encoder, skip_unreadable: bool, resumed: str | None
) -> Dataset:
    """The samples that can be used, with a warning of what would flatter the scores or narrow them."""
    scored = ["test"] if config.is_solved else ["val", "test"]
    matched = only_for_training(found.only(all_labels(tree)), tree.coarse_labels, scored)
    samples = readable(matched, skip_unreadable)
    data = Dataset.of(samples, tree)
    # A resumed run keeps the splits with which it began.
    if samples.drawn and data.copies and resumed != encoder.digest(data.tree.to_json(), samples):
        samples = only_for_training(with_copies_together(samples, data.copies, config.seed), tree.coarse_labels)
        data = Dataset.of(samples, tree)
    exact = [label for label in matched.label_names if label not in tree.coarse_labels]
    check_splits(samples, exact, tested="test" in samples.splits or not config.is_solved)
    warn_of_copies(samples, data.copies)
    return data


def _train(
    data: Dataset,
    encoder: Encoder,
    config: Config,
    device: str | None,
    start: Checkpoint | None,
    inputs: str,
    out: Path,
) -> Fitted:
    from hastcw.model.network import first_checkpoint, train_network
    from hastcw.runs.checkpoint import save_checkpoint

    start = start or first_checkpoint(data, encoder, config, inputs)
    support = data_support(data, encoder, config.seed) if config.trains_backbone else None  # before that changes
    model = train_network(data, encoder, device, start, partial(save_checkpoint, out / folder.CHECKPOINT))
    if support:
        model.summary.experiments = replace(model.summary.experiments, support=support)
    return model


@contextmanager
def _processes(config: Config, device: str | None) -> Iterator[bool]:
    """Work with the other processes that torchrun started. It gives whether this one is the first, which writes."""
    if config.is_solved and config.backbone is None and device is None and "WORLD_SIZE" not in os.environ:
        yield True  # and torch, which takes longer to import than a small fit, is not needed
        return
    from hastcw.training.processes import choose_device, joined, rank, wait_for_all

    with joined(choose_device(device)):
        yield rank() == 0
        wait_for_all()


def _earlier_work(out: Path, *, resume: bool, overwrite: bool) -> tuple[Checkpoint | None, folder.Record | None]:
    """What `resume` finds in the folder: a checkpoint, a finished run, or neither."""
    folder.check_free(out, overwrite=overwrite or resume)
    if resume and not overwrite and (out / folder.RECORD).exists() and not (out / folder.CHECKPOINT).exists():
        return None, folder.read_record(out)
    note_outputs(*(out / name for name in folder.OWN_FILES))
    if resume and (out / folder.CHECKPOINT).exists():
        from hastcw.runs.checkpoint import load_checkpoint

        return load_checkpoint(out / folder.CHECKPOINT), None
    return None, None


def _same_settings(asked: Config, saved: Config, out: Path) -> Config:
    """The saved settings, unless any that were given differ from them. A finished run holds no paths, so those stay."""
    given = {name: getattr(asked, name) for name in asked.model_fields_set}
    was, now = (
        without_paths({name: to_jsonable_python(getattr(one, name)) for name in given}) for one in (saved, asked)
    )
    refuse(
        f"The run in {out} began with other settings",
        [f"{name} was {was[name]!r}, and is now {now[name]!r}" for name in sorted(now) if now[name] != was[name]],
        "Leave these out to resume it, or start again with --overwrite alone.",
    )
    return saved.model_copy(update=given)


def _announce(data: Dataset, config: Config) -> None:
    tree, sizes = data.tree, {name: len(data.rows(name)) for name in (*SPLITS, UNLABELLED)}
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes.items() if count)
    say(f"Samples: {counts or 'none'}; {plural(len(tree.classes), 'class')}, {plural(len(tree), 'concept')}")
    if data.unseen and config.is_solved:
        say(f"Classes with no samples to learn from: {listing((tree[id_].name for id_ in data.unseen), 5)}")
    if tree.coarse_labels:
        say(f"Each of these labels stands for some class under it: {listing(tree.coarse_labels)}")
    elif not data.space.multi_label and (
        inner := [label for label, id_ in tree.labels.items() if id_ in tree.inner_classes]
    ):
        say(f"These labels are classes of their own, beside those under them: {listing(inner)}")
        say('If they mean "one of those, we don\'t know which", give --coarse-labels.')
    place = (
        f"on the {'fine-tuned' if config.fine_tune else 'frozen'} {config.backbone}"
        if config.backbone
        else "on the features"
    )
    say(f"Method {config.method} " + (f"at {listing(config.layers)} of {config.backbone}" if config.layers else place))
    if config.is_solved and sizes["train"] and not data.samples.is_divided:
        say(f"There are no splits, so it is scored in {FOLDS} folds with seed {config.seed}, and then fitted on all.")
