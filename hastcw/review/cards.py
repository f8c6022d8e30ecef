"""What the page shows of one row: the input, the likeliest answers, and the evidence for them."""

from typing import Any

import numpy as np

from hastcw.errors import HastcwError, plural
from hastcw.graph.tree import ConceptTree
from hastcw.labels.predictions import Predictions
from hastcw.model.answers import Prediction
from hastcw.review.answering import Answers, fingerprint
from hastcw.review.concepts import Concepts
from hastcw.review.workspace import Workspace

_CANDIDATES, _KEYS = 5, 9
_MOST_CELLS, _LONGEST = 60, 20_000


def card(number: int, workspace: Workspace, answers: Answers, concepts: Concepts) -> dict[str, Any]:
    row, tree, label = workspace.rows[number], answers.run.tree, workspace.labels.get(number)
    predictions, explained = answers.explain(number)
    answer, probabilities = answers.by_row[number][0], predictions.class_probabilities[0]
    likeliest = np.argsort(-probabilities, kind="stable")
    count = _KEYS if concepts.multi_label else _CANDIDATES
    candidates = [concepts.describe(tree, tree.classes[at], float(probabilities[at])) for at in likeliest[:count]]
    chosen = [concepts.describe(*one) for one in _chosen(label, answer, tree, concepts)]
    cells = [
        (heading, cell[:_LONGEST])
        for heading, cell in zip(workspace.settings["header"], row.cells, strict=False)
        if cell.strip() not in ("", row.title)
    ]
    wider = [concepts.describe(tree, *one) for one in _wider(answer, predictions, likeliest[:count])]
    return {
        "row": number,
        "title": row.title[:_LONGEST],
        "photo": bool(row.file),
        "cells": cells[:_MOST_CELLS],
        "model": fingerprint(answers.run),
        "decision": workspace.latest.get(number),
        "chosen": [one["id"] for one in chosen],
        "candidates": candidates + [one for one in chosen if all(one["id"] != other["id"] for other in candidates)],
        "wider": wider,
        "new_under": answer.new_under and concepts.describe(tree, answer.new_under.id),
        "remarks": _remarks(answer, label and concepts.name(label), answers),
        "evidence": _evidence(explained),
    }


def _wider(answer: Prediction, predictions: Predictions, likeliest: np.ndarray) -> list[tuple[str, float]]:
    """The concepts above the answer, the nearest first. Then those above the other candidates, the likeliest first."""
    tree = predictions.tree
    above = {one.id: None for at in likeliest for one in tree.lineage(tree.classes[at])[:-1]}
    probability = dict(
        zip(above, predictions.concept_probabilities[0, predictions.space.positions(above)].tolist(), strict=True)
    )
    own = {step.id: step.probability for step in answer.path[-2::-1]}
    others = sorted(probability.keys() - own.keys(), key=lambda id_: (-probability[id_], id_))
    return [*own.items(), *((id_, probability[id_]) for id_ in others)][:_KEYS]


def _chosen(
    label: str | None, answer: Prediction, tree: ConceptTree, concepts: Concepts
) -> list[tuple[ConceptTree, str]]:
    """What Confirm would save: the row's label if it has one, and else the model's answer."""
    try:
        tree, ids = concepts.read(label) if label else (tree, tree.concepts_in(answer.predicted or "") or ())
    except HastcwError:
        return _chosen(None, answer, tree, concepts)
    return [(tree, id_) for id_ in ids]


def _remarks(answer: Prediction, label: str | None, answers: Answers) -> list[str]:
    remarks = [f"Reviewed as “{label}”. A new decision replaces that."] if label else []
    if answer.novel:
        guess = f"a new kind of {answer.new_under.name}" if answer.new_under else "a new class"
        others = answers.new_groups[answer.new_group] - 1
        alike = f" It resembles {plural(others, 'other row')}." if others > 0 else ""
        remarks.append(f"Perhaps {guess} (novelty {answer.novelty:.2f}).{alike}")
    elif answer.unfamiliar:
        remarks.append("This is unlike what the model learned from, so its answers are guesses.")
    if not answers.run.fitted.calibration:
        remarks.append("The model has not been checked on labels yet, so its percentages are rough.")
    elif answer.unseen:
        remarks.append(f"The model knows “{answer.name}” only from the ontology, and has seen no example.")
    return remarks


def _evidence(answer: Prediction) -> list[dict[str, Any]]:
    sides = {}
    if contrast := answer.contrast:
        sides[f"Evidence for {answer.name}"] = [(one.name, one.evidence) for one in contrast.own]
        sides[f"For the runner-up, {contrast.runner_up}"] = [(one.name, one.evidence) for one in contrast.other]
    if answer.features:
        sides["The measurements that counted most"] = [(one.title, one.evidence) for one in answer.features.largest]
    return [{"title": title, "reasons": reasons} for title, reasons in sides.items() if reasons]
