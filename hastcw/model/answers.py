"""What a model says of an input: the answer with the path down to it, why, and whether to trust it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastcw.data.samples import Samples
from hastcw.graph.tree import JOINER, NO_CONCEPT, ConceptTree
from hastcw.labels.predictions import Answer, Predictions
from hastcw.model.by_feature import SHOWN, ByFeature, Shares
from hastcw.model.calibration import UNFAMILIAR_BELOW
from hastcw.model.fitted import Fitted
from hastcw.model.head import with_rows
from hastcw.model.novelty import MOST_GROUPED, NOVEL_ABOVE, parent_probabilities
from hastcw.model.question import Question, check_overlap
from hastcw.model.training_data import TrainingData
from hastcw.terminal import printable
from hastcw.training.progress import Marker

CANDIDATES = 3


@dataclass(frozen=True)
class Step:
    """A concept, and the probability that the input falls under it."""

    id: str
    name: str
    probability: float

    def __str__(self) -> str:
        return f"{printable(self.name)} {self.probability:.2f}"


@dataclass(frozen=True)
class Reason:
    """A concept's evidence."""

    id: str
    name: str
    evidence: float

    def __str__(self) -> str:
        return f"{printable(self.name)} {self.evidence:+.2f}"


@dataclass(frozen=True)
class Contrast:
    """The concepts at which an answer and its runner-up part ways. What they share adds alike to both."""

    runner_up: str | None
    """Its name. With several labels there is none, and `own` holds every asserted concept."""
    own: tuple[Reason, ...]
    other: tuple[Reason, ...]

    def __str__(self) -> str:
        for_answer, for_rival = (", ".join(map(str, side)) or "nothing more" for side in (self.own, self.other))
        if not self.runner_up:
            return f"evidence: {for_answer}"
        return f"evidence: {for_answer}; for the runner-up, {printable(self.runner_up)}: {for_rival}"


@dataclass(frozen=True)
class Neighbour:
    """A training sample, and the cosine between its features and the input's."""

    path: str
    label: str
    similarity: float

    def __str__(self) -> str:
        return f"like {printable(self.path)} ({printable(self.label) or NO_CONCEPT}) {self.similarity:.2f}"


@dataclass(frozen=True)
class Prediction:
    image: str
    """The photo's path, or else the input's id, text or number."""
    predicted: str | None
    """The id of the answer. Several labels are joined by `|`, and "none of these" is "". None if nothing is sure."""
    name: str | None
    probability: float | None
    """Of the answer. Among several labels, that of the least probable."""
    path: tuple[Step, ...]
    """From a root down to the answer, or to the likeliest of its labels."""
    candidates: tuple[Step, ...]
    """The likeliest classes, each with the probability of that class alone."""
    concepts: tuple[Step, ...] = ()
    """Every concept that the answer asserts, its ancestors included."""
    familiarity: float | None = None
    """The share of held-out samples that are no more like the training data. None if the run is not calibrated."""
    unfamiliar: bool | None = None
    evidence: dict[str, float] | None = None
    """On request, by concept id."""
    contrast: Contrast | None = None
    """With the evidence, unless nothing else could be the answer."""
    nearest: tuple[Neighbour, ...] = ()
    unseen: bool = False
    """Whether the answer is a class that had no training samples, and is known only from the ontology."""
    features: Shares | None = None
    """With the evidence, if the features have names: those that add up to it."""
    markers: tuple[Marker, ...] = ()
    """With those: the features that part the answer from its brothers, in the training data."""
    novelty: float | None = None
    """How likely the input is of a class that the model lacks. None if no class could be left out to calibrate it."""
    novel: bool = False
    """Whether that is likelier than not."""
    new_under: Step | None = None
    """The likeliest parent of such a class. None if it is likeliest to have none, as in a flat tree."""
    new_group: int | None = field(default=None, compare=False)
    """A number that the novel inputs of one call share if they resemble each other, from 1 for the most."""

    def __str__(self) -> str:
        """The path, any other concepts, and the candidates unless the answer is the first of them."""
        text = " > ".join(map(str, self.path)) or self.name or "unsure"
        if others := [str(step) for step in self.concepts if step not in self.path]:
            text += f"  + {', '.join(others)}"
        if not self.path or self.path[-1].id != self.candidates[0].id:
            text += f"  ({', '.join(map(str, self.candidates))})"
        if self.unseen:
            text += "  [no samples]"
        guess = printable(self.name or self.candidates[0].name)
        if self.novel:
            guess = f"a new kind of {printable(self.new_under.name)}" if self.new_under else "a new class"
            text = f"perhaps {guess} (novelty {self.novelty:.2f})"
        if self.unfamiliar:
            text = f"unfamiliar: unlike the training data (familiarity {self.familiarity:.2f}; best guess: {guess})"
        if self.new_group:
            text += f"  [new group {self.new_group}]"
        return "\n  ".join(map(str, filter(None, [text, self.contrast, self.features, *self.nearest])))


def answer_samples(model: Fitted, samples: Samples, question: Question) -> list[Prediction]:
    answers, novel = [], []
    for _, batch, some in answer_batches(model, samples, question):
        answers += some
        novel += list(batch.features[[one.novel for one in some]])
    return with_new_groups(model, answers, np.array(novel))


def with_new_groups(model: Fitted, answers: list[Prediction], features: np.ndarray) -> list[Prediction]:
    """`features` are those of the novel ones. Of too many, the most novel are grouped."""
    if not len(features) or not model.calibration or not (novelty := model.calibration.novelty):
        return answers
    rows = np.flatnonzero([one.novel for one in answers])
    chosen = np.argsort([-(answers[row].novelty or 0) for row in rows], kind="stable")[:MOST_GROUPED]
    numbers = novelty.groups(model.calibration.reference.points(features[chosen]))
    groups = dict(zip(rows[chosen].tolist(), numbers.tolist(), strict=True))
    return [replace(one, new_group=groups[row]) if groups.get(row) else one for row, one in enumerate(answers)]


def answer_batches(
    model: Fitted, samples: Samples, question: Question
) -> Iterator[tuple[slice, Predictions, list[Prediction]]]:
    if question.is_guaranteed:
        check_overlap(model, samples)
    by_feature = ByFeature.of(model) if question.evidence else None
    for rows, batch in with_rows(model.infer(samples)):
        answers = list(_rows(model, batch, samples.ids[rows], question))
        if by_feature:
            values = by_feature.encoder.values(samples.take(range(rows.start, rows.stop)))
            answers = list(_with_features(answers, by_feature, values, model.summary.markers))
        yield rows, batch, answers


def _with_features(
    answers: list[Prediction], by_feature: ByFeature, values: np.ndarray, markers: Mapping[str, list[Marker]]
) -> Iterator[Prediction]:
    space = by_feature.head.space
    asserted = space.rows([space.positions([step.id for step in one.concepts]) for one in answers]).toarray()
    for one, shares in zip(answers, by_feature.shares(values, asserted[:, space.first_axis :]), strict=True):
        yield (
            replace(one, features=shares, markers=tuple(markers.get(one.path[-1].id, ()))[:SHOWN]) if one.path else one
        )


def _rows(model: Fitted, predictions: Predictions, ids: Sequence[str], question: Question) -> Iterator[Prediction]:
    """A batch's columns, as an object for each input."""
    calibration, training_data, nearest = model.calibration, model.training_data, question.nearest
    signals = calibration.reference.signals(predictions) if calibration else np.empty(0)
    predictions = predictions.given(question.present, question.absent)
    answers, unseen = question.choose(predictions), set(predictions.space.positions(model.summary.unseen).tolist())
    asserted, probabilities = predictions.asserted(answers), predictions.probabilities(answers).tolist()
    familiarity = calibration.familiarity(signals).tolist() if calibration else None
    new_kinds = _new_kinds(model, predictions, signals, question)
    neighbours = _neighbours(predictions.features, training_data, nearest) if training_data and nearest else None
    for row, (id_, answer) in enumerate(zip(ids, answers, strict=True)):
        one = replace(_prediction(predictions, row, id_, answer, asserted[row], probabilities[row]), **new_kinds[row])
        if not answer and predictions.none_probabilities[row] <= question.bar:
            one = replace(one, predicted=None, name=None, probability=None)
        if not unseen.isdisjoint(answer):
            one = replace(one, unseen=True)
        if familiarity:
            one = replace(one, familiarity=familiarity[row], unfamiliar=familiarity[row] < UNFAMILIAR_BELOW)
        if neighbours:
            one = replace(one, nearest=neighbours[row])
        yield _with_evidence(one, predictions, row, answer) if question.evidence else one


def _new_kinds(
    model: Fitted, predictions: Predictions, signals: np.ndarray, question: Question
) -> list[dict[str, Any]]:
    """For each input, its fields about a class that the model lacks."""
    space, tree, novelty = predictions.space, predictions.tree, model.calibration and model.calibration.novelty
    parents = parent_probabilities(predictions, novelty.sharpness if novelty else 1)
    found: list[dict[str, Any]] = [
        {"new_under": Step(tree.ids[at], tree.names[at], float(shares[at])) if at < len(tree) and shares[at] else None}
        for shares, at in zip(parents, parents.argmax(1), strict=True)
    ]
    if novelty:
        # The model does not lack a class that it knows by its words alone, nor a leaf that it is given.
        given = (question.present.toarray()[0] > 0) & (tree.membership.height[:-1] == 0)
        known = given[space.classes] | np.isin(tree.classes, model.summary.unseen)
        lacked = novelty.probabilities(signals) * (1 - predictions.class_probabilities[:, known].sum(1)).clip(0)
        for fields, probability in zip(found, lacked.tolist(), strict=True):
            fields.update(novelty=probability, novel=probability > NOVEL_ABOVE)
    return found


def _prediction(
    predictions: Predictions, row: int, id_: str, answer: Answer, asserted: np.ndarray, probability: float
) -> Prediction:
    tree, classes = predictions.tree, predictions.space.classes
    of_classes, of_concepts = predictions.class_probabilities[row], predictions.concept_probabilities[row]

    def steps(positions: Iterable[int], probabilities: Iterable[float]) -> tuple[Step, ...]:
        pairs = zip(positions, probabilities, strict=True)
        return tuple(Step(tree.ids[at], tree.names[at], float(value)) for at, value in pairs)

    likeliest = np.argsort(-of_classes, kind="stable")[:CANDIDATES]
    likeliest = likeliest[of_classes[likeliest] > 0] if of_classes.any() else likeliest
    concepts = {step.id: step for step in steps(np.flatnonzero(asserted), of_concepts[asserted])}
    surest = max(answer, key=lambda at: (of_concepts[at], at == classes[likeliest[0]]), default=None)
    return Prediction(
        image=id_,
        predicted=JOINER.join(tree.ids[at] for at in answer),
        name=" + ".join(tree.names[at] for at in answer) or NO_CONCEPT,
        probability=probability,
        path=() if surest is None else tuple(concepts[concept.id] for concept in tree.lineage(tree.ids[surest])),
        candidates=steps(classes[likeliest], of_classes[likeliest]),
        concepts=tuple(concepts.values()),
    )


def _neighbours(features: np.ndarray, data: TrainingData, count: int) -> list[tuple[Neighbour, ...]]:
    rows, cosines = data.nearest(features, count)
    columns = zip(data.ids[rows].tolist(), data.labels[rows].tolist(), cosines.tolist(), strict=True)
    return [tuple(map(Neighbour, *found)) for found in columns]


def _with_evidence(prediction: Prediction, predictions: Predictions, row: int, answer: Answer) -> Prediction:
    """Several labels do not compete, so their contrast has no runner-up."""
    assert predictions.evidence is not None
    tree, evidence = predictions.tree, np.pad(predictions.evidence[row], (predictions.space.first_axis, 0))
    asserted, contrast = {above for at in answer for above in tree.membership.concepts_of(at).tolist()}, None
    if answer and predictions.space.multi_label:
        contrast = Contrast(None, _reasons(asserted, evidence, tree), ())
    elif answer and (rival := predictions.runner_up(row, answer)) is not None:
        rivals = set(tree.membership.concepts_of(rival).tolist())
        sides = (_reasons(side, evidence, tree) for side in (asserted - rivals, rivals - asserted))
        contrast = Contrast(tree.names[rival], *sides)
    return replace(prediction, evidence=dict(zip(tree.ids, evidence.tolist(), strict=True)), contrast=contrast)


def _reasons(concepts: set[int], evidence: np.ndarray, tree: ConceptTree) -> tuple[Reason, ...]:
    return tuple(Reason(tree.ids[at], tree.names[at], float(evidence[at])) for at in sorted(concepts))
