"""Fit a model on features: cross-validate it, and then let it learn from every sample but the test split."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from hastcw.data.samples import UNLABELLED
from hastcw.encoders.encoder import ArrayEncoder, Encoder
from hastcw.errors import listing, warn
from hastcw.graph.relations import TOP
from hastcw.model.dataset import Dataset, Split, enough_of
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head
from hastcw.model.judging import Trial, judge, some_of
from hastcw.model.prior.search import Solver
from hastcw.model.training_data import sample_digests
from hastcw.terminal import say, track
from hastcw.training.alone import alone
from hastcw.training.config import Config
from hastcw.training.progress import Summary

FOLDS = 5
_MOST_LATENTS = 2**25
"""Once the out-of-fold latents hold so many numbers, the other folds would add only time."""
_MOST_LOGITS = 2**21
"""So many choose the temperature."""


def fit(data: Dataset, encoder: Encoder, config: Config, device: str | None = None) -> Fitted:
    """The validation split chooses and calibrates, or else folds do."""
    encoded, views = encode(data, encoder, config)
    learned, val = data.rows("train", "val", UNLABELLED), data.rows("val")
    if data.space.multi_label or not config.is_solved:
        learned = learned[data.labels[learned] != TOP]
    drawn = [] if len(val) else data.folds(learned, FOLDS, config.seed, or_fewer=True)
    splits = [(rows, data.judged(rows, held_out)) for rows, held_out in drawn or [(np.setdiff1d(learned, val), val)]]
    splits = [(rows, held_out) for rows, held_out in splits if len(held_out) and (data.labels[rows] != TOP).sum() > 1]
    # A trained head takes too long to be fitted for every fold, and one calibrates it.
    enough = _MOST_LATENTS // len(data.tree) if config.is_solved else 0
    used = enough_of(splits, enough)

    settled = config.settle(len(learned), data.tree, encoded.samples.width)
    summary = Summary(config=settled, method=settled.method_for(len(data.tree.axes)))
    if not len(test := data.rows("test")):
        summary.folds = len(drawn) or None
        _say_unscored(data, splits)
    with alone():
        (*trials, final), summary.solver = cross_validate(encoded, views, used, config, device, (learned, test))
        digests = sample_digests(data.samples.take(learned))
        return replace(
            judge(encoded, ArrayEncoder(views[0].shape[1]), final, trials, summary, digests), encoder=encoder
        )


def encode(data: Dataset, encoder: Encoder, config: Config) -> tuple[Dataset, list[np.ndarray]]:
    """The samples with their features in place of their inputs, and every view of those."""
    mirror = config.is_solved and config.settle(len(data.samples), data.tree).mirror
    views = [view[:] for view in encoder.views(data.samples, mirror=mirror)]
    return replace(data, samples=replace(data.samples, inputs=views[0], feature_names=None)), views


def cross_validate(
    data: Dataset, views: list[np.ndarray], splits: list[Split], config: Config, device: str | None, *others: Split
) -> tuple[list[Trial], dict[str, Any] | None]:
    """A head for each split and for the `others`, and the solver's settings. Only the splits choose and calibrate."""
    judged = [(rows, data.judged(rows, held_out)) for rows, held_out in splits]
    fit_head: Callable[[np.ndarray], Head]
    if config.is_solved:
        solver = Solver(views, data.labels, data.space, config.seed)
        solver.tune([(rows, held_out) for rows, held_out in judged if len(held_out)])
        fit_head, settings = solver.fit, asdict(solver.settings)
    else:
        from hastcw.model.network import fit_network_head

        fit_head, settings = partial(fit_network_head, views[0], data, config, device), None
    trials = [Trial(fit_head(rows), rows, held_out) for rows, held_out in track([*splits, *others], "Fitting")]

    logits, labels = [], []
    for trial, (_, held_out) in zip(trials, judged, strict=False):
        if len(rows := some_of(held_out, max(_MOST_LOGITS // len(data.tree), 2000) // len(splits) + 1)):
            logits += [batch.logits[:, -len(data.space.columns) :] for batch in trial.head.infer(views[0][rows])]
            labels += data.labels[rows].tolist()
    if labels:
        trials[0].head.calibrate([trial.head for trial in trials], np.concatenate(logits), np.array(labels))
    return trials, settings


def _say_unscored(data: Dataset, splits: list[Split]) -> None:
    scored = {id_ for _, held_out in splits for row in held_out for id_ in data.truth[row]}
    if not splits:
        warn("No class has two independent samples, so none can be held out. The model has no scores or calibration.")
    elif unscored := [label for label, id_ in data.tree.labels.items() if id_ not in scored]:
        say(f"These classes are learned, but no sample of theirs is held out to be scored: {listing(unscored)}")
