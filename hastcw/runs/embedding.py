"""A model's latents on labelled samples, with all of its answers that the scores need."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from hastcw.data.samples import Samples
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.predictions import Predictions, concepts_under
from hastcw.metrics.latents import Latents
from hastcw.nn.readout import AxisGain
from hastcw.runs.limits import UNFAMILIAR_BELOW, Limits
from hastcw.terminal import track
from hastcw.training.feeds import Feed
from hastcw.training.inference import infer
from hastcw.training.networks import ConceptModel

RANKED = 20
"""How many of a sample's likeliest classes its latents keep."""
GUARANTEES = 0.8, 0.9, 0.95, 0.99


def embed(
    model: ConceptModel,
    feed: Feed,
    tree: ConceptTree,
    samples: Samples,
    truth: Sequence[Sequence[str]],
    limits: Limits | None = None,
) -> tuple[Latents, dict[str, np.ndarray]]:
    """The latents, and the concept axes' activations (samples, axes) in each of the shallower layers.

    `truth` holds each sample's concept ids.
    """
    learner = model.learner
    guarantees = [share for share in GUARANTEES if limits and limits.can_guarantee(share)]
    columns: dict[str, list[np.ndarray]] = defaultdict(list)
    shallower: dict[str, list[np.ndarray]] = {name: [] for name in [*learner.axes][:-1]}
    for batch in infer(model, track(feed.over(), f"Latents of {len(feed):,} {samples.noun}s"), tree):
        beliefs = batch.beliefs
        found = {"z": batch.z} | _answers(beliefs, concepts_under(truth[batch.rows], tree))
        if limits:
            found["familiarity"] = limits.familiarity(limits.cosines(batch.features))
            found["unfamiliar"] = found["familiarity"] < UNFAMILIAR_BELOW
        if limits and guarantees:
            found["guaranteed"] = np.array([beliefs.ids(beliefs.backed_off(limits.threshold(p))) for p in guarantees]).T
        for key, values in found.items():
            columns[key].append(values)
        for name, parts in shallower.items():
            parts.append(batch.activations[name][:, : len(learner.axes[name])])
    with learner.without_axes():
        for batch in infer(model, track(feed.over(), "The same without the axes"), tree):
            columns["predicted_without_axes"].append(np.array(batch.beliefs.ids(batch.beliefs.likeliest())))
    place = {id_: at for at, id_ in enumerate(tree.ids)}  # several labels stand in the order that answers do
    latents = Latents(
        labels=np.array([JOINER.join(sorted(set(own), key=lambda id_: (place.get(id_, -1), id_))) for own in truth]),
        paths=np.array(samples.ids),
        groups=None if samples.groups is None else np.array(samples.groups),
        axes=np.array(learner.named_axes, dtype=str),
        gain=learner.gain.log_gain.detach().exp().cpu().numpy() if isinstance(learner.gain, AxisGain) else None,
        concepts=np.array(tree.ids) if learner.several_labels else None,
        guarantees=np.array(guarantees) if guarantees else None,
        **{key: np.concatenate(parts) for key, parts in columns.items()},
    )
    return latents, {name: np.concatenate(parts) for name, parts in shallower.items()}


def _answers(beliefs: Predictions, truth: csr_array) -> dict[str, np.ndarray]:
    tree, depth = beliefs.tree, beliefs.tree.membership.depth
    found = {"predicted": np.array(beliefs.ids(beliefs.likeliest()))}
    if tree.combinations:
        found["probabilities"] = beliefs.of_concepts.astype(np.float32)
    else:
        found["ranked"] = np.array(tree.classes)[np.argsort(-beliefs.logits, kind="stable")[:, :RANKED]]
    told = (beliefs.given(csr_array(truth.multiply(depth <= level))) for level in range(1, depth.max()))
    if by_level := [beliefs.ids(knowing.likeliest()) for knowing in told]:
        found["predicted_given"] = np.array(by_level).T
    return found
