"""Cross-validation of a data set: scores that use every sample, and the labels and parents that may be wrong."""

from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes

from hastcw.data.columns import ColumnSpecs
from hastcw.data.reading import read_unsplit, readable
from hastcw.data.trees import Sources, tree_for_classes
from hastcw.encoders.encoder import ArrayEncoder
from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import JOINER
from hastcw.metrics.experiments import Experiments, Misplaced
from hastcw.metrics.latents import Latents
from hastcw.metrics.scores import Scores
from hastcw.model.dataset import Dataset, matched_tree
from hastcw.model.embedding import embed
from hastcw.model.fitting import cross_validate, encode
from hastcw.model.head import Head, Trial, with_rows
from hastcw.model.loading import new_encoder
from hastcw.model.ontology_tests import data_support, gain_from_tree
from hastcw.training.alone import alone
from hastcw.training.config import Config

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

    @property
    def misplaced(self) -> list[Misplaced]:
        """The classes that fit better under another parent, the most suspect first."""
        return self.scores.misplaced


@alone()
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
    """Cross-validate the model on all the labelled samples, whatever their split. Groups and copies stay in one fold.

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
    found = replace(found.all_in(""), nesting=[*found.nesting, *([label] for label in strays)]).split("")
    asked = asked.for_inputs(found.kind)
    tree = matched_tree(found, tree, asked, shaping)
    if tree.coarse_labels:
        warn(f"An audit cannot judge coarse labels, so these are left out: {listing(tree.coarse_labels)}")
    dataset = Dataset.of(readable(found.only(tree.labels), skip_unreadable), tree.but(coarse_labels={}))
    splits = dataset.folds(dataset.rows(""), folds, asked.seed)
    if min(len(learned) for learned, _ in splits) < 2:
        raise HastcwError("There are too few samples, or too few groups, to hold any out. Give more.")

    encoder, asked = new_encoder(found, asked, device)
    dataset, views, texts = encode(dataset, encoder, asked)
    trials, solver = cross_validate(dataset, views, texts, splits, asked, device, genes=encoder.gives_genes)
    anchors = views[0][np.random.default_rng(asked.seed).permutation(len(views[0]))[:_FRAME]]
    latents = Latents.concatenate([_in_frame(dataset, trial, trials[0].head, anchors) for trial in trials])
    suspects = [suspect for trial in trials for suspect in _suspects(dataset, trial)]
    support = data_support(dataset, ArrayEncoder(anchors.shape[1]), asked.seed)
    experiments = Experiments(support, gain_from_tree(dataset, solver, trials) if solver else {})
    scores = latents.score(
        dataset.tree, trained_on_tree=asked.method != "plain", experiments=experiments, seed=asked.seed
    )
    return Audit(scores, sorted(suspects, key=lambda one: one.probability))


def _suspects(data: Dataset, trial: Trial) -> list[Suspect]:
    """A label that the model has not seen cannot be judged."""
    tree, rows = data.tree, data.judged(trial.learned, trial.held_out)
    seen = {label for row in trial.learned for label in data.samples.labels[row]}
    if unseen := sorted({label for row in trial.held_out for label in data.samples.labels[row]} - seen):
        warn(f"These labels lie in one fold only, so they count as mistakes, and are not judged: {listing(unseen)}")
    label_of, samples = {id_: label for label, id_ in reversed(tree.labels.items())}, data.samples.take(rows)
    written = [tuple(sorted(labels)) for labels in tree.membership.labels[data.labels[rows]].tolil().rows]
    found = []
    for part, batch in with_rows(trial.head.infer(samples.rows) if len(rows) else iter(())):
        answers = batch.likeliest()
        odds = zip(
            batch.set_probabilities(written[part]).tolist(), batch.set_probabilities(answers).tolist(), strict=True
        )
        for row, answer, both in zip(range(part.start, part.stop), answers, odds, strict=True):
            if written[row] != answer:
                suggested = sorted(label_of.get(tree.ids[at], tree.names[at]) for at in answer)
                found.append(Suspect(samples.ids[row], JOINER.join(samples.labels[row]), JOINER.join(suggested), *both))
    return found


def _in_frame(data: Dataset, trial: Trial, first: Head, anchors: np.ndarray) -> Latents:
    """The trial's latents, with the unnamed axes turned so that its latents of the anchors come nearest to the first's.

    The folds' models agree on the named axes only. A turn leaves all distances within the fold as they are.
    """
    truth, encoder = [data.truth[row] for row in trial.held_out], ArrayEncoder(anchors.shape[1])
    latents = embed(trial.head, encoder, data.grouped.take(trial.held_out), truth)[0]
    if latents.z[:, (unnamed := slice(len(first.named_axes), None))].size:
        ours, theirs = (
            np.vstack([batch.z[:, unnamed] for batch in head.infer(anchors)]) for head in (trial.head, first)
        )
        latents.z[:, unnamed] = latents.z[:, unnamed] @ orthogonal_procrustes(ours, theirs)[0]
    return latents
