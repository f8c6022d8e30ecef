"""A model's latents on labelled samples, with all of its answers that the scores need."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hastcw.data.columns import ColumnSpecs
from hastcw.data.reading import read_labelled, readable
from hastcw.data.samples import UNLABELLED, Samples
from hastcw.encoders.encoder import Encoder
from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import JOINER
from hastcw.labels.predictions import Predictions
from hastcw.metrics.arrays import MISSING
from hastcw.metrics.latents import Latents
from hastcw.model.calibration import UNFAMILIAR_BELOW, Calibration
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head, with_rows
from hastcw.model.training_data import sample_digests

RANKED = 20
"""How many of a sample's likeliest classes its latents keep."""
GUARANTEES = 0.8, 0.9, 0.95, 0.99


def embed_data(model: Fitted, data: Any, columns: ColumnSpecs | None, skip_unreadable: bool) -> Latents:
    """Of anything that `train` takes. The samples that the model learned from are marked, so that none is scored."""
    found = read_labelled(data, model.summary.nesting, columns=model.encoder.columns(columns))
    ids = _concepts_of(found.label_names, model)
    if not (samples := found.only(ids)):
        raise HastcwError("The data holds only classes that the run skipped.")
    samples = model.encoder.conformed(readable(samples, skip_unreadable))
    truth = [[ids[label] for label in labels] for labels in samples.labels]
    # A network with no validation split was calibrated on its test split, which these may be.
    calibration = model.calibration if model.summary.sizes.get("val") or not model.summary.history else None
    latents = with_unseen(embed(model.head, model.encoder, samples, truth, calibration)[0], model.summary.unseen)
    if model.training_data is None or not len(model.training_data.digests):
        if any(truth) and len(model.summary.unseen) < len(model.tree.classes):
            warn("It is not known here which samples the model learned from. Score only samples that are new to it.")
        return latents
    learned = np.isin(sample_digests(samples, model.encoder), model.training_data.digests)
    return replace(latents, trained_on=learned) if learned.any() else latents


def with_unseen(latents: Latents, ids: Sequence[str]) -> Latents:
    """With the samples marked whose classes are among those that had none in training."""
    return replace(latents, unseen=np.isin(latents.labels, ids)) if ids else latents


def _concepts_of(classes: Collection[str], model: Fitted) -> dict[str, str]:
    tree = model.tree
    if skipped := [label for label in classes if label in model.summary.skipped]:
        warn(f"These classes are left out, because the run skipped them: {listing(skipped)}.")
    if coarse := [label for label in classes if label in tree.coarse_labels]:
        warn(f"These labels are left out, because they are coarse and cannot be scored: {listing(coarse)}.")
    kept = [label for label in classes if label not in skipped + coarse]
    found = {label: [tree.labels[label]] if label in tree.labels else tree.meanings(label) for label in kept}
    if new := [repr(label) for label, ids in found.items() if len(ids) != 1]:
        warn(f"The run's tree has no single concept for these classes, so they keep their names: {listing(new)}.")
    return {label: ids[0] if len(ids) == 1 else label for label, ids in found.items()}


def embed(
    head: Head,
    encoder: Encoder,
    samples: Samples,
    truth: Sequence[Sequence[str]],
    calibration: Calibration | None = None,
    guarantees: Sequence[float] = GUARANTEES,
) -> tuple[Latents, dict[str, np.ndarray]]:
    """The latents, and the concept axes' activations (samples, axes) in each of the shallower layers.

    `truth` holds each sample's concept ids.
    """
    space, inputs = head.space, head.inputs(encoder, samples)
    thresholds = {
        share: calibration.threshold(share) for share in guarantees if calibration and calibration.can_guarantee(share)
    }
    positions = [np.unique(space.positions(ids)).tolist() for ids in truth]
    columns: dict[str, list[np.ndarray]] = defaultdict(list)
    shallower: dict[str, list[np.ndarray]] = defaultdict(list)
    for rows, batch in with_rows(head.infer(inputs)):
        found = {"z": batch.z.astype(np.float32)} | _answers(batch, space.rows(positions[rows]))
        if head.keeps_evidence and batch.evidence is not None:
            found["evidence"] = batch.evidence.astype(np.float32)
        if calibration:
            found["familiarity"] = calibration.familiarity(calibration.reference.signals(batch))
            found["unfamiliar"] = found["familiarity"] < UNFAMILIAR_BELOW
        if thresholds:
            found["guaranteed"] = np.array([batch.ids(batch.backed_off(bar)) for bar in thresholds.values()]).T
        for key, values in found.items():
            columns[key].append(values)
        for name, activations in batch.shallower.items():
            shallower[name].append(activations)
    place = {id_: at for at, id_ in enumerate(space.tree.ids)}  # several labels stand in the order that answers do
    labels = [JOINER.join(sorted(set(ids), key=lambda id_: (place.get(id_, -1), id_))) for ids in truth]
    latents = Latents(
        labels=np.where(np.equal(samples.splits, UNLABELLED) & space.multi_label, MISSING, labels),
        paths=np.array(samples.ids),
        groups=None if samples.groups is None else np.array(samples.groups),
        axes=np.array(head.named_axes, dtype=str),
        gain=head.gain,
        concepts=np.array(space.tree.ids) if space.multi_label else None,
        guarantees=np.array([*thresholds]) if thresholds else None,
        predicted_without_axes=np.array(head.answers_without_axes(inputs)),
        **{key: np.concatenate(parts) for key, parts in columns.items()},
    )
    return latents, {name: np.concatenate(parts) for name, parts in shallower.items()}


def _answers(predictions: Predictions, truth: csr_array) -> dict[str, np.ndarray]:
    tree, depth = predictions.tree, predictions.tree.membership.depth
    found = {"predicted": np.array(predictions.ids(predictions.likeliest()))}
    if predictions.space.multi_label:
        found["probabilities"] = predictions.concept_probabilities.astype(np.float32)
    else:
        found["ranked"] = np.array(tree.classes)[np.argsort(-predictions.logits)[:, :RANKED]]
    told = (predictions.given(csr_array(truth.multiply(depth <= level))) for level in range(1, depth.max()))
    if by_level := [predictions.ids(knowing.likeliest()) for knowing in told]:
        found["predicted_given"] = np.array(by_level).T
    return found
