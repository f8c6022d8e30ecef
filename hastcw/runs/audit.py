"""Cross-validation of a data set: scores that use every sample, and the labels that are probably wrong."""

from dataclasses import dataclass, fields, replace
from inspect import signature
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch
from scipy.linalg import orthogonal_procrustes

from hastcw.data.columns import ColumnSpecs
from hastcw.data.reading import copies, read_unsplit, readable
from hastcw.data.samples import Samples
from hastcw.data.splitting import folds as fold_numbers
from hastcw.data.trees import Sources, tree_for_classes
from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.metrics.latents import Latents
from hastcw.metrics.scores import Scores
from hastcw.nn.distributed import single_process
from hastcw.runs.embedding import embed
from hastcw.terminal import silence, track
from hastcw.training.config import Config
from hastcw.training.feeds import FeatureFeed, Feeder
from hastcw.training.inference import infer
from hastcw.training.loop import fit_head
from hastcw.training.networks import Head
from hastcw.training.processes import choose_device

TREE_OPTIONS = {name for name, one in signature(tree_for_classes).parameters.items() if one.kind is one.KEYWORD_ONLY}
_FRAME = 2048
"""By so many samples are the folds' latents brought into one frame."""


@dataclass(frozen=True)
class Suspect:
    """A sample to which a model that never saw it gives other labels than it has. Several are joined by `|`."""

    path: str
    """The photo's path, or else the row's id or number."""
    label: str
    suggested: str
    probability: float
    """Of `label`."""
    suggested_probability: float


@dataclass(frozen=True)
class Audit:
    scores: Scores
    """Of every sample, each by the model of the folds that it was not in."""
    suspects: list[Suspect]
    """The most suspect first."""


@single_process()
def audit(
    data: Any,
    tree: Sources | None = None,
    *,
    columns: ColumnSpecs | None = None,
    folds: int = 5,
    config: str | Path | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    **options: Any,
) -> Audit:
    """Cross-validate a head on all the samples, whatever their split. Groups and copies stay in one fold.

    Args:
        data, tree, columns, config, device, skip_unreadable: As in `train`.
        options: Those of `load_tree`, and the settings of a head, as in `train`.
    """
    shaping = {name: options.pop(name) for name in TREE_OPTIONS & set(options)}
    asked = Config.given(config, options)
    if asked.trains_backbone:
        raise HastcwError("An audit computes the features once, so it cannot use `layers` or `fine_tune`.")
    found = read_unsplit(data, columns=columns)
    strays = sorted(set().union(*found.labels) - set(found.label_names))
    found = replace(found, splits=("",) * len(found), nesting=[*found.nesting, *([label] for label in strays)])
    asked = asked.for_arrays() if found.has_features else asked
    tree = tree_for_classes(found.graph() if tree is None else tree, found.label_names, asked.coarse_labels, **shaping)
    if tree.coarse_labels:
        warn(f"An audit cannot judge coarse labels, so these are left out: {listing(tree.coarse_labels)}")
    asked.check(len(tree.axes))
    samples = readable(found.only(tree.labels), skip_unreadable)
    truth = [[tree.labels[label] for label in own] for own in samples.labels]
    tree = tree.with_combinations(truth)
    fold_of = fold_numbers(_with_copies_grouped(samples), folds, asked.seed)
    if len(samples) - np.bincount(fold_of).max() < 2:
        raise HastcwError("There are too few samples, or too few groups, to hold any out. Give more.")

    place, labels = choose_device(device), tree.index(truth)
    features = Feeder.of(asked, place).features(samples)
    anchors = features[np.random.default_rng(asked.seed).permutation(len(features))[:_FRAME]]
    parts, suspects, frame = [], [], None
    for fold in track(np.unique(fold_of), "Cross-validating"):
        learnt, rows = fold_of != fold, np.flatnonzero(fold_of == fold)
        head = fit_head(features[learnt], labels[torch.from_numpy(learnt)], tree, asked, place)
        held_out, feed = samples.take(rows), FeatureFeed([features[rows]], place)
        with silence():
            latents = embed(head, feed, tree, held_out, [truth[row] for row in rows])[0]
        z = _latents(head, anchors, tree)
        parts.append(_in_frame(latents, z, frame := z if frame is None else frame))
        known = {label for row in np.flatnonzero(learnt) for label in samples.labels[row]}
        suspects += _suspects(head, feed, tree, held_out, known)
    return Audit(_pooled(parts).score(tree, seed=asked.seed), sorted(suspects, key=lambda one: one.probability))


def _with_copies_grouped(samples: Samples) -> Samples:
    """A copy in another fold would vouch for its twin."""
    if not (pairs := copies(samples)):
        return samples
    groups = samples.groups or tuple(map(str, range(len(samples))))
    joined: nx.utils.UnionFind[str] = nx.utils.UnionFind()
    for one, other in pairs:
        joined.union(groups[one], groups[other])
    return replace(samples, groups=tuple(joined[group] for group in groups))


def _suspects(head: Head, feed: FeatureFeed, tree: ConceptTree, samples: Samples, known: set[str]) -> list[Suspect]:
    """A label that the model has not `known` cannot be judged."""
    if unknown := sorted(set(samples.label_names) - known):
        warn(f"These labels lie in one fold only, so they count as mistakes, and are not judged: {listing(unknown)}")
    label_of = {id_: label for label, id_ in reversed(tree.labels.items())}
    found = []
    for batch in infer(head, feed.over(), tree):
        beliefs, own = batch.beliefs, samples.labels[batch.rows]
        ids = (tree.concepts_in(JOINER.join(tree.labels[label] for label in one)) or () for one in own)
        written = [tuple(tree.positions(one).tolist()) for one in ids]
        answers = beliefs.likeliest()
        odds = zip(beliefs.of_answers(written).tolist(), beliefs.of_answers(answers).tolist(), strict=True)
        for path, labels, given, answer, both in zip(samples.ids[batch.rows], own, written, answers, odds, strict=True):
            if given != answer and known.issuperset(labels):
                suggested = sorted(label_of.get(tree.ids[at], tree.names[at]) for at in answer)
                found.append(Suspect(path, JOINER.join(labels), JOINER.join(suggested), *both))
    return found


def _latents(head: Head, features: np.ndarray, tree: ConceptTree) -> np.ndarray:
    feed = FeatureFeed([features], head.temperature.device)
    return np.concatenate([batch.z for batch in infer(head, feed.over(), tree)])


def _in_frame(latents: Latents, own: np.ndarray, frame: np.ndarray) -> Latents:
    """With the unnamed axes turned so that the model's `own` latents of some samples come nearest to `frame`.

    The folds' models agree on the named axes only. A turn leaves all distances within the fold as they are.
    """
    assert latents.axes is not None
    z, unnamed = latents.z.copy(), slice(len(latents.axes), None)
    if z[:, unnamed].size:
        z[:, unnamed] = z[:, unnamed] @ orthogonal_procrustes(own[:, unnamed], frame[:, unnamed])[0]
    return replace(latents, z=z)


def _pooled(parts: list[Latents]) -> Latents:
    """Each model has gains of its own, so none is kept."""
    shared: dict[str, Any] = {"axes": parts[0].axes, "concepts": parts[0].concepts, "gain": None}
    keys = [field.name for field in fields(Latents) if getattr(parts[0], field.name) is not None]
    joined = {key: np.concatenate([getattr(part, key) for part in parts]) for key in keys if key not in shared}
    return Latents(**joined, **shared)
