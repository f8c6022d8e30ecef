"""Leave classes out of training, to calibrate novelty and to see how well it does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from sklearn.metrics import roc_auc_score

from hastcw.encoders.encoder import Encoder
from hastcw.graph.relations import TOP
from hastcw.labels.predictions import Predictions
from hastcw.metrics.experiments import Measurement
from hastcw.model.dataset import Dataset
from hastcw.model.familiarity import Reference
from hastcw.model.head import Trial, with_rows
from hastcw.model.novelty import NOVEL_ABOVE, Novelty, parent_probabilities
from hastcw.model.prior.search import Solver, classes_to_hide
from hastcw.model.training_data import evenly

_MOST_LEARNED, _MOST_ASKED = 12_000, 2000
_MAY_BE_HIDDEN = 0.1
_SHARPNESSES = np.geomspace(0.125, 2, 17)


@dataclass(frozen=True)
class _Outcome:
    """Of some samples, by a model that lacks the classes of those that are new."""

    signals: np.ndarray
    is_new: np.ndarray
    parent_odds: np.ndarray
    """(new ones with a parent, sharpnesses) The probability that each one's own parents get."""
    has_right_parent: np.ndarray
    distances: np.ndarray
    """Between pairs of samples of one new class."""


def calibrated_novelty(
    data: Dataset, encoder: Encoder, trials: Sequence[Trial], like: Reference, solver: Solver | None, seed: int
) -> tuple[Novelty | None, dict[str, Measurement]]:
    """With no solver, a trained network's classes are only ruled out. That would flatter its scores, so it has none."""
    seen = np.setdiff1d(data.space.classes, data.space.positions(data.unseen))
    if len(seen) < 2:
        return None, {}
    parts = classes_to_hide(seen, seed)
    solver = solver if len(seen) > 2 else None  # one class leaves nothing to fit
    # A head that is fitted again has seen no sample of the hidden classes, so any fold's can be asked.
    all_held_out = np.hstack([trial.held_out for trial in trials])
    outcomes: list[_Outcome] = []
    for hidden, trial in zip(parts, cycle(trials)):
        outcomes += _outcomes(data, encoder, trial, hidden, all_held_out if solver else trial.held_out, like, solver)
    if not outcomes:
        return None, {}
    found = _Outcome(*map(np.concatenate, zip(*(vars(one).values() for one in outcomes), strict=True)))
    sharpness = _SHARPNESSES[np.log(found.parent_odds + 1e-4).sum(0).argmax()] if len(found.parent_odds) else 1
    radius = np.quantile(found.distances, 0.75) if len(found.distances) else 0
    novelty = Novelty.fitted(found.signals, found.is_new, sum(map(len, parts)), sharpness, radius)
    return novelty, _measurements(novelty, found, data.tree.membership.depth.max() > 1) if solver else {}


def _outcomes(
    data: Dataset,
    encoder: Encoder,
    trial: Trial,
    hidden: np.ndarray,
    candidates: np.ndarray,
    like: Reference,
    solver: Solver | None,
) -> Iterator[_Outcome]:
    """One for each batch, or none if too few samples are left on either side."""
    labels, tree = data.labels, data.tree
    is_new = (labels != TOP) & (tree.membership.labels[labels][:, hidden].sum(1) > 0)
    learned, known = (rows[~is_new[rows] & (labels[rows] != TOP)] for rows in (trial.learned, trial.held_out))
    new = candidates[is_new[candidates]]
    if not (len(known) and len(new)) or data.is_coarse[learned].all():
        return
    learned, known, new = (
        rows[evenly(labels[rows], most)]
        for rows, most in ((learned, _MOST_LEARNED), (known, _MOST_ASKED), (new, _MOST_ASKED))
    )
    if len(coarse := learned[data.is_coarse[learned]]):  # some of which are of the hidden classes too
        batches = trial.head.infer(trial.head.inputs(encoder, data.samples.take(coarse)))
        odds = np.hstack([batch.class_probabilities @ np.isin(data.space.classes, hidden) for batch in batches])
        learned = np.setdiff1d(learned, coarse[odds > _MAY_BE_HIDDEN])
    head = solver.fit_without(hidden, learned, trial.head) if solver else trial.head
    reference = Reference.of(head.features(encoder, data.samples.take(learned)), labels[learned], like)
    asked = np.append(known, new[np.argsort(labels[new], kind="stable")])
    for rows, batch in with_rows(head.infer(head.inputs(encoder, data.samples.take(asked)))):
        yield _outcome(_without(batch, hidden), labels[asked[rows]], is_new[asked[rows]], reference)


def _without(batch: Predictions, hidden: np.ndarray) -> Predictions:
    """Unlike `given`, it leaves the classes under a hidden one."""
    columns = np.arange(len(batch.tree)) if batch.space.multi_label else batch.space.classes
    return replace(batch, logits=np.where(np.isin(columns, hidden), -np.inf, batch.logits))


def _outcome(batch: Predictions, labels: np.ndarray, is_new: np.ndarray, reference: Reference) -> _Outcome:
    parents = batch.tree.relations.parents[labels]
    placed = np.flatnonzero(is_new & (parents[:, 0] >= TOP))  # a set of several labels has no place
    is_parent = np.zeros((len(placed), len(batch.tree) + 1), bool)
    np.put_along_axis(is_parent, parents[placed], True, 1)
    shares = parent_probabilities(batch)[placed]
    odds = [
        (tempered * is_parent).sum(1) / tempered.sum(1).clip(1e-300)
        for tempered in (shares**one for one in _SHARPNESSES)
    ]
    # Neighbouring samples are often shots of one object, so each is paired with one at random.
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_new))
    order = order[np.argsort(labels[order], kind="stable")]
    distances = np.linalg.norm(np.diff(reference.points(batch.features[order]), axis=0), axis=1)
    right = is_parent[np.arange(len(placed)), shares.argmax(1)]
    return _Outcome(reference.signals(batch), is_new, np.transpose(odds), right, distances[np.diff(labels[order]) == 0])


def _measurements(novelty: Novelty, found: _Outcome, has_parents: bool) -> dict[str, Measurement]:
    probabilities = novelty.probabilities(found.signals)
    values = {
        "novelty_auc": roc_auc_score(found.is_new, probabilities),
        "novelty_recall": (probabilities[found.is_new] > NOVEL_ABOVE).mean(),
        "novelty_false_alarms": (probabilities[~found.is_new] > NOVEL_ABOVE).mean(),
    }
    if has_parents and len(found.has_right_parent):
        values["novelty_parent"] = found.has_right_parent.mean()
    return {key: Measurement(float(value)) for key, value in values.items()}
