"""Choose the solver's settings on held-out samples. A change is taken only if it wins by more than chance would."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.labels.coarse import narrowed_labels
from hastcw.labels.space import LabelSpace
from hastcw.model.dataset import Split, enough_of
from hastcw.model.head import Head
from hastcw.model.prior.basis import NARROW, are_embeddings
from hastcw.model.prior.head import PriorHead
from hastcw.model.prior.knowledge import Knowledge
from hastcw.model.prior.solver import Problem, Settings
from hastcw.model.prior.text import column_vectors
from hastcw.terminal import say
from hastcw.training.scaling import centre_and_scale

_ENOUGH_HELD_OUT, _ENOUGH_HIDDEN = 1000, 30
"""Samples, and classes."""
_BONUSES = np.arange(-10, 10, 0.25)
_SCARCE = 0.08
"""With fewer labels a class than this, whitening by them does worse than the texts alone."""
_NOISY = 0.3
"""The median feature's weight, below which scaling by the signal is worth a try."""


class Solver:
    """Fits heads to any rows of some samples. `labels` are positions, which may be coarse, or TOP for none."""

    def __init__(
        self,
        views: Sequence[np.ndarray],
        labels: np.ndarray,
        space: LabelSpace,
        texts: np.ndarray | None,
        seed: int,
        *,
        genes: bool = False,
    ) -> None:
        """`texts` holds a vector for each concept."""
        self.views, self.labels, self.space, self.seed, self._texts = views, labels, space, seed, texts
        labelled = np.flatnonzero(labels != TOP)
        self.known = Knowledge(
            space, None if texts is None else column_vectors(texts, space), space.unseen(labels[labelled])
        )
        self._some = labelled[:: 1 + len(labelled) // 2000]
        deviations = views[0][self._some].std(0, dtype=float) if len(labelled) else np.empty(0)
        self.settings = Settings(scaling="unit" if are_embeddings(deviations) or texts is not None else "standard")
        if genes:  # most of which are noise, which whitening would blow up
            self.settings = Settings(scaling="standard", shrinkage=0.95)
        if space.multi_label:  # where a logit stands alone, and not against many others
            self.settings = replace(self.settings, shrinkage=0.95, margin=3, variance=6)
        self._solved: dict[bytes, PriorHead] = {}
        """The search's best heads, by their rows."""

    def fit(self, rows: np.ndarray) -> PriorHead:
        labelled = rows[self.labels[rows] != TOP]
        seen = np.unique(self.labels[labelled])
        is_scarce = len(labelled) < _SCARCE * len(self.space.columns) and np.isin(seen, self.space.classes).all()
        if self.known.texts is not None and (len(seen) < 2 or is_scarce):
            return self.known.head_of_texts(self.views[0][labelled], self.labels[labelled])
        return self._solved.pop(rows.tobytes(), None) or self._problem(rows, self.settings).solve(self.settings)

    def fit_without(self, hidden: np.ndarray, rows: np.ndarray, like: Head) -> PriorHead:
        """From rows that have none of the `hidden` classes, with the temperature of a head like it."""
        assert isinstance(like, PriorHead)
        head = self._problem(rows, self.settings, self._not_knowing(hidden)).solve(self.settings)
        head.temperature = like.temperature
        return head

    def for_other_tree(self, space: LabelSpace, labels: np.ndarray) -> "Solver":
        """With the same samples and settings. This one's tree has all the concepts of the other."""
        texts = None if self._texts is None else self._texts[self.space.positions(space.tree.ids)]
        other = Solver(self.views, labels, space, texts, self.seed)
        other.settings = self.settings
        return other

    def tune(self, splits: Sequence[Split]) -> None:
        """Try one change at a time, on as many pairs of (training rows, held-out rows) as it takes to judge them."""
        if not splits:
            return
        say("Choosing the solver's settings on held-out samples")
        splits = enough_of(splits, _ENOUGH_HELD_OUT)
        problems = [self._problem(rows, self.settings) for rows, _ in splits]
        heads = [problem.solve(self.settings) for problem in problems]
        errors = self._errors(heads, splits)
        for alternatives in self._changes(TOP in self.labels[splits[0][0]]):
            for change in alternatives:
                settings, posed = replace(self.settings, **change), problems
                if change.keys() & {"scaling", "frequency", "unlabelled"}:
                    posed = [self._problem(rows, settings) for rows, _ in splits]
                rivals = [problem.solve(settings) for problem in posed]
                gains = errors - (rival_errors := self._errors(rivals, splits))
                if gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-4:
                    self.settings, problems, heads, errors = settings, posed, rivals, rival_errors
                    break
        if self.known.unseen.any():
            self.settings = replace(self.settings, bonus=self._fairest_bonus(splits))
        else:
            self._solved = {rows.tobytes(): head for (rows, _), head in zip(splits, heads, strict=True)}

    def _changes(self, has_unlabelled: bool) -> Iterator[list[dict[str, Any]]]:
        """Of each list, the first that wins is taken."""
        if self.views[0].shape[1] <= NARROW:
            yield from ([{"frequency": frequency}] for frequency in (1, 2.5, 6))
        else:
            yield [{"scaling": "standard" if self.settings.scaling == "unit" else "unit"}]
        if self.known.texts is not None:
            yield [{"text": 0}]
        if self._is_mostly_noise():
            yield [{"scaling": "signal"}]
        yield [{"shrinkage": other} for other in (0.95, 0.5, 0.05) if other != self.settings.shrinkage]
        freer = {"variance": 7 * self.settings.variance, "margin": 3}
        # Held-out samples cannot show the harm that these two do to the classes that have none.
        all_seen = not self.known.unseen.any()
        yield [*([freer] if all_seen else []), {"variance": self.settings.variance / 7}]
        if has_unlabelled and all_seen:
            yield [{"unlabelled": True}]

    def _is_mostly_noise(self) -> bool:
        features = self.views[0][self._some]
        scale = centre_and_scale(features, self.space.tree.membership.labels[self.labels[self._some]])[1]
        return bool(np.median(features.std(0) / scale) < _NOISY)

    def _fairest_bonus(self, splits: Sequence[Split]) -> float:
        """Hide a fifth of the classes, and maximise the harmonic mean of their accuracy and the others'."""
        seen = np.flatnonzero(~self.known.unseen)
        if len(seen) < 3:
            return self.settings.bonus
        hits = {True: np.empty((0, len(_BONUSES)), bool), False: np.empty((0, len(_BONUSES)), bool)}
        for hidden, (rows, held_out) in zip(classes_to_hide(seen, self.seed), cycle(splits)):
            unseen = (known := self._not_knowing(self.space.classes[hidden])).unseen
            is_hidden, settings = np.isin(self.labels, self.space.classes[hidden]), replace(self.settings, bonus=0)
            head = self._problem(rows[~is_hidden[rows]], settings, known).solve(settings)
            for among_unseen, some in (True, np.flatnonzero(is_hidden)), (False, held_out[~is_hidden[held_out]]):
                logits = self.space.logits(head.evidence(self.views[0][some := _few(some)]))
                own, others = (np.where(unseen == side, logits, -np.inf) for side in (among_unseen, not among_unseen))
                leads = (own.max(1) - others.max(1))[:, None] + (_BONUSES if among_unseen else -_BONUSES)
                right = self.space.classes[own.argmax(1)] == self.labels[some]
                hits[among_unseen] = np.vstack([hits[among_unseen], right[:, None] & (leads > 0)])
        new, old = (hits[side].sum(0) / max(len(hits[side]), 1) for side in (True, False))
        # Where the hidden classes cannot be told at all, the others should not suffer for them.
        return float(_BONUSES[np.argmax(2 * new * old / (new + old + 1e-12) + old / 100)])

    def _not_knowing(self, classes: np.ndarray) -> Knowledge:
        hidden = np.isin(self.space.positions(self.space.columns), classes) & (not self.space.multi_label)
        return replace(self.known, unseen=self.known.unseen | hidden)

    def _problem(self, rows: np.ndarray, settings: Settings, known: Knowledge | None = None) -> Problem:
        rows, unlabelled = rows[self.labels[rows] != TOP], rows[self.labels[rows] == TOP]
        labels, known = self.labels[rows], known or self.known
        if self.space.tree.coarse_labels and not np.isin(labels, self.space.classes).all():
            labels = narrowed_labels(self.views[0][rows], labels, self.space)
        if known.unseen.any():  # but a coarse label may have given one of them samples
            known = replace(known, unseen=known.unseen & self.space.unseen(labels))

        def posed(rows: np.ndarray, labels: np.ndarray) -> Problem:
            features = np.concatenate([view[rows] for view in self.views])
            return Problem(features, np.tile(labels, len(self.views)), known, settings, self.seed)

        if settings.unlabelled and len(unlabelled):  # one round of self-training
            batches = posed(rows, labels).solve(settings).infer(self.views[0][unlabelled])
            guesses = [self.space.classes[batch.logits.argmax(1)] for batch in batches]
            rows, labels = np.append(rows, unlabelled), np.concatenate([labels, *guesses])
        return posed(rows, labels)

    def _errors(self, heads: list[PriorHead], splits: Sequence[Split]) -> np.ndarray:
        """Each held-out sample's Brier score. It is steadier than accuracy, and wrong labels do not rule it."""
        rows = [_few(held_out) for _, held_out in splits]
        evidence = np.concatenate([head.evidence(self.views[0][some]) for head, some in zip(heads, rows, strict=True)])
        logits, labels = (
            np.ascontiguousarray(self.space.logits(evidence), np.float32),
            self.labels[np.concatenate(rows)],
        )
        logits /= self.space.best_temperature(logits, labels, math.inf)  # so that mere sharpness wins nothing
        self.space.loss(logits, self.space.targets(labels))  # which leaves the probabilities less the targets
        return np.square(logits).sum(1, dtype=float)


def classes_to_hide(classes: np.ndarray, seed: int) -> list[np.ndarray]:
    """A fifth of them at a time, until enough have been hidden."""
    fifths = np.array_split(np.random.default_rng(seed).permutation(classes), min(5, len(classes)))
    return fifths[: math.ceil(5 * _ENOUGH_HIDDEN / len(classes))]


def _few(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // (3 * _ENOUGH_HELD_OUT)]
