"""Where the data bear the ontology out, and where they raise a question for an expert."""

import numpy as np

from hastcw.explain.findings import Finding
from hastcw.explain.study import Study, legible
from hastcw.metrics.experiments import LEVEL, Misplaced
from hastcw.metrics.scores import ConceptScores, Scores

MOST_QUESTIONS = 8


def concepts_by_support(scores: Scores) -> tuple[list[ConceptScores], list[ConceptScores]]:
    """The concepts that have support, strongest first, and those that were tested and have none, weakest first."""
    tested = sorted((row for row in scores.concepts if row.support_p is not None), key=lambda row: row.support or 0)
    supported = [row for row in reversed(tested) if row.support_p is not None and row.support_p <= LEVEL]
    return supported, [row for row in tested if row not in supported]


def questions(study: Study) -> list[Finding]:
    """The strongest cases of a misplaced class, each with the sample under the other parent that is most like it."""
    found = []
    for one in study.scores.misplaced[:MOST_QUESTIONS]:
        rows, likeness = example_rows(study, one), None
        is_under = study.tree.membership.is_under(study.labels, study.position[one.suggested])
        others = np.flatnonzero(is_under & (study.labels == study.predicted))  # a mistaken one is often an outlier
        if rows and len(others):
            likeness = int(others[np.square(study.z[others] - study.z[rows].mean(0)).sum(1).argmin()])
        siblings = "the other top-level concepts" if one.parent is None else f"the rest of {one.parent_name}"
        words = (
            f"Its {study.noun}s are more like those under {one.suggested_name} than like {siblings}. "
            f"Strength of the case: {one.strength:.2f}."
        )
        found.append(Finding(legible(str(one)), legible(words), rows, likeness))
    return found


def example_rows(study: Study, misplaced: Misplaced) -> list[int]:
    """Ids need not be unique, so each is looked for within the class."""
    ids, own = study.run.held_out.paths, np.flatnonzero(study.labels == study.position[misplaced.id])
    assert ids is not None
    row_of = dict(zip(ids[own].tolist(), own.tolist(), strict=True))
    return [row_of[id_] for id_ in misplaced.examples if id_ in row_of]
