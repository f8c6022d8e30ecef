"""What a model says of an input: the answer with the path down to it, why, and whether to trust it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.graph.tree import JOINER, NO_CONCEPT, ConceptTree
from hastcw.labels.predictions import Answer, Predictions
from hastcw.nn.distributed import single_process
from hastcw.runs.limits import UNFAMILIAR_BELOW, Limits
from hastcw.runs.question import Question
from hastcw.terminal import printable, track
from hastcw.training.config import Config
from hastcw.training.feeds import Feed, Feeder, PixelFeed
from hastcw.training.inference import infer
from hastcw.training.networks import ConceptModel, Head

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
        own, other = (", ".join(map(str, side)) or "nothing more" for side in (self.own, self.other))
        return f"evidence: {own}" + (
            f"; for the runner-up, {printable(self.runner_up)}: {other}" if self.runner_up else ""
        )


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
    """The photo's path, or else the input's id or number."""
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

    def __str__(self) -> str:
        """The path, any other concepts, and the candidates unless the answer is the first of them."""
        text = " > ".join(map(str, self.path)) or self.name or "unsure"
        if others := [str(step) for step in self.concepts if step not in self.path]:
            text += f"  + {', '.join(others)}"
        if not self.path or self.path[-1].id != self.candidates[0].id:
            text += f"  ({', '.join(map(str, self.candidates))})"
        if self.unfamiliar:
            guess = printable(self.name or self.candidates[0].name)
            text = f"unfamiliar: unlike the training data (familiarity {self.familiarity:.2f}; best guess: {guess})"
        return "\n  ".join(map(str, filter(None, [text, self.contrast, *self.nearest])))


@single_process()
def predict(
    model: ConceptModel,
    config: Config,
    samples: Samples,
    question: Question,
    limits: Limits | None,
    *,
    evidence: bool,
    nearest: int,
) -> list[Prediction]:
    if nearest < 0:
        raise HastcwError(f"--nearest is {nearest}. Give the number of training samples to name, such as 3.")
    tree, predictions = question.tree, []
    batches = _feed(model, config, samples).over()
    for batch in infer(model, track(batches, "Predicting") if len(batches) > 1 else batches, tree):
        beliefs = batch.beliefs.given(question.present, question.absent)
        answers = question.choose(beliefs)
        asserted = beliefs.asserted(answers)
        trust = _trust(batch.features, limits, nearest)
        for row, (id_, answer) in enumerate(zip(samples.ids[batch.rows], answers, strict=True)):
            said = _said(beliefs, row, answer, asserted[row], question.bar) | next(trust)
            if evidence and batch.evidence is not None:
                said |= _why(beliefs, row, answer, np.pad(batch.evidence[row], (len(tree) - len(tree.axes), 0)))
            predictions.append(Prediction(id_, **said))
    return predictions


def _feed(model: ConceptModel, config: Config, samples: Samples) -> Feed:
    """For the whole model. What is only asked about leaves nothing in the feature cache."""
    if isinstance(model, Head):
        return Feeder(None, config, model.temperature.device).feed(samples)
    return PixelFeed(samples, model.backbone, config)


def _said(beliefs: Predictions, row: int, answer: Answer, asserted: np.ndarray, bar: float) -> dict:
    tree, of_classes, of_concepts = beliefs.tree, beliefs.of_classes[row], beliefs.of_concepts[row]

    def steps(positions: Iterable[int], probabilities: Iterable[float]) -> tuple[Step, ...]:
        return tuple(
            Step(tree.ids[at], tree.names[at], float(p)) for at, p in zip(positions, probabilities, strict=True)
        )

    likeliest = np.argsort(-of_classes, kind="stable")[:CANDIDATES]
    likeliest = likeliest[of_classes[likeliest] > 0] if of_classes.any() else likeliest
    said = {
        "candidates": steps(beliefs.classes[likeliest], of_classes[likeliest]),
        "concepts": steps(np.flatnonzero(asserted), of_concepts[asserted]),
    }
    if not answer:
        none = {"predicted": "", "name": NO_CONCEPT, "probability": float(np.prod(1 - of_classes))}
        return said | (none if beliefs.of_nothing[row] > bar else dict.fromkeys(none)) | {"path": ()}
    by_id = {step.id: step for step in said["concepts"]}
    surest = max(answer, key=lambda at: (of_concepts[at], at == beliefs.classes[likeliest[0]]))
    return said | {
        "predicted": JOINER.join(tree.ids[at] for at in answer),
        "name": " + ".join(tree.names[at] for at in answer),
        "probability": float(of_concepts[list(answer)].min()),
        "path": tuple(by_id[concept.id] for concept in tree.lineage(tree.ids[surest])),
    }


def _trust(features: np.ndarray, limits: Limits | None, nearest: int) -> Iterator[dict]:
    if limits is None:
        yield from [{}] * len(features)
        return
    cosines = limits.cosines(features)
    for row, familiarity in zip(cosines, limits.familiarity(cosines).tolist(), strict=True):
        closest: list[int] = np.argsort(-row, kind="stable")[:nearest].tolist() if nearest else []
        neighbours = tuple(Neighbour(str(limits.ids[at]), str(limits.labels[at]), float(row[at])) for at in closest)
        yield {"familiarity": familiarity, "unfamiliar": familiarity < UNFAMILIAR_BELOW, "nearest": neighbours}


def _why(beliefs: Predictions, row: int, answer: Answer, evidence: np.ndarray) -> dict:
    """The runner-up is the likeliest class that the answer rules out. Several labels do not compete, so have none."""
    tree, of_classes = beliefs.tree, beliefs.of_classes[row]
    why: dict = {"evidence": dict(zip(tree.ids, evidence.tolist(), strict=True))}
    own = {above for at in answer for above in tree.membership.concepts_of(at).tolist()}
    if not answer:
        return why
    if tree.combinations:
        return why | {"contrast": Contrast(None, _reasons(own, evidence, tree), ())}
    is_class = answer[0] in beliefs.classes
    covered = beliefs.classes == answer[0] if is_class else tree.membership.is_under(beliefs.classes, answer[0])
    if not (rivals := np.where(covered, 0, of_classes)).any():
        return why
    rival = int(beliefs.classes[rivals.argmax()])
    other = set(tree.membership.concepts_of(rival).tolist())
    sides = (_reasons(side, evidence, tree) for side in (own - other, other - own))
    return why | {"contrast": Contrast(tree.names[rival], *sides)}


def _reasons(concepts: set[int], evidence: np.ndarray, tree: ConceptTree) -> tuple[Reason, ...]:
    return tuple(Reason(tree.ids[at], tree.names[at], float(evidence[at])) for at in sorted(concepts))
