"""Calibrate a model, and take its latents, on samples that it has not learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hastcw.data.samples import REVIEWED, SPLITS
from hastcw.encoders.encoder import Encoder
from hastcw.errors import plural
from hastcw.graph.tree import JOINER
from hastcw.metrics.experiments import Experiments, Measurement
from hastcw.metrics.latents import Latents
from hastcw.model.calibration import UNFAMILIAR_BELOW, Calibration
from hastcw.model.dataset import Dataset
from hastcw.model.embedding import GUARANTEES, embed, with_unseen
from hastcw.model.familiarity import Reference
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head, Trial, with_rows
from hastcw.model.left_out import calibrated_novelty
from hastcw.model.ontology_tests import data_support, gain_from_tree
from hastcw.model.prior.search import Solver
from hastcw.model.training_data import MOST_NUMBERS, TrainingData, evenly
from hastcw.terminal import say
from hastcw.training.progress import Summary

_MOST_HELD_OUT, _MOST_IN_REFERENCE = 10_000, 20_000


def judge(
    data: Dataset,
    encoder: Encoder,
    final: Trial,
    trials: Sequence[Trial],
    summary: Summary,
    digests: np.ndarray,
    tested: Trial | None = None,
    solver: Solver | None = None,
    earlier: Fitted | None = None,
) -> Fitted:
    """Calibrate the final head by the trials, and take the latents of its held-out rows, or else of theirs.

    If it has learned some of its held-out rows from a review, then the head that is `tested` has not. An `earlier`
    model of nearly the same samples lends what would take long to measure again.
    """
    summary.sizes, summary.nesting = {name: len(data.rows(name)) for name in SPLITS}, data.samples.nesting
    summary.sizes |= {REVIEWED: count} if (count := len(data.rows(REVIEWED))) else {}
    fitted, judged = Fitted(encoder, final.head, summary), _Judge(data, encoder)
    reference, seed = judged.reference(final) if trials else None, summary.config.seed
    measurements: dict[str, Measurement] = {}
    measured = [judged.measure(trial, final, _MOST_HELD_OUT // len(trials)) for trial in trials]
    if reference:
        lent = earlier and earlier.calibration
        if earlier and lent and (novelty := lent.novelty) and lent.reference.by_cosine == reference.by_cosine:
            measurements = earlier.summary.experiments.measurements
        else:
            novelty, measurements = calibrated_novelty(data, encoder, trials, reference, solver, seed)
            measurements |= gain_from_tree(data, solver, trials) if solver else {}
        fitted.calibration = replace(judged.calibration(reference, measured), novelty=novelty)
        if (count := len(fitted.calibration.similarities)) * UNFAMILIAR_BELOW < 1:
            say(f"Only {plural(count, 'sample')} could be held out, so many ordinary inputs will be called unfamiliar.")
        if final not in trials:
            confidences, right = judged.outcomes(final, trials)
            fitted.calibration = replace(fitted.calibration, confidences=confidences, right=right)
    summary.experiments = Experiments(measurements=measurements)
    if earlier and earlier.tree.classes == data.tree.classes:
        summary.experiments = Experiments(earlier.summary.experiments.support, measurements)
    elif not summary.config.trains_backbone:
        summary.experiments = Experiments(data_support(data, encoder, seed), measurements)

    if len(final.held_out):
        # What was calibrated on the test split cannot be scored on it.
        calibration = None if final in trials else fitted.calibration
        if tested and calibration:
            calibration = replace(calibration, reference=judged.reference(tested))
        fitted.latents, fitted.shallower = judged.embed((tested or final).head, final.held_out, calibration)
    elif trials:
        fitted.latents = judged.out_of_fold(trials, measured)
    else:
        nothing, z = np.empty(0, str), np.empty((0, final.head.dimensions), np.float32)
        fitted.latents = Latents(
            z, nothing, predicted=nothing, paths=nothing, axes=np.array(final.head.named_axes, str)
        )
    fitted.latents = with_unseen(fitted.latents, summary.unseen)
    fitted.training_data = judged.training_data(final, trials, digests)
    if tested:  # a baseline would learn the copies of what it is scored on
        fitted.training_data = replace(fitted.training_data, folds=np.empty(0, int))
    return fitted


@dataclass(frozen=True)
class _Measured:
    """Of some of a trial's held-out rows."""

    reference: Reference
    rows: np.ndarray
    signals: np.ndarray
    thresholds: np.ndarray


@dataclass(frozen=True)
class _Judge:
    data: Dataset
    encoder: Encoder
    _references: dict[int, Reference] = field(default_factory=dict)

    def reference(self, trial: Trial) -> Reference:
        if id(trial.head) not in self._references:
            rows = trial.learned[evenly(self.data.labels[trial.learned], _MOST_IN_REFERENCE)]
            features, first = self.features(trial.head, rows), next(iter(self._references.values()), None)
            self._references[id(trial.head)] = Reference.of(features, self.data.labels[rows], first)
        return self._references[id(trial.head)]

    def measure(self, trial: Trial, final: Trial, most: int) -> _Measured:
        """Familiarity needs no exact label, so the samples with coarse ones that the trial left out count for it."""
        reference, rows, space = self.reference(trial), some_of(trial.held_out, most), self.data.space
        truth = space.rows([space.positions(self.data.truth[row]) for row in rows])
        signals, thresholds = [], []
        for part, batch in with_rows(trial.head.infer(trial.head.inputs(self.encoder, self.data.samples.take(rows)))):
            signals.append(reference.signals(batch))
            thresholds.append(batch.least_safe_thresholds(truth[part]))
        others = np.setdiff1d(final.learned, np.union1d(trial.learned, self.data.rows(REVIEWED)))
        if len(coarse := some_of(others[self.data.is_coarse[others]], most)):
            batches = trial.head.infer(trial.head.inputs(self.encoder, self.data.samples.take(coarse)))
            signals += map(reference.signals, batches)
        return _Measured(reference, rows, np.vstack(signals), np.hstack(thresholds))

    def calibration(self, reference: Reference, parts: Sequence[_Measured]) -> Calibration:
        rows, signals, thresholds = (
            np.concatenate(column)
            for column in zip(*((part.rows, part.signals, part.thresholds) for part in parts), strict=True)
        )
        order = np.argsort(rows)  # in which shots of one object are neighbours
        groupings = [samples.take(rows[order]) for samples in (self.data.samples, self.data.grouped)]
        return Calibration.of(reference, groupings, signals, thresholds[order])

    def outcomes(self, final: Trial, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        """For `Calibration`. Samples of a class that a trial lacked count too, since new inputs will hold such."""
        space, confidences, right = self.data.space, [], []
        for trial in trials:
            left_out = np.union1d(trial.held_out, np.setdiff1d(final.learned, trial.learned))
            rows = some_of(self.data.representative(left_out), _MOST_HELD_OUT // len(trials))
            truth = space.rows([space.positions(self.data.truth[row]) for row in rows])
            inputs = trial.head.inputs(self.encoder, self.data.samples.take(rows))
            for part, batch in with_rows(trial.head.infer(inputs)):
                confidences += batch.set_probabilities(answers := batch.likeliest()).tolist()
                right += (abs(space.rows(answers) - truth[part]).sum(1) == 0).tolist()
        order = np.argsort(confidences)[::-1]
        return np.array(confidences)[order], np.array(right, bool)[order]

    def embed(
        self, head: Head, rows: np.ndarray, calibration: Calibration | None, guarantees: Sequence[float] = GUARANTEES
    ) -> tuple[Latents, dict[str, np.ndarray]]:
        truth = [self.data.truth[row] for row in rows]
        return embed(head, self.encoder, self.data.grouped.take(rows), truth, calibration, guarantees)

    def out_of_fold(self, trials: Sequence[Trial], measured: Sequence[_Measured]) -> Latents:
        """Each fold's flags and guarantees are calibrated on the other folds, so that they can be scored."""
        if len(trials) == 1:
            return self.embed(trials[0].head, trials[0].held_out, None)[0]
        calibrations = [
            self.calibration(one.reference, [other for other in measured if other is not one]) for one in measured
        ]
        shares = [share for share in GUARANTEES if all(one.can_guarantee(share) for one in calibrations)]
        parts = [
            self.embed(trial.head, trial.held_out, one, shares)[0]
            for trial, one in zip(trials, calibrations, strict=True)
        ]
        return Latents.concatenate(parts).take(np.argsort(np.hstack([trial.held_out for trial in trials])))

    def features(self, head: Head, rows: np.ndarray) -> np.ndarray:
        return head.features(self.encoder, self.data.samples.take(rows))

    def training_data(self, final: Trial, trials: Sequence[Trial], digests: np.ndarray) -> TrainingData:
        samples, labelled = self.data.samples, self.data.rows(*SPLITS, REVIEWED)
        most = MOST_NUMBERS // (samples.width or len(self.reference(final).centre))
        rows, folds = labelled[evenly(self.data.labels[labelled], most)], np.full(len(samples), -1)
        for number, trial in enumerate([final] if len(final.held_out) else trials):
            folds[trial.held_out] = number
        learned, copies = np.isin(rows, final.learned), np.array(self.data.copies, int).reshape(-1, 2)
        return TrainingData(
            features=self.features(final.head, rows),
            ids=np.array(samples.ids, str)[rows],
            labels=np.array([JOINER.join(samples.labels[row]) for row in rows], str),
            learned=learned,
            validation=np.isin(rows, self.data.rows("val")),
            folds=folds[rows] if len(rows) == len(labelled) and learned.any() else folds[:0],
            digests=digests,
            reviewed=np.isin(rows, self.data.rows(REVIEWED)),
            calibrating=np.isin(rows, [row for trial in trials for row in np.setdiff1d(final.learned, trial.learned)]),
            groups=None if samples.groups is None else np.array(samples.groups, str)[rows],
            copies=rows.searchsorted(copies[np.isin(copies, rows).all(1)]),
        )


def some_of(rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
